package diff

import (
	"fmt"
	"net/netip"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
)

// inheritFrom fills in what a spec leaves open from the VM that was made of it.
func inheritFrom(spec *model.VM, g *inventory.Guest) {
	InheritStorageAndBridges(spec, g)
	InheritMACs(spec, g)
	InheritAddresses(spec, g, func(model.Addressing, netip.Addr) bool { return true })
}

// InheritStorageAndBridges sets the storage and the bridges that nobody wrote to those of a VM.
// Like the other Inherit functions, it changes the spec, which must be the caller's own copy.
func InheritStorageAndBridges(spec *model.VM, g *inventory.Guest) {
	if boot, found := g.Drive(g.BootSlot()); found && spec.Disk.Storage == "" {
		spec.Disk.Storage = boot.Storage
	}
	for number, nic := range spec.NICs() {
		if existing, found := g.NIC(number); found && nic.Bridge == "" {
			nic.Bridge = existing.Bridge
		}
	}
	spec.ShareStorageAndBridge()
}

// InheritMACs sets the MACs that nobody wrote to those of a VM.
func InheritMACs(spec *model.VM, g *inventory.Guest) {
	for number, nic := range spec.NICs() {
		if existing, found := g.NIC(number); found && !spec.Written(spec.NICKey(number)+".mac") {
			nic.MAC = existing.MAC
		}
	}
}

// InheritAddresses replaces each range of the spec with the address that the VM has, where keep allows it.
func InheritAddresses(spec *model.VM, g *inventory.Guest, keep func(model.Addressing, netip.Addr) bool) {
	for _, a := range spec.Addressings() {
		given, found := g.Marker.AddressOf(a.NIC, a.IPv4)
		if found && a.Mode == model.AddressRange && keep(*a.Addressing, given.Addr()) {
			*a.Addressing = a.WithAddress(given.Addr())
		}
	}
}

// compareRanges notes an address that its range no longer covers. A VM keeps its address all the same.
func (c *comparison) compareRanges() {
	for _, a := range c.Spec.Addressings() {
		given, found := c.guest.Marker.AddressOf(a.NIC, a.IPv4)
		if found && a.Mode == model.AddressRange && !a.InRange(given.Addr()) {
			c.Notes = append(c.Notes, fmt.Sprintf("it keeps %s, which is outside the range of %s", given.Addr(), a.Key))
		}
	}
}
