package ui

import (
	"strings"
	"testing"

	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

func TestAFailedFirstBootIsShownAndDiagnosed(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		_, cfg := simtest.Start(t)
		fleet := "fleet = \"f\"\n[[vm]]\nname = \"good\"\ncloud_init.runcmd = [\"echo all well\"]\n" +
			"[[vm]]\nname = \"typo\"\ncloud_init.packages = [\"ngnix\"]\n"
		a := launch(t, window, Options{Config: cfg, FleetPath: fleetFile(t, fleet), Demo: true})
		a.WaitFor("2 create", "The checks passed")
		a.Press("enter")
		a.WaitFor("typo failed", "package ngnix could not be installed", "E: Unable to locate package ngnix")
		a.Check("boot-failed")

		a.Press("V")
		a.WaitFor("serial console,", "Cloud-init v.")
		a.Check("boot-console-log")
		a.Press("esc", "down", "v")
		a.WaitFor("$ echo all well", "tab next VM")
		a.Check("boot-one-vm")
		if strings.Contains(a.Text(), "ngnix") {
			t.Errorf("one VM's log has another's lines:\n%s", a.Text())
		}

		if strings.Count(a.Text(), "of 64.0 MiB") > 1 {
			t.Errorf("every percentage of the copy has a line:\n%s", a.Text())
		}

		a.Press("esc", "esc", "esc")
		a.WaitFor("host online")
		a.Press("v")
		a.WaitFor("typo", "good")
		filter(a, "typo")
		a.Press("d")
		a.WaitFor("Likely cause: its first boot failed", "a simulated guest cannot be reached")
		a.Check("vm-doctor")
	})
}

func TestABakeShowsInTheReviewAndTheRun(t *testing.T) {
	_, cfg := simtest.Start(t)
	fleet := "fleet = \"f\"\n[[vm]]\nname = \"web\"\nbake.runcmd = [\"echo baking\", \"no-such-tool\"]\n"
	a := launch(t, uitest.Large, Options{Config: cfg, FleetPath: fleetFile(t, fleet), Demo: true})
	a.WaitFor("1 create", "The checks passed", "a base that is baked first")
	a.Press("enter")
	a.WaitFor("its base could not be baked: command 2", "no-such-tool: not found")
	a.Press("v")
	a.WaitFor("bake: first boot", "installing qemu-guest-agent", "$ echo baking")
}
