// Package vmconfig translates between a spec and Proxmox's VM parameters, in both directions and
// without I/O. The table in this file ties each of our keys to its parameter, default, spelling and
// privilege; everything else reads it, so a new option is one row.
package vmconfig

import (
	"cmp"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/units"
)

const (
	rootOnly        = ""
	configCPU       = "VM.Config.CPU"
	configMemory    = "VM.Config.Memory"
	configDisk      = "VM.Config.Disk"
	configCDROM     = "VM.Config.CDROM"
	configNetwork   = "VM.Config.Network"
	configHardware  = "VM.Config.HWType"
	configOptions   = "VM.Config.Options"
	configCloudInit = "VM.Config.Cloudinit"
)

type (
	spec = *model.VM
	nic  = model.Network
	disk = model.Disk
)

// settings are the parameters that allocate nothing. One whose default depends on another comes after it.
var settings = slices.Concat(general, processor, devices)

var general = []*parameter{
	single("name", configOptions, text("name", "", func(s spec) string { return s.Name }).uniqueToVM()),
	single("ostype", configOptions, text("os_type", "", func(s spec) string { return s.OSType }).or("other").sentAlways()),
	single("bios", configOptions, text("bios", "", func(s spec) string { return s.BIOS }).or("seabios")),
	single("onboot", configOptions, flag("on_boot", "", func(s spec) bool { return s.OnBoot })),
	single("keyboard", configOptions, text("keyboard_layout", "", func(s spec) string { return s.KeyboardLayout })),
	single("acpi", configHardware, flag("acpi", "", func(s spec) bool { return s.ACPI }).or("true")),
	single("tablet", configHardware, flag("tablet", "", func(s spec) bool { return s.Tablet }).or("true")),
	single("scsihw", configHardware, text("scsi_hardware", "", func(s spec) string { return s.SCSIHardware }).or("lsi").
		sentAlways()),
	single("hotplug", configHardware, text("hotplug", "", hotplug).spelled(asHotplug).or(defaultHotplug)),
	single("args", rootOnly, text("kvm_arguments", "", func(s spec) string { return strings.TrimSpace(s.KVMArguments) })),
	single("hookscript", rootOnly, text("hook_script", "", func(s spec) string { return s.HookScript })),
	define(parameter{name: "boot", bare: "legacy", privilege: configDisk, pack: without("legacy")}, whole,
		list("boot_order", "order", bootOrder).spelled(asSequence)),
	define(parameter{name: "machine", key: "machine", bare: "type", privilege: configHardware}, whole,
		text("", "type", machineType).spelled(asMachine).or("pc").requiredByProxmox(),
		text("", "viommu", machineIOMMU).spelled(asVIOMMU)),
	define(parameter{name: "agent", key: "agent", bare: "enabled", privilege: configOptions}, whole,
		flag("enabled", "enabled", func(s spec) bool { return s.Agent.Enabled }).requiredByProxmox(),
		flag("trim", "fstrim_cloned_disks", func(s spec) bool { return s.Agent.Trim }),
		text("type", "type", func(s spec) string { return s.Agent.Type }).or("virtio")),
	define(parameter{
		name: "startup", key: "startup", unpack: unpackStartup, privilege: configOptions,
		need: Need{Path: "/", Privilege: "Sys.Modify"},
	},
		ifSet(func(s spec) *model.Startup { return s.Startup }),
		optional("order", "order", func(s *model.Startup) *int { return s.Order }),
		optional("up_delay", "up", func(s *model.Startup) *int { return s.UpDelay }),
		optional("down_delay", "down", func(s *model.Startup) *int { return s.DownDelay })),
	define(parameter{name: "smbios1", key: "smbios", privilege: configHardware, unpack: unpackSMBIOS, pack: packSMBIOS},
		ifSet(func(s spec) *model.SMBIOS { return s.SMBIOS }),
		text("family", "family", func(s *model.SMBIOS) string { return s.Family }).spelled(asBase64),
		text("manufacturer", "manufacturer", func(s *model.SMBIOS) string { return s.Manufacturer }).spelled(asBase64),
		text("product", "product", func(s *model.SMBIOS) string { return s.Product }).spelled(asBase64),
		text("serial", "serial", func(s *model.SMBIOS) string { return s.Serial }).spelled(asBase64),
		text("sku", "sku", func(s *model.SMBIOS) string { return s.SKU }).spelled(asBase64),
		text("version", "version", func(s *model.SMBIOS) string { return s.Version }).spelled(asBase64),
		text("uuid", "uuid", func(s *model.SMBIOS) string { return s.UUID }).spelled(asAnyCase).uniqueToVM()),
}

