package ui

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pvefleet/model/config"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

// waitMatch waits until the screen matches a regular expression.
func (a *app) waitMatch(expression string) {
	a.WaitUntil(expression, regexp.MustCompile(expression).MatchString)
}

// fakeSSH puts a script in the place of ssh, and returns the file that gets its arguments.
func fakeSSH(t *testing.T, script string) string {
	bin := t.TempDir()
	writeFile(t, filepath.Join(bin, "ssh"), "#!/bin/sh\necho \"$@\" > \"$0.args\"\n"+script)
	t.Setenv("PATH", bin)
	return filepath.Join(bin, "ssh.args")
}

func TestAFailedSSHShowsItsOwnWordsUntilDismissed(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		_, cfg := simtest.Start(t)
		createFleet(t, cfg, dbFleet)
		fakeSSH(t, "echo 'ops@192.0.2.7: Permission denied (publickey).' >&2\nexit 255\n")
		a := launch(t, window, Options{Config: cfg})
		a.Press("v")
		a.WaitFor("192.0.2.7")
		a.Press("s")
		a.WaitFor("ssh to db failed", "Permission denied (publickey).", "esc close")
		a.Check("ssh-failed")
		if !strings.Contains(a.Output(), "Connecting to db at 192.0.2.7") {
			t.Error("nothing said what was being waited for")
		}
		a.Press("esc")
		a.WaitGone("Permission denied")
	})
}

func TestAVMThatIsReplacedElsewhereIsDialledAndShownAtItsNewAddress(t *testing.T) {
	_, cfg := simtest.Start(t)
	replaceAt := func(address string) {
		fleet, err := config.LoadFleet(fleetFile(t, strings.Replace(dbFleet, "192.0.2.7", address, 1)))
		if err != nil {
			t.Fatal(err)
		}
		applyRequest(t, cfg, plan.Request{Fleet: fleet, Replace: []string{"db"}})
	}
	createFleet(t, cfg, dbFleet)
	arguments := fakeSSH(t, "exit 255\n")
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Press("v")
	a.WaitFor("192.0.2.7")

	replaceAt("192.0.2.8")
	a.Press("y")
	a.WaitFor("Copied 192.0.2.8")
	a.Press("s")
	a.WaitFor("ssh to db failed")
	if given, _ := os.ReadFile(arguments); !strings.Contains(string(given), "192.0.2.8") {
		t.Errorf("ssh was given %q", given)
	}
	replaceAt("192.0.2.9")
	a.Press("esc", "r")
	a.waitMatch(`running +192\.0\.2\.9`)
}

func TestAVMStartedFromDetailsHasItsAddressInTheList(t *testing.T) {
	world, cfg := simtest.Start(t)
	createFleet(t, cfg, "fleet = \"shop\"\n[[vm]]\nname = \"web\"\n")
	world.Host("pve1").SetStatus(vmNamed(world.Host("pve1"), "web").VMID, "stopped")
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Press("v")
	a.WaitFor("○ stopped")
	a.Press("enter")
	a.WaitFor("Recent tasks")
	a.Press("u")
	a.WaitFor("web started", "● running")
	a.Press("esc")
	a.waitMatch(`web .*running +198\.51\.100\.`)
}

func TestTheListShowsOtherPeoplesAddressesAndMemory(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t)
		world.Host("pve1").AddVM(sim.VM{Status: "running", Config: map[string]string{
			"name": "their-long-named-db", "memory": "12288", "net0": "virtio,bridge=vmbr0", "ipconfig0": "ip=192.0.2.40/24",
		}})
		a := launch(t, window, Options{Config: cfg})
		a.Press("v")
		a.waitMatch(`their-long-named-db .*192\.0\.2\.40 .*% .*%.* 12G`)
		if window == uitest.Large {
			a.WaitFor("Recent tasks", "not made by pvefleet")
		}
	})
}

func TestAFilterTakesNoMoreThanItNames(t *testing.T) {
	world, cfg := simtest.Start(t, sim.HostOptions{Name: "pve1"}, sim.HostOptions{Name: "pve10"})
	for _, host := range world.Hosts() {
		host.AddVM(sim.VM{Status: "running", Config: map[string]string{"name": "postgres", "tags": "db"}})
		host.AddVM(sim.VM{Config: map[string]string{"name": "proxy", "tags": "dbadmin"}})
	}
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.WaitFor("2 of 2 hosts online")
	filter(a, "pve1")
	a.WaitFor("1 of 2\n")
	a.Press("esc", "v")
	a.WaitFor("4 VMs")
	for query, want := range map[string]string{
		"host:pve1": "2 of 4", "host:pve1*": "4 of 4", "tag:db": "2 of 4", "fleet:shop": "0 of 4", "!proxy": "2 of 4",
		"state:stopped !host:pve10": "1 of 4", "pgrs": "similar names: 2 of 4", "pr": "  2 of 4", "tag:db,dbadmin": "4 of 4",
	} {
		filter(a, query)
		a.waitMatch(`/ ` + regexp.QuoteMeta(query) + ` +` + want)
		a.Press("esc")
	}
	filter(a, "postgres pve1")
	a.Press("ctrl+a", "S")
	a.WaitFor("Shut down postgres?")
	a.Press("y")
	a.WaitFor("postgres shut down")
	if vmNamed(world.Host("pve1"), "postgres").Status != "stopped" || countRunning(world) != 1 {
		t.Error("the filter took the wrong VMs")
	}
}

