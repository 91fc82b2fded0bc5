package cloudinit

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
)

// MaxPeers is how many VMs of its fleet a guest is told of, beside itself. Without a limit, the bytes of a fleet's
// seeds would grow with the square of its size.
const MaxPeers = 500

// Peer is a VM of the same fleet and its static addresses.
type Peer struct {
	Name       string
	IPv4, IPv6 netip.Addr
}

// NewPeer returns a peer with the first of the addresses of each family.
func NewPeer(name string, addresses []netip.Addr) Peer {
	peer := Peer{Name: name}
	peer.IPv4, _ = sliceutil.Find(addresses, netip.Addr.Is4)
	peer.IPv6, _ = sliceutil.Find(addresses, netip.Addr.Is6)
	return peer
}

// Peers is what the guests of a fleet are told of each other. It never changes, and its text is written once for all
// seeds. The zero value has no peers.
type Peers struct {
	listed  []Peer
	leftOut int
	text    peerText
	err     error // why there is no text; it matters only once a seed is made
}

// NewPeers lists the first MaxPeers of a fleet's peers.
func NewPeers(all []Peer) Peers {
	listed := slices.Clone(all[:min(len(all), MaxPeers)])
	text, err := writePeers(listed)
	return Peers{listed: listed, leftOut: len(all) - len(listed), text: text, err: err}
}

// Listed returns the peers that every guest is told of. The caller must not change them.
func (p Peers) Listed() []Peer { return p.listed }

// Lists reports whether every guest is told of the VM.
func (p Peers) Lists(name string) bool {
	return slices.ContainsFunc(p.listed, func(peer Peer) bool { return peer.Name == name })
}

// WithAddresses returns the peers with other addresses for one VM, if that is listed.
func (p Peers) WithAddresses(name string, addresses []netip.Addr) Peers {
	changed := NewPeers(sliceutil.Map(p.listed, func(peer Peer) Peer {
		if peer.Name == name {
			return NewPeer(name, addresses)
		}
		return peer
	}))
	changed.leftOut = p.leftOut
	return changed
}

// Warnings says so if some VMs are not listed.
func (p Peers) Warnings() []string {
	if p.leftOut == 0 {
		return nil
	}
	return []string{fmt.Sprintf(
		"%d VMs have static addresses, and a new guest's peers are only itself and the first %d, which end with %s; "+
			"put the VMs that others must find first in the fleet file",
		len(p.listed)+p.leftOut, len(p.listed), p.listed[len(p.listed)-1].Name)}
}

// textFor returns the listed peers, and after them the VM itself if it was left out.
func (p Peers) textFor(vm *model.VM) (peerText, error) {
	if len(p.listed) == 0 {
		return writePeers(nil)
	}
	addresses := vm.StaticAddresses()
	if p.err != nil || p.leftOut == 0 || len(addresses) == 0 || p.Lists(vm.Name) {
		return p.text, p.err
	}
	text := p.text
	if other, taken := text.byVariable[envName(vm.Name)]; taken {
		return peerText{}, sharedVariableError(other, vm.Name)
	}
	own, err := writePeers([]Peer{NewPeer(vm.Name, addresses)})
	return peerText{
		names:       text.names + " " + own.names,
		assignments: text.assignments + own.assignments,
		object:      strings.TrimSuffix(text.object, "\n  }") + "," + strings.TrimPrefix(own.object, "{"),
	}, err
}

// peerText is a list of peers in the forms that a seed needs.
type peerText struct {
	names       string            // separated by spaces
	assignments string            // lines of the env file
	object      string            // for the meta-data: JSON, which for these ASCII names is YAML too
	byVariable  map[string]string // the names, by what they are called in the env file
}

func writePeers(peers []Peer) (peerText, error) {
	type addresses struct {
		IPv4 netip.Addr `json:"ipv4,omitzero"`
		IPv6 netip.Addr `json:"ipv6,omitzero"`
	}
	byName := make(map[string]addresses, len(peers))
	byVariable := make(map[string]string, len(peers))
	var env assignments
	for _, peer := range peers {
		variable := envName(peer.Name)
		if other, taken := byVariable[variable]; taken && other != peer.Name {
			return peerText{}, sharedVariableError(other, peer.Name)
		}
		byVariable[variable] = peer.Name
		byName[peer.Name] = addresses{peer.IPv4, peer.IPv6}
		if peer.IPv4.IsValid() {
			env.set("PVEFLEET_PEER_"+variable, peer.IPv4.String())
		}
		if peer.IPv6.IsValid() {
			env.set("PVEFLEET_PEER6_"+variable, peer.IPv6.String())
		}
	}
	object, err := json.MarshalIndent(byName, "  ", "  ")
	return peerText{
		names:       strings.Join(sliceutil.Map(peers, func(peer Peer) string { return peer.Name }), " "),
		assignments: env.String(),
		object:      string(object),
		byVariable:  byVariable,
	}, err
}

func sharedVariableError(first, second string) error {
	return fmt.Errorf("the VMs %s and %s would share PVEFLEET_PEER_%s in %s; rename one",
		first, second, envName(first), envPath)
}
