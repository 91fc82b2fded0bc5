package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
)

// Reader reads the hosts of one config. It is safe to use from many goroutines.
type Reader struct {
	// OptionalHostTimeout is how long a host that is not needed gets for its first answer.
	OptionalHostTimeout time.Duration
	// TaskTimeout is how long AwaitTasks waits.
	TaskTimeout time.Duration

	names   []string // in the order of the config
	clients map[string]*proxmox.Client
	caches  map[string]*overviewCache
}

// NewReader makes a reader without touching the network.
func NewReader(clients []*proxmox.Client) *Reader {
	r := &Reader{
		OptionalHostTimeout: 3 * time.Second,
		TaskTimeout:         2 * time.Minute,
		clients:             make(map[string]*proxmox.Client, len(clients)),
		caches:              make(map[string]*overviewCache, len(clients)),
	}
	for _, client := range clients {
		name := client.Host().Name
		r.names = append(r.names, name)
		r.clients[name] = client
		r.caches[name] = &overviewCache{}
	}
	return r
}

// Client is a host's connection, or nil for a name that is not configured.
func (r *Reader) Client(host string) *proxmox.Client { return r.clients[host] }

// Close drops the connections.
func (r *Reader) Close() {
	for _, client := range r.clients {
		client.Close()
	}
}

// CheckHosts refuses a name that is not configured.
func (r *Reader) CheckHosts(names ...string) error {
	for _, name := range names {
		if r.clients[name] == nil {
			return model.UsageError(fmt.Sprintf("no host is called %q%s", name, textutil.DidYouMean(name, r.names)))
		}
	}
	return nil
}

// Query says what to read. The zero value reads every host, and the configs of the VMs that have our tag.
type Query struct {
	Hosts    []string               // empty for all
	Optional func(host string) bool // picks the hosts that the caller can do without; may be nil
	Configs  func(*Guest) bool      // picks further VMs whose configs are read; may be nil
}

func (q Query) wantsConfig(g *Guest) bool { return g.Tagged() || q.Configs != nil && q.Configs(g) }

// Read reads the hosts at once. One that fails has its Err set, and delays no other.
func (r *Reader) Read(ctx context.Context, query Query) *Snapshot {
	names := sliceutil.Filter(r.names, func(name string) bool {
		return len(query.Hosts) == 0 || slices.Contains(query.Hosts, name)
	})
	hosts := parallel.Map(names, func(name string) *Host {
		if query.Optional != nil && query.Optional(name) {
			return r.readOptionalHost(ctx, name, query)
		}
		scan := r.newScan(name)
		scan.host.Needed = true
		scan.host.Err = scan.readAll(ctx, query)
		return scan.host
	})
	return &Snapshot{Hosts: hosts, Warnings: r.linkAliases(ctx, hosts)}
}

func (r *Reader) readOptionalHost(ctx context.Context, name string, query Query) *Host {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	scan := r.newScan(name)
	silent := &proxmox.Error{Kind: proxmox.Unreachable, Message: "no answer within " + r.OptionalHostTimeout.String()}
	timer := time.AfterFunc(r.OptionalHostTimeout, func() {
		if !scan.answered.Load() {
			cancel(silent)
		}
	})
	defer timer.Stop()
	scan.host.Err = scan.readAll(ctx, query)
	if errors.Is(context.Cause(ctx), silent) {
		scan.host.Err = silent
	}
	return scan.host
}

// Summary reads a host in one round trip: without its VMs' configs, and with names and states that may lag.
func (r *Reader) Summary(ctx context.Context, name string) (*Host, error) {
	if err := r.CheckHosts(name); err != nil {
		return nil, err
	}
	scan := r.newScan(name)
	return scan.host, scan.readSummary(ctx)
}

// scan builds one Host. Nobody else sees the host until the scan is over.
type scan struct {
	client   *proxmox.Client
	host     *Host
	answered atomic.Bool
}

func (r *Reader) newScan(name string) *scan {
	client := r.clients[name]
	host := &Host{
		Name: name, Cluster: name, ReadOnly: client.Host().ReadOnly,
		Caller: client.Caller(), Root: client.IsRoot(),
	}
	return &scan{client: client, host: host}
}

func (s *scan) readAll(ctx context.Context, query Query) error {
	if err := s.readSummary(ctx); err != nil {
		return err
	}
	// The cluster's list is current on tags, but lags on names and power, which the nodes know.
	h := s.host
	var tagged []*Guest
	var lists []nodeList
	parallel.Do(
		func() { tagged = readConfigs(ctx, s.client, h, (*Guest).Tagged) },
		func() { lists = s.listNodes(ctx) },
		func() { s.readTasks(ctx) },
	)
	h.Guests = tagged
	s.mergeNodeLists(lists)
	h.Guests = readConfigs(ctx, s.client, h, query.wantsConfig)
	if len(h.ReadableNodes()) == 0 && len(h.Nodes) > 0 {
		return h.Nodes[0].Err
	}
	return ctx.Err()
}

