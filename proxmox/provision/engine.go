// Package provision is the engine's front door: the one type that the UI and the command line use to read hosts,
// make plans and run them. It only connects the packages that do the work:
//
//	inventory  reads what the hosts have now
//	diff       compares a spec with an existing VM
//	plan       decides what to do, as plain data
//	apply      carries a plan out, and emits events
//
// Every change is a plan first. Get one from an Engine's Plan methods, show it, and pass it to Start.
package provision

import (
	"context"
	"os"
	"path"
	"slices"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
)

// Engine works on the hosts of one config. It is safe to use from many goroutines.
type Engine struct {
	*inventory.Reader
	*apply.Runner
	config *model.Config
}

// New makes an engine without touching the network.
func New(config *model.Config, secrets proxmox.SecretSource) *Engine {
	reader := inventory.NewReader(sliceutil.Map(config.Hosts, func(host model.Host) *proxmox.Client {
		return proxmox.New(host.Host, secrets)
	}))
	return &Engine{Reader: reader, Runner: apply.NewRunner(reader), config: config}
}

// Config is the config that the engine was made with.
func (e *Engine) Config() *model.Config { return e.config }

// Plan reads the hosts, and says what would bring them to a fleet.
func (e *Engine) Plan(ctx context.Context, request plan.Request) (*plan.Plan, error) {
	if request.IsEdit() {
		return e.planEdit(ctx, request)
	}
	return e.planFleet(ctx, e.config, request)
}

func (e *Engine) planEdit(ctx context.Context, request plan.Request) (*plan.Plan, error) {
	selected, err := e.selectOurs(ctx, request.Edit.Selection)
	if err != nil {
		return nil, err
	}
	if err := selected.Err(); err != nil {
		return nil, err
	}
	parts, err := request.ForGuests(e.config, selected.Guests)
	switch {
	case err != nil:
		return nil, err
	case len(parts) == 0:
		return nil, model.UsageError("there is no such VM")
	}
	plans := make([]*plan.Plan, len(parts))
	for i, part := range parts {
		// A plan tells each new system the peers of one fleet.
		if len(parts) > 1 && part.Request.Fleet.Name != "" && len(part.Request.Rebuild)+len(part.Request.Replace) > 0 {
			return nil, model.UsageError("these VMs are of different fleets; rebuild one fleet at a time")
		}
		if plans[i], err = e.planFleet(ctx, part.Config, part.Request); err != nil {
			return nil, err
		}
	}
	return plan.Join(plans), nil
}

// CurrentValues reads what one of our VMs is set to now, for a form to show.
func (e *Engine) CurrentValues(ctx context.Context, vm inventory.VM) (model.Layer, error) {
	selection := inventory.Selection{Names: []string{vm.Selector()}, Hosts: []string{vm.Host}}
	selected, err := e.Select(ctx, selection, false)
	if err == nil {
		err = selected.Err()
	}
	if err != nil {
		return model.Layer{}, err
	}
	if len(selected.Guests) == 0 || !selected.Guests[0].Ours() {
		return model.Layer{}, model.UsageError(vm.Name + " is not a VM that pvefleet made or adopted")
	}
	return plan.CurrentWithAttachments(ctx, selected.Guests[0], selected.Snapshot, e.Lookups())
}

