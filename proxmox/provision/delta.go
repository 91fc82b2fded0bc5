package provision

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/marker"
	"pvefleet/proxmox/vmconfig"
)

// delta is what stands between a VM of ours and its spec.
type delta struct {
	set      proxmox.Params
	after    proxmox.Params // for a second write
	remove   []string
	newDisks []*model.Disk
	grow     []growth
	pool     string // to move it to
	power    Action // Start, Shutdown or nothing
	text     string
	mark     marker.Marker

	changes []Change // that can be made in place
	remake  []Change // of disks, that cannot
	notes   []string
}

// scopeOf lets defaults count only while a VM made from an image is unfinished.
func scopeOf(mark *marker.Marker) vmconfig.Scope {
	if mark.Done || mark.Made == marker.Cloned {
		return vmconfig.WrittenOnly
	}
	return vmconfig.Everything
}

// compare works out the delta. It moves the spec's disks to the slots that they really have.
func compare(vm *model.VM, g *guest) (delta, error) {
	d := delta{set: proxmox.Params{}, text: g.text, mark: *g.mark}
	if err := d.compareDisks(vm, g); err != nil || len(d.remake) > 0 {
		return d, err
	}
	settings, err := vmconfig.Diff(vm, g.config, scopeOf(g.mark), g.mark.Devices)
	if err != nil {
		return d, err
	}
	maps.Copy(d.set, settings.Set)
	d.after, d.remove, d.changes = settings.After, settings.Delete, append(d.changes, settings.Changes...)
	d.mark.Devices = only(vmconfig.Devices(vm), func(device string) bool {
		return d.set[device] != "" && g.config[device] == "" || slices.Contains(g.mark.Devices, device)
	})
	d.mark.Addresses = only(g.mark.Addresses, func(a marker.Address) bool { return !slices.Contains(d.remove, "net"+strconv.Itoa(a.NIC)) })
	d.compareTags(vm, g)
	d.compareLifecycle(vm, g)
	d.compareMarkedOptions(vm, g)
	return d, nil
}

// differs records a change of a written key.
func (d *delta) differs(vm *model.VM, key, from, to string) bool {
	if !vm.Written(key) || from == to {
		return false
	}
	d.changes = append(d.changes, Change{Key: key, From: from, To: to})
	return true
}

func (d *delta) compareDriveOptions(vm *model.VM, g *guest, key string, disk model.Disk) {
	value, changes := vmconfig.DiffDrive(vm, key, disk, g.config[disk.Slot.String()], scopeOf(g.mark))
	if len(changes) > 0 {
		d.set[disk.Slot.String()] = value
		d.changes = append(d.changes, changes...)
	}
}

// tagSet is the form in which Proxmox keeps tags.
func tagSet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(collect(slices.Concat(lists...), strings.ToLower))))
}

func tagsParameter(tags []string) string { return strings.Join(withTags(nil, tags), ";") }

// withTags adds tags and ours. Those that are there keep their case, which a datacenter may honour.
func withTags(present, added []string) []string {
	for _, tag := range append(slices.Clone(added), model.IndexTag) {
		if !slices.ContainsFunc(present, func(other string) bool { return strings.EqualFold(tag, other) }) {
			present = append(present, tag)
		}
	}
	return slices.Sorted(slices.Values(present))
}

// compareTags removes only tags that a spec once set: those added in Proxmox stay.
func (d *delta) compareTags(vm *model.VM, g *guest) {
	var dropped, added []string
	if vm.Written("tags") {
		dropped, added, d.mark.Tags = tagSet(g.mark.Tags), vm.Tags, vm.Tags
	}
	tags := withTags(only(g.facts.Tags, func(tag string) bool { return !slices.Contains(dropped, strings.ToLower(tag)) }), added)
	if from, to := strings.Join(tagSet(g.facts.Tags), ";"), strings.Join(tagSet(tags), ";"); to != from {
		d.set["tags"] = strings.Join(tags, ";")
		d.changes = append(d.changes, Change{Key: "tags", From: from, To: to})
	}
}

// tidy drops the white space that Proxmox does not keep in a description.
func tidy(text string) string {
	return strings.TrimSpace(strings.Join(collect(strings.Split(text, "\n"), strings.TrimSpace), "\n"))
}

func (d *delta) compareLifecycle(vm *model.VM, g *guest) {
	if d.differs(vm, "description", tidy(g.text), tidy(vm.Description)) {
		d.text = vm.Description
	}
	pool := g.Pool
	if pool == "" && !g.site.permissions.Has("/pool/"+g.mark.Pool, "Pool.Audit") {
		pool = g.mark.Pool // the host would not tell us
	}
	if vm.Pool != "" && d.differs(vm, "pool", pool, vm.Pool) {
		d.pool, d.mark.Pool = vm.Pool, vm.Pool
	}
	if !g.mark.Done {
		return // finishing it sees to the rest
	}
	if d.differs(vm, "protection", strconv.FormatBool(g.facts.Protected), strconv.FormatBool(vm.Protection)) {
		d.set["protection"] = bit(vm.Protection)
	}
	if !g.Template && d.differs(vm, "started", strconv.FormatBool(g.running()), strconv.FormatBool(vm.Started)) {
		if d.power = Shutdown; vm.Started {
			d.power = Start
		}
	}
}

// compareMarkedOptions covers the keys that take effect later, when the spec may be gone.
func (d *delta) compareMarkedOptions(vm *model.VM, g *guest) {
	wanted, marked := destroyOptions(vm), &d.mark.Destroy
	for _, option := range []struct {
		key    string
		marked *bool
		wanted bool
	}{
		{"on_destroy.stop", &marked.Stop, wanted.Stop},
		{"on_destroy.purge", &marked.Purge, wanted.Purge},
		{"on_destroy.unreferenced_disks", &marked.Unreferenced, wanted.Unreferenced},
	} {
		if d.differs(vm, option.key, strconv.FormatBool(*option.marked), strconv.FormatBool(option.wanted)) {
			*option.marked = option.wanted
		}
	}
	if seconds := int(vm.Timeouts.Migrate.Seconds()); d.differs(vm, "timeouts.migrate", strconv.Itoa(d.mark.MigrateSeconds)+"s", strconv.Itoa(seconds)+"s") {
		d.mark.MigrateSeconds = seconds
	}
	key := "timeouts.shutdown"
	if marked.Stop {
		key = "timeouts.stop"
	}
	if marked.Stop != g.mark.Destroy.Stop ||
		marked.Stop == wanted.Stop && d.differs(vm, key, strconv.Itoa(marked.Seconds)+"s", strconv.Itoa(wanted.Seconds)+"s") {
		marked.Seconds = wanted.Seconds
	}
}

func bit(on bool) string {
	if on {
		return "1"
	}
	return "0"
}

// parameters are those of the config write. volumes has the image of each slot that imports one.
func (d *delta) parameters(volumes map[string]string) proxmox.Params {
	params := proxmox.Params{}
	maps.Copy(params, d.set)
	for _, disk := range d.newDisks {
		params[disk.Slot.String()] = vmconfig.NewDrive(*disk, volumes[disk.Slot.String()])
	}
	if len(d.remove) > 0 {
		params["delete"] = strings.Join(d.remove, ",")
	}
	return params
}
