package provision

import (
	"context"

	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

// OpenConsole attaches to a VM's serial port. It looks first, because Proxmox opens a console to any VM and only
// then prints why it is of no use.
func (e *Engine) OpenConsole(ctx context.Context, vm inventory.VM) (*proxmox.Console, error) {
	if !vm.Running() {
		return nil, proxmox.Decline("start it with: pvefleet start "+vm.Name, "%s is not running", vm.Name)
	}
	client := e.Client(vm.Host)
	config, err := client.Config(ctx, vm.Ref())
	if err != nil {
		return nil, err
	}
	if !config.HasConsole() {
		return nil, proxmox.Decline(`give it serial_devices = ["socket"], and reboot it`, "%s has no serial port", vm.Name)
	}
	return client.OpenConsole(ctx, vm.Ref())
}
