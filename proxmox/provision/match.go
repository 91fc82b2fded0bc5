package provision

import (
	"slices"

	"pvefleet/model"
	"pvefleet/model/units"
)

// match gives each wish the fleet's VM that is its own, and keeps the rest as leftovers.
func (p *planner) match() {
	type siblings struct {
		pattern, each string
		n             int
	}
	members := only(p.guests(), func(g *guest) bool { return g.inFleet(p.fleet) })
	byName, byPattern := map[string][]*guest{}, map[siblings][]*guest{}
	for _, g := range members {
		byName[g.mark.Name] = append(byName[g.mark.Name], g)
		if g.mark.Host != g.site.name() {
			key := siblings{g.mark.Pattern, g.mark.Each, g.mark.N}
			byPattern[key] = append(byPattern[key], g)
		}
	}
	for _, c := range p.cases {
		c.found = nil
	}
	claimed := map[guestKey]bool{}
	claim := func(candidates func(*model.DesiredVM) []*guest, fits func(*model.DesiredVM, *guest) bool) {
		for _, c := range p.cases {
			if c.found != nil {
				continue
			}
			if g, found := find(candidates(c.wish), func(g *guest) bool { return !claimed[g.key()] && fits(c.wish, g) }); found {
				c.found, claimed[g.key()] = g, true
			}
		}
	}
	named := func(wish *model.DesiredVM) []*guest { return byName[wish.Name] }
	claim(named, isAtHome)
	claim(func(wish *model.DesiredVM) []*guest {
		return byPattern[siblings{wish.Identity.Pattern, wish.Identity.Each, wish.Identity.N}]
	}, isOnRenamedHost)
	if p.fleet == "" {
		return // without a fleet, a namesake on another host is another VM, and nothing is left over
	}
	claim(named, func(*model.DesiredVM, *guest) bool { return true })

	kept := map[string]bool{}
	for _, c := range p.cases {
		if c.found != nil {
			kept[c.found.mark.Name] = true
		}
	}
	p.leftovers = only(distinct(members), func(g *guest) bool { return !kept[g.mark.Name] })
}

func isAtHome(wish *model.DesiredVM, g *guest) bool {
	return slices.Contains(wish.Hosts, g.site.name())
}

// isOnRenamedHost reports whether the wish gives the VM's name once its host is called as it was then.
func isOnRenamedHost(wish *model.DesiredVM, g *guest) bool {
	if !isAtHome(wish, g) || wish.Node != "" && wish.Node != g.mark.Node {
		return false
	}
	vm, _ := wish.Resolve(model.Location{Host: g.site.name(), Node: g.mark.Node, HostLabel: g.mark.Host})
	return vm != nil && vm.Name == g.mark.Name
}

// census is what deciding needs to know about all guests at once.
type census struct {
	named   map[string][]*guest // by their name, and ours also by their marker's
	byID    map[guestKey]*guest
	unseen  map[*site][]*guest // may be ours, but cannot be read
	members map[seat]int       // how many VMs of a [[vm]] a node has
	planned map[*node]units.Size
}

type seat struct {
	entry int
	node  *node
}

func (p *planner) takeCensus() *census {
	c := &census{
		named: map[string][]*guest{}, byID: map[guestKey]*guest{}, unseen: map[*site][]*guest{},
		members: map[seat]int{}, planned: map[*node]units.Size{},
	}
	for _, g := range p.guests() {
		c.byID[g.key()] = g
		g.site.cluster.vmids.reserve(g.VMID)
		switch {
		case g.err != nil && (g.tagged() || g.Name != ""):
			c.unseen[g.site] = append(c.unseen[g.site], g)
		case g.ours() && g.mark.Name != g.Name:
			c.named[g.mark.Name] = append(c.named[g.mark.Name], g)
			fallthrough
		default:
			c.named[g.Name] = append(c.named[g.Name], g)
		}
	}
	return c
}
