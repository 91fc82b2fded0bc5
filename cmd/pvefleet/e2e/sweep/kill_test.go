package sweep

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"pvefleet/cmd/pvefleet/e2e"
	"pvefleet/proxmox/sim"
)

func TestKilledAtEachWrite(t *testing.T) {
	var trials []trial
	for _, r := range recordReferences(t) {
		for _, at := range r.points {
			for _, when := range []string{"before", "during", "after"} {
				if at.writes() {
					run := func(t *testing.T) { runAndKill(t, r, at, when) }
					trials = append(trials, trial{name: fmt.Sprint(r.name, " ", when, " ", at), run: run})
				}
			}
		}
	}
	runTrials(t, trials)
}

// runAndKill ends the program before the host acts, after it has, or while the task that it started still runs.
func runAndKill(t *testing.T, r reference, at requestPoint, when string) {
	s := r.setUp(t, "5m")
	started := make(chan *e2e.Running, 1)
	dead := make(chan struct{})
	hold := make(chan struct{})
	release := sync.OnceFunc(func() { close(hold) })
	defer release()
	var count counter
	s.host.Intercept(func(request sim.Request) sim.Fault {
		if count.next(request.Method, request.Path) != at {
			return sim.Fault{}
		}
		fault := sim.Fault{Reset: true, Act: when != "before", After: func() {
			_ = (<-started).Process.Kill()
			<-dead
		}}
		switch when {
		case "before":
			fault.Before, fault.After = fault.After, nil
		case "during":
			fault.HoldTask = hold
		}
		return fault
	})
	running := s.Start(s.args...)
	started <- running
	first := running.Wait()
	close(dead)
	if first.Code != -1 {
		t.Fatalf("it was not killed: %s", first)
	}

	s.wantDataKept(r.flow)

	// The held task ends once the next run waits for it, or goes ahead without doing so.
	s.host.Intercept(func(request sim.Request) sim.Fault {
		if strings.Contains(request.Path, "UPID") || (requestPoint{kind: kindOf(request.Method, request.Path)}).writes() {
			release()
		}
		return sim.Fault{}
	})
	again := s.Run(s.args...)
	release()
	s.compare(r, first, again)
}
