package cli

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/cmd/pvefleet/internal/report"
	"pvefleet/proxmox/provision/apply"
)

// runWatcher shows a run as it goes, and answers Ctrl-C.
type runWatcher struct {
	*app
	run    *apply.Run
	screen sync.Mutex // held while a question is open, so that progress does not scroll it away
}

// watch returns when the run has ended. Signals are handled apart from all printing, because a stalled reader can
// block that.
func (a *app) watch(run *apply.Run, signals <-chan os.Signal) {
	w := &runWatcher{app: a, run: run}
	running, end := context.WithCancel(context.Background())
	var goroutines sync.WaitGroup
	goroutines.Go(w.printProgress)
	if a.endsWithSession() {
		// The run is never aborted, because only a VM whose tasks have ended can be deleted.
		defer context.AfterFunc(a.earlyLogin.session, run.Drain)()
	} else {
		goroutines.Go(func() { w.handleSignals(running, signals) })
	}
	if a.earlyLogin != nil {
		goroutines.Go(func() { a.earlyLogin.run(running, a, run, &w.screen) })
	}
	run.Wait()
	end()
	goroutines.Wait()
}

func (w *runWatcher) printProgress() {
	progress := report.NewProgress(w.report.Err, w.run.Plan())
	hinted := !w.ask.Possible() || w.endsWithSession()
	for from, done := 0, false; !done; {
		var events []apply.Event
		events, done = w.run.Events(context.Background(), from)
		from += len(events)
		w.screen.Lock()
		progress.Print(events)
		if !hinted && slices.ContainsFunc(events, beginsGuestWait) {
			hinted = true
			w.report.Err.Note("To skip the wait for guests, press Ctrl-C and answer s.")
		}
		w.screen.Unlock()
	}
}

func beginsGuestWait(event apply.Event) bool {
	isWait := event.Step == apply.StepAddress || event.Step == apply.StepFirstBoot
	return event.Kind == apply.StepBegan && isWait
}

// handleSignals stops new work at the first signal, after asking if it can, and aborts the run at the second.
func (w *runWatcher) handleSignals(running context.Context, signals <-chan os.Signal) {
	asking, stopAsking := context.WithCancel(running)
	var printing sync.WaitGroup
	defer printing.Wait()
	defer stopAsking()
	resumed := make(chan struct{})
	signalled := false
	for {
		select {
		case <-running.Done():
			return
		case <-resumed:
			signalled = false
		case signal := <-signals:
			switch {
			case signalled:
				w.run.Abort()
				return
			case signal == os.Interrupt && w.ask.Possible():
				printing.Go(func() { w.askToStop(asking, resumed) })
			default:
				w.run.Drain()
				printing.Go(w.warnDraining)
			}
			signalled = true
		}
	}
}

func (w *runWatcher) askToStop(ctx context.Context, resumed chan<- struct{}) {
	w.screen.Lock()
	defer w.screen.Unlock()
	w.report.Err.Line("")
	w.report.Err.Note("The run goes on meanwhile. Ctrl-C again aborts it; s only skips the waits for guests.")
	answer, err := w.ask.Text(ctx, "Stop starting new work? [y/N/s]")
	switch {
	case ctx.Err() != nil:
	case err != nil || console.IsYes(answer):
		w.run.Drain()
		w.warnDraining()
	default:
		if strings.EqualFold(answer, "s") {
			w.run.SkipWaits()
		}
		select {
		case resumed <- struct{}{}:
			w.report.Err.Note("Going on.")
		case <-ctx.Done():
		}
	}
}

func (w *runWatcher) warnDraining() {
	w.report.Err.Warn("starting nothing new, and finishing what is under way; Ctrl-C again aborts")
}
