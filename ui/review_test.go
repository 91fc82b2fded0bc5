package ui

import (
	"path/filepath"
	"strings"
	"testing"

	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

func TestReviewShowsEveryActionAndAsksBeforeDeleting(t *testing.T) {
	const head = "fleet = \"shop\"\n[defaults]\nhost = \"pve1\"\n"
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t, sim.Singles(2)...)
		pve1 := world.Host("pve1")
		createFleet(t, cfg, head+"[[vm]]\nname = \"web\"\n[[vm]]\nname = \"db\"\ndisk = \"40G\"\n[[vm]]\nname = \"old\"\n")
		before := vmNamed(pve1, "db").Config
		path := fleetFile(t, head+`[[vm]]
name = "web"
cpu = 4
memory = "4G"
[[vm]]
name = "db"
disk = "30G"
[[vm]]
name = "cache"
cloud_init.packages = ["redis"]
cloud_init.password = "hunter2hunter2"
[[vm]]
name = "far"
host = "pve2"
network.bridge = "vmbr9"
`)
		a := launch(t, window, Options{Config: cfg, FleetPath: path})
		a.WaitFor("Review fleet.toml", "vmbr9", "~ update", "replace (held back)", "+ create", "leftover", "D destroys it")
		a.Check("review-finding")
		a.Press("down", "down")
		a.WaitFor("cpu.cores", "2 → 4")
		a.Check("review-update")
		a.Press("down")
		a.WaitFor("would lose scsi0", "B gives it")
		a.Press("R")
		a.WaitFor("deletes disks of 1 VM")
		a.Press("D")
		a.WaitFor("deletes disks of 2 VMs")
		a.Check("review-replace")
		a.Press("down", "tab")
		a.WaitGone("Network  ")
		a.WaitFor("FROM", "config defaults")
		a.Check("review-values")
		a.Press("tab")
		a.WaitFor("#cloud-config")
		filter(a, "redis")
		a.WaitFor("- redis")
		a.Check("review-cloud-init")
		if strings.Contains(a.Output(), "hunter2") {
			t.Error("the password was shown")
		}
		a.Press("enter")
		a.WaitFor("Type 2 VMs to", "loses scsi0")
		a.Check("review-confirm")
		a.Type("2 VMs\r")
		a.WaitFor("db replaced", "retry what failed")
		db := vmNamed(pve1, "db").Config
		if vmNamed(pve1, "old").VMID != 0 || db["smbios1"] != before["smbios1"] || !strings.Contains(db["scsi0"], "size=30G") ||
			vmNamed(pve1, "web").Config["cores"] != "4" {
			t.Errorf("pve1 has %+v", pve1.VMs())
		}
		a.Press("esc")
		a.WaitFor("3 keep", "Nothing can be done")
	})
}

func TestABrokenFileCanBeFixedAndReadAgain(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		_, cfg := simtest.Start(t)
		path := fleetFile(t, webFleet+"memroy = \"4G\"\ndisk = \"big\"\npreset = \"nope\"\n")
		t.Chdir(filepath.Dir(path))
		a := launch(t, window, Options{Config: cfg})
		a.Press("o")
		a.WaitFor("Open a fleet file", "fleet.toml")
		a.Press("enter")
		a.WaitFor("No plan can be made", "fleet.toml:9", "fleet.toml:10", "fleet.toml:11")
		a.Check("review-broken")
		writeFile(t, path, webFleet)
		a.Press("r")
		a.WaitFor("2 create", "The checks passed")
	})
}

func TestAVMThatWasHeldBackIsNotOfferedARetry(t *testing.T) {
	_, cfg := simtest.Start(t)
	createFleet(t, cfg, dbFleet)
	a := launch(t, uitest.Small, Options{Config: cfg,
		FleetPath: fleetFile(t, dbFleet+"disk = \"10G\"\n[[vm]]\nname = \"web\"\n")})
	a.WaitFor("Applying leaves out 1 VM")
	a.Press("enter")
	a.WaitFor("web created", "there, B gives")
	if screen := a.Text(); strings.Contains(screen, "retry") || strings.Contains(screen, "--replace") {
		t.Errorf("the results are:\n%s", screen)
	}
}
