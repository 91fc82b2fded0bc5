package provision

import (
	"context"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
)

// PlanUndo plans to take the selected VMs back to the systems that their last rebuilds replaced.
func (e *Engine) PlanUndo(ctx context.Context, selection inventory.Selection) (*plan.Plan, error) {
	selected, err := e.selectOurs(ctx, selection)
	if err != nil {
		return nil, err
	}
	return plan.ForUndo(ctx, selection, selected, e.Lookups()), ctx.Err()
}

// PlanDropOldDisks plans to delete the old disks that the selected VMs' rebuilds have kept.
func (e *Engine) PlanDropOldDisks(ctx context.Context, selection inventory.Selection) (*plan.Plan, error) {
	selected, err := e.selectOurs(ctx, selection)
	if err != nil {
		return nil, err
	}
	return plan.ForDroppingOldDisks(ctx, selection, selected, e.Lookups()), ctx.Err()
}

// selectOurs finds the VMs that a change is for, once the tasks that are running on them have ended.
func (e *Engine) selectOurs(ctx context.Context, selection inventory.Selection) (*inventory.Selected, error) {
	if len(selection.Names) == 0 && selection.Fleet == "" {
		return nil, model.UsageError("name the VMs, or a fleet")
	}
	selection.All = false
	return e.Select(ctx, selection, true)
}
