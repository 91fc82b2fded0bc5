package plan

import (
	"maps"
	"net/netip"
	"slices"
	"sync"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/proxmox/provision/diff"
)

// RangeAddress is an address that a new VM got from a range.
type RangeAddress struct {
	Key     string // such as network.ipv4
	Range   model.Addressing
	Address netip.Addr
}

// Addresses lets a run go on to the next address of a range where another run has taken the planned one, as it goes
// on to the next VMID. It is safe to use from many goroutines.
type Addresses struct {
	mu    sync.Mutex
	pool  *addressPool
	peers cloudinit.Peers
	// mayReassign is false where the plan could not read every VM, so that the lowest free address may not be free.
	mayReassign bool
}

// NewAddresses returns the addresses for one run of a plan.
func NewAddresses(p *Plan) *Addresses {
	a := &Addresses{pool: newAddressPool(nil), peers: p.Peers}
	if p.addresses != nil {
		a.pool.taken = maps.Clone(p.addresses.pool.taken)
		a.mayReassign = p.addresses.mayReassign
	}
	return a
}

// Peers are the fleet's static addresses as they are now.
func (a *Addresses) Peers() cloudinit.Peers {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.peers
}

// Reassign returns the operation with the next free address in place of each that is among those taken.
// It reports false where a range has no other.
func (a *Addresses) Reassign(op *CreateOp, taken []netip.Addr) (*CreateOp, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.mayReassign {
		return nil, false
	}
	for _, address := range taken {
		a.pool.taken[address] = true
	}
	next := *op
	next.Spec, next.Marker = op.Spec.Copy(), op.Marker.Copy()
	next.RangeAddresses = slices.Clone(op.RangeAddresses)
	next.Replaces = nil // it has been deleted already
	for _, addressing := range next.Spec.Addressings() {
		i := slices.IndexFunc(next.RangeAddresses, func(r RangeAddress) bool { return r.Key == addressing.Key })
		if i < 0 || !slices.Contains(taken, next.RangeAddresses[i].Address) {
			continue
		}
		assigned := &next.RangeAddresses[i]
		address, found := a.pool.lowest(assigned.Range)
		if !found {
			return nil, false
		}
		a.pool.taken[address] = true
		assigned.Address = address
		*addressing.Addressing = assigned.Range.WithAddress(address)
	}
	a.peers = a.peers.WithAddresses(next.Spec.Name, next.Spec.StaticAddresses())
	diff.RecordAddresses(next.Marker, next.Spec, digestOfPeers(a.peers))
	return &next, true
}
