package plan

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
)

func usesRange(d *model.DesiredVM) bool { return onAnyHost(d, (*model.VM).HasRange) }

func hasStaticAddressing(d *model.DesiredVM) bool {
	return onAnyHost(d, func(spec *model.VM) bool { return spec.HasRange() || len(spec.StaticAddresses()) > 0 })
}

func onAnyHost(d *model.DesiredVM, holds func(*model.VM) bool) bool {
	return slices.ContainsFunc(d.Hosts, func(host string) bool {
		spec, _ := d.Resolve(model.Location{Host: host, Node: d.Node})
		return spec != nil && holds(spec)
	})
}

// assignAddresses gives each new VM addresses from its ranges that nothing is known to have, and checks its fixed ones.
func (p *planner) assignAddresses(ctx context.Context) error {
	decisions := sliceutil.Filter(p.decisions, (*decision).getsAddresses)
	wanted := p.wantedAddresses(ctx, decisions)
	if len(wanted) == 0 {
		return nil
	}
	taken := p.findTakenAddresses(ctx, wanted)
	for _, w := range wanted {
		if w.Mode == model.AddressStatic {
			p.checkFixedAddress(ctx, w, taken)
		}
	}
	withRanges := sliceutil.Filter(decisions, func(d *decision) bool { return d.work != nil && d.spec.HasRange() })
	if len(withRanges) == 0 {
		return nil
	}
	unknown := p.findUnknownAddresses(ctx, taken)
	pool := newAddressPool(p.resolvedSpecs())
	for address := range taken {
		pool.taken[address] = true
	}
	p.addresses = &Addresses{pool: pool}

	// A VM that cannot be read has a low address, or a high one from its own node's share of the range.
	ownUnreadable := p.fleetHosts != nil && len(p.fleetHosts.unseen) > 0 ||
		slices.ContainsFunc(p.decisions, func(d *decision) bool { return d.item.Action == Unknown && usesRange(d.desired) })
	fromTop := ownUnreadable || p.snapshot.Incomplete() ||
		slices.ContainsFunc(unknown, func(u unknownAddress) bool { return !u.hasSeed() })
	if fromTop {
		p.warnings = append(p.warnings,
			"not every VM's address can be read, so new ones come from the top of their range where there is room")
	}
	reserve := len(p.decisions) + taken.countOfGuests()
	var problems model.Problems
	for _, d := range withRanges {
		mayBeAnywhere := func(u unknownAddress) bool { return u.hasSeed() && u.overlaps(d.spec) }
		if u, found := sliceutil.Find(unknown, mayBeAnywhere); found {
			d.skip(u.explain())
			continue
		}
		assigned, unassigned := pool.assign(d.spec, func(a model.Addressing) (address netip.Addr, found bool) {
			if fromTop {
				address, found = pool.highest(a, p.shareOf(d), reserve)
			}
			if found || ownUnreadable {
				return address, found
			}
			return pool.lowest(a)
		})
		if ownUnreadable && len(unassigned) > 0 {
			d.skip("any free address of its range may belong to a VM that cannot be read; " +
				"widen the range, or wait for that host")
			continue
		}
		problems = append(problems, unassigned...)
		if op := d.create(); op != nil {
			op.RangeAddresses = assigned
		}
	}
	p.addresses.mayReassign = !fromTop
	return problems.Sorted().Err()
}

func (p *planner) resolvedSpecs() (specs []*model.VM) {
	for _, d := range p.decisions {
		if d.spec != nil {
			specs = append(specs, d.spec)
		}
	}
	return specs
}

func (p *planner) shareOf(d *decision) rangeShare {
	before := sliceutil.Filter(p.snapshot.Hosts, func(h *inventory.Host) bool { return h.Name < d.host.Name })
	return rangeShare{
		host: len(before), hosts: len(p.snapshot.Hosts),
		node: slices.Index(inventory.NodeNames(d.host.Nodes), d.spec.Node), nodes: len(d.host.Nodes),
	}
}

// findPeers lists the static addresses of the fleet's VMs.
func (p *planner) findPeers() {
	if p.name == "" {
		return
	}
	var peers []cloudinit.Peer
	for _, d := range p.decisions {
		switch {
		case d.getsAddresses():
			peers = appendPeer(peers, d.spec.Name, d.spec.StaticAddresses())
		case d.existing != nil:
			peers = appendPeer(peers, d.desired.Name, d.existing.Addresses())
		case len(d.desired.Hosts) == 1:
			if spec, _ := d.desired.Resolve(model.Location{Host: d.desired.Hosts[0], Node: d.desired.Node}); spec != nil {
				peers = appendPeer(peers, spec.Name, spec.StaticAddresses())
			}
		}
	}
	if p.request.IsEdit() { // the rest of the fleet then looks like leftovers
		for _, g := range p.leftovers {
			peers = appendPeer(peers, g.Marker.Name, g.Addresses())
		}
	}
	p.peers = cloudinit.NewPeers(peers)
	p.peersDigest = digestOfPeers(p.peers)
	if slices.ContainsFunc(p.selected(), func(d *decision) bool { return d.getsNewSystem() && d.spec.HasSeed() }) {
		p.warnings = append(p.warnings, p.peers.Warnings()...)
	}
}

// peersChanged reports whether a guest was told other peers than the fleet has now. A fleet's only VM has none.
func (p *planner) peersChanged(g *inventory.Guest) bool {
	return len(p.decisions)+len(p.leftovers) > 1 && diff.PeersChanged(g.Marker, p.peersDigest)
}

// digestOfPeers is empty where there are none.
func digestOfPeers(peers cloudinit.Peers) string {
	if len(peers.Listed()) == 0 {
		return ""
	}
	return marker.Digest("", fmt.Sprint(peers.Listed()))
}

func appendPeer(peers []cloudinit.Peer, name string, addresses []netip.Addr) []cloudinit.Peer {
	if len(addresses) == 0 {
		return peers
	}
	return append(peers, cloudinit.NewPeer(name, addresses))
}
