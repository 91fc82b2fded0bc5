// Package diff compares a spec with a VM that exists. It is pure: it uses no network and changes neither argument.
//
// Compare returns what differs, sorted by what the field table says that a change of each key means, together
// with the parameters and the marker that would make the changes. NewMarker records a spec so that a later
// Compare can tell whether keys that the host knows nothing of, such as packages, have changed.
package diff

import (
	"maps"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// Change is one key that differs. An empty From or To means that the key is not set.
type Change struct {
	Key, From, To string
	Slot          string       // of the disk that the key belongs to, if it does
	Effect        model.Effect // InPlace, NeedsReboot or NeedsRebuild
	Follows       bool         // it could be made in place, but only together with one that cannot
}

// Label is the key, with its disk's slot where it has one.
func (c Change) Label() string {
	if c.Slot == "" {
		return c.Key
	}
	return c.Key + " (" + c.Slot + ")"
}

func (c Change) needsRebuild() bool { return c.Effect == model.NeedsRebuild }

// Resize is a disk that is to be made larger.
type Resize struct {
	Slot string
	Size units.Size
}

// Power is a change of a VM's power state.
type Power int

const (
	KeepPower Power = iota
	PowerOn
	PowerOff
)

// Diff is what stands between one of our VMs and its spec.
type Diff struct {
	// Spec is the spec with what it leaves open taken from the VM: slots, MACs, addresses, storage and bridges.
	Spec    *model.VM
	Changes []Change // those that can be made to this VM
	Rebuild []Change // those that need a new one
	Reseed  []Change // those that new first-boot data would make, and that are no reason for a new system
	Notes   []string
	// RerunsCloudInit is set where a new name makes the guest take its next start for a first boot.
	RerunsCloudInit bool
	// InputNotes are those of Notes that list values such as SSH keys, which differ from operator to operator.
	InputNotes []string

	// The rest makes Changes, and none of Rebuild.
	Set         proxmox.Params
	SetAfter    proxmox.Params // for a second write: see vmconfig.Difference
	Delete      []string
	NewDisks    []int // indexes into Spec.Disks()
	Resizes     []Resize
	Moves       []Move        // made before all else
	Removals    []marker.Disk // to delete once they are detached
	Pool        string        // to move the VM to; empty to leave it
	Power       Power
	Description string
	Marker      *marker.Marker
}

// comparison builds a Diff.
type comparison struct {
	Diff
	guest *inventory.Guest
}

// Compare compares a spec with a VM that has a marker. It fails where it cannot tell what the spec means; the
// result then still has what was found until then.
func Compare(spec *model.VM, g *inventory.Guest) (Diff, error) {
	c := &comparison{guest: g, Diff: Diff{
		Spec: spec.Copy(), Set: proxmox.Params{}, Description: g.Description, Marker: g.Marker.Copy(),
	}}
	if err := NumberNICs(c.Spec, g); err != nil {
		return c.Diff, err
	}
	c.compareRanges()
	inheritFrom(c.Spec, g)
	c.recognizeISOs()
	c.compareName()
	c.compareOrigin()
	c.compareInputs()
	if err := c.compareDisks(); err != nil {
		return c.Diff, err
	}
	c.compareFixedParameters()
	if err := c.compareSettings(); err != nil {
		return c.Diff, err
	}
	c.compareTags()
	c.compareLifecycle()
	c.compareDestroyOptions()
	return c.Diff, nil
}

// Params are those of the config write, without the marker. imports has the image of each new disk that has one.
func (d *Diff) Params(imports map[string]string) proxmox.Params {
	params := proxmox.Params{}
	maps.Copy(params, d.Set)
	disks := d.Spec.Disks()
	for _, i := range d.NewDisks {
		slot := disks[i].Slot.String()
		params[slot] = vmconfig.NewDrive(*disks[i], imports[slot])
	}
	if len(d.Delete) > 0 {
		params["delete"] = strings.Join(d.Delete, ",")
	}
	return params
}

// Beyond returns the first difference that this diff has and the planned one had not, or "".
func (d *Diff) Beyond(planned *Diff) string {
	for _, removal := range d.Removals {
		if !holdsVolume(planned.Removals, removal.Volume) {
			return removal.Slot
		}
	}
	plannedChanges := slices.Concat(planned.Changes, planned.Rebuild)
	for _, change := range slices.Concat(d.Changes, d.Rebuild) {
		isPlanned := func(other Change) bool {
			return other.Label() == change.Label() && other.needsRebuild() == change.needsRebuild()
		}
		isRemoval := slices.ContainsFunc(d.Removals, func(disk marker.Disk) bool { return disk.Slot == change.Slot })
		if !isRemoval && !slices.ContainsFunc(plannedChanges, isPlanned) {
			return change.Label()
		}
	}
	for _, parameter := range d.Delete {
		if !slices.Contains(planned.Delete, parameter) {
			return parameter
		}
	}
	return ""
}

// Labels lists the keys of changes in a message.
func Labels(changes []Change) string { return textutil.List(sliceutil.Map(changes, Change.Label)) }

// scope lets built-in defaults count only while a VM made from an image is unfinished.
func (c *comparison) scope() vmconfig.Scope {
	if mark := c.guest.Marker; mark.Done || mark.Rebuilt || mark.Made == marker.Cloned {
		return vmconfig.WrittenOnly
	}
	return vmconfig.Everything
}

// change records a change that is made to this VM. The field table says whether it needs a reboot.
func (c *comparison) change(change Change) {
	field, _ := model.Lookup(change.Key)
	change.Effect = model.NeedsReboot
	slot, _ := model.ParseSlot(change.Slot)
	onColdBus := change.Slot != "" && (slot.Bus == model.SATA || slot.Bus == model.IDE)
	hotplugs := field.Hotplug != "" && vmconfig.HasHotplug(c.guest.Config, field.Hotplug) && !onColdBus
	if field.OnChange == model.InPlace || change.Key == "name" || hotplugs {
		change.Effect = model.InPlace
	}
	c.Changes = append(c.Changes, change)
}

// changeIfWritten records a change of a key that the spec writes, and reports whether there was one.
func (c *comparison) changeIfWritten(key, from, to string) bool {
	if !c.Spec.Written(key) || from == to {
		return false
	}
	c.change(Change{Key: key, From: from, To: to})
	return true
}

// needRebuild records a change that only a new VM can have. Several comparisons may find the same key.
func (c *comparison) needRebuild(change Change) {
	change.Effect = model.NeedsRebuild
	if change.From != change.To && !c.needsRebuild(change.Key) {
		c.Rebuild = append(c.Rebuild, change)
	}
}

func (c *comparison) needsRebuild(key string) bool {
	return slices.ContainsFunc(c.Rebuild, func(change Change) bool { return change.Key == key })
}

// needRebuildUnlessCloned is for what a clone has from its source. A new clone would be no different.
func (c *comparison) needRebuildUnlessCloned(change Change) {
	switch {
	case change.From == change.To:
	case c.guest.Marker.Made == marker.Cloned:
		c.Notes = append(c.Notes, change.Label()+" stays "+change.From+", as its source had it")
	default:
		c.needRebuild(change)
	}
}

func (c *comparison) compareFixedParameters() {
	for _, change := range vmconfig.DiffFixed(c.Spec, c.guest.Config) {
		if strings.HasPrefix(change.Key, "efi_disk.") || strings.HasPrefix(change.Key, "tpm.") {
			c.needRebuildUnlessCloned(fromConfig(change))
		} else {
			c.needRebuild(fromConfig(change))
		}
	}
}

func fromConfig(change vmconfig.Change) Change {
	return Change{Key: change.Key, From: change.From, To: change.To}
}

// compareSettings compares the hardware and options that allocate nothing.
func (c *comparison) compareSettings() error {
	g := c.guest
	settings, err := vmconfig.Diff(c.Spec, g.Config, c.scope(), g.Marker.Devices)
	if err != nil {
		return err
	}
	maps.Copy(c.Set, settings.Set)
	c.SetAfter = settings.After
	c.Delete = append(c.Delete, settings.Delete...)
	for _, change := range settings.Changes {
		if parameter := c.waitsForRebuild(change.Key); parameter != "" {
			c.needRebuild(Change{Key: change.Key, From: change.From, To: change.To, Follows: true})
			delete(c.Set, parameter)
			delete(c.SetAfter, parameter)
		} else {
			c.change(fromConfig(change))
		}
	}
	c.Marker.Devices = sliceutil.Filter(vmconfig.Devices(c.Spec), func(device string) bool {
		added := c.Set[device] != "" && g.Config[device] == ""
		return added || slices.Contains(g.Marker.Devices, device)
	})
	if c.Spec.Partial {
		kept := sliceutil.Filter(g.Marker.Devices, func(device string) bool { return !slices.Contains(c.Delete, device) })
		c.Marker.Devices = slices.Sorted(slices.Values(sliceutil.AppendUnique(kept, c.Marker.Devices...)))
	}
	c.recordNICs()
	return nil
}

// waitsForRebuild returns the parameter of a key whose change would break the guest without another change that
// needs a rebuild: a NIC moved to another VLAN without its new address, or a boot order without its disk.
func (c *comparison) waitsForRebuild(key string) (parameter string) {
	if key == "boot_order" && c.needsRebuild("disk.interface") {
		return "boot"
	}
	for number := range c.Spec.NICs() {
		nic := c.Spec.NICKey(number)
		ofThisNIC := func(key string) bool { return key == nic || strings.HasPrefix(key, nic+".") }
		if ofThisNIC(key) && slices.ContainsFunc(c.Rebuild, func(change Change) bool { return ofThisNIC(change.Key) }) {
			return nicParameter(number)
		}
	}
	return ""
}
