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
		if err := h.verify(ctx, lender.ExpectedVM); err != nil {
			return lenderError{err}
		}
		b.lender.stoppedForBake = &lender.ExpectedVM
		return nil
	}
	force := proxmox.Params{"forceStop": "1"}
	return j.changePower(ctx, h, lender.Ref, plan.Shutdown, plan.ShutdownTimeout(b.lender.spec), verify, force)
}

// restartTimeout bounds each of the deletion of a failed bake and the start of its lender.
const restartTimeout = 2 * time.Minute

// recoveryContext is for undoing a bake. Where a VM has to be started again, even an aborted run takes the time for it.
func (n *newVM) recoveryContext() (context.Context, context.CancelFunc) {
	if n.stoppedForBake == nil {
		return n.job.cleanUpContext()
	}
	return context.WithTimeout(context.Background(), restartTimeout)
}

// restartAfterBake starts the VM that was shut down for a bake, if any. Work that may have one defers this, and clears
// stoppedForBake once the VM has to stay off.
func (n *newVM) restartAfterBake() {
	vm := n.stoppedForBake
	if vm == nil {
		return
	}
	ctx, cancel := n.recoveryContext()
	defer cancel()
	switch started, err := n.job.helperJob().restartLender(ctx, *vm); {
	case err != nil:
		n.job.warn("%s", proxmox.Explain(err))
	case started && vm.Host == n.job.item.Host && n.job.item.Action != plan.BakeBase:
		n.job.outcome.Status = "running"
	}
}

// restartLender starts a VM that was shut down for a bake, unless it has been deleted.
func (j *job) restartLender(ctx context.Context, vm plan.ExpectedVM) (started bool, err error) {
	h := j.run.hosts[vm.Host]
	j.awaitTasks(ctx, write{host: h, ref: vm.Ref, quiet: true}) // an aborted run may have left its shutdown going
	if !h.stillHas(ctx, vm) {
		return false, nil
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
