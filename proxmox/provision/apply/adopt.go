package apply

import (
	"context"

	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// adopt writes a marker and our tag, and then brings the VM to its spec. The digest makes Proxmox refuse the marker
// if the VM has changed since the plan.
func (j *job) adopt(ctx context.Context, op *plan.AdoptOp) error {
	j.begin(StepConfigure, "")
	h, ref := j.host, op.VM.Ref
	params := proxmox.Params{
		"description": op.Marker.Describe(op.Description),
		"tags":        vmconfig.TagsParam(op.Tags...),
		"digest":      op.Digest,
	}
	adopted := plan.ExpectedVM{Ref: ref, Instance: op.Marker.Instance, Fleet: op.Marker.Fleet}
	err := j.write(ctx, write{
		host: h, ref: ref,
		send: func(ctx context.Context) (proxmox.UPID, error) {
			err := h.client.SetConfig(ctx, ref, params)
			if proxmox.Is(err, proxmox.Stale) {
				return "", proxmox.Decline("adopt it again", "it has changed since the plan")
			}
			return "", err
		},
		tookEffect: func(ctx context.Context) bool { return h.verify(ctx, adopted) == nil },
	})
	if err != nil {
		return err
	}
	j.outcome.SetMarker(op.Marker)
	if op.Then == nil {
		return nil
	}
	return j.execute(ctx, op.Then)
}
