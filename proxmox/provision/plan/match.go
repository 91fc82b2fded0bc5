package plan

import (
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
)

// nameParts is what makes up a VM's name, but for its host and node.
type nameParts struct {
	pattern, each string
	n             int
}

// match finds the existing VM of each desired one, by its marker; matches has nil where there is none.
// The fleet's other VMs are its leftovers.
func (f *Fleet) match(snapshot *inventory.Snapshot) (matches, leftovers []*inventory.Guest) {
	members := sliceutil.Filter(snapshot.Guests(), func(g *inventory.Guest) bool { return g.InFleet(f.name) })
	byName := map[string][]*inventory.Guest{}
	onRenamedHosts := map[nameParts][]*inventory.Guest{}
	for _, g := range members {
		byName[g.Marker.Name] = append(byName[g.Marker.Name], g)
		if g.Marker.Host != g.Host {
			parts := nameParts{g.Marker.Pattern, g.Marker.Each, g.Marker.N}
			onRenamedHosts[parts] = append(onRenamedHosts[parts], g)
		}
	}
	matches = make([]*inventory.Guest, len(f.desired))
	matched := map[inventory.GuestKey]bool{}
	// Each pass offers the desired VMs that are still unmatched their candidates, and takes the first that is free.
	pass := func(candidates func(*model.DesiredVM) []*inventory.Guest) {
		for i, d := range f.desired {
			if matches[i] != nil {
				continue
			}
			if g, found := sliceutil.Find(candidates(d), func(g *inventory.Guest) bool { return !matched[g.Key()] }); found {
				matches[i] = g
				matched[g.Key()] = true
			}
		}
	}
	pass(func(d *model.DesiredVM) []*inventory.Guest {
		return sliceutil.Filter(byName[d.Name], func(g *inventory.Guest) bool { return isOnAllowedHost(d, g) })
	})
	pass(func(d *model.DesiredVM) []*inventory.Guest {
		candidates := onRenamedHosts[nameParts{d.Identity.Pattern, d.Identity.Each, d.Identity.N}]
		return sliceutil.Filter(candidates, func(g *inventory.Guest) bool { return isOnRenamedHost(d, g) })
	})
	if f.name == "" {
		return matches, nil // without a fleet, a VM with the same name on another host is another VM
	}
	pass(func(d *model.DesiredVM) []*inventory.Guest { return byName[d.Name] })

	matchedNames := map[string]bool{}
	for _, g := range matches {
		if g != nil {
			matchedNames[g.Marker.Name] = true
		}
	}
	isLeftover := func(g *inventory.Guest) bool { return !matchedNames[g.Marker.Name] }
	return matches, sliceutil.Filter(inventory.Distinct(members), isLeftover)
}

func isOnAllowedHost(d *model.DesiredVM, g *inventory.Guest) bool {
	return slices.Contains(d.Hosts, g.Host)
}

// isOnRenamedHost reports whether the spec gives the VM's name once its host is called as it was then.
func isOnRenamedHost(d *model.DesiredVM, g *inventory.Guest) bool {
	if !isOnAllowedHost(d, g) || d.Node != "" && d.Node != g.Marker.Node {
		return false
	}
	spec, _ := d.Resolve(model.Location{Host: g.Host, Node: g.Marker.Node, HostLabel: g.Marker.Host})
	return spec != nil && spec.Name == g.Marker.Name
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
