package provision

import (
	"cmp"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/units"
	"pvefleet/proxmox/provision/marker"
)

// alignDisks gives each disk of the spec the slot of the disk that it stands for, or else a free
// one. known are the disks that the VM was given, the primary first. It returns the known extra
// disks that no entry stands for, and fails where it would have to guess.
func alignDisks(vm *model.VM, g *guest, known []marker.Disk) (loose []marker.Disk, err error) {
	defer keepBootOrder(vm)()
	if len(known) == 0 {
		return nil, refusal("give it a disk in Proxmox", "%s has no disk", g)
	}
	if _, attached := g.drive(known[0].Slot); !attached {
		return nil, refusal("attach it again in Proxmox, or make the VM anew with --replace", "its primary disk %s is gone", known[0].Slot)
	}
	vm.Disk.Slot, _ = model.ParseSlot(known[0].Slot)
	loose = only(known[1:], func(disk marker.Disk) bool { _, attached := g.drive(disk.Slot); return attached })
	listed := len(only(loose, func(disk marker.Disk) bool { return !disk.Loose }))
	used := []model.Slot{vm.Disk.Slot}
	pair := func(entry *model.Disk, slot string) {
		entry.Slot, _ = model.ParseSlot(slot)
		used = append(used, entry.Slot)
		loose = only(loose, func(disk marker.Disk) bool { return disk.Slot != slot })
	}

	var open []*model.Disk
	for _, entry := range disks(vm)[1:] {
		if entry.Interface == "" {
			open = append(open, entry)
			continue
		}
		drive, taken := g.drive(entry.Slot.String())
		if taken && (entry.Slot == vm.Disk.Slot || !slices.Contains(g.disks(), drive)) {
			return nil, refusal("choose another interface", "%s already holds its primary disk, a CD-ROM or its cloud-init drive", entry.Slot)
		}
		if taken && entry.Volume != "" && entry.Volume != drive.Volume {
			return nil, refusal("detach that in Proxmox first, or choose another interface", "%s holds %s, not %s", entry.Slot, drive.Volume, entry.Volume)
		}
		pair(entry, entry.Slot.String())
	}
	for _, same := range sameDiskTests {
		open = only(open, func(entry *model.Disk) bool {
			disk, found := find(loose, func(disk marker.Disk) bool { return same(entry, disk, g) })
			if found {
				pair(entry, disk.Slot)
			}
			return !found
		})
	}
	if left := only(loose, func(disk marker.Disk) bool { return !disk.Loose }); len(open) > 0 && len(left) > 0 {
		if len(vm.ExtraDisks) != listed || len(open) != len(left) || slices.ContainsFunc(open, func(entry *model.Disk) bool { return entry.Volume != "" }) {
			return nil, refusal("give each of extra_disks its interface",
				"cannot tell which entry stands for %s", few(collect(left, func(disk marker.Disk) string { return disk.Slot + " (" + disk.Size.String() + ")" })))
		}
		for i, entry := range open {
			pair(entry, left[i].Slot)
		}
		open = nil
	}
	for _, entry := range open {
		slot, found := freeSlot(vm, g, used)
		if !found {
			return nil, refusal("give the new disk an interface on another bus", "the %s bus is full", vm.Disk.Slot.Bus)
		}
		pair(entry, slot.String())
	}
	return loose, nil
}

// sameDiskTests tell, surest first, whether an entry without an interface stands for a disk.
var sameDiskTests = []func(*model.Disk, marker.Disk, *guest) bool{
	func(entry *model.Disk, disk marker.Disk, g *guest) bool {
		drive, _ := g.drive(disk.Slot)
		return entry.Volume != "" && entry.Volume == drive.Volume
	},
	func(entry *model.Disk, disk marker.Disk, _ *guest) bool {
		return entry.Volume == "" && entry.Size == disk.Size && entry.Storage == disk.Storage && imageName(entry.Image) == disk.Image && !disk.Loose
	},
	func(entry *model.Disk, disk marker.Disk, _ *guest) bool {
		return entry.Volume == "" && entry.Size == disk.Size && !disk.Loose
	},
	func(entry *model.Disk, disk marker.Disk, g *guest) bool {
		drive, _ := g.drive(disk.Slot)
		return entry.Volume == "" && (entry.Size == disk.Size || entry.Size == drive.Size)
	},
}

