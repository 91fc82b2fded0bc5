package vms

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/ui/nav"
)

// edit opens the form on the first VM's values. What is typed goes to all.
func (a *actions) edit(vms []inventory.VM) tea.Cmd {
	if i := slices.IndexFunc(vms, func(vm inventory.VM) bool { return !vm.Ours }); i >= 0 {
		return a.env.Warn(vms[i].Name + " was not made by pvefleet: adopt it first")
	}
	engine := a.env.Engine
	read := func(ctx context.Context) (model.Layer, error) { return engine.CurrentValues(ctx, vms[0]) }
	return await(a, "Reading "+vms[0].Name, read, func(current model.Layer) tea.Cmd {
		return a.env.OpenForm(nav.FormStart{Edit: vms, Layer: current})
	})
}

// IsOrigin makes an edit end on the list.
func (l *List) IsOrigin() {}

// IsOrigin makes an edit end on the details.
func (d *Details) IsOrigin() {}
