package provision

import (
	"context"
	"os"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
)

// CopyOf reads a VM, and returns a spec for another one like it.
func (e *Engine) CopyOf(ctx context.Context, vm inventory.VM) (plan.Copy, error) {
	g, err := e.Guest(ctx, vm)
	if err != nil {
		return plan.Copy{}, err
	}
	return plan.CopyOf(e.config, g, os.ReadFile), nil
}
