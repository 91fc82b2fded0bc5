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

// faultCase is one kind of fault.
type faultCase struct {
	name        string
	fault       sim.Fault
	onHost      func(*sim.Host) (undo func())
	writes      bool // it only applies to a write
	holdsTask   bool // the task that the write starts never ends
	slow        bool
	mustSucceed bool // the run that meets it must still succeed
}

var faultCases = []faultCase{
	{name: "lost reply", fault: sim.Fault{Act: true, Reset: true}, mustSucceed: true},
	{name: "reset", fault: sim.Fault{Reset: true}, mustSucceed: true},
	{name: "cut-off body", fault: sim.Fault{CutOff: true}, mustSucceed: true},
	{name: "stall", fault: sim.Fault{Act: true, Stall: true}, slow: true},
	{name: "500", fault: sim.Fault{Status: 500}},
	{name: "forgotten user", fault: sim.Fault{Status: 500, Message: "user name not set"}, writes: true, mustSucceed: true},
	{name: "595", fault: sim.Fault{Status: 595}},
	{name: "596", fault: sim.Fault{Status: 596}},
	{name: "596 after acting", fault: sim.Fault{Act: true, Status: 596}, writes: true, mustSucceed: true},
	{name: "proxy page", fault: sim.Fault{Act: true, HTML: true}, mustSucceed: true},
	{name: "lock time-out", fault: sim.Fault{Status: 500,
		Message: "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout"}, writes: true, mustSucceed: true},
	{name: "storage lock in the task", writes: true, mustSucceed: true,
		fault: sim.Fault{FailTask: "cfs-lock 'storage-nas' error: got lock request timeout"}},
	{name: "failed task", fault: sim.Fault{FailTask: "input/output error"}, writes: true},
	{name: "endless task", holdsTask: true, writes: true, slow: true},
	{name: "expired ticket", mustSucceed: true, onHost: func(host *sim.Host) func() {
		host.ExpireTickets()
		return func() {}
	}},
	{name: "full storage", writes: true, onHost: func(host *sim.Host) func() {
		fill := func(free int64) {
			host.FillStorage("local", free)
			host.FillStorage("local-lvm", free)
		}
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
	for _, r := range recordReferences(t) {
		for _, at := range r.points {
			for _, m := range faultCases {
				if at.writes() || !m.writes {
					run := func(t *testing.T) { runWithFault(t, r, at, m) }
					trials = append(trials, trial{fmt.Sprint(r.name, " ", m.name, " ", at), m.slow, run})
				}
			}
		}
	}
	runTrials(t, trials)
}

// longestRun is past every deadline that a trial can meet, so that a hang fails one trial and not the sweep.
const longestRun = 7 * time.Minute

func runWithFault(t *testing.T, r reference, at requestPoint, m faultCase) {
	timeout := "5m"
	hold := make(chan struct{})
	release := sync.OnceFunc(func() { close(hold) })
	defer release()
	if m.holdsTask {
		timeout = "20s"
		m.fault.HoldTask = hold
	}
	// The HA manager starts and stops its VMs in tasks of its own, which a run cannot try again. It can only wait.
	if m.fault.FailTask != "" && strings.Contains(r.before, "ha.nodes") && strings.Contains(at.kind, "/status/") {
		timeout = "20s"
		m.mustSucceed = false
	}
	s := r.setUp(t, timeout)
	var count counter
	var injected atomic.Bool
	undos := make(chan func(), 1)
	reached := make(chan struct{})
	s.host.Intercept(func(request sim.Request) sim.Fault {
		if count.next(request.Method, request.Path) != at {
			return sim.Fault{}
		}
		injected.Store(true)
		if m.onHost != nil {
			undos <- m.onHost(s.host)
		}
		m.fault.After = func() { close(reached) }
		return m.fault
	})
	running := s.Start(s.args...)
	defer time.AfterFunc(longestRun, func() { _ = running.Process.Kill() }).Stop()
	// A deletion may take half an hour, so the user gives up first.
	if m.fault.HoldTask != nil && strings.HasSuffix(at.kind, "/qemu/*") {
		<-reached
		for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
			_ = running.Process.Signal(signal)
		}
	}
	first := running.Wait()
	s.host.Intercept(nil)
	release()
	if len(undos) > 0 {
		(<-undos)()
	}

	s.wantDataKept(r.flow)
	switch {
	case !injected.Load() && at.writes():
		t.Fatalf("the fault was never injected: %s", first)
	case first.Code == -1:
		t.Errorf("it had not ended after %s: %s", longestRun, first)
	case first.Code == 0 && s.state() != r.state:
		t.Errorf("it reported success, but:\n%s%s", difference(r.state, s.state()), first)
	case first.Code != 0 && m.mustSucceed && at.kind != "POST /access/ticket":
		t.Errorf("it should have tried again: %s", first)
	case first.Code != 0 && !reportsCause(first):
		t.Errorf("it failed without a cause: %s", first)
	}
	s.host.Idle()
	s.compare(r, first, s.Run(s.args...))
}

func reportsCause(output e2e.Output) (explained bool) {
	for _, host := range output.Hosts {
		explained = explained || host.Error != ""
	}
	for _, vm := range output.VMs {
		explained = explained || vm.Error != ""
	}
	return explained && (output.Code == 1 || output.Code == 130)
}
