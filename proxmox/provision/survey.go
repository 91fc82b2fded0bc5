package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pvefleet/proxmox"
)

// survey is what the hosts have now.
type survey struct {
	engine *Engine
	sites  []*site // in the order of the config
	byName map[string]*site
	// wanted picks the guests whose configs are read, beside those with our tag.
	wanted   func(*guest) bool
	warnings []string
}

// survey reads the given hosts, or all for nil. One that is not needed gets little time to answer.
func (e *Engine) survey(ctx context.Context, hosts []string, needed func(host string) bool, wanted func(*guest) bool) *survey {
	v := &survey{engine: e, byName: map[string]*site{}, wanted: wanted}
	for _, host := range e.config.Hosts {
		if hosts == nil || slices.Contains(hosts, host.Name) {
			s := e.newSite(host.Name)
			s.needed = needed(host.Name)
			v.sites, v.byName[host.Name] = append(v.sites, s), s
		}
	}
	each(v.sites, func(s *site) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		silent := &proxmox.Error{Kind: proxmox.Unreachable, Message: fmt.Sprintf("no answer within %s", e.patience.bystander)}
		defer time.AfterFunc(e.patience.bystander, func() {
			if !s.needed && !s.answered.Load() {
				cancel(silent)
			}
		}).Stop()
		if s.err = s.read(ctx, wanted); errors.Is(context.Cause(ctx), silent) {
			s.err = silent
		}
	})
	v.findAliases(ctx)
	return v
}

func always[T any](T) bool { return true }

func (s *site) read(ctx context.Context, wanted func(*guest) bool) error {
	if err := s.readOutline(ctx); err != nil {
		return err
	}
	// The cluster's list is current on tags but lags on names and power, which the nodes know.
	var live []proxmox.Guest
	together(
		func() {
			each(only(s.guests, func(g *guest) bool { return g.tagged() && !g.Container }), func(g *guest) { g.read(ctx) })
		},
		func() { live = s.listLive(ctx) },
		func() { each(s.nodes, func(n *node) { n.tasks = s.ownTasks(ctx, n) }) },
	)
	s.overlay(live)
	s.readConfigs(ctx, func(g *guest) bool { return g.tagged() || wanted(g) })
	if len(s.readableNodes()) == 0 && len(s.nodes) > 0 {
		return s.nodes[0].err
	}
	return ctx.Err()
}

// readOutline reads what one round trip can tell.
func (s *site) readOutline(ctx context.Context) error {
	var resources proxmox.Resources
	var errs [3]error
	together(
		func() { resources, errs[0] = s.client.Resources(ctx) },
		func() { s.permissions, errs[1] = s.client.Permissions(ctx) },
		func() { s.version, errs[2] = s.client.Version(ctx); s.answered.Store(errs[2] == nil) },
	)
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	s.setResources(resources)
	return s.mayLook()
}

func (s *site) setResources(resources proxmox.Resources) {
	s.stores = resources.Storages
	s.nodes = collect(resources.Nodes, func(found proxmox.Node) *node {
		n := &node{Node: found}
		if n.Status == "offline" {
			n.err = &proxmox.Error{Kind: proxmox.NodeDown, Message: "node " + n.Name + " is offline"}
		}
		return n
	})
	s.guests = collect(resources.Guests, func(found proxmox.Guest) *guest { return &guest{Guest: found, site: s} })
}

func (s *site) listLive(ctx context.Context) []proxmox.Guest {
	return slices.Concat(gather(s.readableNodes(), func(n *node) (guests []proxmox.Guest) {
		guests, n.err = s.client.NodeGuests(ctx, n.Name)
		return guests
	})...)
}

