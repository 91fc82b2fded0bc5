package vms

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/writeback"
	"pvefleet/ui/kit"
	"pvefleet/ui/run"
)

func (a *actions) rename(vm inventory.VM) tea.Cmd {
	lines := []string{"It keeps its disks, addresses and id."}
	if vm.Fleet != "" {
		lines = append(lines, "The file of fleet "+vm.Fleet+" needs the new name too. You are asked next.")
	}
	return a.env.Ask(kit.Prompt{
		Title: "Rename " + vm.Name,
		Lines: lines,
		Value: vm.Name,
		Check: model.CheckName,
		Done:  func(name string) tea.Cmd { return a.renameTo(vm, name) },
	})
}

func (a *actions) renameTo(vm inventory.VM, name string) tea.Cmd {
	engine := a.env.Engine
	makePlan := func(ctx context.Context) (*plan.Plan, error) { return engine.PlanRename(ctx, vm.Selector(), name) }
	options := run.Options{
		Brief: true, Subject: name, Started: a.started,
		Replan: func(ctx context.Context, _ []inventory.VM) (*plan.Plan, error) { return makePlan(ctx) },
	}
	return await(a, "Checking "+vm.Name, makePlan, func(p *plan.Plan) tea.Cmd {
		options.Edits = writeback.Renames(p)
		return run.Start(a.env, p, options)
	})
}
