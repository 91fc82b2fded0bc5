package parallel

import (
	"context"
	"time"
)

// Sleep waits for the duration, or returns the context's error.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Within returns the result of work if it ends in time, and otherwise the zero value. The work is not stopped.
func Within[T any](limit time.Duration, work func() T) (result T) {
	done := make(chan T, 1)
	go func() { done <- work() }()
	select {
	case result = <-done:
	case <-time.After(limit):
	}
	return result
}