func freeSlot(vm *model.VM, g *guest, used []model.Slot) (model.Slot, bool) {
	for index := range vm.Disk.Slot.Bus.Slots() {
		slot := model.Slot{Bus: vm.Disk.Slot.Bus, Index: index}
		_, taken := g.drive(slot.String())
		reserved := slot == vm.CloudInit.Slot || vm.CDROM != nil && slot == vm.CDROM.Slot
		if !taken && !reserved && !slices.Contains(used, slot) {
			return slot, true
		}
	}
	return model.Slot{}, false
}

// keepBootOrder makes a boot order that nobody wrote follow the primary disk to its real slot.
func keepBootOrder(vm *model.VM) (follow func()) {
	before := vm.Disk.Slot.String()
	return func() {
		if i := slices.Index(vm.BootOrder, before); i >= 0 && !vm.Written("boot_order") {
			vm.BootOrder[i] = vm.Disk.Slot.String()
		}
	}
}

// growth is a disk to make larger.
type growth struct {
	slot string
	size units.Size
}

// compareDisks adds to d what the VM's disks lack. No disk is ever removed or moved.
func (d *delta) compareDisks(vm *model.VM, g *guest) error {
	if wanted, _ := model.ParseSlot(vm.Disk.Interface); vm.Written("disk.interface") && vm.Disk.Interface != "" && wanted.String() != g.bootSlot() && g.mark.Made != marker.Cloned {
		d.remake = append(d.remake, Change{Key: "disk.interface", From: g.bootSlot(), To: wanted.String()})
		return nil
	}
	loose, err := alignDisks(vm, g, g.mark.Disks)
	if err != nil {
		return err
	}
	d.mark.Disks = nil
	for i, disk := range disks(vm) {
		d.mark.Disks = append(d.mark.Disks, d.compareDisk(vm, g, diskKey(i), disk))
	}
	for _, disk := range d.grow {
		if drive, _ := g.drive(disk.slot); strings.HasSuffix(drive.Volume, ".vmdk") {
			return refusal("move it to qcow2 or raw in Proxmox first", "%s is a vmdk disk, which Proxmox cannot grow", disk.slot)
		}
	}
	for _, disk := range loose {
		if !disk.Loose {
			d.notes = append(d.notes, disk.Slot+" has no entry in extra_disks; it stays attached")
		}
		disk.Loose = true
		d.mark.Disks = append(d.mark.Disks, disk)
	}
	return nil
}

// compareDisk returns what the marker is to say of the disk.
func (d *delta) compareDisk(vm *model.VM, g *guest, key string, disk *model.Disk) marker.Disk {
	slot := disk.Slot.String()
	drive, exists := g.drive(slot)
	if !exists {
		d.newDisks = append(d.newDisks, disk)
		d.changes = append(d.changes, Change{Key: key, To: cmp.Or(disk.Volume, disk.Size.String()) + " on " + slot})
		if disk.Image.Kind != catalogue.None && disk.Size > 0 {
			d.grow = append(d.grow, growth{slot, disk.Size})
		}
		return markedDisk(disk)
	}
	given, _ := find(g.mark.Disks, func(known marker.Disk) bool { return known.Slot == slot })
	given.Slot, given.Loose = slot, false
	if vm.Written(key+".storage") && given.Storage != "" && disk.Storage != given.Storage && disk.Storage != drive.Storage && g.mark.Made != marker.Cloned {
		d.remake = append(d.remake, Change{Key: key + ".storage", From: drive.Storage, To: disk.Storage})
	}
	if image := imageName(disk.Image); image != "" && image != given.Image && g.mark.Made != marker.Adopted {
		d.remake = append(d.remake, Change{Key: key + ".image", From: given.Image, To: image})
	}
	size := disk.Size
	if !vm.Written(key + ".size") {
		if size = 0; !g.mark.Done {
			size = given.Size
		}
	}
	resized := Change{Key: key + ".size", From: drive.Size.String(), To: size.String()}
	switch {
	case size == 0:
	case size > drive.Size:
		given.Size = size
		d.grow, d.changes = append(d.grow, growth{slot, size}), append(d.changes, resized)
	case size < min(given.Size, drive.Size):
		d.remake = append(d.remake, resized)
	default:
		given.Size = size
	}
	d.compareDriveOptions(vm, g, key, *disk)
	return given
}
