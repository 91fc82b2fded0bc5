package model

import (
	"crypto/rand"
	"net"
	"net/netip"
	"strings"
)

// NICAddressing is the addressing of one family on one NIC. It points into its spec.
type NICAddressing struct {
	*Addressing
	NIC  int // the N of netN
	IPv4 bool
	Key  string // such as network.ipv4
}

// Addressings returns both families of every enabled NIC.
func (vm *VM) Addressings() []NICAddressing {
	var all []NICAddressing
	for number, nic := range vm.NICs() {
		key := vm.NICKey(number)
		all = append(all,
			NICAddressing{&nic.IPv4, number, true, key + ".ipv4"},
			NICAddressing{&nic.IPv6, number, false, key + ".ipv6"})
	}
	return all
}

// StaticAddresses returns the fixed addresses of all NICs.
func (vm *VM) StaticAddresses() []netip.Addr {
	var addresses []netip.Addr
	for _, a := range vm.Addressings() {
		if a.Mode == AddressStatic {
			addresses = append(addresses, a.Prefix.Addr())
		}
	}
	return addresses
}

// HasRange reports whether some NIC has yet to get an address from a range.
func (vm *VM) HasRange() bool {
	for _, nic := range vm.NICs() {
		if nic.IPv4.Mode == AddressRange || nic.IPv6.Mode == AddressRange {
			return true
		}
	}
	return false
}

// InRange reports whether the addressing is a range that holds the address.
func (a Addressing) InRange(address netip.Addr) bool {
	return a.Mode == AddressRange && !address.Less(a.Prefix.Addr()) && !a.Last.Less(address)
}

// WithAddress returns a static addressing with the same prefix length.
func (a Addressing) WithAddress(address netip.Addr) Addressing {
	return Addressing{Mode: AddressStatic, Prefix: netip.PrefixFrom(address, a.Prefix.Bits())}
}

// Allows reports whether a VM may have the id.
func (ids VMIDs) Allows(id int) bool { return id >= ids.First && (ids.Last == 0 || id <= ids.Last) }

// StoredPart is a part of a VM that gets a volume of its own. It points into its spec.
type StoredPart struct {
	Key       string // such as efi_disk
	Parameter string // such as efidisk0
	Storage   *string
	Format    *string // nil where the spec has no choice
}

// StoredParts returns the disks that are not existing volumes, the EFI disk, the TPM and the cloud-init drive.
func (vm *VM) StoredParts() []StoredPart {
	var parts []StoredPart
	for i, disk := range vm.Disks() {
		if disk.Volume == "" {
			parts = append(parts, StoredPart{vm.DiskKey(i), disk.Slot.String(), &disk.Storage, &disk.Format})
		}
	}
	if vm.EFIDisk != nil {
		parts = append(parts, StoredPart{"efi_disk", "efidisk0", &vm.EFIDisk.Storage, &vm.EFIDisk.Format})
	}
	if vm.TPM != nil {
		parts = append(parts, StoredPart{"tpm", "tpmstate0", &vm.TPM.Storage, nil})
	}
	if ci := &vm.CloudInit; vm.HasSeed() || ci.Mode == ModeNative {
		parts = append(parts, StoredPart{"cloud_init", ci.Slot.String(), &ci.Storage, &ci.Format})
	}
	return parts
}

// ShareStorageAndBridge gives the primary disk's storage and the first NIC's bridge to the parts that have none.
func (vm *VM) ShareStorageAndBridge() {
	for _, part := range vm.StoredParts() {
		if *part.Storage == "" {
			*part.Storage = vm.Disk.Storage
		}
	}
	for _, nic := range vm.NICs() {
		if nic.Bridge == "" {
			nic.Bridge = vm.Network.Bridge
		}
	}
}

// GenerateMACs gives a MAC to each NIC that has none, since the guest's network-config must name them before the
// VM exists. They are locally administered: 40 random bits keep a large fleet free of collisions, where 24 would not.
func (vm *VM) GenerateMACs() {
	for _, nic := range vm.NICs() {
		if nic.MAC == "" {
			nic.MAC = RandomMAC("02") // a local, unicast address
		}
	}
}

// RandomMAC makes a MAC that begins with an upper-case prefix, such as "02" or "BC:24:11:A".
func RandomMAC(prefix string) string {
	mac := make(net.HardwareAddr, 6)
	_, _ = rand.Read(mac) // never fails
	return prefix + strings.ToUpper(mac.String())[len(prefix):]
}
