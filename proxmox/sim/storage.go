package sim

import (
	"cmp"
	"maps"
	"slices"
)

// Storage is an entry of storage.cfg.
type Storage struct {
	ID      string
	Type    string   // dir, nfs, lvmthin, lvm, zfspool or rbd; the default is dir
	Content []string // the default is images
	Path    string
	Nodes   []string // none means all
	Shared  bool     // nfs and rbd always are
	Size    int64    // the default is 1 TiB
}

// storageType is what a storage plugin can do.
type storageType struct {
	files, shared, thick bool
	snapshots            bool   // of raw volumes, and linked clones of them
	cloneNamesBase       bool   // a linked clone depends on its base, and has it in its name
	block                int64  // sizes are rounded up to this
	root, noRoomText     string // where its volumes appear, and its error when there is no room
}

var storageTypes = map[string]storageType{
	"dir": {files: true, cloneNamesBase: true, block: kib, root: "/srv/", noRoomText: "No space left on device"},
	"nfs": {
		files:          true,
		cloneNamesBase: true,
		shared:         true,
		block:          kib,
		root:           "/mnt/pve/",
		noRoomText:     "No space left on device",
	},
	"lvmthin": {
		snapshots:  true,
		block:      4 * mib,
		root:       "/dev/",
		noRoomText: "lvcreate error: Cannot create new thin volume, free space in thin pool reached threshold.",
	},
	"lvm": {
		thick:      true,
		block:      4 * mib,
		root:       "/dev/",
		noRoomText: "lvcreate error: Volume group has insufficient free space",
	},
	"zfspool": {
		snapshots:      true,
		cloneNamesBase: true,
		block:          mib,
		root:           "/dev/zvol/",
		noRoomText:     "zfs error: cannot create volume: out of space",
	},
	"rbd": {
		snapshots:      true,
		cloneNamesBase: true,
		shared:         true,
		block:          kib,
		root:           "/dev/rbd-pve/",
		noRoomText:     "rbd error: No space left on device",
	},
}

type storage struct {
	Storage
	storageType
	disabled bool
	stores   map[*node]*store // a shared storage has one, under nil
}

func (h *Host) addStorage(definition Storage) (*storage, error) {
	s := &storage{Storage: definition, stores: map[*node]*store{}}
	s.Type = cmp.Or(s.Type, "dir")
	s.Size = cmp.Or(s.Size, tib)
	var known bool
	s.storageType, known = storageTypes[s.Type]
	if !known {
		return nil, refuse("unknown section type '%s'", s.Type)
	}
	s.Shared = s.Shared || s.shared
	s.Path = cmp.Or(s.Path, s.root+s.ID)
	if len(s.Content) == 0 {
		s.Content = []string{"images"}
	}
	if err := s.checkContent(s.Content); err != nil {
		return nil, err
	}
	h.storages[s.ID] = s
	return s, nil
}

func (s *storage) checkContent(content []string) error {
	for _, kind := range content {
		if !s.files && kind != "images" && kind != "rootdir" {
			return refuse("storage does not support content type '%s'", kind)
		}
	}
	return nil
}

func (s *storage) aclPath() string           { return "/storage/" + s.ID }
func (s *storage) holds(content string) bool { return slices.Contains(s.Content, content) }

func (s *storage) availableOn(n *node) bool {
	return len(s.Nodes) == 0 || slices.Contains(s.Nodes, n.name)
}

func (s *storage) formats() []string {
	switch {
	case s.Type == "dir":
		return []string{"qcow2", "raw", "subvol", "vmdk"}
	case s.files:
		return []string{"qcow2", "raw", "vmdk"}
	case s.Type == "zfspool":
		return []string{"raw", "subvol"}
	}
	return []string{"raw"}
}

// storeOn returns the storage as a node sees it.
func (s *storage) storeOn(n *node) *store {
	if s.Shared {
		n = nil
	}
	if s.stores[n] == nil {
		s.stores[n] = &store{storage: s, node: n, volumes: map[string]*volume{}, owned: map[int][]*volume{}}
	}
	return s.stores[n]
}

func (h *Host) sortedStorages() []*storage {
	return slices.SortedFunc(maps.Values(h.storages), func(a, b *storage) int { return cmp.Compare(a.ID, b.ID) })
}

func (h *Host) storagesOn(n *node) []*storage {
	return slices.DeleteFunc(h.sortedStorages(), func(s *storage) bool { return s.disabled || !s.availableOn(n) })
}

func (h *Host) storage(id string) (*storage, error) {
	if s := h.storages[id]; s != nil {
		return s, nil
	}
	return nil, refuse("storage '%s' does not exist", id)
}

// store returns a storage that a node can use.
func (h *Host) store(n *node, id string) (*store, error) {
	s, err := h.storage(id)
	switch {
	case err != nil:
		return nil, err
	case s.disabled:
		return nil, refuse("storage '%s' is disabled", id)
	case !s.availableOn(n):
		return nil, refuse("storage '%s' is not available on node '%s'", id, n.name)
	default:
		return s.storeOn(n), nil
	}
}
