package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
)

// needsNewVM is true of the changes that no exchange of disks can make.
func needsNewVM(change diff.Change) bool { return change.Key == "vm_id" || change.Key == "template" }

// isOfExtraDisk is true of the changes that need a new extra disk. Where it is mounted is up to the system.
func isOfExtraDisk(change diff.Change) bool {
	return strings.HasPrefix(change.Key, "extra_disks[") && !strings.HasSuffix(change.Key, ".mount") &&
		!strings.HasSuffix(change.Key, ".filesystem")
}

// adviseRebuild says which flag makes the changes, the gentlest first.
func adviseRebuild(name string, g *inventory.Guest, changes []diff.Change) (reason, advice string, action Action) {
	keys := diff.Labels(changes)
	switch {
	case g.Template || slices.ContainsFunc(changes, needsNewVM):
		return "changing " + keys + " needs a new VM", "--replace " + name + " deletes it and makes it again", Replace
	case slices.ContainsFunc(changes, isOfExtraDisk):
		return "changing " + keys + " needs new disks",
			"--replace " + name + " gives it a new system and new extra disks, and deletes the old ones", Replace
	case len(g.Marker.Disks) > 1:
		return "changing " + keys + " needs a new system",
			"--rebuild " + name + " gives it a new boot disk and keeps its other disks; --replace " + name +
				" makes those anew too", Rebuild
	default:
		return "changing " + keys + " needs a new system",
			"--rebuild " + name + " (or --replace " + name + ") gives it a new boot disk, and deletes the old one", Rebuild
	}
}

// wouldLose lists the volumes that the suggested action would delete.
func wouldLose(g *inventory.Guest, changes []diff.Change, suggested Action) []Loss {
	if g.Template || slices.ContainsFunc(changes, needsNewVM) {
		return volumeLosses(g)
	}
	slots := append(g.CloudInitSlots(), g.BootSlot())
	for _, disk := range g.Marker.Disks {
		if suggested == Replace && !disk.Loose {
			slots = append(slots, disk.Slot)
		}
	}
	return sliceutil.Filter(volumeLosses(g), func(loss Loss) bool { return slices.Contains(slots, loss.Slot) })
}

// isMidRebuild reports whether a rebuild has put the new system in place, and only has to be finished.
func isMidRebuild(g *inventory.Guest) bool {
	mark := g.Marker
	return mark.Rebuilt && !mark.Done && !isSwapping(g) && !hasFailedBoot(g)
}

func isSwapping(g *inventory.Guest) bool {
	return g.Marker.Previous != nil && g.Marker.Previous.Swapping
}

func hasFailedBoot(g *inventory.Guest) bool {
	return g.Marker.Boot.State == string(inventory.BootFailed)
}

// isFailedRebuild reports whether the first boot of a VM's new system failed, and the old one is still there.
func isFailedRebuild(g *inventory.Guest) bool {
	return hasFailedBoot(g) && g.Marker.Previous != nil && !g.Marker.Done
}

// decideFailedRebuild leaves the VM as it is, since only the user knows which system is to stay.
func decideFailedRebuild(d *decision) {
	item := &d.item
	item.Action, item.WaitsFor = Replace, Rebuild
	item.Reason = "the first boot of its new system failed: " + item.BootReason + "; its old disks are still there"
	item.Advice = fmt.Sprintf("--rebuild %s tries again; `pvefleet rebuild %[1]s` with --undo goes back, "+
		"and with --finish keeps the new system", d.desired.Name)
}

// decideInterruptedSwap handles a VM whose disks a killed run was exchanging. Only the user knows which way to go.
func decideInterruptedSwap(d *decision) {
	name, item := d.desired.Name, &d.item
	item.Action, item.Changes = Replace, nil
	item.WaitsFor = Rebuild
	item.Reason = "its rebuild, or the undo of it, was interrupted; its old disks are still there"
	item.Advice = fmt.Sprintf("--rebuild %s starts it again, and `pvefleet rebuild %[1]s --undo` goes back", name)
}

