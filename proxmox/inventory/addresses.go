package inventory

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/vmconfig"
)

// Network is what a NIC is plugged into. Bridge is empty where that is not known.
type Network struct {
	Host, Node, Bridge string
	VLAN               int
}

// AddressUse says that something is known to have an address.
type AddressUse struct {
	Address netip.Addr
	Network Network
	Holder  string // for messages
	Guest   *Guest // the holder, if it is a VM or a container
	// Mentioned is set for a gateway or a resolver, which someone's settings name but which may not exist yet.
	Mentioned bool
}

func (g *Guest) network(nic vmconfig.NIC) Network {
	return Network{Host: g.Host, Node: g.Node, Bridge: nic.Bridge, VLAN: nic.VLAN}
}

func (g *Guest) addressUse(address netip.Addr, nic vmconfig.NIC) AddressUse {
	holder := fmt.Sprintf("%s (%s)", g, g.Name)
	if g.Container {
		holder = fmt.Sprintf("container %d on %s (%s)", g.VMID, g.Location, g.Name)
	}
	return AddressUse{Address: address, Network: g.network(nic), Holder: holder, Guest: g}
}

// AddressUses lists what a VM's marker and ipconfig say: its own addresses, its gateways and its resolvers.
func (g *Guest) AddressUses() []AddressUse {
	uses := g.usesOfNICs(g.Facts.NICs, g.Config)
	if mark := g.AnyMarker(); mark != nil {
		addresses := mark.Addresses
		if mark.Previous != nil { // an undo would bring these back
			addresses = sliceutil.AppendUnique(slices.Clone(addresses), mark.Previous.Marker.Addresses...)
		}
		for _, address := range addresses {
			nic, _ := g.NIC(address.NIC)
			uses = append(uses, g.addressUse(address.Prefix.Addr(), nic))
		}
	}
	for _, address := range g.Addresses() { // an ipconfig may have no NIC
		if !slices.ContainsFunc(uses, func(use AddressUse) bool { return use.Address == address }) {
			uses = append(uses, g.addressUse(address, vmconfig.NIC{}))
		}
	}
	return uses
}

func (g *Guest) usesOfNICs(nics []vmconfig.NIC, config proxmox.Config) (uses []AddressUse) {
	resolvers := parseAddresses(proxmox.SplitList(config["nameserver"]))
	for _, nic := range nics {
		for _, prefix := range nic.Addresses {
			uses = append(uses, g.addressUse(prefix.Addr(), nic))
		}
		if len(nic.Addresses) > 0 {
			uses = append(uses, mentionedUses(g.String(), g.network(nic), nic.Addresses, nic.Gateways, resolvers)...)
		}
	}
	return uses
}

// mentionedUses lists an interface's gateways, and those of the resolvers that are in its subnets.
func mentionedUses(
	owner string, network Network, subnets []netip.Prefix, gateways, resolvers []netip.Addr,
) (uses []AddressUse) {
	for _, gateway := range gateways {
		uses = append(uses,
			AddressUse{Address: gateway, Network: network, Holder: "the gateway of " + owner, Mentioned: true})
	}
	for _, resolver := range resolvers {
		if slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool { return subnet.Contains(resolver) }) {
			uses = append(uses,
				AddressUse{Address: resolver, Network: network, Holder: "a resolver of " + owner, Mentioned: true})
		}
	}
	return uses
}

