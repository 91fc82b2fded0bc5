package apply

import (
	"context"
	"sync"
	"time"
)

// journal keeps a run's events, so that no reader can stall a host and a late one misses nothing.
type journal struct {
	mu     sync.Mutex
	pages  [][]Event // a single list would be held twice each time that it grows
	count  int
	closed bool
	grown  chan struct{} // made by a reader that has to wait
}

const eventsPerPage = 256

func (j *journal) add(event Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	event.Time = time.Now()
	if j.count%eventsPerPage == 0 {
		j.pages = append(j.pages, make([]Event, eventsPerPage))
	}
	j.pages[j.count/eventsPerPage][j.count%eventsPerPage] = event
	j.count++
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
		if from < j.count || j.closed {
			defer j.mu.Unlock()
			return j.copyFrom(from), j.closed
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

func (j *journal) copyFrom(from int) []Event {
	events := make([]Event, j.count-from)
	for i := range events {
		events[i] = j.pages[(from+i)/eventsPerPage][(from+i)%eventsPerPage]
	}
	return events
}
