package plan

import (
	"fmt"
	"net/netip"
	"slices"

	"pvefleet/model"
)

// addressPool hands out the addresses of ranges.
type addressPool struct {
	taken map[netip.Addr]bool
	// cursors say how far each range has been searched, which keeps handing out many addresses linear.
	cursors map[model.Addressing]netip.Addr
	// descents do the same for searches from the top.
	descents map[descentKey]*descent
}

// newAddressPool returns a pool in which the specs' gateways, resolvers and static addresses are taken.
func newAddressPool(specs []*model.VM) *addressPool {
	pool := &addressPool{
		taken: map[netip.Addr]bool{}, cursors: map[model.Addressing]netip.Addr{}, descents: map[descentKey]*descent{},
	}
	for _, spec := range specs {
		for _, address := range slices.Concat(serversOf(spec), spec.StaticAddresses()) {
			pool.taken[address] = true
		}
	}
	return pool
}

func (p *addressPool) isFree(a model.Addressing, address netip.Addr) bool {
	subnet := a.Prefix.Masked()
	isNetworkOrBroadcast := address == subnet.Addr() || address.Is4() && !subnet.Contains(address.Next())
	isPointToPoint := subnet.Bits() >= address.BitLen()-1
	return !p.taken[address] && (!isNetworkOrBroadcast || isPointToPoint)
}

func (p *addressPool) lowest(a model.Addressing) (netip.Addr, bool) {
	address, begun := p.cursors[a]
	if !begun {
		address = a.Prefix.Addr()
	}
	for ; address.IsValid() && a.InRange(address); address = address.Next() {
		p.cursors[a] = address
		if p.isFree(a, address) {
			return address, true
		}
	}
	return address, false
}

// highest counts down from the top of the range, through one node's share of it. It leaves out the lowest reserve
// addresses.
func (p *addressPool) highest(a model.Addressing, share rangeShare, reserve int) (netip.Addr, bool) {
	key := descentKey{a, share, reserve}
	d := p.descents[key]
	if d == nil {
		d = &descent{address: a.Last, bottom: a.Prefix.Addr()}
		for range reserve {
			d.bottom = d.bottom.Next()
		}
		p.descents[key] = d
	}
	for ; d.bottom.IsValid() && !d.address.Less(d.bottom); d.offset++ {
		if share.has(d.offset) && p.isFree(a, d.address) {
			return d.address, true
		}
		d.address = d.address.Prev()
	}
	return netip.Addr{}, false
}

type descentKey struct {
	addressing model.Addressing
	share      rangeShare
	reserve    int
}

// descent is how far a search from the top of a range has come.
type descent struct {
	address, bottom netip.Addr
	offset          int // of address, from the top
}

// rangeShare is one node's part of a range. Addresses are dealt out from the top to the hosts in turn, and each
// host's to its nodes, so that runs which cannot see each other's nodes do not pick the same one.
type rangeShare struct{ host, hosts, node, nodes int }

func (s rangeShare) has(offset int) bool {
	return offset%s.hosts == s.host && offset/s.hosts%s.nodes == s.node
}

// assign replaces each range of the spec with the address that pick finds in it.
func (p *addressPool) assign(
	spec *model.VM, pick func(model.Addressing) (netip.Addr, bool),
) (assigned []RangeAddress, problems model.Problems) {
	for _, a := range spec.Addressings() {
		if a.Mode != model.AddressRange {
			continue
		}
		address, found := pick(*a.Addressing)
		if !found {
			origin, _ := spec.Origin(a.Key)
			cause := fmt.Sprintf("the range %s has too few free addresses", a.Addressing)
			problems = append(problems, model.Problem{At: origin.At, Key: a.Key, Cause: cause, Fix: "widen it"})
			continue
		}
		p.taken[address] = true
		assigned = append(assigned, RangeAddress{Key: a.Key, Range: *a.Addressing, Address: address})
		*a.Addressing = a.WithAddress(address)
	}
	return assigned, problems
}
