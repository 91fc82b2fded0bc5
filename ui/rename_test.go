package ui

import (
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
		a.WaitFor("Rename db")
		a.Type("-")
		a.Press("enter")
		a.WaitFor("is not a DNS name")
		a.Type("main")
		a.Press("enter")
		a.WaitFor("renamed")
		if name := world.Host("pve1").VMs()[0].Config["name"]; name != "db-main" {
			t.Errorf("it is called %s", name)
		}
	})
}
