package plan

import (
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
)

// matching pairs the VMs that a fleet asks for with those that it has.
type matching struct {
	// desired are the fleet's, each under the name that its VM goes by. For a VM that was made when its host had
	// another name, that is not the name which the file gives now.
	desired   []*model.DesiredVM
	existing  []*inventory.Guest // for each of desired; nil where there is none
	leftovers []*inventory.Guest // the fleet's other VMs

	taken map[inventory.GuestKey]bool
}

// nameParts is what makes up a VM's name, but for its pattern, host and node.
type nameParts struct {
	each string
	n    int
}

// match finds the existing VM of each desired one, by its marker.
func (f *Fleet) match(snapshot *inventory.Snapshot) *matching {
	members := sliceutil.Filter(snapshot.Guests(), func(g *inventory.Guest) bool { return g.InFleet(f.name) })
	byName, byProxmoxName := map[string][]*inventory.Guest{}, map[string][]*inventory.Guest{}
	onRenamedHosts := map[nameParts][]*inventory.Guest{}
	for _, g := range members {
		byName[g.Marker.Name] = append(byName[g.Marker.Name], g)
		byProxmoxName[g.Name] = append(byProxmoxName[g.Name], g)
		if g.Marker.Host != g.Host {
			parts := nameParts{g.Marker.Each, g.Marker.N}
			onRenamedHosts[parts] = append(onRenamedHosts[parts], g)
		}
	}
	m := &matching{
		desired: slices.Clone(f.desired), existing: make([]*inventory.Guest, len(f.desired)),
		taken: map[inventory.GuestKey]bool{},
	}
	name := func(d *model.DesiredVM) string { return d.Name }
	formerName := func(d *model.DesiredVM) string { return d.RenamedFrom }
	m.pass(func(d *model.DesiredVM) []*inventory.Guest { return onAllowedHosts(d, byName[d.Name]) })
	m.passOverRenamedHosts(onRenamedHosts, name)
	if f.name == "" {
		return m // without a fleet, a VM with the same name on another host is another VM
	}
	m.pass(func(d *model.DesiredVM) []*inventory.Guest { return byName[d.Name] })

	m.pass(func(d *model.DesiredVM) []*inventory.Guest { return onAllowedHosts(d, byName[d.RenamedFrom]) })
	m.passOverRenamedHosts(onRenamedHosts, formerName)
	m.pass(func(d *model.DesiredVM) []*inventory.Guest { return byName[d.RenamedFrom] })
	// A VM that has been given the same new name in Proxmox and in the file has been renamed.
	m.pass(func(d *model.DesiredVM) []*inventory.Guest {
		if named := inventory.Distinct(onAllowedHosts(d, byProxmoxName[d.Name])); len(named) == 1 {
			return named
		}
		return nil
	})
	m.findLeftovers(members)
	return m
}

// pass offers the desired VMs that are still unmatched their candidates, and takes the first that is free.
func (m *matching) pass(candidates func(*model.DesiredVM) []*inventory.Guest) {
	for i, d := range m.desired {
		if m.existing[i] != nil {
			continue
		}
		for _, g := range candidates(d) {
			if m.take(i, g) {
				break
			}
		}
	}
}

// passOverRenamedHosts takes the VM whose name the spec gives once its host is called as it was then.
func (m *matching) passOverRenamedHosts(members map[nameParts][]*inventory.Guest, name func(*model.DesiredVM) string) {
	for i, d := range m.desired {
		if m.existing[i] != nil || d.Identity.Host == "" || name(d) == "" {
			continue
		}
		for _, g := range onAllowedHosts(d, members[nameParts{d.Identity.Each, d.Identity.N}]) {
			if d.Node != "" && d.Node != g.Marker.Node {
				continue
			}
			labelled := d.WithHostLabel(g.Marker.Host)
			if name(labelled) == g.Marker.Name && m.take(i, g) {
				m.desired[i] = labelled
				break
			}
		}
	}
}

// take pairs a desired VM with a guest, unless that guest has been paired already.
func (m *matching) take(index int, g *inventory.Guest) bool {
	if m.taken[g.Key()] {
		return false
	}
	m.existing[index] = g
	m.taken[g.Key()] = true
	return true
}

// findLeftovers leaves out the second copy of a matched VM, which is a conflict.
func (m *matching) findLeftovers(members []*inventory.Guest) {
	matchedNames := map[string]bool{}
	for _, g := range m.existing {
		if g != nil {
			matchedNames[g.Marker.Name] = true
		}
	}
	isLeftover := func(g *inventory.Guest) bool { return !matchedNames[g.Marker.Name] }
	m.leftovers = sliceutil.Filter(inventory.Distinct(members), isLeftover)
}

func isOnAllowedHost(d *model.DesiredVM, g *inventory.Guest) bool {
	return slices.Contains(d.Hosts, g.Host)
}

func onAllowedHosts(d *model.DesiredVM, guests []*inventory.Guest) []*inventory.Guest {
	return sliceutil.Filter(guests, func(g *inventory.Guest) bool { return isOnAllowedHost(d, g) })
}

// guestIndex finds the guests of all hosts quickly.
type guestIndex struct {
	byName     map[string][]*inventory.Guest // ours also under the name in their marker
	byID       map[inventory.GuestKey]*inventory.Guest
	unreadable map[string][]*inventory.Guest // by host: those that may be ours
}

func indexGuests(snapshot *inventory.Snapshot) guestIndex {
	index := guestIndex{
		byName:     map[string][]*inventory.Guest{},
		byID:       map[inventory.GuestKey]*inventory.Guest{},
		unreadable: map[string][]*inventory.Guest{},
	}
	for _, g := range snapshot.Guests() {
		index.byID[g.Key()] = g
		if g.Err != nil && (g.Tagged() || g.Name != "") {
			index.unreadable[g.Host] = append(index.unreadable[g.Host], g)
			continue
		}
		index.byName[g.Name] = append(index.byName[g.Name], g)
		if g.Ours() && g.Marker.Name != g.Name {
			index.byName[g.Marker.Name] = append(index.byName[g.Marker.Name], g)
		}
	}
	return index
}
