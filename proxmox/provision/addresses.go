package provision

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"pvefleet/model"
)

func static(address netip.Addr, bits int) model.Addressing {
	return model.Addressing{Mode: model.AddressStatic, Prefix: netip.PrefixFrom(address, bits)}
}

func inRange(a model.Addressing, address netip.Addr) bool {
	return a.Mode == model.AddressRange && !address.Less(a.Prefix.Addr()) && !a.Last.Less(address)
}

func hasRange(vm *model.VM) bool {
	for _, nic := range nics(vm) {
		if nic.IPv4.Mode == model.AddressRange || nic.IPv6.Mode == model.AddressRange {
			return true
		}
	}
	return false
}

func wantsRange(c *vmCase) bool {
	return slices.ContainsFunc(c.wish.Hosts, func(host string) bool {
		vm, _ := c.wish.Resolve(model.Location{Host: host, Node: c.wish.Node})
		return vm != nil && hasRange(vm)
	})
}

// addressBook hands out the addresses of ranges.
type addressBook struct {
	held map[netip.Addr]bool
	// cursors keep handing out many addresses linear.
	cursors map[model.Addressing]netip.Addr
}

func newAddressBook(vms []*model.VM) *addressBook {
	book := &addressBook{held: map[netip.Addr]bool{}, cursors: map[model.Addressing]netip.Addr{}}
	for _, vm := range vms {
		for _, nic := range nics(vm) {
			book.held[nic.Gateway4], book.held[nic.Gateway6] = true, true
		}
		for _, address := range staticAddresses(vm) {
			book.held[address.Prefix.Addr()] = true
		}
	}
	return book
}

func (b *addressBook) usable(a model.Addressing, address netip.Addr) bool {
	subnet := a.Prefix.Masked()
	edge := address == subnet.Addr() || address.Is4() && !subnet.Contains(address.Next())
	return !b.held[address] && (!edge || subnet.Bits() >= address.BitLen()-1)
}

func (b *addressBook) lowest(a model.Addressing) (netip.Addr, bool) {
	address, begun := b.cursors[a]
	if !begun {
		address = a.Prefix.Addr()
	}
	for ; address.IsValid() && inRange(a, address); address = address.Next() {
		if b.cursors[a] = address; b.usable(a, address) {
			return address, true
		}
	}
	return address, false
}

// highest counts down from the top, through the addresses of one lane, and stops short of the lowest few.
func (b *addressBook) highest(a model.Addressing, lane lanes, few int) (netip.Addr, bool) {
	bottom := a.Prefix.Addr()
	for range few {
		bottom = bottom.Next()
	}
	for step, address := 0, a.Last; bottom.IsValid() && !address.Less(bottom); step, address = step+1, address.Prev() {
		if lane.has(step) && b.usable(a, address) {
			return address, true
		}
	}
	return netip.Addr{}, false
}

// lanes share the top of a range out among hosts, and each host's part among its nodes.
type lanes struct{ host, hosts, node, nodes int }

func (l lanes) has(step int) bool { return step%l.hosts == l.host && step/l.hosts%l.nodes == l.node }

func (p *planner) laneOf(c *vmCase) lanes {
	before := only(p.sites, func(s *site) bool { return s.name() < c.site.name() })
	return lanes{len(before), len(p.sites), slices.Index(c.site.nodeNames(), c.vm.Node), len(c.site.nodes)}
}

// fill turns a VM's ranges into the addresses that pick finds.
func (b *addressBook) fill(vm *model.VM, pick func(model.Addressing) (netip.Addr, bool)) model.Problems {
	var problems model.Problems
	for i, nic := range nics(vm) {
		for family, addressing := range map[string]*model.Addressing{".ipv4": &nic.IPv4, ".ipv6": &nic.IPv6} {
			if addressing.Mode != model.AddressRange {
				continue
			}
			address, found := pick(*addressing)
			if !found {
				origin, _ := vm.Origin(nicKey(i) + family)
				problems = append(problems, model.Problem{
					At: origin.At, Key: nicKey(i) + family, Fix: "widen it",
					Cause: fmt.Sprintf("the range %s has too few free addresses", addressing),
				})
				continue
			}
			b.held[address] = true
			*addressing = static(address, addressing.Prefix.Bits())
		}
	}
	return problems
}

// handOutAddresses gives each new VM addresses that nothing visible holds.
func (p *planner) handOutAddresses(ctx context.Context) error {
	fresh := only(p.cases, func(c *vmCase) bool { return c.build != nil })
	ranged := only(fresh, func(c *vmCase) bool { return hasRange(c.vm) })
	if len(ranged) > 0 {
		each(p.readable(), func(s *site) { s.readConfigs(ctx, always) })
	}
	book := newAddressBook(collect(only(p.cases, func(c *vmCase) bool { return c.vm != nil }), func(c *vmCase) *model.VM { return c.vm }))
	holders := map[netip.Addr]*guest{}
	for _, g := range p.guests() {
		for _, address := range g.addresses() {
			book.held[address], holders[address] = true, g
		}
	}
	for _, c := range fresh {
		for _, address := range staticAddresses(c.vm) {
			// Only a warning: separate networks may well use the same addresses.
			if holder := holders[address.Prefix.Addr()]; holder != nil && !holder.Template && (c.found == nil || holder.key() != c.found.key()) && c.chosen {
				p.warnings = append(p.warnings, fmt.Sprintf("%s gets %s, which %s (%s) also has", c.vm.Name, address.Prefix.Addr(), holder, holder.Name))
			}
		}
	}

	// VMs that cannot be seen hold low addresses, or high ones of their own node's lane.
	ownUnseen := slices.ContainsFunc(p.cases, func(c *vmCase) bool { return c.item.Action == Unknown && wantsRange(c) })
	blind := ownUnseen || slices.ContainsFunc(p.sites, (*site).partlyUnseen)
	if blind && len(ranged) > 0 {
		p.warnings = append(p.warnings, "not every VM's address can be read, so new ones come from the top of their range where there is room")
	}
	var problems model.Problems
	for _, c := range ranged {
		written := plannedAddresses(c.vm)
		unfilled := book.fill(c.vm, func(a model.Addressing) (address netip.Addr, found bool) {
			if blind {
				address, found = book.highest(a, p.laneOf(c), len(p.cases)+len(holders))
			}
			if found || ownUnseen {
				return address, found
			}
			return book.lowest(a)
		})
		c.build.handedOut = only(plannedAddresses(c.vm), func(address netip.Addr) bool { return !slices.Contains(written, address) })
		if ownUnseen && len(unfilled) > 0 {
			c.build, c.item.Skipped = nil, "any free address of its range may belong to a VM that cannot be read; widen the range, or wait for that host"
			continue
		}
		problems = append(problems, unfilled...)
	}
	return problems.Sorted().Err()
}
