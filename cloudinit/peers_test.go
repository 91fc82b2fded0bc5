package cloudinit

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"pvefleet/model"
)

// workers returns worker-1 to worker-N, with addresses from 198.18.0.1 on.
func workers(count int) []Peer {
	var peers []Peer
	address := netip.MustParseAddr("198.18.0.1")
	for i := range count {
		peers = append(peers, Peer{Name: fmt.Sprint("worker-", i+1), IPv4: address})
		address = address.Next()
	}
	return peers
}

// guestAmong returns the guest that is one of the peers.
func guestAmong(peers []Peer, index int) Guest {
	guest := testGuest(func(vm *model.VM) {
		vm.Name = peers[index].Name
		vm.Network.IPv4 = model.Addressing{Mode: model.AddressStatic, Prefix: netip.PrefixFrom(peers[index].IPv4, 16)}
	})
	guest.Peers = NewPeers(peers)
	return guest
}

func TestGuestIsToldOfTheFirstPeersAndItself(t *testing.T) {
	for _, c := range []struct{ fleet, own, warnings int }{{500, 499, 0}, {501, 500, 1}, {2000, 7, 1}, {2000, 1999, 1}} {
		all := workers(c.fleet)
		guest := guestAmong(all, c.own)
		want := all[:500:500]
		if c.own >= 500 {
			want = append(want, all[c.own])
		}
		var names []string
		var lines string
		addresses := map[string]map[string]string{}
		for _, peer := range want {
			names = append(names, peer.Name)
			lines += fmt.Sprintf("PVEFLEET_PEER_WORKER_%s=%s\n", strings.TrimPrefix(peer.Name, "worker-"), peer.IPv4)
			addresses[peer.Name] = map[string]string{"ipv4": peer.IPv4.String()}
		}
		_, env, _ := strings.Cut(configOf(t, guest).Files[0].Content, "PVEFLEET_PEERS=")
		equal(t, "env file", env, "'"+strings.Join(names, " ")+"'\n"+lines)
		meta := decode[struct {
			Pvefleet struct{ Peers map[string]map[string]string }
		}](t, rendered(t, guest)[metaDataFile])
		equal(t, "meta-data", meta.Pvefleet.Peers, addresses)
		equal(t, "warnings", len(guest.Peers.Warnings()), c.warnings)
	}
}

func TestUnlistedGuestMayNotShareAVariableWithAPeer(t *testing.T) {
	peers := workers(501)
	peers[500].Name = "worker.7"
	_, err := Render(guestAmong(peers, 500))
	contains(t, fmt.Sprint(err), "worker-7 and worker.7")
}

func TestOtherAddressesLeaveTheRestOfThePeers(t *testing.T) {
	before := NewPeers(workers(600))
	address := netip.MustParseAddr("198.18.9.9")
	after := before.WithAddresses("worker-2", []netip.Addr{address})
	want := workers(500)
	equal(t, "before", fmt.Sprint(before.Listed()), fmt.Sprint(want))
	want[1].IPv4 = address
	equal(t, "after", fmt.Sprint(after.Listed()), fmt.Sprint(want))
	contains(t, fmt.Sprint(after.Warnings()), "600 VMs have static addresses")
	contains(t, fmt.Sprint(after.Warnings()), "the first 500, which end with worker-500")
}
