package apply

import (
	"context"
	"slices"

	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/plan"
)

// snapshot takes a snapshot, rolls back to one, or deletes one.
func (j *job) snapshot(ctx context.Context, op *plan.SnapshotOp) error {
	h, ref := j.host, op.VM.Ref
	call, text := h.client.Snapshot, op.Name
	switch op.Action {
	case plan.Rollback:
		call, text = h.client.Rollback, "back to "+op.Name
	case plan.DeleteSnapshot:
		call, text = h.client.DeleteSnapshot, "delete "+op.Name
	}
	j.begin(StepSnapshot, text)
	err := j.write(ctx, write{
		host: h, ref: ref, onlyIfLost: true,
		send: func(ctx context.Context) (proxmox.UPID, error) {
			if err := h.verify(ctx, op.VM); err != nil {
				return "", err
			}
			return call(ctx, ref, op.Name)
		},
		tookEffect: func(ctx context.Context) bool {
			snapshots, err := h.client.Snapshots(ctx, ref)
			exists := slices.ContainsFunc(snapshots, func(s proxmox.Snapshot) bool { return s.Name == op.Name })
			return err == nil && op.Action != plan.Rollback && exists == (op.Action == plan.Snapshot)
		},
	})
	if err != nil || op.Action != plan.Rollback {
		return err
	}
	// A rollback to a snapshot without memory leaves the VM off.
	now, err := h.client.Status(ctx, ref)
	j.outcome.Status = now.Status
	if err == nil && op.VM.Running() && now.Status == "stopped" {
		return j.startAfterWrite(ctx, op.VM, 0)
	}
	return err
}
