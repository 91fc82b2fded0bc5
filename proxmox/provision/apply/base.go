package apply

import (
	"context"
	"path"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// baseKey is all that the linked clones of one cached base have in common.
type baseKey struct {
	nodeKey
	storage, image string
	slot           model.Slot
}

// findOrMakeBase returns the template that holds the VM's image and nothing else. It is made once for all jobs.
// base is the one that the plan found, or nil.
func (n *newVM) findOrMakeBase(ctx context.Context, base *plan.Base, tagAfterCreate bool) (proxmox.Ref, error) {
	spec, j := n.spec, n.job
	image := n.imports[spec.Disk.Slot.String()]
	j.begin(StepImage, "base of "+spec.Image.DisplayName())
	key := baseKey{nodeKey{j.host.Cluster, spec.Node}, spec.Disk.Storage, image, spec.Disk.Slot}
	return j.run.bases.Get(key, func() (ref proxmox.Ref, err error) {
		if base == nil {
			ref, err = n.makeBase(ctx, image, tagAfterCreate)
		} else {
			ref, err = base.VM.Ref, j.host.verify(ctx, base.VM)
		}
		if err != nil || base != nil && base.IsTemplate {
			return ref, err
		}
		return ref, j.makeTemplate(ctx, ref)
	})
}

func (n *newVM) makeBase(ctx context.Context, image string, tagAfterCreate bool) (proxmox.Ref, error) {
	spec := n.spec
	slot := spec.Disk.Slot.String()
	mark := marker.Marker{
		Name: inventory.BasePrefix + marker.Digest("", image), Instance: marker.NewInstance(),
		Made: marker.Imported, Source: spec.Image.DisplayName(),
		Base: image, BaseStamp: n.resources.Images[slot].Stamp, Destroy: marker.Destroy{Purge: true},
	}
	disk := model.Disk{
		Slot: spec.Disk.Slot, Storage: spec.Disk.Storage, Format: spec.Disk.Format, Backup: true, Replicate: true,
	}
	params := proxmox.Params{"boot": "order=" + slot, slot: vmconfig.NewDrive(disk, image)}
	description := "The base of linked clones of " + path.Base(image) + ". Remove it with: pvefleet images remove"
	return n.claimBase(ctx, &mark, description, params, tagAfterCreate)
}

// claimBase makes the VM of a base, under the next free id.
func (n *newVM) claimBase(
	ctx context.Context, mark *marker.Marker, description string, params proxmox.Params, tagAfterCreate bool,
) (proxmox.Ref, error) {
	spec, j := n.spec, n.job
	params["name"] = mark.Name
	if spec.Pool != "" {
		params["pool"] = spec.Pool
	}
	if !tagAfterCreate {
		params["tags"] = model.IndexTag
	}
	send := func(ctx context.Context, ref proxmox.Ref) (proxmox.UPID, error) {
		mark.VMID = ref.VMID
		params["description"] = mark.Describe(description)
		return j.host.client.Create(ctx, ref, j.withWorkingStorage(params))
	}
	ref := proxmox.Ref{Node: spec.Node}
	vmid, err := j.claim(ctx, claim{ref: ref, instance: mark.Instance, timeout: spec.Timeouts.Create, send: send})
	ref.VMID = vmid
	if err == nil && tagAfterCreate {
		err = j.setConfig(ctx, ref, proxmox.Params{"tags": model.IndexTag})
	}
	return ref, err
}

func (j *job) makeTemplate(ctx context.Context, ref proxmox.Ref) error {
	h := j.host
	return j.write(ctx, write{
		host: h, ref: ref, onlyIfLost: true,
		send:       func(ctx context.Context) (proxmox.UPID, error) { return h.client.MakeTemplate(ctx, ref) },
		tookEffect: func(ctx context.Context) bool { return h.read(ctx, ref).Template },
	})
}
