package model

import (
	"fmt"
	"net/netip"
	"strconv"
)

// reservations tracks the values that only one VM may have, and how much VMs need from each range.
type reservations struct {
	owners map[uniqueValue]owner
	ranges map[valueRange]*rangeDemand
	order  []valueRange
}

// uniqueValue is a VMID, an address, a MAC, a UUID or a volume, within the host or VLAN where it must be unique.
type uniqueValue struct{ scope, value string }

type owner struct {
	desired *DesiredVM
	key     string
}

// valueRange is a range of addresses on a VLAN, or of VMIDs on a host.
type valueRange struct {
	scope     string
	addresses Addressing
	ids       VMIDs
}

type rangeDemand struct {
	count    int
	gateways map[netip.Addr]bool
	at       Position
	key      string
}

// ranges lists what a VM draws its addresses from.
func (vm *VM) ranges() (ranges []valueRange) {
	for _, nic := range vm.nicsByKey() {
		for _, address := range []Addressing{nic.IPv4, nic.IPv6} {
			if address.Mode == AddressRange {
				ranges = append(ranges, valueRange{scope: strconv.Itoa(nic.VLAN), addresses: address})
			}
		}
	}
	return ranges
}

// add records what a resolved VM takes. In a sample, one VM represents several. rangesCertain is false when its ranges
// depend on a host that is not chosen yet.
func (c *reservations) add(desired *DesiredVM, r *resolver, represents int, rangesCertain bool) {
	if c.owners == nil {
		c.owners = map[uniqueValue]owner{}
		c.ranges = map[valueRange]*rangeDemand{}
	}
	vm := r.vm
	reserve := func(key string, what uniqueValue, fix string) {
		other, taken := c.owners[what]
		switch {
		case !taken:
			c.owners[what] = owner{desired, key}
		case other.desired != desired:
			r.fail(key, fmt.Sprintf("%s would go to two VMs%s", what.value, bothNames(other.desired, desired)), fix)
		case other.key != key:
			r.fail(key, fmt.Sprintf("%s is also in %s", what.value, other.key), "give each its own")
		}
	}
	if ids := vm.VMID; ids.Fixed() {
		reserve("vm_id", uniqueValue{vm.Host, ids.String()}, fmt.Sprintf(`write "%d+" or a range`, ids.First))
	} else if ids.First != 0 && len(desired.Hosts) == 1 {
		c.drawFrom(r, "vm_id", valueRange{scope: vm.Host, ids: ids}, netip.Addr{}, represents)
	}
	if vm.SMBIOS != nil && vm.SMBIOS.UUID != "" {
		reserve("smbios.uuid", uniqueValue{value: vm.SMBIOS.UUID}, "leave it out to get a new one for each")
	}
	for i := range vm.ExtraDisks {
		if volume := vm.ExtraDisks[i].Volume; volume != "" {
			reserve(rowKey("extra_disks", i)+".volume", uniqueValue{vm.Host + "/" + vm.Node, volume},
				"give each its own, with a placeholder")
		}
	}
	for key, nic := range vm.nicsByKey() {
		if !nic.Enabled {
			continue
		}
		if nic.MAC != "" {
			reserve(key+".mac", uniqueValue{value: nic.MAC}, "leave it out to get a new one for each")
		}
		address := func(key string, address Addressing, gateway netip.Addr) {
			if address.Mode == AddressStatic {
				reserve(key, uniqueValue{strconv.Itoa(nic.VLAN), address.Prefix.Addr().String()},
					"write a range, FIRST-LAST/LENGTH, or use {n}")
			} else if address.Mode == AddressRange && rangesCertain {
				c.drawFrom(r, key, valueRange{scope: strconv.Itoa(nic.VLAN), addresses: address}, gateway, represents)
			}
		}
		address(key+".ipv4", nic.IPv4, nic.Gateway4)
		address(key+".ipv6", nic.IPv6, nic.Gateway6)
	}
}

// bothNames names two VMs at the end of a message, if their names tell them apart.
func bothNames(a, b *DesiredVM) string {
	if a.Name == b.Name || a.Name == "" || b.Name == "" {
		return ""
	}
	return ", " + a.Name + " and " + b.Name
}

func (c *reservations) drawFrom(r *resolver, key string, from valueRange, gateway netip.Addr, count int) {
	if c.ranges[from] == nil {
		c.ranges[from] = &rangeDemand{at: r.given(key).at, key: key, gateways: map[netip.Addr]bool{}}
		c.order = append(c.order, from)
	}
	c.ranges[from].count += count
	c.ranges[from].gateways[gateway] = true
}

// capacity counts the free values of a range, and stops counting once there are enough.
func (c *reservations) capacity(from valueRange, need *rangeDemand) (capacity int) {
	free := func(value string) {
		if _, taken := c.owners[uniqueValue{from.scope, value}]; !taken {
			capacity++
		}
	}
	for id := from.ids.First; id != 0 && id <= from.ids.Last && capacity < need.count; id++ {
		free(strconv.Itoa(id))
	}
	last := from.addresses.Last
	first := from.addresses.Prefix.Addr()
	for next := first; next.IsValid() && !last.Less(next) && capacity < need.count; next = next.Next() {
		if !need.gateways[next] {
			free(next.String())
		}
	}
	return capacity
}

func (e *expansion) checkRanges() {
	for _, from := range e.reservations.order {
		need := e.reservations.ranges[from]
		if capacity := e.reservations.capacity(from, need); capacity < need.count {
			cause := fmt.Sprintf("the range is too small: it has %d to give, and %d are needed", capacity, need.count)
			e.report(Problem{At: need.at, Key: need.key, Cause: cause, Fix: "widen it"})
		}
	}
}
