package diff

import (
	"cmp"
	"fmt"
	"slices"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// Move is a volume that is to be copied to another storage or format. Its source is then deleted.
type Move struct {
	Key     string // of its part of the spec, such as efi_disk
	Slot    string // such as efidisk0
	Source  vmconfig.Drive
	Storage string
	Format  string // empty keeps the source's, as far as the storage can hold it
}

// NeedsStoppedVM is true of the volumes that Proxmox cannot switch under a running guest.
func (m Move) NeedsStoppedVM() bool { return m.Slot == "tpmstate0" || m.Source.CloudInit }

// compareStorage finds the volumes that have to move. Parts without a storage of their own go with the primary
// disk. That one moves last, so that a run which is killed on the way still finds them the next time.
func (c *comparison) compareStorage() {
	if !c.guest.Marker.Done {
		c.notePostponedMoves()
		return
	}
	volumes := vmconfig.Volumes(c.guest.Config)
	var primary Move
	for _, part := range c.Spec.StoredParts() {
		if slots := c.guest.CloudInitSlots(); part.Key == "cloud_init" && len(slots) > 0 {
			part.Parameter = slots[0]
		} else if part.Key == "cloud_init" {
			continue
		}
		source, exists := volumes[part.Parameter]
		if !exists {
			continue
		}
		move, wanted := c.comparePlace(part, source, primary)
		switch {
		case !wanted:
		case part.Key == "disk":
			primary = move
		default:
			c.Moves = append(c.Moves, move)
		}
	}
	if primary.Slot != "" {
		c.Moves = append(c.Moves, primary)
	}
}

// notePostponedMoves is for an unfinished VM, which is finished where it is.
func (c *comparison) notePostponedMoves() {
	for i, disk := range c.Spec.Disks() {
		key := c.Spec.DiskKey(i) + ".storage"
		if c.Spec.Written(key) && !c.writesCloneStorage() && disk.Volume == "" && disk.Storage != c.Marker.Disks[i].Storage {
			c.Notes = append(c.Notes, "left for the next apply: "+key)
		}
	}
}

// comparePlace compares the storage and the format of one part. primary is the move of the primary disk, if any.
func (c *comparison) comparePlace(part model.StoredPart, source vmconfig.Drive, primary Move) (Move, bool) {
	move := Move{Key: part.Key, Slot: part.Parameter, Source: source, Storage: source.Storage}
	asked := c.askedFor(part, source)
	written := c.Spec.Written(part.Key + ".storage")
	follows := primary.Slot != "" && source.Storage == primary.Source.Storage && *part.Storage == primary.Storage
	switch {
	case part.Key == "disk" && c.writesCloneStorage():
	case *part.Storage == source.Storage:
		asked.Storage = source.Storage
	case !written && follows && move.NeedsStoppedVM() && c.guest.Running():
		c.Notes = append(c.Notes, fmt.Sprintf(
			"%s stays on %s, since the VM runs; to move it, shut the VM down and write %s.storage",
			move.Slot, source.Storage, part.Key))
	case follows, written && *part.Storage != asked.Storage:
		move.Storage = *part.Storage
		c.change(Change{Key: part.Key + ".storage", Slot: move.Slot, From: source.Storage, To: move.Storage})
	case written:
		c.Notes = append(c.Notes, fmt.Sprintf("%s stays on %s, where Proxmox or someone else put it",
			move.Slot, source.Storage))
	}
	wanted := move.Storage != source.Storage
	if part.Format != nil {
		move.Format = *part.Format
		wanted = c.compareFormat(move, asked) || wanted
	}
	if wanted {
		*part.Storage = move.Storage
	}
	return move, wanted
}

func (c *comparison) compareFormat(move Move, asked *marker.Disk) (converts bool) {
	mark := c.guest.Marker
	// The format of a linked clone is Proxmox's choice, and format 1 did not record what was asked for.
	unknown := mark.Made == marker.Linked && mark.IsFormat1()
	switch {
	case !c.Spec.Written(move.Key+".format") || move.Format == "":
	case move.Format == move.Source.Format:
		asked.Format = move.Format
	case move.Format != asked.Format && !unknown:
		c.change(Change{Key: move.Key + ".format", Slot: move.Slot, From: move.Source.Format, To: move.Format})
		return true
	case mark.Made == marker.Cloned:
		c.Notes = append(c.Notes, fmt.Sprintf("%s stays %s, as the clone got it", move.Slot, move.Source.Format))
	}
	return false
}

// askedFor is the storage and format that the part was last given. A spec that still says the same moves nothing,
// even if Proxmox chose otherwise or someone has moved the disk since. For a disk, it points into the new marker.
func (c *comparison) askedFor(part model.StoredPart, source vmconfig.Drive) *marker.Disk {
	if i := slices.IndexFunc(c.Marker.Disks, func(disk marker.Disk) bool { return disk.Slot == part.Parameter }); i >= 0 {
		return &c.Marker.Disks[i]
	}
	if c.Marker.Made != marker.Cloned || part.Key == "cloud_init" {
		return &marker.Disk{Storage: source.Storage, Format: source.Format}
	}
	// A clone has its EFI disk and TPM state as its source had them, whatever its spec says.
	return &marker.Disk{Storage: *part.Storage, Format: *cmp.Or(part.Format, new(string))}
}

// MarkerBeforeMoves forgets where the disks that are about to move were asked to be. Until a later write records
// their new place, the spec is then compared with where they are, however far a killed run got.
func MarkerBeforeMoves(g *inventory.Guest, moves []Move) *marker.Marker {
	mark := g.Marker.Copy()
	for i := range mark.Disks {
		if disk := &mark.Disks[i]; slices.ContainsFunc(moves, func(move Move) bool { return move.Slot == disk.Slot }) {
			disk.Storage, disk.Format = "", ""
		}
	}
	if slices.ContainsFunc(moves, func(move Move) bool { return move.Key == "disk" }) {
		mark.BaseVMID = 0 // the copy is a full one; until it is made, Proxmox itself guards the base
	}
	return mark
}