// overlay puts what the nodes say over what the cluster's list said.
func (s *site) overlay(live []proxmox.Guest) {
	known := make(map[int]*guest, len(s.guests))
	for _, g := range s.guests {
		known[g.VMID] = g
	}
	for _, now := range live {
		g := known[now.VMID]
		if g == nil {
			s.guests = append(s.guests, &guest{Guest: now, site: s})
			continue
		}
		now.Pool, now.CPU = g.Pool, g.CPU
		if g.Node != now.Node {
			g.err = nil // it migrated under us: read it where it is now
		}
		if g.Guest = now; g.config != nil {
			g.learn(g.record)
		}
	}
}

// readConfigs reads the picked guests that were not read yet, and forgets those that are gone.
func (s *site) readConfigs(ctx context.Context, pick func(*guest) bool) {
	each(only(s.guests, func(g *guest) bool { return g.config == nil && g.err == nil && !g.Container && pick(g) }), func(g *guest) {
		if n := s.node(g.Node); n != nil && n.err != nil {
			g.err = n.err
			return
		}
		g.read(ctx)
	})
	s.guests = only(s.guests, func(g *guest) bool { return !proxmox.Is(g.err, proxmox.Missing) || !s.gone(ctx, g.VMID) })
}

// gone asks the cluster, since a node also says "does not exist" of a VM that moved to another.
func (s *site) gone(ctx context.Context, vmid int) bool {
	free, err := s.client.IDFree(ctx, vmid)
	return free && err == nil
}

// findAliases notices host entries that reach one cluster. Node names alone repeat too often to tell.
func (v *survey) findAliases(ctx context.Context) {
	byNodes := map[string][]*site{}
	for _, s := range v.readable() {
		nodes := strings.Join(s.nodeNames(), " ")
		byNodes[nodes] = append(byNodes[nodes], s)
	}
	suspects := only(v.readable(), func(s *site) bool { return len(s.nodes) > 0 && len(byNodes[strings.Join(s.nodeNames(), " ")]) > 1 })
	identities := gather(suspects, func(s *site) string {
		identity, err := s.client.Identity(ctx, s.readableNodes()[0].Name)
		if err != nil {
			identity = s.client.Host().Endpoint
		}
		return identity + " " + strings.Join(s.nodeNames(), " ")
	})
	for i, s := range suspects {
		if first := suspects[slices.Index(identities, identities[i])]; first != s {
			s.cluster = first
			v.warnings = append(v.warnings, fmt.Sprintf("hosts %s and %s reach the same nodes; one entry is enough", first.name(), s.name()))
		}
	}
}

func (v *survey) readable() []*site { return only(v.sites, func(s *site) bool { return s.err == nil }) }

// clusters are the readable hosts, less second entries for the same nodes.
func (v *survey) clusters() []*site {
	return only(v.readable(), func(s *site) bool { return s.cluster == s })
}

func (v *survey) guests() []*guest {
	return slices.Concat(collect(v.readable(), func(s *site) []*guest { return s.guests })...)
}

// report says how each host is, and warns of the parts of readable hosts that could not be seen.
func (v *survey) report() ([]HostReport, []string) {
	warnings := slices.Clone(v.warnings)
	for _, s := range v.readable() {
		warnings = append(warnings, s.blindSpots()...)
	}
	return collect(v.sites, (*site).report), warnings
}

// partlyUnseen is false for a silent node that has no VMs, since the cluster lists those of every node.
func (s *site) partlyUnseen() bool {
	return s.err != nil || slices.ContainsFunc(s.guests, func(g *guest) bool {
		n := s.node(g.Node)
		return g.err != nil || n != nil && n.err != nil && g.config == nil && !g.Container
	})
}

func (s *site) blindSpots() []string {
	var spots []string
	for _, n := range s.nodes {
		if n.err != nil {
			spots = append(spots, fmt.Sprintf("%s cannot be read, and its VMs are left alone: %v", s.place(n.Name), n.err))
		}
	}
	for _, g := range s.guests {
		if n := s.node(g.Node); g.err != nil && (n == nil || n.err == nil) {
			spots = append(spots, fmt.Sprintf("%s cannot be read, and is left alone: %v", g, g.err))
		}
	}
	return spots
}
