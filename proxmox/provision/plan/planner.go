package plan

import (
	"context"
	"fmt"
	"slices"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
)

// planner works out one fleet's plan.
type planner struct {
	*Fleet
	snapshot *inventory.Snapshot
	lookups  inventory.Lookups
	hosts    map[string]*host
	guests   guestIndex

	decisions  []*decision
	leftovers  []*inventory.Guest // the fleet's VMs that are no longer in its file
	warnings   []string
	fleetHosts *fleetHosts // nil where the plan has no need of them
	hiddenVMs  parallel.Cache[hiddenKey, *inventory.Guest]

	peers       cloudinit.Peers
	peersDigest string // what markers keep of the peers
	salt        string // of the fleet's markers

	addresses *Addresses
	placer    placer
	vmids     VMIDPools
	macs      macPool
	checksums checksums
}

// decision is one desired VM and what has been decided for it so far.
type decision struct {
	desired  *model.DesiredVM
	selected bool             // not left out by Request.Only
	existing *inventory.Guest // the VM that it already has
	item     Item

	nameInFile    string             // differs from desired.Name where the VM is named after what its host was once called
	addressHolder inventory.GuestKey // of the guest that has its fixed address, where that is a conflict
	adoption      *AdoptOp           // comes before the work; existing is then the VM as it will be once adopted

	// These are set once there is a spec to work to.
	spec *model.VM
	host *host
	work Operation // which later stages complete; or nil

	unchanged   *diff.Diff // of a finished VM whose config needs no work
	attachments attachmentPlan
}

// create returns the work if that is to make a new VM, and otherwise nil.
func (d *decision) create() *CreateOp {
	op, _ := d.work.(*CreateOp)
	return op
}

// getsNewSystem reports whether the work ends in a first boot with the spec's first-boot data.
func (d *decision) getsNewSystem() bool {
	_, rebuilds := d.work.(*RebuildOp)
	return rebuilds || d.create() != nil
}

// skip drops the work.
func (d *decision) skip(reason string) {
	d.work = nil
	d.item.Skipped = reason
}

// Plan says what would bring the hosts of a snapshot to the fleet. It reads more through the lookups where it must.
func (f *Fleet) Plan(ctx context.Context, snapshot *inventory.Snapshot, lookups inventory.Lookups) (*Plan, error) {
	p := newPlanner(f, snapshot, lookups)
	if err := p.checkRequestedNames(); err != nil {
		return nil, err
	}
	p.findFleetHosts(ctx)
	if err := p.decide(ctx); err != nil {
		return nil, err
	}
	p.decideAttachments(ctx)
	deferred := p.deferClones()
	if p.request.BasesOnly {
		return p.planBasesOnly(ctx)
	}
	if err := p.assignAddresses(ctx); err != nil {
		return nil, err
	}
	if err := p.readSecrets(); err != nil {
		return nil, err
	}
	p.findPeers()
	problems := p.completeWork(ctx)
	p.shareBakes()
	p.offerBake()
	result := p.assemble(ctx, deferred)
	result.skipFailedHosts(problems)
	p.orderPruning(result.Items)
	p.recordFleetHosts(result)
	p.removeOldBases(ctx, result)
	result.ReservedVMIDs = p.idsOfLaterVMs()
	return result, ctx.Err()
}

func newPlanner(f *Fleet, snapshot *inventory.Snapshot, lookups inventory.Lookups) *planner {
	p := &planner{
		Fleet: f, snapshot: snapshot, lookups: lookups, hosts: hostsByName(snapshot, lookups),
		guests: indexGuests(snapshot), vmids: NewVMIDPools(snapshot), salt: fleetSalt(f.name, snapshot),
	}
	matched := f.match(snapshot)
	p.leftovers = matched.leftovers
	for i, desired := range matched.desired {
		d := &decision{
			desired: desired, nameInFile: f.desired[i].Name, selected: f.selects(desired), existing: matched.existing[i],
		}
		d.item.VM = inventory.VM{Name: desired.Name, Fleet: f.name, Node: desired.Node}
		if len(desired.Hosts) == 1 {
			d.item.Host = desired.Hosts[0]
		}
		p.decisions = append(p.decisions, d)
	}
	return p
}

// fleetSalt lets the VMs of a fleet share one salt, so that a plan pays for each slow hash only once.
func fleetSalt(fleet string, snapshot *inventory.Snapshot) string {
	for _, g := range snapshot.Guests() {
		if fleet != "" && g.InFleet(fleet) && !g.Marker.IsFormat1() {
			return g.Marker.Salt
		}
	}
	return marker.NewSalt()
}

// checkRequestedNames refuses a name or glob in the request that picks nothing.
func (p *planner) checkRequestedNames() error {
	names := sliceutil.Map(p.decisions, func(d *decision) string { return d.desired.Name })
	matchesNone := func(glob string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return textutil.Match(glob, name) })
	}
	requested := slices.Concat(p.request.Replace, p.request.Rebuild, p.request.Adopt)
	if name, found := sliceutil.Find(requested, matchesNone); found {
		return model.UsageError(fmt.Sprintf("the fleet has no VM called %q%s", name, textutil.DidYouMean(name, names)))
	}
	for _, g := range p.leftovers {
		names = append(names, g.Marker.Name)
	}
	if glob, found := sliceutil.Find(p.request.Only, matchesNone); found {
		return model.UsageError(fmt.Sprintf("%q matches no VM of the fleet, which has %s", glob, textutil.List(names)))
	}
	return nil
}

// decide gives each desired VM its action. VMs that exist come first, since they weigh on placement.
func (p *planner) decide(ctx context.Context) error {
	var problems model.Problems
	for _, d := range p.decisions {
		if d.existing != nil && !p.decideNameConflict(d) {
			problems = append(problems, p.decideExisting(ctx, d)...)
		}
	}
	for _, d := range p.decisions {
		if d.existing == nil {
			problems = append(problems, p.decideMissing(ctx, d)...)
		}
	}
	return problems.Sorted().Err()
}

// creations returns the decisions that make a new VM.
func (p *planner) creations() []*decision {
	return sliceutil.Filter(p.decisions, func(d *decision) bool { return d.create() != nil })
}

// readSecrets reads the secrets of the guests that will get a seed.
func (p *planner) readSecrets() error {
	var problems model.Problems
	for _, d := range p.decisions {
		var resources *Resources
		switch op := d.work.(type) {
		case *CreateOp:
			resources = &op.Resources
		case *RebuildOp:
			resources = &op.Resources
		case *ReseedOp:
			resources = &op.Resources
		case *FinishOp:
			if op.ConfigureClone {
				resources = &op.Resources
			}
		}
		if d.selected && resources != nil {
			secrets, found := cloudinit.ReadSecrets(d.spec)
			resources.Secrets = secrets
			problems = append(problems, found...)
		}
	}
	return problems.Sorted().Err()
}
