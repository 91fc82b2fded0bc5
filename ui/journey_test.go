package ui

import (
	"strings"
	"testing"

	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

// atHostList starts the program on three hosts, for a user with no SSH keys or agent.
func atHostList(t *testing.T, window uitest.Window) (*sim.World, *app) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	world, cfg := simtest.Start(t, sim.Singles(3)...)
	a := launch(t, window, Options{Config: cfg})
	a.WaitFor("pve1", "pve2", "pve3")
	return world, a
}

func TestFromTheHostListToSixRunningVMs(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, a := atHostList(t, window)
		release := holdStarts(t, world.Hosts()...)
		a.Type("nweb")
		a.Press("tab", "enter", "ctrl+a", "enter", "tab", "2")
		a.WaitFor("6 VMs: web-pve1-1")
		a.Press("enter")
		a.WaitFor("6 create")
		applyFleet(a)
		a.WaitUntil("a pane for each host, with its own log", func(screen string) bool {
			// A small pane has room for two lines, which may both be a start.
			hasTaskLogs := window == uitest.Small || strings.Count(screen, "TASK OK") >= 6
			return strings.Count(screen, "╭") == 3 && strings.Count(screen, "─  start") == 6 && hasTaskLogs &&
				strings.Contains(screen, "› web-pve1-") && strings.Contains(screen, "› web-pve2-") &&
				strings.Contains(screen, "› web-pve3-")
		})
		a.Check("journey-run")
		release()
		a.WaitFor("6 VMs created")
		for _, host := range world.Hosts() {
			for _, n := range []string{"-1", "-2"} {
				if vm := vmNamed(host, "web-"+host.Name+n); vm.Status != "running" {
					t.Errorf("web-%s%s is %q", host.Name, n, vm.Status)
				}
			}
		}
		a.Press("q") // the form's work is done, so nothing is asked
		a.WaitExit()
	})
}

func TestANameAndTwoKeysGiveAVM(t *testing.T) {
	world, a := atHostList(t, uitest.Small)
	a.Type("nweb\r")
	applyFleet(a)
	a.WaitFor("ssh ")
	if vm := vmNamed(world.Host("pve1"), "web"); vm.Status != "running" || countRunning(world) != 1 {
		t.Errorf("web is %q, and %d VMs run", vm.Status, countRunning(world))
	}
}
