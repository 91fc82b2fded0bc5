package diff

import (
	"cmp"
	"fmt"
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// AssignSlots gives each disk of the spec the slot of the VM's disk that it stands for, or else a free one.
// The spec must be the caller's own copy. known are the disks that the VM was given, the primary first.
// It fails where it would have to guess.
func AssignSlots(spec *model.VM, g *inventory.Guest, known []marker.Disk) error {
	m, err := pairDisks(spec, g, known, nil)
	if err != nil {
		return err
	}
	return m.assignSlots()
}

// diskEntry is an entry of extra_disks. It points into its spec.
type diskEntry struct {
	*model.Disk
	key           string
	writtenSerial string  // the entry's Serial may have been taken from the VM
	match         *vmDisk // nil for a new disk
}

// vmDisk is an extra disk that a VM has, or had.
type vmDisk struct {
	marker.Disk                // with Volume and Serial wherever they are known
	drive       vmconfig.Drive // if it is attached
	attached    bool
	known       bool // false for a disk that was added by hand, or came with a clone
}

// size is what the disk's entry asked for or, where that is not known, what the disk has.
func (d *vmDisk) size() units.Size { return cmp.Or(d.Size, d.drive.Size) }

// record is what a marker keeps of a disk that is attached. The config has the rest.
func (d *vmDisk) record() marker.Disk {
	record := d.Disk
	record.Volume, record.Serial = "", ""
	return record
}

func (d *vmDisk) hasSize(size units.Size) bool { return size == d.size() || size == d.drive.Size }

func (d *vmDisk) String() string {
	if name := cmp.Or(d.Name, d.Serial); name != "" {
		return fmt.Sprintf("%s (%s, %s)", d.Slot, name, d.size())
	}
	return fmt.Sprintf("%s (%s)", d.Slot, d.size())
}

// diskMatcher pairs the entries of extra_disks with the disks of a VM.
type diskMatcher struct {
	spec    *model.VM
	guest   *inventory.Guest
	entries []*diskEntry
	spare   []*vmDisk    // those that no entry stands for
	given   []model.Slot // to new disks
	doubt   error        // the other reading of disks that were taken to shrink
}

// pairDisks finds the disk that each entry stands for. detached are the disks that a run detached to delete them.
func pairDisks(spec *model.VM, g *inventory.Guest, known, detached []marker.Disk) (*diskMatcher, error) {
	if len(known) == 0 {
		return nil, proxmox.Decline("give it a disk in Proxmox", "%s has no disk", g)
	}
	if _, attached := g.Drive(known[0].Slot); !attached {
		return nil, proxmox.Decline("attach it again in Proxmox, or make the VM anew with --replace",
			"its primary disk %s is gone", known[0].Slot)
	}
	movePrimaryDisk(spec, known[0].Slot)
	m := &diskMatcher{spec: spec, guest: g, spare: extraDisksOf(g, known, detached)}
	for i := range spec.ExtraDisks {
		entry := &diskEntry{Disk: &spec.ExtraDisks[i], key: fmt.Sprintf("extra_disks[%d]", i)}
		if spec.Written(entry.key + ".serial") {
			entry.writtenSerial = textutil.Printable(entry.Serial) // as a VM's facts have it
		}
		m.entries = append(m.entries, entry)
	}
	m.pairByKeys()
	if err := m.pairTheRest(); err != nil {
		return nil, err
	}
	return m, m.checkInterfaces()
}

// movePrimaryDisk also makes a boot order that nobody wrote follow the disk.
func movePrimaryDisk(spec *model.VM, slot string) {
	if i := slices.Index(spec.BootOrder, spec.Disk.Slot.String()); i >= 0 && !spec.Written("boot_order") {
		spec.BootOrder[i] = slot
	}
	spec.Disk.Slot, _ = model.ParseSlot(slot)
}

func extraDisksOf(g *inventory.Guest, known, detached []marker.Disk) (disks []*vmDisk) {
	add := func(record marker.Disk, isKnown bool) {
		disk := &vmDisk{Disk: record, known: isKnown}
		disk.drive, disk.attached = g.Drive(record.Slot)
		last := disk.drive
		if !disk.attached {
			last = vmconfig.Volumes(g.Current)[record.Slot] // a running VM may still have it
		}
		disk.Volume, disk.Serial = last.Volume, last.Serial
		disks = append(disks, disk)
	}
	for _, record := range known[1:] {
		add(record, true)
	}
	for _, drive := range g.Disks() {
		slot := drive.Slot.String()
		if !slices.ContainsFunc(known, func(record marker.Disk) bool { return record.Slot == slot }) {
			add(marker.Disk{Slot: slot, Storage: drive.Storage, Loose: true}, false)
		}
	}
	for _, record := range detached {
		record.Loose = true
		disks = append(disks, &vmDisk{Disk: record, known: true})
	}
	return disks
}

func (m *diskMatcher) open() []*diskEntry {
	return sliceutil.Filter(m.entries, func(entry *diskEntry) bool { return entry.match == nil })
}

func (m *diskMatcher) take(pairs map[*diskEntry]*vmDisk) {
	for entry, disk := range pairs {
		entry.match = disk
		m.spare = without(m.spare, disk)
	}
}

// pairByKeys tries the surest key first, and attached disks before detached ones.
func (m *diskMatcher) pairByKeys() {
	same := func(a, b string) bool { return a != "" && a == b }
	keys := []func(*diskEntry, *vmDisk) bool{
		func(e *diskEntry, d *vmDisk) bool { return same(e.Name, d.Name) },
		func(e *diskEntry, d *vmDisk) bool { return e.Interface != "" && e.Slot.String() == d.Slot },
		func(e *diskEntry, d *vmDisk) bool { return e.Interface == "" && same(e.Volume, d.Volume) },
		func(e *diskEntry, d *vmDisk) bool { return e.Interface == "" && same(e.writtenSerial, d.Serial) },
		func(e *diskEntry, d *vmDisk) bool { return !d.Loose && same(e.Mount, d.Mount) && mayBe(e, d) },
	}
	for _, attached := range []bool{true, false} {
		for _, matches := range keys {
			disks := sliceutil.Filter(m.spare, func(disk *vmDisk) bool { return disk.attached == attached })
			m.take(uniquePairs(m.open(), disks, matches))
		}
	}
}

// mayBe reports whether no key says that the entry is another disk.
func mayBe(entry *diskEntry, disk *vmDisk) bool {
	agree := func(a, b string) bool { return a == "" || b == "" || a == b }
	return !entry.Remove && entry.Interface == "" && disk.Name == "" &&
		agree(entry.writtenSerial, disk.Serial) && agree(entry.Volume, disk.Volume)
}

// pairTheRest is for the entries that no key settles, and the disks that had an entry at the last apply.
func (m *diskMatcher) pairTheRest() error {
	list := listMatch[*diskEntry, *vmDisk]{
		distance: m.distance, canBecome: canGrowInto, areTwins: areTwinDisks,
		resembles: func(entry *diskEntry, disk *vmDisk) bool { return mayBe(entry, disk) && disk.hasSize(entry.Size) },
	}
	open := m.open()
	list.devices = sliceutil.Filter(m.spare, func(disk *vmDisk) bool {
		return !disk.Loose && slices.ContainsFunc(open, func(entry *diskEntry) bool { return mayBe(entry, disk) })
	})
	list.entries = sliceutil.Filter(open, func(entry *diskEntry) bool {
		return slices.ContainsFunc(list.devices, func(disk *vmDisk) bool { return mayBe(entry, disk) })
	})
	pairs, unsure := list.pairs()
	if unsure != nil {
		// Disks that only get smaller change nothing until the user asks for --replace, so that reading can be offered.
		m.doubt = m.twoReadings(unsure.entry, unsure.device)
		pairs = list.byPosition(m.onlyShrinks)
		if pairs == nil {
			return m.doubt
		}
	}
	m.take(pairs)
	return nil
}

func (m *diskMatcher) onlyShrinks(entry *diskEntry, disk *vmDisk) bool {
	resized := *entry
	resized.Disk = new(*entry.Disk)
	resized.Size = disk.size()
	_, unchanged := m.distance(&resized, disk)
	return unchanged && entry.Size <= disk.size() && entry.Name+entry.writtenSerial == ""
}

func canGrowInto(entry *diskEntry, disk *vmDisk) bool {
	return mayBe(entry, disk) && (entry.Size == 0 || entry.Size >= disk.size())
}

func areTwinDisks(a, b *diskEntry) bool {
	first, second := *a.Disk, *b.Disk
	second.Slot = first.Slot
	return first == second
}

// distance counts what the disk has and the entry does not say, and the other way round.
func (m *diskMatcher) distance(entry *diskEntry, disk *vmDisk) (distance int, unchanged bool) {
	movesStorage := entry.Storage != disk.Storage && entry.Storage != disk.drive.Storage
	image := entry.Image.DisplayName()
	switch {
	case !mayBe(entry, disk), entry.Size != 0 && !disk.hasSize(entry.Size):
		return 0, false
	case m.spec.Written(entry.key+".storage") && movesStorage, image != "" && disk.Image != "" && image != disk.Image:
		return 0, false
	}
	if disk.attached {
		placed := *entry.Disk
		placed.Slot = disk.drive.Slot
		distance, unchanged = vmconfig.DriveDistance(m.spec, entry.key, placed, m.guest.Config[disk.Slot])
		if !unchanged {
			return 0, false
		}
	}
	for _, differs := range []bool{
		entry.Size != disk.size(), movesStorage, image != disk.Image, entry.Name != "", entry.Mount != disk.Mount,
	} {
		if differs {
			distance++
		}
	}
	return distance, true
}

// twoReadings is the error for an entry that may or may not stand for a disk.
func (m *diskMatcher) twoReadings(entry *diskEntry, disk *vmDisk) error {
	reading := "it is " + disk.String()
	switch {
	case !disk.known:
		reading += ", which pvefleet did not add"
	case entry.Size > max(disk.size(), disk.drive.Size):
		reading += ", grown to " + entry.Size.String()
	case entry.Size != 0 && entry.Size < disk.size():
		reading += ", made smaller, which takes --replace"
	}
	fix := fmt.Sprintf("give each of extra_disks its interface: here, interface = %q for the first reading", disk.Slot)
	if free, found := m.freeSlot(); found {
		fix += fmt.Sprintf(", or %q for a new disk", free)
	}
	return proxmox.Decline(fix, "%s can be read in two ways: %s; or it is another disk, and %s stays as it is",
		locate(m.spec, entry.key), reading, disk.Slot)
}

// checkInterfaces refuses a written interface that the entry's disk cannot have.
func (m *diskMatcher) checkInterfaces() error {
	for _, entry := range m.entries {
		if entry.Interface == "" {
			continue
		}
		where, disk := locate(m.spec, entry.key), entry.match
		drive, taken := m.guest.Drive(entry.Slot.String())
		hasDisk := disk != nil && disk.attached
		switch {
		case hasDisk && disk.Slot != entry.Slot.String():
			return proxmox.Decline(
				fmt.Sprintf("write interface = %q, or attach the disk to %s in Proxmox first", disk.Slot, entry.Slot),
				"%s: the disk is %s, and pvefleet moves no disk to another slot", where, disk)
		case !taken:
		case entry.Slot == m.spec.Disk.Slot || !slices.Contains(m.guest.Disks(), drive):
			return proxmox.Decline("choose another interface",
				"%s: %s already holds its primary disk, a CD-ROM or its cloud-init drive", where, entry.Slot)
		case !hasDisk:
			return proxmox.Decline("choose another interface", "%s: %s holds the disk of another entry", where, entry.Slot)
		case entry.Volume != "" && entry.Volume != drive.Volume:
			return proxmox.Decline("detach that in Proxmox first, or choose another interface",
				"%s: %s holds %s, not %s", where, entry.Slot, drive.Volume, entry.Volume)
		}
	}
	return nil
}

// forgetUnmade is for an unfinished clone, which has yet to get the disks that its marker lists. Only a disk with
// mount must have the slot that was planned, since the seed names it.
func (m *diskMatcher) forgetUnmade() {
	for _, entry := range m.entries {
		if entry.match != nil && !entry.match.attached && entry.Mount == "" {
			entry.match = nil
		}
	}
}

// assignSlots gives a detached disk its old slot where it can, since the guest knows it by that.
func (m *diskMatcher) assignSlots() error {
	var unplaced []*diskEntry
	for _, entry := range m.entries {
		disk := entry.match
		switch {
		case entry.Interface != "":
		case disk != nil && (disk.attached || m.isVacant(disk.Slot)):
			entry.Slot, _ = model.ParseSlot(disk.Slot)
		case !entry.Remove:
			unplaced = append(unplaced, entry)
		}
		if disk != nil && disk.attached && entry.Mount != "" && entry.writtenSerial == "" {
			entry.Serial = disk.Serial // the guest finds the disk by it
		}
	}
	for _, entry := range unplaced {
		slot, found := m.freeSlot()
		if !found {
			return proxmox.Decline("give the new disk an interface on another bus", "the %s bus is full", m.spec.Disk.Slot.Bus)
		}
		entry.Slot = slot
		m.given = append(m.given, slot)
	}
	return nil
}

// isVacant reports whether a slot is empty, and no entry names it.
func (m *diskMatcher) isVacant(slot string) bool {
	_, taken := m.guest.Drive(slot)
	names := func(entry *diskEntry) bool { return entry.Interface != "" && entry.Slot.String() == slot }
	return !taken && !slices.ContainsFunc(m.entries, names)
}

// freeSlot passes over the slots of detached disks too.
func (m *diskMatcher) freeSlot() (model.Slot, bool) {
	spec := m.spec
	for index := range spec.Disk.Slot.Bus.Slots() {
		slot := model.Slot{Bus: spec.Disk.Slot.Bus, Index: index}
		name := slot.String()
		reserved := slot == spec.CloudInit.Slot || spec.HasCDROMIn(slot) || slices.Contains(m.given, slot)
		paired := slices.ContainsFunc(m.entries, func(e *diskEntry) bool { return e.match != nil && e.match.Slot == name })
		if m.isVacant(name) && !reserved && !paired && m.guest.Current[name] == "" {
			return slot, true
		}
	}
	return model.Slot{}, false
}