func parseAddresses(texts []string) (addresses []netip.Addr) {
	for _, text := range texts {
		if address, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// AddressUses lists the addresses that a host's nodes and guests are known to have without asking an agent.
// The configs of its VMs must have been read. What the login may not read is left out.
func (l *Lookup) AddressUses(ctx context.Context, h *Host) []AddressUse {
	var ofNodes, ofContainers [][]AddressUse
	var cluster proxmox.Cluster
	containers := sliceutil.Filter(h.Guests, func(g *Guest) bool { return g.Container && h.NodeErr(g.Node) == nil })
	parallel.Do(
		func() {
			ofNodes = parallel.Map(h.ReadableNodes(), func(n *Node) []AddressUse { return l.usesOfNode(ctx, h, n.Name) })
		},
		func() {
			ofContainers = parallel.Map(containers, func(g *Guest) []AddressUse {
				config, _ := l.ContainerConfig(ctx, g.Ref)
				return g.usesOfNICs(vmconfig.ContainerNICs(config), config)
			})
		},
		func() {
			if len(h.ReadableNodes()) < len(h.Nodes) { // only the cluster knows the address of a node that is down
				cluster, _ = l.Cluster(ctx)
			}
		},
	)
	uses := slices.Concat(slices.Concat(ofNodes...), slices.Concat(ofContainers...))
	for _, n := range h.Nodes {
		if address, known := cluster.Addresses[n.Name]; known && n.Err != nil {
			network := l.networkOfAddress(ctx, h, address)
			uses = append(uses, AddressUse{Address: address, Network: network, Holder: "node " + h.Location(n.Name)})
		}
	}
	for _, g := range h.Guests {
		uses = append(uses, g.AddressUses()...)
	}
	return uses
}

func (l *Lookup) usesOfNode(ctx context.Context, h *Host, node string) (uses []AddressUse) {
	var interfaces []proxmox.NodeInterface
	var dns proxmox.DNS
	parallel.Do(
		func() { interfaces, _ = l.NodeInterfaces(ctx, node) },
		func() { dns, _ = l.DNS(ctx, node) },
	)
	owner, resolvers := "node "+h.Location(node), parseAddresses(dns.Servers)
	for _, found := range interfaces {
		network := networkOfInterface(h.Name, node, found.Name)
		for _, prefix := range found.Addresses {
			uses = append(uses, AddressUse{Address: prefix.Addr(), Network: network, Holder: owner})
		}
		uses = append(uses, mentionedUses(owner, network, found.Addresses, found.Gateways, resolvers)...)
	}
	for _, resolver := range resolvers { // also one that is behind a router
		if !slices.ContainsFunc(uses, func(use AddressUse) bool { return use.Address == resolver }) {
			uses = append(uses,
				AddressUse{Address: resolver, Network: Network{Host: h.Name}, Holder: "a resolver of " + owner, Mentioned: true})
		}
	}
	return uses
}

// networkOfInterface reads a name such as vmbr0, or vmbr0.20 for a VLAN on that bridge.
func networkOfInterface(host, node, name string) Network {
	bridge, tag, _ := strings.Cut(name, ".")
	vlan, _ := strconv.Atoi(tag) // none: zero
	return Network{Host: host, Node: node, Bridge: bridge, VLAN: vlan}
}

// networkOfAddress finds the network on which a readable node has the subnet of an address.
func (l *Lookup) networkOfAddress(ctx context.Context, h *Host, address netip.Addr) Network {
	for _, n := range h.ReadableNodes() {
		interfaces, _ := l.NodeInterfaces(ctx, n.Name)
		for _, found := range interfaces {
			if slices.ContainsFunc(found.Addresses, func(subnet netip.Prefix) bool { return subnet.Contains(address) }) {
				return networkOfInterface(h.Name, n.Name, found.Name)
			}
		}
	}
	return Network{Host: h.Name}
}

// NodeInterfaces lists the interfaces of a node.
func (l *Lookup) NodeInterfaces(ctx context.Context, node string) ([]proxmox.NodeInterface, error) {
	return l.interfaces.Get(node, func() ([]proxmox.NodeInterface, error) { return l.Source.NodeInterfaces(ctx, node) })
}

const (
	// agentSurveyTimeout bounds what asking the agents adds to a plan, however many guests there are.
	agentSurveyTimeout = 5 * time.Second
	// agentCallTimeout is how long one agent gets. One that runs answers within a few milliseconds.
	agentCallTimeout = time.Second
)

// AgentAddressUses asks the agents of the guests that may have a lease on one of the wanted networks: those that run,
// with a NIC there whose address no config names. unasked counts those for which there was no time.
func (l *Lookup) AgentAddressUses(
	ctx context.Context, h *Host, isWanted func(Network) bool,
) (uses []AddressUse, unasked int) {
	guests := sliceutil.Filter(h.Guests, func(g *Guest) bool {
		return g.Facts.Agent && g.Status == "running" && slices.ContainsFunc(g.Facts.NICs, func(nic vmconfig.NIC) bool {
			_, isStatic := g.StaticAddressOf(nic.Index, true)
			return !isStatic && isWanted(g.network(nic))
		})
	})
	calls := map[string]parallel.Semaphore{}
	for _, g := range guests {
		calls[g.Node] = make(parallel.Semaphore, agentCallsPerNode)
	}
	survey, cancel := context.WithTimeout(ctx, agentSurveyTimeout)
	defer cancel()
	var skipped atomic.Int64
	lists := parallel.Map(guests, func(g *Guest) (uses []AddressUse) {
		release, err := calls[g.Node].Acquire(survey)
		if err != nil {
			skipped.Add(1)
			return nil
		}
		defer release()
		limited, cancel := context.WithTimeout(ctx, agentCallTimeout)
		defer cancel()
		reported, _ := l.ReportedAddresses(limited, g) // a silent agent tells nothing
		for _, nic := range g.Facts.NICs {
			for _, address := range reported[nic.Index] {
				uses = append(uses, g.addressUse(address, nic))
			}
		}
		return uses
	})
	return slices.Concat(lists...), int(skipped.Load())
}

// StaticAddressOf finds the address of one family that a NIC has by the VM's marker or its ipconfig.
func (g *Guest) StaticAddressOf(number int, ipv4 bool) (netip.Prefix, bool) {
	if mark := g.AnyMarker(); mark != nil {
		if prefix, found := mark.AddressOf(number, ipv4); found {
			return prefix, true
		}
	}
	nic, _ := g.NIC(number)
	return sliceutil.Find(nic.Addresses, func(prefix netip.Prefix) bool { return prefix.Addr().Is4() == ipv4 })
}
