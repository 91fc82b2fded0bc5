package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

func (c *call) checkDestroyable(g *guest) error {
	if err := g.checkUnprotected(fmt.Sprintf("can't remove VM %d", g.vmid)); err != nil {
		return err
	}
	if !c.flag("purge") {
		if g.haState != "" {
			return refuse("unable to remove VM %d - used in HA resources and purge parameter not set.", g.vmid)
		}
		for _, job := range c.host.replicationJobs {
			if job.vmid == g.vmid {
				return refuse("There is a replication job '%s' for guest '%d' - Please remove that first.", job.id(), g.vmid)
			}
		}
	}
	if g.running() {
		return refuse("VM %d is running - destroy failed", g.vmid)
	}
	return nil
}

func (c *call) destroy(g *guest) (any, error) {
	if err := c.checkDestroyable(g); err != nil {
		return nil, err
	}
	return c.forkForVM("qmdestroy", (*task).destroyGuest)
}

func (t *task) destroyGuest(g *guest) error {
	if err := cmp.Or(t.checkDestroyable(g), t.checkUnlocked(g)); err != nil {
		return err
	}
	if err := t.work(700 * time.Millisecond); err != nil {
		return err
	}
	referenced := t.host.referencedVolumes(g)
	for _, v := range referenced {
		if v.clones > 0 {
			return refuse("base volume '%s' is still in use by linked cloned", v.id())
		}
	}
	// A disk that cannot be freed does not fail the task: the VM goes, and the disk stays.
	for _, v := range referenced {
		if err := t.freeVolume(v); err != nil {
			t.reportUndeleted(fmt.Sprintf("Could not remove disk '%s', check manually: %v", v.id(), err))
		}
	}
	if t.flag("destroy-unreferenced-disks") {
		for _, v := range t.host.ownedVolumes(g) {
			if err := t.freeVolume(v); err != nil {
				t.reportUndeleted(err.Error())
			}
		}
	}
	if t.flag("purge") {
		t.logf("purging VM %d from related configurations..", g.vmid)
		t.host.purgeJobs(g.vmid)
		if g.haState != "" {
			t.logf("NOTE: removed VM %d from HA resource configuration.", g.vmid)
		}
	}
	t.host.removeGuest(g)
	delete(t.host.directory.ACL, vmPath(g.vmid))
	return nil
}

// reportUndeleted logs a warning, or before 9.2 a plain line that leaves the task's status OK.
func (t *task) reportUndeleted(text string) {
	if t.host.version.atLeast(9, 2) {
		t.warn(text)
	} else {
		t.logf("%s", text)
	}
}

// freeVolume removes a volume while it holds the storage's allocation lock.
func (t *task) freeVolume(v *volume) error {
	if err := t.lock(v.store.allocationLock(), exclusive, lockTimeout); err != nil {
		return err
	}
	defer t.unlockLast()
	if v.clones > 0 {
		return refuse("base volume '%s' is still in use by linked clones", v.name)
	}
	if v.exists() && strings.HasPrefix(v.store.Type, "lvm") {
		t.logf("  Logical volume %q successfully removed.", v.name)
	}
	v.remove()
	return nil
}

// ownedVolumes lists the volumes that bear a VM's VMID, on the storages that its node reaches.
func (h *Host) ownedVolumes(g *guest) []*volume {
	var volumes []*volume
	for _, s := range h.storagesOn(g.node) {
		volumes = append(volumes, s.storeOn(g.node).owned[g.vmid]...)
	}
	return volumes
}

// referencedVolumes lists what a destroy frees: the owned volumes that are attached, pending or unused,
// and saved memory. A disk that only a snapshot names is not among them.
func (h *Host) referencedVolumes(g *guest) []*volume {
	var ids []string
	for _, section := range []settings{g.config, g.pending} {
		for key, value := range section {
			if !isDrive(key) && param.Family(key) != "unused" && key != "vmstate" {
				continue
			}
			if d := parseDrive(value); !d.isCDROM() || d.isCloudInit() {
				ids = append(ids, d["file"])
			}
		}
	}
	for _, s := range g.snapshots {
		ids = append(ids, s.memoryVolume)
	}
	return slices.DeleteFunc(h.ownedVolumes(g), func(v *volume) bool { return !slices.Contains(ids, v.id()) })
}

// HoldStorageLock takes a storage's allocation lock, as another task would, until release is called.
// Meanwhile disks there can be neither made nor freed. No node means the first.
func (h *Host) HoldStorageLock(node, storageID string) (release func()) {
	h.lock()
	defer h.unlock()
	st, err := h.store(mustFind(h.node(node), "node", node), storageID)
	must(err)
	holder := (&call{host: h, node: h.node(node)}).newTask("imgdel", storageID)
	must(holder.lock(st.allocationLock(), exclusive, forever))
	return func() {
		h.lock()
		defer h.unlock()
		holder.unlockAll()
	}
}
