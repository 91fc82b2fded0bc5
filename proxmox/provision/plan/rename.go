package plan

import (
	"cmp"
	"fmt"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
)

// ForRename plans to give the selected VM another name. The snapshot has the hosts on which that name may be taken.
func ForRename(
	name string, selection inventory.Selection, selected *inventory.Selected, snapshot *inventory.Snapshot,
) *Plan {
	hosts := hostsByName(selected.Snapshot, nil)
	sameName := indexGuests(snapshot).byName[name]
	return forEach(selection, selected, func(g *inventory.Guest) Item {
		return hosts[g.Host].renameItem(g, name, sameName)
	})
}

func (h *host) renameItem(g *inventory.Guest, name string, sameName []*inventory.Guest) Item {
	item := Item{VM: g.VM(), Action: Conflict}
	if !g.Ours() {
		item.Reason = fmt.Sprintf("%s is %s, and is left alone", g, g.Owner())
		return item
	}
	if g.Name == name && g.Marker.Name == name {
		item.Action, item.Reason = Keep, "it has this name already"
		return item
	}
	holder, taken := sliceutil.Find(sameName, func(other *inventory.Guest) bool {
		inSameFleet := g.Marker.Fleet != "" && other.InFleet(g.Marker.Fleet)
		isItself := other.VMID == g.VMID && Expect(other).Instance == g.Marker.Instance
		return !isItself && (other.Host == g.Host || inSameFleet)
	})
	if taken {
		item.Reason = fmt.Sprintf("the name %s is taken by %s, %s", name, holder, holder.Owner())
		return item
	}
	item.Action = Rename
	item.Changes = []diff.Change{{Key: "name", From: g.Marker.Name, To: name, Effect: model.InPlace}}
	item.Notes = diff.RenameNotes(g)
	if g.Marker.Fleet != "" {
		item.Notes = append(item.Notes, "give it this name in the file of fleet "+g.Marker.Fleet+" too")
	}
	item.Skipped = h.forbids(g, "VM.Config.Options")
	if !g.Marker.Done { // the upload that its run may have left is found by its name
		item.Skipped = cmp.Or(item.Skipped, "it was left half made; finish it first")
	}
	item.setOp(&RenameOp{VM: Expect(g), Name: name, ReachesGuest: diff.RenameReachesGuest(g)})
	item.makePrintable()
	return item
}

// decideNameConflict reports whether an existing VM's rename cannot be done, and then makes its item a conflict.
func (p *planner) decideNameConflict(d *decision) bool {
	g, wanted := d.existing, d.desired
	var reason string
	if g.Marker.Name != wanted.Name {
		if holder := p.nameHolder(d); holder != nil {
			reason = fmt.Sprintf("its new name is taken by %s, %s; rename one of them", holder, holder.Owner())
		}
	}
	if old := p.leftoverNamed(wanted.RenamedFrom); old != nil {
		reason = fmt.Sprintf("it exists as %s, but so does %s, as %s; destroy one of them, or remove renamed_from",
			g, wanted.RenamedFrom, old)
	}
	if reason == "" {
		return false
	}
	d.item.VM, d.item.Action, d.item.Reason = g.VM(), Conflict, reason
	return true
}

func (p *planner) leftoverNamed(name string) *inventory.Guest {
	if name == "" {
		return nil
	}
	g, _ := sliceutil.Find(p.leftovers, func(g *inventory.Guest) bool { return g.Marker.Name == name })
	return g
}

// decideRenamedAway reports whether a missing VM has been renamed and the file has not, and then makes its item a
// conflict. Otherwise the run would make an empty VM, and might prune the real one.
func (p *planner) decideRenamedAway(d *decision) bool {
	hadName := func(g *inventory.Guest) bool { return g.Marker.FormerName == d.desired.Name }
	g, found := sliceutil.Find(p.leftovers, hadName)
	if !found {
		return false
	}
	item := &d.item
	item.Action = Conflict
	item.Host, item.Node, item.VMID = g.Host, g.Node, g.VMID
	item.Reason = fmt.Sprintf(
		"it has been renamed to %[1]s; write name = %[1]q, or renamed_from = %[1]q to rename it back",
		g.Marker.Name)
	return true
}

// likelyRenames finds, for leftovers, a new VM that may be the same one under another name: the first that has
// the leftover's number, entry of each, and host.
func (p *planner) likelyRenames() map[*inventory.Guest]string {
	patterns := map[string]bool{}
	for _, d := range p.decisions {
		patterns[d.desired.Identity.Pattern] = true
	}
	missing := map[nameParts][]*model.DesiredVM{}
	for _, d := range p.decisions {
		if d.existing == nil && d.desired.RenamedFrom == "" {
			parts := nameParts{d.desired.Identity.Each, d.desired.Identity.N}
			missing[parts] = append(missing[parts], d.desired)
		}
	}
	advice := map[*inventory.Guest]string{}
	for _, g := range p.leftovers {
		d, found := sliceutil.Find(missing[nameParts{g.Marker.Each, g.Marker.N}], func(d *model.DesiredVM) bool {
			return isOnAllowedHost(d, g) && (d.Node == "" || d.Node == g.Marker.Node)
		})
		if found && !patterns[g.Marker.Pattern] {
			advice[g] = fmt.Sprintf("if %s is this VM under a new name, write renamed_from = %q in its [[vm]]",
				d.Name, textutil.Printable(cmp.Or(g.Marker.Pattern, g.Marker.Name)))
		}
	}
	return advice
}
