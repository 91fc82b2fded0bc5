package provision

import (
	"context"
	"errors"
	"maps"

	"pvefleet/model"
	"pvefleet/proxmox"
)

// make brings a new VM from nothing to its first boot.
func (b *build) make(ctx context.Context, j *job) error {
	j.conceal(b.supplies)
	j.lookForStrays(b.vm, b.rivals)
	volumes, grow, err := b.fetchImages(ctx, j)
	if err != nil {
		return err
	}
	n := &newborn{site: b.site, vm: b.vm, instance: b.mark.Instance, homes: b.rivals, supplies: b.supplies, grow: grow}
	defer n.dropSeed(j)

	var birth func() error
	switch {
	case b.source != nil:
		birth = func() error {
			if err := b.source.stillThere(ctx); err != nil {
				return err
			}
			return b.clone(ctx, j, b.source.Ref)
		}
	case b.vm.LinkedClone:
		base, err := b.base(ctx, j, volumes[b.vm.Disk.Slot.String()])
		if err != nil {
			return err
		}
		b.mark.BaseVMID = base.VMID
		birth = func() error { return b.clone(ctx, j, base) }
	default:
		if hasSeed(b.vm) {
			if volumes[b.vm.CloudInit.Slot.String()], err = n.uploadSeed(ctx, j); err != nil {
				return err
			}
		}
		birth = func() error { return b.create(ctx, j, volumes) }
	}
	if b.replaces != nil { // as late as can be: all that the new VM needs is on the node
		if err := j.destroy(ctx, b.replaces); err != nil {
			return err
		}
		j.outcome.Status = ""
	}
	if err := birth(); err != nil {
		if says(err, "Sys.Modify") { // the plan has checked every other use of it
			return refusal("allow its tags, and pvefleet, under Datacenter > Options > User Tag Access", "%v", err)
		}
		return b.excuse(ctx, j, err)
	}
	j.outcome.Status, j.outcome.Unfinished = "stopped", true

	n.yields = b.watchForTwin(ctx, j)
	if b.source != nil || b.vm.LinkedClone {
		err = n.dress(ctx, j, volumes)
	} else if !b.tagsOnCreate() {
		err = n.tag(ctx, j)
	}
	if err == nil {
		err = n.finish(ctx, j)
	}
	var twin twinError
	if errors.As(n.yields(), &twin) {
		return b.yield(ctx, j, twin)
	}
	return err
}

// fetchImages gives the volume that each slot imports, and the disks that are to be larger than that.
func (b *build) fetchImages(ctx context.Context, j *job) (map[string]string, []growth, error) {
	volumes := map[string]string{}
	var grow []growth
	for i, planned := range disks(b.vm) {
		disk := *planned
		slot := disk.Slot.String()
		if b.images[slot] == nil {
			continue
		}
		image, err := j.fetch(ctx, b.site, b.vm.Node, b.images[slot])
		if err == nil {
			err = fit(b.vm, diskKey(i), &disk, image.size)
		}
		if err != nil {
			return nil, nil, err
		}
		if volumes[slot] = image.volume; disk.Size > image.size {
			grow = append(grow, growth{slot, disk.Size})
		}
	}
	return volumes, grow, nil
}

// tagsOnCreate is false for a login with rights on a pool only, whose create would fail over tags.
func (b *build) tagsOnCreate() bool { return b.site.may(vmPath(b.vmid), "VM.Config.Options") }

// identity is the part of a create or clone call that makes the VM ours.
func (b *build) identity(vmid int) proxmox.Params {
	b.mark.VMID = vmid
	params := proxmox.Params{"name": b.vm.Name, "description": b.mark.Describe(b.vm.Description)}
	if b.vm.Pool != "" {
		params["pool"] = b.vm.Pool
	}
	return params
}

func (b *build) create(ctx context.Context, j *job, volumes map[string]string) error {
	params, err := b.parameters(ctx, volumes)
	if err != nil {
		return err
	}
	if b.tagsOnCreate() {
		params["tags"] = tagsParameter(b.vm.Tags)
	}
	return j.lane().copies.pass(ctx, func() error {
		j.begin(StepCreate, "")
		return b.claim(ctx, j, claim{timeout: b.vm.Timeouts.Create, send: func(ctx context.Context, ref proxmox.Ref) (proxmox.UPID, error) {
			maps.Copy(params, b.identity(ref.VMID))
			return b.site.client.Create(ctx, ref, params)
		}})
	})
}

func (b *build) claim(ctx context.Context, j *job, c claim) (err error) {
	c.site, c.instance, c.ids = b.site, b.mark.Instance, b.vm.VMID
	if b.replaces != nil && b.replaces.VMID == b.vmid && c.ids == (model.VMIDs{}) {
		c.ids.First = b.vmid // the plan asked for no free id to go on from
	}
	c.ref = proxmox.Ref{Node: b.vm.Node, VMID: b.vmid}
	if b.vmid, err = j.claim(ctx, c); err == nil || ctx.Err() != nil {
		j.outcome.VMID, j.outcome.MACs = b.vmid, j.item.MACs
	}
	return err
}
