package plan

import (
	"maps"
	"slices"
	"strconv"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/vmconfig"
)

// previous returns what the marker must keep to undo the rebuild. following are the changes after the swap.
func (s *swapPlanner) previous(following diff.Diff) *marker.Previous {
	g := s.guest
	previous := &marker.Previous{Marker: g.Marker.AsPrevious(s.newSlots()), Config: map[string]string{}}
	previous.WasRunning = shouldRun(g) || s.wasStoppedForBake(g.Marker.Instance)
	if earlier := g.Marker.Previous; earlier != nil && !hasWorkingSystem(g) {
		// The system to go back to stays the last one that worked.
		previous.Config = maps.Clone(earlier.Config)
		replaced := slices.Concat(s.newSlots(), slices.Collect(maps.Keys(earlier.Config)))
		previous.Marker = g.Marker.Restored().AsPrevious(replaced)
	}
	changed := slices.Concat(s.newSlots(), s.swap.Detach, following.Delete)
	for name, value := range mergeParams(s.swap.Set, following.Set, following.SetAfter) {
		isKeptDisk := g.Config[name] != "" && vmconfig.Volumes(g.Config)[name].Volume != ""
		if g.Config[name] != value && !isKeptDisk {
			changed = append(changed, name)
		}
	}
	for _, name := range changed {
		// A password cannot be read back, and tags belong to the VM rather than to its system.
		if _, recorded := previous.Config[name]; !recorded && name != "cipassword" && name != "tags" {
			previous.Config[name] = g.Config[name]
		}
	}
	previous.Discard = discardedVolumes(g, previous)
	for _, drive := range s.swap.Drives {
		if drive.LinkedTo != "" {
			previous.Staging = append(previous.Staging, freeStagingEntry(g))
		}
	}
	return previous
}

// freeStagingEntry counts down from the last unusedN, since Proxmox itself takes the first that is free.
func freeStagingEntry(g *inventory.Guest) string {
	const lastUnused = 255
	n := lastUnused
	for n > 0 && g.Config["unused"+strconv.Itoa(n)] != "" {
		n--
	}
	return "unused" + strconv.Itoa(n)
}
