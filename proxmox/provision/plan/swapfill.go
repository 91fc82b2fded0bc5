package plan

import (
	"cmp"
	"context"
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/units"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/vmconfig"
)

// fill completes the spec for the new drives. It reports false if that cannot be done.
func (s *swapPlanner) fill(ctx context.Context, withExtraDisks bool) bool {
	spec, g := s.spec, s.guest
	if diff.MayGetWrongSource(spec, g.Marker) {
		s.problem("it was adopted, so the default image may not be the one that it was made from; " +
			"write image or clone in its fleet file, or give `pvefleet rebuild` an --image")
		return false
	}
	for i, disk := range spec.Disks() {
		_, exists := g.Drive(disk.Slot.String())
		if i == 0 || withExtraDisks && exists && disk.Volume == "" {
			s.disks = append(s.disks, i)
			s.inheritVolume(i)
		}
	}
	if spec.Written("disk.interface") && spec.Disk.Interface != "" && !s.moveBootDisk() {
		return false
	}
	if spec.Clone.Wanted() && !s.fillFromCloneSource(ctx) {
		return false
	}
	if spec.CloudInit.Mode == model.ModeNative && !spec.Written("cloud_init.user") && g.Marker.Made == marker.Adopted {
		spec.CloudInit.User = cmp.Or(g.Facts.User, spec.CloudInit.User)
	}
	slot, err := CloudInitSlotFor(spec, g)
	if s.fail(err) {
		return false
	}
	spec.CloudInit.Slot = slot
	s.fillStorageAndBridges(ctx)
	s.fillFormats(ctx, s.isNew)
	for _, i := range s.disks {
		if i > 0 || s.source == nil {
			s.fillImage(ctx, i)
		}
	}
	for i, disk := range spec.Disks() {
		if _, exists := g.Drive(disk.Slot.String()); !exists || slices.Contains(s.disks, i) {
			s.fillContent(ctx, disk, true)
		}
	}
	s.fillSeed(ctx)
	return len(s.problems) == 0
}

// inheritVolume lets a new disk take the size and storage that nobody wrote from the disk that it replaces.
func (s *swapPlanner) inheritVolume(index int) {
	disk, key := s.spec.Disks()[index], s.spec.DiskKey(index)
	old, exists := s.guest.Drive(disk.Slot.String())
	if exists && !s.spec.Written(key+".size") {
		disk.Size = max(old.Size, intendedSize(s.guest, disk.Slot.String()))
	}
	if exists && !s.spec.Written(key+".storage") && !s.spec.Written("disk.storage") {
		disk.Storage = old.Storage
	}
}

// intendedSize is the size that a disk was meant to have. A killed run may have left it at its image's size.
func intendedSize(g *inventory.Guest, slot string) units.Size {
	recorded, _ := sliceutil.Find(g.Marker.Disks, func(disk marker.Disk) bool { return disk.Slot == slot })
	if !isSwapping(g) {
		return recorded.Size
	}
	return max(recorded.Size, vmconfig.Volumes(g.Marker.Previous.Config)[slot].Size)
}

func (s *swapPlanner) moveBootDisk() bool {
	slot, _ := model.ParseSlot(s.spec.Disk.Interface)
	inUse := slices.ContainsFunc(s.spec.ExtraDisks, func(disk model.Disk) bool { return disk.Slot == slot })
	if slot != s.spec.Disk.Slot && (inUse || s.guest.Config[slot.String()] != "") {
		s.problem("disk.interface: %s is in use; choose another", slot)
		return false
	}
	s.spec.Disk.Slot = slot
	return true
}

// fillFromCloneSource takes only the source's boot disk. The VM keeps its own settings.
func (s *swapPlanner) fillFromCloneSource(ctx context.Context) bool {
	spec := s.spec
	source, err := s.findCloneSource(ctx, spec.Clone, s.node)
	if s.fail(err) {
		return false
	}
	boot, found := source.Drive(source.BootSlot())
	if !found {
		s.problem("clone: %s has no disk", source)
		return false
	}
	s.source = source
	spec.Disk.Storage = cmp.Or(spec.Clone.Storage, spec.Disk.Storage)
	if !spec.Clone.Full {
		spec.Disk.Storage = boot.Storage
	}
	if spec.CloudInit.Mode == model.ModeNative && !spec.Written("cloud_init.user") {
		spec.CloudInit.User = cmp.Or(source.Facts.User, s.guest.Facts.User, spec.CloudInit.User)
	}
	spec.Disk.Size, err = SizeForImage(spec, 0, boot.Size)
	s.note("its new boot disk is cloned from %s (%s)", source, source.Name)
	return !s.fail(err)
}
