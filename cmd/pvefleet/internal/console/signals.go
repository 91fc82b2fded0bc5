package console

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
)

// Interrupts decides who hears of SIGINT and SIGTERM.
type Interrupts struct {
	diverted atomic.Pointer[chan os.Signal]
}

// WatchInterrupts gives a context that ends on the first signal that is not diverted. The next one ends the process.
func WatchInterrupts() (context.Context, *Interrupts) {
	ctx, cancel := context.WithCancel(context.Background())
	interrupts := &Interrupts{}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer cancel()
		defer signal.Stop(signals)
		for received := range signals {
			to := interrupts.diverted.Load()
			if to == nil {
				return
			}
			select {
			case *to <- received:
			default:
			}
		}
	}()
	return ctx, interrupts
}

// Divert sends signals to a channel instead, until restore is called.
func (i *Interrupts) Divert() (signals <-chan os.Signal, restore func()) {
	to := make(chan os.Signal, 2)
	i.diverted.Store(&to)
	return to, func() { i.diverted.Store(nil) }
}

// OutliveTerminal keeps a hang-up or a closed pipe from ending the process. The signals are caught rather than
// ignored, since a child would inherit the ignoring.
func OutliveTerminal() { signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE) }
