package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
)

// Two runs of one fleet can both plan the same new VM, or hand out the same address. Each therefore looks for the
// other's VM between making its own and starting it, and one of the two removes its own.

// duplicateError says that another run has made the same VM, or has handed out the same address, and that its VM is
// the one to stay.
type duplicateError struct {
	other   *inventory.Guest
	address netip.Addr   // set where it is a different VM with our address
	taken   []netip.Addr // with address: all that the VMs made since the plan have
	stalled bool         // it neither started nor went away
}

func (e duplicateError) Error() string {
	if e.address.IsValid() {
		return fmt.Sprintf("%s (%s) has taken %s since the plan", e.other, e.other.Name, e.address)
	}
	return fmt.Sprintf("another run has made it too, as %s", e.other)
}

// hostsToWatch are those where the VM could have been made. An address from a range may be handed out on any host.
func (c *creation) hostsToWatch() []*host {
	hosts := slices.Clone(c.allowedHosts)
	if len(c.op.RangeAddresses) == 0 {
		return hosts
	}
	watched := make(map[string]bool, len(hosts))
	for _, h := range hosts {
		watched[h.Cluster] = true
	}
	for _, other := range c.job.run.plan.Inventory.Clusters() {
		if !watched[other.Cluster] {
			hosts = append(hosts, c.job.run.hosts[other.Name])
		}
	}
	return hosts
}

// findNewGuests looks at all hosts at once. It starts no goroutine for each, since every new VM does this.
func (c *creation) findNewGuests(ctx context.Context, since time.Time) ([]*inventory.Guest, error) {
	run := c.job.run
	interval := lookInterval(run.plan)
	var looks []*parallel.Batch[[]*inventory.Guest]
	for _, h := range c.hostsToWatch() {
		if h != c.job.host {
			looks = append(looks, h.lookForNewGuests(ctx, since, interval))
		}
	}
	limited, cancel := context.WithTimeout(ctx, interval+run.runner.Timeouts.OtherHost)
	defer cancel()
	if len(looks) == 0 {
		interval = 0 // Its own host is then all that it waits for.
	}
	own, err := c.findNewGuestsOnOwnHost(ctx, since, interval)
	if err != nil {
		return nil, err
	}
	found := slices.Clone(own)
	for _, look := range looks {
		guests, _ := look.Wait(limited)
		found = append(found, guests...)
	}
	return found, nil
}

// findDuplicates looks for another run's VM, in lists read after since. Only the VM's own host must answer.
// Copies of the same VM come before other VMs with its address.
func (c *creation) findDuplicates(ctx context.Context, since time.Time) ([]duplicateError, error) {
	guests, err := c.findNewGuests(ctx, since)
	if err != nil {
		return nil, fmt.Errorf("cannot look whether another run has made it too: %w", err)
	}
	var copies, clashes []duplicateError
	isOurAddress := func(address netip.Addr) bool {
		return slices.ContainsFunc(c.op.RangeAddresses, func(own plan.RangeAddress) bool { return own.Address == address })
	}
	var taken []netip.Addr
	for _, g := range guests {
		address, clash := sliceutil.Find(g.Addresses(), isOurAddress)
		switch {
		case g.Marker != nil && g.Marker.Instance == c.vm.Instance: // our own, seen through another entry
			continue
		case plan.HasNetworkOf(g, c.spec): // another run's bake for this very VM, which is about to give way
			continue
		case c.isCopy(g):
			copies = append(copies, duplicateError{other: g})
		case clash:
			clashes = append(clashes, duplicateError{other: g, address: address})
		}
		taken = append(taken, g.Addresses()...)
	}
	for i := range clashes {
		clashes[i].taken = taken
	}
	return append(copies, clashes...), nil
}

// isCopy reports whether a guest is the same VM. Without a fleet, one with its name on another host is not.
func (c *creation) isCopy(g *inventory.Guest) bool {
	onAllowedHost := slices.ContainsFunc(c.allowedHosts, func(h *host) bool { return h.Cluster == g.Cluster })
	return g.InFleet(c.marker.Fleet) && g.Marker.Name == c.marker.Name && (c.marker.Fleet != "" || onAllowedHost)
}

func (c *creation) findNewGuestsOnOwnHost(
	ctx context.Context, since time.Time, interval time.Duration,
) ([]*inventory.Guest, error) {
	tries := c.job.newBackoff()
	for {
		guests, err := c.job.host.lookForNewGuests(ctx, since, interval).Wait(ctx)
		if err == nil || !tries.retry(ctx, err) {
			return guests, err
		}
		since = time.Now()
	}
}

// duplicateCheck returns the check that must pass before the VM just made is started. Any list read from now on will
// do to show that there is no duplicate, so VMs made together share one. Giving way takes a new list, since the
// other run may have given way meanwhile.
func (c *creation) duplicateCheck(ctx context.Context) (mayStart func() error) {
	created := time.Now()
	return sync.OnceValue(func() error {
		if duplicates, err := c.findDuplicates(ctx, created); err != nil || len(duplicates) == 0 {
			return err
		}
		return c.checkForDuplicate(ctx)
	})
}

