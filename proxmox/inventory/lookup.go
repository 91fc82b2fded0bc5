package inventory

import (
	"context"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
)

// Source is the reads of one host that planning needs beyond a snapshot. *proxmox.Client implements it, and so
// does inventorytest.Source, without a host. It has no call that writes.
type Source interface {
	Cluster(ctx context.Context) (proxmox.Cluster, error)
	NextID(ctx context.Context) (int, error)
	IDFree(ctx context.Context, vmid int) (bool, error)
	Pools(ctx context.Context) ([]string, error)
	Options(ctx context.Context) (proxmox.Options, error)
	Mappings(ctx context.Context, kind string) ([]proxmox.Mapping, error)

	Identity(ctx context.Context, node string) (string, error)
	Tasks(ctx context.Context, node string, filter proxmox.TaskFilter) ([]proxmox.Task, error)
	NodeInterfaces(ctx context.Context, node string) ([]proxmox.NodeInterface, error)
	ContainerConfig(ctx context.Context, container proxmox.Ref) (proxmox.Config, error)
	AgentInterfaces(ctx context.Context, vm proxmox.Ref) ([]proxmox.Interface, error)

	Bridges(ctx context.Context, node string) ([]proxmox.Bridge, error)
	DNS(ctx context.Context, node string) (proxmox.DNS, error)
	CPUModels(ctx context.Context, node string) ([]string, error)
	Storages(ctx context.Context, node string) ([]proxmox.Storage, error)
	Volumes(ctx context.Context, node, storage, content string) ([]proxmox.Volume, error)
	VolumesOf(ctx context.Context, node, storage string, vmid int) ([]proxmox.Volume, error)
	Volume(ctx context.Context, node, id string) (proxmox.Volume, error)

	PendingConfig(ctx context.Context, vm proxmox.Ref) (config, current proxmox.Config, err error)
	Snapshots(ctx context.Context, vm proxmox.Ref) ([]proxmox.Snapshot, error)
	SnapshotConfig(ctx context.Context, vm proxmox.Ref, name string) (proxmox.Config, error)
	FirewallRules(ctx context.Context, vm proxmox.Ref) ([]proxmox.FirewallRule, error)
	FirewallOptions(ctx context.Context, vm proxmox.Ref) (proxmox.Params, error)
	DatacenterFirewallOn(ctx context.Context) (bool, error)
	SecurityGroups(ctx context.Context) ([]string, error)
	FirewallMacros(ctx context.Context) ([]string, error)
	HAEntries(ctx context.Context) ([]proxmox.HAEntry, error)
	HAPlacements(ctx context.Context, kind proxmox.HAKind) ([]proxmox.HAPlacement, error)
	Resources(ctx context.Context) (proxmox.Resources, error)
	ACLs(ctx context.Context) ([]proxmox.ACLEntry, error)
	BackupJobs(ctx context.Context) ([]proxmox.BackupJob, error)
	ReplicationJobs(ctx context.Context) ([]proxmox.ReplicationJob, error)
}

// Lookup reads from one host on demand, and asks each question once however many VMs need the answer.
// Its answers are never refreshed, so each plan and each run gets a new one.
type Lookup struct {
	Source

	pools      parallel.Cache[struct{}, []string]
	options    parallel.Cache[struct{}, proxmox.Options]
	mappings   parallel.Cache[string, []proxmox.Mapping]
	bridges    parallel.Cache[string, []proxmox.Bridge]
	dns        parallel.Cache[string, proxmox.DNS]
	cpuModels  parallel.Cache[string, []string]
	storages   parallel.Cache[string, []proxmox.Storage]
	contents   parallel.Cache[contentKey, []proxmox.Volume]
	volumes    parallel.Cache[contentKey, proxmox.Volume]
	guests     parallel.Cache[int, *Guest]
	interfaces parallel.Cache[string, []proxmox.NodeInterface]
	agents     parallel.Cache[int, []proxmox.Interface]

	resources       parallel.Batcher[proxmox.Resources]
	acls            parallel.Batcher[[]proxmox.ACLEntry]
	backupJobs      parallel.Batcher[[]proxmox.BackupJob]
	replicationJobs parallel.Batcher[[]proxmox.ReplicationJob]
}

// contentKey names a storage's content, or one volume, as a node sees it.
type contentKey struct{ node, id, content string }

