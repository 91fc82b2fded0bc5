package plan

import (
	"context"
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
)

// RemoveBakeOp deletes an unfinished bake, unless its run turns out to be alive.
type RemoveBakeOp struct {
	Destroy *DestroyOp
	// Restarts is the VM that was shut down for the bake and is still off, or nil. Where the plan has work for that VM,
	// the work comes first: it was planned for a stopped VM, and may need the address for another bake.
	Restarts *ExpectedVM
}

// Losses are the bake's volumes.
func (op *RemoveBakeOp) Losses() []Loss { return op.Destroy.Deletes }

func (h *host) planBakeRemoval(ctx context.Context, bake *inventory.Guest, item *Item) {
	switch record := bake.Marker.Bake; {
	case bake.Marker.Deleted || record.Run.Ended():
		item.Reason = "a bake that an earlier run left unfinished"
	case record.IsAlive():
		item.Action, item.Reason = Keep, "another run on this machine is baking it"
		return
	default:
		item.Reason = "an unfinished bake, which stays if its run turns out to be alive"
	}
	op := &RemoveBakeOp{Destroy: newDestroyOp(bake)}
	item.Skipped = h.cannotDestroy(bake)
	h.listLosses(ctx, bake, op.Destroy, item)
	isLender := func(g *inventory.Guest) bool { return g.Ours() && !g.Running() && hasStopped(bake, g.Marker.Instance) }
	if lender, found := sliceutil.Find(h.Guests, isLender); found {
		op.Restarts = new(Expect(lender))
		item.Notes = []string{"then starts " + textutil.Printable(lender.Name) + ", which was shut down for it"}
	}
	item.setOp(op)
}

// hasStopped reports whether a guest is an unfinished bake for which a VM was shut down.
func hasStopped(g *inventory.Guest, instance string) bool {
	return g.IsUnfinishedBake() && instance != "" && g.Marker.Bake.StoppedVM == instance
}

// wasStoppedForBake reports whether a run shut a VM down for a bake, and did not get to the end of that.
func (h *host) wasStoppedForBake(instance string) bool {
	return slices.ContainsFunc(h.Guests, func(g *inventory.Guest) bool { return hasStopped(g, instance) })
}

// removeOldBases adds the items that delete expired bases and unfinished bakes.
func (p *planner) removeOldBases(ctx context.Context, result *Plan) {
	var cleanUps []*baseCleanUp
	for i := range result.Items {
		item := &result.Items[i]
		h := p.hosts[item.Host]
		if h == nil || item.networkSpec() == nil {
			continue
		}
		isLeftOff := item.Op == nil && item.Status == "stopped" && h.wasStoppedForBake(item.Instance)
		if !item.Acts() && !isLeftOff {
			continue
		}
		c, found := sliceutil.Find(cleanUps, func(c *baseCleanUp) bool { return c.Cluster == h.Cluster })
		if !found {
			c = &baseCleanUp{host: h, plan: result}
			cleanUps = append(cleanUps, c)
		}
		c.items = append(c.items, i)
	}
	for _, c := range cleanUps {
		old := sliceutil.Filter(c.reachableBases(), c.isOld)
		for i, image := range c.lookup.DescribeBases(ctx, c.Host, old) {
			if item := c.imageRemovalItem(ctx, image, old[i]); item.Acts() {
				c.add(item, old[i])
			}
		}
	}
}

// baseCleanUp decides which baked bases of one cluster a plan deletes.
type baseCleanUp struct {
	*host
	plan  *Plan
	items []int // those that have work on the cluster, or whose VM a bake has left off
}

