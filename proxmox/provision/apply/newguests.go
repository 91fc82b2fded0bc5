package apply

import (
	"context"
	"fmt"
	"sync"
	"time"

	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// newGuestWatcher finds the VMs of a host that have appeared since the plan, and that this run did not make.
// The zero value is ready to use.
type newGuestWatcher struct {
	looks parallel.Batcher[[]*inventory.Guest]
	// settled has the guests that cannot turn into a duplicate, by fingerprint: nil for one that the plan saw,
	// and otherwise as it was read. Only the look under way uses it.
	settled map[string]*inventory.Guest

	mu  sync.Mutex
	own map[int]bool
}

// fingerprint tells a VM from the next holder of its id, as far as the cluster's list can.
func fingerprint(g proxmox.Guest) string {
	return fmt.Sprint(g.VMID, g.Name, vmconfig.TagSet(g.Tags...))
}

// setOwn notes that an id is this run's own, or no longer is.
func (w *newGuestWatcher) setOwn(vmid int, own bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.own == nil {
		w.own = map[int]bool{}
	}
	w.own[vmid] = own
}

func (w *newGuestWatcher) isOwn(vmid int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.own[vmid]
}

// lookForNewGuests returns a look that began after since, or that begins within the interval.
func (h *host) lookForNewGuests(
	ctx context.Context, since time.Time, interval time.Duration,
) *parallel.Batch[[]*inventory.Guest] {
	return h.newGuests.looks.Join(since, interval, func() ([]*inventory.Guest, error) { return h.newGuests.look(ctx, h) })
}

// lookInterval spaces the looks of new VMs that watch several hosts. It grows with the cost of one look
// at all hosts, so that these take the same small share of any run: 16 ms for 12 VMs on 3, and 0.6 s for 1,000 on 100.
func lookInterval(p *plan.Plan) time.Duration {
	const perHost, perVM = 5 * time.Millisecond, 100 * time.Microsecond
	return time.Duration(len(p.Inventory.Hosts))*perHost + time.Duration(len(p.Items))*perVM
}

func (w *newGuestWatcher) look(ctx context.Context, h *host) ([]*inventory.Guest, error) {
	if w.settled == nil {
		w.settled = map[string]*inventory.Guest{}
		for _, g := range h.Guests {
			if !g.BeingCreated() {
				w.settled[fingerprint(g.Guest)] = nil
			}
		}
	}
	resources, err := h.client.Resources(ctx)
	if err != nil {
		return nil, err
	}
	var found, unread []*inventory.Guest
	for _, listed := range resources.Guests {
		if w.isOwn(listed.VMID) || listed.Container {
			continue
		}
		g := h.NewGuest(listed)
		switch read, isSettled := w.settled[fingerprint(listed)]; {
		case g.BeingCreated(): // its run will see our VM afterwards, and give way or wait
		case read != nil:
			found = append(found, read)
		case !isSettled && h.NodeErr(g.Node) == nil:
			unread = append(unread, g)
		}
	}
	for i, g := range parallel.Map(unread, func(g *inventory.Guest) *inventory.Guest { return h.read(ctx, g.Ref) }) {
		if proxmox.IsNetworkFault(g.Err) && unread[i].Tagged() {
			return nil, g.Err
		}
		if g.Err == nil && g.Lock == "" && (g.Marker == nil || g.Marker.Done) {
			w.settled[fingerprint(unread[i].Guest)] = g
		}
		found = append(found, g)
	}
	return found, nil
}