var processor = []*parameter{
	define(parameter{name: "cpu", key: "cpu", bare: "cputype", privilege: configCPU}, whole,
		text("type", "cputype", func(s spec) string { return s.CPU.Type }).or("kvm64").sentAlways().requiredByProxmox().
			needing(customCPU),
		list("flags", "flags", func(s spec) []string { return s.CPU.Flags })),
	single("cores", configCPU, number("cpu.cores", "", func(s spec) int { return s.CPU.Cores }).or("1").sentAlways().
		forcedBy("numa[0]")),
	single("sockets", configCPU, number("cpu.sockets", "", func(s spec) int { return s.CPU.Sockets }).or("1")),
	single("vcpus", configCPU, number("cpu.vcpus", "", func(s spec) int { return s.CPU.VCPUs }).implying(current.allCPUs)),
	single("cpulimit", configCPU, number("cpu.limit", "", func(s spec) float64 { return s.CPU.Limit })),
	single("cpuunits", configCPU, number("cpu.units", "", func(s spec) int { return s.CPU.Units }).spelled(asCPUUnits).
		absentIs("100")),
	single("numa", configCPU, flag("cpu.numa", "", func(s spec) bool { return s.CPU.NUMA })),
	single("arch", rootOnly, text("cpu.arch", "", func(s spec) string { return s.CPU.Arch }).absentIs("x86_64")),
	single("affinity", rootOnly, text("cpu.affinity", "", func(s spec) string { return s.CPU.Affinity }).
		spelled(asRanges)),
	define(parameter{name: "memory", key: "memory", bare: "current", privilege: configMemory}, whole,
		mebibytes("size", "current", func(s spec) units.Size { return s.Memory.Size }).or("512M").sentAlways().
			forcedBy("numa[0]")),
	single("balloon", configMemory, text("memory.minimum", "", balloon).spelled(asMebibytes).implying(current.allMemory)),
	single("hugepages", rootOnly, text("memory.hugepages", "", func(s spec) string { return s.Memory.Hugepages })),
	single("keephugepages", rootOnly,
		flag("memory.keep_hugepages", "", func(s spec) bool { return s.Memory.KeepHugepages })),
	define(parameter{name: "ivshmem", key: "memory.shared", privilege: rootOnly, device: true}, sharedMemory,
		mebibytes("", "size", func(s spec) units.Size { return s.Memory.Shared })),
	define(parameter{name: "numa", keyAt: rowOf("numa"), privilege: configCPU, device: true},
		entries("numa", "numa", func(s spec) []model.NUMANode { return s.NUMA },
			func(n model.NUMANode) string { return n.Device }),
		text("cpus", "cpus", func(n model.NUMANode) string { return n.CPUs }).spelled(asRanges).identifying(),
		mebibytes("memory", "memory", func(n model.NUMANode) units.Size { return n.Memory }),
		text("hostnodes", "hostnodes", func(n model.NUMANode) string { return n.HostNodes }).spelled(asRanges),
		text("policy", "policy", func(n model.NUMANode) string { return n.Policy })),
	define(parameter{name: "amd-sev", key: "amd_sev", bare: "type", privilege: rootOnly, device: true},
		switched("amd_sev", func(s spec) *model.AMDSEV { return s.AMDSEV }, nil),
		text("type", "type", func(s *model.AMDSEV) string { return cmp.Or(s.Type, "std") }),
		flag("allow_smt", "allow-smt", func(s *model.AMDSEV) bool { return s.AllowSMT }).or("true"),
		flag("kernel_hashes", "kernel-hashes", func(s *model.AMDSEV) bool { return s.KernelHashes }),
		flag("no_debug", "no-debug", func(s *model.AMDSEV) bool { return s.NoDebug }),
		flag("no_key_sharing", "no-key-sharing", func(s *model.AMDSEV) bool { return s.NoKeySharing })),
}

