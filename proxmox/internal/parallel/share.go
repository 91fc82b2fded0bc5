package parallel

import "sync"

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

// Batcher lets goroutines share one read without ever getting an old result: each caller gets the
// result of a read that began after its call. The zero value is ready to use.
type Batcher[V any] struct {
	mu      sync.Mutex
	next    func() (V, error) // the read that has not begun yet
	reading sync.Mutex
}

// Read joins the next read, which uses the function of the first caller to wait for it.
func (b *Batcher[V]) Read(read func() (V, error)) (V, error) {
	b.mu.Lock()
	if b.next == nil {
		b.next = sync.OnceValues(func() (V, error) {
			b.reading.Lock()
			defer b.reading.Unlock()
			b.mu.Lock()
			b.next = nil
			b.mu.Unlock()
			return read()
		})
	}
	next := b.next
	b.mu.Unlock()
	return next()
}
