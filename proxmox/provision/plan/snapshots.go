package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/vmconfig"
)

// These checks refuse only what is certain to fail. Where a read fails, the host has the last word.

// checkCanSnapshot finds a disk that has no snapshots where it is.
func (h *host) checkCanSnapshot(ctx context.Context, g *inventory.Guest) (problem string) {
	volumes := vmconfig.Volumes(h.lookup.WithConfig(ctx, h.Host, g).Config)
	for _, name := range slices.Sorted(maps.Keys(volumes)) {
		drive := volumes[name]
		if drive.Slot.Bus == "" || drive.CDROM || drive.Format != "raw" {
			continue
		}
		storage, _ := h.lookup.Storage(ctx, g.Node, drive.Storage)
		switch storage.Type {
		case "lvm", "iscsi", "iscsidirect":
			return fmt.Sprintf("%s is on %s, whose raw disks (%s) have no snapshots; move each such disk to "+
				"thin LVM, ZFS or Ceph: qm disk move %d %[1]s STORAGE --delete", name, storage.ID, storage.Type, g.VMID)
		case "dir", "nfs", "cifs":
			return fmt.Sprintf("%s is a raw file, which has no snapshots; convert each such disk: "+
				"qm disk move %d %[1]s %[3]s --format qcow2 --delete", name, g.VMID, storage.ID)
		}
	}
	return ""
}

// checkCanRollBack is for ZFS, which goes back only to its newest snapshot.
func (h *host) checkCanRollBack(
	ctx context.Context, g *inventory.Guest, snapshots []proxmox.Snapshot, name string,
) (problem string) {
	target, _ := sliceutil.Find(snapshots, func(snapshot proxmox.Snapshot) bool { return snapshot.Name == name })
	newer := sliceutil.Filter(snapshots, func(snapshot proxmox.Snapshot) bool {
		return snapshot.Time.After(target.Time) || snapshot.Parent == name
	})
	if len(newer) == 0 {
		return ""
	}
	config, _ := h.lookup.SnapshotConfig(ctx, g.Ref, name)
	for _, drive := range vmconfig.Volumes(config) {
		storage, _ := h.lookup.Storage(ctx, g.Node, drive.Storage)
		isZFS := storage.Type == "zfspool" || storage.Type == "zfs"
		if isZFS && drive.Slot.Bus != "" && !drive.CDROM && h.snapshotsHold(ctx, g, newer, drive.Volume) {
			names := sliceutil.Map(newer, func(snapshot proxmox.Snapshot) string { return snapshot.Name })
			return fmt.Sprintf("ZFS goes back only to its newest snapshot; first delete %s, or keep them and clone %q "+
				"in Proxmox", textutil.List(names), name)
		}
	}
	return ""
}

// snapshotsHold reports whether any of the snapshots covers a volume.
func (h *host) snapshotsHold(
	ctx context.Context, g *inventory.Guest, snapshots []proxmox.Snapshot, volume string,
) bool {
	for _, snapshot := range snapshots {
		config, _ := h.lookup.SnapshotConfig(ctx, g.Ref, snapshot.Name)
		if hasVolume(config, volume) {
			return true
		}
	}
	return false
}
