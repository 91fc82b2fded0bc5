package vmconfig

import (
	"cmp"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
)

// Drive is what a slot holds. Proxmox's own cloud-init drive is a CD-ROM too.
type Drive struct {
	Slot             model.Slot
	Volume, Storage  string
	Format           string // raw, qcow2 or vmdk
	Serial           string
	Size             units.Size
	CDROM, CloudInit bool
	Seed             bool // it looks like one of our seeds
}

// NIC is one netN.
type NIC struct {
	Index       int
	MAC, Bridge string
	VLAN        int
	Addresses   []netip.Prefix // the static ones of its ipconfigN
	Gateways    []netip.Addr   // likewise
	DHCP        bool           // its ipconfigN asks for an IPv4 lease
}

// Facts is a VM's config as the engine needs it. All text but a drive's Volume is printable.
type Facts struct {
	Name, Lock, User           string
	Tags                       []string
	Template, Protected, Agent bool
	CustomUserData             bool // a snippet takes the place of the user-data that Proxmox writes
	Cores, Sockets             int
	Memory                     units.Size
	UUID                       string
	Drives                     []Drive    // in the order ide, scsi, virtio, sata
	Boot                       model.Slot // the disk that it boots from
	NICs                       []NIC
	Addresses                  []netip.Prefix // the static ones of ipconfigN
}

// bootBuses is the order in which Proxmox looks for a disk when no boot order is set.
var bootBuses = []model.Bus{model.IDE, model.SCSI, model.VirtIO, model.SATA}

// Describe reads a VM's config.
func Describe(config proxmox.Config) Facts {
	on := func(value string) bool { return readFlag(value) == "true" }
	facts := Facts{
		Name:      textutil.Printable(config["name"]),
		Lock:      textutil.Printable(config["lock"]),
		User:      textutil.Printable(config["ciuser"]),
		Tags:      proxmox.SplitList(textutil.Printable(config["tags"])),
		Template:  on(config["template"]),
		Protected: on(config["protection"]),
		Agent:     on(proxmox.ParseProperties(config["agent"], "enabled").Get("enabled")),
		Cores:     cmp.Or(current(config).number("cores"), 1),
		Sockets:   cmp.Or(current(config).number("sockets"), 1),
		Memory:    units.Size(current(config).mebibytes()) * units.MiB,
		UUID:      proxmox.ParseProperties(config["smbios1"], "").Get("uuid"),
	}
	facts.CustomUserData = proxmox.ParseProperties(config["cicustom"], "").Has("user")
	for _, name := range inOrder(config) {
		if d, ok := readDrive(name, config[name]); ok {
			facts.Drives = append(facts.Drives, d)
		}
		if n, ok := numberIn(network.name, name); ok {
			p := network.parse(textutil.Printable(config[name]))
			facts.NICs = append(facts.NICs, readNIC(n, p, addresses.parse(config[addresses.name+strconv.Itoa(n)])))
		}
		if _, ok := numberIn(addresses.name, name); ok {
			for _, family := range []string{"ip", "ip6"} {
				if prefix, err := netip.ParsePrefix(addresses.parse(config[name]).Get(family)); err == nil {
					facts.Addresses = append(facts.Addresses, prefix)
				}
			}
		}
	}
	slices.SortStableFunc(facts.Drives, func(a, b Drive) int {
		return slices.Index(bootBuses, a.Slot.Bus) - slices.Index(bootBuses, b.Slot.Bus)
	})
	facts.Boot = bootDisk(config, facts.Drives)
	return facts
}

// readNIC reads a NIC from its device and its address settings.
func readNIC(index int, device, settings proxmox.Properties) NIC {
	nic := NIC{
		Index: index, MAC: strings.ToUpper(device.Get("macaddr")), Bridge: device.Get("bridge"),
		DHCP: settings.Get("ip") == "dhcp",
	}
	nic.VLAN, _ = strconv.Atoi(device.Get("tag")) // none: zero
	for _, suffix := range []string{"", "6"} {
		if prefix, err := netip.ParsePrefix(settings.Get("ip" + suffix)); err == nil {
			nic.Addresses = append(nic.Addresses, prefix)
		}
		if gateway, err := netip.ParseAddr(settings.Get("gw" + suffix)); err == nil {
			nic.Gateways = append(nic.Gateways, gateway)
		}
	}
	return nic
}

// ContainerNICs reads the NICs of a container's config, in which each netN also holds its addresses.
func ContainerNICs(config proxmox.Config) []NIC {
	var nics []NIC
	for _, name := range inOrder(config) {
		if n, ok := numberIn(network.name, name); ok {
			p := proxmox.ParseProperties(textutil.Printable(config[name]), "")
			nics = append(nics, readNIC(n, p, p))
		}
	}
	return nics
}

// inOrder sorts the names of a config so that net2 comes before net10.
func inOrder(config proxmox.Config) []string {
	return slices.SortedFunc(maps.Keys(config), func(a, b string) int {
		return cmp.Or(len(a)-len(b), strings.Compare(a, b))
	})
}

var cloudInitVolume = regexp.MustCompile(`(^|[:/])(vm-\d+-)?cloudinit(\.(raw|qcow2|vmdk))?$`)

// readDrive reports false if the parameter is no slot.
func readDrive(name, value string) (Drive, bool) {
	for _, bus := range bootBuses {
		index, ok := numberIn(string(bus), name)
		if !ok {
			continue
		}
		p := drive.parse(value)
		d := Drive{
			Slot:    model.Slot{Bus: bus, Index: index},
			Volume:  p.Get("file"),
			Storage: textutil.Printable(proxmox.StorageOf(p.Get("file"))),
		}
		d.Size, _ = units.ParseSize(p.Get("size"), 1) // none: zero
		d.Format = formatOf(p)
		d.Serial = textutil.Printable(serialRow.read(p))
		d.CloudInit = d.Storage != "" && cloudInitVolume.MatchString(d.Volume)
		d.CDROM = d.CloudInit || p.Get("media") == "cdrom"
		d.Seed = looksLikeSeed(d, p.Get("serial"))
		return d, true
	}
	return Drive{}, false
}

// formatOf gives the format of a drive's volume. On file storage its name tells it; all other volumes are raw.
func formatOf(drive proxmox.Properties) string {
	switch extension := strings.TrimPrefix(path.Ext(drive.Get("file")), "."); extension {
	case "qcow2", "vmdk":
		return extension
	default:
		return cmp.Or(drive.Get("format"), "raw")
	}
}

func bootDevices(config proxmox.Config) []string {
	return proxmox.SplitList(proxmox.ParseProperties(config["boot"], "legacy").Get("order"))
}

func bootDisk(config proxmox.Config, drives []Drive) model.Slot {
	candidates := append(bootDevices(config), config["bootdisk"])
	for _, d := range drives {
		candidates = append(candidates, d.Slot.String())
	}
	for _, name := range candidates {
		if d, ok := readDrive(name, config[name]); ok && d.Volume != "" && !d.CDROM {
			return d.Slot
		}
	}
	return model.Slot{}
}

func bootStorage(config proxmox.Config) string {
	name := Describe(config).Boot.String()
	d, _ := readDrive(name, config[name])
	return d.Storage
}
