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

var errOtherRunBakes = errors.New("another run is baking the same base")

// otherBakes reads the baked bases that were unfinished at the plan, or have appeared since.
func (h *host) otherBakes(ctx context.Context) ([]*inventory.Guest, error) {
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
	isBaked := func(g *inventory.Guest) bool { return g.IsBase() && !g.Marker.Bake.IsZero() }
	return inventory.Distinct(sliceutil.Filter(guests, isBaked)), nil
}

func (j *job) findOtherBakes(ctx context.Context) ([]*inventory.Guest, error) {
	tries := j.newBackoff()
	for {
		bakes, err := j.host.otherBakes(ctx)
		if err == nil {
			return bakes, nil
		}
		if !tries.retry(ctx, err) {
			return nil, fmt.Errorf("cannot look whether another run is baking its base: %w", err)
		}
	}
}

// awaitOtherBakes deletes the bakes whose runs have ended, and waits for those that are in the way. It returns the
// base, if another run has baked it since the plan.
func (n *newVM) awaitOtherBakes(ctx context.Context, bake *plan.Bake) (*inventory.Guest, error) {
	j := n.job
	timeouts := j.run.runner.Timeouts
	// A run on another machine is known to have ended only by its silence, which is measured on our own clock.
	firstSeen := map[string]time.Time{}
	isSilent := func(g *inventory.Guest) bool {
		sign := g.Marker.Instance + g.Marker.Bake.Time.String()
		if firstSeen[sign].IsZero() {
			firstSeen[sign] = time.Now()
		}
		return time.Since(firstSeen[sign]) > 2*timeouts.OtherRun
	}
	pauses, awaited := j.newBackoff(), 0
	for {
		others, err := j.findOtherBakes(ctx)
		if err != nil {
			return nil, err
		}
		var inTheWay *inventory.Guest
		for _, g := range others {
			blocks := bake.IsInTheWay(g, n.spec)
			if !g.IsAbandonedBake() && (!blocks || !isSilent(g)) {
				if blocks {
					inTheWay = g
				}
				continue
			}
			if err := j.deleteAbandonedBake(ctx, g); err != nil && blocks {
				return nil, err
			}
		}
		if inTheWay == nil {
			return bake.NewestBase(others, bake.Size), nil
		}
		if awaited != inTheWay.VMID {
			awaited = inTheWay.VMID
			j.begin(StepBake, fmt.Sprintf("waiting for another run's bake, VM %d", awaited))
		}
		if !pauses.wait(j.run.starting) {
			return nil, j.run.starting.Err()
		}
	}
}

// deleteAbandonedBake deletes a bake once, however many jobs find it.
func (j *job) deleteAbandonedBake(ctx context.Context, g *inventory.Guest) error {
	_, err := j.run.deletedBakes.Get(g.Marker.Instance, func() (struct{}, error) {
		j.begin(StepBake, fmt.Sprintf("deleting VM %d, a bake that an earlier run left unfinished", g.VMID))
		err := j.helperJob().deleteBake(ctx, plan.Expect(g))
		if err != nil {
			j.warn("%s, a bake that an earlier run left unfinished, could not be deleted: %v", g, err)
		}
		return struct{}{}, err
	})
	return err
}

// deleteBake deletes an unfinished bake. It leaves alone whatever else has the id by now.
func (j *job) deleteBake(ctx context.Context, vm plan.ExpectedVM) error {
	g := j.host.read(ctx, vm.Ref)
	isGone := g.Err != nil && inventory.IsGone(ctx, j.host.client, vm.Ref.VMID)
	isOther := g.Err == nil && (!g.IsUnfinishedBake() || g.Marker.Instance != vm.Instance)
	if isGone || isOther {
		return nil
	}
	status, _ := j.host.client.Status(ctx, vm.Ref) // the deletion also copes with one that it did not know to run
	vm.Status = status.Status
	return j.deleteOwnVM(ctx, vm)
}

// yieldToOtherRun decides whether this bake may start. As with two copies of a VM, the higher VMID gives way at once,
// and the lower waits a little, because the other run may have looked too early to see it.
func (b *baking) yieldToOtherRun(ctx context.Context) error {
	j := b.job
	timeouts := j.run.runner.Timeouts
	for deadline := time.Now().Add(timeouts.OtherRun); ; {
		others, err := j.findOtherBakes(ctx)
		if err != nil {
			return err
		}
		rivals := sliceutil.Filter(others, func(g *inventory.Guest) bool { return b.bake.IsInTheWay(g, b.spec) })
		isAhead := func(g *inventory.Guest) bool {
			status, _ := j.host.client.Status(ctx, g.Ref)
			return g.VMID < b.vm.Ref.VMID || status.Status == "running" || time.Now().After(deadline)
		}
		switch {
		case slices.ContainsFunc(rivals, isAhead), b.bake.NewestBase(others, b.bake.Size) != nil:
			return errOtherRunBakes
		case len(rivals) == 0:
			return nil
		}
		if err := parallel.Sleep(ctx, 3*timeouts.FirstRetry); err != nil {
			return err
		}
	}
}
