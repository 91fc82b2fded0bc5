package provision

import (
	"crypto/rand"
	"net/netip"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/marker"
	"pvefleet/proxmox/vmconfig"
)

func randomWord(length int) string { return strings.ToLower(rand.Text()[:length]) }

func newInstanceID() string { return "pvefleet-" + randomWord(16) }

// nameMarker records which VM of which fleet this is.
func nameMarker(mark *marker.Marker, vm *model.VM) {
	mark.Fleet, mark.Name, mark.Host, mark.Node = vm.Fleet, vm.Name, vm.Host, vm.Node
	mark.Pattern, mark.Each, mark.N = vm.Identity.Pattern, vm.Identity.Each, vm.Identity.N
}

// newMarker is the marker of a VM about to be made, but for its VMID.
func newMarker(vm *model.VM, peers peers) *marker.Marker {
	mark := &marker.Marker{
		Instance: newInstanceID(), Made: marker.Imported, Source: sourceName(vm),
		Tags: vm.Tags, Devices: vmconfig.Devices(vm), Pool: vm.Pool, Destroy: destroyOptions(vm),
		Addresses: staticAddresses(vm), User: loginName(vm),
	}
	nameMarker(mark, vm)
	switch {
	case vm.Clone.Wanted():
		mark.Made = marker.Cloned
	case vm.LinkedClone:
		mark.Made = marker.Linked
	}
	if vm.Written("timeouts.migrate") {
		mark.MigrateSeconds = int(vm.Timeouts.Migrate.Seconds())
	}
	if hasSeed(vm) {
		mark.Seed = vm.CloudInit.Slot.String()
	}
	for _, disk := range disks(vm) {
		mark.Disks = append(mark.Disks, markedDisk(disk))
	}
	mark.FirstBoot = firstBootDigests(vm, peers, mark.Instance)
	return mark
}

func markedDisk(disk *model.Disk) marker.Disk {
	return marker.Disk{Slot: disk.Slot.String(), Size: disk.Size, Storage: disk.Storage, Image: imageName(disk.Image)}
}

func hasSeed(vm *model.VM) bool { return vm.CloudInit.Mode != model.ModeNative && !vm.Template }

// loginName is empty where the user's own user-data decides it.
func loginName(vm *model.VM) string {
	if vm.CloudInit.Mode == model.ModeCustom && !vm.Written("cloud_init.user") {
		return ""
	}
	return vm.CloudInit.User
}

func destroyOptions(vm *model.VM) marker.Destroy {
	options := marker.Destroy{Stop: vm.OnDestroy.Stop, Purge: vm.OnDestroy.Purge, Unreferenced: vm.OnDestroy.UnreferencedDisks}
	if options.Seconds = int(vm.Timeouts.Shutdown.Seconds()); options.Stop {
		options.Seconds = int(vm.Timeouts.Stop.Seconds())
	}
	return options
}

func staticAddresses(vm *model.VM) []marker.Address {
	var addresses []marker.Address
	for i, nic := range nics(vm) {
		for _, addressing := range []model.Addressing{nic.IPv4, nic.IPv6} {
			if addressing.Mode == model.AddressStatic {
				addresses = append(addresses, marker.Address{NIC: i, Prefix: addressing.Prefix})
			}
		}
	}
	return addresses
}

func markedAddress(mark *marker.Marker, nic int, ipv4 bool) (netip.Prefix, bool) {
	address, found := find(mark.Addresses, func(a marker.Address) bool { return a.NIC == nic && a.Prefix.Addr().Is4() == ipv4 })
	return address.Prefix, found
}

func (vm *VM) showMarker(mark *marker.Marker) {
	vm.Ours, vm.Unfinished = true, !mark.Done
	vm.Fleet, vm.Instance = textutil.Printable(mark.Fleet), textutil.Printable(mark.Instance)
	if mark.User != "" {
		vm.User = textutil.Printable(mark.User)
	}
}

func (vm *VM) addAddresses(addresses []netip.Addr) {
	vm.IPv4 = appendNew(slices.Clone(vm.IPv4), only(addresses, netip.Addr.Is4)...)
	vm.IPv6 = appendNew(slices.Clone(vm.IPv6), only(addresses, netip.Addr.Is6)...)
}
