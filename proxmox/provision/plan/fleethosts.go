package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
)

// A run must learn that its fleet has VMs on a host which its config lacks. So the hosts of a fleet form a ring, in
// the order of their identities, and the marker of each VM names the hosts that follow its own. Whichever hosts a
// run cannot see, one that it can see names one of them. A marker stays small however many hosts there are, and a
// host that joins or leaves changes only the markers on the few hosts before it.

// recordedHosts is how many of the following hosts a marker names.
const recordedHosts = 4

// FleetHostsUpdate corrects the hosts that the marker of a VM names.
type FleetHostsUpdate struct {
	VM ExpectedVM
	// Before is written ahead of all other work, and has both the old hosts and the new; it is nil where none is new.
	// After is written once that work has succeeded. So a run that is killed leaves no host unnamed.
	Before, After []marker.FleetHost
}

// fleetHosts is what is known of the hosts on which one fleet has VMs.
type fleetHosts struct {
	snapshot *inventory.Snapshot
	members  []*inventory.Guest
	ids      map[string]string  // by Host.Cluster, of the readable hosts that could be identified
	unseen   []marker.FleetHost // named by a marker, and not among the readable hosts
}

func membersOf(fleet string, snapshot *inventory.Snapshot) []*inventory.Guest {
	isMember := func(g *inventory.Guest) bool { return g.InFleet(fleet) }
	return inventory.Distinct(sliceutil.Filter(snapshot.Guests(), isMember))
}

func namesOtherHosts(g *inventory.Guest) bool { return len(g.Marker.FleetHosts) > 0 }

// readFleetHosts asks each cluster for its identity, and compares those with what the members' markers name.
func readFleetHosts(
	ctx context.Context, members []*inventory.Guest, snapshot *inventory.Snapshot, lookups inventory.Lookups,
) *fleetHosts {
	f := &fleetHosts{snapshot: snapshot, members: members, ids: map[string]string{}}
	clusters := snapshot.Clusters()
	identities := parallel.Map(clusters, func(h *inventory.Host) string {
		for _, n := range h.ReadableNodes() {
			if identity, err := lookups[h.Name].Identity(ctx, n.Name); err == nil {
				return marker.Digest("cluster", identity)
			}
		}
		return ""
	})
	known := map[string]bool{}
	for i, h := range clusters {
		if identities[i] != "" {
			f.ids[h.Name] = identities[i]
			known[identities[i]] = true
		}
	}
	for _, g := range members {
		for _, named := range g.Marker.FleetHosts {
			if !known[named.ID] {
				known[named.ID] = true
				f.unseen = append(f.unseen, named)
			}
		}
	}
	return f
}

