package provision

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"pvefleet/model"
)

// decideExisting handles a wish whose VM was found.
func (p *planner) decideExisting(ctx context.Context, c *vmCase, census *census) model.Problems {
	g, item := c.found, &c.item
	item.VM, item.site = g.view(), g.site
	copies := distinct(only(census.named[g.mark.Name], func(other *guest) bool {
		return other.inFleet(p.fleet) && other.mark.Name == g.mark.Name && (p.fleet != "" || isAtHome(c.wish, other))
	}))
	if len(copies) > 1 {
		item.Action = Conflict
		item.Reason = "it exists more than once; destroy all but one of " + few(collect(copies, func(g *guest) string { return g.view().Selector() }))
		return nil
	}
	replace := matchesAny(p.request.Replace, c.wish.Name)
	if !isAtHome(c.wish, g) {
		return p.decideElsewhere(ctx, c, census, replace)
	}
	census.members[seat{c.wish.Entry, g.site.node(g.Node)}]++
	// Placeholders keep their first values, so that a migration or a renamed host is no difference.
	vm, problems := c.wish.Resolve(model.Location{Host: g.site.name(), Node: cmp.Or(g.mark.Node, g.Node), HostLabel: g.mark.Host})
	if len(problems) > 0 {
		return problems
	}
	vm.Node = g.Node
	c.vm, c.site = vm, g.site
	if g.mark.Host != "" && g.mark.Host != g.site.name() {
		item.Notes = append(item.Notes, "made when its host was called "+g.mark.Host)
	}
	if !allowsNode(c.wish, g.Node) {
		item.Notes = append(item.Notes, "it stays on "+g.Node+", which the spec no longer names; migrate moves it")
	}
	p.judge(c)
	if !replace {
		return nil
	}
	// Of that verdict only the differences stay: the new VM owes nothing to the old one's settings.
	item.Notes, c.update = nil, nil
	if c.vm, problems = c.wish.Resolve(model.Location{Host: g.site.name(), Node: g.Node}); len(problems) == 0 {
		c.build = newBuild(g.site, c.vm, []*site{g.site})
		c.planReplacement()
	}
	return problems
}

// judge compares a VM with its spec.
func (p *planner) judge(c *vmCase) {
	g, item := c.found, &c.item
	remake := remakeChanges(c.vm, g)
	inherit(c.vm, g)
	d, err := compare(c.vm, g)
	remake = append(remake, d.remake...)
	item.Changes = slices.Concat(remake, d.changes)
	item.Notes = append(item.Notes, d.notes...)
	switch {
	case p.fleet == "" && (len(remake) > 0 || g.mark.Done && (err != nil || len(d.changes) > 0)):
		item.Action = Conflict
		item.Reason = fmt.Sprintf("%s has this name and other settings; choose another name, or destroy it first", g)
	case len(remake) > 0:
		item.Action, item.Loses = Replace, losses(g)
		item.Reason = "changing " + few(collect(remake, func(change Change) string { return change.Key })) + " needs a new VM"
		if len(d.changes) > 0 {
			item.Reason += ", which holds the other changes back"
		}
		item.Advice = "--replace " + c.wish.Name + " deletes it and makes it again"
	case err != nil:
		item.Action, item.Skipped = Update, withFix(err)
	case g.mark.Done && len(d.changes) == 0:
		item.Action = Keep
	default:
		item.Action = Update
		c.update = &update{guest: g, vm: c.vm, planned: d, finishing: !g.mark.Done}
		if !g.mark.Done {
			item.Reason = "it was left half made, and will be finished"
		} else if c.vm.RebootAfterUpdate && g.running() {
			item.Notes = append(item.Notes, "reboots if a change cannot take effect while it runs")
			if !g.facts.Agent {
				item.Notes = append(item.Notes, "without a guest agent, the next reboot does not wait for this guest to be back")
			}
		}
	}
}

func (p *planner) decideElsewhere(ctx context.Context, c *vmCase, census *census, replace bool) model.Problems {
	g, item := c.found, &c.item
	if home, found := find(c.wish.Hosts, func(host string) bool { return p.byName[host].err != nil }); found && replace {
		item.Action, item.Skipped = Replace, home+" cannot be read"
		return nil
	}
	if !replace {
		item.Action = Elsewhere
		item.Reason = fmt.Sprintf("it lives on %s, but the spec names %s", g.site.name(), few(c.wish.Hosts))
		item.Advice = fmt.Sprintf("name %s again, or delete it there and make it anew with --replace %s", g.site.name(), c.wish.Name)
		if item.Spec, _ = c.wish.Resolve(model.Location{Host: c.wish.Hosts[0], Node: c.wish.Node}); item.Spec != nil {
			inventMACs(item.Spec)
		}
		return nil
	}
	item.Action = Replace
	problems := p.placeNew(ctx, c, census)
	if c.build != nil {
		item.Changes = []Change{{Key: "host", From: g.site.name(), To: c.site.name()}}
		c.planReplacement()
		item.Status, item.Reason = "", fmt.Sprintf("%s will be deleted, and this one made in its place", g)
	}
	return problems
}

// planReplacement lets the new VM take over the old one's id, MACs and addresses.
func (c *vmCase) planReplacement() {
	g, item := c.found, &c.item
	item.Action, item.Reason, item.Loses = Replace, "it will be deleted and made again", losses(g)
	item.Advice, item.Skipped = "", cannotDestroy(g)
	if i := slices.IndexFunc(c.vm.ExtraDisks, func(disk model.Disk) bool { return g.owns(disk.Volume) }); i >= 0 && g.site.cluster == c.site.cluster {
		item.Skipped = c.vm.ExtraDisks[i].Volume + " would be deleted with the old VM; give it to another VMID in Proxmox first"
	}
	c.build.replaces = g
	if ids := c.vm.VMID; g.site.cluster == c.site.cluster && g.VMID >= ids.First && (ids.Last == 0 || g.VMID <= ids.Last) {
		c.build.vmid = g.VMID
	}
	inheritMACs(c.vm, g)
	inheritAddresses(c.vm, g, inRange)
}
