package model

import (
	"net/netip"

	"pvefleet/model/catalogue"
	"pvefleet/model/units"
)

// CPU is the processor. Cores are for each socket.
type CPU struct {
	Type     string
	Cores    int
	Sockets  int
	VCPUs    int
	Limit    float64
	Units    int
	NUMA     bool
	Flags    []string
	Arch     string
	Affinity string
}

// Memory is the RAM. A Minimum of zero removes the balloon device.
type Memory struct {
	Size          units.Size
	Minimum       *units.Size
	Shared        units.Size
	Hugepages     string
	KeepHugepages bool
}

// Disk is the primary disk or an extra one.
type Disk struct {
	Interface string // as written, normalised; empty is automatic
	Slot      Slot   // resolved
	Storage   string
	Size      units.Size
	Image     catalogue.Image // extra disks only: content to import
	Volume    string          // extra disks only: an existing volume to attach
	Format    string
	AIO       string
	Cache     string
	Serial    string
	Backup    bool
	Replicate bool
	Discard   bool
	IOThread  bool
	SSD       bool
	Speed     DiskSpeed

	// For extra disks only:
	Name       string
	Mount      string      // where the guest mounts it
	Filesystem string      // set whenever Mount is
	Remove     bool        // the entry names a disk to delete, and is no part of the VM
	Content    DiskContent // set by the engine
}

// DiskSpeed limits a disk, in megabytes or operations a second.
type DiskSpeed struct {
	Read, Write, ReadBurstable, WriteBurstable                 float64
	IOPSRead, IOPSWrite, IOPSReadBurstable, IOPSWriteBurstable int
}

// CDROM is an optical drive.
type CDROM struct {
	// File is a volume id, "none" or "cdrom". For an ISO it is the URL or the path, until Insert is called.
	File      string
	ISO       catalogue.Image // what has yet to be found on the host, or brought there
	Checksum  catalogue.Checksum
	IsFetched bool // it was given as a URL or a path
	Interface string
	Slot      Slot
}

// Network is one NIC and its addresses.
type Network struct {
	Interface    string // extra NICs only: netN as written; empty is automatic
	Number       int    // extra NICs only: the N of netN; 0 numbers the NIC by its place in the list
	Enabled      bool
	Bridge       string
	Model        string
	MAC          string // upper case, as Proxmox shows it
	VLAN         int
	Trunks       []string
	MTU          int
	Queues       int
	RateLimit    float64
	Firewall     bool
	Disconnected bool
	IPv4, IPv6   Addressing
	Gateway4     netip.Addr
	Gateway6     netip.Addr
}

// AddressMode says how a NIC gets its address of one family.
type AddressMode string

const (
	AddressNone   AddressMode = ""
	AddressDHCP   AddressMode = "dhcp"
	AddressSLAAC  AddressMode = "auto"
	AddressStatic AddressMode = "static"
	AddressRange  AddressMode = "range" // becomes static once the engine hands one out
)

// Addressing is a NIC's address of one family. For a range, Prefix holds its first address.
type Addressing struct {
	Mode   AddressMode
	Prefix netip.Prefix
	Last   netip.Addr
}

// EFIDisk keeps OVMF's settings.
type EFIDisk struct {
	Storage, Format, Type string
	PreEnrolledKeys       bool
}

// TPM is a virtual trusted platform module.
type TPM struct{ Storage, Version string }

// AMDSEV is AMD's memory encryption.
type AMDSEV struct {
	Type                                          string
	AllowSMT, KernelHashes, NoDebug, NoKeySharing bool
}

// Audio is a sound card.
type Audio struct {
	Enabled        bool
	Device, Driver string
}

// VGA is the display adapter. Memory is MiB.
type VGA struct {
	Type, Clipboard string
	Memory          int
}

// Watchdog is a hardware watchdog.
type Watchdog struct {
	Enabled       bool
	Model, Action string
}

// RNG feeds the guest with the node's entropy. Period is milliseconds.
type RNG struct {
	Source   string
	MaxBytes *int
	Period   int
}

// SMBIOS is what the guest reads as its system information.
type SMBIOS struct{ Family, Manufacturer, Product, Serial, SKU, UUID, Version string }

// NUMANode is one guest NUMA node. Device is its parameter, such as numa0; ranges are joined by ";".
type NUMANode struct {
	Device, CPUs, HostNodes, Policy string
	Memory                          units.Size
}

// PCIDevice is passed through. Device is its parameter, such as hostpci0.
type PCIDevice struct {
	Device, ID, Mapping, MDev, ROMFile string
	PCIe, ROMBar, XVGA                 bool
}

// USBDevice is passed through.
type USBDevice struct {
	Host, Mapping string
	USB3          bool
}

// VirtioFS shares a mapped directory of the node.
type VirtioFS struct {
	Mapping, Cache                   string
	DirectIO, ExposeACL, ExposeXattr bool
}
