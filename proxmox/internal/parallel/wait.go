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
