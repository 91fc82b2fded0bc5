package plan

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
)

// takenAddresses says who is known to have each address.
type takenAddresses map[netip.Addr][]inventory.AddressUse

func (t takenAddresses) countOfGuests() (count int) {
	for _, uses := range t {
		if slices.ContainsFunc(uses, func(use inventory.AddressUse) bool { return use.Guest != nil }) {
			count++
		}
	}
	return count
}

// wantedAddress is a fixed address or a range that a VM is about to get, and the network that it is for.
type wantedAddress struct {
	model.NICAddressing
	decision *decision
	network  inventory.Network
}

// wantedAddresses leaves out those that a VM has already, and keeps when it is made anew.
func (p *planner) wantedAddresses(ctx context.Context, decisions []*decision) (wanted []wantedAddress) {
	for _, d := range decisions {
		networks := map[int]*model.Network{}
		for number, nic := range d.spec.NICs() {
			networks[number] = nic
		}
		for _, a := range d.spec.Addressings() {
			isKept := d.existing != nil && slices.Contains(d.existing.Addresses(), a.Prefix.Addr()) &&
				!d.lendsAddressOnly()
			if a.Mode == model.AddressRange || a.Mode == model.AddressStatic && d.selected && !isKept {
				wanted = append(wanted, wantedAddress{a, d, d.networkOf(ctx, networks[a.NIC])})
			}
		}
	}
	return wanted
}

func (d *decision) networkOf(ctx context.Context, nic *model.Network) inventory.Network {
	bridge := cmp.Or(nic.Bridge, d.spec.Network.Bridge)
	if bridge == "" {
		bridges, _ := d.host.lookup.Bridges(ctx, d.spec.Node) // the checks report a failure
		bridge = defaultBridge(bridges)
	}
	return inventory.Network{Host: d.host.Name, Node: d.spec.Node, Bridge: bridge, VLAN: nic.VLAN}
}

// findTakenAddresses reads all that can tell who has an address. Agents are asked only on the wanted networks.
func (p *planner) findTakenAddresses(ctx context.Context, wanted []wantedAddress) takenAddresses {
	p.snapshot = p.snapshot.WithConfigs(ctx, p.lookups, inventory.EveryVM)
	var networks []inventory.Network
	for _, w := range wanted {
		networks = sliceutil.AppendUnique(networks, w.network)
	}
	var answers parallel.Cache[inventory.Network, bool]
	isWanted := func(network inventory.Network) bool {
		is, _ := answers.Get(network, func() (bool, error) {
			return slices.ContainsFunc(networks, func(n inventory.Network) bool { return p.isSameNetwork(ctx, n, network) }), nil
		})
		return is
	}
	type survey struct {
		uses    []inventory.AddressUse
		unasked int
	}
	clusters := p.snapshot.Clusters()
	surveys := parallel.Map(clusters, func(h *inventory.Host) survey {
		static := p.lookups[h.Name].AddressUses(ctx, h)
		leased, unasked := p.lookups[h.Name].AgentAddressUses(ctx, h, isWanted)
		return survey{slices.Concat(static, leased), unasked}
	})
	taken := takenAddresses{}
	for i, found := range surveys {
		for _, use := range found.uses {
			if !isLentByOwnVM(use, wanted) {
				taken[use.Address] = append(taken[use.Address], use)
			}
		}
		if found.unasked > 0 {
			p.warnings = append(p.warnings, fmt.Sprintf(
				"%s: there was no time to ask the agents of %d guests, so their DHCP leases are not known",
				clusters[i].Name, found.unasked))
		}
	}
	return taken
}

// isSameNetwork reports whether two NICs are known to reach each other without a router. The nodes' own addresses
// tell: two with different addresses in one subnet share it, and two with the same address each have their own.
// Where they tell nothing, a bridge's name counts within one cluster.
func (p *planner) isSameNetwork(ctx context.Context, a, b inventory.Network) bool {
	if a.VLAN != b.VLAN || a.Bridge == "" || b.Bridge == "" {
		return false
	}
	sameName := p.hosts[a.Host].Cluster == p.hosts[b.Host].Cluster && a.Bridge == b.Bridge
	if sameName && a.Node == b.Node {
		return true
	}
	ofA, ofB := p.nodeAddressesOn(ctx, a), p.nodeAddressesOn(ctx, b)
	if len(ofA) == 0 || len(ofB) == 0 {
		return sameName
	}
	return slices.ContainsFunc(ofA, func(own netip.Prefix) bool {
		return slices.ContainsFunc(ofB, func(other netip.Prefix) bool { return own.Overlaps(other) && own != other })
	})
}

// nodeAddressesOn returns the addresses that a network's node has on its bridge, or on its VLAN of that bridge.
func (p *planner) nodeAddressesOn(ctx context.Context, network inventory.Network) (addresses []netip.Prefix) {
	h := p.hosts[network.Host]
	if h.NodeErr(network.Node) != nil {
		return nil
	}
	interfaces, _ := h.lookup.NodeInterfaces(ctx, network.Node)
	for _, found := range interfaces {
		if found.Name == network.Bridge || found.Name == fmt.Sprintf("%s.%d", network.Bridge, network.VLAN) {
			addresses = append(addresses, found.Addresses...)
		}
	}
	return addresses
}

