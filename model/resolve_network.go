package model

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"strconv"
	"strings"

	"pvefleet/model/sliceutil"
)

// nicsByKey yields each NIC with its key. Like AllNICs, it includes the disabled ones.
func (s *Spec) nicsByKey() iter.Seq2[string, *Network] {
	return func(yield func(string, *Network) bool) {
		if !yield("network", &s.Network) {
			return
		}
		for i := range s.ExtraNetworks {
			if !yield(rowKey("extra_networks", i), &s.ExtraNetworks[i]) {
				return
			}
		}
	}
}

// numberNICs reserves the written interfaces. The other extra NICs take the lowest free numbers, in order.
func (r *resolver) numberNICs() {
	nics := r.vm.ExtraNetworks
	holders := map[int]string{}
	for i := range nics {
		if nics[i].Interface == "" {
			continue
		}
		key := rowKey("extra_networks", i)
		number, _ := strconv.Atoi(strings.TrimPrefix(nics[i].Interface, "net")) // checked when it was read
		if holder, taken := holders[number]; taken {
			r.fail(key+".interface", nics[i].Interface+" is also taken by "+holder, "choose another, or leave it out")
			continue
		}
		nics[i].Number = number
		holders[number] = key
	}
	next := 1
	for i := range nics {
		if nics[i].Number != 0 {
			continue
		}
		for holders[next] != "" {
			next++
		}
		nics[i].Number = next
		next++
	}
}

func (r *resolver) resolveNetworks() {
	r.numberNICs()
	first := &r.vm.Network
	for key, nic := range r.vm.nicsByKey() {
		nic.Bridge = cmp.Or(nic.Bridge, first.Bridge)
		nic.Model = cmp.Or(nic.Model, first.Model, "virtio")
		if !nic.Enabled {
			continue
		}
		r.checkGateway(key, 4, nic.IPv4, &nic.Gateway4)
		r.checkGateway(key, 6, nic.IPv6, &nic.Gateway6)
		switch {
		case nic.MTU != 0 && nic.Model != "virtio":
			r.ruleOut(key+".mtu", "only a virtio NIC takes an MTU", "remove it, or use virtio", key+".model", "network.model")
			nic.MTU = 0
		case nic.MTU > 1 && nic.MTU < 1280 && nic.IPv6.Mode != AddressNone:
			r.fail(key+".mtu", "IPv6 needs an MTU of 1280 at least", "raise it")
		}
	}
	r.vm.CloudInit.DNSServers = sliceutil.Distinct(r.vm.CloudInit.DNSServers)
}

func (r *resolver) checkGateway(nic string, f family, address Addressing, gateway *netip.Addr) {
	if !gateway.IsValid() {
		return
	}
	key := fmt.Sprintf("%s.gateway%d", nic, f)
	addressKey := fmt.Sprintf("%s.ipv%d", nic, f)
	network := address.Prefix.Masked()
	switch {
	case address.Mode != AddressStatic && address.Mode != AddressRange:
		r.ruleOut(key, fmt.Sprintf("a gateway needs a static IPv%d address, and %s is %q", f, addressKey, address),
			"remove it, or write an address", addressKey)
		*gateway = netip.Addr{}
	case address.Mode == AddressStatic && address.Prefix.Addr() == *gateway:
		r.fail(addressKey, gateway.String()+" is the gateway's own address", "give the VM another")
	case f == 4 && network.Bits() < 32 && !network.Contains(*gateway):
		// Hosting providers route a /32, and IPv6 often, through a gateway outside it.
		r.fail(key, fmt.Sprintf("%s is outside the network %s", gateway, network),
			"correct it or the prefix length; only a /32 may have its gateway outside")
	}
}
