package provision

import (
	"slices"

	"pvefleet/cloudinit"
	"pvefleet/model"
)

// variant is what the VMs of a [[vm]] that differ only in their number have in common.
type variant struct {
	entry       int
	each, hosts string
}

// expand fans a fleet out and runs every check that needs no host. It also gives each wish's VM as
// it would be on its first host.
func expand(config *model.Config, fleet *model.Fleet, options model.Options) ([]*model.Wish, []*model.VM, error) {
	wishes, problems := model.Expand(config, fleet, options)
	checked := map[variant]bool{} // VMs that differ only in their number share their first-boot text
	var vms []*model.VM
	for _, wish := range wishes {
		for i, host := range wish.Hosts {
			key := variant{wish.Entry, wish.Identity.Each, host}
			if i > 0 && checked[key] {
				continue
			}
			vm, _ := wish.Resolve(model.Place{Host: host, Node: wish.Node})
			if vm == nil {
				continue
			}
			if !checked[key] {
				checked[key] = true
				problems = append(problems, cloudinit.Check(vm)...)
			}
			if i == 0 {
				vms = append(vms, vm)
			}
		}
	}
	return wishes, vms, problems.Sorted().Err()
}

// Rehearse makes up, offline, the guests that a fleet would give on empty hosts. Secrets are not read.
func Rehearse(config *model.Config, fleet *model.Fleet, options model.Options) ([]cloudinit.Guest, error) {
	_, vms, err := expand(config, fleet, options)
	if err != nil {
		return nil, err
	}
	var problems model.Problems
	var list []cloudinit.Peer
	book := newAddressBook(vms)
	for _, vm := range vms {
		problems = append(problems, book.fill(vm, book.lowest)...)
		inventMACs(vm)
		if vm.Fleet != "" {
			list = appendPeer(list, vm.Name, plannedAddresses(vm))
		}
	}
	if len(problems) > 0 {
		return nil, problems.Sorted()
	}
	list = slices.Clip(list)
	return collect(vms, func(vm *model.VM) cloudinit.Guest {
		return cloudinit.Guest{VM: vm, InstanceID: newInstanceID(), Peers: list}
	}), nil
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

// Preview renders an item's first-boot data with its secrets masked. It gives nothing where we write none.
func (p *Plan) Preview(item int) ([]cloudinit.File, error) {
	vm := p.Items[item].Spec
	if vm == nil || !hasSeed(vm) || hasRange(vm) {
		return nil, nil
	}
	return cloudinit.Preview(cloudinit.Guest{VM: vm, InstanceID: p.Items[item].Instance, Peers: p.peers.list})
}
