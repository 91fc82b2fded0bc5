package plan

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
)

// Request says what to plan for a fleet.
type Request struct {
	Fleet   *model.Fleet
	Options model.Options // its Nodes are filled in from the hosts
	Only    []string      // globs over names; what they leave out is never a leftover
	Replace []string      // globs over the names of VMs that get a new system and new extra disks
	Rebuild []string      // globs over the names of VMs that get a new system and keep their extra disks
	AtOnce  int           // how many VMs of one spec are rebuilt at a time; 0 is one
	Adopt   []string      // globs over the names of existing VMs to take into the fleet
	Reboot  bool          // running VMs may be rebooted, where a change needs that
	Prune   bool          // remove leftovers
	Notify  func(string)  // is told when planning has to wait, from any goroutine; may be nil

	// BasesOnly plans to bake the bases of the fleet's VMs anew, and leaves the VMs alone.
	BasesOnly bool
	// Session makes the new VMs temporary: the caller deletes them when it ends.
	Session marker.Session
	// ForgetHosts names hosts that are gone for good, although markers say that the fleet has VMs there.
	ForgetHosts []string
	// Edit takes the place of Fleet, for VMs that exist and whose file is not at hand. See Request.ForGuests.
	Edit *Edit
}

// IsEdit reports whether the request changes VMs that exist, without their fleet file.
func (r Request) IsEdit() bool { return r.Edit != nil }

// Fleet is a request with the VMs that it asks for.
type Fleet struct {
	name    string // empty for VMs that belong to no fleet
	config  *model.Config
	request Request
	desired []*model.DesiredVM
}

// onlyCreates is true of new VMs that belong to no fleet. One that exists already is then never changed to match.
func (f *Fleet) onlyCreates() bool { return f.name == "" && !f.request.IsEdit() }

// Expand lists the VMs that a request asks for, and runs every check that needs no host.
func Expand(config *model.Config, request Request) (*Fleet, error) {
	desired, _, err := expand(config, request.Fleet, request.Options)
	if err != nil {
		return nil, err
	}
	if len(request.Adopt) > 0 {
		request.Only = request.Adopt
	}
	name := cmp.Or(request.Options.Fleet, request.Fleet.Name)
	return &Fleet{name: name, config: config, request: request, desired: desired}, nil
}

// NeedsNodes reports whether the list of VMs depends on which nodes the hosts have. Call WithNodes then.
func (f *Fleet) NeedsNodes() bool {
	return slices.ContainsFunc(f.desired, func(d *model.DesiredVM) bool { return d.NodesUnknown })
}

// WithNodes expands the fleet again, for the nodes of a snapshot.
func (f *Fleet) WithNodes(snapshot *inventory.Snapshot) (*Fleet, error) {
	options := f.request.Options
	options.Nodes = map[string][]string{}
	for _, h := range snapshot.Readable() {
		options.Nodes[h.Name] = inventory.NodeNames(h.Nodes)
	}
	desired, problems := model.Expand(f.config, f.request.Fleet, options)
	expanded := *f
	expanded.desired = desired
	return &expanded, problems.Err()
}

// Query says what must be read of the hosts to plan the fleet.
func (f *Fleet) Query() inventory.Query {
	needed, names := map[string]bool{}, map[string]bool{}
	for _, d := range f.desired {
		names[d.Name], names[d.RenamedFrom] = true, true
		for _, host := range d.Hosts {
			needed[host] = needed[host] || f.selects(d)
		}
	}
	query := inventory.Query{
		Optional: func(host string) bool { return !needed[host] },
		Configs: func(g *inventory.Guest) bool {
			return g.Name == "" || names[g.Name] || strings.HasPrefix(g.Name, helperPrefix) ||
				strings.HasPrefix(g.Name, inventory.BasePrefix)
		},
	}
	// A fleet's VMs may be on any host, and so may whatever has one of their addresses.
	if f.name == "" && !slices.ContainsFunc(f.desired, hasStaticAddressing) {
		for host := range needed {
			query.Hosts = append(query.Hosts, host)
		}
	}
	return query
}