// checkFixedAddress refuses an address that is taken on the VM's own network, and warns of one taken on another.
func (p *planner) checkFixedAddress(ctx context.Context, w wantedAddress, taken takenAddresses) {
	d, address := w.decision, w.Prefix.Addr()
	if d.spec.ReuseAddress || d.work == nil {
		return
	}
	others := sliceutil.Filter(taken[address], func(use inventory.AddressUse) bool {
		if use.Guest == nil {
			return !use.Mentioned || !p.isNamedAsServer(address)
		}
		return !use.Guest.Template && (d.existing == nil || use.Guest.Key() != d.existing.Key())
	})
	use, clashes := sliceutil.Find(others, func(use inventory.AddressUse) bool {
		return p.isSameNetwork(ctx, w.network, use.Network)
	})
	switch {
	case clashes:
		d.work = nil
		d.item.Action = Conflict
		d.item.Reason = fmt.Sprintf("%s: %s is taken by %s; choose another, or write reuse_address = true if that is meant",
			w.Key, address, use.Holder)
		if use.Guest != nil {
			d.addressHolder = use.Guest.Key()
		}
	case len(others) > 0:
		p.warnings = append(p.warnings, textutil.Printable(fmt.Sprintf(
			"%s gets %s, which %s also has, on what seems to be another network", d.spec.Name, address, others[0].Holder)))
	}
}

// isNamedAsServer reports whether the file itself names an address as the gateway or a resolver of its other VMs.
// The VM that gets it is then that server.
func (p *planner) isNamedAsServer(address netip.Addr) bool {
	return slices.ContainsFunc(p.resolvedSpecs(), func(spec *model.VM) bool {
		return !slices.Contains(spec.StaticAddresses(), address) && slices.Contains(serversOf(spec), address)
	})
}

// serversOf lists the gateways and resolvers that a spec names.
func serversOf(spec *model.VM) (servers []netip.Addr) {
	for _, nic := range spec.NICs() {
		servers = append(servers, nic.Gateway4, nic.Gateway6)
	}
	for _, text := range spec.CloudInit.DNSServers {
		if address, err := netip.ParseAddr(text); err == nil {
			servers = append(servers, address)
		}
	}
	return servers
}

// unknownAddress is a range from which a VM that exists has an address that nothing tells.
type unknownAddress struct {
	guest *inventory.Guest
	model.NICAddressing
}

// findUnknownAddresses looks at the VMs that have lost their marker: those that have been adopted since, and those
// that only have the name of a VM in the file.
func (p *planner) findUnknownAddresses(ctx context.Context, taken takenAddresses) (unknown []unknownAddress) {
	for _, d := range p.decisions {
		g := d.existing
		if g == nil && d.item.Action == Conflict {
			g = p.nameHolder(d)
		}
		if g == nil || g.Container || g.Template || g.Ours() && g.Marker.Made != marker.Adopted {
			continue
		}
		spec, _ := d.desired.Resolve(model.Location{Host: g.Host, Node: g.Node})
		for _, a := range spec.Addressings() {
			if a.Mode == model.AddressRange && !p.learnAddress(ctx, g, a, taken) {
				unknown = append(unknown, unknownAddress{g, a})
			}
		}
	}
	return unknown
}

// learnAddress reports whether it is known which address a NIC has. One that only its agent knows becomes taken.
func (p *planner) learnAddress(
	ctx context.Context, g *inventory.Guest, a model.NICAddressing, taken takenAddresses,
) bool {
	nic, exists := g.NIC(a.NIC)
	if _, known := g.StaticAddressOf(a.NIC, a.IPv4); known || !exists || a.IPv4 && nic.DHCP {
		return true
	}
	reported, _ := p.lookups[g.Host].ReportedAddresses(ctx, g)
	for _, address := range reported[a.NIC] {
		taken[address] = append(taken[address], inventory.AddressUse{Address: address, Guest: g})
	}
	return slices.ContainsFunc(reported[a.NIC], func(address netip.Addr) bool { return address.Is4() == a.IPv4 })
}

// overlaps reports whether a spec has a range that shares addresses with this one.
func (u unknownAddress) overlaps(spec *model.VM) bool {
	return slices.ContainsFunc(spec.Addressings(), func(a model.NICAddressing) bool {
		return a.Mode == model.AddressRange && (a.InRange(u.Prefix.Addr()) || u.InRange(a.Prefix.Addr()))
	})
}

// hasSeed reports whether the VM was made by pvefleet, so that its address is likely to be one from the range.
func (u unknownAddress) hasSeed() bool {
	return slices.ContainsFunc(u.guest.Facts.Drives, u.guest.IsSeed)
}

func (u unknownAddress) explain() string {
	option := "ip6"
	if u.IPv4 {
		option = "ip"
	}
	return fmt.Sprintf("any free address of its range may be that of %s (%s), which has lost its marker; "+
		"start that VM so that its guest agent can tell, or on its node run: qm set %d --ipconfig%d %s=ADDRESS/%d",
		u.guest, u.guest.Name, u.guest.VMID, u.NIC, option, u.Prefix.Bits())
}
