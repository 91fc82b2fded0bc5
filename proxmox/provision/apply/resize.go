package apply

import (
	"context"

	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
)

// resize sends an absolute size, which is safe to send twice.
func (j *job) resize(ctx context.Context, vm plan.ExpectedVM, resize diff.Resize) error {
	j.begin(StepResize, resize.Slot+" to "+resize.Size.String())
	h, ref := j.host, vm.Ref
	tries := 0
	err := j.write(ctx, write{
		host: h, ref: ref,
		send: func(ctx context.Context) (proxmox.UPID, error) {
			tries++
			return h.client.Resize(ctx, ref, resize.Slot, resize.Size)
		},
		tookEffect: func(ctx context.Context) bool {
			drive, _ := h.read(ctx, ref).Drive(resize.Slot)
			return drive.Size >= resize.Size // the storage may have rounded it up
		},
	})
	// The disk is large enough while its config says otherwise: the storage rounded it up, or an earlier try grew it.
	if proxmox.Is(err, proxmox.WouldShrink) || err == nil && tries > 1 {
		return j.refreshSize(ctx, vm, resize)
	}
	return err
}

// resizeAttached grows the disks of a finished VM. It returns those that are attached only at the next start,
// which Proxmox cannot resize until then.
func (j *job) resizeAttached(
	ctx context.Context, vm plan.ExpectedVM, resizes []diff.Resize,
) (unattached []diff.Resize, err error) {
	for _, resize := range resizes {
		err := j.resize(ctx, vm, resize)
		if proxmox.Is(err, proxmox.NoSuchDisk) {
			unattached = append(unattached, resize)
			continue
		}
		if err == nil {
			err = j.refreshSize(ctx, vm, resize)
		}
		if err != nil {
			return nil, err
		}
	}
	return unattached, nil
}

// refreshSize makes Proxmox measure a disk again. A resize does not touch a drive's pending options, whose old size
// would stay in the config for good.
func (j *job) refreshSize(ctx context.Context, vm plan.ExpectedVM, resize diff.Resize) error {
	h := j.host
	return j.write(ctx, write{host: h, ref: vm.Ref, send: func(ctx context.Context) (proxmox.UPID, error) {
		g, err := h.readExpected(ctx, vm)
		if err != nil {
			return "", err
		}
		if drive, _ := g.Drive(resize.Slot); drive.Size >= resize.Size {
			return "", nil
		}
		value := proxmox.ParseProperties(g.Config[resize.Slot], "file")
		value.Delete("size")
		return "", h.client.SetConfig(ctx, g.Ref, proxmox.Params{resize.Slot: value.String(), "digest": g.Config["digest"]})
	}})
}
