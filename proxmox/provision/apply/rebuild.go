package apply

import (
	"context"
	"maps"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// rebuilding is the exchange of one VM's system.
//
// Before anything changes, the marker records how to go back, and it says that the disks are being exchanged until
// they all are. So whenever the run is killed, the VM and its old disks are there, and the next plan knows it.
type rebuilding struct {
	*newVM // of the new system
	op     *plan.RebuildOp
	marker *marker.Marker    // the operation's, with what only the run can know
	linked map[string]string // the volume that is ready for each linked slot

	bakedSource proxmox.Ref // the base of a baked system
}

// rebuild gives a VM a new system, and deletes the old one once the new guest is ready.
func (j *job) rebuild(ctx context.Context, op *plan.RebuildOp) (err error) {
	if _, failed := j.run.failedRebuilds.Load(op.Group); failed && op.Group != 0 {
		j.outcome.Acted = false
		return proxmox.Decline("run again once that one has succeeded", "held back, since another VM's rebuild failed")
	}
	defer func() {
		if err != nil {
			j.run.failedRebuilds.Store(op.Group, true)
		}
	}()
	rebuilt := op.VM
	rebuilt.Instance, rebuilt.Status = op.Marker.Instance, "stopped"
	rebuilt.Baked = op.Marker.Baked
	r := &rebuilding{
		newVM: j.newVM(op.Diff.Spec, rebuilt, op.Resources, []string{op.VM.Host}),
		op:    op, marker: op.Marker.Copy(), linked: map[string]string{},
	}
	r.oldDisks = op.OldDisks
	defer r.removeOwnSeedAfterFailure()
	if err := r.prepare(ctx); err != nil {
		return err
	}
	if err := r.exchange(ctx); err != nil {
		return j.withUndoAdvice(err)
	}
	return j.withUndoAdvice(r.bootNewSystem(ctx))
}

// withUndoAdvice adds the way back to a failure that came after the old system was stopped.
func (j *job) withUndoAdvice(err error) error {
	name := j.outcome.Name
	advice := "its old disks are kept: rebuild it again, or go back with: pvefleet rebuild " + name + " --undo"
	if fix := proxmox.FixOf(err); fix != "" && j.outcome.Boot != inventory.BootFailed {
		advice = fix + "; " + advice
	}
	return withAdvice(err, advice)
}

// prepare gets all that the new system needs to the node, while the old one still runs.
func (r *rebuilding) prepare(ctx context.Context) (err error) {
	j := r.job
	for _, helper := range r.op.Helpers {
		if err := j.deleteHelper(ctx, helper); err != nil {
			return err
		}
	}
	if r.op.Bake != nil {
		if err := r.prepareBakedBase(ctx); err != nil {
			return err
		}
	}
	r.imports, err = j.fetchImages(ctx, r.resources.Images)
	if err != nil {
		return err
	}
	if err := r.checkImagesFit(ctx); err != nil {
		return err
	}
	for _, drive := range r.op.Swap.Drives {
		switch {
		case drive.IsSeed:
			r.imports[drive.Slot], err = r.uploadSeed(ctx)
		case drive.CopyOf != "":
			r.imports[drive.Slot], err = drive.CopyOf, j.host.verify(ctx, *r.op.Source)
		}
		if err != nil {
			return err
		}
	}
	if err := r.recordPrevious(ctx); err != nil {
		return err
	}
	return r.stageLinkedDisks(ctx)
}

// prepareBakedBase finds or bakes the base, which takes the place of the boot disk's image.
func (r *rebuilding) prepareBakedBase(ctx context.Context) (err error) {
	r.resources.Images = maps.Clone(r.resources.Images)
	delete(r.resources.Images, r.spec.Disk.Slot.String())
	r.bakedSource, err = r.bakedBase(ctx, r.op.Bake)
	if !r.op.Bake.FullCopy {
		r.marker.BaseVMID = r.bakedSource.VMID
	}
	return err
}

// checkImagesFit is for a download, whose size is known only now.
func (r *rebuilding) checkImagesFit(ctx context.Context) error {
	for i, disk := range r.spec.Disks() {
		if source := r.resources.Images[disk.Slot.String()]; source != nil {
			image, _ := r.job.fetchImage(ctx, source) // it has just been fetched
			if _, err := plan.SizeForImage(r.spec, i, image.size); err != nil {
				return err
			}
		}
	}
	return nil
}

// recordPrevious writes into the old system's marker how to go back to it.
func (r *rebuilding) recordPrevious(ctx context.Context) error {
	return r.job.editMarker(ctx, r.op.VM, func(g *inventory.Guest, mark *marker.Marker) error {
		mark.Previous = r.marker.Previous.Copy()
		mark.Previous.Swapping = true
		return r.op.Swap.Check(g)
	})
}

// exchange stops the old system, and puts the new drives and the new marker in its place.
func (r *rebuilding) exchange(ctx context.Context) error {
	j, swap := r.job, r.op.Swap
	verify := func(ctx context.Context) error {
		g, err := j.host.readExpected(ctx, r.op.VM)
		if err != nil {
			return err
		}
		return swap.Check(g)
	}
	if err := j.stopForExchange(ctx, r.op.VM.Ref, plan.ShutdownTimeout(r.spec), verify); err != nil {
		return err
	}
	j.stoppedForBake = nil // from here on it is off for the rebuild, which can be undone
	isOld := func(g *inventory.Guest, name string) bool {
		volume, isDrive := swap.Before[name]
		return g.Config[name] != "" && (!isDrive || vmconfig.VolumeOf(g.Config[name]) == volume)
	}
	err := j.editConfig(ctx, r.op.VM, func(g *inventory.Guest) (proxmox.Params, error) {
		return deleteParams(sliceutil.Filter(swap.Detach, func(name string) bool { return isOld(g, name) })), nil
	})
	if err != nil {
		return err
	}
	err = j.limits().copies.Do(ctx, func() error {
		j.begin(StepCreate, "new disks")
		return j.editConfig(ctx, r.op.VM, func(g *inventory.Guest) (proxmox.Params, error) {
			params := maps.Clone(swap.Set)
			for _, drive := range swap.Drives {
				if g.Config[drive.Slot] == "" || isOld(g, drive.Slot) { // else a write whose reply was lost has made it
					params[drive.Slot] = r.driveValue(drive)
				}
			}
			return params, nil
		})
	})
	if err != nil {
		return err
	}
	r.marker.Previous.Staging = nil
	return j.replaceMarker(ctx, r.op.VM, r.marker)
}

func (r *rebuilding) driveValue(drive plan.NewDrive) string {
	switch {
	case drive.LinkedTo != "":
		return vmconfig.WithVolume(drive.Value, r.linked[drive.Slot])
	case r.imports[drive.Slot] != "":
		return vmconfig.WithImport(drive.Value, r.imports[drive.Slot])
	default:
		return drive.Value
	}
}

func (r *rebuilding) bootNewSystem(ctx context.Context) error {
	j := r.job
	j.outcome.SetMarker(r.marker)
	j.outcome.IPv4, j.outcome.IPv6 = nil, nil
	j.outcome.AddAddresses(r.marker.StaticAddresses())
	if err := j.deleteUnused(ctx, r.vm, r.op.Discards); err != nil {
		return err
	}
	done, err := j.configure(ctx, plannedConfiguration(r.vm, &r.op.Diff, r.imports, r.resources))
	if err != nil {
		return err
	}
	r.resizes = done.Resizes
	return r.finish(ctx)
}

// deleteParams returns the write that removes parameters, or nil for none.
func deleteParams(names []string) proxmox.Params {
	if len(names) == 0 {
		return nil
	}
	return proxmox.Params{"delete": strings.Join(names, ",")}
}
