package ui

import (
	"path/filepath"
	"strings"
	"testing"

	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

func TestRenamingAVM(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t, sim.HostOptions{Name: "pve1"})
		createFleet(t, cfg, dbFleet)
		a := launch(t, window, Options{Config: cfg})
		a.WaitFor("1 of 1 host online")
		a.Press("v")
		a.WaitFor("192.0.2.7")
		a.Press("N")
		a.WaitFor("Rename db", "needs the new name too")
		a.Type("-")
		a.Press("enter")
		a.WaitFor("is not a DNS name")
		a.Type("main")
		a.Press("enter")
		a.WaitFor("renamed", "has the old name. W writes it")
		if name := world.Host("pve1").VMs()[0].Config["name"]; name != "db-main" {
			t.Errorf("it is called %s", name)
		}
	})
}

func TestARenameIsWrittenIntoTheFleetFile(t *testing.T) {
	const fleet = "fleet = \"shop\"\n[[vm]]\nname = \"db\" # the big one\n"
	_, cfg := simtest.Start(t)
	createFleet(t, cfg, fleet)
	path := fleetFile(t, fleet)
	t.Chdir(filepath.Dir(path))
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Press("v")
	a.WaitFor("db", "running")
	a.Press("N")
	a.Type("-main")
	a.Press("enter")
	a.WaitFor("Write the change into fleet.toml?", `as name = "db-main"`)
	a.Check("rename-write")
	a.Press("y")
	a.WaitFor("Wrote fleet.toml")
	if text := wantKeptBy(t, cfg, path, 1); text != strings.Replace(fleet, `"db"`, `"db-main"`, 1) {
		t.Errorf("the file holds:\n%s", text)
	}
	a.Press("W")
	a.WaitFor("has the change already")
}
