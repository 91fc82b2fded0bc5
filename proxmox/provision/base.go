package provision

import (
	"context"
	"path"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/marker"
	"pvefleet/proxmox/vmconfig"
)

// baseKey is all that the linked clones of one cached base have in common.
type baseKey struct {
	cluster               *site
	node, storage, volume string
	slot                  model.Slot
}

const basePrefix = "pvefleet-base-"

func isBaseName(name string) bool { return strings.HasPrefix(name, basePrefix) }

func (k *checker) checkLinkable(ctx context.Context) {
	storages, _ := k.storages(ctx, k.node)
	storage, _ := find(storages, func(storage proxmox.Storage) bool { return storage.ID == k.vm.Disk.Storage })
	if slices.Contains([]string{"lvm", "iscsi", "iscsidirect"}, storage.Type) {
		k.problem("linked_clone: storage %s (%s) has no linked clones; choose another disk.storage, or leave linked_clone out", storage.ID, storage.Type)
	}
	k.note("a linked clone of a base template, which is made once and kept")
}

// base finds or makes the template that holds an image and nothing else.
func (b *build) base(ctx context.Context, j *job, volume string) (proxmox.Ref, error) {
	vm := b.vm
	key := baseKey{b.site.cluster, vm.Node, vm.Disk.Storage, volume, vm.Disk.Slot}
	source := b.images[vm.Disk.Slot.String()]
	j.begin(StepImage, "base of "+imageName(vm.Image))
	return j.run.bases.get(key, func() (proxmox.Ref, error) {
		g, found := find(b.site.guests, func(g *guest) bool {
			drive, _ := g.drive(key.slot.String())
			return g.mark != nil && (g.mark.Base == volume || source.isUploadedAs(g.mark.Base)) &&
				g.mark.BaseStamp == source.stamp && g.Node == key.node && drive.Storage == key.storage
		})
		var ref proxmox.Ref
		var err error
		if found {
			ref, err = g.Ref, g.stillThere(ctx)
		} else {
			ref, err = b.makeBase(ctx, j, volume)
		}
		if err != nil || found && g.Template {
			return ref, err
		}
		return ref, j.makeTemplate(ctx, b.site, ref)
	})
}

func (b *build) makeBase(ctx context.Context, j *job, volume string) (proxmox.Ref, error) {
	vm := b.vm
	slot := vm.Disk.Slot.String()
	mark := marker.Marker{
		Name: basePrefix + digest("", volume), Instance: newInstanceID(), Made: marker.Imported,
		Source: imageName(vm.Image), Base: volume, BaseStamp: b.images[slot].stamp, Destroy: marker.Destroy{Purge: true},
	}
	params := proxmox.Params{
		"name": mark.Name, "boot": "order=" + slot,
		slot: vmconfig.NewDrive(model.Disk{Slot: vm.Disk.Slot, Storage: vm.Disk.Storage, Format: vm.Disk.Format, Backup: true, Replicate: true}, volume),
	}
	if vm.Pool != "" {
		params["pool"] = vm.Pool
	}
	c := claim{site: b.site, ref: proxmox.Ref{Node: vm.Node}, instance: mark.Instance, timeout: vm.Timeouts.Create}
	c.send = func(ctx context.Context, ref proxmox.Ref) (proxmox.UPID, error) {
		mark.VMID = ref.VMID
		params["description"] = mark.Describe("The base of linked clones of " + path.Base(volume) + ". Remove it with: pvefleet images remove")
		return b.site.client.Create(ctx, ref, params)
	}
	if b.tagsOnCreate() {
		params["tags"] = model.IndexTag
	}
	var err error
	if c.ref.VMID, err = c.nextID(ctx); err != nil {
		return c.ref, err
	}
	if c.ref.VMID, err = j.claim(ctx, c); err == nil && !b.tagsOnCreate() {
		err = j.setConfig(ctx, b.site, c.ref, proxmox.Params{"tags": model.IndexTag})
	}
	return c.ref, err
}

func (j *job) makeTemplate(ctx context.Context, s *site, ref proxmox.Ref) error {
	return j.write(ctx, write{
		site: s, ref: ref, onlyIfLost: true,
		send:   func(ctx context.Context) (proxmox.UPID, error) { return s.client.MakeTemplate(ctx, ref) },
		landed: func(ctx context.Context) bool { return s.fresh(ctx, ref).Template },
	})
}