// Lookups has a Lookup for each host, by name.
type Lookups map[string]*Lookup

// Lookups returns new, empty lookups for all hosts.
func (r *Reader) Lookups() Lookups {
	lookups := make(Lookups, len(r.clients))
	for name, client := range r.clients {
		lookups[name] = &Lookup{Source: client}
	}
	return lookups
}

// Pools lists the pools that the login may see.
func (l *Lookup) Pools(ctx context.Context) ([]string, error) {
	return l.pools.Get(struct{}{}, func() ([]string, error) { return l.Source.Pools(ctx) })
}

// Options gives the datacenter's rules for tags, MACs and VMIDs.
func (l *Lookup) Options(ctx context.Context) (proxmox.Options, error) {
	return l.options.Get(struct{}{}, func() (proxmox.Options, error) { return l.Source.Options(ctx) })
}

// Mappings lists the datacenter's mappings of one kind: pci, usb or dir.
func (l *Lookup) Mappings(ctx context.Context, kind string) ([]proxmox.Mapping, error) {
	return l.mappings.Get(kind, func() ([]proxmox.Mapping, error) { return l.Source.Mappings(ctx, kind) })
}

// Bridges lists the bridges of a node that the login may use.
func (l *Lookup) Bridges(ctx context.Context, node string) ([]proxmox.Bridge, error) {
	return l.bridges.Get(node, func() ([]proxmox.Bridge, error) { return l.Source.Bridges(ctx, node) })
}

// DNS gives a node's resolvers.
func (l *Lookup) DNS(ctx context.Context, node string) (proxmox.DNS, error) {
	return l.dns.Get(node, func() (proxmox.DNS, error) { return l.Source.DNS(ctx, node) })
}

// CPUModels lists the CPU types that a node offers.
func (l *Lookup) CPUModels(ctx context.Context, node string) ([]string, error) {
	return l.cpuModels.Get(node, func() ([]string, error) { return l.Source.CPUModels(ctx, node) })
}

// Storages lists the storages of a node.
func (l *Lookup) Storages(ctx context.Context, node string) ([]proxmox.Storage, error) {
	return l.storages.Get(node, func() ([]proxmox.Storage, error) { return l.Source.Storages(ctx, node) })
}

// Storage finds one storage of a node. It is not found either where the storages cannot be read.
func (l *Lookup) Storage(ctx context.Context, node, id string) (proxmox.Storage, bool) {
	storages, _ := l.Storages(ctx, node)
	return sliceutil.Find(storages, func(storage proxmox.Storage) bool { return storage.ID == id })
}

// StoragesFor lists the active storages of a node that hold a kind of content.
func (l *Lookup) StoragesFor(ctx context.Context, node, content string) ([]proxmox.Storage, error) {
	storages, err := l.Storages(ctx, node)
	return sliceutil.Filter(storages, func(s proxmox.Storage) bool { return s.Active && s.Holds(content) }), err
}

// Volumes lists one kind of content of a storage.
func (l *Lookup) Volumes(ctx context.Context, node, storage, content string) ([]proxmox.Volume, error) {
	return l.contents.Get(contentKey{node, storage, content}, func() ([]proxmox.Volume, error) {
		return l.Source.Volumes(ctx, node, storage, content)
	})
}

// Volume gives the virtual size of a volume.
func (l *Lookup) Volume(ctx context.Context, node, id string) (proxmox.Volume, error) {
	return l.volumes.Get(contentKey{node: node, id: id}, func() (proxmox.Volume, error) {
		return l.Source.Volume(ctx, node, id)
	})
}

// WithConfig returns the guest with its config, which is read if the snapshot lacks it.
func (l *Lookup) WithConfig(ctx context.Context, h *Host, g *Guest) *Guest {
	if g.Config != nil {
		return g
	}
	read, _ := l.guests.Get(g.VMID, func() (*Guest, error) { return readConfig(ctx, l.Source, h, g), nil })
	return read
}

// WithConfigs returns a copy of the host that also has the configs of the guests that pick chooses.
func (l *Lookup) WithConfigs(ctx context.Context, h *Host, pick func(*Guest) bool) *Host {
	copied := *h
	copied.Guests = readConfigs(ctx, l.Source, h, pick)
	return &copied
}
