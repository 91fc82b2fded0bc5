package param

import (
	"strconv"
	"strings"
	"sync"
)

// Slots says how many there are of each numbered VM setting.
var Slots = map[string]int{
	"ide":      4,
	"sata":     6,
	"scsi":     31,
	"virtio":   16,
	"unused":   256,
	"net":      32,
	"ipconfig": 32,
	"serial":   4,
	"parallel": 3,
	"usb":      14,
	"hostpci":  16,
	"numa":     8,
	"virtiofs": 10,
}

// Family is a numbered setting's name without its number: "scsi" for scsi3.
func Family(key string) string { return strings.TrimRight(key, "0123456789") }

// VM holds the rule of every setting in a VM's config.
var VM = sync.OnceValue(func() Rules {
	rules := singleSettings()
	for family, rule := range numberedSettings() {
		for index := range Slots[family] {
			rules[family+strconv.Itoa(index)] = rule
		}
	}
	return rules
})

func numberedSettings() Rules {
	return Rules{
		"ide":    {Properties: driveRules("ide")},
		"sata":   {Properties: driveRules("sata")},
		"scsi":   {Properties: driveRules("scsi")},
		"virtio": {Properties: driveRules("virtio")},
		"unused": {Properties: Rules{
			"file":   Format("pve-volume-id").asDefaultKey().Mandatory(),
			"volume": {Alias: "file"},
		}},
		"net":      {Properties: NIC},
		"ipconfig": Format("pve-qm-ipconfig"),
		"serial":   Matching(`/dev/.+|socket`),
		"parallel": Matching(`/dev/parport\d+|/dev/usb/lp\d+`),
		"usb":      {Properties: USB},
		"hostpci":  Format("pve-qm-hostpci"),
		"virtiofs": {Properties: VirtioFS},
		"numa": {Properties: Rules{
			"cpus":      Matching(idRanges).Mandatory(),
			"hostnodes": Matching(idRanges),
			"memory":    Number,
			"policy":    OneOf("preferred bind interleave"),
		}},
	}
}

func singleSettings() Rules {
	const machineVersion = `-\d+(\.\d+)+(\+pve\d+)?(\.pxe)?`
	return Rules{
		"name":        Format("dns-name"),
		"description": Text.MaxLen(8192),
		"tags":        Format("pve-tag-list"),
		"ostype":      OneOf("other wxp w2k w2k3 w2k8 wvista win7 win8 win10 win11 l24 l26 solaris"),
		"lock":        OneOf("backup clone create migrate rollback snapshot snapshot-delete suspending suspended"),
		"startup":     Format("pve-startup-order"),
		"hookscript":  Format("pve-volume-id"),
		"hotplug":     Format("pve-hotplug-features"),
		"startdate":   Matching(`now|\d{4}-\d{1,2}-\d{1,2}(T\d{1,2}:\d{1,2}:\d{1,2})?`),
		"keyboard": OneOf("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch " +
			"hu is it ja lt mk nl no pl pt pt-br sv sl tr"),
		"agent":            {Properties: Agent},
		"vmstatestorage":   Format("pve-storage-id"),
		"migrate_downtime": Number.AtLeast(0),
		"migrate_speed":    Integer.AtLeast(0),

		"arch":      OneOf("x86_64 aarch64"),
		"cpu":       Format(cpuFormat),
		"affinity":  Format("pve-cpuset"),
		"cpulimit":  Number.AtLeast(0).AtMost(128),
		"cpuunits":  Integer.AtLeast(1).AtMost(262144),
		"amd-sev":   Format("pve-qemu-sev-fmt"),
		"intel-tdx": Format("pve-qemu-tdx-fmt"),
		"memory":    {Properties: Memory},
		"balloon":   Integer.AtLeast(0),
		"shares":    Integer.AtLeast(0).AtMost(50000),
		"hugepages": OneOf("any 2 1024"),

		"bios":     OneOf("seabios ovmf"),
		"boot":     Format("pve-qm-boot"),
		"bootdisk": Matching(`(ide|sata|scsi|virtio)\d+`),
		"scsihw":   OneOf("lsi lsi53c810 virtio-scsi-pci virtio-scsi-single megasas pvscsi"),
		"smbios1":  Format("pve-qm-smbios1").MaxLen(512),
		"vmgenid":  Matching(uuid + `|[01]`),
		"cdrom":    Format("pve-qm-ide"),
		"rng0":     Format("pve-qm-rng"),
		"watchdog": Format("pve-qm-watchdog"),
		"efidisk0": {Properties: Volume.Plus(Rules{
			"efitype":           OneOf("2m 4m"),
			"pre-enrolled-keys": Boolean,
			"ms-cert":           OneOf("2011 2023 2023w 2023k"),
		})},
		"tpmstate0": {Properties: Volume.Plus(Rules{"version": OneOf("v1.2 v2.0"), "format": OneOf("raw qcow2 vmdk")})},
		"machine": {Properties: Rules{
			"type": Matching(`pc|q35|pc(-i440fx|-q35)?` + machineVersion + `|virt(-\d+(\.\d+)+)?(\+pve\d+)?`).
				MaxLen(40).asDefaultKey(),
			"viommu":    OneOf("intel virtio"),
			"aw-bits":   Number.AtLeast(32).AtMost(64),
			"enable-s3": Boolean,
			"enable-s4": Boolean,
		}},
		"vga": {Properties: Rules{
			"type": OneOf("cirrus qxl qxl2 qxl3 qxl4 none serial0 serial1 serial2 serial3 " +
				"std virtio virtio-gl vmware").asDefaultKey(),
			"memory":    Integer.AtLeast(4).AtMost(512),
			"clipboard": OneOf("vnc"),
		}},
		"audio0": {Properties: Rules{
			"device": OneOf("ich9-intel-hda intel-hda AC97").Mandatory(),
			"driver": OneOf("spice none"),
		}},
		"ivshmem":            {Properties: Rules{"size": Integer.AtLeast(1).Mandatory(), "name": Matching(`[a-zA-Z0-9-]+`)}},
		"spice_enhancements": {Properties: Rules{"foldersharing": Boolean, "videostreaming": OneOf("off all filter")}},

		"cicustom":   Format("pve-qm-cicustom"),
		"citype":     OneOf("configdrive2 nocloud opennebula"),
		"nameserver": Format("address-list"),
		"sshkeys":    Format("urlencoded"),
	}.
		each("args cipassword ciuser searchdomain", Text).
		each("cores smp sockets vcpus", Integer.AtLeast(1)).
		each("acpi allow-ksm autostart ciupgrade freeze keephugepages kvm localtime numa onboot "+
			"protection reboot tablet tdf template", Boolean)
}
