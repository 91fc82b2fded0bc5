package provision

import (
	"crypto/rand"
	"fmt"
	"iter"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox/vmconfig"
)

// nics yields a spec's enabled NICs with their numbers.
func nics(vm *model.VM) iter.Seq2[int, *model.Network] {
	return func(yield func(int, *model.Network) bool) {
		if vm.Network.Enabled && !yield(0, &vm.Network) {
			return
		}
		for i := range vm.ExtraNetworks {
			if vm.ExtraNetworks[i].Enabled && !yield(i+1, &vm.ExtraNetworks[i]) {
				return
			}
		}
	}
}

func nicKey(number int) string {
	if number == 0 {
		return "network"
	}
	return fmt.Sprintf("extra_networks[%d]", number-1)
}

// disks are a spec's disks, the primary first.
func disks(vm *model.VM) []*model.Disk {
	all := []*model.Disk{&vm.Disk}
	for i := range vm.ExtraDisks {
		all = append(all, &vm.ExtraDisks[i])
	}
	return all
}

func diskKey(index int) string {
	if index == 0 {
		return "disk"
	}
	return fmt.Sprintf("extra_disks[%d]", index-1)
}

// sourceName is what a VM is made from, as written.
func sourceName(vm *model.VM) string {
	switch {
	case vm.Clone.VMID != 0:
		return "clone of " + strconv.Itoa(vm.Clone.VMID)
	case vm.Clone.Wanted():
		return "clone of " + vm.Clone.Name
	default:
		return imageName(vm.Image)
	}
}

// inventMACs chooses MACs before the VM exists, since its network-config matches on them. They are
// locally administered: 40 random bits keep a large fleet free of collisions, where 24 would not.
func inventMACs(vm *model.VM) {
	for _, nic := range nics(vm) {
		if nic.MAC == "" {
			mac := make(net.HardwareAddr, 6)
			rand.Read(mac)
			mac[0] = 0x02
			nic.MAC = strings.ToUpper(mac.String())
		}
	}
}

func (g *guest) nic(number int) (vmconfig.NIC, bool) {
	return find(g.facts.NICs, func(nic vmconfig.NIC) bool { return nic.Index == number })
}

func inheritMACs(vm *model.VM, g *guest) {
	for i, nic := range nics(vm) {
		if existing, found := g.nic(i); found && !vm.Written(nicKey(i)+".mac") {
			nic.MAC = existing.MAC
		}
	}
}

// inheritPlaces takes the storage and bridges that nobody wrote from a VM that has them.
func inheritPlaces(vm *model.VM, g *guest) {
	if boot, found := g.drive(g.bootSlot()); found && vm.Disk.Storage == "" {
		vm.Disk.Storage = boot.Storage
	}
	for i, nic := range nics(vm) {
		if existing, found := g.nic(i); found && nic.Bridge == "" {
			nic.Bridge = existing.Bridge
		}
	}
	spreadPlaces(vm)
}

func (g *guest) bootSlot() string {
	if g.mark != nil && len(g.mark.Disks) > 0 {
		return g.mark.Disks[0].Slot
	}
	return g.facts.Boot.String()
}

// spreadPlaces gives the primary disk's storage and the primary NIC's bridge to what has none.
func spreadPlaces(vm *model.VM) {
	for _, part := range storedParts(vm) {
		if *part.storage == "" {
			*part.storage = vm.Disk.Storage
		}
	}
	for _, nic := range nics(vm) {
		if nic.Bridge == "" {
			nic.Bridge = vm.Network.Bridge
		}
	}
}

// storedPart is something of a VM that takes a volume.
type storedPart struct {
	key             string
	parameter       string
	storage, format *string // format is nil where there is no choice
}

func storedParts(vm *model.VM) []storedPart {
	var parts []storedPart
	for i, disk := range disks(vm) {
		if disk.Volume == "" {
			parts = append(parts, storedPart{diskKey(i), disk.Slot.String(), &disk.Storage, &disk.Format})
		}
	}
	if vm.EFIDisk != nil {
		parts = append(parts, storedPart{"efi_disk", "efidisk0", &vm.EFIDisk.Storage, &vm.EFIDisk.Format})
	}
	if vm.TPM != nil {
		parts = append(parts, storedPart{"tpm", "tpmstate0", &vm.TPM.Storage, nil})
	}
	if hasSeed(vm) || vm.CloudInit.Mode == model.ModeNative {
		parts = append(parts, storedPart{"cloud_init", vm.CloudInit.Slot.String(), &vm.CloudInit.Storage, &vm.CloudInit.Format})
	}
	return parts
}

// inherit fills in what a spec leaves open from the VM that was made of it.
func inherit(vm *model.VM, g *guest) {
	inheritPlaces(vm, g)
	inheritMACs(vm, g)
	inventMACs(vm)
	inheritAddresses(vm, g, func(a model.Addressing, _ netip.Addr) bool { return a.Mode == model.AddressRange })
}

// inheritAddresses puts a VM's addresses in place of the ranges that they suit.
func inheritAddresses(vm *model.VM, g *guest, suits func(model.Addressing, netip.Addr) bool) {
	for i, nic := range nics(vm) {
		for _, addressing := range []*model.Addressing{&nic.IPv4, &nic.IPv6} {
			if given, found := markedAddress(g.mark, i, addressing.Prefix.Addr().Is4()); found && suits(*addressing, given.Addr()) {
				*addressing = static(given.Addr(), addressing.Prefix.Bits())
			}
		}
	}
}