var devices = []*parameter{
	network,
	cdrom,
	define(parameter{name: "serial", keyAt: func(int) string { return "serial_devices" }, privilege: configHardware,
		device: true}, serialPorts,
		text("", "", func(device string) string { return device }).needing(rootUnless("socket"))),
	define(parameter{name: "vga", key: "vga", bare: "type", privilege: configHardware, device: true},
		ifSet(func(s spec) *model.VGA { return s.VGA }),
		text("type", "type", func(v *model.VGA) string { return v.Type }).or("std"),
		number("memory", "memory", func(v *model.VGA) int { return v.Memory }),
		text("clipboard", "clipboard", func(v *model.VGA) string { return v.Clipboard })),
	define(parameter{name: "audio0", key: "audio", privilege: configHardware, device: true},
		switched("audio", func(s spec) *model.Audio { return s.Audio }, func(a *model.Audio) bool { return a.Enabled }),
		text("device", "device", func(a *model.Audio) string { return cmp.Or(a.Device, "intel-hda") }),
		text("driver", "driver", func(a *model.Audio) string { return a.Driver }).or("spice")),
	define(parameter{name: "watchdog", key: "watchdog", bare: "model", privilege: configHardware, device: true},
		switched("watchdog", func(s spec) *model.Watchdog { return s.Watchdog },
			func(w *model.Watchdog) bool { return w.Enabled }),
		text("model", "model", func(w *model.Watchdog) string { return cmp.Or(w.Model, "i6300esb") }).or("i6300esb").
			sentAlways(),
		text("action", "action", func(w *model.Watchdog) string { return w.Action }).absentIs("reset")),
	define(parameter{name: "rng0", key: "rng", bare: "source", privilege: configHardware, device: true},
		switched("rng", func(s spec) *model.RNG { return s.RNG }, nil),
		text("source", "source", func(r *model.RNG) string { return cmp.Or(r.Source, "/dev/urandom") }).needing(hardwareRNG),
		optional("max_bytes", "max_bytes", func(r *model.RNG) *int { return r.MaxBytes }).or("1024"),
		number("period", "period", func(r *model.RNG) int { return r.Period }).or("1000")),
	define(parameter{name: "hostpci", keyAt: rowOf("hostpci"), bare: "host", privilege: configHardware, device: true},
		entries("hostpci", "hostpci", func(s spec) []model.PCIDevice { return s.HostPCI },
			func(d model.PCIDevice) string { return d.Device }),
		text("id", "host", func(d model.PCIDevice) string { return d.ID }).spelled(asPCIIDs).identifying().
			needing(rootUnless("")),
		text("mapping", "mapping", func(d model.PCIDevice) string { return d.Mapping }).identifying().needing(mapping("pci")),
		text("mdev", "mdev", func(d model.PCIDevice) string { return d.MDev }),
		flag("pcie", "pcie", func(d model.PCIDevice) bool { return d.PCIe }),
		flag("rombar", "rombar", func(d model.PCIDevice) bool { return d.ROMBar }).or("true"),
		text("rom_file", "romfile", func(d model.PCIDevice) string { return d.ROMFile }).needing(rootUnless("")),
		flag("xvga", "x-vga", func(d model.PCIDevice) bool { return d.XVGA })),
	define(parameter{name: "usb", keyAt: rowOf("usb"), bare: "host", privilege: configHardware, device: true},
		entries("usb", "usb", func(s spec) []model.USBDevice { return s.USB }, nil),
		text("host", "host", func(d model.USBDevice) string { return d.Host }).spelled(asUSBID).identifying().
			needing(rootUnless("spice")),
		text("mapping", "mapping", func(d model.USBDevice) string { return d.Mapping }).identifying().needing(mapping("usb")),
		flag("usb3", "usb3", func(d model.USBDevice) bool { return d.USB3 })),
	define(parameter{name: "virtiofs", keyAt: rowOf("virtiofs"), bare: "dirid", privilege: configDisk, device: true},
		entries("virtiofs", "virtiofs", func(s spec) []model.VirtioFS { return s.VirtioFS }, nil),
		text("mapping", "dirid", func(v model.VirtioFS) string { return v.Mapping }).identifying().needing(mapping("dir")),
		text("cache", "cache", func(v model.VirtioFS) string { return v.Cache }).or("auto"),
		flag("direct_io", "direct-io", func(v model.VirtioFS) bool { return v.DirectIO }),
		flag("expose_acl", "expose-acl", func(v model.VirtioFS) bool { return v.ExposeACL }),
		flag("expose_xattr", "expose-xattr", func(v model.VirtioFS) bool { return v.ExposeXattr })),
}

