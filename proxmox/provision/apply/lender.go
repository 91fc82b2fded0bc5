package apply

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
)

// A bake boots with the network of a VM that needs its base: the lender. Nothing else may be on that address meanwhile.

// checkAddressIsFree fails if one of the guests has got the bake's address since the plan.
func (b *baking) checkAddressIsFree(guests []*inventory.Guest) error {
	if b.spec.ReuseAddress {
		return nil
	}
	var clash duplicateError
	for _, g := range guests {
		isNewClash := func(address netip.Addr) bool {
			hadIt := func(planned *inventory.Guest) bool {
				return planned.VMID == g.VMID && slices.Contains(planned.Addresses(), address)
			}
			return slices.Contains(b.spec.StaticAddresses(), address) && !slices.ContainsFunc(b.job.host.Guests, hadIt)
		}
		if address, clashes := sliceutil.Find(g.Addresses(), isNewClash); clashes && !g.Template && !g.IsBase() {
			clash.other, clash.address = g, address
		}
		clash.taken = append(clash.taken, g.Addresses()...)
	}
	if clash.other == nil {
		return nil
	}
	return lenderError{addressTakenError{clash}}
}

// addressTakenError says that a bake was not started, because another guest has its address.
type addressTakenError struct{ duplicateError }

func (e addressTakenError) Unwrap() error {
	return proxmox.Decline("plan again", "%v", e.duplicateError)
}

// asLostAddress lets a new VM go on to the next address of its range, if its bake found the planned one taken.
func (c *creation) asLostAddress(err error) error {
	clash, isTaken := errors.AsType[addressTakenError](err)
	isFromRange := func(own plan.RangeAddress) bool { return own.Address == clash.address }
	if isTaken && c.op.Replaces == nil && slices.ContainsFunc(c.op.RangeAddresses, isFromRange) {
		return lostAddressError(clash)
	}
	return err
}

// stopLender shuts down a VM that is about to get a new system, and whose address the bake needs.
func (b *baking) stopLender(ctx context.Context) error {
	lender := b.bake.Lender
	if lender == nil {
		return nil
	}
	j, h := b.lender.job, b.job.run.hosts[lender.Host]
	now, err := h.client.Status(ctx, lender.Ref)
	isStopped := err == nil && now.Status == "stopped"
	switch {
	case isStopped:
		return nil
	case b.bake.IsAhead:
		return cmp.Or(err, proxmox.Decline("plan again",
			"%s has been started since the plan, and the bake needs its address", b.spec.Name))
	}
	verify := func(ctx context.Context) error {
		if err := h.verify(ctx, *lender); err != nil {
			return lenderError{err}
		}
		j.stoppedForBake = lender
		return nil
	}
	force := proxmox.Params{"forceStop": "1"}
	return j.changePower(ctx, h, lender.Ref, plan.Shutdown, plan.ShutdownTimeout(b.lender.spec), verify, force)
}

// restartTimeout bounds each of the deletion of a failed bake and the start of its lender.
const restartTimeout = 2 * time.Minute

// recoveryContext is for undoing a bake. Where a VM has to be started again, even an aborted run takes the time for it.
func (j *job) recoveryContext() (context.Context, context.CancelFunc) {
	if j.stoppedForBake == nil {
		return j.cleanUpContext()
	}
	return context.WithTimeout(context.Background(), restartTimeout)
}

// awaitFreedLender returns the job's VM, if this run has deleted the dead bake for which it was shut down. While that
// bake's run is alive, the VM is that run's to start.
func (j *job) awaitFreedLender() *plan.ExpectedVM {
	for _, index := range j.item.After {
		other := j.run.jobs[index]
		if op, removes := other.item.Op.(*plan.RemoveBakeOp); removes && op.Restarts != nil && j.item.IsFor(*op.Restarts) {
			if <-other.ended; other.freedLender != nil && !other.failed {
				return other.freedLender
			}
		}
	}
	return nil
}

// restartAfterBake starts the VM that was shut down for a bake, if any. It takes the error of the job's work, and
// returns that of the job.
func (j *job) restartAfterBake(workErr error) error {
	vm := j.stoppedForBake
	if vm == nil {
		return workErr
	}
	ctx, cancel := j.recoveryContext()
	defer cancel()
	started, err := j.helperJob().restartLender(ctx, *vm)
	if started && vm.Host == j.item.Host && j.item.Action != plan.BakeBase && j.item.IsFor(*vm) {
		j.outcome.Status = "running"
	}
	if err != nil && workErr != nil {
		j.warn("%s", proxmox.Explain(err))
	}
	return cmp.Or(workErr, err)
}

// restartLender starts a VM that was shut down for a bake, unless it has been deleted.
func (j *job) restartLender(ctx context.Context, vm plan.ExpectedVM) (started bool, err error) {
	h := j.run.hosts[vm.Host]
	j.awaitTasks(ctx, write{host: h, ref: vm.Ref, quiet: true}) // an aborted run may have left its shutdown going
	if !h.stillHas(ctx, vm) {
		return false, nil
	}
	if h.isRunning(ctx, vm.Ref) {
		return true, nil
	}
	j.log("starting " + vm.Name + " again, which was shut down for a bake")
	if err := j.setPower(ctx, h, vm.Ref, plan.Start, 0, noCheck); err != nil {
		return false, proxmox.Decline("try: pvefleet start "+vm.Name,
			"%s was shut down for a bake, and could not be started again: %v", vm.Name, err)
	}
	return true, nil
}

// stillHas is false only if the VM is known to be deleted. It may have lost its marker, or changed its owner.
func (h *host) stillHas(ctx context.Context, vm plan.ExpectedVM) bool {
	switch g := h.read(ctx, vm.Ref); {
	case g.Err != nil:
		return !inventory.IsGone(ctx, h.client, vm.Ref.VMID)
	case g.Marker != nil && g.Marker.Instance == vm.Instance:
		return !g.Marker.Deleted
	default:
		return vm.UUID != "" && g.Facts.UUID == vm.UUID
	}
}
