package run

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/ui/nav"
)

// pendingVMs are those whose changes take effect only after a reboot.
func (r *results) pendingVMs() (vms []inventory.VM) {
	for i := range r.Outcomes {
		if r.Outcomes[i].NeedsReboot {
			vms = append(vms, r.Outcomes[i].VM)
		}
	}
	return vms
}

func (s *Screen) rebootPending() tea.Cmd {
	engine := s.env.Engine
	return s.runNext(s.results.pendingVMs(), func(ctx context.Context, chosen inventory.Selection) (*plan.Plan, error) {
		return engine.PlanAction(ctx, chosen, plan.ActionRequest{Action: plan.Reboot})
	})
}

// runNext plans a change to some VMs, asks, and runs it in place of this screen.
func (s *Screen) runNext(
	vms []inventory.VM, planner func(context.Context, inventory.Selection) (*plan.Plan, error),
) tea.Cmd {
	makePlan := func(ctx context.Context, vms []inventory.VM) (*plan.Plan, error) {
		var selection inventory.Selection
		for _, vm := range vms {
			selection.Names = append(selection.Names, vm.Selector())
		}
		return planner(ctx, selection)
	}
	work := func(ctx context.Context) (*plan.Plan, error) { return makePlan(ctx, vms) }
	return nav.Async(s.env, work, func(p *plan.Plan, err error) tea.Cmd {
		switch {
		case s.env.Top() != s:
			return nil
		case err != nil:
			return s.env.Explain("Nothing was done", err)
		}
		options := Options{Replan: makePlan}
		return confirm(s.env, p, options, func() tea.Cmd { return s.env.Replace(New(s.env, p, options)) })
	})
}
