package apply

import (
	"context"
	"errors"
	"maps"

	"pvefleet/proxmox"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// creation is the making of one VM.
type creation struct {
	*newVM
	op     *plan.CreateOp
	marker *marker.Marker // the operation's, with what only the run can know
}

// create takes a new VM from nothing to its first boot.
func (j *job) create(ctx context.Context, op *plan.CreateOp) error {
	expected := plan.ExpectedVM{
		Host: op.Spec.Host, Ref: proxmox.Ref{Node: op.Spec.Node, VMID: op.VMID},
		Instance: op.Marker.Instance, Fleet: op.Marker.Fleet, Status: "stopped", Pool: op.Spec.Pool,
		Baked: op.Marker.Baked,
	}
	c := &creation{newVM: j.newVM(op.Spec, expected, op.Resources, op.AllowedHosts), op: op, marker: op.Marker.Copy()}
	defer c.removeOwnSeedAfterFailure()
	source, err := c.prepare(ctx)
	if err != nil {
		return err
	}
	if op.Replaces != nil { // as late as can be: all that the new VM needs is on the node
		if err := j.deleteVM(ctx, op.Replaces); err != nil {
			return err
		}
		j.outcome.Status = ""
		j.stoppedForBake = nil
	}
	if err := c.createOrClone(ctx, source); err != nil {
		return c.explainFailure(ctx, err)
	}
	j.outcome.Status, j.outcome.Unfinished = "stopped", true

	c.mayStart = c.duplicateCheck(ctx)
	err = c.configureAndFinish(ctx, source)
	if duplicate, found := errors.AsType[duplicateError](c.mayStart()); found {
		return c.giveWay(ctx, duplicate)
	}
	return err
}

// prepare gets the images and the seed to the node. It returns the VM to clone, if the new one is a clone.
func (c *creation) prepare(ctx context.Context) (source *proxmox.Ref, err error) {
	if err := c.fetchImages(ctx); err != nil {
		return nil, err
	}
	switch spec := c.spec; {
	case c.op.Source != nil:
		return &c.op.Source.Ref, nil
	case c.op.Bake != nil:
		base, err := c.bakedBase(ctx, c.op.Bake)
		if !c.op.Bake.FullCopy {
			c.marker.BaseVMID = base.VMID
		}
		return &base, c.asLostAddress(err)
	case spec.LinkedClone:
		base, err := c.findOrMakeBase(ctx, c.op.Base, c.op.TagAfterCreate)
		c.marker.BaseVMID = base.VMID
		return &base, err
	case spec.HasSeed():
		c.imports[spec.CloudInit.Slot.String()], err = c.uploadSeed(ctx)
	}
	return nil, err
}

// fetchImages also notes the disks that are to be larger than their images.
func (c *creation) fetchImages(ctx context.Context) error {
	for _, drive := range c.spec.CDROMs() {
		if source := c.resources.Images[drive.Slot.String()]; source != nil {
			if _, err := c.job.fetchImage(ctx, source); err != nil {
				return err
			}
		}
	}
	for i, disk := range c.spec.Disks() {
		slot := disk.Slot.String()
		source := c.resources.Images[slot]
		if source == nil || i == 0 && c.op.Bake != nil { // only a bake needs that image
			continue
		}
		image, err := c.job.fetchImage(ctx, source)
		if err != nil {
			return err
		}
		size, err := plan.SizeForImage(c.spec, i, image.size) // a download's size is known only now
		if err != nil {
			return err
		}
		c.imports[slot] = image.volume
		if size > image.size {
			c.resizes = append(c.resizes, diff.Resize{Slot: slot, Size: size})
		}
	}
	return nil
}

func (c *creation) createOrClone(ctx context.Context, source *proxmox.Ref) error {
	if source != nil {
		return c.clone(ctx, *source)
	}
	params, err := vmconfig.Create(c.spec, c.imports)
	if err != nil {
		return err
	}
	vmconfig.SetTPMFormat(params, c.resources.TPMFormat)
	h := c.job.host
	if !c.op.TagAfterCreate {
		params["tags"] = vmconfig.TagsParam(c.spec.Tags...)
	}
	send := func(ctx context.Context, ref proxmox.Ref) (proxmox.UPID, error) {
		maps.Copy(params, c.identityParams(ref.VMID))
		return h.client.Create(ctx, ref, c.job.withWorkingStorage(params))
	}
	return c.job.limits().copies.Do(ctx, func() error {
		c.job.begin(StepCreate, "")
		return c.claim(ctx, claim{timeout: c.spec.Timeouts.Create, send: send})
	})
}

// identityParams are the part of a create or clone call that makes the VM ours.
func (c *creation) identityParams(vmid int) proxmox.Params {
	c.marker.VMID = vmid
	params := proxmox.Params{"name": c.spec.Name, "description": c.marker.Describe(c.spec.Description)}
	if c.spec.Pool != "" {
		params["pool"] = c.spec.Pool
	}
	return params
}

func (c *creation) claim(ctx context.Context, call claim) error {
	call.ref, call.ids, call.instance = c.vm.Ref, c.spec.VMID, c.vm.Instance
	vmid, err := c.job.claim(ctx, call)
	c.vm.Ref.VMID = vmid
	if err == nil || ctx.Err() != nil { // an interrupted call may still make the VM
		c.job.outcome.VMID, c.job.outcome.MACs = vmid, c.job.item.MACs
	}
	return err
}

func (c *creation) explainFailure(ctx context.Context, failure error) error {
	if proxmox.Is(failure, proxmox.TagForbidden) { // the login could not read the datacenter's rules
		return proxmox.Decline("allow its tags, and pvefleet, under Datacenter > Options > User Tag Access", "%v", failure)
	}
	return c.acceptDuplicateInstead(ctx, failure)
}

func (c *creation) configureAndFinish(ctx context.Context, source *proxmox.Ref) (err error) {
	switch {
	case source != nil:
		err = c.configureClone(ctx, nil)
	case c.op.TagAfterCreate:
		err = c.job.setConfig(ctx, c.vm.Ref, proxmox.Params{"tags": vmconfig.TagsParam(c.spec.Tags...)})
	}
	if err != nil {
		return err
	}
	return c.finish(ctx)
}
