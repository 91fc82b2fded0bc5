package report

import (
	"fmt"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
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

// Images lists the images that we keep on the hosts.
func (r *Report) Images(images []inventory.CachedImage) {
	r.document.Images = sliceutil.Map(images, func(image inventory.CachedImage) imageJSON {
		return imageJSON{
			Name: image.Name, Host: image.Host, Node: image.Node, Volume: image.Volume, Size: image.Size,
			BaseVMID: image.BaseVMID, InUse: image.InUse, BaseName: image.BaseName, UsedBy: image.UsedBy,
			Bake: newImageBakeJSON(image),
		}
	})
	plain, baked := splitBaked(images)
	if len(plain) > 0 {
		r.writeImages(plain)
	}
	if len(plain) > 0 && len(baked) > 0 {
		r.Out.Line("")
	}
	r.writeBakedBases(baked)
}

func (r *Report) writeImages(images []inventory.CachedImage) {
	r.Out.Table("", "IMAGE HOST SIZE KIND VOLUME", sliceutil.Map(images, func(image inventory.CachedImage) []string {
		kind := "file"
		if image.BaseVMID != 0 {
			kind = "base"
		}
		if image.InUse {
			kind += " in use"
		}
		name := r.Out.Strong.Paint(image.Name)
		return []string{name, location(image.Host, image.Node), image.Size.Rounded(), kind, image.Volume}
	}))
}

// Catalogue lists the images that can be asked for by name.
func (r *Report) Catalogue(images []catalogue.Image) {
	r.document.Images = sliceutil.Map(images, func(image catalogue.Image) imageJSON {
		return imageJSON{Name: image.Written, Size: image.MinSize}
	})
	r.Out.Table("", "IMAGE USER TITLE", sliceutil.Map(images, func(image catalogue.Image) []string {
		return []string{r.Out.Strong.Paint(image.Written), orDash(image.User), image.Title}
	}))
}
