package marker

import (
	"maps"
	"slices"
)

// Previous is the system that a rebuild replaces. The marker keeps it for as long as the old disks are there,
// so that the rebuild can be undone, or continued by another run.
type Previous struct {
	Marker *Marker `json:"marker"` // of the old system
	// Config has the old value of each parameter that the rebuild sets or deletes; "" for one that was not set.
	Config map[string]string `json:"config"`
	// Swapping is set while disks are being exchanged, by the rebuild or by its undo. The VM may then hold some of each.
	Swapping bool `json:"swapping,omitempty"`
	// WasRunning says whether an undo starts the VM again, where it finds it stopped half way.
	WasRunning bool `json:"was_running,omitempty"`
	// Discard lists volumes that are of no further use, such as those of a rebuild that failed.
	Discard []string `json:"discard,omitempty"`
	// Staging lists the unusedN entries in which the disks of a linked clone wait for the exchange.
	Staging []string `json:"staging,omitempty"`
}

// Copy returns a value that shares nothing with this one. It returns nil for nil.
func (p *Previous) Copy() *Previous {
	if p == nil {
		return nil
	}
	return &Previous{
		Marker: p.Marker.Copy(), Config: maps.Clone(p.Config), Swapping: p.Swapping, WasRunning: p.WasRunning,
		Discard: slices.Clone(p.Discard), Staging: slices.Clone(p.Staging),
	}
}

// isWhole reports whether a record that was read from a description has what Restored needs.
func (p *Previous) isWhole(holder *Marker) bool {
	if p == nil {
		return true
	}
	return p.Marker != nil && len(p.Marker.Disks) > 0 && len(holder.Disks) > 0 && p.Marker.Previous.isWhole(p.Marker)
}

// OnVM returns the marker of a VM that gets another system. What describes the system (its source, first boot and
// new disks) comes from m. What describes the VM around it comes from the marker that the VM has now.
func (m *Marker) OnVM(current *Marker, replacedSlots []string) *Marker {
	system, combined := m.Copy(), current.Copy()
	combined.Instance = system.Instance
	combined.Made = system.Made
	combined.Source = system.Source
	combined.BaseVMID = system.BaseVMID
	combined.Baked = system.Baked
	combined.FirstBoot = system.FirstBoot
	combined.Salt = system.Salt
	combined.Seed = system.Seed
	combined.Inherited = nil
	combined.Addresses = system.Addresses
	combined.Boot = system.Boot
	combined.DNS = system.DNS
	combined.Reseed = system.Reseed
	combined.User = system.User
	combined.Done = system.Done
	combined.Rebuilt = true
	combined.Undone = false
	combined.Previous = nil

	disks := []Disk{system.Disks[0]}
	for _, disk := range combined.Disks[1:] {
		switch i := slices.IndexFunc(system.Disks, disk.hasSlot); {
		case i > 0 && slices.Contains(replacedSlots, disk.Slot):
			disk = system.Disks[i]
		case i > 0:
			disk.Mount, disk.Filesystem = system.Disks[i].Mount, system.Disks[i].Filesystem
		default:
			disk.Mount, disk.Filesystem = "", ""
		}
		disks = append(disks, disk)
	}
	for _, disk := range system.Disks[1:] {
		if disk.Mount != "" && !slices.ContainsFunc(disks, disk.hasSlot) { // the system's seed names it already
			disks = append(disks, disk)
		}
	}
	combined.Disks = disks
	return combined
}

// ForgetVolumes is for volumes that are being deleted, since the storage gives their names to new ones.
func (m *Marker) ForgetVolumes(volumes []string) {
	m.OtherSystems = slices.DeleteFunc(m.OtherSystems, func(volume string) bool {
		return slices.Contains(volumes, volume)
	})
}

func (d Disk) hasSlot(other Disk) bool { return d.Slot == other.Slot }

// Restored returns the marker that the VM has once its rebuild is undone.
func (m *Marker) Restored() *Marker {
	restored := m.Previous.Marker.OnVM(m, slices.Collect(maps.Keys(m.Previous.Config)))
	restored.Devices = slices.Clone(m.Previous.Marker.Devices) // the undo puts its devices back too
	return restored
}

// AsPrevious returns as much of the marker as Restored needs, since room in a description is scarce.
func (m *Marker) AsPrevious(replacedSlots []string) *Marker {
	system := m.OnVM(&Marker{Devices: m.Devices, Disks: m.Disks}, nil)
	system.Rebuilt = false
	system.Disks = slices.DeleteFunc(system.Disks, func(disk Disk) bool {
		return !disk.hasSlot(m.Disks[0]) && !slices.Contains(replacedSlots, disk.Slot) && disk.Mount == ""
	})
	return system
}
