package plan

import (
	"context"
	"slices"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
)

// completeWork fills in, for each selected VM that has work, what its host decides, and then checks the work.
// It returns every problem, by host.
func (p *planner) completeWork(ctx context.Context) map[string][]string {
	byHost := map[string][]*decision{}
	for _, d := range p.decisions {
		if d.selected && d.work != nil {
			byHost[d.host.Name] = append(byHost[d.host.Name], d)
		}
	}
	hosts := p.snapshot.Hosts
	lists := parallel.Map(hosts, func(h *inventory.Host) []string {
		return p.completeHost(ctx, p.hosts[h.Name], byHost[h.Name])
	})
	problems := map[string][]string{}
	for i, list := range lists {
		problems[hosts[i].Name] = list
	}
	return problems
}

func (p *planner) completeHost(ctx context.Context, h *host, decisions []*decision) []string {
	if len(decisions) == 0 {
		return nil
	}
	h.prefetch(ctx, decisions)
	writable := parallel.Start(func() error { return h.checkWritable(ctx) })
	problems := p.assignVMIDs(ctx, h, decisions)
	found := parallel.Map(decisions, func(d *decision) *findings {
		t := newTarget(h, d.spec.Node, d.spec.Name)
		p.complete(ctx, t, d)
		d.item.Notes = append(d.item.Notes, t.notes...)
		return t.findings
	})
	if err := writable(); err != nil {
		problems = slices.Insert(problems, 0, proxmox.Explain(err))
	}
	return slices.Concat(problems, groupProblems(found), h.checkSpace(ctx, found))
}

// prefetch starts the reads that new VMs need, so that together they cost one round trip.
// The lookup keeps their results, errors included, for whoever asks next.
func (h *host) prefetch(ctx context.Context, decisions []*decision) {
	type need struct{ node, image string }
	started := map[need]bool{}
	for _, d := range decisions {
		n := need{node: d.spec.Node}
		if d.spec.Image.Kind == catalogue.Volume {
			n.image = d.spec.Image.Location
		}
		if !d.getsNewSystem() || started[n] {
			continue
		}
		started[n] = true
		go parallel.Do(
			func() { _, _ = h.lookup.Storages(ctx, n.node) },
			func() { _, _ = h.lookup.Bridges(ctx, n.node) },
			func() { _ = h.options(ctx) },
			func() {
				if n.image != "" {
					_, _ = h.lookup.Volume(ctx, n.node, n.image)
				}
			},
		)
	}
}

func (p *planner) complete(ctx context.Context, t target, d *decision) {
	switch op := d.work.(type) {
	case *CreateOp:
		p.completeCreate(ctx, t, d, op)
	case *UpdateOp:
		op.Diff, op.Resources = p.completeChange(ctx, t, d.existing, op.Diff, false)
		d.spec = op.Diff.Spec
		checker{t, d.spec, d.existing.VMID}.checkUpdate(ctx, d.existing, op)
		checker{t, d.spec, d.existing.VMID}.planDiskDeletions(ctx, d.existing, op, &d.item)
	case *FinishOp:
		secrets := op.Secrets
		op.Diff, op.Resources = p.completeChange(ctx, t, d.existing, op.Diff, op.ConfigureClone)
		op.Secrets = secrets
		d.spec = op.Diff.Spec
		op.OldDisks = t.oldDisksToDelete(ctx, d.existing, d.spec)
		checker{t, d.spec, d.existing.VMID}.checkFinish(ctx, d.existing, op)
	case *ReseedOp:
		p.completeReseed(ctx, t, d, op)
	case *RebuildOp:
		p.completeRebuild(ctx, t, d, op)
	}
	p.completeAttachments(ctx, t, d)
	if d.adoption != nil {
		g := p.guests.byID[d.existing.Key()]
		checker{t, d.spec, g.VMID}.checkAdopt(ctx, g)
	}
}

func (p *planner) completeCreate(ctx context.Context, t target, d *decision, op *CreateOp) {
	if op.Replaces != nil {
		p.hosts[d.existing.Host].listLosses(ctx, d.existing, op.Replaces, &d.item)
	}
	var source *inventory.Guest
	usable := true
	if d.spec.Clone.Wanted() {
		var err error
		source, err = t.findCloneSource(ctx, d.spec.Clone, t.node)
		usable = !t.fail(err)
	}
	if usable {
		secrets := op.Secrets
		d.spec, op.Resources, usable = p.fillNew(ctx, t, d.spec, source)
		op.Secrets = secrets
	}
	op.Spec = d.spec
	op.Marker = diff.NewMarker(d.spec, source, p.salt, p.peersDigest)
	if !p.request.Session.IsZero() {
		op.Marker.Session = p.request.Session
		d.item.Notes = append(d.item.Notes, "it is deleted, with its disks, when you log out")
	}
	if !usable {
		return
	}
	op.TagAfterCreate = !t.canTagOnCreate(ctx, op.VMID)
	if source != nil {
		op.Source = new(Expect(source))
	}
	op.Base = t.findBase(op.Spec, op.Images[op.Spec.Disk.Slot.String()])
	op.Bake = checker{t, op.Spec, op.VMID}.planBake(ctx, op.Resources, d.existing)
	checker{t, op.Spec, op.VMID}.checkCreate(ctx, op, source)
}

// completeChange fills in what the new parts of a VM need from the host, and returns the diff for that spec.
func (p *planner) completeChange(
	ctx context.Context, t target, g *inventory.Guest, difference diff.Diff, newSeed bool,
) (diff.Diff, Resources) {
	filled, resources := p.fillExisting(ctx, t, difference, newParts(difference, g, newSeed), newSeed)
	completed, err := diff.Compare(filled, g)
	if t.fail(err) {
		return difference, resources
	}
	return completed, resources
}

// newParts picks the parts of a spec for which the work on a VM makes a volume.
func newParts(difference diff.Diff, g *inventory.Guest, newSeed bool) func(model.StoredPart) bool {
	params := difference.Params(nil)
	return func(part model.StoredPart) bool {
		if newSeed && part.Key == "cloud_init" {
			return true
		}
		if slices.ContainsFunc(difference.Moves, func(move diff.Move) bool { return move.Key == part.Key }) {
			return true
		}
		return g.Config[part.Parameter] == "" && params[part.Parameter] != ""
	}
}
