package sweep

import (
	"fmt"
	"strings"
	"testing"

	"pvefleet/proxmox/sim"
)

// temporaryArgs never start the VM, so that nothing is dialled. The login then fails, which ends the session too.
var temporaryArgs = []string{"create", "box", "--ssh", "--rm", "--yes", "--set", "started=false"}

// TestATemporaryVMAtEachWrite is no row of flows, since its command has no JSON and must leave the host as it was.
func TestATemporaryVMAtEachWrite(t *testing.T) {
	s := flow{}.setUp(t, "5m")
	empty := s.state()
	if printed, _ := s.Command(temporaryArgs...).CombinedOutput(); s.state() != empty {
		t.Fatalf("%s%s", difference(empty, s.state()), printed)
	}
	var count counter
	var trials []trial
	for _, request := range s.host.Requests() {
		at := count.next(request.Method, request.Path)
		if !at.writes() {
			continue
		}
		trials = append(trials, trial{name: fmt.Sprint("killed ", at), run: func(t *testing.T) { killTemporary(t, at) }})
		for _, m := range faultCases {
			if m.onHost == nil && !m.slow {
				run := func(t *testing.T) { disturbTemporary(t, at, m) }
				trials = append(trials, trial{name: fmt.Sprint(m.name, " ", at), run: run})
			}
		}
	}
	if len(trials) == 0 {
		t.Fatal("the command wrote nothing")
	}
	runTrials(t, trials)
}

func (s flowEnv) injectAt(at requestPoint, fault sim.Fault) {
	var count counter
	s.host.Intercept(func(request sim.Request) sim.Fault {
		if count.next(request.Method, request.Path) != at {
			return sim.Fault{}
		}
		return fault
	})
}

// disturbTemporary wants nothing left, unless the command could not delete the VM and says how to.
func disturbTemporary(t *testing.T, at requestPoint, m faultCase) {
	s := flow{}.setUp(t, "5m")
	empty := s.state()
	s.injectAt(at, m.fault)
	printed, _ := s.Command(temporaryArgs...).CombinedOutput() // It fails in any case, at the login.
	s.host.Intercept(nil)
	if !m.mustSucceed && strings.Contains(string(printed), "pvefleet destroy dc/box") {
		s.Succeed("destroy", "dc/box", "--yes")
	}
	if got := s.state(); got != empty {
		t.Errorf("%s%s", difference(empty, got), printed)
	}
}

// killTemporary wants a VM that is left to show as abandoned, and destroy to take all of it.
func killTemporary(t *testing.T, at requestPoint) {
	s := flow{}.setUp(t, "5m")
	empty := s.state()
	reached, dead := make(chan struct{}), make(chan struct{})
	s.injectAt(at, sim.Fault{Act: true, Reset: true, After: func() {
		close(reached)
		<-dead
	}})
	command := s.Command(temporaryArgs...)
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	<-reached
	_ = command.Process.Kill()
	_ = command.Wait() // It was killed.
	close(dead)
	s.host.Intercept(nil)
	s.host.Idle()
	if len(s.host.VMs()) == 0 { // An upload may be left, which the next VM of that name takes away.
		_ = s.Command(temporaryArgs...).Run()
	} else {
		if listed, _ := s.Command("list").CombinedOutput(); !strings.Contains(string(listed), "abandoned") {
			t.Errorf("the list has:\n%s", listed)
		}
		s.Succeed("destroy", "box", "--yes")
	}
	if got := s.state(); got != empty {
		t.Error(difference(empty, got))
	}
}
