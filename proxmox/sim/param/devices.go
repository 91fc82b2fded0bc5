package param

import "strings"

const (
	nicModels = "e1000 e1000-82540em e1000-82544gc e1000-82545em e1000e i82551 i82557b i82559er " +
		"ne2k_isa ne2k_pci pcnet rtl8139 virtio vmxnet3"
	pciID   = `([a-f0-9]{4,}:)?[a-f0-9]{2}:[a-f0-9]{2}(\.[a-f0-9])?`
	cpuFlag = `[+-][a-zA-Z0-9_.-]+`
)

// The property strings that the simulator reads as well as checks.
var (
	Volume = Rules{
		"file":        Format("pve-volume-id-or-qm-path").asDefaultKey().Mandatory(),
		"volume":      {Alias: "file"},
		"format":      OneOf("raw qcow qed qcow2 vmdk cloop"),
		"size":        Format("disk-size"),
		"import-from": Format("pve-volume-id-or-absolute-path"),
	}
	// AnyDrive reads a drive of any bus.
	AnyDrive = Volume.Plus(Rules{
		"ssd":               Boolean,
		"iothread":          Boolean,
		"backup":            Boolean,
		"replicate":         Boolean,
		"ro":                Boolean,
		"pre-enrolled-keys": Boolean,
	})
	NIC   = nicRules()
	Agent = Rules{
		"enabled":             Boolean.asDefaultKey().Mandatory(),
		"fstrim_cloned_disks": Boolean,
		"type":                OneOf("virtio isa"),
		"freeze-fs":           Boolean,
		"freeze-fs-on-backup": {Alias: "freeze-fs"},
		"guest-fsfreeze":      {Alias: "freeze-fs"},
	}
	Boot     = Rules{"legacy": Matching(`[acdn]{1,4}`).asDefaultKey(), "order": Format("pve-qm-bootdev-list")}
	IPConfig = Rules{
		"ip":  Format("pve-ipv4-config"),
		"gw":  Format("ipv4").Needs("ip"),
		"ip6": Format("pve-ipv6-config"),
		"gw6": Format("ipv6").Needs("ip6"),
	}
	USB = Rules{
		"host":    Matching(`(0x)?[0-9A-Fa-f]{4}:(0x)?[0-9A-Fa-f]{4}|\d+-\d+(\.\d+)*|(?i:spice)`).asDefaultKey(),
		"mapping": Format("pve-configid"),
		"usb3":    Boolean,
	}
	PCI = Rules{
		"host":    Matching(pciID + `(;` + pciID + `)*`).asDefaultKey(),
		"mapping": Format("pve-configid"),
		"romfile": Matching(`[^,;]+`),
		"mdev":    Matching(`[^/.:]+`),
		"driver":  OneOf("vfio keep"),
	}.each("rombar pcie x-vga legacy-igd", Boolean).
		each("vendor-id device-id sub-vendor-id sub-device-id", Matching(`0x[0-9a-fA-F]{4}`))
	VirtioFS = Rules{
		"dirid": Format("pve-configid").asDefaultKey().Mandatory(),
		"cache": OneOf("auto always metadata never"),
	}.each("direct-io expose-acl expose-xattr", Boolean)
	RNG = Rules{
		"source":    OneOf("/dev/urandom /dev/random /dev/hwrng").asDefaultKey().Mandatory(),
		"max_bytes": Integer,
		"period":    Integer,
	}
	Snippets = Rules{}.each("meta network user vendor", Format("pve-volume-id"))
	SMBIOS   = Rules{
		"uuid":   Matching(uuid),
		"base64": Boolean,
	}.each("version serial manufacturer product sku family", Matching(`[A-Za-z0-9+/]+={0,2}`))
	Memory = Rules{"current": Integer.AtLeast(16).asDefaultKey().Mandatory()}
)

const uuid = `[a-fA-F0-9]{8}(-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}`

