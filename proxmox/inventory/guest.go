package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// Guest is a VM or a container on a host.
type Guest struct {
	proxmox.Guest
	Host     string
	Cluster  string // as in Host
	Location string // of its node, for messages
	Err      error  // why its config could not be read
	Record
}

// Record is what a guest's config says. It is empty while the config has not been read.
type Record struct {
	Config      proxmox.Config // with pending changes shown as applied
	Current     proxmox.Config // for each parameter with a pending change, the value that is in force
	Facts       vmconfig.Facts
	Description string         // without the marker
	Marker      *marker.Marker // nil unless pvefleet made or adopted the VM
	MarkerErr   error          // why a marker in its description does not count
	Copied      *marker.Marker // of the VM that this one is a copy or a restored backup of
	PoolHidden  bool           // the login may not see whether it is still in the pool that its marker names
}

// NewGuest returns a guest of the host whose config has not been read.
func (h *Host) NewGuest(listed proxmox.Guest) *Guest {
	return &Guest{Guest: listed, Host: h.Name, Cluster: h.Cluster, Location: h.Location(listed.Node)}
}

// NewRecord interprets the config of one of the host's VMs.
func (h *Host) NewRecord(vmid int, config, current proxmox.Config) Record {
	r := Record{Config: config, Current: current, Facts: vmconfig.Describe(config)}
	r.Description, r.Marker, r.MarkerErr = marker.Parse(config["description"])
	if r.Marker != nil && r.Marker.VMID != vmid {
		r.MarkerErr = fmt.Errorf("it is a copy of VM %d", r.Marker.VMID)
		r.Copied, r.Marker = r.Marker, nil
	}
	if r.Marker != nil && r.Marker.Made == marker.Adopted && r.Marker.Seed == "" {
		r.moveSeedOutOfDisks()
	}
	if r.Marker != nil && isRolledBack(r.Marker, config) {
		r.Marker = r.Marker.Restored()
	}
	r.PoolHidden = r.Marker != nil && !h.Can("/pool/"+r.Marker.Pool, "Pool.Audit")
	return r
}

// isRolledBack reports whether a rebuilt VM boots from its old disk again, as after a rollback to an older snapshot.
// A rollback does not touch the description.
func isRolledBack(mark *marker.Marker, config proxmox.Config) bool {
	if mark.Previous == nil || mark.Previous.Swapping {
		return false
	}
	slot := mark.Previous.Marker.Disks[0].Slot
	old := vmconfig.VolumeOf(mark.Previous.Config[slot])
	return old != "" && vmconfig.VolumeOf(config[slot]) == old
}

// moveSeedOutOfDisks corrects the marker of a VM whose seed an earlier release took for a disk when it adopted it.
func (r *Record) moveSeedOutOfDisks() {
	seed, found := sliceutil.Find(r.Facts.Drives, func(drive vmconfig.Drive) bool { return drive.Seed })
	if !found || seed.Slot == r.Facts.Boot {
		return
	}
	r.Marker.Seed = seed.Slot.String()
	r.Marker.Disks = slices.DeleteFunc(r.Marker.Disks, func(disk marker.Disk) bool { return disk.Slot == r.Marker.Seed })
}

// AnyMarker is the VM's own marker or the one that it has from its original, or nil. Either says what is inside it.
func (r *Record) AnyMarker() *marker.Marker { return cmp.Or(r.Marker, r.Copied) }

// WithRecord returns a copy of the guest with its config. The config is newer than any list, so its values win.
func (g *Guest) WithRecord(r Record) *Guest {
	read := *g
	read.Record, read.Err = r, nil
	read.Name = r.Facts.Name
	read.Lock = r.Facts.Lock
	read.Tags = r.Facts.Tags
	read.Template = r.Facts.Template
	return &read
}

func (g *Guest) withErr(err error) *Guest {
	failed := *g
	failed.Err = err
	return &failed
}

// GuestKey identifies a guest. It is the same through every host entry that reaches it.
type GuestKey struct {
	Cluster string
	VMID    int
}

// Key identifies the guest.
func (g *Guest) Key() GuestKey { return GuestKey{g.Cluster, g.VMID} }

func (g *Guest) String() string { return fmt.Sprintf("VM %d on %s", g.VMID, g.Location) }

// Tagged reports whether the guest has the tag that pvefleet gives its VMs.
func (g *Guest) Tagged() bool { return slices.Contains(g.Tags, model.IndexTag) }

// Running reports whether its QEMU process exists, paused or not.
func (g *Guest) Running() bool { return g.Status == "running" || g.Status == "paused" }

// Ours reports whether pvefleet manages the VM. Cached bases do not count: they are managed as images.
func (g *Guest) Ours() bool { return g.Marker != nil && g.Marker.Base == "" }

