package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
)

// decideExisting handles a desired VM that was found.
func (p *planner) decideExisting(ctx context.Context, d *decision) model.Problems {
	g, item := d.existing, &d.item
	item.VM = g.VM()
	if copies := p.copiesOf(d); len(copies) > 1 {
		selectors := sliceutil.Map(copies, func(g *inventory.Guest) string { return g.VM().Selector() })
		item.Action = Conflict
		item.Reason = "it exists more than once; destroy all but one of " + textutil.List(selectors)
		return nil
	}
	// What is left of a VM that an earlier run deleted holds nothing that the user still wants.
	replace := textutil.MatchAny(p.request.Replace, d.desired.Name) || g.Marker.Deleted
	if !isOnAllowedHost(d.desired, g) {
		return p.decideElsewhere(ctx, d, replace)
	}
	d.host = p.hosts[g.Host]
	p.placer.count(d.desired, d.host, g.Node)
	// Placeholders keep their first values, so that a migration or a renamed host is no difference.
	first := model.Location{Host: g.Host, Node: cmp.Or(g.Marker.Node, g.Node), HostLabel: g.Marker.Host}
	spec, problems := d.desired.Resolve(first)
	if len(problems) > 0 {
		return problems
	}
	spec.Name, spec.Node = d.desired.Name, g.Node
	p.generateMACs(ctx, d.host, spec, g) // for new NICs; the others keep theirs
	difference, err := diff.Compare(spec, g)
	if p.request.IsEdit() {
		keepGivenChanges(&difference, g)
	}
	item.Changes = slices.Concat(difference.Rebuild, difference.Reseed, difference.Changes)
	rebuild := textutil.MatchAny(p.request.Rebuild, d.desired.Name)
	switch {
	case replace && (g.Marker.Deleted || g.Template || slices.ContainsFunc(difference.Rebuild, needsNewVM)):
		return p.decideRecreation(d)
	case isMidRebuild(g) && len(difference.Rebuild) == 0: // the same command again goes on where it was
	case replace:
		return p.decideRebuild(ctx, d, Replace)
	case rebuild:
		return p.decideRebuild(ctx, d, Rebuild)
	case isSwapping(g):
		decideInterruptedSwap(d)
		return nil
	case isFailedRebuild(g):
		decideFailedRebuild(d)
		return nil
	}
	d.spec = difference.Spec
	reseeded := p.takeReseedChanges(&difference, g)
	item.Changes = slices.Concat(difference.Rebuild, reseeded, difference.Changes)
	item.Notes = slices.Concat(placementNotes(d), difference.Notes, keptDisksNote(g))
	item.Pending = g.Pending()
	p.decideUpdate(d, difference, err)
	p.decideReseed(d, reseeded)
	return nil
}

// copiesOf returns the VMs whose markers say that they are this one.
func (p *planner) copiesOf(d *decision) []*inventory.Guest {
	name := d.existing.Marker.Name
	return inventory.Distinct(sliceutil.Filter(p.guests.byName[name], func(g *inventory.Guest) bool {
		return g.InFleet(p.name) && g.Marker.Name == name && (p.name != "" || isOnAllowedHost(d.desired, g))
	}))
}

func placementNotes(d *decision) (notes []string) {
	g := d.existing
	if g.Marker.Host != "" && g.Marker.Host != g.Host {
		notes = append(notes, "made when its host was called "+g.Marker.Host)
	}
	if !allowsNode(d.desired, g.Node) {
		notes = append(notes, "it stays on "+g.Node+", which the spec no longer names; migrate moves it")
	}
	return notes
}

// decideUpdate turns the result of a comparison into an action. err is why the comparison could not be finished.
func (p *planner) decideUpdate(d *decision, difference diff.Diff, err error) {
	g, item := d.existing, &d.item
	needsRebuild := len(difference.Rebuild) > 0
	differs := err != nil || len(difference.Changes) > 0
	if p.onlyCreates() && (needsRebuild || g.Marker.Done && differs) {
		item.Action = Conflict
		item.Reason = otherSettingsReason(g)
		return
	}
	item.Action = Update
	switch {
	case err != nil:
		item.Skipped = proxmox.Explain(err)
	case g.Marker.Done:
		p.decideInPlace(d, difference)
	case !needsRebuild:
		isClone := g.Marker.Made == marker.Cloned || g.Marker.Made == marker.Linked
		op := &FinishOp{VM: Expect(g), Diff: difference, IsTemplate: g.Template}
		if isClone && !g.Marker.Rebuilt && !g.Running() && !g.Template {
			op.ConfigureClone = true
			op.Deletes = CloneLosses(g)
		}
		d.work = op
		item.Reason = "it was left half made, and will be finished"
		if g.Marker.Rebuilt {
			item.Reason = "its rebuild was not finished, and will be"
		}
	}
	if needsRebuild {
		item.Action = Replace
		item.Reason, item.Advice, item.WaitsFor = adviseRebuild(d.desired.Name, g, difference.Rebuild)
		if p.request.IsEdit() && item.WaitsFor == Rebuild {
			item.Advice = "`pvefleet rebuild " + d.desired.Name + " --set KEY=VALUE` gives it one, and keeps its extra disks"
		}
		item.Loses = wouldLose(g, difference.Rebuild, item.WaitsFor)
		if d.work != nil {
			item.Reason += "; its other changes are made in place"
		}
	}
}

