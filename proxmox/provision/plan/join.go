package plan

import (
	"slices"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
)

// Join makes one plan of those of several fleets.
func Join(plans []*Plan) *Plan {
	joined := *plans[0]
	snapshot := *joined.Inventory
	joined.Inventory = &snapshot
	for _, p := range plans[1:] {
		first := len(joined.Items)
		for _, item := range p.Items {
			item.After = sliceutil.Map(item.After, func(index int) int { return first + index })
			joined.Items = append(joined.Items, item)
		}
		joined.Fleet = ""
		joined.Warnings = sliceutil.AppendUnique(joined.Warnings, p.Warnings...)
		for _, report := range p.Hosts {
			i := slices.IndexFunc(joined.Hosts, func(h inventory.HostReport) bool { return h.Name == report.Name })
			switch {
			case i < 0:
				joined.Hosts = append(joined.Hosts, report)
			case report.Failed():
				joined.Hosts[i] = report
			}
		}
		for _, h := range p.Inventory.Hosts {
			if !slices.ContainsFunc(snapshot.Hosts, func(other *inventory.Host) bool { return other.Name == h.Name }) {
				snapshot.Hosts = append(slices.Clip(snapshot.Hosts), h)
			}
		}
	}
	return &joined
}
