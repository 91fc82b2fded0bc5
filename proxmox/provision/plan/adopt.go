package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/vmconfig"
)

// decideAdoption marks a VM as the fleet's, and then treats it like any other VM of the fleet.
func (p *planner) decideAdoption(ctx context.Context, d *decision, g *inventory.Guest) model.Problems {
	item := &d.item
	item.VM, item.Action = g.VM(), Conflict
	sameName := inventory.Distinct(onAllowedHosts(d.desired, p.guests.byName[d.desired.Name]))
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
	h := p.hosts[g.Host]
	var reported map[int][]netip.Addr
	if spec.HasRange() && g.AnyMarker() == nil {
		reported, _ = h.lookup.ReportedAddresses(ctx, g) // without an answer, its address stays unknown
	}
	d.adoption = &AdoptOp{
		VM: Expect(g), Digest: g.Config["digest"],
		Marker: diff.AdoptedMarker(spec, g, p.salt, reported), Description: g.Description, Tags: g.Tags,
	}
	d.existing = h.asAdopted(g, d.adoption)
	if problems := p.decideExisting(ctx, d); len(problems) > 0 {
		return problems
	}
	if d.work == nil && item.Skipped == "" {
		d.work = d.adoption
	}
	describeAdoption(d, g, p.name)
	return nil
}

// asAdopted returns the guest as it will be read once the operation is done.
func (h *host) asAdopted(g *inventory.Guest, op *AdoptOp) *inventory.Guest {
	config := maps.Clone(g.Config)
	config["description"] = op.Marker.Describe(op.Description)
	config["tags"] = vmconfig.TagsParam(op.Tags...)
	return g.WithRecord(h.NewRecord(g.VMID, config, g.Current))
}

// describeAdoption adds the adoption to what the item says of the other work. g is the VM as it is now.
func describeAdoption(d *decision, g *inventory.Guest, fleet string) {
	item := &d.item
	joins := fmt.Sprintf("%s, %s, joins the fleet", g, g.Owner())
	if item.Reason != "" {
		joins += "; " + item.Reason
	}
	item.Reason = joins
	if item.Waits() && item.Advice != "" { // adopt has none of the flags that the advice names
		item.Advice = "`pvefleet apply` does the rest: " + item.Advice
	}
	if item.Action == Keep {
		item.Action = Update
	}
	change := diff.Change{Key: "fleet", From: g.VM().Fleet, To: fleet, Effect: model.InPlace}
	item.Changes = slices.Insert(item.Changes, 0, change)
	hasCloudInitKeys := d.spec != nil && d.spec.Written("cloud_init") && d.spec.CloudInit.Mode != model.ModeNone
	if g.AnyMarker() == nil && hasCloudInitKeys {
		item.Notes = append(item.Notes, "its guest has booted before, so the keys of cloud_init are not applied to it")
	}
}

// operation is the work, with the adoption that comes before it. It is nil where there is nothing to do.
func (d *decision) operation() Operation {
	if d.adoption == nil || d.work == nil || d.work == Operation(d.adoption) {
		return d.work
	}
	d.adoption.Then = d.work
	return d.adoption
}
