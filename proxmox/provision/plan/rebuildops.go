package plan

import (
	"slices"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/vmconfig"
)

// RebuildOp gives a VM a new system: a new boot disk and first-boot data, and with --replace new extra disks.
// The VM itself stays. Its old disks are detached, and deleted only once the new guest is ready.
type RebuildOp struct {
	VM     ExpectedVM
	Marker *marker.Marker // of the new system. Its Previous says how to go back
	Resources

	Swap Swap
	Diff diff.Diff // the changes that follow the swap; its Spec is complete

	Source  *ExpectedVM  // the VM whose disks are copied or linked, if the spec names one
	Base    *Base        // for linked_clone, the base that is there already; nil makes one
	Bake    *Bake        // in place of Base, where the spec has bake on
	Helpers []*DestroyOp // the temporary clones that killed runs left

	TagAfterCreate bool // for a base or a temporary clone: the login may set tags only on a VM that exists

	Discards []Loss // deleted after the swap: the disks of a failed rebuild, or of an older system
	OldDisks []Loss // deleted once the new guest is ready

	Group int // once a rebuild of a group has failed, no other begins; 0 for none
}

// Losses are the disks that are replaced and can be deleted.
func (op *RebuildOp) Losses() []Loss {
	losses := slices.Concat(op.OldDisks, op.Discards, op.Attachments.Deletes)
	for _, helper := range op.Helpers {
		losses = append(losses, helper.Deletes...)
	}
	return losses
}

// Swap is the exchange of a stopped VM's disks.
type Swap struct {
	Before map[string]string // the volume that each slot in Detach and Drives holds now; "" for none
	Detach []string          // slots and parameters that are emptied first
	Drives []NewDrive
	Set    proxmox.Params // what must change together with the drives: first-boot fields and the boot order
}

// NewDrive is one drive of a swap. Unless a field below says otherwise, the image for its slot fills it, if it has one.
type NewDrive struct {
	Slot  string
	Value string // makes a blank disk

	IsSeed   bool
	CopyOf   string // a volume of the clone's source
	LinkedTo string // the slot of the source or base that it is cloned from
}

// Check fails if a slot no longer holds the disk that the plan saw there.
func (s Swap) Check(g *inventory.Guest) error {
	for slot, volume := range s.Before {
		if now := vmconfig.VolumeOf(g.Config[slot]); now != volume {
			return proxmox.Decline("plan again", "%s is left alone: its %s has changed since the plan", g, slot)
		}
	}
	return nil
}

// UndoOp takes a VM back to the system that its last rebuild replaced.
type UndoOp struct {
	VM       ExpectedVM
	Discards []Loss // the new system's disks, deleted once the old one runs again
	Start    bool
}

// Losses are the disks that the rebuild made.
func (op *UndoOp) Losses() []Loss { return op.Discards }

// DropOldDisksOp deletes the old disks that a rebuild kept. It can then no longer be undone.
type DropOldDisksOp struct {
	VM      ExpectedVM
	Deletes []Loss
}

// Losses are the old disks.
func (op *DropOldDisksOp) Losses() []Loss { return op.Deletes }

// HelperName is the name of the temporary clone from which a VM gets its linked disks.
func HelperName(spec *model.VM) string { return helperPrefix + marker.Digest(spec.Fleet, spec.Name) }

const helperPrefix = "pvefleet-rebuild-"
