package model

import (
	"cmp"
	"fmt"
	"slices"

	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
)

// drive is something that takes a disk slot.
type drive struct {
	key     string // of its interface
	title   string
	written string // empty is automatic
	slot    *Slot
}

// assignSlots reserves the explicit slots, wherever they stand. Extra disks without one then take the lowest free
// index on the primary disk's bus, in order, and cloud-init takes the last free slot of a bus that seedBuses chooses.
func (r *resolver) assignSlots() {
	vm := r.vm
	drives := []drive{{"disk.interface", "the primary disk", cmp.Or(vm.Disk.Interface, "scsi0"), &vm.Disk.Slot}}
	for i := range vm.ExtraDisks {
		// An entry that removes a slot keeps it free. The next run would delete a new disk that took it.
		if vm.ExtraDisks[i].Remove && vm.ExtraDisks[i].Interface == "" {
			continue
		}
		key := rowKey("extra_disks", i)
		drives = append(drives, drive{key + ".interface", key, vm.ExtraDisks[i].Interface, &vm.ExtraDisks[i].Slot})
	}
	extras := len(drives)
	if vm.CDROM != nil {
		drives = append(drives, drive{"cdrom.interface", "the CD-ROM", vm.CDROM.Interface, &vm.CDROM.Slot})
	}
	cdroms := len(drives)
	for i := range vm.ExtraCDROMs {
		key := rowKey("extra_cdroms", i)
		drives = append(drives, drive{key + ".interface", key, vm.ExtraCDROMs[i].Interface, &vm.ExtraCDROMs[i].Slot})
	}
	seed := drive{"cloud_init.interface", "the cloud-init drive", vm.CloudInit.Interface, &vm.CloudInit.Slot}
	if slot, _ := ParseSlot(cmp.Or(seed.written, "scsi")); slot.Bus == VirtIO && vm.CloudInit.Mode == ModeNative {
		r.ruleOut(seed.key, "the drive of mode native is a CD-ROM, which cannot be on virtio", "use scsi, sata or ide",
			"cloud_init.mode")
		seed.written, vm.CloudInit.Interface = "", ""
	}
	drives = append(drives, seed)

	taken := r.reserve(drives)
	bus := vm.Disk.Slot.Bus
	for _, extra := range drives[1:extras] {
		if extra.written != "" || bus == "" || !r.allValid(extra.key) {
			continue
		}
		free, found := freeSlot(bus, 0, +1, taken)
		if !found {
			r.fail(extra.key, fmt.Sprintf("the %s bus is full: it has %d slots", bus, bus.Slots()),
				"give this disk an interface on another bus")
			continue
		}
		*extra.slot, taken[free] = free, extra
	}
	for _, extra := range drives[cdroms : len(drives)-1] {
		if extra.written == "" && r.allValid(extra.key) {
			r.placeCDROM(extra, taken)
		}
	}
	if seed.written == "" && r.allValid(seed.key) {
		r.placeSeed(taken)
	}
}

// reserve gives drives their explicit slots, and reports both sides of a clash.
func (r *resolver) reserve(drives []drive) map[Slot]drive {
	taken := map[Slot]drive{}
	for _, d := range drives {
		if d.written == "" || !r.allValid(d.key) {
			continue
		}
		*d.slot, _ = ParseSlot(d.written) // checked when it was read
		holder, clash := taken[*d.slot]
		if !clash {
			taken[*d.slot] = d
			continue
		}
		fix := "choose another slot, or leave the interface out to take a free one"
		if d.written == string(d.slot.Bus) {
			fix = "a bus alone means index 0: leave the interface out to take a free slot, or add an index"
		}
		if d.key == "cdrom.interface" {
			fix = "give cdrom.interface another slot"
		}
		r.fail(d.key, fmt.Sprintf("%s is also taken by %s", d.slot, holder.title), fix)
		r.fail(holder.key, fmt.Sprintf("%s is also taken by %s", d.slot, d.title), "move one of them")
	}
	return taken
}

// freeSlot searches a bus from an index, up or down.
func freeSlot(bus Bus, index, step int, taken map[Slot]drive) (Slot, bool) {
	for ; 0 <= index && index < bus.Slots(); index += step {
		if _, used := taken[Slot{bus, index}]; !used {
			return Slot{bus, index}, true
		}
	}
	return Slot{}, false
}

// seedBuses lists the buses for the cloud-init drive, the best first.
//
// Linux names SCSI, SATA and IDE disks sda, sdb and so on in whichever order they answer, so a seed among them takes
// another disk's name on some boots. It names virtio disks in the order of their slots, where the last shifts none.
func (vm *VM) seedBuses() []Bus {
	hasSDName := func(disk *Disk) bool { return disk.Slot.Bus != VirtIO && disk.Slot.Bus != "" }
	switch {
	case vm.CloudInit.Mode == ModeNative: // its drive is a CD-ROM, which has a name of its own
		return []Bus{SCSI, SATA, IDE}
	case IsWindows(vm.OSType): // it has no such names, and needs another driver for virtio
		return []Bus{SCSI}
	case vm.Clone.Wanted(), slices.ContainsFunc(vm.Disks(), hasSDName): // a clone's buses are not known yet
		return []Bus{VirtIO, SCSI}
	default:
		return []Bus{SCSI, VirtIO}
	}
}

