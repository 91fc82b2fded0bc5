package apply

import (
	"context"
	"maps"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// configuration is a config write that brings a VM to its spec.
type configuration struct {
	vm        plan.ExpectedVM
	spec      *model.VM
	planned   *diff.Diff        // all that may be changed; nil for a clone that is getting its first settings
	imports   map[string]string // the image of each new disk that has one, by slot
	tpmFormat string
	amend     func(*inventory.Guest, proxmox.Params) // adds to the write; may be nil
}

func plannedConfiguration(
	vm plan.ExpectedVM, planned *diff.Diff, imports map[string]string, resources plan.Resources,
) configuration {
	return configuration{vm: vm, spec: planned.Spec, planned: planned, imports: imports, tpmFormat: resources.TPMFormat}
}

// configure writes what the VM lacks, together with its marker, and returns what that was. The write names the
// config that it was worked out from. If that has changed, or the reply is lost, it is worked out again.
func (j *job) configure(ctx context.Context, c configuration) (done diff.Diff, err error) {
	j.begin(StepConfigure, "")
	w := j.configEdit(c.vm, func(ctx context.Context, g *inventory.Guest) (_ proxmox.Params, err error) {
		done, err = c.compare(g)
		if err != nil {
			return nil, err
		}
		if done.Pool != "" { // before the marker says so
			err := j.host.client.MoveToPool(ctx, done.Pool, g.VMID)
			if err != nil && !proxmox.Is(err, proxmox.AlreadyInPool) {
				return nil, err
			}
		}
		return c.params(g, done), nil
	})
	w.timeout = c.spec.Timeouts.Create
	err = j.write(ctx, w)
	if proxmox.Is(err, proxmox.HotplugFailed) { // the value is kept, for the next start
		j.warn("%v", err)
		err = nil
	}
	if name, renames := done.Set["name"]; renames && err == nil {
		j.outcome.Name = name // the result, and the commands that it suggests, must use the new one
	}
	if err == nil && len(done.SetAfter) > 0 {
		err = j.setConfig(ctx, c.vm.Ref, done.SetAfter)
	}
	return done, err
}

// compare fails if the VM now needs a change that the plan did not list.
func (c configuration) compare(g *inventory.Guest) (diff.Diff, error) {
	now, err := diff.Compare(c.spec, g)
	if err != nil || c.planned == nil {
		return now, err
	}
	if unplanned := now.Beyond(c.planned); unplanned != "" {
		return now, proxmox.Decline("plan again", "%s is left alone: its %s has changed since the plan", g, unplanned)
	}
	return now, nil
}

// params returns nil where there is nothing to write.
func (c configuration) params(g *inventory.Guest, d diff.Diff) proxmox.Params {
	params := d.Params(c.imports)
	vmconfig.SetTPMFormat(params, c.tpmFormat)
	if c.amend != nil {
		c.amend(g, params)
	}
	if len(params) == 0 && d.Marker.Describe(d.Description) == g.Marker.Describe(g.Description) {
		return nil
	}
	maps.Copy(params, markerParams(g, d.Marker, d.Description))
	return params
}

// markerParams write a marker, unless the guest's config has changed since it was read.
func markerParams(g *inventory.Guest, mark *marker.Marker, description string) proxmox.Params {
	return proxmox.Params{"description": mark.Describe(description), "digest": g.Config["digest"]}
}