var network = define(parameter{
	name: "net", keyAt: nicKey, bare: "model", privilege: configNetwork, device: true, unpack: unpackNIC, pack: packNIC,
}, nics("net"), nicRows...)

var nicRows = []row[nic]{
	text("model", "model", func(n nic) string { return cmp.Or(n.Model, "virtio") }).forcedBy("network.model"),
	text("mac", "macaddr", func(n nic) string { return n.MAC }).spelled(asAnyCase).uniqueToVM(),
	text("bridge", "bridge", func(n nic) string { return n.Bridge }).forcedBy("network.bridge"),
	number("vlan", "tag", func(n nic) int { return n.VLAN }),
	list("trunks", "trunks", func(n nic) []string { return n.Trunks }).spelled(asRangeList),
	number("mtu", "mtu", func(n nic) int { return n.MTU }),
	number("queues", "queues", func(n nic) int { return n.Queues }),
	number("rate_limit", "rate", func(n nic) float64 { return n.RateLimit }),
	flag("firewall", "firewall", func(n nic) bool { return n.Firewall }).forcedBy("firewall"),
	flag("disconnected", "link_down", func(n nic) bool { return n.Disconnected }),
}

// The drives take their names from their slots.
var cdrom = define(parameter{key: "cdrom", bare: "file", privilege: configCDROM, device: true, unpack: unpackDrive,
	pack: packCDROM}, opticalDrives,
	text("file", "file", func(c *model.CDROM) string { return cmp.Or(c.File, "none") }).needing(physicalDrive))

var drive = define(parameter{key: "disk", bare: "file", privilege: configDisk, unpack: unpackDrive}, disks,
	driveRows...)

var serialRow = text("serial", "serial", disk.GuestSerial).spelled(asEscaped)

var driveRows = []row[disk]{
	text("aio", "aio", func(d disk) string { return d.AIO }).absentIs("io_uring"),
	text("cache", "cache", func(d disk) string { return d.Cache }).absentIs("none"),
	serialRow,
	flag("backup", "backup", func(d disk) bool { return d.Backup }).or("true"),
	flag("replicate", "replicate", func(d disk) bool { return d.Replicate }).or("true"),
	flag("discard", "discard", func(d disk) bool { return d.Discard }).spelled(asDiscard),
	flag("iothread", "iothread",
		func(d disk) bool { return d.IOThread && d.Slot.Bus != model.IDE && d.Slot.Bus != model.SATA }),
	flag("ssd", "ssd", func(d disk) bool { return d.SSD && d.Slot.Bus != model.VirtIO }),
	number("speed.read", "mbps_rd", func(d disk) float64 { return d.Speed.Read }),
	number("speed.write", "mbps_wr", func(d disk) float64 { return d.Speed.Write }),
	number("speed.read_burstable", "mbps_rd_max", func(d disk) float64 { return d.Speed.ReadBurstable }),
	number("speed.write_burstable", "mbps_wr_max", func(d disk) float64 { return d.Speed.WriteBurstable }),
	number("speed.iops_read", "iops_rd", func(d disk) int { return d.Speed.IOPSRead }),
	number("speed.iops_write", "iops_wr", func(d disk) int { return d.Speed.IOPSWrite }),
	number("speed.iops_read_burstable", "iops_rd_max", func(d disk) int { return d.Speed.IOPSReadBurstable }),
	number("speed.iops_write_burstable", "iops_wr_max", func(d disk) int { return d.Speed.IOPSWriteBurstable }),
}

