// Package parallel runs work for many hosts or VMs at once, and shares the results of reads between goroutines.
// Unlike an errgroup with a context, one failure never cancels the other work.
package parallel

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
)

// maxGoroutines is the limit on hosts, so that hosts which do not answer cannot hold up the rest.
const maxGoroutines = 1000

// Each calls do for all items at once, and waits for them.
func Each[T any](items []T, do func(T)) {
	eachIndex(len(items), func(i int) { do(items[i]) })
}

// Map calls convert for all items at once, and returns the results in the order of the items.
func Map[T, U any](items []T, convert func(T) U) []U {
	results := make([]U, len(items))
	eachIndex(len(items), func(i int) { results[i] = convert(items[i]) })
	return results
}

// Do runs the functions at once, and waits for them.
func Do(work ...func()) {
	eachIndex(len(work), func(i int) { work[i]() })
}

func eachIndex(count int, do func(int)) {
	var group errgroup.Group
	group.SetLimit(maxGoroutines)
	for i := range count {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait() // no function returns an error
}

// Start runs work in the background. The result waits for it, and may be called more than once.
func Start(work func() error) (wait func() error) {
	wait = sync.OnceValue(work)
	go wait() //nolint:errcheck // the caller gets the error from wait
	return wait
}

// Semaphore limits how many goroutines do something at once. Make one with the limit as its capacity.
type Semaphore chan struct{}

// Acquire waits for a free place. The result releases it, and may be called more than once.
func (s Semaphore) Acquire(ctx context.Context) (release func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case s <- struct{}{}:
		return sync.OnceFunc(func() { <-s }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Do runs work while it holds a place.
func (s Semaphore) Do(ctx context.Context, work func() error) error {
	release, err := s.Acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	return work()
}