func TestDetailsShowsOnlyThisVMsTasksAndNoticesItsEnd(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t)
		host := world.Host("pve1")
		createFleet(t, cfg, dbFleet)
		firstID := vmNamed(host, "db").VMID
		a := launch(t, window, Options{Config: cfg})
		a.Press("v")
		a.WaitFor("192.0.2.7")
		a.Press("D")
		a.WaitFor("Destroy db?")
		a.Type("db\r")
		a.WaitFor("db destroyed", "No VMs yet")
		a.Check("vms-empty")
		createFleet(t, cfg, dbFleet+fmt.Sprintf("vm_id = %d\n", firstID))
		a.Press("r")
		a.WaitFor("192.0.2.7")
		a.Press("enter")
		a.WaitFor("› db", "Recent tasks")
		a.Press("l")
		a.WaitFor("Which task's log?", "qmcreate")
		if screen := a.Text(); strings.Contains(screen, "qmdestroy") || strings.Contains(screen, "qmstop") {
			t.Errorf("an earlier VM's tasks are shown:\n%s", screen)
		}
		a.Type("qmcreate\r")
		a.WaitFor("TASK OK", "(100.00%)")
		a.Check("task-log")

		host.RemoveVM(firstID)
		a.Press("esc", "r")
		a.WaitFor("db is gone")
		a.Check("details-gone")
		a.Press("s")
		a.WaitFor("This VM is gone")
	})
}

func TestPendingChangesAreMarkedUntilTheReboot(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		_, cfg := simtest.Start(t)
		createFleet(t, cfg, dbFleet)
		createFleet(t, cfg, dbFleet+"memory = \"3G\"\n")
		a := launch(t, window, Options{Config: cfg})
		a.Press("v")
		a.WaitFor("running ↻", "b reboot · ↻ A reboot applies the change of memory")
		a.Check("vms-pending")
		a.Press("enter")
		a.WaitFor("› db", "Pending  memory", "Recent tasks")
		a.Check("details-pending")
		a.Press("b")
		a.WaitFor("Reboot db?")
		a.Press("y")
		a.WaitFor("db rebooted")
		a.WaitGone("↻")
		a.Press("esc")
		a.WaitFor("ADDRESS")
		a.WaitGone("↻")
	})
}

func TestTheListWhileHostsAreSilentOrDead(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t, sim.Singles(2)...)
		world.Host("pve1").Refuse()
		world.Host("pve2").Silence()
		a := launch(t, window, Options{Config: cfg})
		a.Press("v")
		a.WaitFor("Asking the hosts", "Missing or out of date: pve1")
		a.Check("vms-loading")
	})
}

func TestHostsShowsWholeCountsAndSaysWhatItLeavesOut(t *testing.T) {
	_, cfg := simtest.Start(t, sim.HostOptions{Name: "a-host-with-a-long-name", VMs: 120})
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.waitMatch(`online .* \d+/120\n`)
	a.waitMatch(`and \d+ more`)
}

func TestDetailsSaysWhyItCannotBeReadAndTriesAgain(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t)
		createFleet(t, cfg, dbFleet)
		a := launch(t, window, Options{Config: cfg})
		a.Press("v")
		a.WaitFor("192.0.2.7")
		world.Host("pve1").Refuse()
		a.Press("enter")
		a.WaitFor("› db", "r try again")
		a.Check("details-failed")
		a.Press("esc")
		a.WaitFor("? unknown", "Missing or out of date")
		a.Check("vms-failed")
		world.Host("pve1").Restore()
		a.Press("enter")
		a.WaitFor("Recent tasks", "› db")
	})
}

func TestAVMWithoutAnAgentIsDialledAtTheAddressOfItsFirstBoot(t *testing.T) {
	_, cfg := simtest.Start(t)
	path := fleetFile(t, "fleet = \"shop\"\n[[vm]]\nname = \"web\"\nagent.enabled = false\n")
	arguments := fakeSSH(t, "exit 255\n")
	a := launch(t, uitest.Small, Options{Config: cfg, FleetPath: path})
	a.WaitFor("The checks passed")
	a.Press("enter")
	a.WaitFor("created", "esc done")
	a.Press("esc", "v")
	a.WaitFor("ADDRESS", "● running")
	a.Press("s")
	a.WaitFor("ssh to web failed")
	if given, _ := os.ReadFile(arguments); !strings.Contains(string(given), "198.51.100.") {
		t.Errorf("ssh was given %q", given)
	}
}
