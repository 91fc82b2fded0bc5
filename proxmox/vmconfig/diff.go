package vmconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

// Scope says which of a spec's values a VM is held to.
type Scope int

const (
	// WrittenOnly counts the keys that a user wrote, and what they force.
	WrittenOnly Scope = iota
	// Everything also counts each default that Settings would send.
	Everything
)

// Change is one difference, under our key and in our spelling. "" is unset.
type Change struct{ Key, From, To string }

// Difference is what brings a VM to its spec.
type Difference struct {
	Set    proxmox.Params
	Delete []string
	// After goes in a call of its own, once the rest is done: a call that sets a CD-ROM also
	// overwrites the boot order with the old one and that drive.
	After   proxmox.Params
	Changes []Change
}

// Diff compares a VM's config with Settings, FirstBoot aside, and adds a missing EFI or TPM drive.
// Spelling is never a difference, and what the spec does not manage is kept. made is Devices as of
// the last apply: those that the spec has dropped are deleted.
func Diff(vm *model.VM, config proxmox.Config, scope Scope, made []string) (Difference, error) {
	places := placesOf(settings, vm)
	state := withStorage(cmp.Or(vm.Disk.Storage, bootStorage(config)), placesOf(stateDrives, vm))
	if err := append(check(slices.Concat(places, state)...), checkCDROM(vm, config)...).Err(); err != nil {
		return Difference{}, err
	}
	d := differ{rules: rules{vm, scope}, before: current(config), config: current{}, made: made, devices: Devices(vm)}
	maps.Copy(d.config, config)
	for _, at := range places {
		d.reconcile(at)
	}
	for _, name := range made {
		if at, ok := d.before.placeOf(name); ok && at.device && d.drops(at) {
			d.remove(at)
		}
	}
	for _, at := range state {
		if config[at.name] == "" && (d.wants(at) || d.counts(at, 0)) {
			d.add(at)
		}
	}
	d.keepWithin(places, "vcpus", current.cpus, "cores", "sockets")
	d.keepWithin(places, "balloon", current.mebibytes, "memory")
	return d.difference(places), nil
}

// DiffDrive compares the options of an existing disk, not its size, storage or format. key is "disk"
// or such as "extra_disks[1]". Without changes, the value is the current one.
func DiffDrive(vm *model.VM, key string, d model.Disk, value string, scope Scope) (string, []Change) {
	at := bind(drive, part[disk]{of: d, key: key}, driveRows)
	return at.amend(nil, value, func(i int) bool {
		neededForMount := at.options[i].property == "serial" && d.Mount != "" && at.values[i] != ""
		return neededForMount || rules{vm, scope}.counts(at, i)
	})
}

// DriveDistance counts the options in which a drive differs from an entry, written or not.
// unchanged is false if the entry writes one of them.
func DriveDistance(vm *model.VM, key string, d model.Disk, value string) (distance int, unchanged bool) {
	return bind(drive, part[disk]{of: d, key: key}, driveRows).distanceTo(vm, value)
}

// NICDistance is DriveDistance for a NIC.
func NICDistance(vm *model.VM, key string, n model.Network, value string) (distance int, unchanged bool) {
	return bind(network, part[nic]{of: n, key: key}, nicRows).distanceTo(vm, value)
}

func (at place) distanceTo(vm *model.VM, value string) (distance int, unchanged bool) {
	_, written := at.amend(nil, value, func(i int) bool { return rules{vm, WrittenOnly}.counts(at, i) })
	_, all := at.amend(nil, value, at.isDecidedBySpec)
	return len(all), len(written) == 0
}

// drops reports whether the spec no longer has a device that it once made.
func (d *differ) drops(at place) bool {
	list, _, _ := strings.Cut(at.key, "[")
	if at.parameter == cdrom && at.name != model.DefaultCDROMSlot && d.madeSeveralCDROMs() {
		list = "extra_cdroms"
	}
	return !slices.Contains(d.devices, at.name) && (!d.vm.Partial || d.vm.Written(list))
}

func (d *differ) madeSeveralCDROMs() bool {
	return len(sliceutil.Filter(d.made, func(name string) bool {
		at, ok := d.before.placeOf(name)
		return ok && at.parameter == cdrom
	})) > 1
}

func checkCDROM(vm *model.VM, config proxmox.Config) model.Problems {
	for _, at := range cdrom.places(vm) {
		if _, optical := current(config).placeOf(at.name); config[at.name] != "" && !optical {
			return model.Problems{
				{Key: at.key + ".interface", Cause: at.name + " already holds a disk", Fix: "choose a free slot"},
			}
		}
	}
	return nil
}

// rules say which values of a spec count.
type rules struct {
	vm    *model.VM
	scope Scope
}

// wants reports whether a device that the VM lacks is to be made. An entry of a list is always a user's.
func (r rules) wants(at place) bool {
	return r.scope == Everything || r.vm.Written(at.key) || at.isEntry()
}

