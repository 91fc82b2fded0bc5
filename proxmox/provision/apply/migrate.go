package apply

import (
	"cmp"
	"context"

	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/plan"
)

// migrate moves a VM to another node, with its local disks.
func (j *job) migrate(ctx context.Context, op *plan.MigrateOp) error {
	release, err := j.limits().copies.Acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	j.begin(StepMigrate, "to "+op.Target)
	h, timeout := j.host, cmp.Or(op.Timeout, defaultTimeout)
	params := proxmox.Params{"target": op.Target}
	if op.VM.Running() {
		params["online"], params["with-local-disks"] = "1", "1"
	}
	arrived := func(ctx context.Context) bool {
		g := h.read(ctx, proxmox.Ref{Node: op.Target, VMID: op.VM.Ref.VMID})
		return g.Err == nil && g.Lock == ""
	}
	err = j.write(ctx, write{
		host: h, ref: op.VM.Ref, timeout: timeout, tookEffect: arrived,
		send: func(ctx context.Context) (proxmox.UPID, error) {
			if err := h.verify(ctx, op.VM); err != nil {
				return "", err
			}
			return h.client.Migrate(ctx, op.VM.Ref, params)
		},
	})
	if err != nil {
		return err
	}
	// Under high availability, the task only files a request.
	if err := poll(ctx, timeout, "it has not arrived", arrived); err != nil {
		return err
	}
	j.outcome.Node = op.Target
	return nil
}
