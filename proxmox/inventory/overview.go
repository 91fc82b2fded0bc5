package inventory

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
)

// Overview is one host as the screens show it.
type Overview struct {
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

// Totals counts only storage that holds VM disks, and shared storage once.
func (o Overview) Totals() Totals {
	t := Totals{Nodes: len(o.Nodes), VMs: len(o.VMs)}
	for _, n := range o.Nodes {
		if n.Status == "offline" {
			continue
		}
		t.NodesOnline++
		t.CPUs += n.CPUs
		t.CPU += n.CPU * float64(n.CPUs)
		t.Memory += n.Memory
		t.MemoryUsed += n.MemoryUsed
	}
	t.CPU /= float64(max(t.CPUs, 1))
	sharedCounted := map[string]bool{}
	for _, storage := range o.Storages {
		if storage.Available && slices.Contains(storage.Content, "images") && !sharedCounted[storage.ID] {
			sharedCounted[storage.ID] = storage.Shared
			t.Storage += storage.Size
			t.StorageUsed += storage.Used
		}
	}
	for i := range o.VMs {
		if o.VMs[i].Running() {
			t.Running++
		}
		if o.VMs[i].Ours {
			t.Ours++
		}
	}
	return t
}

// overviewCache remembers a host between overviews, so that one where nothing happens costs a single request.
type overviewCache struct {
	reading     sync.Mutex
	checked     bool // the login may see VMs, and the cluster's name is known
	clusterName string
	records     map[int]Record        // of the VMs that have our tag or our marker
	foreign     map[int]string        // the listed names of the other VMs that have been read
	listed      map[int]proxmox.Guest // as the last overview had them

	mu         sync.Mutex
	changed    map[int]bool
	allChanged atomic.Bool
	lastChange time.Time
}

// statusLag is how far the cluster's list can be behind the nodes.
const statusLag = 15 * time.Second

// Invalidate says that a VM was changed, so that the next overview reads it again.
func (r *Reader) Invalidate(host string, vmid int) {
	cache := r.caches[host]
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.changed == nil {
		cache.changed = map[int]bool{}
	}
	cache.changed[vmid] = true
	cache.lastChange = time.Now()
}

// InvalidateHost makes the next overview read all of a host's configs again.
func (r *Reader) InvalidateHost(host string) { r.caches[host].allChanged.Store(true) }

// showsChange reports whether the host's list hints that someone else has changed a VM since it was last listed.
func showsChange(before, now proxmox.Guest) bool {
	restarted := now.Status != before.Status || now.Uptime < before.Uptime
	return restarted || now.Lock != before.Lock || now.Node != before.Node || !slices.Equal(now.Tags, before.Tags)
}

func (c *overviewCache) takeChanges() (changed map[int]bool, listLags bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed = c.changed
	c.changed = nil
	return changed, time.Since(c.lastChange) < statusLag
}

// Overview reads one host for display. Plans never rely on what it remembers.
func (r *Reader) Overview(ctx context.Context, name string) Overview {
	if err := r.CheckHosts(name); err != nil {
		return Overview{Name: name, Err: err}
	}
	cache, scan := r.caches[name], r.newScan(name)
	cache.reading.Lock()
	defer cache.reading.Unlock()
	began := time.Now()
	if err := cache.readSummary(ctx, scan); err != nil {
		return Overview{Name: name, Err: err}
	}
	latency := time.Since(began)
	cache.readGuests(ctx, scan)
	h := scan.host
	return Overview{
		Name: name, Version: h.Version.Text, Cluster: cache.clusterName, Latency: latency,
		Nodes:    sliceutil.Map(h.Nodes, func(n *Node) proxmox.Node { return n.Node }),
		Storages: h.StorageUses,
		VMs:      sliceutil.Map(sliceutil.Filter(h.Guests, func(g *Guest) bool { return !g.Container }), (*Guest).VM),
		Warnings: h.unreadableParts(),
	}
}

func (c *overviewCache) readSummary(ctx context.Context, s *scan) error {
	if c.checked {
		resources, err := s.client.Resources(ctx)
		if err != nil {
			return err
		}
		s.setResources(resources)
		s.host.Version, err = s.client.Version(ctx)
		return err
	}
	if err := s.readSummary(ctx); err != nil {
		return err
	}
	if len(s.host.Nodes) > 1 {
		cluster, _ := s.client.Cluster(ctx) // without Sys.Audit, the name is left out
		c.clusterName = cluster.Name
	}
	c.checked = true
	return nil
}

func (c *overviewCache) readGuests(ctx context.Context, s *scan) {
	h := s.host
	changed, listLags := c.takeChanges()
	if listLags || slices.ContainsFunc(h.Guests, func(g *Guest) bool { return g.Status == "unknown" && !g.Container }) {
		s.mergeNodeLists(s.listNodes(ctx))
	}
	allChanged := c.allChanged.Swap(false)
	listed := make(map[int]proxmox.Guest, len(h.Guests))
	for _, g := range h.Guests {
		listed[g.VMID] = g.Guest
		unchanged := !allChanged && !changed[g.VMID] && !showsChange(c.listed[g.VMID], g.Guest)
		known, cached := c.records[g.VMID]
		finished := known.Marker == nil || known.Marker.Done
		wasTagged := slices.Contains(known.Facts.Tags, model.IndexTag)
		if cached && finished && unchanged && g.Tagged() == wasTagged && known.Facts.Name == g.Name {
			g.Record = known
		}
	}
	c.listed = listed
	h.Guests = c.searchUntagged(ctx, s, changed)
	h.Guests = readConfigs(ctx, s.client, h, (*Guest).Tagged)
	c.records = make(map[int]Record, len(c.records))
	for _, g := range h.Guests {
		if g.Config != nil {
			record := g.Record
			record.Config = proxmox.Config{} // not nil, which would mean unread; the values are not needed again
			c.records[g.VMID] = record
		}
	}
}

// untaggedPerOverview spreads the search of a large host over many overviews, so that none of them is slow.
const untaggedPerOverview = 32

// searchUntagged returns the host's guests, with the configs of those that turn out to be ours without our tag.
func (c *overviewCache) searchUntagged(ctx context.Context, s *scan, changed map[int]bool) []*Guest {
	guests := slices.Clone(s.host.Guests)
	foreign := make(map[int]string, len(c.foreign))
	var unread []int
	for i, g := range guests {
		name, wasRead := c.foreign[g.VMID]
		_, wasOurs := c.records[g.VMID]
		switch {
		case g.Container || g.Tagged() || g.Config != nil || g.BeingCreated() || s.host.NodeErr(g.Node) != nil:
		case wasRead && name == g.Name && !changed[g.VMID]:
			foreign[g.VMID] = name
		case wasOurs || len(unread) < untaggedPerOverview:
			unread = append(unread, i)
		}
	}
	read := parallel.Map(unread, func(i int) *Guest { return readConfig(ctx, s.client, s.host, guests[i]) })
	for n, i := range unread {
		if read[n].Ours() {
			guests[i] = read[n]
		} else if read[n].Err == nil {
			foreign[guests[i].VMID] = guests[i].Name
		}
	}
	c.foreign = foreign
	return guests
}
