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
)

func usesRange(d *model.DesiredVM) bool {
	return slices.ContainsFunc(d.Hosts, func(host string) bool {
		spec, _ := d.Resolve(model.Location{Host: host, Node: d.Node})
		return spec != nil && spec.HasRange()
	})
}

// assignAddresses gives each new VM addresses from its ranges that no guest is known to have.
func (p *planner) assignAddresses(ctx context.Context) error {
	withRanges := sliceutil.Filter(p.decisions, func(d *decision) bool { return d.getsNewSystem() && d.spec.HasRange() })
	if len(withRanges) > 0 { // anyone's VM may have an address in the range
		p.snapshot = p.snapshot.WithConfigs(ctx, p.lookups, func(*inventory.Guest) bool { return true })
	}
	holders := map[netip.Addr]*inventory.Guest{}
	for _, g := range p.snapshot.Guests() {
		for _, address := range g.Addresses() {
			holders[address] = g
		}
	}
	p.warnOfTakenAddresses(holders)
	if len(withRanges) == 0 {
		return nil
	}
	pool := newAddressPool(p.resolvedSpecs())
	for address := range holders {
		pool.taken[address] = true
	}

	// A VM that cannot be read has a low address, or a high one from its own node's share of the range.
	ownUnreadable := slices.ContainsFunc(p.decisions, func(d *decision) bool {
		return d.item.Action == Unknown && usesRange(d.desired)
	})
	fromTop := ownUnreadable || p.snapshot.Incomplete()
	if fromTop {
		p.warnings = append(p.warnings,
			"not every VM's address can be read, so new ones come from the top of their range where there is room")
	}
	var problems model.Problems
	for _, d := range withRanges {
		written := d.spec.StaticAddresses()
		unassigned := pool.assign(d.spec, func(a model.Addressing) (address netip.Addr, found bool) {
			if fromTop {
				address, found = pool.highest(a, p.shareOf(d), len(p.decisions)+len(holders))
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
			op.RangeAddresses = sliceutil.Filter(d.spec.StaticAddresses(), func(address netip.Addr) bool {
				return !slices.Contains(written, address)
			})
		}
	}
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

// warnOfTakenAddresses only warns, since separate networks may well use the same addresses.
func (p *planner) warnOfTakenAddresses(holders map[netip.Addr]*inventory.Guest) {
	for _, d := range p.creations() {
		for _, address := range d.spec.StaticAddresses() {
			holder := holders[address]
			if !d.selected || holder == nil || holder.Template || d.existing != nil && holder.Key() == d.existing.Key() {
				continue
			}
			warning := fmt.Sprintf("%s gets %s, which %s (%s) also has", d.spec.Name, address, holder, holder.Name)
			p.warnings = append(p.warnings, warning)
		}
	}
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
	for _, d := range p.decisions {
		switch {
		case d.getsNewSystem():
			p.peers = appendPeer(p.peers, d.spec.Name, d.spec.StaticAddresses())
		case d.existing != nil:
			p.peers = appendPeer(p.peers, d.existing.Marker.Name, d.existing.Addresses())
		case len(d.desired.Hosts) == 1:
			if spec, _ := d.desired.Resolve(model.Location{Host: d.desired.Hosts[0], Node: d.desired.Node}); spec != nil {
				p.peers = appendPeer(p.peers, spec.Name, spec.StaticAddresses())
			}
		}
	}
	if p.request.WithoutFile { // the rest of the fleet then looks like leftovers
		for _, g := range p.leftovers {
			p.peers = appendPeer(p.peers, g.Marker.Name, g.Addresses())
		}
	}
	if len(p.peers) > 0 {
		p.peersDigest = marker.Digest("", fmt.Sprint(p.peers))
	}
}

func appendPeer(peers []cloudinit.Peer, name string, addresses []netip.Addr) []cloudinit.Peer {
	if len(addresses) == 0 {
		return peers
	}
	peer := cloudinit.Peer{Name: name}
	peer.IPv4, _ = sliceutil.Find(addresses, netip.Addr.Is4)
	peer.IPv6, _ = sliceutil.Find(addresses, netip.Addr.Is6)
	return append(peers, peer)
}
