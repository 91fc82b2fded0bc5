package apply

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// moveTimeout is long, since a disk of terabytes may have to cross a slow network.
const moveTimeout = 24 * time.Hour

// checkNoSnapshotHolds keeps an update from detaching a disk that a snapshot, taken since the plan, would not let go.
func (j *job) checkNoSnapshotHolds(ctx context.Context, op *plan.UpdateOp) error {
	if len(op.Deletes) == 0 {
		return nil
	}
	snapshots, err := j.host.lookup.SavedStates(ctx, op.VM.Ref)
	if err != nil {
		return err
	}
	if held := plan.HeldBySnapshot(snapshots, op.Deletes); held != "" {
		return proxmox.Decline("plan again", "%s", held)
	}
	return nil
}

// moveDisks comes before the config write, whose pending values would go on naming a volume that has been deleted.
// It returns the rest of the operation.
func (j *job) moveDisks(ctx context.Context, op *plan.UpdateOp) (*plan.UpdateOp, error) {
	if len(op.Diff.Moves) == 0 {
		return op, nil
	}
	rest := *op // screens are reading the plan's
	if op.Diff.Power == diff.PowerOff {
		if err := j.power(ctx, op.VM, plan.Shutdown, op.Diff.Spec.Timeouts.Shutdown); err != nil {
			return nil, err
		}
		rest.VM.Status = j.outcome.Status
	}
	err := j.editConfig(ctx, op.VM, func(g *inventory.Guest) (proxmox.Params, error) {
		return markerParams(g, diff.MarkerBeforeMoves(g, op.Diff.Moves), g.Description), nil
	})
	if err != nil {
		return nil, err
	}
	for _, move := range op.Diff.Moves {
		if move.Slot == "tpmstate0" {
			move.Format = op.TPMFormat
		}
		if err := j.moveDisk(ctx, op, move); err != nil {
			return nil, err
		}
		if err := j.deleteLeftSource(ctx, op, move); err != nil {
			return nil, err
		}
	}
	return &rest, nil
}

// moveDisk is one task, which deletes the source only once the config names the copy.
func (j *job) moveDisk(ctx context.Context, op *plan.UpdateOp, move diff.Move) error {
	j.begin(StepMoveDisk, move.Slot+" to "+move.Storage)
	h, timeout := j.host, moveTimeout
	if spec := op.Diff.Spec; spec.Written("timeouts.migrate") {
		timeout = spec.Timeouts.Migrate
	}
	send := func(ctx context.Context) (proxmox.UPID, error) {
		g, err := h.readExpected(ctx, op.VM)
		if err != nil {
			return "", err
		}
		now := vmconfig.Volumes(g.Config)[move.Slot]
		switch {
		case now.Volume != move.Source.Volume && now.Storage == move.Storage:
			return "", nil // a task whose end nobody saw has moved it
		case now.Volume != move.Source.Volume, slices.Contains(g.Pending(), move.Slot):
			return "", proxmox.Decline("plan again", "%s is left alone: its %s has changed since the plan", g, move.Slot)
		}
		params := proxmox.Params{"disk": move.Slot, "storage": move.Storage, "delete": "1", "digest": g.Config["digest"]}
		if move.Format != "" {
			params["format"] = move.Format
		}
		return h.client.MoveDisk(ctx, g.Ref, params)
	}
	return j.write(ctx, write{host: h, ref: op.VM.Ref, timeout: timeout, send: send})
}

// deleteLeftSource is for a move that could not free its source: its task succeeds all the same, and nothing names
// the volume any more. Listed as unused and in the marker, it can be deleted now or by a later run.
func (j *job) deleteLeftSource(ctx context.Context, op *plan.UpdateOp, move diff.Move) error {
	h, ref, source := j.host, op.VM.Ref, move.Source
	volumes, err := h.client.VolumesOf(ctx, ref.Node, source.Storage, ref.VMID)
	if err != nil {
		j.warn("cannot tell whether %s is gone: %v", source.Volume, err)
	}
	if !slices.ContainsFunc(volumes, func(volume proxmox.Volume) bool { return volume.ID == source.Volume }) {
		return nil
	}
	left := marker.Disk{Slot: move.Slot, Size: source.Size, Volume: source.Volume, Moved: true}
	err = j.editConfig(ctx, op.VM, func(g *inventory.Guest) (proxmox.Params, error) {
		if diff.UnusedVolumes(g)[source.Volume] != "" {
			return nil, nil
		}
		mark := g.Marker.Copy()
		mark.Detached = append(mark.Detached, left)
		params := markerParams(g, mark, g.Description)
		params[freeUnusedParameter(g)] = source.Volume
		return params, nil
	})
	if err != nil {
		return proxmox.Decline("on the node, remove it with: pvesm free "+source.Volume,
			"%s has moved, but Proxmox could not delete its old copy: %v", move.Slot, err)
	}
	return j.deleteDisks(ctx, op, []marker.Disk{left})
}

func freeUnusedParameter(g *inventory.Guest) string {
	for index := 0; ; index++ {
		if name := "unused" + strconv.Itoa(index); g.Config[name] == "" {
			return name
		}
	}
}

// deleteDisks deletes detached volumes, if the plan has named them.
func (j *job) deleteDisks(ctx context.Context, op *plan.UpdateOp, disks []marker.Disk) error {
	for _, disk := range disks {
		j.begin(StepDeleteDisk, disk.Slot)
		err := j.editConfig(ctx, op.VM, func(g *inventory.Guest) (proxmox.Params, error) {
			if diff.IsDetachPending(g, disk.Volume) {
				j.warn("%s is not deleted yet: the guest keeps it until a reboot; apply again after that", disk.Slot)
				return nil, nil
			}
			return deletionParams(g, disk, op.Deletes)
		})
		if err != nil {
			return fmt.Errorf("%s is not deleted: %w", disk.Volume, err)
		}
	}
	return nil
}

// deletionParams returns the write that frees a volume and takes it out of the marker, or nil if that is done.
func deletionParams(g *inventory.Guest, disk marker.Disk, planned []plan.Loss) (proxmox.Params, error) {
	mark := g.Marker.Copy()
	mark.Detached = sliceutil.Filter(mark.Detached, func(other marker.Disk) bool { return other.Volume != disk.Volume })
	parameter := diff.UnusedVolumes(g)[disk.Volume]
	switch {
	case slices.ContainsFunc(g.Facts.Drives, func(drive vmconfig.Drive) bool { return drive.Volume == disk.Volume }):
		return nil, proxmox.Decline("plan again", "it has been attached again")
	case len(mark.Detached) == len(g.Marker.Detached):
		return nil, nil
	}
	params := markerParams(g, mark, g.Description)
	if parameter == "" { // it was not the VM's own
		return params, nil
	}
	loss := plan.Loss{Kind: plan.LostVolume, Name: disk.Volume}
	if err := plan.CheckLosses(g, []plan.Loss{loss}, planned); err != nil {
		return nil, err
	}
	params["delete"] = parameter
	return params, nil
}
