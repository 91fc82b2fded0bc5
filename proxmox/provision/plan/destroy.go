package plan

import (
	"context"
	"fmt"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/attach"
)

// ForDestroy plans the removal of the selected VMs. Only ours are ever removed.
func ForDestroy(
	ctx context.Context, selection inventory.Selection, selected *inventory.Selected, lookups inventory.Lookups,
) *Plan {
	hosts := hostsByName(selected.Snapshot, lookups)
	p := forEach(selection, selected, func(g *inventory.Guest) Item { return hosts[g.Host].destroyItem(ctx, g) })
	removeTemplatesLast(p.Items, 0)
	recordDestroyed(ctx, p, selection, selected, lookups)
	if len(selection.Names) > 0 {
		return p
	}
	p.Items = append(p.Items, unreadableItems(selected.Snapshot)...)
	prefix, hasWork := inventory.FleetSeedPrefix(selection.Fleet), p.Acts()
	clusters := selected.Snapshot.Clusters()
	// A plan with no other work looks for seeds first, so that it does not ask to confirm nothing.
	needed := parallel.Map(clusters, func(h *inventory.Host) bool {
		if hasWork {
			return true
		}
		files, _ := lookups[h.Name].ImportFiles(ctx, inventory.NodeNames(h.ReadableNodes()))
		return len(h.RemovableSeeds(files, prefix)) > 0
	})
	for i, h := range clusters {
		if needed[i] {
			p.SeedCleanups = append(p.SeedCleanups, SeedCleanup{Host: h.Name, Prefix: prefix})
		}
	}
	return p
}

// forEach makes a plan with an item for each selected VM, and one for each name that found none.
func forEach(selection inventory.Selection, selected *inventory.Selected, item func(*inventory.Guest) Item) *Plan {
	p := newPlan(selection.Fleet, selected.Snapshot)
	p.Items = parallel.Map(selected.Guests, func(g *inventory.Guest) Item {
		if g.Err != nil {
			return unreadableItem(g)
		}
		return item(g)
	})
	for _, miss := range selected.Misses {
		action := Unknown
		if miss.Foreign {
			action = Conflict
		}
		p.Items = append(p.Items, Item{VM: miss.VM, Action: action, Reason: miss.Reason})
	}
	return p
}

func unreadableItem(g *inventory.Guest) Item {
	return Item{VM: g.VM(), Action: Unknown, Reason: fmt.Sprintf("%s cannot be read: %v", g, g.Err)}
}

// unreadableItems lists the VMs that have our tag and cannot be read. They may belong to any fleet.
func unreadableItems(snapshot *inventory.Snapshot) []Item {
	unreadable := sliceutil.Filter(snapshot.Guests(), func(g *inventory.Guest) bool { return g.Err != nil && g.Tagged() })
	return sliceutil.Map(inventory.Distinct(unreadable), unreadableItem)
}

// removeTemplatesLast orders the removals from the first on: a template cannot go before its linked clones.
func removeTemplatesLast(items []Item, first int) {
	for i := first; i < len(items); i++ {
		template := &items[i]
		if !template.Template || !template.Acts() {
			continue
		}
		for other := first; other < len(items); other++ {
			if item := &items[other]; !item.Template && item.Host == template.Host && item.Acts() {
				template.After = append(template.After, other)
			}
		}
	}
}

func (h *host) destroyItem(ctx context.Context, g *inventory.Guest) Item {
	item := Item{VM: g.VM(), Action: Destroy}
	if !g.Ours() {
		item.Action = Conflict
		item.Reason = fmt.Sprintf("%s is %s, and is left alone", g, g.Owner())
		return item
	}
	if g.Marker.Deleted {
		item.Reason = "an earlier run deleted it but for these disks"
	}
	h.planDestroy(ctx, g, &item)
	return item
}

// planDestroy gives an item the work of deleting a VM that has a marker.
func (h *host) planDestroy(ctx context.Context, g *inventory.Guest, item *Item) {
	op := newDestroyOp(g)
	item.Skipped = h.cannotDestroy(g)
	h.listLosses(ctx, g, op, item)
	item.setOp(op)
}

// newDestroyOp returns an operation whose losses listLosses has yet to fill in.
func newDestroyOp(g *inventory.Guest) *DestroyOp {
	op := &DestroyOp{VM: Expect(g), Options: g.Marker.Destroy}
	if g.Ours() && !g.Marker.Done {
		op.SeedPrefix = inventory.VMSeedPrefix(g.Marker.Fleet, g.Marker.Name)
	}
	if g.IsUnfinishedBake() {
		op.SeedPrefix = g.Marker.Bake.SeedPrefix
	}
	return op
}

// listLosses reads all that goes with the VM. Where that fails, the item is skipped: nothing is deleted unnamed.
func (h *host) listLosses(ctx context.Context, g *inventory.Guest, op *DestroyOp, item *Item) {
	dependents, err := h.lookup.PlannedDependents(ctx, h.Host, g, op.Options.Unreferenced)
	op.Deletes = destroyLosses(g, op.Options, dependents)
	if err == nil && dependents.HA {
		op.HAGroup, err = attach.OwnHAGroup(ctx, h.attachments, g)
	}
	if op.HAGroup != "" {
		item.Notes = append(item.Notes, attach.HAGroupNote(op.HAGroup))
	}
	switch {
	case item.Skipped != "":
	case err != nil:
		item.Skipped = "cannot read what would be lost with it: " + proxmox.Explain(err)
	case !op.Options.Purge && (dependents.HA || len(dependents.ReplicationJobs) > 0):
		item.Skipped = "it has an HA entry or a replication job; remove that in Proxmox, or apply on_destroy.purge = true"
	case op.Options.Purge && dependents.BackupJobsHidden:
		item.Notes = append(item.Notes,
			"it also leaves any backup job that lists it; this login may not see those (Sys.Audit)")
	}
}

// cannotDestroy says why a VM cannot be deleted now, or returns "".
func (h *host) cannotDestroy(g *inventory.Guest) string {
	switch {
	case g.Facts.Protected:
		return "it is protected; apply protection = false first, or clear it in Proxmox"
	case g.Lock != "" && g.Lock != "suspended":
		return lockedReason(g)
	case g.Running():
		return h.forbids(g, "VM.Allocate", "VM.PowerMgmt")
	default:
		return h.forbids(g, "VM.Allocate")
	}
}

func lockedReason(g *inventory.Guest) string {
	return fmt.Sprintf("it is locked (%s); wait for that to end, or on the node run: qm unlock %d", g.Lock, g.VMID)
}

// UndoCreate returns the operation that deletes a VM which a run has just made, and then finds that it must not keep.
func UndoCreate(g *inventory.Guest, dependents inventory.Dependents) *DestroyOp {
	op := &DestroyOp{VM: Expect(g), Options: g.Marker.Destroy}
	op.Options.Unreferenced = false // volumes that bear its id were there before it
	op.Deletes = destroyLosses(g, op.Options, dependents)
	return op
}
