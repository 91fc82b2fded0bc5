package plan

import (
	"context"
	"fmt"
	"slices"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

// BakeOp bakes a base ahead of need, also where there is a current one. It changes no VM.
type BakeOp struct {
	Spec *model.VM // of the VM whose network the bake has
	Bake *Bake
	Resources
}

// Losses is empty.
func (op *BakeOp) Losses() []Loss { return nil }

// RetireBaseOp makes a baked base expire now. Its clones stay as they are.
type RetireBaseOp struct {
	VM ExpectedVM
}

// Losses is empty.
func (op *RetireBaseOp) Losses() []Loss { return nil }

// planBasesOnly has an item for each base that the fleet's VMs would be made from, and none for the VMs.
func (p *planner) planBasesOnly(ctx context.Context) (*Plan, error) {
	for _, d := range p.selected() {
		if d.spec != nil && isBaked(d.spec) && d.create() == nil {
			d.work = &BakeOp{} // in place of any work on the VM, so that its addresses are checked as a new VM's are
		}
	}
	if err := p.assignAddresses(ctx); err != nil {
		return nil, err
	}
	result := newPlan(p.name, p.snapshot)
	result.Warnings = append(result.Warnings, p.warnings...)
	found := map[string][]*findings{}
	itemOf := map[BaseID]int{}
	for _, d := range p.selected() {
		if d.spec == nil && d.item.Unsettled() && onAnyHost(d.desired, isBaked) { // its base cannot be planned
			result.Items = append(result.Items, p.finalItem(d))
		}
		if d.spec == nil || !isBaked(d.spec) {
			continue
		}
		t := newTarget(d.host, d.spec.Node, d.spec.Name)
		item := p.bakeItem(ctx, t, d)
		found[t.Name] = append(found[t.Name], t.findings)
		bake := BakeOf(item.Op)
		if bake == nil {
			continue
		}
		i, isShared := itemOf[bake.ID]
		if !isShared {
			itemOf[bake.ID] = len(result.Items)
			result.Items = append(result.Items, item)
			continue
		}
		size := min(bake.Size, BakeOf(result.Items[i].Op).Size)
		if result.Items[i].Skipped != "" && item.Skipped == "" {
			result.Items[i] = item
		}
		BakeOf(result.Items[i].Op).Size = size
	}
	problems := map[string][]string{}
	for name, findings := range found {
		h := p.hosts[name]
		if err := h.checkWritable(ctx); err != nil {
			problems[name] = []string{proxmox.Explain(err)}
		}
		problems[name] = slices.Concat(problems[name], groupProblems(findings), h.checkSpace(ctx, findings))
	}
	result.skipFailedHosts(problems)
	if len(result.Items) == 0 && !result.HostsFailed() && ctx.Err() == nil {
		return nil, model.UsageError("no VM of the file has bake = true")
	}
	p.removeOldBases(ctx, result)
	result.ReservedVMIDs = p.idsOfLaterVMs()
	return result, ctx.Err()
}

func isBaked(spec *model.VM) bool { return spec.Bake.Enabled }

// lendsAddressOnly is true of a VM that stays as it is, while a base may be baked with the addresses of its spec.
func (d *decision) lendsAddressOnly() bool {
	_, bakes := d.work.(*BakeOp)
	return bakes
}

// bakeItem plans the base of one VM, with that VM's network.
func (p *planner) bakeItem(ctx context.Context, t target, d *decision) Item {
	spec := d.spec.Copy()
	spec.ExtraDisks, spec.CDROM, spec.ExtraCDROMs = nil, nil, nil
	spec, resources, _ := p.fillNew(ctx, t, spec, nil)
	c := checker{t, spec, 0}
	for _, part := range spec.StoredParts() {
		c.checkStoredPart(ctx, part)
	}
	for number, nic := range spec.NICs() {
		c.checkBridge(ctx, number, nic)
	}
	bake := c.newBake(ctx, resources)
	if bake == nil {
		return Item{}
	}
	bake.IsAhead = true
	c.checkNewBase(bake, d.existing)
	c.noteOtherBakes(bake)
	item := Item{
		VM:     inventory.VM{Name: spec.Image.DisplayName(), Host: t.Name, Node: t.node},
		Action: BakeBase, Notes: t.notes,
		Reason: fmt.Sprintf("the base of %s: %s", spec.Name, inventory.DescribeBake(bake.Record)),
	}
	switch {
	case d.work == nil && d.item.Action == Conflict:
		item.Skipped = d.item.Reason
	case d.work == nil: // its range has no address that is known to be free
		item.Skipped = d.item.Skipped
	case bake.Lender != nil && bake.Lender.Running():
		item.Skipped = "a bake needs the address of one of its VMs, and all are in use; " +
			"after `pvefleet images refresh`, the next new or rebuilt VM bakes it"
	}
	item.setOp(&BakeOp{Spec: spec, Bake: bake, Resources: resources})
	item.makePrintable()
	return item
}

// ForBaseRefresh plans to make the baked bases that match a glob expire.
func ForBaseRefresh(
	ctx context.Context, globs []string, cached []inventory.CachedImage,
	snapshot *inventory.Snapshot, lookups inventory.Lookups,
) (*Plan, error) {
	hosts := hostsByName(snapshot, lookups)
	p := newPlan("", snapshot)
	for _, image := range cached {
		h := hosts[image.Host]
		base, matches := h.matchImage(image, globs)
		if !matches || image.Bake.IsZero() || base.IsUnfinishedBake() {
			continue
		}
		item := Item{VM: imageVM(image), Action: Keep, Reason: "it has been refreshed already"}
		if !image.Bake.Retired {
			item.Action = RefreshBase
			item.Reason = "the next VM that needs it bakes it anew: " + inventory.DescribeBake(image.Bake)
			item.Skipped = h.forbids(base, "VM.Config.Options")
			item.setOp(&RetireBaseOp{VM: Expect(base)})
		}
		p.Items = append(p.Items, item)
	}
	if len(p.Items) == 0 && !p.HostsFailed() && ctx.Err() == nil {
		return nil, model.UsageError(fmt.Sprintf(
			"no baked base matches %s; pvefleet images lists them", textutil.List(globs)))
	}
	return p, ctx.Err()
}
