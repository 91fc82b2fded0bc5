package plan

import (
	"cmp"
	"context"
	"slices"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
)

// diskStorages are those on which the login may make disks.
func (h *host) diskStorages(ctx context.Context, node string) ([]proxmox.Storage, error) {
	storages, err := h.lookup.StoragesFor(ctx, node, "images")
	return sliceutil.Filter(storages, func(storage proxmox.Storage) bool {
		return h.Can("/storage/"+storage.ID, "Datastore.AllocateSpace")
	}), err
}

// uploadStorages are those that hold the content, best first: where the login may upload, then where it may
// delete its uploads again, and then where nothing else is kept.
func (h *host) uploadStorages(ctx context.Context, node, content string) ([]proxmox.Storage, error) {
	storages, err := h.lookup.StoragesFor(ctx, node, content)
	drawbacks := func(storage proxmox.Storage) (weight int) {
		if !h.Can("/storage/"+storage.ID, "Datastore.AllocateTemplate") {
			weight += 4
		}
		if !h.Can("/storage/"+storage.ID, "Datastore.Allocate") {
			weight += 2
		}
		if !storage.HoldsOnlyUploads() {
			weight++
		}
		return weight
	}
	slices.SortFunc(storages, func(a, b proxmox.Storage) int {
		return cmp.Or(drawbacks(a)-drawbacks(b), cmp.Compare(a.ID, b.ID))
	})
	return storages, err
}

// defaultBridge is the only bridge, or the only one that leads to the node's gateway. Otherwise it is "".
func defaultBridge(bridges []proxmox.Bridge) string {
	if len(bridges) > 1 {
		bridges = sliceutil.Filter(bridges, func(bridge proxmox.Bridge) bool { return bridge.HasGateway })
	}
	if len(bridges) != 1 {
		return ""
	}
	return bridges[0].Name
}

func bridgeNames(bridges []proxmox.Bridge) []string {
	return sliceutil.Map(bridges, func(bridge proxmox.Bridge) string { return bridge.Name })
}

func storageIDs(storages []proxmox.Storage) []string {
	return sliceutil.Map(storages, func(storage proxmox.Storage) string { return storage.ID })
}