func (s *scan) readSummary(ctx context.Context) error {
	var resources proxmox.Resources
	var resourcesErr, permissionsErr, versionErr error
	parallel.Do(
		func() { resources, resourcesErr = s.client.Resources(ctx) },
		func() { s.host.Permissions, permissionsErr = s.client.Permissions(ctx) },
		func() {
			s.host.Version, versionErr = s.client.Version(ctx)
			s.answered.Store(versionErr == nil)
		},
	)
	if err := cmp.Or(resourcesErr, permissionsErr, versionErr); err != nil {
		return err
	}
	s.setResources(resources)
	return s.host.checkCanListVMs()
}

func (s *scan) setResources(resources proxmox.Resources) {
	h := s.host
	h.StorageUses = resources.Storages
	h.Nodes = sliceutil.Map(resources.Nodes, func(listed proxmox.Node) *Node {
		n := &Node{Node: listed}
		if n.Status == "offline" {
			n.Err = &proxmox.Error{Kind: proxmox.NodeDown, Message: "node " + n.Name + " is offline"}
		}
		return n
	})
	h.Guests = sliceutil.Map(resources.Guests, h.NewGuest)
}

func (s *scan) readTasks(ctx context.Context) {
	parallel.Each(s.host.ReadableNodes(), func(n *Node) { n.Tasks = OwnTasks(ctx, s.client, n.Name) })
}

// nodeList is a node's own list of its VMs.
type nodeList struct {
	node   *Node
	guests []proxmox.Guest
	err    error
}

func (s *scan) listNodes(ctx context.Context) []nodeList {
	return parallel.Map(s.host.ReadableNodes(), func(n *Node) nodeList {
		guests, err := s.client.NodeGuests(ctx, n.Name)
		return nodeList{n, guests, err}
	})
}

// mergeNodeLists replaces what the cluster's list said of each VM with what its node says.
func (s *scan) mergeNodeLists(lists []nodeList) {
	h := s.host
	indexes := make(map[int]int, len(h.Guests))
	for i, g := range h.Guests {
		indexes[g.VMID] = i
	}
	for _, list := range lists {
		list.node.Err = list.err
		for _, live := range list.guests {
			i, known := indexes[live.VMID]
			if !known {
				h.Guests = append(h.Guests, h.NewGuest(live))
				continue
			}
			h.Guests[i] = h.mergeLive(h.Guests[i], live)
		}
	}
}

func (h *Host) mergeLive(listed *Guest, live proxmox.Guest) *Guest {
	live.Pool, live.CPU, live.HAState = listed.Pool, listed.CPU, listed.HAState // only the cluster has these
	g := h.NewGuest(live)
	if listed.Config != nil {
		return g.WithRecord(listed.Record)
	}
	if listed.Node == live.Node { // a VM that has just migrated is read again, where it is now
		g.Err = listed.Err
	}
	return g
}

// linkAliases sets Cluster for host entries that reach the same nodes, and returns a warning for each.
func (r *Reader) linkAliases(ctx context.Context, hosts []*Host) (warnings []string) {
	nodeNames := func(h *Host) string { return strings.Join(NodeNames(h.Nodes), " ") }
	readable := sliceutil.Filter(hosts, func(h *Host) bool { return h.Err == nil && len(h.Nodes) > 0 })
	counts := map[string]int{}
	for _, h := range readable {
		counts[nodeNames(h)]++
	}
	// Node names repeat between clusters, so they only say which hosts are worth asking.
	candidates := sliceutil.Filter(readable, func(h *Host) bool { return counts[nodeNames(h)] > 1 })
	identities := parallel.Map(candidates, func(h *Host) string {
		client := r.clients[h.Name]
		identity, err := client.Identity(ctx, h.ReadableNodes()[0].Name)
		if err != nil {
			identity = client.Host().Endpoint
		}
		return identity + " " + nodeNames(h)
	})
	for i, h := range candidates {
		first := candidates[slices.Index(identities, identities[i])]
		if first == h {
			continue
		}
		h.Cluster = first.Name
		for _, g := range h.Guests {
			g.Cluster = first.Name
		}
		warnings = append(warnings,
			fmt.Sprintf("hosts %s and %s reach the same nodes; one entry is enough", first.Name, h.Name))
	}
	return warnings
}
