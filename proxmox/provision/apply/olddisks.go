package apply

import (
	"context"
	"maps"
	"slices"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// deleteUnused deletes those of the volumes that the VM still has as unused disks. One that has been attached again
// since the plan is left alone.
func (j *job) deleteUnused(ctx context.Context, vm plan.ExpectedVM, volumes []plan.Loss) error {
	if len(volumes) == 0 {
		return nil
	}
	return j.editConfig(ctx, vm, func(g *inventory.Guest) (proxmox.Params, error) {
		var entries []string
		for _, volume := range volumes {
			if entry, unused := plan.UnusedEntryOf(g, volume.Name); unused {
				entries = append(entries, entry)
			}
		}
		if len(entries) > 0 {
			j.begin(StepDeleteDisks, "")
		}
		return deleteParams(entries), nil
	})
}

// dropOldDisks deletes the disks from before a rebuild.
func (j *job) dropOldDisks(ctx context.Context, vm plan.ExpectedVM, volumes []plan.Loss) error {
	if err := j.deleteUnused(ctx, vm, volumes); err != nil {
		return err
	}
	return j.editMarker(ctx, vm, func(g *inventory.Guest, mark *marker.Marker) error {
		j.forgetDeletedSystem(g, mark)
		return nil
	})
}

// forgetDeletedSystem takes the old system out of a marker once none of its disks is left.
func (j *job) forgetDeletedSystem(g *inventory.Guest, mark *marker.Marker) {
	isThere := func(volume string) bool {
		_, unused := plan.UnusedEntryOf(g, volume)
		return unused
	}
	mark.OtherSystems = sliceutil.Filter(mark.OtherSystems, isThere)
	if mark.Previous != nil {
		mark.Previous.Discard = sliceutil.Filter(mark.Previous.Discard, isThere) // a new disk may get a deleted one's name
	}
	if mark.Previous != nil && !slices.ContainsFunc(plan.OldVolumes(mark.Previous), isThere) {
		mark.Previous = nil
	}
	j.outcome.HasOldDisks = mark.Previous != nil
}

// undo takes a VM back to the system that its last rebuild replaced. Every step can be repeated, and the marker
// forgets the rebuild only in the last.
func (j *job) undo(ctx context.Context, op *plan.UndoOp) error {
	var restored *marker.Marker
	var isRestored bool
	err := j.editMarker(ctx, op.VM, func(g *inventory.Guest, mark *marker.Marker) error {
		if mark.Previous == nil {
			return proxmox.Decline("", "%s no longer has its old disks, and is left alone", g)
		}
		mark.Previous.Swapping = true
		mark.Previous.WasRunning = op.Start
		mark.Previous.Discard = plan.NewVolumes(g)
		restored = mark.Restored()
		restored.OtherSystems = sliceutil.AppendUnique(restored.OtherSystems, mark.Previous.Discard...)
		restored.ForgetVolumes(sliceutil.Map(op.Discards, func(loss plan.Loss) string { return loss.Name }))
		isRestored = len(restoreParams(g)) == 0 && len(g.Pending()) == 0
		return checkOldDisksExist(g)
	})
	if err != nil {
		return err
	}
	if !isRestored {
		if err := j.restoreDrives(ctx, op.VM); err != nil {
			return err
		}
	}
	if op.Start && !j.outcome.Running() {
		if err := j.power(ctx, op.VM, plan.Start, 0); err != nil {
			return err
		}
	}
	if err := j.deleteUnused(ctx, op.VM, op.Discards); err != nil {
		return err
	}
	restored.Undone = true
	if err := j.replaceMarker(ctx, op.VM, restored); err != nil {
		return err
	}
	j.outcome.SetMarker(restored)
	j.outcome.IPv4, j.outcome.IPv6 = nil, nil
	j.outcome.AddAddresses(restored.StaticAddresses())
	return nil
}

func checkOldDisksExist(g *inventory.Guest) error {
	present := slices.Collect(maps.Values(vmconfig.Volumes(g.Config)))
	for _, volume := range plan.OldVolumes(g.Marker.Previous) {
		if !slices.ContainsFunc(present, func(drive vmconfig.Drive) bool { return drive.Volume == volume }) {
			return proxmox.Decline("", "%s is left alone: its old disk %s has been deleted since the plan", g, volume)
		}
	}
	return nil
}

func (j *job) restoreDrives(ctx context.Context, vm plan.ExpectedVM) error {
	verify := j.host.verifier(vm)
	if err := j.stopForExchange(ctx, vm.Ref, plan.ShutdownTimeout(nil), verify); err != nil {
		return err
	}
	j.begin(StepConfigure, "old disks")
	err := j.editConfig(ctx, vm, func(g *inventory.Guest) (proxmox.Params, error) {
		return deleteParams(plan.UndoDetaches(g)), nil
	})
	if err != nil {
		return err
	}
	return j.editConfig(ctx, vm, func(g *inventory.Guest) (proxmox.Params, error) { return restoreParams(g), nil })
}

// restoreParams returns the write that gives a VM the parameters that it had before its rebuild.
func restoreParams(g *inventory.Guest) proxmox.Params {
	params := proxmox.Params{}
	var unset []string
	for name, old := range g.Marker.Previous.Config {
		now := g.Config[name]
		switch {
		case old == now:
		case old == "":
			unset = append(unset, name)
		case !vmconfig.IsCloudInitDrive(old):
			params[name] = old
		case !vmconfig.IsCloudInitDrive(now):
			params[name] = vmconfig.NewCloudInitDrive(old)
		}
	}
	slices.Sort(unset)
	maps.Copy(params, deleteParams(unset))
	return params
}
