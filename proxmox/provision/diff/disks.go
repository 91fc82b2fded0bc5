package diff

import (
	"cmp"
	"slices"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// compareDisks finds what the VM's disks lack. Only an entry with remove deletes one.
func (c *comparison) compareDisks() error {
	spec, g := c.Spec, c.guest
	if spec.Written("disk.interface") && spec.Disk.Interface != "" {
		wanted, _ := model.ParseSlot(spec.Disk.Interface)
		c.needRebuildUnlessCloned(Change{Key: "disk.interface", From: g.BootSlot(), To: wanted.String()})
	}
	m, err := pairDisks(spec, g, g.Marker.Disks, stillDetached(g, false))
	if err != nil {
		return err
	}
	if !g.Marker.Done {
		m.forgetUnmade()
	} else if err := m.checkNewEntries(); err != nil {
		return err
	}
	if err := cmp.Or(m.checkVolumes(), m.assignSlots()); err != nil {
		return err
	}
	if m.doubt != nil {
		c.Notes = append(c.Notes, proxmox.Explain(m.doubt))
	}
	c.Marker.Disks = []marker.Disk{c.compareDisk(0, g.Marker.Disks[0])}
	for _, entry := range m.entries {
		if !entry.Remove {
			c.Marker.Disks = append(c.Marker.Disks, c.compareExtraDisk(len(c.Marker.Disks), entry))
		}
	}
	if err := c.compareRemovals(m); err != nil {
		return err
	}
	c.recordUnlisted(m.spare)
	c.noteOrder(m)
	c.compareStorage()
	c.compareCloudInitSlot()
	return c.checkResizes()
}

// checkVolumes refuses an entry whose name or serial says that it is one disk, and whose volume that it is another.
func (m *diskMatcher) checkVolumes() error {
	for _, entry := range m.entries {
		disk := entry.match
		if disk != nil && disk.attached && entry.Volume != "" && entry.Volume != disk.Volume {
			return proxmox.Decline("detach that in Proxmox first, or give the entry another name or serial",
				"%s is %s, which holds %s, not %s", entry.key, disk.Slot, disk.Volume, entry.Volume)
		}
	}
	return nil
}

func (c *comparison) recordUnlisted(disks []*vmDisk) {
	for _, disk := range disks {
		switch {
		case !disk.known:
		case disk.attached:
			if !disk.Loose {
				c.unlist(disk)
			}
			disk.Loose = true
			c.Marker.Disks = append(c.Marker.Disks, disk.record())
		case holdsVolume(c.guest.Marker.Detached, disk.Volume) && !holdsVolume(c.Marker.Detached, disk.Volume):
			c.Notes = append(c.Notes, disk.String()+" is detached, and no entry removes it any more; it stays unused")
			c.Marker.Detached = append(c.Marker.Detached, disk.Disk)
		}
	}
}

// unlist makes a change of an entry that is gone, so that the marker learns of it. Otherwise, an entry that is added
// later would be taken for an edit of this disk.
func (c *comparison) unlist(disk *vmDisk) {
	c.Notes = append(c.Notes, disk.Slot+" has no entry in extra_disks; it stays attached")
	// An adopted disk never had an entry, and a VM of format 1 that matched its spec must go on matching it.
	if disk.Size != 0 && !c.guest.Marker.IsFormat1() && c.Spec.Written("extra_disks") {
		c.Changes = append(c.Changes, Change{
			Key: "extra_disks", Slot: disk.Slot, From: disk.Size.String(), To: "no entry", Effect: model.InPlace,
		})
	}
}

// noteOrder warns of a new order that only sizes tell. It is no change, so no run may record it before the next edit.
func (c *comparison) noteOrder(m *diskMatcher) {
	var places []int
	for _, entry := range m.entries {
		if disk := entry.match; disk != nil && disk.known && mayBe(entry, disk) && entry.Name+entry.writtenSerial == "" {
			isDisk := func(marked marker.Disk) bool { return marked.Slot == disk.Slot }
			places = append(places, slices.IndexFunc(c.guest.Marker.Disks, isDisk))
		}
	}
	if !slices.IsSorted(places) {
		c.Notes = append(c.Notes, "extra_disks is in a new order; give each entry a name before you change a size")
	}
}

func (c *comparison) checkResizes() error {
	for _, resize := range c.Resizes {
		drive, _ := c.guest.Drive(resize.Slot)
		move, _ := sliceutil.Find(c.Moves, func(move Move) bool { return move.Slot == resize.Slot })
		if cmp.Or(move.Format, drive.Format) == "vmdk" {
			return proxmox.Decline(`write format = "qcow2" or "raw" for it`,
				"%s is a vmdk disk, which Proxmox cannot grow", resize.Slot)
		}
	}
	return nil
}

// compareExtraDisk returns what the marker is to say of an entry. index is its place in Spec.Disks.
func (c *comparison) compareExtraDisk(index int, entry *diskEntry) marker.Disk {
	disk, slot := entry.match, entry.Slot.String()
	var before marker.Disk
	switch {
	case disk == nil:
	case disk.attached, entry.Volume != "", !c.guest.Marker.Done:
		before = disk.record()
	default:
		c.Notes = append(c.Notes, disk.String()+" is gone from the VM; a blank disk takes its place")
	}
	marked := c.compareDisk(index, before)
	if disk != nil && disk.attached && entry.Name != "" && entry.Name != before.Name {
		c.change(Change{Key: entry.key + ".name", Slot: slot, From: before.Name, To: entry.Name})
	} else if disk != nil && !disk.known && c.guest.Marker.Done && !c.namesInheritedDisk(entry) {
		c.Changes = append(c.Changes, Change{
			Key: entry.key, Slot: slot, From: "no entry", To: disk.Volume, Effect: model.InPlace,
		})
	}
	marked.Name = cmp.Or(entry.Name, before.Name)
	marked.Mount, marked.Filesystem = before.Mount, before.Filesystem
	if entry.Mount != "" {
		c.compareMount(entry, before)
	}
	return marked
}

// namesInheritedDisk is true of a clone's entry that names its disk by the slot. It only says what the VM has had from
// the start, so the marker need not learn of it.
func (c *comparison) namesInheritedDisk(entry *diskEntry) bool {
	return c.guest.Marker.Made == marker.Cloned && entry.Interface != ""
}

// compareMount goes by what the guest was told at its first boot, which is the only time that it listens.
func (c *comparison) compareMount(entry *diskEntry, before marker.Disk) {
	slot := entry.Slot.String()
	if !c.Spec.Written(entry.key + ".filesystem") {
		entry.Filesystem = cmp.Or(before.Filesystem, entry.Filesystem)
	}
	if c.guest.Marker.Made == marker.Adopted && entry.match != nil && before.Mount == "" {
		c.Notes = append(c.Notes, notCompared+entry.key+".mount")
		return
	}
	if entry.Mount != before.Mount {
		c.needRebuild(Change{Key: entry.key + ".mount", Slot: slot, From: before.Mount, To: entry.Mount})
		c.Notes = append(c.Notes, "the guest mounts "+slot+" at "+entry.Mount+" only after a rebuild")
	}
	if before.Filesystem != "" && entry.Filesystem != before.Filesystem {
		c.needRebuild(Change{Key: entry.key + ".filesystem", Slot: slot, From: before.Filesystem, To: entry.Filesystem})
		c.Notes = append(c.Notes, slot+" holds "+before.Filesystem+" and is never formatted again; "+
			"only --replace, which deletes its data, gives it "+entry.Filesystem)
	}
}

// compareDisk compares one disk of the spec with what the marker says of it, and returns what that is to say now.
func (c *comparison) compareDisk(index int, marked marker.Disk) marker.Disk {
	g, key, disk := c.guest, c.Spec.DiskKey(index), c.Spec.Disks()[index]
	slot := disk.Slot.String()
	drive, exists := g.Drive(slot)
	if !exists {
		c.NewDisks = append(c.NewDisks, index)
		c.change(Change{Key: key, Slot: slot, To: cmp.Or(disk.Volume, disk.Size.String())})
		if disk.Image.Kind != catalogue.None && disk.Size > 0 {
			c.Resizes = append(c.Resizes, Resize{slot, disk.Size})
		}
		return markedDisk(disk)
	}
	marked.Slot, marked.Loose = slot, false
	c.compareSource(key, disk, drive, marked)
	c.compareSize(key, disk, drive, &marked)
	value, changes := vmconfig.DiffDrive(c.Spec, key, *disk, g.Config[slot], c.scope())
	for _, change := range changes {
		c.Set[slot] = value
		c.change(Change{Key: change.Key, Slot: slot, From: change.From, To: change.To})
	}
	return marked
}

// compareSource compares what a disk was copied from, and how.
func (c *comparison) compareSource(key string, disk *model.Disk, drive vmconfig.Drive, marked marker.Disk) {
	if storage := c.Spec.Clone.Storage; key == "disk" && c.writesCloneStorage() && storage != marked.Storage {
		c.needRebuild(Change{Key: "clone.storage", Slot: marked.Slot, From: drive.Storage, To: storage})
	}
	switch image := disk.Image.DisplayName(); {
	case image == "":
	case c.guest.Marker.Made == marker.Adopted && marked.Image == "":
		c.Notes = append(c.Notes, notCompared+key+".image")
	default:
		c.needRebuild(Change{Key: key + ".image", Slot: marked.Slot, From: marked.Image, To: image})
	}
}

// writesCloneStorage reports whether clone.storage is written. For the copied disk, it wins over disk.storage.
func (c *comparison) writesCloneStorage() bool {
	return c.Spec.Clone.Wanted() && c.Spec.Written("clone.storage")
}

func (c *comparison) compareSize(key string, disk *model.Disk, drive vmconfig.Drive, marked *marker.Disk) {
	size := disk.Size
	if !c.Spec.Written(key + ".size") {
		if c.guest.Marker.Done {
			return
		}
		size = marked.Size // an unfinished VM still gets the size that it was planned with
	}
	change := Change{Key: key + ".size", Slot: marked.Slot, From: drive.Size.String(), To: size.String()}
	switch {
	case size == 0:
	case size > drive.Size:
		marked.Size = size
		c.Resizes = append(c.Resizes, Resize{marked.Slot, size})
		c.change(change)
	case size < min(marked.Size, drive.Size):
		c.needRebuild(change)
	default: // the storage rounded it up, or someone grew it
		if marked.Size == 0 && size < drive.Size {
			c.Notes = append(c.Notes, change.Label()+" stays "+change.From+", since a disk cannot shrink")
		}
		marked.Size = size
	}
}

// compareCloudInitSlot compares the place of the seed disk, or of Proxmox's own drive.
func (c *comparison) compareCloudInitSlot() {
	const key = "cloud_init.interface"
	slots, wanted := c.guest.CloudInitSlots(), c.Spec.CloudInit
	// An unfinished clone may still have its source's.
	if len(slots) > 0 && c.guest.Marker.Done && wanted.Interface != "" && c.Spec.Written(key) {
		c.needRebuild(Change{Key: key, Slot: slots[0], From: slots[0], To: wanted.Slot.String()})
	}
}
