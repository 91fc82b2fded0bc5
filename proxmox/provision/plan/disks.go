package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/vmconfig"
)

// fillContent tells the guest that a disk which it is to mount is new, so that it need not read all of it to be
// sure. That holds only for a seed that is made together with the disk.
func (f *filler) fillContent(ctx context.Context, disk *model.Disk, newSeed bool) {
	if disk.Mount == "" || disk.Volume != "" || disk.Image.Kind != catalogue.None || disk.Content != model.ContentUnknown {
		return
	}
	storage, _ := f.lookup.Storage(ctx, f.node, disk.Storage)
	switch {
	case newSeed && storage.Thick():
		disk.Content = model.ContentLeftovers
	case newSeed:
		disk.Content = model.ContentZeros
	case storage.Thick():
		f.note("%s may hold what earlier volumes left on %s, and a rebuild would then not format it; "+
			"make its filesystem in the guest first", disk.Slot, storage.ID)
	}
}

// postponedByRebuild takes out of a rebuild's changes those that only a finished VM gets, and says so.
func postponedByRebuild(item *Item, d diff.Diff, g *inventory.Guest) {
	isPostponed := func(change diff.Change) bool {
		isMove := slices.ContainsFunc(d.Moves, func(move diff.Move) bool {
			madeAnew := move.Key == "disk" || move.Slot == g.Marker.Seed ||
				item.Action == Replace && strings.HasPrefix(move.Key, "extra_disks")
			return !madeAnew && (change.Key == move.Key+".storage" || change.Key == move.Key+".format")
		})
		return isMove || strings.HasSuffix(change.Key, ".remove")
	}
	if postponed := sliceutil.Filter(item.Changes, isPostponed); len(postponed) > 0 {
		item.Notes = append(item.Notes, "left for the next apply: "+diff.Labels(postponed))
		item.Changes = slices.DeleteFunc(slices.Clone(item.Changes), isPostponed)
	}
}

// planDiskDeletions lists the volumes that an update deletes. It skips the item if one of them cannot go.
func (c checker) planDiskDeletions(ctx context.Context, g *inventory.Guest, op *UpdateOp, item *Item) {
	op.Deletes = slices.Concat(c.planMoves(ctx, g, op.Diff.Moves), c.planRemovals(g, op.Diff))
	if len(op.Deletes)+len(op.Diff.Moves)+len(op.Diff.Removals) == 0 {
		return
	}
	c.requireOnVM("VM.Config.Disk", "moving or removing a disk")
	obstacles := []string{moveObstacle(g, op.Diff), c.snapshotObstacle(ctx, g, op.Deletes)}
	if g.Facts.Protected && len(op.Diff.Removals) > 0 {
		obstacles = append(obstacles, "it is protected, so no disk can be removed; apply protection = false first")
	}
	if g.Template {
		obstacles = append(obstacles, c.linkedCloneObstacle(ctx, op.Deletes))
	}
	if obstacle, found := sliceutil.Find(obstacles, func(text string) bool { return text != "" }); found {
		item.Skipped = obstacle
	}
}

func (c checker) planMoves(ctx context.Context, g *inventory.Guest, moves []diff.Move) (losses []Loss) {
	for _, move := range moves {
		source := move.Source
		losses = append(losses, Loss{
			Kind: LostVolume, Name: source.Volume, Slot: move.Slot, Size: source.Size,
			Role: "the old copy, once it is on " + move.Storage,
		})
		// Without an answer, the storage's own limit has to do: a move that finds no room changes nothing.
		volume, _ := c.lookup.Volume(ctx, g.Node, source.Volume)
		c.space = append(c.space, spaceUse{storage: move.Storage, size: source.Size, written: volume.Used})
		if move.Key == "disk" && g.Marker.BaseVMID != 0 {
			c.note("%s becomes a full copy, which shares nothing with its base", move.Slot)
		}
	}
	return losses
}

func (c checker) planRemovals(g *inventory.Guest, d diff.Diff) (losses []Loss) {
	for _, disk := range d.Removals {
		if !ownsVolume(g.VMID, disk.Volume) {
			c.note("%s is only detached: %s is not this VM's own", disk.Slot, disk.Volume)
			continue
		}
		role := strings.TrimSpace("the disk " + disk.Name)
		if disk.Moved {
			role = "the old copy"
		}
		c.require("/storage/"+proxmox.StorageOf(disk.Volume), "Datastore.AllocateSpace", "deleting a disk")
		losses = append(losses, Loss{Kind: LostVolume, Name: disk.Volume, Slot: disk.Slot, Size: disk.Size, Role: role})
	}
	return losses
}

// moveObstacle says why a disk cannot be moved now, or returns "".
func moveObstacle(g *inventory.Guest, d diff.Diff) string {
	runs := g.Running() && d.Power != diff.PowerOff
	for _, move := range d.Moves {
		switch {
		case !ownsVolume(g.VMID, move.Source.Volume):
			return fmt.Sprintf("moving %s would delete %s, which is not this VM's own; move it in Proxmox",
				move.Slot, move.Source.Volume)
		case runs && move.NeedsStoppedVM():
			return fmt.Sprintf("%s cannot move while the VM runs; first run: pvefleet shutdown %s", move.Slot, g.Name)
		case runs && slices.Contains(g.Pending(), move.Slot):
			return fmt.Sprintf("%s cannot move while a change to it is pending; first run: pvefleet reboot %s",
				move.Slot, g.Name)
		}
	}
	return ""
}

// snapshotObstacle names a snapshot that holds one of the volumes, since Proxmox frees no such volume.
func (c checker) snapshotObstacle(ctx context.Context, g *inventory.Guest, losses []Loss) string {
	snapshots, err := c.lookup.SavedStates(ctx, g.Ref)
	if err != nil {
		return "cannot read its snapshots: " + proxmox.Explain(err)
	}
	return HeldBySnapshot(snapshots, losses)
}

// HeldBySnapshot says which snapshots keep one of the volumes from being deleted, or returns "".
func HeldBySnapshot(snapshots []inventory.SavedState, losses []Loss) string {
	for _, loss := range losses {
		if holders := snapshotsHolding(snapshots, loss.Name); len(holders) > 0 {
			return fmt.Sprintf("%s can be neither moved nor removed while snapshot %s holds it; delete the snapshot first",
				loss.Slot, textutil.List(holders))
		}
	}
	return ""
}

// snapshotsHolding names the snapshots that cover a volume.
func snapshotsHolding(snapshots []inventory.SavedState, volume string) (names []string) {
	for _, snapshot := range snapshots {
		if hasVolume(snapshot.Config, volume) {
			names = append(names, snapshot.Name)
		}
	}
	return names
}

func hasVolume(config proxmox.Config, volume string) bool {
	for _, drive := range vmconfig.Volumes(config) {
		if drive.Volume == volume {
			return true
		}
	}
	return false
}

// linkedCloneObstacle is for a template. Where its clones need its disk, their volumes are named after it.
func (c checker) linkedCloneObstacle(ctx context.Context, losses []Loss) string {
	for _, loss := range losses {
		volumes, err := c.lookup.Volumes(ctx, c.node, proxmox.StorageOf(loss.Name), "images")
		if err != nil {
			return "cannot tell whether it has linked clones: " + proxmox.Explain(err)
		}
		for _, volume := range volumes {
			if strings.HasPrefix(volume.ID, loss.Name+"/") {
				return fmt.Sprintf("%s can be neither moved nor removed while VM %d is linked to it", loss.Slot, volume.VMID)
			}
		}
	}
	return ""
}
