package model

import (
	"fmt"
	"net/netip"
	"strconv"
)

// claims are the things that only one VM can have, and the ranges that VMs draw from.
type claims struct {
	holders map[claim]holder
	ranges  map[span]*demand
	order   []span
}

// claim is a VMID, an address, a MAC, a UUID or a volume, within the host or VLAN where it must be unique.
type claim struct{ scope, value string }

type holder struct {
	wish *DesiredVM
	key  string
}

// span is a range of addresses on a VLAN, or of VMIDs on a host.
type span struct {
	scope     string
	addresses Addressing
	ids       VMIDs
}

type demand struct {
	count    int
	gateways map[netip.Addr]bool
	at       Position
	key      string
}

// ranges lists what a VM draws its addresses from.
func (vm *VM) ranges() (spans []span) {
	for _, nic := range vm.nics() {
		for _, address := range []Addressing{nic.IPv4, nic.IPv6} {
			if address.Mode == AddressRange {
				spans = append(spans, span{scope: strconv.Itoa(nic.VLAN), addresses: address})
			}
		}
	}
	return spans
}

// add records what a resolved wish takes. It stands for so many VMs; drawn says whether its ranges are certain.
func (c *claims) add(wish *DesiredVM, r *resolver, stands int, drawn bool) {
	if c.holders == nil {
		c.holders, c.ranges = map[claim]holder{}, map[span]*demand{}
	}
	vm := r.vm
	take := func(key string, what claim, fix string) {
		other, taken := c.holders[what]
		switch {
		case !taken:
			c.holders[what] = holder{wish, key}
		case other.wish != wish:
			r.fail(key, fmt.Sprintf("%s would go to two VMs%s", what.value, pair(other.wish, wish)), fix)
		case other.key != key:
			r.fail(key, fmt.Sprintf("%s is also in %s", what.value, other.key), "give each its own")
		}
	}
	if ids := vm.VMID; ids.Fixed() {
		take("vm_id", claim{vm.Host, ids.String()}, fmt.Sprintf(`write "%d+" or a range`, ids.First))
	} else if ids.First != 0 && len(wish.Hosts) == 1 {
		c.draw(r, "vm_id", span{scope: vm.Host, ids: ids}, netip.Addr{}, stands)
	}
	if vm.SMBIOS != nil && vm.SMBIOS.UUID != "" {
		take("smbios.uuid", claim{value: vm.SMBIOS.UUID}, "leave it out to get a new one for each")
	}
	for i := range vm.ExtraDisks {
		if volume := vm.ExtraDisks[i].Volume; volume != "" {
			take(rowKey("extra_disks", i)+".volume", claim{vm.Host + "/" + vm.Node, volume}, "give each its own, with a placeholder")
		}
	}
	for key, nic := range vm.nics() {
		if !nic.Enabled {
			continue
		}
		if nic.MAC != "" {
			take(key+".mac", claim{value: nic.MAC}, "leave it out to get a new one for each")
		}
		address := func(key string, address Addressing, gateway netip.Addr) {
			if address.Mode == AddressStatic {
				take(key, claim{strconv.Itoa(nic.VLAN), address.Prefix.Addr().String()}, "write a range, FIRST-LAST/LENGTH, or use {n}")
			} else if address.Mode == AddressRange && drawn {
				c.draw(r, key, span{scope: strconv.Itoa(nic.VLAN), addresses: address}, gateway, stands)
			}
		}
		address(key+".ipv4", nic.IPv4, nic.Gateway4)
		address(key+".ipv6", nic.IPv6, nic.Gateway6)
	}
}

func pair(a, b *DesiredVM) string {
	if a.Name == b.Name || a.Name == "" || b.Name == "" {
		return ""
	}
	return ", " + a.Name + " and " + b.Name
}

func (c *claims) draw(r *resolver, key string, from span, gateway netip.Addr, count int) {
	if c.ranges[from] == nil {
		c.ranges[from] = &demand{at: r.given(key).at, key: key, gateways: map[netip.Addr]bool{}}
		c.order = append(c.order, from)
	}
	c.ranges[from].count += count
	c.ranges[from].gateways[gateway] = true
}

// room counts what a range can hand out, and stops once that is enough.
func (c *claims) room(from span, need *demand) (room int) {
	free := func(value string) {
		if _, taken := c.holders[claim{from.scope, value}]; !taken {
			room++
		}
	}
	for id := from.ids.First; id != 0 && id <= from.ids.Last && room < need.count; id++ {
		free(strconv.Itoa(id))
	}
	last := from.addresses.Last
	for next := from.addresses.Prefix.Addr(); next.IsValid() && !last.Less(next) && room < need.count; next = next.Next() {
		if !need.gateways[next] {
			free(next.String())
		}
	}
	return room
}

func (e *expansion) checkRanges() {
	for _, from := range e.claims.order {
		need := e.claims.ranges[from]
		if room := e.claims.room(from, need); room < need.count {
			e.report(Problem{need.at, need.key, fmt.Sprintf("the range is too small: it has %d to give, and %d are needed", room, need.count), "widen it"})
		}
	}
}
