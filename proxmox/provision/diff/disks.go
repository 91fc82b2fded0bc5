package diff

import (
	"cmp"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// compareDisks finds what the VM's disks lack. No disk is ever removed or moved.
func (c *comparison) compareDisks() error {
	spec, g := c.Spec, c.guest
	if spec.Written("disk.interface") && spec.Disk.Interface != "" {
		wanted, _ := model.ParseSlot(spec.Disk.Interface)
		c.needRebuildUnlessCloned(Change{Key: "disk.interface", From: g.BootSlot(), To: wanted.String()})
	}
	unlisted, err := AssignSlots(spec, g, g.Marker.Disks)
	if err != nil {
		return err
	}
	c.Marker.Disks = nil
	for i := range spec.Disks() {
		c.Marker.Disks = append(c.Marker.Disks, c.compareDisk(i))
	}
	for _, resize := range c.Resizes {
		if drive, _ := g.Drive(resize.Slot); drive.Format == "vmdk" {
			return proxmox.Decline("move it to qcow2 or raw in Proxmox first",
				"%s is a vmdk disk, which Proxmox cannot grow", resize.Slot)
		}
	}
	for _, disk := range unlisted {
		if !disk.Loose {
			c.Notes = append(c.Notes, disk.Slot+" has no entry in extra_disks; it stays attached")
		}
		disk.Loose = true
		c.Marker.Disks = append(c.Marker.Disks, disk)
	}
	c.compareCloudInitDrive()
	return nil
}

// compareDisk compares one disk of the spec, and returns what the marker is to say of it.
func (c *comparison) compareDisk(index int) marker.Disk {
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
	marked, _ := sliceutil.Find(g.Marker.Disks, func(known marker.Disk) bool { return known.Slot == slot })
	marked.Slot, marked.Loose = slot, false
	c.compareVolume(key, disk, drive, marked)
	c.compareSize(key, disk, drive, &marked)
	value, changes := vmconfig.DiffDrive(c.Spec, key, *disk, g.Config[slot], c.scope())
	for _, change := range changes {
		c.Set[slot] = value
		c.change(Change{Key: change.Key, Slot: slot, From: change.From, To: change.To})
	}
	return marked
}

// compareVolume compares what was settled when a disk was made. A value that is still the one that the disk was
// made with is no change, even if Proxmox chose otherwise or someone has moved the disk since.
func (c *comparison) compareVolume(key string, disk *model.Disk, drive vmconfig.Drive, marked marker.Disk) {
	made := c.guest.Marker.Made
	storageKey, storage := key+".storage", disk.Storage
	if disk == &c.Spec.Disk && c.Spec.Clone.Wanted() && c.Spec.Written("clone.storage") {
		storageKey, storage = "clone.storage", c.Spec.Clone.Storage // for the copied disk, it wins over disk.storage
	}
	if c.Spec.Written(storageKey) && disk.Volume == "" && storage != marked.Storage {
		c.needRebuild(Change{Key: storageKey, Slot: marked.Slot, From: drive.Storage, To: storage})
	}
	// The format of a linked clone is Proxmox's choice, and format 1 did not record what was asked for.
	formatUnknown := made == marker.Linked && c.guest.Marker.Salt == ""
	if c.Spec.Written(key+".format") && disk.Format != "" && disk.Format != marked.Format && !formatUnknown {
		c.needRebuildUnlessCloned(Change{Key: key + ".format", Slot: marked.Slot, From: drive.Format, To: disk.Format})
	}
	switch image := disk.Image.DisplayName(); {
	case image == "":
	case made == marker.Adopted && marked.Image == "":
		c.Notes = append(c.Notes, notCompared+key+".image")
	default:
		c.needRebuild(Change{Key: key + ".image", Slot: marked.Slot, From: marked.Image, To: image})
	}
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

// compareCloudInitDrive compares the seed disk, or Proxmox's own drive.
func (c *comparison) compareCloudInitDrive() {
	slots := c.guest.CloudInitSlots()
	if len(slots) == 0 || !c.guest.Marker.Done {
		return // an unfinished clone may still have its source's
	}
	drive, _ := c.guest.Drive(slots[0])
	wanted := c.Spec.CloudInit
	compare := func(key, from, to string) {
		if c.Spec.Written(key) && to != "" {
			c.needRebuild(Change{Key: key, Slot: slots[0], From: from, To: to})
		}
	}
	compare("cloud_init.storage", drive.Storage, wanted.Storage)
	compare("cloud_init.format", drive.Format, wanted.Format)
	if wanted.Interface != "" {
		compare("cloud_init.interface", slots[0], wanted.Slot.String())
	}
}