// checkForDuplicate decides whether the VM just made may stay. Of two runs, the later to finish its create always
// sees the other's VM. The higher VMID gives way at once. The lower waits, because the other run may have looked too
// early to see it.
func (c *creation) checkForDuplicate(ctx context.Context) error {
	timeouts := c.job.run.runner.Timeouts
	deadline := time.Now().Add(timeouts.OtherRun)
	for {
		duplicates, err := c.findDuplicates(ctx, time.Now())
		if err != nil || len(duplicates) == 0 {
			return err
		}
		for _, duplicate := range duplicates {
			if c.mustGiveWayTo(ctx, duplicate.other) {
				return duplicate
			}
		}
		if time.Now().After(deadline) {
			duplicates[0].stalled = true
			return duplicates[0]
		}
		if err := parallel.Sleep(ctx, 3*timeouts.FirstRetry); err != nil {
			return err
		}
	}
}

func (c *creation) mustGiveWayTo(ctx context.Context, other *inventory.Guest) bool {
	if other.Marker == nil || other.Marker.Done {
		return true
	}
	if cmp.Or(cmp.Compare(other.VMID, c.vm.Ref.VMID), cmp.Compare(other.Marker.Instance, c.vm.Instance)) < 0 {
		return true
	}
	status, _ := c.job.run.hosts[other.Host].client.Status(ctx, other.Ref)
	return status.Status == "running"
}

// giveWay removes the VM that this run has just made, in favour of the other run's.
func (c *creation) giveWay(ctx context.Context, duplicate duplicateError) error {
	j := c.job
	own, err := j.host.readExpected(ctx, c.vm)
	if err != nil {
		return err
	}
	status, err := j.host.client.Status(ctx, own.Ref)
	if err != nil {
		return err
	}
	if status.Status != "stopped" || own.Marker.Done { // a third run may have found it and started it
		return proxmox.Decline("destroy one of the two", "%v, and both have been started", duplicate)
	}
	if err := j.deleteOwnVM(ctx, c.vm); err != nil {
		return fmt.Errorf("%w, and this run's VM could not be removed: %w", duplicate, err)
	}
	if duplicate.address.IsValid() {
		j.outcome.VMID, j.outcome.Status, j.outcome.IPv4, j.outcome.IPv6 = 0, "", nil, nil
		return lostAddressError{duplicate}
	}
	return c.awaitOtherRun(duplicate)
}

// lostAddressError says that a new VM has been removed, because another run's VM has its address.
type lostAddressError struct{ duplicateError }

// maxAddressTries ends a contest with runs that keep choosing the same next address.
const maxAddressTries = 5

// createWithFreeAddress makes the VM again, with the next address of its range, each time that it loses its own.
func (j *job) createWithFreeAddress(ctx context.Context, op *plan.CreateOp) error {
	for tries := 1; ; tries++ {
		err := j.create(ctx, op)
		lost, hasLost := errors.AsType[lostAddressError](err)
		if !hasLost {
			return err
		}
		next, found := j.run.addresses.Reassign(op, lost.taken)
		if !found || tries == maxAddressTries {
			return proxmox.Decline("run again, for another address",
				"%v, so this VM was removed before its first start", lost)
		}
		op = next
		j.outcome.AddAddresses(op.Marker.StaticAddresses())
		j.warn("%v, so this VM gets the next address", lost)
		if peers := j.run.addresses.Peers(); len(peers.Listed()) > 1 && peers.Lists(op.Spec.Name) {
			j.warn("VMs of its fleet that were made before it have %s in their list of peers", lost.address)
		}
	}
}

// deleteOwnVM deletes a VM that this run made and never started.
func (j *job) deleteOwnVM(ctx context.Context, vm plan.ExpectedVM) error {
	g, err := j.host.readExpected(ctx, vm)
	if err != nil {
		return err
	}
	dependents, err := j.host.lookup.Dependents(ctx, j.host.Host, g.Ref, false, time.Now())
	if err != nil {
		return err
	}
	return j.deleteVM(ctx, plan.UndoCreate(g, dependents))
}

// acceptDuplicateInstead lets a failed create pass where another run's success is what made it fail.
func (c *creation) acceptDuplicateInstead(ctx context.Context, failure error) error {
	if ctx.Err() != nil || proxmox.IsNetworkFault(failure) || errors.Is(failure, context.DeadlineExceeded) {
		return failure
	}
	duplicates, _ := c.findDuplicates(ctx, time.Now())
	if len(duplicates) == 0 || duplicates[0].address.IsValid() {
		return failure
	}
	return c.awaitOtherRun(duplicates[0])
}

// awaitOtherRun reports the other run's VM as the outcome, once that run has finished it.
func (c *creation) awaitOtherRun(duplicate duplicateError) error {
	j := c.job
	j.release()
	j.warn("%v; that one stays", duplicate)
	other, h := duplicate.other, j.run.hosts[duplicate.other.Host]
	timeout := j.run.runner.Timeouts.OtherRun
	if j.item.Awaited || c.spec.Started && other.Running() {
		timeout += c.spec.Agent.Timeout
	}
	j.begin(StepAfter, "the other run")
	err := poll(j.run.starting, timeout, "", func(ctx context.Context) bool {
		if now, err := h.readExpected(ctx, plan.Expect(other)); err == nil {
			status, _ := h.client.Status(ctx, other.Ref)
			now.Status = status.Status
			other = now
		}
		return other.Marker.Done || duplicate.stalled
	})
	j.outcome.VM = other.VM()
	switch {
	case other.Marker.Done:
		return nil
	case errors.Is(err, context.Canceled):
		return err
	default:
		return proxmox.Decline("run again", "%v, but has not finished it", duplicate)
	}
}
