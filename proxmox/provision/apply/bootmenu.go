package apply

import (
	"context"
	"time"

	"pvefleet/model"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
)

// Proxmox has SeaBIOS offer its boot menu for 2.5 seconds at every start. Any key but Esc ends that wait.

// bootMenuPauses come before each press. SeaBIOS drops a key that arrives before it is ready, and a
// later one also ends GRUB's wait.
var bootMenuPauses = []time.Duration{0, 500 * time.Millisecond, 500 * time.Millisecond}

// maySkipBootMenu reports whether Enter is harmless at any point of the VM's first boot. In a cloud image's boot loader
// it takes the default entry, and afterwards it is an empty line. But under UEFI it would hold up shim, which asks for
// "any key" where there is a TPM, and it could start an installer. A clone's firmware is not in its spec.
func maySkipBootMenu(spec *model.VM) bool {
	mayBootInstaller := spec.CDROM != nil || len(spec.ExtraCDROMs) > 0 || spec.Written("boot_order")
	return spec.BIOS != "ovmf" && !spec.Clone.Wanted() && !mayBootInstaller
}

// skipBootMenu presses Enter in a VM that has just been started. Where that fails, the guest only boots later.
func (j *job) skipBootMenu(ctx context.Context, vm inventory.VM) {
	if !j.host.CanOnVM(vm.VMID, vm.Pool, "VM.Console") {
		return
	}
	for _, pause := range bootMenuPauses {
		// The request outlasts the wait, so that no key can arrive after the run has gone on.
		if parallel.Sleep(ctx, pause) != nil || j.host.client.SendKey(j.run.working, vm.Ref(), "ret") != nil {
			return
		}
	}
}
