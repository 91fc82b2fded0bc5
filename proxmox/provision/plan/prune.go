package plan

import (
	"context"
	"slices"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
)

// leftoverItems lists the fleet's VMs that are no longer in its file. Only Request.Prune removes them.
func (p *planner) leftoverItems(ctx context.Context) []Item {
	inUse := map[string]bool{} // a rebuild removes its own temporary clone
	for _, d := range p.selected() {
		if _, rebuilds := d.work.(*RebuildOp); rebuilds {
			inUse[HelperName(d.spec)] = true
		}
	}
	leftovers := sliceutil.Filter(p.leftovers, func(g *inventory.Guest) bool {
		return p.selectsName(g.Marker.Name) && !inUse[g.Marker.Name]
	})
	renames, contested := p.likelyRenames(), p.contestedLeftovers()
	items := parallel.Map(leftovers, func(g *inventory.Guest) Item {
		item := Item{VM: g.VM(), Reason: "no longer in the file"}
		switch {
		case p.request.Prune && contested[g] != "":
			item.Skipped = "it stays while " + contested[g] + " is in conflict with it"
		case p.request.Prune:
			item = p.hosts[g.Host].destroyItem(ctx, g)
			item.Reason = "no longer in the file; it will be destroyed"
		default:
			item.Advice = "remove it with --prune or destroy"
		}
		item.Action = Leftover
		if renames[g] != "" {
			item.Notes = append(item.Notes, renames[g])
		}
		return item
	})
	if p.request.Prune && len(p.request.Only) == 0 {
		items = append(items, unreadableItems(p.snapshot)...)
	}
	return items
}

// contestedLeftovers gives, for each leftover that a VM of the file is in conflict with, that VM's name. The
// leftover may well be the VM that the user means, so it is never pruned.
func (p *planner) contestedLeftovers() map[*inventory.Guest]string {
	contested := map[*inventory.Guest]string{}
	for _, d := range p.decisions {
		if d.item.Action != Conflict {
			continue
		}
		name := d.desired.Name
		for _, g := range p.leftovers {
			byName := g.Name == name || g.Marker.FormerName == name || g.Marker.Name == d.desired.RenamedFrom
			byID := d.spec != nil && d.spec.VMID.Fixed() && g.Cluster == d.host.Cluster && g.VMID == d.spec.VMID.First
			if byName || byID || d.addressHolder == g.Key() {
				contested[g] = name
			}
		}
	}
	return contested
}

// orderPruning lets a leftover go only after the rest of the plan for its host has succeeded, since the VM that
// takes over from it may be among the rest. items starts with those of the selected decisions.
func (p *planner) orderPruning(items []Item) {
	selected := p.selected()
	rest := map[string][]int{} // by cluster
	unsettled := map[string]string{}
	for i, d := range selected {
		for _, cluster := range p.clustersOf(d) {
			switch {
			case items[i].Unsettled() && unsettled[cluster] == "":
				unsettled[cluster] = items[i].Name
			case items[i].Acts():
				rest[cluster] = append(rest[cluster], i)
			}
		}
	}
	for i := len(selected); i < len(items); i++ {
		item := &items[i]
		if !item.Acts() {
			continue
		}
		cluster := p.hosts[item.Host].Cluster
		item.After = slices.Clip(rest[cluster])
		if name := unsettled[cluster]; name != "" {
			item.Reason = "no longer in the file"
			item.Skipped = "it stays until the rest of the plan for " + item.Host + " can be done, and " + name + " cannot"
		}
	}
	removeTemplatesLast(items, len(selected))
}

// clustersOf returns the clusters on which a desired VM is, or would be.
func (p *planner) clustersOf(d *decision) (clusters []string) {
	names := d.desired.Hosts
	if d.item.Host != "" {
		names = []string{d.item.Host}
	}
	for _, name := range names {
		if h := p.hosts[name]; h != nil {
			clusters = sliceutil.AppendUnique(clusters, h.Cluster)
		}
	}
	return clusters
}