// propertyFormats are the property strings that the API schema gives only by name.
var propertyFormats = map[string]Rules{
	"pve-qm-boot":     Boot,
	"pve-qm-cicustom": Snippets,
	"pve-qm-hostpci":  PCI,
	"pve-qm-ide":      driveRules("ide"),
	"pve-qm-ipconfig": IPConfig,
	"pve-qm-rng":      RNG,
	"pve-qm-smbios1":  SMBIOS,
	"pve-qm-watchdog": {
		"model":  OneOf("i6300esb ib700").asDefaultKey(),
		"action": OneOf("reset shutdown poweroff pause debug none"),
	},
	"pve-qemu-sev-fmt": Rules{
		"type": OneOf("std es snp").asDefaultKey().Mandatory(),
	}.each("no-debug no-key-sharing allow-smt kernel-hashes", Boolean),
	"pve-qemu-tdx-fmt": {
		"type":        OneOf("tdx").asDefaultKey().Mandatory(),
		"attestation": Boolean,
		"vsock-cid":   Integer,
		"vsock-port":  Integer,
	},
	cpuFormat: {
		"cputype":         Text.asDefaultKey(),
		"reported-model":  Text,
		"hidden":          Boolean,
		"hv-vendor-id":    Matching(`[a-zA-Z0-9]{1,12}`),
		"flags":           Matching(cpuFlag + `(;` + cpuFlag + `)*`),
		"guest-phys-bits": Integer.AtLeast(32).AtMost(64),
		"phys-bits":       Matching(`host|\d{1,2}`),
		"level":           Integer.AtLeast(0),
	},
}

// each gives every one of the space-separated keys the same rule.
func (rules Rules) each(keys string, rule Rule) Rules {
	for key := range strings.FieldsSeq(keys) {
		rules[key] = rule
	}
	return rules
}

func nicRules() Rules {
	return Rules{
		"model":     OneOf(nicModels).asDefaultKey().Mandatory(),
		"macaddr":   Format("mac-addr"),
		"bridge":    Format("pve-bridge-id"),
		"firewall":  Boolean,
		"link_down": Boolean,
		"mtu":       Integer.AtLeast(1).AtMost(65520),
		"queues":    Integer.AtLeast(0).AtMost(64),
		"rate":      Number.AtLeast(0),
		"tag":       Integer.AtLeast(1).AtMost(4094),
		"trunks":    Matching(idRanges),
	}.each(nicModels, Rule{Alias: "macaddr", KeyAlias: "model"})
}

func driveRules(bus string) Rules {
	rules := Volume.Plus(Rules{
		"aio":     OneOf("native threads io_uring"),
		"cache":   OneOf("none writethrough writeback unsafe directsync"),
		"discard": OneOf("ignore on"),
		"media":   OneOf("cdrom disk"),
		"serial":  Format("urlencoded").MaxLen(60),
		"rerror":  OneOf("ignore report stop"),
		"werror":  OneOf("enospc ignore report stop"),
	}).each("backup detect_zeroes replicate shared snapshot", Boolean)
	for _, way := range []string{"", "_rd", "_wr"} {
		rules.each("bps"+way+" iops"+way+" iops"+way+"_max", Integer).each("mbps"+way+" mbps"+way+"_max", Number)
		for _, unit := range []string{"bps", "iops"} {
			rules[unit+way+"_max_length"] = Integer.AtLeast(1)
			if way != "" {
				rules[unit+way+"_length"] = Rule{Alias: unit + way + "_max_length"}
			}
		}
	}
	if bus != "virtio" {
		rules["ssd"] = Boolean
		rules["wwn"] = Matching(`0x[0-9a-fA-F]{16}`)
	}
	switch bus {
	case "ide":
		rules["model"] = Format("urlencoded").MaxLen(120)
	case "virtio":
		rules.each("iothread ro", Boolean)
	case "scsi":
		rules.each("iothread ro scsiblock", Boolean)
		rules["queues"] = Integer.AtLeast(2)
		rules["product"] = Matching(`[\w\s-]{0,16}`)
		rules["vendor"] = Matching(`[\w\s-]{0,8}`)
	}
	return rules
}
