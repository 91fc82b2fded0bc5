package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// twinError says that another run has made the same VM, or has handed out the same address, and
// that its VM is the one to stay.
type twinError struct {
	twin    *guest
	address netip.Addr // set where it is another VM with our address
	stalled bool       // it neither started nor went away
}

func (e twinError) Error() string {
	if e.address.IsValid() {
		return fmt.Sprintf("%s (%s) has taken %s since the plan", e.twin, e.twin.Name, e.address)
	}
	return fmt.Sprintf("another run has made it too, as %s", e.twin)
}

// findTwins looks on every host where the VM could have been made. Only its own must answer.
func (b *build) findTwins(ctx context.Context, j *job) (twins []twinError, err error) {
	lists := gather(b.rivals, func(s *site) []*guest {
		look := func() ([]*guest, error) { return j.run.lookout(s).newcomers(ctx) }
		if s != b.site {
			return within(j.run.engine.patience.bystander, look)
		}
		var newcomers []*guest
		for tries := j.backoff(); ; {
			if newcomers, err = look(); err == nil || !tries.again(ctx, err) {
				return newcomers
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("cannot look whether another run has made it too: %w", err)
	}
	var clashes []twinError
	for _, g := range slices.Concat(lists...) {
		address, clash := find(g.addresses(), func(address netip.Addr) bool { return slices.Contains(b.handedOut, address) })
		switch {
		case g.key() == guestKey{b.site.cluster, b.vmid} && g.mark != nil && g.mark.Instance == b.mark.Instance:
		case g.inFleet(b.mark.Fleet) && g.mark.Name == b.mark.Name:
			twins = append(twins, twinError{twin: g})
		case clash:
			clashes = append(clashes, twinError{twin: g, address: address})
		}
	}
	return append(twins, clashes...), nil
}

// within gives what a look finds in time, and else nothing.
func within(limit time.Duration, look func() ([]*guest, error)) []*guest {
	result := make(chan []*guest, 1)
	go func() { found, _ := look(); result <- found }()
	select {
	case found := <-result:
		return found
	case <-time.After(limit):
		return nil
	}
}

// watchForTwin looks while the VM's other work goes on. Its result waits for the verdict, and
// looks again before it says to give way: the twin may have done so meanwhile.
func (b *build) watchForTwin(ctx context.Context, j *job) (verdict func() error) {
	first := begin(func() error { return b.lookForTwin(ctx, j) })
	return sync.OnceValue(func() error {
		if twin, found := errors.AsType[twinError](first()); found && !twin.stalled {
			return b.lookForTwin(ctx, j)
		}
		return first()
	})
}

// lookForTwin decides, before a first start, whether the VM just made may stay. Of two runs, the
// later to finish its create always sees the other's VM. The higher VMID gives way at once. The
// lower waits, because the other run may have looked too early to see it.
func (b *build) lookForTwin(ctx context.Context, j *job) error {
	deadline := time.Now().Add(j.run.engine.patience.twin)
	for {
		twins, err := b.findTwins(ctx, j)
		if err != nil || len(twins) == 0 {
			return err
		}
		if winner, found := find(twins, func(found twinError) bool { return b.givesWayTo(ctx, found.twin) }); found {
			return winner
		}
		if twins[0].stalled = time.Now().After(deadline); twins[0].stalled {
			return twins[0]
		}
		if err := sleep(ctx, 3*j.run.engine.patience.firstStep); err != nil {
			return err
		}
	}
}

func (b *build) givesWayTo(ctx context.Context, twin *guest) bool {
	if twin.mark == nil || twin.mark.Done || cmp.Or(cmp.Compare(twin.VMID, b.vmid), cmp.Compare(twin.mark.Instance, b.mark.Instance)) < 0 {
		return true
	}
	status, _ := twin.site.client.Status(ctx, twin.Ref)
	return status.Status == "running"
}

// yield removes the VM that this run just made, in favour of its twin.
func (b *build) yield(ctx context.Context, j *job, found twinError) error {
	own, err := b.site.reread(ctx, j.ref(), b.mark.Instance)
	if err != nil {
		return err
	}
	// A third run may have found it and started it.
	if status, err := b.site.client.Status(ctx, own.Ref); err != nil || status.Status != "stopped" || own.mark.Done {
		return cmp.Or(err, refusal("destroy one of the two", "%v, and both have been started", found))
	}
	own.mark.Destroy.Unreferenced = false
	if err := j.destroy(ctx, own); err != nil {
		return fmt.Errorf("%w, and this run's VM could not be removed: %w", found, err)
	}
	if found.address.IsValid() {
		j.outcome.VMID, j.outcome.Status, j.outcome.IPv4, j.outcome.IPv6 = 0, "", nil, nil
		return refusal("run again, for another address", "%v, so this VM was removed before its first start", found)
	}
	return b.deferTo(j, found)
}

// excuse lets a failed create pass where another run's success is what made it fail.
func (b *build) excuse(ctx context.Context, j *job, failure error) error {
	if ctx.Err() != nil || isNetworkFault(failure) || errors.Is(failure, context.DeadlineExceeded) {
		return failure
	}
	twins, _ := b.findTwins(ctx, j)
	if len(twins) == 0 || twins[0].address.IsValid() {
		return failure
	}
	return b.deferTo(j, twins[0])
}

// deferTo reports the other run's VM, once that run has finished it.
func (b *build) deferTo(j *job, found twinError) error {
	j.leave()
	j.warn("%v; that one stays", found)
	twin, limit := found.twin, j.run.engine.patience.twin
	if j.item.awaited {
		limit += b.vm.Agent.Timeout
	}
	j.begin(StepAfter, "the other run")
	err := poll(j.run.admitting, limit, func(ctx context.Context) bool {
		if now, err := twin.site.reread(ctx, twin.Ref, twin.mark.Instance); err == nil {
			status, _ := twin.site.client.Status(ctx, twin.Ref)
			twin, now.Status = now, status.Status
		}
		return twin.mark.Done || found.stalled
	}, "")
	if j.outcome.VM = twin.view(); twin.mark.Done {
		return nil
	}
	if errors.Is(err, context.Canceled) {
		return err
	}
	return refusal("run again", "%v, but has not finished it", found)
}
