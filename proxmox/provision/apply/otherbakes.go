package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
)

// Two runs may need the same base at once, and a killed run may have left a bake. Each run therefore looks at the
// others' bakes before it makes its own VM, and again before it starts that.
// It deletes only those that its plan names.

var errOtherRunBakes = errors.New("another run is baking the same base")

// readOthers reads the bakes that were unfinished at the plan, and the guests that have appeared since.
func (h *host) readOthers(ctx context.Context) ([]*inventory.Guest, error) {
	guests, err := h.lookForNewGuests(ctx, time.Now(), 0).Wait(ctx)
	if err != nil {
		return nil, err
	}
	for _, planned := range sliceutil.Filter(h.Guests, (*inventory.Guest).IsUnfinishedBake) {
		if h.NodeErr(planned.Node) != nil || h.newGuests.isOwn(planned.VMID) {
			continue
		}
		g := h.read(ctx, planned.Ref)
		if proxmox.IsNetworkFault(g.Err) {
			return nil, g.Err
		}
		guests = append(slices.Clip(guests), g)
	}
	return inventory.Distinct(guests), nil
}

func (j *job) findOthers(ctx context.Context) ([]*inventory.Guest, error) {
	tries := j.newBackoff()
	for {
		others, err := j.host.readOthers(ctx)
		if err == nil {
			return others, nil
		}
		if !tries.retry(ctx, err) {
			return nil, fmt.Errorf("cannot look whether another run is baking its base: %w", err)
		}
	}
}

// renewal is one sign that the run of a bake is alive.
type renewal struct {
	instance string
	time     int64
}

func renewalOf(bake *inventory.Guest) renewal {
	return renewal{bake.Marker.Instance, bake.Marker.Bake.Time.UnixNano()}
}

// hasEnded reports whether the run of an unfinished bake is gone. One on another machine is known to be gone only by
// its silence, which is measured on our own clock.
func (r *Run) hasEnded(bake *inventory.Guest) bool {
	record := bake.Marker.Bake
	if bake.Marker.Deleted || record.Run.Ended() {
		return true
	}
	firstSeen, _ := r.bakeRenewals.Get(renewalOf(bake), func() (time.Time, error) { return time.Now(), nil })
	return !record.IsAlive() && time.Since(firstSeen) > 2*r.runner.Timeouts.OtherRun
}

// rivals picks the bakes of live runs that are in the way. It fails if that of a dead run still has the VM's address.
func (n *newVM) rivals(ctx context.Context, bake *plan.Bake, others []*inventory.Guest) ([]*inventory.Guest, error) {
	var rivals []*inventory.Guest
	for _, g := range others {
		switch {
		case !bake.IsInTheWay(g, n.spec):
		case !n.job.run.hasEnded(g):
			rivals = append(rivals, g)
		case plan.BakesOnAddressOf(g, n.spec) && n.job.host.isRunning(ctx, g.Ref):
			return nil, lenderError{proxmox.Decline("run it again, so that the plan can delete that bake",
				"VM %d, a bake that another run left unfinished, still runs with its address", g.VMID)}
		}
	}
	return rivals, nil
}

func (h *host) isRunning(ctx context.Context, vm proxmox.Ref) bool {
	now, _ := h.client.Status(ctx, vm)
	return now.Status == "running"
}

// awaitOtherBakes waits for the bakes that are in the way. It returns the base, if another run has baked it since the
// plan.
func (n *newVM) awaitOtherBakes(ctx context.Context, bake *plan.Bake) (*inventory.Guest, error) {
	j := n.job
	pauses, awaited := j.newBackoff(), 0
	for {
		others, err := j.findOthers(ctx)
		if err != nil {
			return nil, err
		}
		rivals, err := n.rivals(ctx, bake, others)
		if err != nil {
			return nil, err
		}
		if len(rivals) == 0 {
			return bake.NewestBase(others, bake.Size), nil
		}
		if awaited != rivals[0].VMID {
			awaited = rivals[0].VMID
			j.begin(StepBake, fmt.Sprintf("waiting for another run's bake, VM %d", awaited))
		}
		if !pauses.wait(j.run.starting) {
			return nil, j.run.starting.Err()
		}
	}
}

// yieldToOtherRun decides whether this bake may start. As with two copies of a VM, the higher VMID gives way at once,
// and the lower waits a little, because the other run may have looked too early to see it.
func (b *baking) yieldToOtherRun(ctx context.Context) error {
	j := b.job
	timeouts := j.run.runner.Timeouts
	deadline := time.Now().Add(timeouts.OtherRun)
	isAhead := func(g *inventory.Guest) bool {
		return g.VMID < b.vm.Ref.VMID || time.Now().After(deadline) || j.host.isRunning(ctx, g.Ref)
	}
	for {
		others, err := j.findOthers(ctx)
		if err != nil {
			return err
		}
		rivals, err := b.rivals(ctx, b.bake, others)
		switch {
		case err != nil:
			return err
		case slices.ContainsFunc(rivals, isAhead), b.bake.NewestBase(others, b.bake.Size) != nil:
			return errOtherRunBakes
		case len(rivals) == 0:
			return b.checkAddressIsFree(others)
		}
		if err := parallel.Sleep(j.run.starting, 3*timeouts.FirstRetry); err != nil {
			return err
		}
	}
}

// removeBake deletes an unfinished bake once its run is known to be gone. A sign of life keeps it.
func (j *job) removeBake(ctx context.Context, op *plan.RemoveBakeOp) error {
	var first *inventory.Guest
	pauses := j.newBackoff()
	for {
		// This comes before the read, so that the bake is deleted only on a read made after all of the silence.
		hasEnded := first != nil && j.run.hasEnded(first)
		g, err := j.host.readBake(ctx, op.Destroy.VM)
		switch {
		case err != nil && pauses.retry(ctx, err):
			continue
		case err != nil:
			return err
		case g == nil: // another run has deleted it
			return nil
		case !g.IsUnfinishedBake() || first != nil && renewalOf(g) != renewalOf(first):
			j.outcome.Action = plan.Keep
			j.warn("it stays, since the run that bakes it is alive")
			return nil
		case hasEnded || first == nil && j.run.hasEnded(g):
			return j.deleteDeadBake(ctx, op)
		case first == nil:
			first = g
			j.begin(StepBake, "waiting "+upTo(2*j.run.runner.Timeouts.OtherRun)+" for a sign that its run is alive")
		}
		if !pauses.wait(j.run.starting) {
			return j.run.starting.Err()
		}
	}
}

func (j *job) deleteDeadBake(ctx context.Context, op *plan.RemoveBakeOp) error {
	if err := j.destroy(ctx, op.Destroy); err != nil || op.Restarts == nil {
		return err
	}
	worksOnLender := func(other *job) bool {
		return other.item.Acts() && other.item.IsFor(*op.Restarts) && slices.Contains(other.item.After, j.index)
	}
	if !slices.ContainsFunc(j.run.jobs, worksOnLender) {
		j.stoppedForBake = op.Restarts
	}
	j.freedLender = op.Restarts
	return nil
}

// readBake returns nil and no error if the bake is gone, or if another VM has its id. It may be finished by now.
func (h *host) readBake(ctx context.Context, vm plan.ExpectedVM) (*inventory.Guest, error) {
	switch g := h.read(ctx, vm.Ref); {
	case g.Err != nil && !inventory.IsGone(ctx, h.client, vm.Ref.VMID):
		return nil, g.Err
	case g.IsBase() && g.Marker.Instance == vm.Instance:
		return g, nil
	default:
		return nil, nil
	}
}