func (c *baseCleanUp) isOld(base *inventory.Guest) bool {
	record := base.Marker.Bake
	if record.IsZero() {
		return false
	}
	needsBase := slices.ContainsFunc(c.items, func(i int) bool { return BakeOf(c.plan.Items[i].Op) != nil })
	if base.IsUnfinishedBake() {
		isInTheWay := len(c.itemsWhoseBake((*Bake).isRivalOf, base)) > 0 || len(c.itemsOnAddressOf(base)) > 0
		return isInTheWay || needsBase && base.IsAbandonedBake()
	}
	if !needsBase || len(c.itemsWhoseBake((*Bake).uses, base)) > 0 {
		return false
	}
	return !record.IsFresh(record.Lifetime()) || len(c.itemsWhoseBake((*Bake).replaces, base)) > 0
}

// add puts the removal of a base into the plan, in its order with the other work.
func (c *baseCleanUp) add(removal Item, base *inventory.Guest) {
	if op, isUnfinished := removal.Op.(*RemoveBakeOp); isUnfinished {
		c.putFirst(&removal, op, base)
	} else {
		removal.Reason = "an old baked base that no VM uses: " + inventory.DescribeBake(base.Marker.Bake)
		removal.After = c.itemsWhoseBake((*Bake).replaces, base)
	}
	c.plan.Items = append(c.plan.Items, removal)
}

// putFirst holds back the items that have the bake's address, and that of the VM which was shut down for it.
func (c *baseCleanUp) putFirst(removal *Item, op *RemoveBakeOp, bake *inventory.Guest) {
	onAddress := c.itemsOnAddressOf(bake)
	for i := range c.plan.Items {
		item := &c.plan.Items[i]
		isLender := op.Restarts != nil && item.IsFor(*op.Restarts)
		if isLender || slices.Contains(onAddress, i) {
			item.After = append(slices.Clip(item.After), len(c.plan.Items))
		}
		if !isLender {
			continue
		}
		if spec := item.networkSpec(); spec != nil && (spec.Template || spec.Written("started") && !spec.Started) {
			op.Restarts = nil
		}
		if op.Restarts == nil || item.endsOldSystem() {
			removal.Notes = nil
		}
	}
}

// IsFor reports whether the item is that of an existing VM, or bakes a base with that VM's address.
func (item *Item) IsFor(vm ExpectedVM) bool {
	switch op := item.Op.(type) {
	case *BakeOp:
		return op.Bake.Lender != nil && op.Bake.Lender.Instance == vm.Instance
	case *CreateOp:
		return op.Replaces != nil && op.Replaces.VM.Instance == vm.Instance
	case *RebuildOp:
		return op.VM.Instance == vm.Instance
	default:
		return item.Instance == vm.Instance
	}
}

// endsOldSystem is true of work after which the VM's present system runs again only if the work fails.
func (item *Item) endsOldSystem() bool {
	switch item.Op.(type) {
	case *CreateOp, *RebuildOp, *DestroyOp:
		return item.Acts()
	default:
		return false
	}
}

func (c *baseCleanUp) itemsOnAddressOf(bake *inventory.Guest) []int {
	return sliceutil.Filter(c.items, func(i int) bool { return BakesOnAddressOf(bake, c.plan.Items[i].networkSpec()) })
}

func (c *baseCleanUp) itemsWhoseBake(holds func(*Bake, *inventory.Guest) bool, base *inventory.Guest) []int {
	return sliceutil.Filter(c.items, func(i int) bool {
		b := BakeOf(c.plan.Items[i].Op)
		return b != nil && holds(b, base)
	})
}

// networkSpec is the spec whose addresses the item's work uses, or nil.
func (item *Item) networkSpec() *model.VM {
	if op, bakes := item.Op.(*BakeOp); bakes {
		return op.Spec
	}
	return item.Spec
}

func (b *Bake) uses(base *inventory.Guest) bool {
	return b.Base != nil && b.Base.Instance == base.Marker.Instance
}

// replaces reports whether a base that is baked ahead serves every VM that an older one does.
func (b *Bake) replaces(base *inventory.Guest) bool {
	return b.IsAhead && b.IsSameAs(base) && len(base.Marker.Disks) > 0 && b.Size <= base.Marker.Disks[0].Size
}
