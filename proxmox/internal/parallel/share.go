package parallel

import (
	"context"
	"sync"
	"time"
)

// Cache loads the value of each key once, however many goroutines ask. The zero value is ready to use.
type Cache[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() (V, error)
}

// Get returns the result of the first load for the key, also if that was an error.
func (c *Cache[K, V]) Get(key K, load func() (V, error)) (V, error) {
	c.mu.Lock()
	value := c.values[key]
	if value == nil {
		if c.values == nil {
			c.values = map[K]func() (V, error){}
		}
		value = sync.OnceValues(load)
		c.values[key] = value
	}
	c.mu.Unlock()
	return value()
}

// Batcher lets goroutines share one read without ever getting a result that is too old for them.
// The zero value is ready to use.
type Batcher[V any] struct {
	mu     sync.Mutex
	latest *Batch[V]   // the last read to have begun
	next   *Batch[V]   // the read that has not begun yet
	timer  *time.Timer // begins next
	due    time.Time   // when it does

	reading sync.Mutex
}

// Batch is one shared read.
type Batch[V any] struct {
	began time.Time
	done  chan struct{}
	value V
	err   error
}

// Read gives the result of a read that began after the call.
func (b *Batcher[V]) Read(read func() (V, error)) (V, error) { return b.ReadSince(time.Now(), read) }

// ReadSince gives the result of a read that began after since. It calls read only if there has been none.
func (b *Batcher[V]) ReadSince(since time.Time, read func() (V, error)) (V, error) {
	return b.Join(since, 0, read).Wait(context.Background())
}

// Join is ReadSince without the wait. A new read may be put off until interval after the start of the last one,
// so that more callers share it. It runs in the background, with the function of the first caller to join it.
func (b *Batcher[V]) Join(since time.Time, interval time.Duration, read func() (V, error)) *Batch[V] {
	b.mu.Lock()
	defer b.mu.Unlock()
	due := time.Now()
	if b.latest != nil {
		if b.latest.began.After(since) {
			return b.latest
		}
		due = b.latest.began.Add(interval)
	}
	switch {
	case b.next == nil:
		b.next = &Batch[V]{done: make(chan struct{})}
		b.due = due
		b.timer = time.AfterFunc(time.Until(due), func() { b.readNext(read) })
	case due.Before(b.due) && b.timer.Stop():
		b.due = due
		b.timer.Reset(time.Until(due))
	}
	return b.next
}

func (b *Batcher[V]) readNext(read func() (V, error)) {
	b.reading.Lock()
	defer b.reading.Unlock()
	b.mu.Lock()
	batch := b.next
	batch.began = time.Now()
	b.latest, b.next = batch, nil
	b.mu.Unlock()
	batch.value, batch.err = read()
	close(batch.done)
}

// Wait returns the read's result, or the context's error if that ends while there is none. The read is not stopped.
func (b *Batch[V]) Wait(ctx context.Context) (value V, err error) {
	select {
	case <-b.done:
	case <-ctx.Done():
	}
	select {
	case <-b.done:
		return b.value, b.err
	default:
		return value, ctx.Err()
	}
}
