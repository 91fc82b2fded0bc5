package provision

import (
	"context"
	"os/exec"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diagnose"
	"pvefleet/proxmox/provision/guestssh"
)

// Diagnose finds out why a VM cannot be reached. stateDir holds the host keys of guests.
// Without one, as in a demo, the guest is not dialled.
func (e *Engine) Diagnose(ctx context.Context, vm inventory.VM, stateDir string) (diagnose.Report, error) {
	var network diagnose.Network
	if stateDir != "" {
		network.Probe = e.ProbeSSH
		network.Command = func(vm inventory.VM, extra ...string) (*exec.Cmd, error) {
			return guestssh.Command(vm, stateDir, extra...)
		}
	}
	facts, err := diagnose.Examine(ctx, e, network, vm)
	return facts.Report(), err
}
