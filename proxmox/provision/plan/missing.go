package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

// decideMissing handles a desired VM that was not found. It is made only where it is certain that none exists.
func (p *planner) decideMissing(ctx context.Context, d *decision) model.Problems {
	item, name := &d.item, d.desired.Name
	adopt := textutil.MatchAny(p.request.Adopt, name)
	holder := p.nameHolder(d)
	switch {
	case holder != nil && adopt && !holder.InFleet(p.name):
		return p.decideAdoption(ctx, d, holder)
	case holder != nil:
		item.Action = Conflict
		item.Host, item.Node, item.VMID = holder.Host, holder.Node, holder.VMID
		item.Reason = fmt.Sprintf("the name is taken by %s, %s; rename one of them", holder, holder.Owner())
		if p.name != "" && !holder.Container && !holder.InFleet(p.name) {
			item.Reason += ", or take it into the fleet with adopt"
		}
		return nil
	case p.decideRenamedAway(d):
		return nil
	}
	item.Reason = p.whyItMayExist(ctx, d.desired)
	if lost := p.hostsThatMayHave(d.desired); item.Reason == "" && len(lost) > 0 {
		item.Reason = fmt.Sprintf("the fleet has VMs on %s, which this run cannot see", textutil.List(lost))
		item.Advice = "put that host into config.toml or bring it back; if its VMs are gone for good, pass --forget-host " +
			strings.Join(lost, ",")
	}
	if item.Reason == "" && adopt {
		item.Reason = "there is no VM of this name to adopt on " + textutil.List(d.desired.Hosts)
		if !slices.Contains(p.request.Adopt, name) { // a glob asks only for those that exist
			d.selected = false
			p.warnings = append(p.warnings, name+" does not exist, so it is not adopted; apply makes it")
		}
	}
	if item.Reason != "" {
		item.Action = Unknown
		return nil
	}
	item.Action = Create
	return p.placeNew(ctx, d)
}

// nameHolder returns another guest that has the name which a desired VM needs, or nil.
func (p *planner) nameHolder(d *decision) *inventory.Guest {
	holder, _ := sliceutil.Find(p.guests.byName[d.desired.Name], func(g *inventory.Guest) bool {
		isItself := d.existing != nil && g.Key() == d.existing.Key()
		// One of the fleet's own has been matched under its host's new name.
		return !isItself && (isOnAllowedHost(d.desired, g) || p.name != "" && g.InFleet(p.name))
	})
	return holder
}

// whyItMayExist says why a VM that was not found may exist all the same on one of its hosts, or returns "".
func (p *planner) whyItMayExist(ctx context.Context, d *model.DesiredVM) string {
	for _, name := range d.Hosts {
		h := p.hosts[name]
		if h.Err != nil {
			return name + " cannot be read"
		}
		for _, g := range p.guests.unreadable[name] {
			hasName := g.Name != "" && (g.Name == d.Name || g.Name == d.RenamedFrom)
			if hasName || g.Tagged() && allowsNode(d, g.Node) {
				return fmt.Sprintf("it may be %s, which cannot be read: %v", g, g.Err)
			}
		}
		for _, n := range h.Nodes {
			if slices.ContainsFunc(n.Tasks, inventory.CreatesVM) {
				return h.Location(n.Name) + " is still making a VM that has no name yet; run again when that task has ended"
			}
			if n.Err != nil && d.Node == n.Name {
				return fmt.Sprintf("%s cannot be read: %v", h.Location(n.Name), n.Err)
			}
		}
		if g := p.findMigrated(ctx, h, d); g != nil {
			return fmt.Sprintf("it may have been migrated and be %s, which cannot be read: %v", g, g.Err)
		}
	}
	return ""
}

// hiddenKey stands for the desired VMs that are allowed the same nodes of a host.
type hiddenKey struct{ host, nodes string }

// findMigrated returns an unreadable VM of ours that may be the desired one, although it is on a node that the spec
// does not name. A node that is down tells only the ids and tags of its VMs. So each counts, unless the fleet misses
// enough VMs that belong on that node, and it has left no task on the nodes of this spec.
func (p *planner) findMigrated(ctx context.Context, h *host, d *model.DesiredVM) *inventory.Guest {
	hidden := sliceutil.Filter(p.guests.unreadable[h.Name], (*inventory.Guest).Tagged)
	if len(hidden) == 0 {
		return nil
	}
	found, _ := p.hiddenVMs.Get(hiddenKey{h.Name, fmt.Sprint(d.Node, d.Nodes)}, func() (*inventory.Guest, error) {
		unexplained := map[string]int{} // by node
		for _, g := range hidden {
			unexplained[g.Node]++
		}
		for node := range unexplained {
			unexplained[node] -= p.countMissingOn(h, node)
		}
		g, _ := sliceutil.Find(hidden, func(g *inventory.Guest) bool {
			return unexplained[g.Node] > 0 || h.wasOnNodesOf(ctx, d, g)
		})
		return g, nil
	})
	return found
}

func (p *planner) countMissingOn(h *host, node string) (count int) {
	for _, d := range p.decisions {
		if d.existing == nil && slices.Contains(d.desired.Hosts, h.Name) && allowsNode(d.desired, node) {
			count++
		}
	}
	return count
}

// wasOnNodesOf reports whether one of the spec's nodes has run a task for the guest, or cannot say.
func (h *host) wasOnNodesOf(ctx context.Context, d *model.DesiredVM, g *inventory.Guest) bool {
	return slices.ContainsFunc(h.ReadableNodes(), func(n *inventory.Node) bool {
		if !allowsNode(d, n.Name) {
			return false
		}
		tasks, err := h.lookup.Tasks(ctx, n.Name, proxmox.TaskFilter{VMID: g.VMID, Limit: 1})
		return err != nil || len(tasks) > 0
	})
}
