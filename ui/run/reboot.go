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

// rebootPending asks, and then runs the reboots in place of this screen.
func (s *Screen) rebootPending() tea.Cmd {
	engine := s.env.Engine
	makePlan := func(ctx context.Context, vms []inventory.VM) (*plan.Plan, error) {
		var selection inventory.Selection
		for _, vm := range vms {
			selection.Names = append(selection.Names, vm.Selector())
		}
		return engine.PlanAction(ctx, selection, plan.ActionRequest{Action: plan.Reboot})
	}
	vms := s.results.pendingVMs()
	work := func(ctx context.Context) (*plan.Plan, error) { return makePlan(ctx, vms) }
	return nav.Async(s.env, work, func(p *plan.Plan, err error) tea.Cmd {
		switch {
		case s.env.Top() != s:
			return nil
		case err != nil:
			return s.env.Explain("Nothing was rebooted", err)
		}
		options := Options{Replan: makePlan}
		return confirm(s.env, p, options, func() tea.Cmd { return s.env.Replace(New(s.env, p, options)) })
	})
}
