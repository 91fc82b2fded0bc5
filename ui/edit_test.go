package ui

import (
	"strings"
	"testing"

	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

func TestEditRaisesMemoryAndDiskAndReboots(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t)
		createFleet(t, cfg, dbFleet+"cpu = 3\ntags = [\"kept\"]\n")
		a := launch(t, window, Options{Config: cfg})
		a.Press("v")
		a.WaitFor("db", "running")
		a.Press("e")
		a.WaitFor("Edit db", "Type over what you want to change")
		a.Check("edit-form")
		a.Press("down")
		a.Type("6G")
		a.Press("down")
		a.Type("50G")
		a.Press("enter")
		a.WaitFor("~ update", "2G → 6G", "20G → 50G")
		a.Check("edit-review")
		a.Press("enter")
		a.WaitFor("db updated", "b reboot")
		a.Press("b")
		a.WaitFor("Reboot db?")
		a.Press("enter")
		a.WaitGone("b reboot")
		a.WaitFor("db rebooted")
		vm := vmNamed(world.Host("pve1"), "db")
		if config := vm.Config; config["memory"] != "6144" || config["cores"] != "3" || len(vm.Pending) > 0 ||
			!strings.Contains(config["scsi0"], "size=50G") || !strings.Contains(config["tags"], "kept") {
			t.Errorf("db is %+v", vm)
		}
	})
}
