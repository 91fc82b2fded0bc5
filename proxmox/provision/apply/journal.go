package apply

import (
	"context"
	"sync"
	"time"
)

// journal keeps a run's events, so that no reader can stall a host and a late one misses nothing.
type journal struct {
	mu     sync.Mutex
	events []Event
	closed bool
	grown  chan struct{} // made by a reader that has to wait
}

func (j *journal) add(event Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	event.Time = time.Now()
	j.events = append(j.events, event)
	j.wake()
}

func (j *journal) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
	j.wake()
}

func (j *journal) wake() {
	if j.grown != nil {
		close(j.grown)
		j.grown = nil
	}
}

func (j *journal) read(ctx context.Context, from int) ([]Event, bool) {
	for {
		j.mu.Lock()
		if count := len(j.events); from < count || j.closed {
			defer j.mu.Unlock()
			return j.events[from:count:count], j.closed
		}
		if j.grown == nil {
			j.grown = make(chan struct{})
		}
		grown := j.grown
		j.mu.Unlock()
		select {
		case <-grown:
		case <-ctx.Done():
			return nil, true
		}
	}
}
