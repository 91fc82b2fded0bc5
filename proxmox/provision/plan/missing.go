package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
)

// decideMissing handles a desired VM that was not found. It is made only where it is certain that none exists.
func (p *planner) decideMissing(ctx context.Context, d *decision) model.Problems {
	item := &d.item
	adopt := textutil.MatchAny(p.request.Adopt, d.desired.Name)
	holder, nameTaken := sliceutil.Find(p.guests.byName[d.desired.Name], func(g *inventory.Guest) bool {
		// One of the fleet's own has been matched under its host's new name.
		return isOnAllowedHost(d.desired, g) || p.name != "" && g.InFleet(p.name)
	})
	switch {
	case nameTaken && adopt && !holder.InFleet(p.name):
		return p.decideAdoption(d, holder)
	case nameTaken:
		item.Action = Conflict
		item.Host, item.Node, item.VMID = holder.Host, holder.Node, holder.VMID
		item.Reason = fmt.Sprintf("the name is taken by %s, %s; rename one of them", holder, holder.Owner())
		if p.name != "" && !holder.Container && !holder.InFleet(p.name) {
			item.Reason += ", or take it into the fleet with adopt"
		}
		return nil
	}
	item.Reason = p.whyItMayExist(d.desired)
	if item.Reason == "" && adopt {
		item.Reason = "there is no VM of this name to adopt on " + textutil.List(d.desired.Hosts)
	}
	if item.Reason != "" {
		item.Action = Unknown
		return nil
	}
	item.Action = Create
	return p.placeNew(ctx, d)
}

// whyItMayExist says why a VM that was not found may exist all the same, or returns "".
func (p *planner) whyItMayExist(d *model.DesiredVM) string {
	for _, name := range d.Hosts {
		h := p.hosts[name]
		if h.Err != nil {
			return name + " cannot be read"
		}
		for _, g := range p.guests.unreadable[name] {
			if g.Name == d.Name || g.Tagged() && allowsNode(d, g.Node) {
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
	}
	return ""
}

// decideAdoption marks a VM as the fleet's and changes nothing else. The next apply brings it to the spec.
func (p *planner) decideAdoption(d *decision, g *inventory.Guest) model.Problems {
	item := &d.item
	item.VM, item.Action = g.VM(), Conflict
	sameName := inventory.Distinct(sliceutil.Filter(p.guests.byName[d.desired.Name], func(other *inventory.Guest) bool {
		return isOnAllowedHost(d.desired, other)
	}))
	switch {
	case len(sameName) > 1:
		item.Reason = "more than one VM has this name; rename all but one of " + inventory.ListGuests(sameName)
		return nil
	case g.Container || errors.Is(g.MarkerErr, marker.ErrNewer):
		item.Reason = fmt.Sprintf("%s cannot be adopted: it is %s", g, g.Owner())
		return nil
	}
	spec, problems := d.desired.Resolve(model.Location{Host: g.Host, Node: g.Node})
	if len(problems) > 0 {
		return problems
	}
	d.spec, d.host = spec, p.hosts[g.Host]
	d.work = &AdoptOp{
		VM: Expect(g), Digest: g.Config["digest"],
		Marker: diff.AdoptedMarker(spec, g, p.salt), Description: g.Description, Tags: g.Tags,
	}
	item.Action = Update
	item.Reason = fmt.Sprintf("%s, %s, joins the fleet as it is", g, g.Owner())
	item.Changes = []diff.Change{{Key: "fleet", From: item.Fleet, To: p.name, Effect: model.InPlace}}
	item.Fleet = p.name
	if !g.Ours() && spec.Written("cloud_init") {
		item.Notes = append(item.Notes, "its guest has booted before, so the keys of cloud_init are not applied to it")
	}
	return nil
}
