package plan

import (
	"cmp"
	"context"
	"slices"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
)

// findWorkingStorage returns where the node can unpack a disk of an OVA, or "" after a problem.
func (t target) findWorkingStorage(ctx context.Context, key, volume string) string {
	storages, err := t.diskStorages(ctx, t.node)
	if t.readFailed("the storages", err) {
		return ""
	}
	storages = sliceutil.Filter(storages, proxmox.Storage.HoldsFiles)
	if len(storages) == 0 {
		t.problem("%s: to unpack %s, %s needs a directory or network storage with images content "+
			"(Datastore.AllocateSpace); add one, or give the OVA's URL or its path on this machine",
			key, volume, t.location())
		return ""
	}
	roomiest := slices.MaxFunc(storages, func(a, b proxmox.Storage) int { return cmp.Compare(a.Free, b.Free) })
	t.note("the node unpacks %s on %s", volume, roomiest.ID)
	return roomiest.ID
}
