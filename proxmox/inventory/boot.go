package inventory

import (
	"pvefleet/model/textutil"
	"pvefleet/proxmox/marker"
)

// Boot is how the first boot of one of our VMs went. It is empty for other VMs, and for templates.
type Boot string

const (
	Booting     Boot = "booting" // started, and cloud-init has not ended
	BootReady   Boot = "ready"   // cloud-init ended without an error
	BootFailed  Boot = "failed"  // it ended with one
	BootUnknown Boot = "unknown" // nobody watched, or nothing could be seen
)

func (vm *VM) setBoot(mark *marker.Marker) {
	if vm.Template {
		return
	}
	vm.Boot = Boot(mark.Boot.State)
	vm.BootPending = vm.Boot == BootUnknown || vm.Boot == "" && !mark.Done
	if vm.Boot != BootReady && vm.Boot != BootFailed {
		vm.Boot = BootUnknown
	}
	vm.BootReason = textutil.Printable(mark.Boot.Reason)
	vm.HostKey = textutil.Printable(mark.Boot.HostKey)
	vm.BootAddress = mark.Boot.Address.WithZone("")
}