// NeedsEveryConfig reports whether the plan could go wrong by missing a VM that has lost our tag: it would make or
// prune VMs of a fleet. Such a VM that still has its name is found without that.
func (f *Fleet) NeedsEveryConfig(snapshot *inventory.Snapshot) bool {
	if f.name == "" {
		return false
	}
	matched := f.match(snapshot)
	for i, g := range matched.existing {
		if g == nil && f.selects(matched.desired[i]) {
			return true
		}
	}
	return f.request.Prune
}

// TaskWait says which running tasks could change the fleet's plan.
func (f *Fleet) TaskWait(snapshot *inventory.Snapshot) inventory.TaskWait {
	matched := f.match(snapshot)
	uploadsSeeds := f.request.Reboot || f.request.IsEdit()
	makesVMs := len(f.request.Replace)+len(f.request.Rebuild) > 0 || uploadsSeeds
	for i, g := range matched.existing {
		makesVMs = makesVMs || f.selects(matched.desired[i]) && (g == nil || !g.Marker.Done)
	}
	return inventory.TaskWait{
		Guests: func(g *inventory.Guest) bool { return g.InFleet(f.name) || g.IsBase() },
		NewVMs: makesVMs,
		Notify: f.request.Notify,
	}
}

func (f *Fleet) selects(d *model.DesiredVM) bool { return d.NodesUnknown || f.selectsName(d.Name) }

func (f *Fleet) selectsName(name string) bool {
	return len(f.request.Only) == 0 || textutil.MatchAny(f.request.Only, name)
}

// variant is what the VMs of a [[vm]] that differ only in their number have in common.
type variant struct {
	entry       int
	each, hosts string
}

// expand also returns each VM as it would be on its first host.
func expand(config *model.Config, fleet *model.Fleet, options model.Options) ([]*model.DesiredVM, []*model.VM, error) {
	desired, problems := model.Expand(config, fleet, options)
	checked := map[variant]bool{} // the VMs of a variant share their first-boot text
	var specs []*model.VM
	for _, d := range desired {
		for i, host := range d.Hosts {
			key := variant{d.Entry, d.Identity.Each, host}
			if i > 0 && checked[key] {
				continue
			}
			spec, _ := d.Resolve(model.Location{Host: host, Node: d.Node})
			if spec == nil {
				continue
			}
			if !checked[key] {
				checked[key] = true
				problems = append(problems, cloudinit.Check(spec)...)
			}
			if i == 0 {
				specs = append(specs, spec)
			}
		}
	}
	return desired, specs, problems.Sorted().Err()
}

// ResolveOffline returns the guests that a fleet would give on empty hosts. It reads no host and no secret.
func ResolveOffline(config *model.Config, fleet *model.Fleet, options model.Options) ([]cloudinit.Guest, error) {
	_, specs, err := expand(config, fleet, options)
	if err != nil {
		return nil, err
	}
	var problems model.Problems
	var peers []cloudinit.Peer
	pool := newAddressPool(specs)
	for _, spec := range specs {
		_, unassigned := pool.assign(spec, pool.lowest)
		problems = append(problems, unassigned...)
		spec.GenerateMACs()
		if spec.Fleet != "" {
			peers = appendPeer(peers, spec.Name, spec.StaticAddresses())
		}
	}
	if len(problems) > 0 {
		return nil, problems.Sorted()
	}
	told := cloudinit.NewPeers(peers)
	return sliceutil.Map(specs, func(spec *model.VM) cloudinit.Guest {
		return cloudinit.Guest{VM: spec, InstanceID: marker.NewInstance(), Peers: told}
	}), nil
}

// AllProblems adds, to the problems of reading a fleet, those that only resolving it finds.
func AllProblems(read model.Problems, config *model.Config, request Request) error {
	if len(read) > 0 && request.Fleet != nil {
		_, err := ResolveOffline(config, request.Fleet, request.Options)
		later, _ := errors.AsType[model.Problems](err)
		read = append(read, later...)
	}
	return read.Sorted().Err()
}
