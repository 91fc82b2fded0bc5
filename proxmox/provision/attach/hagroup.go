package attach

import (
	"context"
	"slices"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

// OwnHAGroup returns the group that pvefleet has put a VM in, or "". Only version 8 has groups. Unlike a rule, a group
// is not deleted with its last VM.
func OwnHAGroup(ctx context.Context, h *Host, g *inventory.Guest) (string, error) {
	if !g.Marker.Attached.HAPlacement || h.HAPlacementKind() != proxmox.HAGroups {
		return "", nil
	}
	entries, err := h.haEntries.get(ctx, h.source.HAEntries)
	entry, _ := sliceutil.Find(entries, func(entry proxmox.HAEntry) bool { return entry.ID == proxmox.HAID(g.VMID) })
	if !strings.HasPrefix(entry.Group, nodesPrefix) {
		return "", err
	}
	return entry.Group, nil
}

// HAGroupNote is what a plan says of a VM that leaves such a group.
func HAGroupNote(group string) string {
	return "the HA group " + group + " is removed once no VM is in it"
}

// RemoveHAGroupIfUnused is for after a VM's deletion.
func RemoveHAGroupIfUnused(ctx context.Context, client *proxmox.Client, group string) error {
	entries, err := client.HAEntries(ctx)
	if err != nil || isGroupUsed(entries, group) {
		return err
	}
	groups, err := client.HAPlacements(ctx, proxmox.HAGroups)
	if err != nil || !slices.ContainsFunc(groups, func(p proxmox.HAPlacement) bool { return p.Name == group }) {
		return err
	}
	return client.DeleteHA(ctx, proxmox.HAGroups, group)
}

func isGroupUsed(entries []proxmox.HAEntry, group string) bool {
	return slices.ContainsFunc(entries, func(entry proxmox.HAEntry) bool { return entry.Group == group })
}
