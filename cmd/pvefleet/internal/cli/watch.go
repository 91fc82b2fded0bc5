package cli

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/cmd/pvefleet/internal/report"
	"pvefleet/proxmox/provision"
)

// watcher shows a run as it goes, and answers Ctrl-C.
type watcher struct {
	*app
	run    *provision.Run
	screen sync.Mutex // held while a question is open, so that progress does not scroll it away
}

// watch returns when the run has ended. Signals are served apart from all printing, which a stalled reader can block.
func (a *app) watch(run *provision.Run, signals <-chan os.Signal) {
	w := &watcher{app: a, run: run}
	going, end := context.WithCancel(context.Background())
	var helpers sync.WaitGroup
	helpers.Go(w.print)
	helpers.Go(func() { w.serve(going, signals) })
	run.Wait()
	end()
	helpers.Wait()
}

func (w *watcher) print() {
	progress := report.NewProgress(w.report.Err, w.run.Plan())
	hinted := !w.ask.Possible()
	for from, done := 0, false; !done; {
		var events []provision.Event
		events, done = w.run.Events(context.Background(), from)
		from += len(events)
		w.screen.Lock()
		progress.Print(events)
		if !hinted && slices.ContainsFunc(events, beginsWait) {
			hinted = true
			w.report.Err.Note("To skip the wait for guests, press Ctrl-C and answer s.")
		}
		w.screen.Unlock()
	}
}

func beginsWait(event provision.Event) bool {
	return event.Kind == provision.StepBegan && (event.Step == provision.StepAddress || event.Step == provision.StepFirstBoot)
}

func (w *watcher) serve(going context.Context, signals <-chan os.Signal) {
	asking, stopAsking := context.WithCancel(going)
	var talk sync.WaitGroup
	defer talk.Wait()
	defer stopAsking()
	resumed := make(chan struct{})
	for warned := false; ; {
		select {
		case <-going.Done():
			return
		case <-resumed:
			warned = false
		case signal := <-signals:
			switch {
			case warned:
				w.run.Abort()
				return
			case signal == os.Interrupt && w.ask.Possible():
				talk.Go(func() { w.askToStop(asking, resumed) })
			default:
				w.run.Drain()
				talk.Go(w.sayDraining)
			}
			warned = true
		}
	}
}

func (w *watcher) askToStop(ctx context.Context, resumed chan<- struct{}) {
	w.screen.Lock()
	defer w.screen.Unlock()
	w.report.Err.Line("")
	w.report.Err.Note("The run goes on meanwhile. Ctrl-C again aborts it; s only skips the waits for guests.")
	answer, err := w.ask.Text(ctx, "Stop starting new work? [y/N/s]")
	switch {
	case ctx.Err() != nil:
	case err != nil || console.IsYes(answer):
		w.run.Drain()
		w.sayDraining()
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

func (w *watcher) sayDraining() {
	w.report.Err.Warn("starting nothing new, and finishing what is under way; Ctrl-C again aborts")
}
