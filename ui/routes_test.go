package ui

import (
	"testing"

	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

func TestANewVMStartsFromAnExistingOne(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	_, cfg := simtest.Start(t)
	createFleet(t, cfg, dbFleet+"cpu = 6\n")
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Press("v")
	a.WaitFor("192.0.2.7")
	a.Press("c")
	a.WaitFor("Count")
	a.Type("twin")
	a.Press("ctrl+r")
	a.WaitFor("1 create", "twin", "6 CPUs", "dhcp")
}

func TestHostsOpenSetUpAndTheDoctor(t *testing.T) {
	world, cfg := simtest.Start(t)
	world.Host("pve1").Refuse()
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.WaitFor("enter doctor")
	for key, title := range map[string]string{"enter": "Hosts › Doctor", "e": "Hosts › Edit pve1", "a": "Hosts › Set-up"} {
		a.Press(key)
		a.WaitFor(title)
		a.Press("esc")
		a.WaitFor("enter doctor")
	}
}