func (e *Engine) planFleet(ctx context.Context, config *model.Config, request plan.Request) (*plan.Plan, error) {
	fleet, err := plan.Expand(config, request)
	if err != nil {
		return nil, err
	}
	lookups := e.Lookups()
	query := fleet.Query()
	snapshot := e.Read(ctx, query)
	if fleet.NeedsNodes() {
		fleet, err = fleet.WithNodes(snapshot)
		if err != nil {
			return nil, err
		}
		query = fleet.Query()
		snapshot = snapshot.WithConfigs(ctx, lookups, query.Configs)
	}
	snapshot = e.AwaitTasks(ctx, snapshot, query, fleet.TaskWait(snapshot))
	if fleet.NeedsEveryConfig(snapshot) {
		snapshot = snapshot.WithConfigs(ctx, lookups, inventory.EveryVM)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p, err := fleet.Plan(ctx, snapshot, lookups)
	if err == nil {
		e.learnBoots(ctx, p)
		p.NoteFailedBoots()
	}
	return p, err
}

// learnBoots asks guest agents how the first boots ended that nobody watched.
func (e *Engine) learnBoots(ctx context.Context, p *plan.Plan) {
	vms := make([]inventory.VM, len(p.Items))
	for i, item := range p.Items {
		if item.BootPending && !item.Unfinished && (item.Action == plan.Keep || item.Action == plan.Update) {
			vms[i] = item.VM
		}
	}
	for i, vm := range e.AskAgents(ctx, vms) {
		if vm.Running() {
			p.Items[i].VM = vm
		}
	}
}

// PlanDestroy plans the removal of named VMs, or of a fleet. Only ours are ever removed.
func (e *Engine) PlanDestroy(ctx context.Context, selection inventory.Selection) (*plan.Plan, error) {
	selected, err := e.selectOurs(ctx, selection)
	if err != nil {
		return nil, err
	}
	return plan.ForDestroy(ctx, selection, selected, e.Lookups()), ctx.Err()
}

// PlanAction plans an action, such as a reboot or a snapshot, on the selected VMs.
func (e *Engine) PlanAction(
	ctx context.Context, selection inventory.Selection, request plan.ActionRequest,
) (*plan.Plan, error) {
	if len(selection.Names) == 0 && selection.Fleet == "" {
		return nil, model.UsageError("name the VMs, or a fleet")
	}
	if err := request.Check(); err != nil {
		return nil, err
	}
	selected, err := e.Select(ctx, selection, false)
	if err != nil {
		return nil, err
	}
	return plan.ForAction(ctx, request, selection, selected, e.Lookups()), ctx.Err()
}

// PlanRename plans to give one VM of ours another name.
func (e *Engine) PlanRename(ctx context.Context, vm, name string) (*plan.Plan, error) {
	if err := model.CheckName(name); err != nil {
		return nil, model.UsageError(err.Error())
	}
	selection := inventory.Selection{Names: []string{vm}, One: true}
	selected, err := e.Select(ctx, selection, true)
	if err != nil {
		if selected = e.findRenamed(ctx, vm, name); selected == nil {
			return nil, err
		}
	}
	snapshot := e.Read(ctx, inventory.Query{
		Optional: func(host string) bool { return len(selected.Guests) == 0 || host != selected.Guests[0].Host },
		Configs:  func(g *inventory.Guest) bool { return g.Name == name },
	})
	return plan.ForRename(name, selection, selected, snapshot), ctx.Err()
}

// findRenamed finds a VM whose rename an earlier run has done, so that the same command can be run again.
func (e *Engine) findRenamed(ctx context.Context, vm, name string) *inventory.Selected {
	host, former := path.Split(vm)
	selected, err := e.Select(ctx, inventory.Selection{Names: []string{host + name}}, false)
	if err != nil || len(selected.Guests) != 1 {
		return nil
	}
	if g := selected.Guests[0]; !g.Ours() || g.Marker.FormerName != former {
		return nil
	}
	return selected
}

// PlanFetch plans to put images on every node of the hosts, ahead of need. No hosts means all.
func (e *Engine) PlanFetch(ctx context.Context, hosts, names []string) (*plan.Plan, error) {
	if err := e.CheckHosts(hosts...); err != nil {
		return nil, err
	}
	dir, _ := os.Getwd() // only a relative path needs it, and is then not found
	var wanted []catalogue.Image
	for _, name := range names {
		image, err := catalogue.Resolve(name, dir, e.config.Images)
		if err != nil {
			return nil, model.UsageError(err.Error())
		}
		if image.IsEmptyDisk() {
			return nil, model.UsageError("none stands for an empty disk, so there is nothing to fetch")
		}
		wanted = append(wanted, image)
	}
	snapshot := e.Read(ctx, inventory.Query{Hosts: hosts})
	return plan.ForFetch(ctx, e.config, wanted, snapshot, e.Lookups()), ctx.Err()
}

// PlanRemoveImages plans to remove our images and unused bases whose names or volumes match.
func (e *Engine) PlanRemoveImages(ctx context.Context, hosts, globs []string) (*plan.Plan, error) {
	if err := e.CheckHosts(hosts...); err != nil {
		return nil, err
	}
	cached, snapshot := e.CachedImages(ctx, hosts, e.knownImages())
	return plan.ForImageRemoval(ctx, globs, cached, snapshot, e.Lookups())
}

// PlanRefreshBases plans to make the baked bases that match expire, so that the next VM bakes each anew.
func (e *Engine) PlanRefreshBases(ctx context.Context, hosts, globs []string) (*plan.Plan, error) {
	if err := e.CheckHosts(hosts...); err != nil {
		return nil, err
	}
	cached, snapshot := e.CachedImages(ctx, hosts, e.knownImages())
	return plan.ForBaseRefresh(ctx, globs, cached, snapshot, e.Lookups())
}

// Images lists the images and bases that pvefleet keeps on the hosts. No hosts means all.
func (e *Engine) Images(ctx context.Context, hosts []string) ([]inventory.CachedImage, []inventory.HostReport) {
	cached, snapshot := e.CachedImages(ctx, hosts, e.knownImages())
	reports, _ := snapshot.Report()
	return cached, reports
}

// knownImages lists the user's own images, and then the catalogue's.
func (e *Engine) knownImages() []catalogue.Image {
	var own []catalogue.Image
	for name, image := range e.config.Images {
		image.Written = name
		own = append(own, image)
	}
	return slices.Concat(own, catalogue.Images())
}

// Choices reads the values that a host offers, for the form and for completion.
func (e *Engine) Choices(ctx context.Context, host string) (plan.Choices, error) {
	summary, err := e.Summary(ctx, host)
	if err != nil {
		return nil, err
	}
	return plan.ChoicesOf(ctx, summary, &inventory.Lookup{Source: e.Client(host)})
}
