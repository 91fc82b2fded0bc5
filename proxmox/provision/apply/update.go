package apply

import (
	"context"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/attach"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
)

// update changes a finished VM in place.
func (j *job) update(ctx context.Context, op *plan.UpdateOp) error {
	j.maskSecrets(op.Resources)
	if err := j.checkNoSnapshotHolds(ctx, op); err != nil {
		return err
	}
	imports, err := j.fetchImages(ctx, op.Images)
	if err != nil {
		return err
	}
	op, err = j.moveDisks(ctx, op)
	if err != nil {
		return err
	}
	done, err := j.configure(ctx, plannedConfiguration(op.VM, &op.Diff, imports, op.Resources))
	if err != nil {
		return err
	}
	unattached, err := j.resizeAttached(ctx, op.VM, done.Resizes)
	if err != nil {
		return err
	}
	if err := j.attach(ctx, attach.BeforeStart, op.VM, op.Diff.Spec, op.Attachments); err != nil {
		return err
	}
	if err := j.updatePower(ctx, op, done.Power); err != nil {
		return err
	}
	if err := j.attach(ctx, attach.AfterStart, op.VM, op.Diff.Spec, op.Attachments); err != nil {
		return err
	}
	unattached, err = j.resizeAttached(ctx, op.VM, unattached)
	for _, resize := range unattached {
		j.warn("%s grows to %s at the first apply after that reboot", resize.Slot, resize.Size)
	}
	if err != nil {
		return err
	}
	return j.deleteDisks(ctx, op, done.Removals)
}

func (j *job) updatePower(ctx context.Context, op *plan.UpdateOp, power diff.Power) error {
	timeouts := op.Diff.Spec.Timeouts
	switch {
	case power == diff.PowerOn:
		return j.startAfterWrite(ctx, op.VM, timeouts.Start)
	case power == diff.PowerOff:
		return j.power(ctx, op.VM, plan.Shutdown, timeouts.Shutdown)
	case !op.VM.Running():
		return nil
	}
	g, err := j.host.readExpected(ctx, op.VM)
	switch {
	case err != nil && op.MayReboot:
		return err
	case err != nil:
		j.warn("cannot tell whether its changes wait for a reboot: %v", err)
	case len(g.Pending()) == 0:
	case op.MayReboot:
		return j.rebootInTurn(ctx, op, g.Facts.Agent)
	default:
		j.outcome.NeedsReboot = true
		j.warn("%s will take effect after: pvefleet reboot %s", textutil.List(g.Pending()), j.outcome.Name)
	}
	return nil
}

func (j *job) rebootInTurn(ctx context.Context, op *plan.UpdateOp, hasAgent bool) error {
	return j.inRebootTurn(op.RebootGroup, func() error {
		err := j.power(ctx, op.VM, plan.Reboot, op.Diff.Spec.Timeouts.Reboot)
		if err == nil && hasAgent {
			err = j.awaitReturn(op.Diff.Spec)
		}
		return err
	})
}

// inRebootTurn reboots one VM of a group at a time, and no more once one has not come back.
func (j *job) inRebootTurn(group int, reboot func() error) error {
	j.release()
	j.begin(StepAfter, "to reboot")
	return j.run.lock(lockKey{rebootGroup: group + 1}).Do(j.run.starting, func() error {
		if _, failed := j.run.failedReboots.Load(group); failed {
			return proxmox.Decline("run again once that one is back",
				"not rebooted, since another VM of its spec did not come back")
		}
		err := reboot()
		if err != nil {
			j.run.failedReboots.Store(group, true)
		}
		return err
	})
}
