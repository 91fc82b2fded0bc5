package provision

import (
	"errors"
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
func expand(config *model.Config, fleet *model.Fleet, options model.Options) ([]*model.DesiredVM, []*model.VM, error) {
	wishes, problems := model.Expand(config, fleet, options)
	checked := map[variant]bool{} // VMs that differ only in their number share their first-boot text
	var vms []*model.VM
	for _, wish := range wishes {
		for i, host := range wish.Hosts {
			key := variant{wish.Entry, wish.Identity.Each, host}
			if i > 0 && checked[key] {
				continue
			}
			vm, _ := wish.Resolve(model.Location{Host: host, Node: wish.Node})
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

// AllProblems adds, to the problems of reading a fleet, those that only resolving it finds.
func AllProblems(read model.Problems, config *model.Config, request Request) error {
	if len(read) > 0 && request.Fleet != nil {
		_, err := Rehearse(config, request.Fleet, request.Options)
		later, _ := errors.AsType[model.Problems](err)
		read = append(read, later...)
	}
	return read.Sorted().Err()
}
