package apply

import (
	"context"
	"errors"

	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// editConfig reads the VM, and writes the parameters that edit returns for it, if any. The write names the config
// that it was worked out from. If that has changed, or the reply is lost, edit is asked again.
func (j *job) editConfig(
	ctx context.Context, vm plan.ExpectedVM, edit func(*inventory.Guest) (proxmox.Params, error),
) error {
	return j.write(ctx, j.configEdit(vm, func(_ context.Context, g *inventory.Guest) (proxmox.Params, error) {
		return edit(g)
	}))
}

func (j *job) configEdit(
	vm plan.ExpectedVM, edit func(context.Context, *inventory.Guest) (proxmox.Params, error),
) write {
	h := j.host
	return write{host: h, ref: vm.Ref, send: func(ctx context.Context) (proxmox.UPID, error) {
		g, err := h.readExpected(ctx, vm)
		if err != nil {
			return "", err
		}
		params, err := edit(ctx, g)
		if err != nil || len(params) == 0 {
			return "", err
		}
		params["digest"] = g.Config["digest"]
		if vmconfig.MakesOrFreesVolumes(params, g.Config) { // which may take longer than a call is given
			return h.client.SetConfigTask(ctx, g.Ref, j.withWorkingStorage(params))
		}
		return "", h.client.SetConfig(ctx, g.Ref, params)
	}}
}

// editMarker lets edit change a copy of the VM's marker, and writes it if that differs.
func (j *job) editMarker(
	ctx context.Context, vm plan.ExpectedVM, edit func(*inventory.Guest, *marker.Marker) error,
) error {
	return j.editConfig(ctx, vm, func(g *inventory.Guest) (proxmox.Params, error) {
		mark := g.Marker.Copy()
		err := edit(g, mark)
		if description := mark.Describe(g.Description); err == nil && description != g.Marker.Describe(g.Description) {
			return proxmox.Params{"description": description}, nil
		}
		return nil, err
	})
}

// replaceMarker gives a VM the marker of another system, and with that another instance id.
func (j *job) replaceMarker(ctx context.Context, vm plan.ExpectedVM, mark *marker.Marker) error {
	w := j.configEdit(vm, func(_ context.Context, g *inventory.Guest) (proxmox.Params, error) {
		return proxmox.Params{"description": mark.Describe(g.Description)}, nil
	})
	w.tookEffect = func(ctx context.Context) bool {
		g := j.host.read(ctx, vm.Ref)
		return g.Marker != nil && g.Marker.Describe("") == mark.Describe("")
	}
	return j.write(ctx, w)
}

// withAdvice replaces the fix of an error. It leaves nil and an interruption as they are.
func withAdvice(err error, advice string) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	advised := proxmox.Error{Kind: proxmox.Declined}
	if failure, found := errors.AsType[*proxmox.Error](err); found {
		advised = proxmox.Error{Kind: failure.Kind, Status: failure.Status, Log: failure.Log}
	}
	advised.Message, advised.Fix = err.Error(), advice
	return &advised
}
