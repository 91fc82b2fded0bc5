package run

import (
	"context"
	"slices"
	"testing"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
)

func TestARetryPlansForTheFailedVMsOrElseForAll(t *testing.T) {
	web := inventory.VM{Name: "web", Host: "pve1", VMID: 100}
	db := inventory.VM{Name: "db", Host: "pve2", VMID: 101}
	var selected []string
	replan := Planner(func(_ context.Context, selection inventory.Selection) (*plan.Plan, error) {
		selected = selection.Names
		return &plan.Plan{}, nil
	}).For([]inventory.VM{web, db})

	for _, test := range []struct {
		failed []inventory.VM
		want   []string
	}{
		{[]inventory.VM{db}, []string{db.Selector()}},
		{nil, []string{web.Selector(), db.Selector()}},
	} {
		if _, err := replan(t.Context(), test.failed); err != nil || !slices.Equal(selected, test.want) {
			t.Errorf("the retry selects %q with error %v, want %q", selected, err, test.want)
		}
	}
}
