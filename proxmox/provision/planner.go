package provision

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

// planner works out one fleet's plan.
type planner struct {
	*survey
	request Request
	fleet   string
	cases   []*vmCase
	// leftovers are the fleet's VMs that no wish claims.
	leftovers  []*guest
	sums       sums
	ableBerths memo[variant, []berth]
}

// vmCase is one wish and what was decided for it.
type vmCase struct {
	wish   *model.DesiredVM
	chosen bool   // not left out by Only
	found  *guest // the VM that it already has
	item   Item

	// Where there is a spec to work to: the VM, the site that it is or will be on, and the work.
	vm     *model.VM
	site   *site
	build  *build
	update *update
}

// Plan surveys the hosts and says what would bring them to the fleet. It changes nothing.
func (e *Engine) Plan(ctx context.Context, request Request) (*Plan, error) {
	wishes, _, err := expand(e.config, request.Fleet, request.Options)
	if err != nil {
		return nil, err
	}
	if len(request.Adopt) > 0 {
		request.Only = request.Adopt
	}
	p := &planner{request: request, fleet: cmp.Or(request.Options.Fleet, request.Fleet.Name)}
	p.setWishes(wishes)
	if err := p.look(ctx, e); err != nil {
		return nil, err
	}
	if err := cmp.Or(ctx.Err(), p.checkNames(), p.decide(ctx)); err != nil {
		return nil, err
	}
	if err := cmp.Or(p.handOutAddresses(ctx), p.readSecrets()); err != nil {
		return nil, err
	}
	each(p.readable(), func(s *site) {
		s.check(ctx, p, only(p.cases, func(c *vmCase) bool { return c.chosen && c.site == s && (c.build != nil || c.update != nil) }))
	})
	return p.plan(), ctx.Err()
}

func (p *planner) setWishes(wishes []*model.DesiredVM) {
	p.cases = collect(wishes, func(wish *model.DesiredVM) *vmCase {
		return &vmCase{wish: wish, chosen: p.picks(wish.Name) || wish.NodesUnknown}
	})
}

func (p *planner) picks(name string) bool {
	return len(p.request.Only) == 0 || matchesAny(p.request.Only, name)
}

// look surveys the hosts and finds each wish's VM.
func (p *planner) look(ctx context.Context, e *Engine) error {
	needed, names := map[string]bool{}, map[string]bool{}
	for _, c := range p.cases {
		names[c.wish.Name] = true
		for _, host := range c.wish.Hosts {
			needed[host] = needed[host] || c.chosen
		}
	}
	var hosts []string // a fleet's VMs may be anywhere, and so may the addresses of a range
	if p.fleet == "" && !slices.ContainsFunc(p.cases, wantsRange) {
		for host := range needed {
			hosts = append(hosts, host)
		}
	}
	wanted := func(g *guest) bool { return g.Name == "" || names[g.Name] }
	p.survey = e.survey(ctx, hosts, func(host string) bool { return needed[host] }, wanted)

	if slices.ContainsFunc(p.cases, func(c *vmCase) bool { return c.wish.NodesUnknown }) {
		options := p.request.Options
		options.Nodes = map[string][]string{}
		for _, s := range p.readable() {
			options.Nodes[s.name()] = s.nodeNames()
		}
		wishes, problems := model.Expand(e.config, p.request.Fleet, options)
		if len(problems) > 0 {
			return problems
		}
		p.setWishes(wishes)
		for _, wish := range wishes {
			names[wish.Name] = true
		}
		each(p.readable(), func(s *site) { s.readConfigs(ctx, wanted) })
	}

	p.match()
	expectNew := len(p.request.Replace) > 0 || slices.ContainsFunc(p.cases, func(c *vmCase) bool { return c.chosen && (c.found == nil || !c.found.mark.Done) })
	p.settle(ctx, func(g *guest) bool { return g.inFleet(p.fleet) || g.mark != nil && !g.ours() }, expectNew, p.request.Notify)
	p.match()
	return nil
}

// checkNames refuses a name or glob in the request that picks nothing.
func (p *planner) checkNames() error {
	names := collect(p.cases, func(c *vmCase) string { return c.wish.Name })
	for _, name := range slices.Concat(p.request.Replace, p.request.Adopt) {
		if !slices.ContainsFunc(names, func(known string) bool { return textutil.Match(name, known) }) {
			return UsageError(fmt.Sprintf("the fleet has no VM called %q%s", name, didYouMean(name, names)))
		}
	}
	names = append(names, collect(p.leftovers, func(g *guest) string { return g.mark.Name })...)
	for _, glob := range p.request.Only {
		if !slices.ContainsFunc(names, func(name string) bool { return textutil.Match(glob, name) }) {
			return UsageError(fmt.Sprintf("%q matches no VM of the fleet, which has %s", glob, few(names)))
		}
	}
	return nil
}

// decide gives each wish its action. VMs that exist come first, since they weigh on placement.
func (p *planner) decide(ctx context.Context) error {
	var problems model.Problems
	census := p.takeCensus()
	for _, c := range p.cases {
		c.item = Item{VM: VM{Name: c.wish.Name, Fleet: p.fleet, Node: c.wish.Node}, entry: c.wish.Entry}
		if len(c.wish.Hosts) == 1 {
			c.item.Host = c.wish.Hosts[0]
		}
		if c.found != nil {
			problems = append(problems, p.decideExisting(ctx, c, census)...)
		}
	}
	for _, c := range p.cases {
		if c.found == nil {
			problems = append(problems, p.decideMissing(ctx, c, census)...)
		}
	}
	p.putOffClones()
	each(only(p.cases, func(c *vmCase) bool { return c.chosen && c.awaitsReboot() }), func(c *vmCase) { c.planReboot(ctx) })
	return problems.Sorted().Err()
}

// awaitsReboot reports whether only the host can tell if an earlier update still lacks its reboot.
func (c *vmCase) awaitsReboot() bool {
	return c.item.Action == Keep && c.vm != nil && c.vm.RebootAfterUpdate && c.found.running()
}

func (c *vmCase) planReboot(ctx context.Context) {
	pending, err := c.site.client.Pending(ctx, proxmox.Ref{Node: c.found.Node, VMID: c.found.VMID})
	switch {
	case err != nil:
		c.item.Notes = append(c.item.Notes, "its pending changes could not be read: "+err.Error())
	case len(pending) > 0:
		c.item.Action, c.item.Reason = Update, "a reboot will apply its pending changes: "+few(pending)
		c.update = &update{guest: c.found, vm: c.vm}
	}
}

// readSecrets reads the secrets of the guests that will get a seed.
func (p *planner) readSecrets() error {
	var problems model.Problems
	for _, c := range p.cases {
		var found model.Problems
		switch {
		case !c.chosen:
		case c.build != nil:
			c.build.secrets, found = cloudinit.ReadSecrets(c.vm)
		case c.update != nil && c.update.dresses():
			c.update.secrets, found = cloudinit.ReadSecrets(c.vm)
		}
		problems = append(problems, found...)
	}
	return problems.Sorted().Err()
}
