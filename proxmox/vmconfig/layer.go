package vmconfig

import (
	"cmp"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
)

// Layer is a spec for another VM like the one with this config. It has no name, MAC, UUID, password
// or static address, and leaves out values that our keys cannot hold.
func Layer(config proxmox.Config) model.Layer { return copyConfig(config).layer }

func copyConfig(config proxmox.Config) *copier {
	c := &copier{config: config}
	facts := Describe(config)
	for _, p := range settings {
		if p.keyAt == nil && p != cdrom && p.name != "boot" {
			c.copy(p.named(p.name))
		}
	}
	c.copyDevices()
	c.copyNICs(facts.NICs)
	c.copyDrives(facts)
	c.copyCDROMs(facts.Drives)
	for _, p := range stateDrives {
		if config[p.name] != "" && (p.name != "efidisk0" || config["bios"] == "ovmf") {
			c.copy(p.named(p.name))
		}
	}
	if slices.ContainsFunc(facts.Drives, func(d Drive) bool { return d.CloudInit }) {
		c.copyFirstBoot(facts.NICs)
	}
	c.copyBootOrder(facts.Boot.String())
	return c
}

type copier struct {
	config proxmox.Config
	layer  model.Layer
	copied []string // parameters
	left   []string // keys that refused their values, and properties that have no key
}

func (c *copier) set(key, value string) {
	if layer, problems := c.layer.With(key, value, model.Position{File: "the VM's config"}); len(problems) == 0 {
		c.layer = layer
	} else {
		c.left = append(c.left, key)
	}
}

// addRow gives the key of a new entry of a list.
func (c *copier) addRow(listKey string) string {
	c.layer = c.layer.WithRow(listKey)
	return rowOf(listKey)(c.layer.Rows(listKey) - 1)
}

// copy writes a parameter's options, and Proxmox's default wherever ours is another.
func (c *copier) copy(at place) {
	if at.device && c.config[at.name] == "" {
		return
	}
	c.copied = append(c.copied, at.name)
	properties := at.parse(c.config[at.name])
	c.left = append(c.left, at.unknownProperties(properties)...)
	for _, o := range at.options {
		key, value := at.keyOf(o), o.read(properties)
		field, _ := model.Lookup(key)
		if value == "" && (field.Default != "" && field.Default != o.fallback || o.required && c.config[at.name] != "") {
			value = o.fallback
		}
		if value == "" || o.unique {
			continue
		}
		if earlier, shared := c.layer.Text(key); shared {
			value = earlier + "," + value
		}
		c.set(key, value)
	}
}

// copyDevices copies the numbered parameters other than NICs.
func (c *copier) copyDevices() {
	var ports []string
	for _, name := range inOrder(c.config) {
		at, ok := find(settings, name)
		switch {
		case !ok || at.keyAt == nil || at.parameter == network:
		case !at.isEntry():
			ports = append(ports, c.config[name])
			c.copied = append(c.copied, name)
		default:
			listKey, _, _ := strings.Cut(at.key, "[")
			own := at.key
			at.key = c.addRow(listKey)
			if at.takesAnyNumber() && at.key != own {
				c.set(at.key+".device", name)
			}
			c.copy(at)
		}
	}
	c.set("serial_devices", cmp.Or(strings.Join(ports, "\n"), emptyList))
}

// copyNICs keeps the NICs' numbers, by switching off those in between.
func (c *copier) copyNICs(nics []NIC) {
	last := 0
	if len(nics) > 0 {
		last = nics[len(nics)-1].Index
	}
	for n := range last + 1 {
		if n > 0 {
			c.addRow("extra_networks")
		}
		if at := network.at(n); c.config[at.name] != "" {
			c.copy(at)
		} else {
			c.set(at.key+".enabled", "false")
		}
	}
}

func (c *copier) copyDrives(facts Facts) {
	for _, d := range facts.Drives {
		at := drive.named(d.Slot.String())
		switch {
		case d.CloudInit || d.CDROM:
			continue
		case d.Slot == facts.Boot:
		case d.Storage == "" || d.Seed || d.Size <= largestSeed:
			continue
		default:
			at.key = c.addRow("extra_disks")
		}
		c.set(at.key+".interface", at.name)
		c.set(at.key+".storage", d.Storage)
		c.set(at.key+".size", d.Size.String())
		c.copy(at)
	}
}

// copyCDROMs numbers the drives as a spec places them, so that an index into extra_cdroms means the same drive as in
// the VM's file.
func (c *copier) copyCDROMs(drives []Drive) {
	drives = sliceutil.Filter(drives, func(d Drive) bool { return d.CDROM && !d.CloudInit })
	lastFirst := model.ExtraCDROMSlots() // so that a slot which is not among them comes after all that are
	slices.Reverse(lastFirst)
	slices.SortStableFunc(drives, func(a, b Drive) int {
		return cmp.Or(slices.Index(lastFirst, b.Slot)-slices.Index(lastFirst, a.Slot), b.Slot.Index-a.Slot.Index)
	})
	for _, d := range drives {
		at := cdrom.named(d.Slot.String())
		if len(drives) > 1 && at.name != model.DefaultCDROMSlot {
			at.key = c.addRow("extra_cdroms")
		}
		c.copy(at)
		c.set(at.key+".interface", at.name)
	}
}

// copyBootOrder names only devices that were copied, and is left out where the primary disk says it all.
func (c *copier) copyBootOrder(primary string) {
	order := slices.DeleteFunc(bootDevices(c.config), func(name string) bool { return !slices.Contains(c.copied, name) })
	slot, _ := c.layer.Text("disk.interface")
	if slot == primary && len(order) > 0 && !slices.Equal(order, []string{primary}) {
		c.set("boot_order", strings.Join(order, "\n"))
	}
}

func (c *copier) copyFirstBoot(nics []NIC) {
	c.set("cloud_init.mode", string(model.ModeNative))
	for _, p := range firstBoot {
		if p != addresses {
			c.copy(p.named(p.name))
		}
	}
	for _, n := range nics {
		at := addresses.at(n.Index)
		properties := at.parse(c.config[at.name])
		for _, o := range at.options {
			if value := o.read(properties); value == string(model.AddressDHCP) || value == string(model.AddressSLAAC) {
				c.set(at.keyOf(o), value)
			}
		}
	}
}
