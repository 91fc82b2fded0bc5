package plan

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/vmconfig"
)

func cloneSourceName(clone model.Clone) string { return cmp.Or(clone.Name, strconv.Itoa(clone.VMID)) }

// findCloneSource finds the VM to copy onto a node: that node's own, or else one on shared storage.
func (h *host) findCloneSource(ctx context.Context, clone model.Clone, node string) (*inventory.Guest, error) {
	name := cloneSourceName(clone)
	candidates := sliceutil.Filter(h.Guests, func(g *inventory.Guest) bool {
		return !g.Container && (clone.VMID == 0 || g.VMID == clone.VMID) &&
			(clone.Name == "" || g.Name == clone.Name) && (clone.Node == "" || g.Node == clone.Node)
	})
	if len(candidates) == 0 {
		templates := sliceutil.Map(h.templates(), func(g *inventory.Guest) string {
			return g.Name + " (" + strconv.Itoa(g.VMID) + ")"
		})
		return nil, proxmox.Decline(chooseFrom(templates), "clone: %s has no VM or template %s", h.Name, name)
	}
	var onNode, onSharedStorage []*inventory.Guest
	for _, listed := range candidates {
		switch source := h.lookup.WithConfig(ctx, h.Host, listed); {
		case source.Err != nil && len(candidates) == 1:
			return nil, proxmox.Decline(proxmox.Explain(source.Err), "clone: cannot read %s", listed)
		case source.Err != nil:
		case source.Node == node:
			onNode = append(onNode, source)
		case h.isOnSharedStorage(source):
			onSharedStorage = append(onSharedStorage, source)
		}
	}
	usable := onNode
	if len(usable) == 0 {
		usable = onSharedStorage
	}
	switch len(usable) {
	case 1:
		return usable[0], nil
	case 0:
		return nil, proxmox.Decline("name its node in nodes, or move it to shared storage",
			"clone: %s is not on shared storage, so it cannot be cloned to %s: %s", name, node, inventory.ListGuests(candidates))
	default:
		return nil, proxmox.Decline("name one by clone.vm_id", "clone: %s could be %s", name, inventory.ListGuests(usable))
	}
}

func (h *host) isOnSharedStorage(g *inventory.Guest) bool {
	for _, drive := range vmconfig.Volumes(g.Config) {
		if drive.Slot != (model.Slot{}) && !h.IsShared(drive.Storage) {
			return false
		}
	}
	return true
}

// isInherited reports whether a clone has the disk from its source, which is nil for a VM that is no clone.
func isInherited(disk *model.Disk, source *inventory.Guest) bool {
	if source == nil {
		return false
	}
	_, found := source.Drive(disk.Slot.String())
	return found
}

// fillFromSource fits the spec to the VM that it copies. It reports false where it cannot.
func (f *filler) fillFromSource(source *inventory.Guest) bool {
	spec := f.spec
	spec.Disk.Storage = cmp.Or(spec.Clone.Storage, spec.Disk.Storage)
	if spec.Clone.Full {
		spec.Clone.Storage = spec.Disk.Storage
	}
	diff.InheritStorageAndBridges(spec, source)
	inheritSize(spec, source.Facts.Cores, source.Facts.Sockets, source.Facts.Memory)
	if spec.CloudInit.Mode == model.ModeNative && !spec.Written("cloud_init.user") {
		spec.CloudInit.User = cmp.Or(source.Facts.User, spec.CloudInit.User)
	}
	slot, err := CloudInitSlotFor(spec, source)
	if !f.fail(err) {
		spec.CloudInit.Slot = slot
	}
	if err := diff.AssignSlots(spec, source, []marker.Disk{{Slot: source.BootSlot()}}); err != nil {
		f.problem("clone: %s", proxmox.Explain(err))
		return false
	}
	for i, disk := range spec.Disks() {
		drive, inherited := source.Drive(disk.Slot.String())
		if !inherited {
			continue
		}
		if !spec.Written(spec.DiskKey(i) + ".size") {
			disk.Size = drive.Size
		}
		_, err := SizeForImage(spec, i, drive.Size)
		f.fail(err)
	}
	f.note("cloned from %s (%s), whose settings stay where the spec is silent", source, source.Name)
	if spec.CloudInit.Mode == model.ModeNative && source.Config["cicustom"] != "" {
		f.note("its source's cicustom stays, and Proxmox uses those snippets in place of its own fields: %s",
			source.Config["cicustom"])
	}
	return true
}

