package run

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/sliceutil"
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

// Planner plans a change to some VMs.
type Planner func(context.Context, inventory.Selection) (*plan.Plan, error)

// For returns the Options.Replan of a change to these VMs. With no failed VMs, it plans for all of them.
func (planner Planner) For(vms []inventory.VM) func(context.Context, []inventory.VM) (*plan.Plan, error) {
	return func(ctx context.Context, failed []inventory.VM) (*plan.Plan, error) {
		if len(failed) == 0 {
			failed = vms
		}
		selection := inventory.Selection{All: true}
		for _, vm := range failed {
			selection.Names = append(selection.Names, vm.Selector())
			selection.Hosts = sliceutil.AppendUnique(selection.Hosts, vm.Host)
		}
		return planner(ctx, selection)
	}
}

// runNext plans a change to some VMs, asks, and runs it in place of this screen.
func (s *Screen) runNext(vms []inventory.VM, planner Planner) tea.Cmd {
	makePlan := planner.For(vms)
	work := func(ctx context.Context) (*plan.Plan, error) { return makePlan(ctx, nil) }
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
