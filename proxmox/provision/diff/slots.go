package diff

import (
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
)

// AssignSlots gives each disk of the spec the slot of the VM's disk that it stands for, or else a free one.
// The spec must be the caller's own copy. known are the disks that the VM was given, the primary first.
// It returns the known extra disks that no entry stands for, and fails where it would have to guess.
func AssignSlots(spec *model.VM, g *inventory.Guest, known []marker.Disk) (unlisted []marker.Disk, err error) {
	if len(known) == 0 {
		return nil, proxmox.Decline("give it a disk in Proxmox", "%s has no disk", g)
	}
	if _, attached := g.Drive(known[0].Slot); !attached {
		return nil, proxmox.Decline("attach it again in Proxmox, or make the VM anew with --replace",
			"its primary disk %s is gone", known[0].Slot)
	}
	movePrimaryDisk(spec, known[0].Slot)
	m := &slotMatcher{spec: spec, guest: g, used: []model.Slot{spec.Disk.Slot}}
	m.unpaired = sliceutil.Filter(known[1:], func(disk marker.Disk) bool {
		_, attached := g.Drive(disk.Slot)
		return attached
	})
	listedBefore := len(m.listedUnpaired())
	if err := m.pairByInterface(); err != nil {
		return nil, err
	}
	m.pairByContent()
	if err := m.pairByPosition(listedBefore); err != nil {
		return nil, err
	}
	if err := m.assignFreeSlots(); err != nil {
		return nil, err
	}
	return m.unpaired, nil
}

// movePrimaryDisk also makes a boot order that nobody wrote follow the disk.
func movePrimaryDisk(spec *model.VM, slot string) {
	if i := slices.Index(spec.BootOrder, spec.Disk.Slot.String()); i >= 0 && !spec.Written("boot_order") {
		spec.BootOrder[i] = slot
	}
	spec.Disk.Slot, _ = model.ParseSlot(slot)
}

// slotMatcher pairs the entries of extra_disks with the disks of a VM.
type slotMatcher struct {
	spec     *model.VM
	guest    *inventory.Guest
	open     []*model.Disk // entries that have no slot yet
	unpaired []marker.Disk // disks that have no entry yet
	used     []model.Slot
}

func (m *slotMatcher) pair(entry *model.Disk, slot string) {
	entry.Slot, _ = model.ParseSlot(slot)
	m.used = append(m.used, entry.Slot)
	m.unpaired = sliceutil.Filter(m.unpaired, func(disk marker.Disk) bool { return disk.Slot != slot })
}

// listedUnpaired returns the unpaired disks that had an entry at the last apply.
func (m *slotMatcher) listedUnpaired() []marker.Disk {
	return sliceutil.Filter(m.unpaired, func(disk marker.Disk) bool { return !disk.Loose })
}

func (m *slotMatcher) pairByInterface() error {
	for _, entry := range m.spec.Disks()[1:] {
		if entry.Interface == "" {
			m.open = append(m.open, entry)
			continue
		}
		drive, taken := m.guest.Drive(entry.Slot.String())
		if taken && (entry.Slot == m.spec.Disk.Slot || !slices.Contains(m.guest.Disks(), drive)) {
			return proxmox.Decline("choose another interface",
				"%s already holds its primary disk, a CD-ROM or its cloud-init drive", entry.Slot)
		}
		if taken && entry.Volume != "" && entry.Volume != drive.Volume {
			return proxmox.Decline("detach that in Proxmox first, or choose another interface",
				"%s holds %s, not %s", entry.Slot, drive.Volume, entry.Volume)
		}
		m.pair(entry, entry.Slot.String())
	}
	return nil
}

// pairByContent tries the surest test first.
func (m *slotMatcher) pairByContent() {
	sameVolume := func(entry *model.Disk, disk marker.Disk) bool {
		drive, _ := m.guest.Drive(disk.Slot)
		return entry.Volume != "" && entry.Volume == drive.Volume
	}
	sameListedSize := func(entry *model.Disk, disk marker.Disk) bool {
		return entry.Volume == "" && entry.Size == disk.Size && !disk.Loose
	}
	sameEntry := func(entry *model.Disk, disk marker.Disk) bool {
		return sameListedSize(entry, disk) && entry.Storage == disk.Storage && entry.Image.DisplayName() == disk.Image
	}
	sameAnySize := func(entry *model.Disk, disk marker.Disk) bool {
		drive, _ := m.guest.Drive(disk.Slot)
		return entry.Volume == "" && (entry.Size == disk.Size || entry.Size == drive.Size)
	}
	for _, same := range []func(*model.Disk, marker.Disk) bool{sameVolume, sameEntry, sameListedSize, sameAnySize} {
		m.open = sliceutil.Filter(m.open, func(entry *model.Disk) bool {
			disk, found := sliceutil.Find(m.unpaired, func(disk marker.Disk) bool { return same(entry, disk) })
			if found {
				m.pair(entry, disk.Slot)
			}
			return !found
		})
	}
}

func (m *slotMatcher) pairByPosition(listedBefore int) error {
	left := m.listedUnpaired()
	if len(m.open) == 0 || len(left) == 0 {
		return nil
	}
	namesVolume := slices.ContainsFunc(m.open, func(entry *model.Disk) bool { return entry.Volume != "" })
	if len(m.spec.ExtraDisks) != listedBefore || len(m.open) != len(left) || namesVolume {
		names := sliceutil.Map(left, func(disk marker.Disk) string { return disk.Slot + " (" + disk.Size.String() + ")" })
		return proxmox.Decline("give each of extra_disks its interface",
			"cannot tell which entry stands for %s", textutil.List(names))
	}
	for i, entry := range m.open {
		m.pair(entry, left[i].Slot)
	}
	m.open = nil
	return nil
}

func (m *slotMatcher) assignFreeSlots() error {
	for _, entry := range m.open {
		slot, found := m.freeSlot()
		if !found {
			return proxmox.Decline("give the new disk an interface on another bus", "the %s bus is full", m.spec.Disk.Slot.Bus)
		}
		m.pair(entry, slot.String())
	}
	return nil
}

func (m *slotMatcher) freeSlot() (model.Slot, bool) {
	spec := m.spec
	for index := range spec.Disk.Slot.Bus.Slots() {
		slot := model.Slot{Bus: spec.Disk.Slot.Bus, Index: index}
		_, taken := m.guest.Drive(slot.String())
		reserved := slot == spec.CloudInit.Slot || spec.CDROM != nil && slot == spec.CDROM.Slot
		if !taken && !reserved && !slices.Contains(m.used, slot) {
			return slot, true
		}
	}
	return model.Slot{}, false
}
