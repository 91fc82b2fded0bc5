package ui

import (
	"strings"
	"testing"

	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

func withoutOwnKeys(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
}

func TestACopyNamesWhatItLacks(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		withoutOwnKeys(t)
		_, cfg := simtest.Start(t)
		createFleet(t, cfg, "fleet = \"shop\"\n[[vm]]\nname = \"web\"\ncloud_init.packages = [\"nginx\"]\n")
		a := launch(t, window, Options{Config: cfg})
		a.Press("v")
		a.WaitFor("● running")
		a.Press("c")
		a.waitMatch(`does not tell: cloud_init.packages ─`)
		a.Press("up")
		a.waitMatch(`Packages .*! not copied`)
		a.Check("form-copy")
		a.Type("nginx")
		a.WaitGone("ot copied")
	})
}

func TestACopyOfAVMMadeFromAPresetIsTrue(t *testing.T) {
	withoutOwnKeys(t)
	_, cfg := simtest.Start(t)
	cfg = editConfig(t, cfg, func(text string) string {
		return text + "\n[presets.mail]\ncloud_init.packages = [\"postfix\"]\n[presets.web]\ncloud_init.packages = [\"nginx\"]\n"
	})
	createFleet(t, cfg, `fleet = "shop"
[[vm]]
name = "db"
preset = "web"
extra_disks = [{ name = "data", size = "5G", mount = "/srv/data" }]
`)
	a := launch(t, uitest.Large, Options{Config: cfg})
	a.Press("v")
	a.WaitFor("● running")
	a.Press("c")
	a.WaitFor("As TOML", `preset = "web"`)
	if screen := a.Text(); strings.Contains(screen, "Not copied") {
		t.Errorf("something is missing:\n%s", screen)
	}
	a.Type("twin")
	a.Press("ctrl+r")
	a.WaitFor("1 create", "nginx", "preset web", "/srv/data")
}

func TestAdoptingFromAnUnsavedFormSaysWhyNot(t *testing.T) {
	withoutOwnKeys(t)
	_, cfg := simtest.Start(t)
	createFleet(t, cfg, dbFleet)
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Press("n")
	a.Type("db\r")
	a.WaitFor("the name is taken")
	if strings.Contains(a.Text(), "A adopt") {
		t.Error("adopting is offered")
	}
	a.Press("A")
	a.WaitFor("Only a fleet adopts VMs", "ctrl+s")
}

func TestTheReviewHidesTheQueryOfAnImageURL(t *testing.T) {
	_, cfg := simtest.Start(t)
	path := fleetFile(t, dbFleet+"image = \"https://images.example/a.qcow2?sig=SECRET\"\n")
	a := launch(t, uitest.Window{Width: 300, Height: 50}, Options{Config: cfg, FleetPath: path})
	a.WaitFor("Review fleet.toml", "db")
	a.Press("G", "tab")
	a.WaitFor("KEY", "https://images.example/a.qcow2")
	if strings.Contains(a.Output(), "SECRET") {
		t.Errorf("the signature is shown:\n%s", a.Text())
	}
}
