package plan

import (
	"context"
	"slices"
	"sync"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

// VMIDPool hands out a cluster's VMIDs in turn, since the cluster itself reserves nothing.
// A run keeps one too, for the ids that another client takes first.
type VMIDPool struct {
	mu      sync.Mutex
	taken   map[int]bool
	cursors map[int]int // how far the search from each start number has got
	next    int         // no id below it is free for a VM whose spec names none
	limit   int         // nor is any from here up; 0 if there is no limit
}

// VMIDPools has a pool for each cluster.
type VMIDPools map[string]*VMIDPool

// NewVMIDPools returns pools in which the ids of a snapshot's guests are taken.
func NewVMIDPools(snapshot *inventory.Snapshot) VMIDPools {
	pools := VMIDPools{}
	for _, h := range snapshot.Hosts {
		if pools[h.Cluster] == nil {
			pools[h.Cluster] = &VMIDPool{taken: map[int]bool{}, cursors: map[int]int{}}
		}
		for _, g := range h.Guests {
			pools[h.Cluster].taken[g.VMID] = true
		}
	}
	return pools
}

// Reserve keeps an id from being handed out.
func (p *VMIDPool) Reserve(id int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken[id] = true
}

// Refresh asks the cluster which ids it would give to a VM whose spec names none.
func (p *VMIDPool) Refresh(ctx context.Context, lookup *inventory.Lookup) error {
	next, err := lookup.NextID(ctx)
	if err != nil {
		return err
	}
	options, _ := lookup.Options(ctx) // where they cannot be read, there is no limit to go by
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next = max(p.next, next)
	p.limit = options.VMIDLimit
	return nil
}

// Take hands out the next id that the spec allows.
func (p *VMIDPool) Take(ids model.VMIDs) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	id := max(ids.First, p.cursors[ids.First])
	if ids.First == 0 {
		id = max(id, p.next)
	}
	for p.taken[id] {
		id++
	}
	switch {
	case ids.First == 0 && p.limit > 0 && id >= p.limit:
		return 0, proxmox.Decline("set vm_id, or widen Next Free VMID Range in the datacenter's options",
			"every VMID below the datacenter's limit of %d is taken", p.limit)
	case ids.Allows(id):
		p.taken[id] = true
		p.cursors[ids.First] = id
		return id, nil
	case ids.Fixed():
		return 0, proxmox.Decline("choose another vm_id, or leave it out", "VMID %d is taken", ids.First)
	default:
		return 0, proxmox.Decline("widen vm_id", "every VMID from %d to %d is taken", ids.First, ids.Last)
	}
}

// assignVMIDs gives each new VM on a host its id, and returns the problems.
func (p *planner) assignVMIDs(ctx context.Context, h *host, decisions []*decision) (problems []string) {
	var fixed, others []*decision
	for _, d := range decisions {
		switch op := d.create(); {
		case op == nil || op.VMID != 0:
		case d.spec.VMID.Fixed():
			fixed = append(fixed, d)
		default:
			others = append(others, d)
		}
	}
	pool := p.vmids[h.Cluster]
	if slices.ContainsFunc(others, func(d *decision) bool { return d.spec.VMID.First == 0 }) {
		if err := pool.Refresh(ctx, h.lookup); err != nil {
			return []string{"cannot get a free VMID: " + proxmox.Explain(err)}
		}
	}
	// Fixed ids go first, so that no other VM of the plan takes one.
	for _, d := range slices.Concat(fixed, others) {
		id, err := pool.Take(d.spec.VMID)
		if err != nil {
			problems = append(problems, d.spec.Name+": "+proxmox.Explain(err))
		}
		d.create().VMID = id
	}
	return problems
}

// idsOfLaterVMs returns the ids that the file asks for, of the VMs that are missing and that this plan does not make.
func (p *planner) idsOfLaterVMs() (keys []inventory.GuestKey) {
	later := sliceutil.Filter(p.creations(), func(d *decision) bool {
		return d.create().VMID == 0 && d.spec.VMID.First != 0
	})
	for _, d := range later {
		if d.spec.VMID.Fixed() {
			p.vmids[d.host.Cluster].Reserve(d.spec.VMID.First)
			keys = append(keys, inventory.GuestKey{Cluster: d.host.Cluster, VMID: d.spec.VMID.First})
		}
	}
	for _, d := range later {
		if id, err := p.vmids[d.host.Cluster].Take(d.spec.VMID); err == nil { // from a range, since the others are taken
			keys = append(keys, inventory.GuestKey{Cluster: d.host.Cluster, VMID: id})
		}
	}
	return keys
}