// decideRebuild gives a VM a new system in place. action is Rebuild, or Replace for new extra disks too.
func (p *planner) decideRebuild(ctx context.Context, d *decision, action Action) model.Problems {
	g, item := d.existing, &d.item
	spec, problems := d.desired.Resolve(model.Location{Host: g.Host, Node: g.Node})
	if len(problems) > 0 {
		return problems
	}
	if p.request.IsEdit() {
		spec.Identity.Pattern, spec.Identity.Each, spec.Identity.N = g.Marker.Pattern, g.Marker.Each, g.Marker.N
		if !spec.Written("started") {
			spec.Started = shouldRun(g) || d.host.wasStoppedForBake(g.Marker.Instance)
		}
	}
	item.Action = action
	p.generateMACs(ctx, d.host, spec, g)
	diff.InheritNetwork(spec, g)
	// A changed range gives the VM a new address only now that it has a new system to tell.
	ranges := spec.Copy()
	difference, err := diff.Compare(spec, withBootDisk(d.host, g))
	d.spec = difference.Spec
	for i, a := range ranges.Addressings() {
		if now := d.spec.Addressings()[i]; a.Mode == model.AddressRange && !a.InRange(now.Prefix.Addr()) {
			*now.Addressing = *a.Addressing
		}
	}
	if item.Skipped = d.host.cannotRebuild(d, difference, err); item.Skipped != "" {
		return nil
	}
	postponedByRebuild(item, difference, g)
	item.Reason = "it gets a new boot disk, and keeps its id, addresses and settings"
	switch {
	case len(d.spec.ExtraDisks) == 0:
	case action == Replace:
		item.Reason = "it gets a new boot disk and new extra disks, and keeps its id, addresses and settings"
	default:
		item.Reason = "it gets a new boot disk, and keeps its other disks, id, addresses and settings"
	}
	op := &RebuildOp{VM: Expect(g)}
	if action == Rebuild {
		op.Group = d.desired.Entry + 1
	}
	if action == Rebuild && p.request.IsEdit() {
		op.Group = 1 // each has an entry of its own
	}
	d.work = op
	return nil
}

// cannotRebuild says why a VM cannot get a new system, or returns "". err is that of the comparison.
func (h *host) cannotRebuild(d *decision, difference diff.Diff, err error) string {
	g, name := d.existing, d.desired.Name
	beyond := sliceutil.Filter(difference.Rebuild, func(change diff.Change) bool {
		return needsNewVM(change) || isOfExtraDisk(change) && d.item.Action == Rebuild
	})
	switch {
	case g.Template:
		return "it is a template, whose disks cannot be exchanged; --replace " + name + " deletes it and makes it again"
	case len(beyond) > 0:
		reason, advice, _ := adviseRebuild(name, g, beyond)
		return reason + "; " + advice
	case err != nil:
		return proxmox.Explain(err)
	case g.Facts.Protected && d.item.Action == Replace:
		return "it is protected; apply protection = false first, or clear it in Proxmox"
	case g.Lock != "":
		return lockedReason(g)
	default:
		return h.forbids(g, "VM.PowerMgmt", "VM.Config.Disk")
	}
}

// withBootDisk lets a VM whose boot disk has been removed be compared all the same, since it is about to get one.
func withBootDisk(h *host, g *inventory.Guest) *inventory.Guest {
	if _, attached := g.Drive(g.BootSlot()); attached || len(g.Marker.Disks) == 0 {
		return g
	}
	config := maps.Clone(g.Config)
	config[g.BootSlot()] = cmp.Or(g.Marker.Disks[0].Storage, "none") + ":missing"
	return g.WithRecord(h.NewRecord(g.VMID, config, g.Current))
}

// orderRebuilds takes the VMs of each group a few at a time, in the order of the file.
func orderRebuilds(items []Item, atOnce int) {
	groups := map[int][]int{}
	for i := range items {
		op, rebuilds := items[i].Op.(*RebuildOp)
		if !rebuilds || op.Group == 0 || !items[i].Acts() {
			continue
		}
		earlier := groups[op.Group]
		if before := len(earlier) - max(atOnce, 1); before >= 0 {
			items[i].After = append(items[i].After, earlier[before])
		}
		groups[op.Group] = append(earlier, i)
	}
}

// keptDisksNote tells of the old disks that a finished rebuild has left attached as unused.
func keptDisksNote(g *inventory.Guest) []string {
	old := oldDisks(g)
	if len(old) == 0 || !g.Marker.Done {
		return nil
	}
	slots := sliceutil.Map(old, func(loss Loss) string { return loss.Slot })
	return []string{fmt.Sprintf("its disks from before the rebuild are kept as %s; "+
		"`pvefleet rebuild %s` with --undo goes back to them, and with --finish deletes them", textutil.List(slots), g.Name)}
}
