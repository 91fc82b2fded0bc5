package live_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"pvefleet/cmd/pvefleet/e2e"
	"pvefleet/proxmox"
)

// killedAtEachWrite kills the program once the host has taken a write, and at once runs it again.
func killedAtEachWrite(s *scenarioEnv) {
	s.atEachWrite(func(nth int, args []string) bool {
		process := make(chan *os.Process, 1)
		s.host.dropReply(nth, func() { _ = (<-process).Kill() }) // the exit code tells
		running := s.Start(args...)
		process <- running.Process
		output := running.Wait()
		s.host.dropReply(0, nil)
		if output.Code > 0 {
			s.Fatalf("%v: %s", args, output)
		}
		if output.Code < 0 {
			s.expect(0, args...)
		}
		return output.Code < 0
	})
}

// replyLostAtEachWrite needs no second run.
func replyLostAtEachWrite(s *scenarioEnv) {
	s.atEachWrite(func(nth int, args []string) bool {
		var lost atomic.Bool
		s.host.dropReply(nth, func() { lost.Store(true) })
		defer s.host.dropReply(0, nil)
		s.expect(0, args...)
		return lost.Load()
	})
}

// atEachWrite takes a VM through its life again and again. Each time, disturb disturbs a later write
// of every command, and reports whether there were that many.
func (s *scenarioEnv) atEachWrite(disturb func(nth int, args []string) bool) {
	s.awaitsBoots = true
	fleet := func(lines ...string) string { return s.fleet(s.spec("web", append(lines, "agent = false")...)) }
	changes := []string{
		"cpu = 1", `extra_disks = [{ interface = "scsi1", size = "2G" }, { size = "1G" }]`, "reboot_after_update = true",
	}
	made := fleet("cpu = 2", `extra_disks = [{ interface = "scsi1", size = "1G" }]`)
	updated := fleet(changes...)
	replaced := fleet(append(changes, `cloud_init.runcmd = ["true"]`)...)
	rounds := 6
	updating := true
	if s.simulated { // the sweep tests go through every write there
		rounds = 2
	}
	for nth := 1; nth <= rounds; nth++ {
		step := func(args ...string) bool {
			disturbed := disturb(nth, append(args, "--yes"))
			if !disturbed && nth <= 2 {
				s.Errorf("%v was not disturbed at write %d", args, nth)
			}
			return disturbed
		}
		step("apply", made)
		s.wantRunning(made, 1, 3)
		if updating {
			updating = step("apply", updated)
			s.wantRunning(updated, 1, 4)
			s.wantEqual("what waits for a reboot", s.pending("web"), "[]")
		}
		step("apply", replaced, "--replace", s.name("web"))
		s.wantRunning(replaced, 1, 4)
		step("destroy", "--fleet", s.id)
		s.wantEqual("what is left", s.host.leftovers(s.id), "[]")
		if s.Failed() {
			s.Fatalf("that was with write %d disturbed", nth)
		}
	}
}

// wantRunning wants each VM of a file once, finished and running, with no upload or disk beside theirs.
func (s *scenarioEnv) wantRunning(file string, vms, disks int) {
	s.Helper()
	s.eventually(fmt.Sprint(vms, " VMs run"), func() bool { // Proxmox starts a rebooted VM after the task has ended
		return vms == len(slices.DeleteFunc(must(s.host.NodeGuests(ctx, s.host.nodes[0]))(s), func(guest proxmox.Guest) bool {
			return !strings.HasPrefix(guest.Name, s.id) || guest.Status != "running" || guest.Lock != ""
		}))
	})
	s.wantAllKept(vms, "plan", file)
	if all := s.host.leftovers(s.id); len(all) != disks {
		s.Errorf("there should be %d disks and no more: %v", disks, all)
	}
}

func twoAtOnce(s *scenarioEnv) {
	file := s.fleet(s.spec("web-{n}", "count = 3", "agent = false"))
	for _, running := range []*e2e.Running{s.Start("apply", file, "--yes"), s.Start("apply", file, "--yes")} {
		if output := running.Wait(); output.Code != 0 {
			s.Error(output)
		}
	}
	s.wantRunning(file, 3, 6)
}

// Proxmox refuses some of the requests over 2 KiB that reach it together.
func longRequests(s *scenarioEnv) {
	for _, word := range []string{"made ", "changed "} {
		file := s.fleet(s.spec("web-{n}", "count = 8", "started = false",
			fmt.Sprintf("description = %q", strings.Repeat(word, 400)+"end")))
		s.runWithYes("apply", file)
		s.wantAllKept(8, "plan", file)
	}
}
