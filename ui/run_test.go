package ui

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

func applyFleet(a *app) {
	a.WaitFor("The checks passed")
	a.Press("enter")
}

func TestARunShowsEachHostAndEndsOnSSHLines(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t, sim.Singles(3)...)
		state := t.TempDir()
		a := launch(t, window, Options{Config: cfg, StateDir: state, FleetPath: fleetFile(t, webFleet)})
		release := holdStarts(t, world.Hosts()...)
		a.WaitFor("6 create")
		a.Check("review")
		applyFleet(a)
		a.WaitUntil("every VM to be starting", func(screen string) bool { return strings.Count(screen, "─  start") == 6 })
		a.Check("run")
		a.Press("tab", "f")
		a.WaitFor("paused")
		filter(a, "transferred")
		a.WaitGone("web-pve1-1")
		a.WaitFor("web-pve2-1", "/ transferred", "64.0 MiB (100.00%)")
		a.Check("run-zoomed")
		t.Setenv("HOME", state)
		saved := filepath.Join(state, "saved.log")
		a.Press("esc", "f", "w", "ctrl+u")
		a.Type("~/saved.log\r")
		a.WaitFor("Saved ")
		if text, _ := os.ReadFile(saved); !strings.Contains(string(text), "pve3/web-pve3-2    transferred") {
			t.Errorf("the saved log is:\n%s", text)
		}
		release()
		a.WaitFor("6 VMs created", "pvefleet ssh pve1/", "198.51.100.")
		a.Press("g")
		a.WaitGone("Saved ")
		a.Check("results")
		a.Press("esc")
		a.WaitFor("6 of 6 VMs running")
		a.Press("q")
		a.WaitExit()
		if logs, _ := filepath.Glob(state + "/*/*"); countRunning(world) != 6 || len(a.exit.Results) != 1 || len(logs) == 0 {
			t.Errorf("%d running, %d results, logs %v", countRunning(world), len(a.exit.Results), logs)
		}
	})
}

func TestTwentyHostsStayReadable(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t, sim.Singles(20)...)
		a := launch(t, window, Options{Config: cfg, FleetPath: fleetFile(t, webFleet)})
		release := holdStarts(t, world.Hosts()...)
		applyFleet(a)
		a.WaitFor("0/40")
		a.Press("up")
		a.WaitFor("› web-pve20-", "web-pve20-2  ━")
		a.Check("run-twenty")
		release()
		a.WaitFor("40 VMs created")
		a.Check("results-twenty")
	})
}

func TestRetryDoesOnlyWhatFailed(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t, sim.Singles(2)...)
		pve1, pve2 := world.Host("pve1"), world.Host("pve2")
		pve2.Intercept(func(request sim.Request) sim.Fault {
			if isPost(request, "/qemu") && request.Params.Get("name") == "web-pve2-1" {
				return sim.Fault{FailTask: "unable to create image: no space left on device"}
			}
			return sim.Fault{}
		})
		a := launch(t, window, Options{Config: cfg, FleetPath: fleetFile(t, webFleet)})
		applyFleet(a)
		a.WaitFor("web-pve2-1 failed, 3 VMs created", "no space left on device", "→ make room on the storage")
		a.Check("results-failed")
		pve2.Intercept(nil)
		made := len(pve1.Requests())
		a.Press("r")
		a.WaitFor("4 VMs created")
		a.Press("q")
		a.WaitExit()
		if countRunning(world) != 4 || slices.ContainsFunc(a.exit.Results, apply.Result.Failed) {
			t.Errorf("%d running after %+v", countRunning(world), a.exit.Results)
		}
		if slices.ContainsFunc(pve1.Requests()[made:], func(request sim.Request) bool { return isPost(request, "") }) {
			t.Error("the retry wrote to the host on which nothing failed")
		}
	})
}

func TestWaitsCanBeSkipped(t *testing.T) {
	world, cfg := simtest.Start(t)
	world.Host("pve1").SetGuestOS(0, sim.GuestOS{NoAgent: true, Silent: true})
	a := launch(t, uitest.Small, Options{Config: cfg, FleetPath: fleetFile(t, webFleet)})
	applyFleet(a)
	a.WaitFor("Waiting for 2 guests to boot")
	a.Press("x")
	a.WaitFor("2 VMs created", "running, address unknown")
}

// startLargeRun is a run of twelve VMs on one host, held while some of them are still queued.
func startLargeRun(t *testing.T, window uitest.Window) (a *app, world *sim.World, release func()) {
	world, cfg := simtest.Start(t)
	a = launch(t, window, Options{Config: cfg,
		FleetPath: fleetFile(t, strings.Replace(webFleet, "count = 2", "count = 12", 1))})
	release = holdStarts(t, world.Hosts()...)
	applyFleet(a)
	a.WaitUntil("the first eight to be starting", func(screen string) bool {
		return strings.Count(screen, "─  start") == 8
	})
	return a, world, release
}

func TestCtrlCAsksThenDrainsAndSaysWhatWasLeft(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		a, world, release := startLargeRun(t, window)
		a.Press("ctrl+c")
		a.WaitFor("Stop the run?")
		a.Check("run-stop")
		a.Press("n", "q", "y")
		a.WaitFor("Stopping")
		release()
		a.WaitFor("Stopped: 4 VMs not done, 8 VMs created")
		a.Check("results-stopped")
		a.Press("q")
		a.WaitExit()
		if !a.exit.Interrupted || countRunning(world) != 8 {
			t.Errorf("interrupted %t, %d running", a.exit.Interrupted, countRunning(world))
		}
	})
}

func TestCtrlCAgainGivesUpOnAHangingHost(t *testing.T) {
	a, _, _ := startLargeRun(t, uitest.Small)
	a.Press("ctrl+c", "ctrl+c", "ctrl+c")
	a.WaitFor("Stop waiting for the hosts?")
	a.Press("ctrl+c")
	a.WaitFor("Stopped: 8 VMs interrupted, 4 VMs not done")
}

func TestARunOutlivesTheTerminal(t *testing.T) {
	for name, lose := range map[string]func(*app){
		"EOF":    (*app).HangUp,
		"SIGHUP": func(*app) { _ = syscall.Kill(os.Getpid(), syscall.SIGHUP) },
	} {
		t.Run(name, func(t *testing.T) {
			a, world, release := startLargeRun(t, uitest.Small)
			lose(a)
			a.WaitGone("pvefleet")
			release()
			a.WaitExit()
			if a.exit.Interrupted || countRunning(world) != 12 || a.exit.Results[0].Failed() {
				t.Errorf("interrupted %t, %d running", a.exit.Interrupted, countRunning(world))
			}
		})
	}
}
