package sim

import (
	"cmp"
	"maps"
	"slices"
)

// VM is a guest, as tests see it and add it.
type VM struct {
	Node      string
	VMID      int
	Status    string            // running, stopped or paused
	Config    map[string]string // as stored, with pending changes applied
	Pending   []string          // the settings that wait for a restart
	Pool      string
	Snapshots []string
	Container bool
	// Attachments describes what hangs on it outside its config. AddVM ignores it.
	Attachments []string
}

// VMs returns every guest, by VMID.
func (h *Host) VMs() []VM {
	h.lock()
	defer h.unlock()
	var vms []VM
	for _, vmid := range slices.Sorted(maps.Keys(h.guests)) {
		g := h.guests[vmid]
		vm := VM{
			Node:        g.node.name,
			VMID:        vmid,
			Status:      g.status(true).QMPStatus,
			Config:      g.configWithPending(),
			Pending:     g.pending.keys(),
			Pool:        h.directory.PoolOf[vmid],
			Container:   g.container,
			Attachments: h.attachmentsOf(vmid),
		}
		for _, s := range g.snapshots {
			vm.Snapshots = append(vm.Snapshots, s.name)
		}
		vms = append(vms, vm)
	}
	return vms
}

// Volume is a disk or a file, as tests see it and add it.
type Volume struct {
	Node    string // for shared storage, the first
	ID      string
	Size    int64  // as a guest sees it
	Content []byte // of a file of up to 32 MiB, and of the disks that were made from it
}

// Volumes returns every volume, by node and id.
func (h *Host) Volumes() []Volume {
	h.lock()
	defer h.unlock()
	var volumes []Volume
	for _, s := range h.storages {
		for _, st := range s.stores {
			for _, v := range st.volumes {
				volumes = append(volumes, Volume{cmp.Or(st.node, h.nodes[0]).name, v.id(), v.size, v.data.content()})
			}
		}
	}
	slices.SortFunc(volumes, func(a, b Volume) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.ID, b.ID)) })
	return volumes
}
