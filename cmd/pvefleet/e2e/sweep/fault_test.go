package sweep

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"pvefleet/cmd/pvefleet/e2e"
	"pvefleet/proxmox/sim"
)

// mishap is one kind of fault.
type mishap struct {
	name   string
	fault  sim.Fault
	onHost func(*sim.Host) (mend func())
	writes bool // it can only befall a write
	slow   bool
	passes bool // the run that meets it must still succeed
}

var mishaps = []mishap{
	{name: "lost reply", fault: sim.Fault{Act: true, Reset: true}, passes: true},
	{name: "reset", fault: sim.Fault{Reset: true}, passes: true},
	{name: "cut-off body", fault: sim.Fault{CutOff: true}, passes: true},
	{name: "stall", fault: sim.Fault{Act: true, Stall: true}, slow: true},
	{name: "500", fault: sim.Fault{Status: 500}},
	{name: "forgotten user", fault: sim.Fault{Status: 500, Message: "user name not set"}, writes: true, passes: true},
	{name: "595", fault: sim.Fault{Status: 595}},
	{name: "596", fault: sim.Fault{Status: 596}},
	{name: "596 after acting", fault: sim.Fault{Act: true, Status: 596}, writes: true, passes: true},
	{name: "proxy page", fault: sim.Fault{Act: true, HTML: true}, passes: true},
	{name: "lock time-out", fault: sim.Fault{Status: 500, Message: "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout"}, writes: true, passes: true},
	{name: "storage lock in the task", fault: sim.Fault{FailTask: "cfs-lock 'storage-nas' error: got lock request timeout"}, writes: true, passes: true},
	{name: "failed task", fault: sim.Fault{FailTask: "input/output error"}, writes: true},
	{name: "endless task", writes: true, slow: true},
	{name: "expired ticket", passes: true, onHost: func(host *sim.Host) func() { host.ExpireTickets(); return func() {} }},
	{name: "full storage", writes: true, onHost: func(host *sim.Host) func() {
		fill := func(free int64) { host.FillStorage("local", free); host.FillStorage("local-lvm", free) }
		fill(0)
		return func() { fill(50 << 30) }
	}},
	{name: "node offline", slow: true, onHost: func(host *sim.Host) func() {
		host.SetOnline("n2", false)
		return func() { host.SetOnline("n2", true) }
	}},
}

func TestAFaultAtEachRequest(t *testing.T) {
	var trials []trial
	for _, r := range references(t) {
		for _, at := range r.points {
			for _, m := range mishaps {
				if at.writes() || !m.writes {
					trials = append(trials, trial{fmt.Sprint(r.name, " ", m.name, " ", at), m.slow, func(t *testing.T) { disturb(t, r, at, m) }})
				}
			}
		}
	}
	runTrials(t, trials)
}

// longestRun is past every deadline that a trial can meet, so that a hang fails one trial and not the sweep.
const longestRun = 7 * time.Minute

func disturb(t *testing.T, r reference, at point, m mishap) {
	timeout, hold := "5m", make(chan struct{})
	release := sync.OnceFunc(func() { close(hold) })
	defer release()
	if m.name == "endless task" {
		timeout, m.fault.HoldTask = "20s", hold
	}
	s := r.stage(t, timeout)
	var count counter
	var struck atomic.Bool
	mends, reached := make(chan func(), 1), make(chan struct{})
	s.host.Intercept(func(request sim.Request) sim.Fault {
		if count.next(request.Method, request.Path) != at {
			return sim.Fault{}
		}
		if struck.Store(true); m.onHost != nil {
			mends <- m.onHost(s.host)
		}
		m.fault.After = func() { close(reached) }
		return m.fault
	})
	running := s.Start(s.args...)
	defer time.AfterFunc(longestRun, func() { _ = running.Process.Kill() }).Stop()
	if m.fault.HoldTask != nil && strings.HasSuffix(at.kind, "/qemu/*") { // a deletion has half an hour, so the user gives up first
		<-reached
		for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
			_ = running.Process.Signal(signal)
		}
	}
	first := running.Wait()
	s.host.Intercept(nil)
	release()
	if len(mends) > 0 {
		(<-mends)()
	}

	switch {
	case !struck.Load() && at.writes():
		t.Fatalf("the fault did not strike: %s", first)
	case first.Code == -1:
		t.Errorf("it had not ended after %s: %s", longestRun, first)
	case first.Code == 0 && s.state() != r.state:
		t.Errorf("it reported success, but:\n%s%s", difference(r.state, s.state()), first)
	case first.Code != 0 && m.passes && at.kind != "POST /access/ticket":
		t.Errorf("it should have tried again: %s", first)
	case first.Code != 0 && !explains(first):
		t.Errorf("it failed without a cause: %s", first)
	}
	s.host.Idle()
	s.compare(r, first, s.Run(s.args...))
}

func explains(output e2e.Output) (explained bool) {
	for _, host := range output.Hosts {
		explained = explained || host.Error != ""
	}
	for _, vm := range output.VMs {
		explained = explained || vm.Error != ""
	}
	return explained && (output.Code == 1 || output.Code == 130)
}