func (r *resolver) placeSeed(taken map[Slot]drive) {
	for _, bus := range r.vm.seedBuses() {
		if slot, found := freeSlot(bus, bus.Slots()-1, -1, taken); found {
			r.vm.CloudInit.Slot = slot
			return
		}
	}
	r.fail("cloud_init.interface", "no slot is left for the cloud-init drive",
		"move a disk or this drive to another bus")
}

func (r *resolver) resolveDisks() {
	vm := r.vm
	r.checkDiskOptions("disk", &vm.Disk)
	for i := range vm.ExtraDisks {
		key := rowKey("extra_disks", i)
		disk := &vm.ExtraDisks[i]
		r.checkDiskIdentity(key, i)
		if disk.Remove {
			continue
		}
		r.checkDiskOptions(key, disk)
		r.resolveMount(key, disk)
		switch {
		case disk.Volume != "" && disk.Image.Kind != catalogue.None:
			r.fail(key+".volume", "image and volume are both set", "keep one")
		case disk.Volume != "":
			continue
		case disk.Size == 0 && disk.Image.Kind == catalogue.None && r.allValid(key+".image", key+".volume"):
			r.fail(key+".size", "the disk has no size", `add one, as in size = "50G"`)
		}
		disk.Storage = cmp.Or(disk.Storage, vm.Disk.Storage)
	}
	vm.CloudInit.Storage = cmp.Or(vm.CloudInit.Storage, vm.Disk.Storage)
}

// checkDiskIdentity sees that an entry can stand for one disk only.
func (r *resolver) checkDiskIdentity(key string, index int) {
	disk := r.vm.ExtraDisks[index]
	unnamed := disk.Name == "" && disk.Interface == "" && disk.Serial == ""
	if disk.Remove && unnamed && r.allValid(key+".name", key+".interface", key+".serial") {
		r.fail(key+".remove", "it does not say which disk is to go", "add the disk's name, interface or serial")
	}
	for i, other := range r.vm.ExtraDisks[:index] {
		clash := func(cell, value, otherValue string) {
			if value != "" && value == otherValue {
				cause := textutil.Quote(value) + " is also in " + rowKey("extra_disks", i)
				r.fail(key+"."+cell, cause, "give each disk its own")
			}
		}
		clash("name", disk.Name, other.Name)
		if disk.Remove != other.Remove || disk.Mount+other.Mount != "" {
			clash("serial", disk.Serial, other.Serial)
		}
		if !disk.Remove && !other.Remove {
			clash("mount", disk.Mount, other.Mount)
		}
	}
}

func (r *resolver) checkDiskOptions(key string, disk *Disk) {
	bus := disk.Slot.Bus
	chosenBy := key + ".interface"
	if disk.Interface == "" {
		chosenBy = "disk.interface"
	}
	if bus == VirtIO && disk.SSD {
		r.ruleOut(key+".ssd", "virtio does not take ssd", "remove it, or use scsi", chosenBy)
		disk.SSD = false
	}
	switch {
	case !disk.IOThread:
	case bus == IDE || bus == SATA:
		r.ruleOut(key+".iothread", string(bus)+" does not take iothread", "remove it, or use scsi or virtio", chosenBy)
		disk.IOThread = false
	case bus == SCSI && r.vm.SCSIHardware != "virtio-scsi-single":
		r.ruleOut(key+".iothread", "the controller "+r.vm.SCSIHardware+" ignores iothread",
			`remove it, or set scsi_hardware = "virtio-scsi-single"`, chosenBy, "scsi_hardware")
		disk.IOThread = false
	}
	if disk.AIO == "native" && !slices.Contains([]string{"", "none", "directsync"}, disk.Cache) {
		r.fail(key+".aio", "native cannot start with cache "+disk.Cache, "use io_uring, or cache none or directsync")
	}
	if speed := disk.Speed; speed != (DiskSpeed{}) {
		r.checkBurst(key+".speed.read", speed.Read, speed.ReadBurstable)
		r.checkBurst(key+".speed.write", speed.Write, speed.WriteBurstable)
		r.checkBurst(key+".speed.iops_read", float64(speed.IOPSRead), float64(speed.IOPSReadBurstable))
		r.checkBurst(key+".speed.iops_write", float64(speed.IOPSWrite), float64(speed.IOPSWriteBurstable))
	}
}

// checkBurst refuses what Proxmox takes and QEMU then does not start with.
func (r *resolver) checkBurst(key string, limit, burst float64) {
	if burst > 0 && (limit == 0 || burst < limit) && r.allValid(key) {
		r.fail(key+"_burstable", "a burst needs a limit that is no higher than it", "set "+key+" to the same or less")
	}
}