// stateDrives are allocated once, and never changed.
var stateDrives = []*parameter{
	define(parameter{name: "efidisk0", key: "efi_disk", bare: "file", privilege: configDisk, unpack: unpackDrive},
		ifSet(func(s spec) *model.EFIDisk { return s.EFIDisk }),
		text("storage", "file", func(e *model.EFIDisk) string { return e.Storage }).spelled(onStorage("1")).forcedBy("bios"),
		text("type", "efitype", func(e *model.EFIDisk) string { return cmp.Or(e.Type, "4m") }).or("2m").sentAlways(),
		flag("pre_enrolled_keys", "pre-enrolled-keys", func(e *model.EFIDisk) bool { return e.PreEnrolledKeys }),
		text("format", "format", func(e *model.EFIDisk) string { return e.Format })),
	define(parameter{name: "tpmstate0", key: "tpm", bare: "file", privilege: configDisk, unpack: unpackDrive},
		ifSet(func(s spec) *model.TPM { return s.TPM }),
		text("storage", "file", func(t *model.TPM) string { return t.Storage }).spelled(onStorage("1")),
		text("version", "version", func(t *model.TPM) string { return cmp.Or(t.Version, "v2.0") }).or("v1.2").sentAlways()),
}

var cloudInitDrive = define(parameter{key: "cloud_init", bare: "file", privilege: configCDROM,
	need: Need{Privilege: configCloudInit}}, nativeDrive,
	text("storage", "file", func(c model.CloudInit) string { return c.Storage }).spelled(onStorage("cloudinit")),
	text("format", "format", func(c model.CloudInit) string { return c.Format }))

// firstBoot is Proxmox's own cloud-init, for mode native.
var firstBoot = []*parameter{
	single("ciuser", configCloudInit, text("cloud_init.user", "", func(s spec) string { return s.CloudInit.User })),
	single("cipassword", configCloudInit,
		text(model.PasswordKey, "", func(s spec) string { return s.CloudInit.Password }).uniqueToVM()),
	single("sshkeys", configCloudInit,
		text(model.SSHKeysKey, "", func(s spec) string { return strings.Join(s.CloudInit.SSHKeys, "\n") }).
			spelled(asEscaped)),
	single("searchdomain", configCloudInit,
		text("cloud_init.dns_domain", "", func(s spec) string { return s.CloudInit.DNSDomain })),
	single("nameserver", configCloudInit,
		list("cloud_init.dns_servers", "", func(s spec) []string { return s.CloudInit.DNSServers }).spelled(asWords)),
	single("ciupgrade", configCloudInit, flag("cloud_init.upgrade", "", func(s spec) bool { return s.CloudInit.Upgrade }).
		or("true")),
	addresses,
}

var addresses = define(parameter{name: "ipconfig", keyAt: nicKey, privilege: configCloudInit}, nics("ipconfig"),
	text("ipv4", "ip", func(n nic) string { return addressing(n.IPv4) }),
	text("gateway4", "gw", func(n nic) string { return address(n.Gateway4) }).uniqueToVM(),
	text("ipv6", "ip6", func(n nic) string { return addressing(n.IPv6) }),
	text("gateway6", "gw6", func(n nic) string { return address(n.Gateway6) }).uniqueToVM())