// decideInPlace is for a finished VM.
func (p *planner) decideInPlace(d *decision, difference diff.Diff) {
	g, item := d.existing, &d.item
	mayReboot := (d.spec.RebootAfterUpdate || p.request.Reboot) && g.Running()
	switch {
	case len(difference.Changes) > 0:
		item.Notes = append(item.Notes, rebootNotes(difference, g, mayReboot)...)
	case mayReboot && len(item.Pending) > 0:
		item.Reason = "a reboot will apply its pending changes: " + textutil.List(item.Pending)
	default:
		item.Action = Keep
		d.unchanged = &difference
		return
	}
	d.work = &UpdateOp{VM: Expect(g), Diff: difference, MayReboot: mayReboot, RebootGroup: p.rebootGroup(d)}
}

// rebootGroup is the same for the VMs that reboot one at a time: those of one spec, or all those of an edit.
func (p *planner) rebootGroup(d *decision) int {
	if p.request.IsEdit() {
		return 0
	}
	return d.desired.Entry
}

// RebootNote names those of a running VM's changes that will wait for a reboot. It is empty if none will.
func RebootNote(changes []diff.Change) string {
	waiting := sliceutil.Filter(changes, func(c diff.Change) bool { return c.Effect == model.NeedsReboot })
	if len(waiting) == 0 {
		return ""
	}
	return "needs a reboot to take effect: " + diff.Labels(waiting)
}

func rebootNotes(difference diff.Diff, g *inventory.Guest, mayReboot bool) []string {
	note := RebootNote(difference.Changes)
	switch {
	case mayReboot && !g.Facts.Agent:
		return []string{
			"reboots if a change cannot take effect while it runs",
			"without a guest agent, the next reboot does not wait for this guest to be back",
		}
	case mayReboot:
		return []string{"reboots if a change cannot take effect while it runs"}
	case note != "" && g.Running() && difference.Power != diff.PowerOff:
		return []string{note}
	default:
		return nil
	}
}

// decideElsewhere handles a VM that lives on a host that its spec no longer names.
func (p *planner) decideElsewhere(ctx context.Context, d *decision, replace bool) model.Problems {
	g, item := d.existing, &d.item
	if !replace {
		item.Action, item.WaitsFor = Elsewhere, Replace
		item.Reason = fmt.Sprintf("it lives on %s, but the spec names %s", g.Host, textutil.List(d.desired.Hosts))
		item.Advice = fmt.Sprintf("name %s again, or delete it there and make it anew with --replace %s",
			g.Host, d.desired.Name)
		item.Spec, _ = d.desired.Resolve(model.Location{Host: d.desired.Hosts[0], Node: d.desired.Node})
		if item.Spec != nil {
			item.Spec.GenerateMACs()
		}
		return nil
	}
	item.Action = Replace
	if name, found := sliceutil.Find(d.desired.Hosts, func(name string) bool { return p.hosts[name].Err != nil }); found {
		item.Skipped = name + " cannot be read"
		return nil
	}
	problems := p.placeNew(ctx, d)
	if d.create() != nil {
		p.replaceExisting(d)
		item.Changes = []diff.Change{{Key: "host", From: g.Host, To: d.host.Name, Effect: model.NeedsRebuild}}
		item.Status = ""
		item.Reason = fmt.Sprintf("%s will be deleted, and this one made in its place", g)
	}
	return problems
}

// decideRecreation deletes a VM and makes it again, for a change that no exchange of disks can make.
// The new one takes none of the old one's settings.
func (p *planner) decideRecreation(d *decision) model.Problems {
	g := d.existing
	spec, problems := d.desired.Resolve(model.Location{Host: g.Host, Node: g.Node})
	if len(problems) > 0 {
		return problems
	}
	d.spec = spec
	d.work = &CreateOp{AllowedHosts: []string{g.Host}}
	p.replaceExisting(d)
	if g.Marker.Deleted {
		d.item.Changes = nil
		d.item.Reason = "an earlier run deleted it but for these disks; they are removed, and it is made again"
	}
	return nil
}

// replaceExisting lets the new VM take over the old one's id, MACs and addresses.
func (p *planner) replaceExisting(d *decision) {
	g, item, op := d.existing, &d.item, d.create()
	item.Action = Replace
	item.Reason = "it will be deleted and made again"
	item.Skipped = p.hosts[g.Host].cannotDestroy(g)
	op.Replaces = newDestroyOp(g)
	if g.Cluster == d.host.Cluster {
		if d.spec.VMID.Allows(g.VMID) {
			op.VMID = g.VMID
		}
		for _, disk := range d.spec.ExtraDisks {
			if ownsVolume(g.VMID, disk.Volume) {
				item.Skipped = disk.Volume + " would be deleted with the old VM; give it to another VMID in Proxmox first"
			}
		}
	}
	if err := diff.NumberNICs(d.spec, g); err != nil {
		item.Skipped = proxmox.Explain(err)
	}
	diff.InheritMACs(d.spec, g)
	diff.InheritAddresses(d.spec, g, model.Addressing.InRange)
}
