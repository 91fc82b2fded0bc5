package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

// sshProbeInterval is short, since someone waits for a prompt.
const sshProbeInterval = 400 * time.Millisecond

// AwaitSSH waits until a VM has an address at which an SSH server answers, and returns the VM with that address.
func (runner *Runner) AwaitSSH(ctx context.Context, vm inventory.VM) (inventory.VM, error) {
	if !vm.Running() {
		return vm, proxmox.Decline("start it with: pvefleet start "+vm.Name, "%s is not running", vm.Name)
	}
	if _, known := vm.Address(); !known && !vm.Agent && !vm.BootAddress.IsValid() {
		return vm, proxmox.Decline("give it a static address or agent.enabled = true", "the address of %s is unknown",
			vm.Name)
	}
	lastErr := errors.New("its guest agent gave no address")
	err := pollEvery(ctx, sshProbeInterval, defaultTimeout, "no SSH", func(ctx context.Context) bool {
		if _, known := vm.Address(); !known && vm.Agent {
			// The agent is silent until the guest has installed it.
			addresses, _ := inventory.AgentAddresses(ctx, runner.Reader.Client(vm.Host), vm)
			vm.AddAddresses(addresses)
		}
		vm.FallBackOnBootAddress()
		if address, known := vm.Address(); known {
			if err := runner.ProbeSSH(ctx, address); err == nil || ctx.Err() == nil {
				lastErr = err
			}
		}
		return lastErr == nil
	})
	if err != nil && !errors.Is(err, context.Canceled) {
		return vm, fmt.Errorf("%s does not answer on SSH: %w", vm.Name, lastErr)
	}
	return vm, err
}
