package plan

import (
	"context"
	"sync"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
)

// macPool keeps the MACs of one plan apart, from each other and from those of the guests that were read. Behind a
// datacenter's prefix there may be as few as 20 bits left to chance.
type macPool struct {
	mu    sync.Mutex
	taken map[string]bool
}

// generateMACs gives a MAC to each NIC that has none. existing is the VM that the spec is of, or nil.
func (p *planner) generateMACs(ctx context.Context, h *host, spec *model.VM, existing *inventory.Guest) {
	prefix := ""
	if existing == nil || needsNewNIC(spec, existing) {
		prefix = h.options(ctx).MACPrefix
	}
	if prefix == "" {
		spec.GenerateMACs()
		return
	}
	pool := &p.macs
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if pool.taken == nil {
		pool.taken = knownMACs(p.snapshot)
	}
	for _, nic := range spec.NICs() {
		if nic.MAC != "" {
			continue
		}
		nic.MAC = model.RandomMAC(prefix)
		for pool.taken[nic.MAC] {
			nic.MAC = model.RandomMAC(prefix)
		}
		pool.taken[nic.MAC] = true
	}
}

func needsNewNIC(spec *model.VM, g *inventory.Guest) bool {
	for number := range spec.NICs() {
		if _, exists := g.NIC(number); !exists {
			return true
		}
	}
	return false
}

func knownMACs(snapshot *inventory.Snapshot) map[string]bool {
	known := map[string]bool{}
	for _, h := range snapshot.Hosts {
		for _, g := range h.Guests {
			for _, nic := range g.Facts.NICs {
				known[nic.MAC] = true
			}
		}
	}
	return known
}
