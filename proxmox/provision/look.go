package provision

import (
	"context"
	"slices"
	"sync"
	"time"

	"pvefleet/model/units"
	"pvefleet/proxmox"
)

// HostView is one host at a glance.
type HostView struct {
	Name             string
	Err              error
	Version, Cluster string
	Latency          time.Duration
	Nodes            []proxmox.Node
	Storages         []proxmox.StorageUse
	VMs              []VM
	Warnings         []string
}

// Totals are a host's figures over all its nodes.
type Totals struct {
	Nodes, NodesOnline, CPUs, VMs, Running, Ours int
	CPU                                          float64
	Memory, MemoryUsed, Storage, StorageUsed     units.Size
}

// Totals counts storage that holds VM disks, and shared storage once.
func (v HostView) Totals() Totals {
	t := Totals{Nodes: len(v.Nodes), VMs: len(v.VMs)}
	for _, n := range v.Nodes {
		if n.Status != "offline" {
			t.NodesOnline++
			t.CPUs, t.CPU = t.CPUs+n.CPUs, t.CPU+n.CPU*float64(n.CPUs)
			t.Memory, t.MemoryUsed = t.Memory+n.Memory, t.MemoryUsed+n.MemoryUsed
		}
	}
	t.CPU /= float64(max(t.CPUs, 1))
	counted := map[string]bool{}
	for _, storage := range v.Storages {
		if storage.Available && slices.Contains(storage.Content, "images") && !counted[storage.ID] {
			counted[storage.ID] = storage.Shared
			t.Storage, t.StorageUsed = t.Storage+storage.Size, t.StorageUsed+storage.Used
		}
	}
	for i := range v.VMs {
		if v.VMs[i].Running() {
			t.Running++
		}
		if v.VMs[i].Ours {
			t.Ours++
		}
	}
	return t
}

// watch remembers a host between looks, so that one at rest costs a single request.
type watch struct {
	looking sync.Mutex
	cluster string
	checked bool // the login may see VMs, and the cluster's name is known
	records map[int]record

	mu      sync.Mutex
	changed map[int]bool
	active  time.Time // when a run last changed something there
}

// statusLag is how far the cluster's list can be behind the nodes.
const statusLag = 15 * time.Second

func (w *watch) touch(vmid int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = map[int]bool{}
	}
	w.changed[vmid], w.active = true, time.Now()
}

func (w *watch) takeChanges() (changed map[int]bool, lagging bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	changed, w.changed = w.changed, nil
	return changed, time.Since(w.active) < statusLag
}

// Look reads one host for display. Plans never rely on what it remembers.
func (e *Engine) Look(ctx context.Context, host string) HostView {
	view := HostView{Name: host}
	if view.Err = e.checkHosts([]string{host}); view.Err != nil {
		return view
	}
	w, s := e.watches[host], e.newSite(host)
	w.looking.Lock()
	defer w.looking.Unlock()
	began := time.Now()
	if view.Err = w.readOutline(ctx, s); view.Err != nil {
		return view
	}
	view.Latency = time.Since(began)
	w.readGuests(ctx, s)
	view.Version, view.Cluster, view.Storages, view.Warnings = s.version.Text, w.cluster, s.stores, s.blindSpots()
	view.Nodes = collect(s.nodes, func(n *node) proxmox.Node { return n.Node })
	view.VMs = collect(only(s.guests, func(g *guest) bool { return !g.Container }), (*guest).view)
	return view
}

func (w *watch) readOutline(ctx context.Context, s *site) (err error) {
	if w.checked {
		resources, err := s.client.Resources(ctx)
		if s.setResources(resources); err == nil {
			s.version, err = s.client.Version(ctx)
		}
		return err
	}
	if err = s.readOutline(ctx); err == nil && len(s.nodes) > 1 {
		cluster, _ := s.client.Cluster(ctx) // its name needs Sys.Audit, and is only a nicety
		w.cluster = cluster.Name
	}
	w.checked = err == nil
	return err
}

func (w *watch) readGuests(ctx context.Context, s *site) {
	changed, lagging := w.takeChanges()
	if lagging || slices.ContainsFunc(s.guests, func(g *guest) bool { return g.Status == "unknown" && !g.Container }) {
		s.overlay(s.listLive(ctx))
	}
	for _, g := range s.guests {
		known := w.records[g.VMID]
		if known.config != nil && !changed[g.VMID] && g.tagged() && known.facts.Name == g.Name && (known.mark == nil || known.mark.Done) {
			g.record = known
		}
	}
	s.readConfigs(ctx, (*guest).tagged)
	w.records = make(map[int]record, len(w.records))
	for _, g := range only(s.guests, func(g *guest) bool { return g.config != nil }) {
		g.config = proxmox.Config{} // read, but not worth its memory
		w.records[g.VMID] = g.record
	}
}
