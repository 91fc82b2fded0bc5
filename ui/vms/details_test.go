package vms

import (
	"strings"
	"testing"

	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/ui/uitest"
)

func TestTheGraphsOfANewVMHaveRoomForItsPresentLoad(t *testing.T) {
	p := page{theme: uitest.Env(t, nil).Theme, details: inventory.Details{
		VM:      inventory.VM{CPU: 0.6, Memory: 2 * units.GiB, MemoryUsed: units.GiB},
		History: []proxmox.Sample{{}, {CPU: 0.01, Memory: 2 * units.GiB, MemoryUsed: 40 * units.MiB}},
	}}
	titles := p.graphs(80, 3)[0]
	if !strings.Contains(titles, "0-75%") || !strings.Contains(titles, "0-2G") {
		t.Errorf("the titles are %q", titles)
	}
}
