package parallel

import (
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
	mu    sync.Mutex
	began time.Time // of the latest read
	value V
	err   error
}

// Read gives the result of a read that began after the call.
func (b *Batcher[V]) Read(read func() (V, error)) (V, error) { return b.ReadSince(time.Now(), read) }

// ReadSince gives the result of a read that began after since. It calls read only if there has been none.
func (b *Batcher[V]) ReadSince(since time.Time, read func() (V, error)) (V, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.began.After(since) {
		b.began = time.Now()
		b.value, b.err = read()
	}
	return b.value, b.err
}
