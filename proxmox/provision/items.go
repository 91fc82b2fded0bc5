package provision

import (
	"slices"

	"pvefleet/model/textutil"
)

func (p *planner) plan() *Plan {
	plan := &Plan{Fleet: p.fleet}
	plan.Hosts, plan.Warnings = p.report()
	if p.fleet != "" {
		plan.peers = peersOf(p.cases)
	}
	chosen := only(p.cases, func(c *vmCase) bool { return c.chosen })
	for _, c := range chosen {
		plan.Items = append(plan.Items, c.finalItem(plan.peers))
	}
	orderAfter(plan.Items, chosen)
	for _, g := range only(p.leftovers, func(g *guest) bool { return p.picks(g.mark.Name) }) {
		item := leftoverItem(g, p.request.Prune)
		for i, c := range chosen { // it must outlast the making of its clones
			if c.build != nil && c.build.source != nil && c.build.source.key() == g.key() {
				item.after = append(item.after, i)
			}
		}
		plan.Items = append(plan.Items, item)
	}
	templatesLast(plan.Items, len(chosen))
	if p.request.Prune && len(p.request.Only) == 0 {
		plan.Items = append(plan.Items, unseenItems(p.survey)...)
	}
	skipFailedHosts(plan.Items)
	return plan
}

func skipFailedHosts(items []Item) {
	for i := range items {
		if item := &items[i]; item.Acts() && len(item.site.problems) > 0 {
			item.Skipped = item.site.name() + " failed its checks"
		}
	}
}

func (c *vmCase) finalItem(peers peers) Item {
	item := c.item
	if c.vm == nil {
		return item
	}
	item.Spec, item.site = c.vm, c.site
	item.Notes = appendNew(slices.Clone(c.vm.Notes), item.Notes...)
	switch {
	case c.build != nil:
		c.build.describe(&item, peers)
		item.work = c.build.make
	case c.update != nil:
		c.update.peers = peers
		item.work = c.update.apply
	}
	if c.found != nil && c.build == nil {
		item.Notes = append(item.Notes, driftNotes(c.vm, c.found.mark, peers)...)
	}
	if c.build != nil || c.update != nil && c.update.finishing {
		for _, playbook := range c.vm.Playbooks {
			item.Notes = append(item.Notes, "runs on this machine: ansible-playbook "+playbook)
		}
	}
	item.Notes = collect(item.Notes, textutil.Printable)
	item.Reason, item.Skipped = textutil.Printable(item.Reason), textutil.Printable(item.Skipped)
	item.Changes = collect(item.Changes, func(change Change) Change {
		return Change{Key: change.Key, From: textutil.Printable(change.From), To: textutil.Printable(change.To)}
	})
	return item
}

// orderAfter links each item that has work to those that must be ready before it.
func orderAfter(items []Item, cases []*vmCase) {
	matching := map[string][]int{}
	for i, c := range cases {
		if !items[i].Acts() {
			continue
		}
		for _, glob := range c.wish.After {
			if _, known := matching[glob]; !known {
				matching[glob] = nil
				for other := range cases {
					if textutil.Match(glob, cases[other].wish.Name) {
						matching[glob] = append(matching[glob], other)
						items[other].awaited = true
					}
				}
			}
			items[i].after = append(items[i].after, only(matching[glob], func(other int) bool { return other != i })...)
		}
	}
}

func leftoverItem(g *guest, prune bool) Item {
	if prune {
		item := destroyItem(g)
		item.Action, item.Reason = Leftover, "no longer in the file; it will be destroyed"
		return item
	}
	return Item{VM: g.view(), Action: Leftover, Reason: "no longer in the file", Advice: "remove it with --prune or destroy", site: g.site}
}
