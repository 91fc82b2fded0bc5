package plan

import (
	"strings"
	"testing"

	"pvefleet/proxmox/inventory"
)

func TestAdviceAfterAFailedBootAsksForSetOnlyWithoutAFleet(t *testing.T) {
	alone := RemakeAdvice(inventory.VM{Name: "web"})
	if !strings.Contains(alone, "`pvefleet rebuild web`") || !strings.Contains(alone, "--set") {
		t.Errorf("without a fleet: %s", alone)
	}
	member := RemakeAdvice(inventory.VM{Name: "web", Fleet: "shop"})
	if !strings.Contains(member, "--rebuild web") || strings.Contains(member, "--set") {
		t.Errorf("in a fleet: %s", member)
	}
}