// counts reports whether the VM is held to the spec's value for the option with this index.
func (r rules) counts(at place, i int) bool {
	o, value := at.options[i], at.values[i]
	if r.vm.Written(at.keyOf(o)) {
		return value != "" || !o.unique
	}
	forced := o.forcingKey != "" && r.vm.Written(o.forcingKey)
	return !o.unique && o.sends(value) && (forced || r.scope == Everything)
}

// amend brings the options that count to their wanted values, and keeps the rest of the value.
func (at place) amend(config current, value string, counts func(i int) bool) (string, []Change) {
	properties := at.parse(value)
	var changes []Change
	for i, o := range at.options {
		have, want := o.read(properties), at.values[i]
		if !counts(i) || o.same(config, have, want) {
			continue
		}
		changes = append(changes, Change{Key: at.keyOf(o), From: cmp.Or(have, o.fallback), To: cmp.Or(want, o.fallback)})
		if o.sends(want) || want != "" && (o.required || at.isSingle()) {
			o.write(&properties, want)
		} else {
			properties.Delete(o.property)
		}
	}
	if changes == nil {
		return value, nil
	}
	return at.print(properties), changes
}

// differ edits a copy of a VM's config towards its spec.
type differ struct {
	rules
	before, config current
	made, devices  []string // as of the last apply, and now
	changes        []Change
}

// reconcile adds, removes or amends one parameter.
func (d *differ) reconcile(at place) {
	switch {
	case at.dropped != "":
		if d.vm.Written(at.dropped) {
			d.remove(at)
		}
	case at.device && d.config[at.name] == "":
		if d.wants(at) {
			d.add(at)
		}
	case d.isOtherDevice(at):
		d.amend(at, func(i int) bool { return d.counts(at, i) || at.isDecidedBySpec(i) })
	default:
		d.amend(at, func(i int) bool { return d.counts(at, i) })
	}
}

func (d *differ) amend(at place, counts func(i int) bool) {
	value, changes := at.amend(d.config, d.config[at.name], counts)
	d.put(at.name, value, changes...)
}

func (d *differ) add(at place) {
	if value := at.newValue(); value != "" {
		d.put(at.name, value, Change{Key: at.key, To: at.summary(value)})
	}
}

func (d *differ) remove(at place) {
	if value := d.config[at.name]; value != "" {
		d.put(at.name, "", Change{Key: at.key, From: at.summary(value)})
	}
}

func (at place) summary(value string) string { return at.name + ": " + value }

func (d *differ) put(name, value string, changes ...Change) {
	d.config[name] = value
	for _, change := range changes {
		d.changes = append(d.changes, Change{change.Key, textutil.Printable(change.From), textutil.Printable(change.To)})
	}
}

// keepWithin mends a parameter that the changes left above its limit. If the spec sets it, the
// limit's parameters follow it; if not, it comes down to the limit.
func (d *differ) keepWithin(places []place, name string, limit func(current) int, limitedBy ...string) {
	untouched := d.config[name] == d.before[name] && limit(d.config) == limit(d.before)
	if untouched || d.config.number(name) <= limit(d.config) {
		return
	}
	at := places[slices.IndexFunc(places, func(at place) bool { return at.name == name })]
	always := func(int) bool { return true }
	if !d.counts(at, 0) {
		at.values = []string{at.options[0].implied(d.config)}
		d.amend(at, always)
		return
	}
	for _, bound := range places {
		if slices.Contains(limitedBy, bound.name) {
			d.amend(bound, always)
		}
	}
}

func (d *differ) difference(places []place) Difference {
	result := Difference{Set: proxmox.Params{}, Changes: d.changes}
	for _, name := range slices.Sorted(maps.Keys(d.config)) {
		switch value := d.config[name]; value {
		case d.before[name]:
		case "":
			result.Delete = append(result.Delete, name)
		default:
			result.Set[name] = value
		}
	}
	setDrives := sliceutil.Filter(cdrom.places(d.vm), func(at place) bool { return result.Set[at.name] != "" })
	if len(setDrives) == 0 {
		return result
	}
	order := slices.DeleteFunc(bootDevices(proxmox.Config(d.before)), func(device string) bool {
		return d.config[device] == ""
	})
	joinsOrder := slices.ContainsFunc(setDrives, func(at place) bool { return !slices.Contains(order, at.name) })
	// A VM without an image has nothing else to start from, so there the drive stays where Proxmox puts it: last.
	if len(order) > 0 && joinsOrder && !d.vm.Image.IsEmptyDisk() {
		result.After = proxmox.Params{"boot": "order=" + strings.Join(order, ";")}
	}
	for _, at := range places {
		if at.name == "boot" && d.counts(at, 0) {
			result.After = proxmox.Params{at.name: at.newValue()}
		}
	}
	return result
}
