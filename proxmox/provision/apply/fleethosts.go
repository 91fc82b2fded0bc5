package apply

import (
	"context"
	"fmt"
	"slices"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/plan"
)

// addFleetHosts names, in the markers of a fleet, the hosts that are about to get VMs of it.
func (r *Run) addFleetHosts() (warnings []string) {
	updates := sliceutil.Filter(r.plan.FleetHostsUpdates, func(u plan.FleetHostsUpdate) bool { return u.Before != nil })
	return r.writeFleetHosts(updates, func(u plan.FleetHostsUpdate) []marker.FleetHost { return u.Before })
}

// dropFleetHosts takes out the hosts that no longer belong there, unless some work has failed.
func (r *Run) dropFleetHosts() (warnings []string) {
	if r.starting.Err() != nil || slices.ContainsFunc(r.jobs, func(j *job) bool { return j.failed }) {
		return nil
	}
	return r.writeFleetHosts(r.plan.FleetHostsUpdates, func(u plan.FleetHostsUpdate) []marker.FleetHost { return u.After })
}

func (r *Run) writeFleetHosts(
	updates []plan.FleetHostsUpdate, hostsOf func(plan.FleetHostsUpdate) []marker.FleetHost,
) []string {
	warnings := parallel.Map(updates, func(update plan.FleetHostsUpdate) string {
		j := newSilentJob(r)
		h, hosts := r.hosts[update.VM.Host], hostsOf(update)
		err := j.write(r.working, write{host: h, ref: update.VM.Ref, send: func(ctx context.Context) (proxmox.UPID, error) {
			g, err := h.readExpected(ctx, update.VM)
			if err != nil || slices.Equal(g.Marker.FleetHosts, hosts) {
				return "", err
			}
			if g.Lock != "" { // a backup must not hold up the whole run
				return "", proxmox.Decline("", "it is locked (%s)", g.Lock)
			}
			mark := g.Marker.Copy()
			mark.FleetHosts = hosts
			return "", h.client.SetConfig(ctx, g.Ref, markerParams(g, mark, g.Description))
		}})
		if err == nil {
			return ""
		}
		return textutil.Printable(fmt.Sprintf("the marker of %s could not be told which hosts its fleet has: %v",
			update.VM.Name, err))
	})
	return sliceutil.Filter(warnings, func(warning string) bool { return warning != "" })
}
