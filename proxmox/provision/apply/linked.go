package apply

import (
	"context"
	"strconv"

	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// stageLinkedDisks gives the VM its linked disk as an unused one. Proxmox makes such a disk only by cloning a whole
// template, so it comes from a temporary clone.
func (r *rebuilding) stageLinkedDisks(ctx context.Context) error {
	drive := r.op.Swap.Drives[0] // only the boot disk can be linked
	if drive.LinkedTo == "" {
		return nil
	}
	j, entry := r.job, r.marker.Previous.Staging[0]
	source, err := r.linkSource(ctx)
	if err != nil {
		return err
	}
	helper, err := r.makeHelper(ctx, source)
	if err != nil {
		return err
	}
	isStaged := func(ctx context.Context) bool {
		r.linked[drive.Slot] = vmconfig.VolumeOf(j.host.read(ctx, r.op.VM.Ref).Config[entry])
		return r.linked[drive.Slot] != ""
	}
	params := proxmox.Params{"disk": drive.LinkedTo, "target-vmid": strconv.Itoa(r.op.VM.Ref.VMID), "target-disk": entry}
	err = j.write(ctx, write{
		host: j.host, ref: helper.Ref, tookEffect: isStaged,
		send: func(ctx context.Context) (proxmox.UPID, error) {
			return j.host.client.MoveDisk(ctx, helper.Ref, params)
		},
	})
	if err == nil {
		var g *inventory.Guest
		if g, err = j.host.readExpected(ctx, r.op.VM); err == nil {
			r.linked[drive.Slot] = vmconfig.VolumeOf(g.Config[entry])
		}
	}
	if removal := j.deleteOwnVM(ctx, helper); err == nil {
		err = removal
	}
	return err
}

func (r *rebuilding) linkSource(ctx context.Context) (proxmox.Ref, error) {
	if r.op.Source != nil {
		return r.op.Source.Ref, r.job.host.verify(ctx, *r.op.Source)
	}
	if r.op.Bake != nil {
		return r.bakedSource, nil
	}
	base, err := r.findOrMakeBase(ctx, r.op.Base, r.op.TagAfterCreate)
	r.marker.BaseVMID = base.VMID
	return base, err
}

// makeHelper makes the temporary clone. Its marker puts it in the fleet, as a VM that holds only disks to delete.
func (r *rebuilding) makeHelper(ctx context.Context, source proxmox.Ref) (plan.ExpectedVM, error) {
	j, spec := r.job, r.spec
	mark := marker.Marker{
		Fleet: spec.Fleet, Name: plan.HelperName(spec), Instance: marker.NewInstance(), Made: marker.Linked,
		Done: true, Deleted: true, Destroy: marker.Destroy{Stop: true},
	}
	params := proxmox.Params{"full": "0", "name": mark.Name}
	if bake := r.op.Bake; bake != nil && bake.FullCopy {
		copyWhole(params, spec)
	}
	if r.op.VM.Pool != "" {
		params["pool"] = r.op.VM.Pool
	}
	if source.Node != spec.Node {
		params["target"] = spec.Node
	}
	send := func(ctx context.Context, ref proxmox.Ref) (proxmox.UPID, error) {
		mark.VMID = ref.VMID
		params["newid"] = strconv.Itoa(ref.VMID)
		params["description"] = mark.Describe("A temporary clone, for the rebuild of " + spec.Name + ".")
		return j.host.client.Clone(ctx, source, params)
	}
	helper := plan.ExpectedVM{
		Host: spec.Host, Ref: proxmox.Ref{Node: spec.Node}, Instance: mark.Instance, Fleet: mark.Fleet, Status: "stopped",
	}
	lock := j.run.lock(lockKey{cloneSource: inventory.GuestKey{Cluster: j.host.Cluster, VMID: source.VMID}})
	err := lock.Do(ctx, func() (err error) {
		j.begin(StepClone, "")
		helper.Ref.VMID, err = j.claim(ctx, claim{
			ref: helper.Ref, instance: mark.Instance, timeout: spec.Timeouts.Clone,
			send: send, source: source, retries: spec.Clone.Retries,
		})
		return err
	})
	if err != nil {
		return helper, err
	}
	return helper, j.unprotectHelper(ctx, helper)
}

// unprotectHelper removes the protection that a clone has from its source, and gives it our tag.
func (j *job) unprotectHelper(ctx context.Context, helper plan.ExpectedVM) error {
	return j.editConfig(ctx, helper, func(g *inventory.Guest) (proxmox.Params, error) {
		if !g.Facts.Protected && g.Tagged() {
			return nil, nil
		}
		return proxmox.Params{"protection": "0", "tags": vmconfig.TagsParam(g.Tags...)}, nil
	})
}

// deleteHelper removes a temporary clone that a killed run left.
func (j *job) deleteHelper(ctx context.Context, helper *plan.DestroyOp) error {
	if err := j.unprotectHelper(ctx, helper.VM); err != nil {
		return err
	}
	return j.deleteVM(ctx, helper)
}
