package report

import (
	"fmt"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/wording"
)

// Overview shows each host's state on a line. There is one report for each view, in the same order.
func (r *Report) Overview(config *model.Config, views []inventory.Overview, reports []inventory.HostReport) {
	r.Out.Table("", "HOST STATE VERSION CPU MEMORY STORAGE RUNNING NODES", sliceutil.Map(views, r.hostRow))
	r.Hosts(reports)
	for i, view := range views {
		host, _ := config.Host(view.Name)
		r.document.Hosts[i].hostStatsJSON = newHostStatsJSON(host.Endpoint, view)
		r.Warn(view.Warnings...)
	}
}

func (r *Report) hostRow(view inventory.Overview) []string {
	s := r.Out
	totals := view.Totals()
	name := s.Strong.Paint(view.Name)
	state := s.LabelText(wording.HostState(view, totals))
	if view.Err != nil {
		return []string{name, state, "-", "-", "-", "-", "-", "-"}
	}
	nodes := sliceutil.Map(view.Nodes, func(node proxmox.Node) string {
		if node.Status == "offline" {
			return s.Bad.Paint(node.Name + "(offline)")
		}
		return node.Name
	})
	return []string{
		name,
		state,
		view.Version,
		fmt.Sprintf("%.0f%%/%d", totals.CPU*100, totals.CPUs),
		totals.MemoryUsed.Rounded() + "/" + totals.Memory.Rounded(),
		totals.StorageUsed.Rounded() + "/" + totals.Storage.Rounded(),
		fmt.Sprintf("%d/%d", totals.Running, totals.VMs),
		joinFirstNames(nodes),
	}
}

func newHostStatsJSON(endpoint string, view inventory.Overview) *hostStatsJSON {
	totals := view.Totals()
	return &hostStatsJSON{
		Endpoint:    endpoint,
		Version:     view.Version,
		Cluster:     view.Cluster,
		Nodes:       sliceutil.Map(view.Nodes, func(node proxmox.Node) nodeJSON { return nodeJSON{node.Name, node.Status} }),
		CPUs:        totals.CPUs,
		Memory:      totals.Memory,
		MemoryUsed:  totals.MemoryUsed,
		Storage:     totals.Storage,
		StorageUsed: totals.StorageUsed,
		VMs:         totals.VMs,
		Running:     totals.Running,
	}
}

// joinFirstNames lists a few names and counts the rest: "a,b,c,d,+3".
func joinFirstNames(names []string) string {
	const limit = 4
	if len(names) > limit {
		return fmt.Sprintf("%s,+%d", strings.Join(names[:limit], ","), len(names)-limit)
	}
	return strings.Join(names, ",")
}
