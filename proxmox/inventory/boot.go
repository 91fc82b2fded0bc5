package inventory

import (
	"context"
	"net/netip"

	"pvefleet/cloudinit/bootlog"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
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
	vm.HostKey = bootlog.CleanHostKey(mark.Boot.HostKey)
	if mark.Seed == "" { // in mode native, each change of its first-boot data is a first boot
		vm.HostKeyEra = textutil.Printable(mark.Reseed.Instance)
	}
	vm.BootAddress = mark.Boot.Address.WithZone("")
}

// SetBootResult records how the VM's first boot ended.
func (vm *VM) SetBootResult(result bootlog.Result) {
	vm.Boot, vm.BootReason, vm.BootPending = BootReady, result.Reason(), false
	if result.Failed() {
		vm.Boot = BootFailed
	}
}

// AgentReport is what a guest agent can read of a first boot that has ended.
type AgentReport struct {
	bootlog.Result
	HostKey string
	// Brief is set where only cloud-init's own result was there. It names no culprit, and is that of the latest boot.
	Brief bool
}

// AgentBoot asks a VM's guest agent once how the first boot ended. It gives nil while that has not ended.
// It reads files, since running a command is often forbidden.
func AgentBoot(ctx context.Context, client *proxmox.Client, vm VM) (*AgentReport, error) {
	text, err := client.AgentReadFile(ctx, vm.Ref(), bootlog.ReportPath)
	if err != nil && !proxmox.Is(err, proxmox.Missing) {
		return nil, err
	}
	report := bootlog.ParseReport(vm.Instance, text)
	if result, ended := report.Result(); ended {
		return &AgentReport{Result: result, HostKey: report.HostKey}, nil
	}
	text, err = client.AgentReadFile(ctx, vm.Ref(), bootlog.ResultPath)
	if result, ended := bootlog.ParseResult(text); ended {
		return &AgentReport{Result: result, Brief: true}, nil
	}
	if proxmox.Is(err, proxmox.Missing) {
		return nil, nil
	}
	return nil, err
}

// FallBackOnBootAddress is for logging in to a VM whose address nothing tells now. The one of its first boot may be
// another machine's by now, which its host key then shows.
func (vm *VM) FallBackOnBootAddress() {
	if _, known := vm.Address(); !known && vm.Running() && vm.BootAddress.IsValid() && vm.HostKey != "" {
		vm.AddAddresses([]netip.Addr{vm.BootAddress})
	}
}
