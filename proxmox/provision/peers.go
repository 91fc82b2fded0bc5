package provision

import (
	"fmt"
	"net/netip"

	"pvefleet/cloudinit"
	"pvefleet/model"
)

// peers are the static addresses of a fleet's VMs, which each new guest is told.
type peers struct {
	list []cloudinit.Peer
	text string // what markers keep a digest of
}

func peersOf(cases []*vmCase) peers {
	var list []cloudinit.Peer
	for _, c := range cases {
		switch {
		case c.build != nil:
			list = appendPeer(list, c.vm.Name, plannedAddresses(c.vm))
		case c.found != nil:
			list = appendPeer(list, c.found.mark.Name, c.found.addresses())
		default:
			if vm, _ := c.wish.Resolve(model.Location{Host: c.wish.Hosts[0], Node: c.wish.Node}); vm != nil && len(c.wish.Hosts) == 1 {
				list = appendPeer(list, vm.Name, plannedAddresses(vm))
			}
		}
	}
	if len(list) == 0 {
		return peers{}
	}
	return peers{list, digest("", fmt.Sprint(list))}
}

func plannedAddresses(vm *model.VM) []netip.Addr {
	var addresses []netip.Addr
	for _, address := range staticAddresses(vm) {
		addresses = append(addresses, address.Prefix.Addr())
	}
	return addresses
}

func appendPeer(list []cloudinit.Peer, name string, addresses []netip.Addr) []cloudinit.Peer {
	if len(addresses) == 0 {
		return list
	}
	peer := cloudinit.Peer{Name: name}
	peer.IPv4, _ = find(addresses, netip.Addr.Is4)
	peer.IPv6, _ = find(addresses, netip.Addr.Is6)
	return append(list, peer)
}
