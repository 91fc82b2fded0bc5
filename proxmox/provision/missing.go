package provision

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/units"
)

// decideMissing handles a wish that has no VM: it is made only where it is certain that none exists.
func (p *planner) decideMissing(ctx context.Context, c *vmCase, census *census) model.Problems {
	item := &c.item
	if holder, taken := find(census.named[c.wish.Name], func(g *guest) bool {
		return isAtHome(c.wish, g) || p.fleet != "" && g.inFleet(p.fleet) // claimed under its host's new name
	}); taken {
		if matchesAny(p.request.Adopt, c.wish.Name) && !holder.inFleet(p.fleet) {
			return p.adopt(c, holder, census)
		}
		item.Action, item.Host, item.Node, item.VMID = Conflict, holder.site.name(), holder.Node, holder.VMID
		item.Reason = fmt.Sprintf("the name is taken by %s, %s; rename one of them", holder, holder.owner())
		if p.fleet != "" && !holder.Container && !holder.inFleet(p.fleet) {
			item.Reason += ", or take it into the fleet with adopt"
		}
		return nil
	}
	if item.Reason = p.doubt(c.wish, census); item.Reason != "" {
		item.Action = Unknown
		return nil
	}
	if matchesAny(p.request.Adopt, c.wish.Name) {
		item.Action, item.Reason = Unknown, "there is no VM of this name to adopt on "+few(c.wish.Hosts)
		return nil
	}
	item.Action = Create
	return p.placeNew(ctx, c, census)
}

func allowsNode(wish *model.DesiredVM, node string) bool {
	if wish.Node != "" {
		return wish.Node == node
	}
	return len(wish.Nodes) == 0 || matchesAny(wish.Nodes, node)
}

// doubt says why a VM that was not found may exist all the same.
func (p *planner) doubt(wish *model.DesiredVM, census *census) string {
	for _, host := range wish.Hosts {
		s := p.byName[host]
		if s.err != nil {
			return host + " cannot be read"
		}
		for _, g := range census.unseen[s] {
			if g.Name == wish.Name || g.tagged() && allowsNode(wish, g.Node) {
				return fmt.Sprintf("it may be %s, which cannot be read: %v", g, g.err)
			}
		}
		for _, n := range s.nodes {
			if slices.ContainsFunc(n.tasks, makesVM) {
				return s.place(n.Name) + " is still making a VM that has no name yet; run again when that task has ended"
			}
			if n.err != nil && wish.Node == n.Name {
				return fmt.Sprintf("%s cannot be read: %v", s.place(n.Name), n.err)
			}
		}
	}
	return ""
}

type berth struct {
	site *site
	node *node
}

// placeNew chooses a node for a VM that is to be made, and resolves its spec there.
func (p *planner) placeNew(ctx context.Context, c *vmCase, census *census) model.Problems {
	berths := p.berths(ctx, c.wish)
	if len(berths) == 0 {
		var nodes []string
		for _, host := range c.wish.Hosts {
			nodes = append(nodes, collect(p.byName[host].readableNodes(), func(n *node) string { return n.Name })...)
		}
		c.item.Skipped = fmt.Sprintf("no node that is online matches nodes = [%s]; %s", few(c.wish.Nodes), oneOf(nodes))
		return nil
	}
	chosen := census.choose(c.wish, berths)
	vm, problems := c.wish.Resolve(model.Location{Host: chosen.site.name(), Node: chosen.node.Name})
	if len(problems) > 0 {
		return problems
	}
	c.vm, c.site = vm, chosen.site
	c.item.Host, c.item.Node = vm.Host, vm.Node
	if holder := census.byID[guestKey{chosen.site.cluster, vm.VMID.First}]; vm.VMID.Fixed() && holder != nil && (c.found == nil || holder.key() != c.found.key()) {
		c.item.Action = Conflict
		c.item.Reason = fmt.Sprintf("its vm_id is taken by %s (%s), %s; choose another", holder, cmp.Or(holder.Name, "no name"), holder.owner())
		return nil
	}
	if vm.VMID.Fixed() && !c.chosen {
		chosen.site.cluster.vmids.reserve(vm.VMID.First) // for the run that will make it
	}
	census.members[seat{c.wish.Entry, chosen.node}]++
	census.planned[chosen.node] += vm.Memory.Size
	homes := collect(c.wish.Hosts, func(host string) *site { return p.byName[host] })
	c.build = newBuild(chosen.site, vm, only(homes, func(s *site) bool { return s.err == nil }))
	return nil
}

// berths are the nodes that can take the VM; where some can and others cannot, only the former.
func (p *planner) berths(ctx context.Context, wish *model.DesiredVM) []berth {
	var berths []berth
	for _, host := range wish.Hosts {
		if s := p.byName[host]; s.err == nil {
			for _, n := range s.readableNodes() {
				if allowsNode(wish, n.Name) {
					berths = append(berths, berth{s, n})
				}
			}
		}
	}
	if len(berths) < 2 {
		return berths
	}
	// VMs that differ only in their number suit the same nodes.
	able, _ := p.ableBerths.get(variant{wish.Entry, wish.Identity.Each, strings.Join(wish.Hosts, " ")}, func() ([]berth, error) {
		able := gather(berths, func(b berth) berth {
			if vm, _ := wish.Resolve(model.Location{Host: b.site.name(), Node: b.node.Name}); !b.suits(ctx, vm) {
				return berth{}
			}
			return b
		})
		return only(able, func(b berth) bool { return b.site != nil }), nil
	})
	if len(able) == 0 {
		return berths // the checks will say what is wrong
	}
	return able
}

func (b berth) suits(ctx context.Context, vm *model.VM) bool {
	if vm == nil || b.site.client.Host().ReadOnly || len(vm.Nodes) > 0 && !matchesAny(vm.Nodes, b.node.Name) {
		return false
	}
	var err error
	switch {
	case vm.Clone.Wanted():
		_, err = b.site.cloneSource(ctx, vm.Clone, b.node.Name)
	case vm.Image.Kind == catalogue.Volume:
		_, err = b.site.volume(ctx, b.node.Name, vm.Image.Location)
	}
	return err == nil
}

// choose prefers a node without a VM of the same spec, then the one with most free memory.
func (c *census) choose(wish *model.DesiredVM, berths []berth) berth {
	if wish.Placement == model.PlaceRandom {
		// Drawn from the name, so that a plan and the apply after it agree.
		draw := fnv.New32a()
		draw.Write([]byte(wish.Fleet + "/" + wish.Name))
		return berths[int(draw.Sum32()>>8)%len(berths)]
	}
	free := func(n *node) units.Size { return n.Memory - n.MemoryUsed - c.planned[n] }
	return slices.MinFunc(berths, func(a, b berth) int {
		return cmp.Or(
			cmp.Compare(c.members[seat{wish.Entry, a.node}], c.members[seat{wish.Entry, b.node}]),
			cmp.Compare(free(b.node), free(a.node)))
	})
}
