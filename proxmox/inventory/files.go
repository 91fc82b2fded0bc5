package inventory

import (
	"context"
	"path"
	"slices"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/marker"
)

// File is an image or an uploaded seed in a storage with import content.
type File struct {
	proxmox.Volume
	Node string // for shared storage, the first node that has it
}

// ImportFiles lists the import content of the nodes, and says for each node where that failed, why.
func (l *Lookup) ImportFiles(ctx context.Context, nodes []string) (files []File, errs map[string]error) {
	return l.files(ctx, nodes, "import")
}

func (l *Lookup) files(ctx context.Context, nodes []string, content string) (files []File, errs map[string]error) {
	// Each list is first read for all nodes at once; the loops below then find it cached.
	parallel.Each(nodes, func(node string) { _, _ = l.Storages(ctx, node) })
	errs = map[string]error{}
	var locations []contentKey
	for _, node := range nodes {
		storages, err := l.StoragesFor(ctx, node, content)
		if err != nil {
			errs[node] = err
		}
		for _, storage := range storages {
			listed := slices.ContainsFunc(locations, func(at contentKey) bool { return at.id == storage.ID })
			if !storage.Shared || !listed {
				locations = append(locations, contentKey{node, storage.ID, content})
			}
		}
	}
	parallel.Each(locations, func(at contentKey) { _, _ = l.Volumes(ctx, at.node, at.id, at.content) })
	for _, at := range locations {
		volumes, err := l.Volumes(ctx, at.node, at.id, at.content)
		if err != nil {
			errs[at.node] = err
		}
		for _, volume := range volumes {
			files = append(files, File{volume, at.node})
		}
	}
	return files, errs
}

// Uploaded seeds are named after their fleet and VM, so that a later run can find one that a killed run left.
const seedPrefix = "pvefleet-seed-"

// FleetSeedPrefix starts the file name of every uploaded seed of a fleet.
func FleetSeedPrefix(fleet string) string { return seedPrefix + marker.Digest("fleet", fleet) }

// VMSeedPrefix starts the file name of every uploaded seed of one VM.
func VMSeedPrefix(fleet, name string) string {
	return FleetSeedPrefix(fleet) + marker.Digest(fleet, name) + "-"
}

// IsSeed reports whether a volume is an uploaded seed.
func IsSeed(volume string) bool { return strings.HasPrefix(path.Base(volume), seedPrefix) }

// RemovableSeeds picks the uploaded seeds with a prefix that the login can delete, or at least empty.
func (h *Host) RemovableSeeds(files []File, prefix string) []File {
	if h.ReadOnly {
		return nil
	}
	return sliceutil.Filter(files, func(file File) bool {
		return strings.HasPrefix(path.Base(file.ID), prefix) && (file.Size > 0 || h.CanDelete(file.ID))
	})
}
