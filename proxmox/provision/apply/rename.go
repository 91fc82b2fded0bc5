package apply

import (
	"context"

	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// rename changes the name and the marker in one write, so that the two never disagree.
func (j *job) rename(ctx context.Context, op *plan.RenameOp) error {
	j.begin(StepConfigure, "")
	err := j.editConfig(ctx, op.VM, func(g *inventory.Guest) (proxmox.Params, error) {
		mark := g.Marker.Copy()
		mark.Rename(op.Name)
		mark.Pattern = op.Name
		params := markerParams(g, mark, g.Description)
		params["name"] = op.Name
		if !g.Tagged() {
			params["tags"] = vmconfig.TagsParam(g.Tags...)
		}
		return params, nil
	})
	if err == nil {
		j.outcome.Name = op.Name
	}
	return err
}
