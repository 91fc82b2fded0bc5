package model

import (
	"time"

	"pvefleet/model/catalogue"
)

// Spec is one VM's settings after all layers are merged. A zero value means "leave it to Proxmox",
// except where a pointer keeps a meaningful zero apart from unset.
type Spec struct {
	Name        string
	RenamedFrom string
	Hostname    string
	Description string
	Tags        []string // without the index tag that every VM of ours gains
	Pool        string
	VMID        VMIDs

	Hosts     []string
	Count     int
	Placement Placement
	Nodes     []string
	After     []string
	Vars      map[string]string
	Secrets   map[string]SecretSource
	Playbooks []string // absolute paths

	Image        catalogue.Image
	ImageStorage string
	LinkedClone  bool // clone from a cached base of the image instead of copying it
	Clone        Clone
	Bake         Bake

	CPU           CPU
	Memory        Memory
	Disk          Disk
	ExtraDisks    []Disk
	CDROM         *CDROM
	ExtraCDROMs   []CDROM
	Network       Network
	ExtraNetworks []Network
	ReuseAddress  bool // a fixed address may be one that something else is known to have
	Agent         Agent
	Firewall      *Firewall
	CloudInit     CloudInit

	ACPI           bool
	BIOS           string
	Machine        string
	OSType         string
	SCSIHardware   string
	BootOrder      []string
	Hotplug        []string // nil is Proxmox's default, empty is none
	KeyboardLayout string
	KVMArguments   string
	HookScript     string
	Tablet         bool
	SerialDevices  []string
	EFIDisk        *EFIDisk // set whenever BIOS is ovmf
	TPM            *TPM
	AMDSEV         *AMDSEV
	Audio          *Audio
	VGA            *VGA
	Watchdog       *Watchdog
	RNG            *RNG
	SMBIOS         *SMBIOS
	NUMA           []NUMANode
	HostPCI        []PCIDevice
	USB            []USBDevice
	VirtioFS       []VirtioFS

	Started           bool
	OnBoot            bool
	BackupJob         string
	HA                *HA
	Startup           *Startup
	Protection        bool
	Template          bool
	RebootAfterCreate bool
	RebootAfterUpdate bool
	OnDestroy         OnDestroy
	Timeouts          Timeouts
}

// Placement says how a spec's count is laid over its hosts.
type Placement string

const (
	PlaceEach     Placement = "each"
	PlaceEachNode Placement = "each-node"
	PlaceSpread   Placement = "spread"
	PlaceRandom   Placement = "random"
)

// VMIDs are the ids that a VM may take: 200, "200+" or "200-299". The zero value is the next free.
type VMIDs struct{ First, Last int }

// Fixed reports whether exactly one id will do.
func (ids VMIDs) Fixed() bool { return ids.First != 0 && ids.First == ids.Last }

// Allows reports whether a VM may have the id.
func (ids VMIDs) Allows(id int) bool { return id >= ids.First && (ids.Last == 0 || id <= ids.Last) }

// SecretSource says where a guest's secret is read at creation. Exactly one field is set.
type SecretSource struct {
	Env  string
	File string // absolute
}

// Clone names a VM or template to copy, in place of an image.
type Clone struct {
	VMID    int
	Name    string
	Node    string
	Full    bool
	Storage string
	Retries int
}

// Wanted reports whether the VM is a clone.
func (c Clone) Wanted() bool { return c.VMID != 0 || c.Name != "" }

// Agent is the QEMU guest agent's channel and what we wait for through it.
type Agent struct {
	Enabled          bool
	Type             string
	Trim             bool
	Timeout          time.Duration
	WaitForIPv4      bool // false by default: the default wait for a DHCP address is the engine's
	WaitForIPv6      bool
	WaitForCloudInit bool
}

// Startup orders a VM among those that start with the node. Delays are seconds.
type Startup struct{ Order, UpDelay, DownDelay *int }

// OnDestroy says how a VM is removed.
type OnDestroy struct {
	Stop              bool // cut the power instead of shutting down
	Purge             bool
	UnreferencedDisks bool
}

// Timeouts are our own deadlines for Proxmox's tasks.
type Timeouts struct {
	Clone, Create, Migrate, Reboot, Shutdown, Start, Stop time.Duration
}

// CloudInitMode says who writes the guest's first-boot data.
type CloudInitMode string

const (
	ModeBuiltin CloudInitMode = "builtin"
	ModeCustom  CloudInitMode = "custom"
	ModeNative  CloudInitMode = "native"
	ModeNone    CloudInitMode = "none"
)

// CloudInit is the guest's first-boot data. Files and key files are already read.
type CloudInit struct {
	Mode      CloudInitMode
	Interface string
	Slot      Slot // of the seed disk or the native drive
	Storage   string
	Format    string

	Profile      string
	User         string
	Password     string // in clear or a crypt hash; never printed or sent as it is
	LockPassword bool
	SSHKeys      []string
	Shell        string
	Groups       []string
	Timezone     string
	DNSDomain    string
	DNSServers   []string
	Packages     []string
	Upgrade      bool
	RunCmd       []string
	WriteFiles   []GuestFile
	Firewall     bool
	InstallAgent bool
	Chrony       bool
	Docker       bool
	Extra        []string // cloud-config YAML documents to merge in, weakest first

	UserData, MetaData, NetworkData, VendorData string
}

// GuestFile is a file that cloud-init writes.
type GuestFile struct{ Path, Content, Owner, Permissions string }