// IsBase reports whether the guest is a cached base of linked clones.
func (g *Guest) IsBase() bool { return g.Marker != nil && g.Marker.Base != "" }

// IsUnfinishedBake reports whether the guest is a base that a run is baking, or did not finish.
func (g *Guest) IsUnfinishedBake() bool {
	return g.IsBase() && !g.Marker.Bake.IsZero() && (!g.Marker.Done || g.Marker.Deleted)
}

// IsAbandonedBake is IsUnfinishedBake where the run seems to be gone.
func (g *Guest) IsAbandonedBake() bool {
	return g.IsUnfinishedBake() && (g.Marker.Deleted || g.Marker.Bake.IsAbandoned())
}

// InFleet reports whether the VM is ours and belongs to the fleet. The empty name stands for no fleet.
func (g *Guest) InFleet(fleet string) bool { return g.Ours() && g.Marker.Fleet == fleet }

// BeingCreated reports whether a create or clone task still holds the VM. Its config then says nothing yet.
func (g *Guest) BeingCreated() bool { return g.Lock == "create" || g.Lock == "clone" }

// Owner completes the sentence "it is ...", for someone who wanted the guest's name or id.
func (g *Guest) Owner() string {
	switch {
	case g.Container:
		return "a container"
	case g.MarkerErr != nil:
		return "not ours: " + g.MarkerErr.Error()
	case !g.Ours():
		return "not made by pvefleet"
	case g.Marker.Fleet == "":
		return "made without a fleet"
	default:
		return "of fleet " + textutil.Printable(g.Marker.Fleet)
	}
}

// Pending lists, sorted, the parameters whose change waits for a reboot.
func (g *Guest) Pending() []string { return slices.Sorted(maps.Keys(g.Current)) }

// Drive finds what a slot such as scsi0 holds.
func (g *Guest) Drive(slot string) (vmconfig.Drive, bool) {
	return sliceutil.Find(g.Facts.Drives, func(drive vmconfig.Drive) bool { return drive.Slot.String() == slot })
}

// Disks returns the drives that hold data: no CD-ROM, cloud-init drive or seed.
func (g *Guest) Disks() []vmconfig.Drive {
	return sliceutil.Filter(g.Facts.Drives, func(drive vmconfig.Drive) bool {
		return !drive.CDROM && !drive.CloudInit && !g.IsSeed(drive)
	})
}

// IsSeed reports whether a drive is one of our seeds. Where a marker names the drive, that decides.
func (g *Guest) IsSeed(drive vmconfig.Drive) bool {
	mark, slot := g.AnyMarker(), drive.Slot.String()
	switch {
	case mark != nil && slot == mark.Seed:
		return true
	case mark != nil && slices.ContainsFunc(mark.Disks, func(disk marker.Disk) bool { return disk.Slot == slot }):
		return false
	default:
		return drive.Seed && drive.Slot != g.Facts.Boot
	}
}

// BootSlot is the slot of the primary disk.
func (g *Guest) BootSlot() string {
	if g.Marker != nil && len(g.Marker.Disks) > 0 {
		return g.Marker.Disks[0].Slot
	}
	return g.Facts.Boot.String()
}

// CloudInitSlots lists the slots that hold first-boot data: a seed, or Proxmox's own cloud-init drive.
func (g *Guest) CloudInitSlots() []string {
	var slots []string
	for _, drive := range g.Facts.Drives {
		if drive.CloudInit || g.IsSeed(drive) {
			slots = append(slots, drive.Slot.String())
		}
	}
	return slots
}

// NIC finds netN.
func (g *Guest) NIC(number int) (vmconfig.NIC, bool) {
	return sliceutil.Find(g.Facts.NICs, func(nic vmconfig.NIC) bool { return nic.Index == number })
}

// Addresses returns the static addresses that its marker, also a copied one, or its ipconfig names.
func (g *Guest) Addresses() []netip.Addr {
	var addresses []netip.Addr
	if mark := g.AnyMarker(); mark != nil {
		addresses = mark.StaticAddresses()
	}
	return sliceutil.AppendUnique(addresses, sliceutil.Map(g.Facts.Addresses, netip.Prefix.Addr)...)
}

// Distinct lists each guest once, although two host entries may reach it.
func Distinct(guests []*Guest) []*Guest {
	seen := make(map[GuestKey]bool, len(guests))
	return sliceutil.Filter(guests, func(g *Guest) bool {
		first := !seen[g.Key()]
		seen[g.Key()] = true
		return first
	})
}

// ListGuests names guests in a message.
func ListGuests(guests []*Guest) string { return textutil.List(sliceutil.Map(guests, (*Guest).String)) }
