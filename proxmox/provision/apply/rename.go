package apply

import (
	"context"

	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// rename changes the name and the marker in one write, so that the two never disagree.
func (j *job) rename(ctx context.Context, op *plan.RenameOp) error {
	j.begin(StepConfigure, "")
	h := j.host
	err := j.write(ctx, write{host: h, ref: op.VM.Ref, send: func(ctx context.Context) (proxmox.UPID, error) {
		g, err := h.readExpected(ctx, op.VM)
		if err != nil {
			return "", err
		}
		mark := g.Marker.Copy()
		mark.Rename(op.Name)
		mark.Pattern = op.Name
		params := markerParams(g, mark, g.Description)
		params["name"] = op.Name
		if !g.Tagged() {
			params["tags"] = vmconfig.TagsParam(g.Tags...)
		}
		return "", h.client.SetConfig(ctx, g.Ref, params)
	}})
	if err == nil {
		j.outcome.Name = op.Name
	}
	return err
}
