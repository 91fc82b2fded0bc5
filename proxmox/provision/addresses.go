package provision

import (
	"context"
	"slices"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
)

// WithAddresses asks the guest agents of the running VMs for which a run did not wait for an address.
func (e *Engine) WithAddresses(ctx context.Context, result apply.Result) apply.Result {
	if result.Interrupted {
		return result
	}
	keepsRunning := []plan.Action{plan.Update, plan.Migrate, plan.Rename}
	vms := make([]inventory.VM, len(result.Outcomes))
	for i, outcome := range result.Outcomes {
		if outcome.Err == nil && (!outcome.Acted || slices.Contains(keepsRunning, outcome.Action)) {
			vms[i] = outcome.VM
		}
	}
	result.Outcomes = slices.Clone(result.Outcomes)
	for i, vm := range e.AskAgents(ctx, vms) {
		if vm.Running() {
			result.Outcomes[i].VM = vm
		}
	}
	return result
}
