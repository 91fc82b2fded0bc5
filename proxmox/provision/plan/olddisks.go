package plan

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/vmconfig"
)

// hasWorkingSystem reports whether the VM's present system is one that a later rebuild could go back to.
func hasWorkingSystem(g *inventory.Guest) bool {
	return g.Marker.Done && !isSwapping(g) && !hasFailedBoot(g)
}

// shouldRun reports whether the VM is running, or was until a rebuild or an undo that did not end well stopped it.
func shouldRun(g *inventory.Guest) bool {
	return g.Running() || g.Marker.Previous != nil && !hasWorkingSystem(g) && g.Marker.Previous.WasRunning
}

// OldVolumes lists the volumes of the system that a rebuild replaces. Proxmox's cloud-init drive is not among them:
// it is deleted as it is detached, and made again by an undo.
func OldVolumes(previous *marker.Previous) (volumes []string) {
	for _, drive := range vmconfig.Volumes(previous.Config) {
		if !drive.CloudInit {
			volumes = append(volumes, drive.Volume)
		}
	}
	slices.Sort(volumes)
	return volumes
}

// discardedVolumes lists what earlier rebuilds made or kept, and is of no use once next is the system to go back to.
func discardedVolumes(g *inventory.Guest, next *marker.Previous) []string {
	earlier := g.Marker.Previous
	if earlier == nil {
		return nil
	}
	volumes := slices.Concat(earlier.Discard, OldVolumes(earlier))
	for _, config := range []proxmox.Config{g.Config, g.Current} {
		for name, drive := range vmconfig.Volumes(config) {
			_, exchanged := earlier.Config[name]
			if !drive.CloudInit && (exchanged && !hasWorkingSystem(g) || slices.Contains(earlier.Staging, name)) {
				volumes = append(volumes, drive.Volume)
			}
		}
	}
	kept := OldVolumes(next)
	volumes = sliceutil.Filter(lossesOf(g, volumes).names(), func(volume string) bool {
		return !slices.Contains(kept, volume)
	})
	return slices.DeleteFunc(volumes, func(volume string) bool { return isAttachedElsewhere(g, volume, next) })
}

// isAttachedElsewhere reports whether someone has put a volume into a slot that no rebuild touches. It is then in use.
func isAttachedElsewhere(g *inventory.Guest, volume string, previous *marker.Previous) bool {
	return slices.ContainsFunc(g.Facts.Drives, func(drive vmconfig.Drive) bool {
		_, exchanged := previous.Config[drive.Slot.String()]
		return drive.Volume == volume && !exchanged
	})
}

// otherSystems adds volumes to those that the marker lists, and leaves out any that the VM no longer has.
func otherSystems(g *inventory.Guest, volumes []string) []string {
	return lossesOf(g, slices.Concat(g.Marker.OtherSystems, volumes)).names()
}

type volumeList []Loss

// lossesOf picks, of the volumes that a VM owns, those with the given ids.
func lossesOf(g *inventory.Guest, volumes []string) volumeList {
	return sliceutil.Filter(volumeLosses(g), func(loss Loss) bool { return slices.Contains(volumes, loss.Name) })
}

func (list volumeList) names() []string {
	return sliceutil.Map(list, func(loss Loss) string { return loss.Name })
}

// oldDisks lists the detached disks that a rebuild has yet to delete.
func oldDisks(g *inventory.Guest) []Loss {
	previous := g.Marker.Previous
	if previous == nil {
		return nil
	}
	sizes := map[string]vmconfig.Drive{}
	for _, drive := range vmconfig.Volumes(previous.Config) {
		sizes[drive.Volume] = drive
	}
	var old []Loss
	for _, loss := range lossesOf(g, slices.Concat(OldVolumes(previous), previous.Discard)) {
		if _, unused := UnusedEntryOf(g, loss.Name); unused {
			loss.Size, loss.Role = sizes[loss.Name].Size, "from before the rebuild"
			old = append(old, loss)
		}
	}
	return old
}

func isOfOldSystem(g *inventory.Guest, loss Loss) bool {
	return slices.Contains(OldVolumes(g.Marker.Previous), loss.Name)
}

// UnusedEntryOf finds the unusedN that lists a detached volume.
func UnusedEntryOf(g *inventory.Guest, volume string) (entry string, found bool) {
	entry, found = diff.UnusedVolumes(g)[volume]
	return entry, found
}

