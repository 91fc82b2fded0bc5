package report

import (
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
)

// Overview shows each host's state on a line. reports go with views, one for one.
func (r *Report) Overview(config *model.Config, views []provision.HostView, reports []provision.HostReport) {
	s := r.Out
	s.Table("", "HOST STATE VERSION CPU MEMORY STORAGE RUNNING NODES", collect(views, func(view provision.HostView) []string {
		if view.Err != nil {
			return []string{s.Strong.Paint(view.Name), s.Bad.Paint(trouble(view.Err)), "-", "-", "-", "-", "-", "-"}
		}
		t, state := view.Totals(), s.Good.Paint("online")
		if t.NodesOnline < t.Nodes {
			state = s.Warning.Paint("degraded")
		}
		var nodes []string
		for _, node := range view.Nodes {
			if node.Status == "offline" {
				node.Name = s.Bad.Paint(node.Name + "(offline)")
			}
			nodes = append(nodes, node.Name)
		}
		return []string{
			s.Strong.Paint(view.Name), state, view.Version, fmt.Sprintf("%.0f%%/%d", t.CPU*100, t.CPUs),
			t.MemoryUsed.Rounded() + "/" + t.Memory.Rounded(), t.StorageUsed.Rounded() + "/" + t.Storage.Rounded(),
			fmt.Sprintf("%d/%d", t.Running, t.VMs), joinFew(nodes),
		}
	}))
	r.Hosts(reports)
	for i, view := range views {
		host, _ := config.Host(view.Name)
		t := view.Totals()
		r.document.Hosts[i].figuresJSON = &figuresJSON{
			Endpoint: host.Endpoint, Version: view.Version, Cluster: view.Cluster, CPUs: t.CPUs, VMs: t.VMs, Running: t.Running,
			Memory: t.Memory, MemoryUsed: t.MemoryUsed, Storage: t.Storage, StorageUsed: t.StorageUsed,
			Nodes: collect(view.Nodes, func(node proxmox.Node) nodeJSON { return nodeJSON{node.Name, node.Status} }),
		}
		r.Warn(view.Warnings...)
	}
}

func joinFew(names []string) string {
	const few = 4
	if len(names) > few {
		names = append(names[:few:few], fmt.Sprintf("+%d", len(names)-few))
	}
	return strings.Join(names, ",")
}

func trouble(err error) string {
	switch proxmox.KindOf(err) {
	case proxmox.Untrusted:
		return "untrusted"
	case proxmox.NeedSecret, proxmox.NeedCode:
		return "locked"
	case proxmox.Unauthorized, proxmox.Forbidden:
		return "refused"
	default:
		return "unreachable"
	}
}

// Checkup shows what doctor found on one host.
func (r *Report) Checkup(name string, found []setup.Finding) {
	s := r.Out
	if len(r.document.Hosts) > 0 {
		s.Line("")
	}
	s.Line("%s", s.Strong.Paint(name))
	host := hostJSON{Name: name, Reachable: true}
	for _, finding := range found {
		symbol := map[setup.Level]string{
			setup.OK: s.Good.Paint(kit.SymbolGood), setup.Warning: s.Warning.Paint(kit.SymbolWarning), setup.Failure: s.Bad.Paint(kit.SymbolBad),
		}[finding.Level]
		s.Hang(fmt.Sprintf("  %s %-12s", symbol, finding.Check), kit.Style{}, finding.Detail)
		fix(s, "    ", finding.Fix)
		host.Findings = append(host.Findings, findingJSON{finding.Check, finding.Level.String(), finding.Detail, finding.Fix})
		switch {
		case finding.Level != setup.Failure:
		case slices.Contains([]string{"reach", "certificate", "login"}, finding.Check):
			host.Reachable, host.Error, host.Fix = false, finding.Detail, finding.Fix
		default:
			host.Problems = append(host.Problems, finding.Detail)
		}
	}
	r.document.Hosts = append(r.document.Hosts, host)
}

// Images lists the images that we keep on the hosts.
func (r *Report) Images(images []provision.CachedImage) {
	r.document.Images = collect(images, func(image provision.CachedImage) imageJSON {
		return imageJSON{image.Name, image.Host, image.Node, image.Volume, image.Size, image.BaseVMID, image.InUse}
	})
	if len(images) == 0 {
		return
	}
	r.Out.Table("", "IMAGE HOST SIZE KIND VOLUME", collect(images, func(image provision.CachedImage) []string {
		kind := "file"
		if image.InUse {
			kind = "base in use"
		} else if image.BaseVMID != 0 {
			kind = "base"
		}
		return []string{r.Out.Strong.Paint(image.Name), place(image.Host, image.Node), image.Size.Rounded(), kind, image.Volume}
	}))
}

// Catalogue lists the images that can be asked for by name.
func (r *Report) Catalogue(images []catalogue.Image) {
	r.document.Images = collect(images, func(image catalogue.Image) imageJSON { return imageJSON{Name: image.Written, Size: image.MinSize} })
	r.Out.Table("", "IMAGE USER TITLE", collect(images, func(image catalogue.Image) []string {
		return []string{r.Out.Strong.Paint(image.Written), orDash(image.User), image.Title}
	}))
}
