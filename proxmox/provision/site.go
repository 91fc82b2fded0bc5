package provision

import (
	"context"
	"slices"
	"sync/atomic"

	"pvefleet/proxmox"
)

// site is one host as a survey found it, and what was read from it since.
type site struct {
	client   *proxmox.Client
	needed   bool
	answered atomic.Bool
	err      error
	problems []string

	// cluster is the first site that reaches the same nodes; usually this one.
	cluster *site
	vmids   vmidPool

	version     proxmox.Version
	permissions proxmox.Permissions
	nodes       []*node
	stores      []proxmox.StorageUse
	guests      []*guest

	storageLists memo[string, []proxmox.Storage]
	bridgeLists  memo[string, []proxmox.Bridge]
	importLists  memo[storageKey, []proxmox.Volume]
	volumes      memo[storageKey, proxmox.Volume]
	mappingLists memo[string, []proxmox.Mapping]
	resolvers    memo[string, proxmox.DNS]
	cloneSources memo[int, *guest]
	cpuModels    memo[string, []string]
	poolLists    memo[struct{}, []string]
}

type node struct {
	proxmox.Node
	err   error          // why its guests could not be listed
	tasks []proxmox.Task // ours, still running
}

// storageKey names a storage or a volume as one node sees it.
type storageKey struct{ node, id string }

func (e *Engine) newSite(host string) *site {
	s := &site{client: e.clients[host]}
	s.cluster = s
	return s
}

func (s *site) name() string { return s.client.Host().Name }

// place names a node, as briefly as is clear.
func (s *site) place(node string) string {
	if len(s.nodes) == 1 || node == s.name() || node == "" {
		return s.name()
	}
	return s.name() + "/" + node
}

func (s *site) node(name string) *node {
	n, _ := find(s.nodes, named(name))
	return n
}

func named(name string) func(*node) bool { return func(n *node) bool { return n.Name == name } }

func (s *site) nodeNames() []string { return collect(s.nodes, func(n *node) string { return n.Name }) }

func (s *site) readableNodes() []*node {
	return only(s.nodes, func(n *node) bool { return n.err == nil })
}

func (s *site) shared(storage string) bool {
	return slices.ContainsFunc(s.stores, func(use proxmox.StorageUse) bool { return use.ID == storage && use.Shared })
}

func (s *site) report() HostReport {
	return HostReport{Name: s.name(), Err: s.err, Needed: s.needed, Problems: s.problems}
}

func (s *site) storages(ctx context.Context, node string) ([]proxmox.Storage, error) {
	return s.storageLists.get(node, func() ([]proxmox.Storage, error) { return s.client.Storages(ctx, node) })
}

// storagesFor lists the working storages of a node that hold a kind of content.
func (s *site) storagesFor(ctx context.Context, node, content string) ([]proxmox.Storage, error) {
	all, err := s.storages(ctx, node)
	return only(all, func(storage proxmox.Storage) bool { return storage.Active && storage.Holds(content) }), err
}

func (s *site) bridges(ctx context.Context, node string) ([]proxmox.Bridge, error) {
	return s.bridgeLists.get(node, func() ([]proxmox.Bridge, error) { return s.client.Bridges(ctx, node) })
}

func (s *site) imports(ctx context.Context, node, storage string) ([]proxmox.Volume, error) {
	return s.importLists.get(storageKey{node, storage}, func() ([]proxmox.Volume, error) {
		return s.client.Volumes(ctx, node, storage, "import")
	})
}

func (s *site) volume(ctx context.Context, node, id string) (proxmox.Volume, error) {
	return s.volumes.get(storageKey{node, id}, func() (proxmox.Volume, error) { return s.client.Volume(ctx, node, id) })
}

// storedFile is a file of import content. One on shared storage is listed for its first node only.
type storedFile struct {
	proxmox.Volume
	node string
}

// importFiles lists the import content of the whole host, and says on which nodes that failed.
func (s *site) importFiles(ctx context.Context) (files []storedFile, faults map[string]error) {
	nodes := s.readableNodes()
	each(nodes, func(n *node) { _, _ = s.storages(ctx, n.Name) })
	faults = map[string]error{}
	var places []storageKey
	for _, n := range nodes {
		storages, err := s.storagesFor(ctx, n.Name, "import")
		if err != nil {
			faults[n.Name] = err
		}
		for _, storage := range storages {
			if !storage.Shared || !slices.ContainsFunc(places, func(place storageKey) bool { return place.id == storage.ID }) {
				places = append(places, storageKey{n.Name, storage.ID})
			}
		}
	}
	each(places, func(place storageKey) { _, _ = s.imports(ctx, place.node, place.id) })
	for _, place := range places {
		volumes, err := s.imports(ctx, place.node, place.id)
		if err != nil {
			faults[place.node] = err
		}
		for _, volume := range volumes {
			files = append(files, storedFile{volume, place.node})
		}
	}
	return files, faults
}
