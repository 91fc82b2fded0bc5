package plan

import (
	"slices"
	"time"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
)

// Operation is one piece of work. It is one of the types in this file, rebuildops.go, bakeahead.go or
// oldbases.go, each of which has a file in package apply.
type Operation interface {
	// Losses lists all that the operation deletes for good.
	Losses() []Loss
}

// IsHarmless reports whether an operation may run without the user's confirmation: it deletes nothing, and
// interrupts no guest. An operation that is not listed here is not harmless.
func IsHarmless(op Operation) bool {
	switch op := op.(type) {
	case *CreateOp:
		return op.Replaces == nil
	case *UpdateOp:
		deletes := len(op.Diff.Delete) > 0 || len(op.Deletes) > 0 || len(op.Attachments.Units) > 0
		return op.Diff.Power != diff.PowerOff && !deletes && !op.MayReboot && !op.Diff.RerunsCloudInit
	case *FinishOp:
		return len(op.Losses()) == 0
	case *PowerOp:
		return op.Action == Start
	case *SnapshotOp:
		return op.Action == Snapshot
	case *AdoptOp:
		return op.Then == nil || IsHarmless(op.Then)
	case *RenameOp:
		return !op.ReachesGuest
	case *WaitOp, *FetchImageOp, *BakeOp, *RetireBaseOp:
		return true
	default:
		return false
	}
}

// ExpectedVM is the VM that an operation is for. A VMID is free for anyone to take once its VM is gone, so a run
// reads the VM again before it acts, and calls Check.
type ExpectedVM struct {
	Host string
	Ref  proxmox.Ref

	Instance, Fleet string // from its marker, if it has one
	Name, UUID      string // for a VM that has none
	Baked           bool   // its packages came with its base, whatever its spec says by now

	Status, Pool string // as the plan saw them; its config does not hold these
}

// Expect describes a guest as it is now.
func Expect(g *inventory.Guest) ExpectedVM {
	expected := ExpectedVM{Host: g.Host, Ref: g.Ref, Name: g.Name, UUID: g.Facts.UUID, Status: g.Status, Pool: g.Pool}
	if g.Marker != nil {
		expected.Instance, expected.Fleet = g.Marker.Instance, g.Marker.Fleet
		expected.Baked = g.Marker.Baked
	}
	return expected
}

// Running reports whether the plan saw the VM running or paused.
func (e ExpectedVM) Running() bool { return e.Status == "running" || e.Status == "paused" }

// Check fails unless the guest was read, and is the same VM with the same owner.
func (e ExpectedVM) Check(g *inventory.Guest) error {
	if g.Err != nil {
		return g.Err
	}
	now := Expect(g)
	switch {
	case now.Instance != e.Instance, e.Instance == "" && (now.Name != e.Name || now.UUID != e.UUID):
		return proxmox.Decline("plan again", "%s is no longer the VM that was planned for, and is left alone", g)
	case now.Fleet != e.Fleet:
		return proxmox.Decline("plan again", "%s has changed its owner since the plan: it is now %s, and is left alone",
			g, g.Owner())
	default:
		return nil
	}
}

// Resources are what the work on a VM takes beside its spec.
type Resources struct {
	Images        map[string]*ImageSource // by the slot that imports each
	ImportStorage string                  // where the seed is uploaded
	TPMFormat     string                  // of a new TPM state; empty leaves it to Proxmox
	Secrets       map[string]string       // for the guest, by name
	Attachments   Attachments
}

// CreateOp makes a VM and takes it to its first boot. It expects that no VM of its name and fleet exists.
type CreateOp struct {
	Spec   *model.VM // with all that the host decides filled in
	VMID   int       // the first to try
	Marker *marker.Marker
	Resources

	TagAfterCreate bool // the login may set tags only on a VM that exists

	Source   *ExpectedVM // the VM that it is cloned from, if the spec names one
	Base     *Base       // for a linked clone, the base that is there already; nil makes one
	Bake     *Bake       // in place of Base, where the spec has bake on
	Replaces *DestroyOp  // done as late as possible, once all that the new VM needs is on the node

	RangeAddresses []RangeAddress // those that it got from ranges, which another run may have handed out too
	AllowedHosts   []string       // where another run could be making the same VM
}

// Losses are those of the VM that it replaces.
func (op *CreateOp) Losses() []Loss {
	if op.Replaces == nil {
		return nil
	}
	return op.Replaces.Deletes
}

// Base is a cached base of linked clones.
type Base struct {
	VM         ExpectedVM
	IsTemplate bool // false for one that a killed run left unconverted
}

