package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// A disk is deleted in two writes. The first detaches it and lists it in the marker as detached; the second deletes
// its unusedN and takes it off that list. A run that is killed between them leaves the next one all it needs.

// UnusedVolumes returns the parameter, such as unused0, of each volume that the VM holds and has not attached.
func UnusedVolumes(g *inventory.Guest) map[string]string {
	unused := map[string]string{}
	for parameter, drive := range vmconfig.Volumes(g.Config) {
		if vmconfig.IsUnused(parameter) {
			unused[drive.Volume] = parameter
		}
	}
	return unused
}

// IsDetachPending reports whether a running VM keeps the volume until it stops.
func IsDetachPending(g *inventory.Guest, volume string) bool {
	for slot, drive := range vmconfig.Volumes(g.Current) {
		if drive.Volume == volume && g.Config[slot] == "" {
			return true
		}
	}
	return false
}

func isDetached(g *inventory.Guest, volume string) bool {
	return UnusedVolumes(g)[volume] != "" || IsDetachPending(g, volume)
}

// stillDetached leaves out the records of volumes that someone has deleted or attached since.
func stillDetached(g *inventory.Guest, moved bool) []marker.Disk {
	return sliceutil.Filter(g.Marker.Detached, func(disk marker.Disk) bool {
		return disk.Moved == moved && isDetached(g, disk.Volume)
	})
}

// unexplainedVolumes lists the unused volumes that the marker says nothing of.
func unexplainedVolumes(g *inventory.Guest) []string {
	unused := UnusedVolumes(g)
	if previous := g.Marker.Previous; previous != nil {
		for _, drive := range vmconfig.Volumes(previous.Config) {
			delete(unused, drive.Volume)
		}
	}
	return sliceutil.Filter(slices.Sorted(maps.Keys(unused)), func(volume string) bool {
		return !holdsVolume(g.Marker.Detached, volume)
	})
}

func holdsVolume(disks []marker.Disk, volume string) bool {
	return slices.ContainsFunc(disks, func(disk marker.Disk) bool { return disk.Volume == volume })
}

// checkNewEntries refuses a new disk where the entry may as well mean one that the VM has or had.
func (m *diskMatcher) checkNewEntries() error {
	for _, entry := range m.entries {
		disk := entry.match
		if entry.Remove || entry.Volume != "" || disk != nil && disk.attached {
			continue
		}
		if disk != nil && disk.Volume != "" {
			entry.Volume = disk.Volume // it is attached again
			continue
		}
		if unused := unexplainedVolumes(m.guest); disk != nil && len(unused) > 0 {
			return m.detachedByHand(entry, unused)
		}
		alike, found := sliceutil.Find(m.spare, func(spare *vmDisk) bool {
			mayHoldData := spare.attached || spare.Volume != ""
			return mayHoldData && (spare.hasSize(entry.Size) || entry.Mount != "" && entry.Mount == spare.Mount)
		})
		if found && entry.Interface == "" {
			return m.twoReadings(entry, alike)
		}
	}
	return nil
}

func (m *diskMatcher) detachedByHand(entry *diskEntry, unused []string) error {
	fix := fmt.Sprintf("for the first reading, attach it to %s in Proxmox, or add volume = %q to the entry; "+
		"for the second, remove the unused disks in Proxmox", entry.match.Slot, unused[0])
	return proxmox.Decline(fix,
		"%s can be read in two ways, since %s has been detached: its data is in the unused %s, "+
			"to be attached again; or it is to be a new, blank disk",
		locate(m.spec, entry.key), entry.match, strings.Join(unused, " or "))
}

// compareRemovals finds the volumes to delete: those of entries with remove, and the sources that a move left.
func (c *comparison) compareRemovals(m *diskMatcher) error {
	if !c.guest.Marker.Done {
		for _, entry := range m.entries { // they wait until the VM is finished, and stay in its marker
			if disk := entry.match; entry.Remove && disk != nil && disk.known && disk.attached {
				c.Marker.Disks = append(c.Marker.Disks, disk.record())
				c.Notes = append(c.Notes, "left for the next apply: "+entry.key+".remove")
			}
		}
		return nil
	}
	c.Marker.Detached = nil
	for _, source := range stillDetached(c.guest, true) {
		c.remove(source, Change{Key: "disk.storage", Slot: source.Slot, From: source.Volume})
	}
	for _, entry := range m.entries {
		if !entry.Remove {
			continue
		}
		if err := c.compareRemoval(m, entry); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) compareRemoval(m *diskMatcher, entry *diskEntry) error {
	disk, where := entry.match, locate(c.Spec, entry.key)
	serial := textutil.Printable(entry.Serial) // as a VM's facts have it
	hasSerial := func(other *vmDisk) bool { return serial != "" && other.Serial == serial }
	unused := unexplainedVolumes(c.guest)
	switch {
	case disk == nil && entry.Interface == "" && slices.ContainsFunc(m.spare, hasSerial):
		return proxmox.Decline("add the interface of the one that is to go",
			"%s: several disks have the serial %s", where, entry.Serial)
	case disk == nil, disk.Volume == "" && len(unused) == 0:
		name := cmp.Or(entry.Name, entry.Interface, entry.Serial)
		c.Notes = append(c.Notes, "it has no disk "+name+", so "+entry.key+" removes nothing")
	case disk.Volume == "":
		return proxmox.Decline("remove it in Proxmox, or attach it to "+disk.Slot+" again",
			"%s: %s was detached by hand, and may be any of the unused %s", where, disk, textutil.List(unused))
	case disk.Name != "" && disk.Name != entry.Name:
		return proxmox.Decline(fmt.Sprintf("write name = %q, if that is the disk to delete", disk.Name),
			"%s would delete %s, which has another name", where, disk)
	case entry.Serial != "" && !hasSerial(disk):
		return proxmox.Decline("correct one of them", "%s: %s does not have the serial %s", where, disk, entry.Serial)
	case !disk.known && !hasSerial(disk):
		// The line may be left from an earlier disk in that slot.
		return proxmox.Decline("take the entry out; to delete that disk, apply the entry once without remove",
			"%s would delete %s, which pvefleet did not add", where, disk)
	default:
		record := disk.Disk
		record.Size = cmp.Or(disk.drive.Size, disk.Size)
		c.remove(record, Change{Key: entry.key + ".remove", Slot: disk.Slot, To: "true"})
		if disk.attached {
			c.Delete = append(c.Delete, disk.Slot)
		}
		if disk.attached && c.guest.Running() {
			c.Notes = append(c.Notes, "the guest is not asked before "+disk.Slot+" is unplugged; unmount it there first")
		}
	}
	return nil
}

func (c *comparison) remove(disk marker.Disk, change Change) {
	c.Removals = append(c.Removals, disk)
	c.Marker.Detached = append(c.Marker.Detached, disk)
	if IsDetachPending(c.guest, disk.Volume) {
		c.Notes = append(c.Notes, disk.Slot+" stays attached until a reboot; the first apply after that deletes it")
		return
	}
	c.change(change)
}