// deletable leaves out the volumes that Proxmox would refuse to delete, and says why those stay.
func (h *host) deletable(ctx context.Context, g *inventory.Guest, losses []Loss) (_ []Loss, why string, err error) {
	if len(losses) == 0 {
		return nil, "", nil
	}
	if g.Facts.Protected {
		return nil, "the VM is protected", nil
	}
	snapshots, err := h.lookup.SavedStates(ctx, g.Ref)
	var free []Loss
	var holders []string
	for _, loss := range losses {
		names := snapshotsHolding(snapshots, loss.Name)
		holders = sliceutil.AppendUnique(holders, names...)
		if len(names) == 0 {
			free = append(free, loss)
		}
	}
	if len(holders) > 0 {
		why = "snapshot " + textutil.List(holders) + " needs them"
	}
	return free, why, err
}

// listRebuildLosses names the volumes that the rebuild deletes, and notes those that have to stay.
func (t target) listRebuildLosses(ctx context.Context, g *inventory.Guest, op *RebuildOp) {
	previous := op.Marker.Previous
	discards := lossesOf(g, previous.Discard)
	all, why, err := t.deletable(ctx, g, slices.Concat(lossesOf(g, OldVolumes(previous)), discards))
	if t.readFailed("the snapshots", err) {
		return
	}
	// An undo needs all of the old system, so a part of it is never deleted alone.
	isHeld := slices.ContainsFunc(lossesOf(g, OldVolumes(previous)), func(old Loss) bool {
		return !slices.ContainsFunc(all, old.Is)
	})
	for _, loss := range all {
		if slices.ContainsFunc(discards, loss.Is) {
			loss.Role = "left by an earlier rebuild"
		}
		if kept, found := sliceutil.Find(oldDisks(g), loss.Is); found && isOfOldSystem(g, loss) {
			loss.Size, loss.Role = kept.Size, "of its original system, which the last rebuild kept"
		}
		switch {
		case slices.ContainsFunc(discards, loss.Is):
			op.Discards = append(op.Discards, loss)
		case isHeld:
		case !cloudinit.Expected(op.Diff.Spec):
			why = "nothing tells when the new system is ready"
		case op.Diff.Spec.Started:
			op.OldDisks = append(op.OldDisks, loss)
		default:
			why = "the new system is not started"
		}
	}
	for _, slot := range op.Swap.Detach {
		if drive, _ := g.Drive(slot); drive.CloudInit {
			op.Discards = append(op.Discards, lossesOf(g, []string{drive.Volume})...)
		}
	}
	if why != "" {
		t.note("its old disks stay as unused disks, since %s", why)
	}
	if len(op.OldDisks) > 0 {
		t.note("its old disks are deleted once it is ready; if the first boot fails they stay, and the rebuild can be undone")
	}
	if g.Running() {
		t.note("it is shut down first; its power is cut if that takes more than %s",
			units.FormatDuration(ShutdownTimeout(op.Diff.Spec)))
	} else if op.Diff.Spec.Started {
		t.note("it is stopped now, and will be started")
	}
}

// oldDisksToDelete is for a rebuild that an earlier run left unfinished.
func (t target) oldDisksToDelete(ctx context.Context, g *inventory.Guest, spec *model.VM) []Loss {
	if !spec.Started {
		return nil
	}
	losses, why, err := t.deletable(ctx, g, oldDisks(g))
	if t.readFailed("the snapshots", err) || why != "" {
		return nil
	}
	return losses
}

// ShutdownTimeout is how long a guest gets to shut down before its disks are exchanged. spec may be nil.
func ShutdownTimeout(spec *model.VM) time.Duration {
	if spec != nil && spec.Written("timeouts.shutdown") {
		return spec.Timeouts.Shutdown
	}
	return 3 * time.Minute
}