// inheritSize gives a clone's spec the CPUs and memory that the clone will have from its source. It keeps the
// spec's own where other written keys need them.
func inheritSize(spec *model.VM, cores, sockets int, memory units.Size) {
	if len(spec.NUMA) > 0 {
		return
	}
	if spec.Written("cpu.cores") {
		cores = spec.CPU.Cores
	}
	if spec.Written("cpu.sockets") {
		sockets = spec.CPU.Sockets
	}
	if spec.CPU.VCPUs <= cores*sockets {
		spec.CPU.Cores, spec.CPU.Sockets = cores, sockets
	}
	if !spec.Written("memory.size") && (spec.Memory.Minimum == nil || *spec.Memory.Minimum <= memory) {
		spec.Memory.Size = memory
	}
}

// CloudInitSlotFor returns the slot of a clone's seed or cloud-init drive: the spec's, or the next lower one that
// the source does not use for something else.
func CloudInitSlotFor(spec *model.VM, source *inventory.Guest) (model.Slot, error) {
	for slot := spec.CloudInit.Slot; slot.Index >= 0; slot.Index-- {
		_, taken := source.Drive(slot.String())
		wanted := slices.ContainsFunc(spec.ExtraDisks, func(disk model.Disk) bool { return disk.Slot == slot })
		if !wanted && (!taken || slices.Contains(source.CloudInitSlots(), slot.String())) {
			return slot, nil
		}
		if spec.CloudInit.Interface != "" {
			break
		}
	}
	return model.Slot{}, proxmox.Decline("choose another cloud_init.interface",
		"%s leaves no slot for the cloud-init drive", source)
}

// deferClones leaves for the next run the clones whose source this one makes, since a clone is planned from its
// source's config. It returns the source of each.
func (p *planner) deferClones() map[*decision]*decision {
	type sourceKey struct{ cluster, nameOrID string }
	creations := sliceutil.Filter(p.creations(), func(d *decision) bool { return d.selected })
	sources := map[sourceKey]*decision{}
	for _, d := range creations {
		sources[sourceKey{d.host.Cluster, d.spec.Name}] = d
		if id := d.create().VMID; id != 0 || d.spec.VMID.Fixed() {
			sources[sourceKey{d.host.Cluster, strconv.Itoa(cmp.Or(id, d.spec.VMID.First))}] = d
		}
	}
	deferred := map[*decision]*decision{}
	for _, d := range creations {
		source := sources[sourceKey{d.host.Cluster, cloneSourceName(d.spec.Clone)}]
		if d.spec.Clone.Wanted() && source != nil && source != d {
			d.skip("its source " + source.spec.Name + " is made by this run; run again afterwards")
			deferred[d] = source
		}
	}
	return deferred
}

// deferredSpec returns the spec of a deferred clone with the size that it will have from its source.
func deferredSpec(d *decision, deferred map[*decision]*decision, depth int) *model.VM {
	if deferred[d] == nil || depth > len(deferred) { // clones of each other have no size
		return d.spec
	}
	spec, source := d.spec.Copy(), deferredSpec(deferred[d], deferred, depth+1)
	inheritSize(spec, source.CPU.Cores, source.CPU.Sockets, source.Memory.Size)
	if !spec.Written("disk.size") {
		spec.Disk.Size = source.Disk.Size
	}
	return spec
}