func (f *fleetHosts) unseenNames() []string {
	names := sliceutil.Map(f.unseen, func(h marker.FleetHost) string { return textutil.Printable(h.Name) })
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// record makes the plan keep the markers true: those of the VMs that it makes, and those of the VMs that stay.
func (f *fleetHosts) record(p *Plan) {
	hosts := hostsByName(f.snapshot, nil)
	removed := map[inventory.GuestKey]bool{}
	added := map[*marker.Marker]string{} // with the cluster of each
	for i := range p.Items {
		if !p.Items[i].Acts() {
			continue
		}
		mark, gone := membershipChange(p.Items[i].Op)
		if mark != nil {
			added[mark] = hosts[p.Items[i].Host].Cluster
		}
		if gone != nil {
			removed[inventory.GuestKey{Cluster: hosts[gone.Host].Cluster, VMID: gone.Ref.VMID}] = true
		}
	}
	staying := sliceutil.Filter(f.members, func(g *inventory.Guest) bool { return !removed[g.Key()] })
	clusters := sliceutil.Map(staying, func(g *inventory.Guest) string { return g.Cluster })
	ring := f.ring(slices.AppendSeq(clusters, maps.Values(added)))
	for mark, cluster := range added {
		mark.FleetHosts = following(ring, f.ids[cluster])
	}
	for _, g := range staying {
		old, wanted := g.Marker.FleetHosts, following(ring, f.ids[g.Cluster])
		if f.ids[g.Cluster] != "" && !sameHosts(old, wanted) && hosts[g.Host].forbids(g, "VM.Config.Options") == "" {
			update := FleetHostsUpdate{VM: Expect(g), After: wanted}
			joining := sliceutil.Filter(wanted, func(h marker.FleetHost) bool { return !hasHost(old, h) })
			if len(joining) > 0 {
				update.Before = slices.Concat(old, joining)
			}
			p.FleetHostsUpdates = append(p.FleetHostsUpdates, update)
		}
	}
}

// membershipChange returns the marker of the VM that an operation adds to its fleet, and the VM that it removes.
func membershipChange(op Operation) (added *marker.Marker, removed *ExpectedVM) {
	switch op := op.(type) {
	case *CreateOp:
		if op.Replaces != nil {
			return op.Marker, &op.Replaces.VM
		}
		return op.Marker, nil
	case *AdoptOp:
		return op.Marker, nil
	case *DestroyOp:
		return nil, &op.VM
	default:
		return nil, nil
	}
}

// ring orders the given clusters and the unseen hosts. A cluster with unreadable VMs stays in it if it was there.
func (f *fleetHosts) ring(clusters []string) []marker.FleetHost {
	byID := map[string]marker.FleetHost{}
	for _, h := range f.unseen {
		byID[h.ID] = h
	}
	for _, g := range f.snapshot.Guests() {
		if g.Err != nil && g.Tagged() && f.isNamed(g.Cluster) {
			clusters = append(clusters, g.Cluster)
		}
	}
	for _, cluster := range clusters {
		if id := f.ids[cluster]; id != "" {
			byID[id] = marker.FleetHost{ID: id, Name: cluster}
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b marker.FleetHost) int { return cmp.Compare(a.ID, b.ID) })
}

func (f *fleetHosts) isNamed(cluster string) bool {
	return slices.ContainsFunc(f.members, func(g *inventory.Guest) bool {
		return hasHost(g.Marker.FleetHosts, marker.FleetHost{ID: f.ids[cluster]})
	})
}

// following returns the hosts that come after one in the ring.
func following(ring []marker.FleetHost, id string) (hosts []marker.FleetHost) {
	at := slices.IndexFunc(ring, func(h marker.FleetHost) bool { return h.ID == id })
	for step := 1; at >= 0 && step < len(ring) && step <= recordedHosts; step++ {
		hosts = append(hosts, ring[(at+step)%len(ring)])
	}
	return hosts
}

// hasHost ignores names, which differ between operators.
func hasHost(hosts []marker.FleetHost, wanted marker.FleetHost) bool {
	return slices.ContainsFunc(hosts, func(h marker.FleetHost) bool { return h.ID == wanted.ID })
}

func sameHosts(a, b []marker.FleetHost) bool {
	return slices.EqualFunc(a, b, func(a, b marker.FleetHost) bool { return a.ID == b.ID })
}

// findFleetHosts asks no host where the plan can neither add nor remove a VM, or has only one host to go by.
func (p *planner) findFleetHosts(ctx context.Context) {
	if p.name == "" {
		return
	}
	members := membersOf(p.name, p.snapshot)
	isMissing := func(d *decision) bool { return d.selected && d.existing == nil }
	mayChange := slices.ContainsFunc(p.decisions, isMissing) || p.request.Prune && len(p.leftovers) > 0 ||
		len(p.request.Replace) > 0
	mayHaveOthers := len(p.snapshot.Clusters()) > 1 || slices.ContainsFunc(members, namesOtherHosts)
	if (!mayChange || !mayHaveOthers) && len(p.request.ForgetHosts) == 0 {
		return
	}
	p.fleetHosts = readFleetHosts(ctx, members, p.snapshot, p.lookups)
	for _, name := range p.request.ForgetHosts {
		if !slices.Contains(p.fleetHosts.unseenNames(), name) {
			p.warnings = append(p.warnings,
				fmt.Sprintf("nothing to forget: no marker names a host %q that this run cannot see", name))
		}
	}
	p.fleetHosts.unseen = slices.DeleteFunc(p.fleetHosts.unseen, func(h marker.FleetHost) bool {
		return slices.Contains(p.request.ForgetHosts, textutil.Printable(h.Name))
	})
}

// hostsThatMayHave names the unseen hosts on which a missing VM could be.
func (p *planner) hostsThatMayHave(d *model.DesiredVM) []string {
	if p.fleetHosts == nil {
		return nil
	}
	names := p.fleetHosts.unseenNames()
	if d.Identity.Host == "" {
		return names
	}
	// A VM that is named after its host can only have been made on a host of that name.
	return sliceutil.Filter(names, func(name string) bool { return name == d.Identity.Host })
}

func (p *planner) recordFleetHosts(result *Plan) {
	if p.fleetHosts != nil && (result.Acts() || len(p.request.ForgetHosts) > 0) {
		p.fleetHosts.record(result)
	}
	if len(p.request.ForgetHosts) > 0 && len(result.FleetHostsUpdates) > 0 {
		result.Warnings = append(result.Warnings,
			"the fleet's markers will no longer name "+textutil.List(p.request.ForgetHosts)+"; no VM there is touched")
	}
}

// recordDestroyed keeps the markers true of the fleets from which a plan destroys VMs. Where it is meant to destroy
// a whole fleet, it warns of the hosts that it cannot see.
func recordDestroyed(
	ctx context.Context, p *Plan, selection inventory.Selection, selected *inventory.Selected, lookups inventory.Lookups,
) {
	var fleets []string
	for _, g := range selected.Guests {
		if g.Ours() && namesOtherHosts(g) {
			fleets = sliceutil.AppendUnique(fleets, g.Marker.Fleet)
		}
	}
	for _, fleet := range fleets {
		hosts := readFleetHosts(ctx, membersOf(fleet, selected.Snapshot), selected.Snapshot, lookups)
		hosts.record(p)
		if len(hosts.unseen) > 0 && len(selection.Names) == 0 && len(selection.Hosts) == 0 {
			p.Warnings = append(p.Warnings, fmt.Sprintf("the fleet also has VMs on %s, which this run cannot see; they stay",
				textutil.List(hosts.unseenNames())))
		}
	}
}