// UpdateOp changes a finished VM in place. It makes no change that Diff does not list.
type UpdateOp struct {
	VM   ExpectedVM
	Diff diff.Diff
	Resources

	Deletes []Loss

	MayReboot   bool // if changes are pending afterwards
	RebootGroup int  // the VMs of one group reboot one at a time
}

// Losses are the disks that the spec removes, and the sources of those that it moves.
func (op *UpdateOp) Losses() []Loss { return slices.Concat(op.Deletes, op.Attachments.Deletes) }

// FinishOp goes on with a VM that an earlier run left half made.
type FinishOp struct {
	VM   ExpectedVM
	Diff diff.Diff
	Resources

	IsTemplate bool // it has been converted already
	// ConfigureClone is set for a copy that has not been started, and gets new first-boot data.
	ConfigureClone bool
	Deletes        []Loss // the first-boot data that such a copy has now
	OldDisks       []Loss // of a VM that is being rebuilt: deleted once the new guest is ready
}

// Losses are the first-boot drives that a half-made clone gets anew, and the disks that a rebuild replaced.
func (op *FinishOp) Losses() []Loss {
	return slices.Concat(op.Deletes, op.OldDisks, op.Attachments.Deletes)
}

// AdoptOp writes a marker and our tag. It expects the config to be unchanged.
type AdoptOp struct {
	VM          ExpectedVM
	Digest      string // of the config
	Marker      *marker.Marker
	Description string
	Tags        []string
	Then        Operation // brings the VM to its spec afterwards; nil where it matches
}

// Losses are those of the work that follows.
func (op *AdoptOp) Losses() []Loss {
	if op.Then == nil {
		return nil
	}
	return op.Then.Losses()
}

// RenameOp gives a VM another name, in Proxmox and in its marker.
type RenameOp struct {
	VM           ExpectedVM
	Name         string
	ReachesGuest bool // cloud-init will run again at the next start
}

// Losses is empty.
func (op *RenameOp) Losses() []Loss { return nil }

// DestroyOp stops and deletes a VM. It leaves the VM alone if that would delete anything beyond Deletes.
type DestroyOp struct {
	VM      ExpectedVM
	Options marker.Destroy
	Deletes []Loss
	// SeedPrefix is set for a half-made VM, whose run may have left its uploaded seed.
	SeedPrefix string
	// HAGroup is the group that pvefleet made for it, which goes too unless it has other VMs.
	HAGroup string
}

// Losses are its volumes, and all else that goes with it.
func (op *DestroyOp) Losses() []Loss { return op.Deletes }

// Check fails if deleting the VM would now lose something that the plan did not name.
func (op *DestroyOp) Check(g *inventory.Guest, dependents inventory.Dependents) error {
	if g.Facts.Protected {
		return proxmox.Decline("clear its protection, if it is to go", "%s has been protected since the plan", g)
	}
	return CheckLosses(g, destroyLosses(g, op.Options, dependents), op.Deletes)
}

// CheckLosses fails if something would be lost that the plan did not name.
func CheckLosses(g *inventory.Guest, losses, planned []Loss) error {
	for _, loss := range losses {
		if !slices.ContainsFunc(planned, loss.Is) {
			return proxmox.Decline("plan again", "%s is left alone: the plan did not name %s, which would be lost", g, loss)
		}
	}
	return nil
}

// PowerOp starts, shuts down, stops or reboots a VM.
type PowerOp struct {
	VM     ExpectedVM
	Action Action
}

// Losses is empty.
func (op *PowerOp) Losses() []Loss { return nil }

// MigrateOp moves a VM to another node of its cluster.
type MigrateOp struct {
	VM      ExpectedVM
	Target  string
	Timeout time.Duration // 0 for the default
}

// Losses is empty.
func (op *MigrateOp) Losses() []Loss { return nil }

// SnapshotOp takes a snapshot, rolls back to one, or deletes one.
type SnapshotOp struct {
	VM     ExpectedVM
	Action Action
	Name   string
}

// Losses names the deleted snapshot, or what a rollback undoes.
func (op *SnapshotOp) Losses() []Loss {
	switch op.Action {
	case Rollback:
		return []Loss{{Kind: LostChanges, Name: op.Name}}
	case DeleteSnapshot:
		return []Loss{{Kind: LostSnapshot, Name: op.Name}}
	default:
		return nil
	}
}

// FetchImageOp puts an image on a node ahead of need.
type FetchImageOp struct {
	Source *ImageSource
}

// Losses is empty.
func (op *FetchImageOp) Losses() []Loss { return nil }

// RemoveImageOp deletes a cached image file.
type RemoveImageOp struct {
	File inventory.File
}

// Losses names the file.
func (op *RemoveImageOp) Losses() []Loss { return []Loss{{Kind: LostVolume, Name: op.File.ID}} }