// ForUndo plans to take the selected VMs back to the systems that their last rebuilds replaced.
func ForUndo(
	ctx context.Context, selection inventory.Selection, selected *inventory.Selected, lookups inventory.Lookups,
) *Plan {
	return forRebuilt(Undo, selection, selected, lookups, func(h *host, g *inventory.Guest, item *Item) error {
		previous := g.Marker.Previous
		if present := lossesOf(g, OldVolumes(previous)).names(); len(present) < len(OldVolumes(previous)) {
			return proxmox.Decline("", "its old disks have been deleted since the rebuild")
		}
		for _, volume := range OldVolumes(previous) {
			if isAttachedElsewhere(g, volume, previous) {
				return proxmox.Decline("detach it in Proxmox first", "its old disk %s is attached to another slot", volume)
			}
		}
		if g.Facts.Protected && len(UndoDetaches(g)) > 0 {
			return proxmox.Decline("apply protection = false first", "it is protected, so its drives cannot be detached")
		}
		discards, why, err := h.deletable(ctx, g, lossesOf(g, NewVolumes(g)))
		if why != "" {
			item.Notes = append(item.Notes, "its new disks stay as unused disks, since "+why)
		}
		for _, slot := range UndoDetaches(g) {
			if drive, _ := g.Drive(slot); drive.CloudInit {
				discards = append(discards, lossesOf(g, []string{drive.Volume})...)
			}
		}
		item.Reason = "it goes back to the system that it had before the rebuild"
		if old := previous.Marker.StaticAddresses(); len(old) > 0 && !slices.Equal(old, g.Marker.StaticAddresses()) {
			item.Reason += ", and to " + textutil.List(sliceutil.Map(old, netip.Addr.String))
		}
		item.setOp(&UndoOp{VM: Expect(g), Discards: discards, Start: shouldRun(g)})
		return err
	})
}

// NewVolumes lists the volumes that a VM's last rebuild made, and its undo would leave unused.
func NewVolumes(g *inventory.Guest) []string {
	undone := *g
	undone.Marker = g.Marker.Copy()
	undone.Marker.Previous.Swapping = true
	return discardedVolumes(&undone, g.Marker.Previous)
}

// UndoDetaches lists the drives that an undo has to detach before it can put the old ones back.
func UndoDetaches(g *inventory.Guest) (slots []string) {
	for name, drive := range vmconfig.Volumes(g.Config) {
		old, exchanged := g.Marker.Previous.Config[name]
		canBeOverwritten := old != "" && !drive.CloudInit && !vmconfig.IsCloudInitDrive(old)
		if exchanged && vmconfig.VolumeOf(old) != drive.Volume && !canBeOverwritten {
			slots = append(slots, name)
		}
	}
	slices.Sort(slots)
	return slots
}

// ForDroppingOldDisks plans to delete the old disks that the selected VMs' rebuilds have kept.
func ForDroppingOldDisks(
	ctx context.Context, selection inventory.Selection, selected *inventory.Selected, lookups inventory.Lookups,
) *Plan {
	return forRebuilt(DropOldDisks, selection, selected, lookups, func(h *host, g *inventory.Guest, item *Item) error {
		if isSwapping(g) {
			return proxmox.Decline("rebuild it again, or use --undo", "its rebuild was interrupted")
		}
		deletes, why, err := h.deletable(ctx, g, oldDisks(g))
		if why != "" {
			return proxmox.Decline("", "its old disks cannot be deleted, since %s", why)
		}
		item.Reason = "its rebuild can then no longer be undone"
		item.setOp(&DropOldDisksOp{VM: Expect(g), Deletes: deletes})
		return err
	})
}

// forRebuilt makes a plan in which decide handles each selected VM that still has its old disks.
func forRebuilt(
	action Action, selection inventory.Selection, selected *inventory.Selected, lookups inventory.Lookups,
	decide func(*host, *inventory.Guest, *Item) error,
) *Plan {
	hosts := hostsByName(selected.Snapshot, lookups)
	return forEach(selection, selected, func(g *inventory.Guest) Item {
		h, item := hosts[g.Host], Item{VM: g.VM(), Action: action}
		switch {
		case !g.Ours():
			item.Action, item.Reason = Conflict, fmt.Sprintf("%s is %s, and is left alone", g, g.Owner())
		case g.Marker.Previous == nil && action == Undo && len(selection.Names) > 0 && !g.Marker.Undone:
			item.Skipped = "it has no disks from before a rebuild; they are deleted once the new system is ready"
		case g.Marker.Previous == nil:
			item.Action, item.Reason = Keep, "it has no disks from before a rebuild"
		case g.Lock != "":
			item.Skipped = lockedReason(g)
		default:
			item.Skipped = h.forbids(g, "VM.PowerMgmt", "VM.Config.Disk", "VM.Config.Options")
			if err := decide(h, g, &item); err != nil {
				item.Skipped = proxmox.Explain(err)
			}
		}
		item.makePrintable()
		return item
	})
}
