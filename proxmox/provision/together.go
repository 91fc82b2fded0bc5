package provision

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// memo loads each value once, however many goroutines ask. The zero value is ready.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, load func() (V, error)) (V, error) {
	m.mu.Lock()
	value := m.values[key]
	if value == nil {
		if m.values == nil {
			m.values = map[K]func() (V, error){}
		}
		value = sync.OnceValues(load)
		m.values[key] = value
	}
	m.mu.Unlock()
	return value()
}

// mostAtOnce is as many as there can be hosts, so that silent ones cannot hold up the rest.
const mostAtOnce = 1000

// each calls do for all items at once, and waits for them.
func each[T any](items []T, do func(T)) { eachAt(items, func(_ int, item T) { do(item) }) }

func eachAt[T any](items []T, do func(int, T)) {
	var group errgroup.Group
	group.SetLimit(mostAtOnce)
	for i, item := range items {
		group.Go(func() error { do(i, item); return nil })
	}
	_ = group.Wait()
}

// gather is collect for all items at once.
func gather[T, U any](items []T, convert func(T) U) []U {
	results := make([]U, len(items))
	eachAt(items, func(i int, item T) { results[i] = convert(item) })
	return results
}

func together(work ...func()) { each(work, func(do func()) { do() }) }

// begin starts work now; the result waits for it.
func begin(work func() error) (wait func() error) {
	wait = sync.OnceValue(work)
	go wait() //nolint:errcheck // the caller gets the error from wait
	return wait
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// gate lets a few goroutines through at a time.
type gate chan struct{}

// enter waits for room. The result gives it back, and may be called more than once.
func (g gate) enter(ctx context.Context) (leave func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case g <- struct{}{}:
		return sync.OnceFunc(func() { <-g }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (g gate) pass(ctx context.Context, work func() error) error {
	leave, err := g.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	return work()
}
