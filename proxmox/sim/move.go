package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

func moveRoutes() []*route {
	disk := param.OneOf(movableKeys())
	return []*route{
		newRoute("POST "+atVM+"/move_disk", (*call).moveDisk).requires(onVM, "VM.Config.Disk").withParams(param.Rules{
			"disk":          disk.Mandatory(),
			"storage":       param.Format("pve-storage-id"),
			"format":        param.OneOf("raw qcow2 vmdk"),
			"delete":        param.Boolean,
			"digest":        param.Text.MaxLen(40),
			"bwlimit":       param.Integer.AtLeast(0),
			"target-vmid":   vmidRule,
			"target-disk":   disk,
			"target-digest": param.Text.MaxLen(40),
		}),
	}
}

// movableKeys lists the settings that can hold a disk, in the order of Proxmox's schema.
func movableKeys() string {
	var keys []string
	number := func(family string) {
		for index := range param.Slots[family] {
			keys = append(keys, family+strconv.Itoa(index))
		}
	}
	for _, bus := range buses {
		number(bus)
	}
	keys = append(keys, "efidisk0", "tpmstate0")
	number("unused")
	return strings.Join(keys, " ")
}

func (c *call) moveDisk() (any, error) {
	storageID, target := c.params["storage"], c.params["target-vmid"]
	switch {
	case storageID != "" && target != "":
		return nil, badParameter("storage", "either set 'storage' or 'target-vmid', but not both")
	case target != "":
		return c.reassignDisk()
	case storageID == "":
		return nil, badParameter("storage", "both 'storage' and 'target-vmid' missing, either needs to be set")
	}
	if err := c.need("/storage/"+storageID, "Datastore.AllocateSpace"); err != nil {
		return nil, err
	}
	g, err := c.guest()
	if err != nil {
		return nil, err
	}
	if _, _, err := c.checkMove(g); err != nil {
		return nil, err
	}
	return c.forkForVM("qmmove", (*task).moveToStorage)
}

func checkGuestDigest(digest string, g *guest) error {
	if digest != "" && digest != g.digest() {
		return errStaleDigest
	}
	return nil
}

// checkMove runs twice, as in Proxmox: before the task, and again under the VM's lock.
func (c *call) checkMove(g *guest) (source *volume, target *store, err error) {
	key := c.params["disk"]
	d := parseDrive(g.config[key])
	switch err := cmp.Or(c.checkUnlocked(g), checkGuestDigest(c.params["digest"], g)); {
	case err != nil:
		return nil, nil, err
	case g.config[key] == "":
		return nil, nil, refuse("disk '%s' does not exist", key)
	case d.isCDROM() && !d.isCloudInit():
		return nil, nil, refuse("you can't move a cdrom")
	}
	source, err = c.host.volume(g.node, d["file"])
	if err != nil {
		return nil, nil, err
	}
	id := c.params["storage"]
	if id == source.store.ID && cmp.Or(c.params["format"], source.format) == source.format {
		return nil, nil, refuse("you can't move to the same storage with same format")
	}
	target, err = c.host.store(g.node, id)
	if err = cmp.Or(err, c.needDiskStorage(id)); err != nil {
		return nil, nil, err
	}
	if g.snapshotHolds(source) && c.flag("delete") {
		return nil, nil, refuse("you can't move a disk with snapshots and delete the source")
	}
	return source, target, nil
}

// moveToStorage leaves a pending value of the drive alone, although that still names the source.
func (t *task) moveToStorage(g *guest) error {
	source, target, err := t.checkMove(g)
	if err != nil {
		return err
	}
	key := t.params["disk"]
	d := parseDrive(g.config[key])
	t.logf("copying volume '%s' from current storage '%s' to target storage '%s'", source.id(), source.store.ID, target.ID)
	if g.snapshotHolds(source) {
		t.logf("moving disk with snapshots, snapshots will not be moved!")
	}
	if key == "tpmstate0" && g.running() {
		return refuse("storage migration failed: cannot move TPM state while VM is running")
	}
	label := ""
	if d.isCloudInit() {
		label = "cloudinit"
	}
	t.logf("create full clone of drive %s (%s)", key, source.id())
	alloc := &diskAllocator{task: t, owner: g.vmid}
	copied, err := alloc.copyOf(source, target, label, t.params["format"])
	if err != nil {
		alloc.removeAll()
		return fmt.Errorf("storage migration failed: %w", err)
	}
	d.setVolume(copied)
	if !isDrive(key) {
		delete(d, "size")
	}
	g.config[key] = d.String()
	if g.isTemplate() {
		t.host.convertToTemplate(g)
	}
	if !t.flag("delete") {
		g.listAsUnused(source)
		return nil
	}
	t.logf("removing source volume '%s' after successful copy", source.id())
	if err := t.freeVolume(source); err != nil {
		t.logf("%v", err) // the task succeeds all the same, and nothing names the source any more
	}
	return nil
}

// reassignment hands a disk to another VM.
type reassignment struct {
	from, to       *guest
	fromKey, toKey string
	volume         *volume
}

func (c *call) reassignDisk() (any, error) {
	targetID := c.number("target-vmid", 0)
	if err := c.need(vmPath(targetID), "VM.Config.Disk"); err != nil {
		return nil, err
	}
	if targetID == c.vmid() {
		return nil, badParameter("target-vmid", "must be different than source VMID to reassign disk")
	}
	r, err := c.checkReassignment()
	if err != nil {
		return nil, err
	}
	if err := c.need(r.volume.store.aclPath(), "Datastore.AllocateSpace"); err != nil {
		return nil, err
	}
	id := fmt.Sprintf("%d-%s>%d-%s", r.from.vmid, r.fromKey, targetID, r.toKey)
	return c.fork("qmmove", id, func(t *task) error { return t.withGuest((*task).reassign) })
}

func (c *call) checkReassignment() (*reassignment, error) {
	targetID := c.number("target-vmid", 0)
	r := &reassignment{from: c.host.guests[c.vmid()], to: c.host.guests[targetID], fromKey: c.params["disk"]}
	r.toKey = cmp.Or(c.params["target-disk"], r.fromKey)
	switch {
	case r.from == nil:
		return nil, refuse("could not find VM %d", c.vmid())
	case r.to == nil:
		return nil, refuse("could not find target VM %d", targetID)
	case r.from.node != r.to.node:
		return nil, refuse("Both VMs need to be on the same node (%s != %s)", r.from.node.name, r.to.node.name)
	}
	if err := cmp.Or(c.checkUnlocked(r.from), c.checkUnlocked(r.to)); err != nil {
		return nil, err
	}
	if r.from.isTemplate() || r.to.isTemplate() {
		return nil, refuse("Can't move disks from or to template VMs")
	}
	if err := checkGuestDigest(c.params["digest"], r.from); err != nil {
		return nil, refuse("VM %d: %v", r.from.vmid, err)
	}
	if err := checkGuestDigest(c.params["target-digest"], r.to); err != nil {
		return nil, refuse("VM %d: %v", targetID, err)
	}
	d := parseDrive(r.from.config[r.fromKey])
	r.volume = c.host.existingVolume(r.from.node, d["file"])
	switch {
	case r.from.config[r.fromKey] == "":
		return nil, refuse("Disk '%s' for VM '%d' does not exist", r.fromKey, r.from.vmid)
	case r.to.config[r.toKey] != "":
		return nil, refuse("Target disk key '%s' is already in use for VM '%d'", r.toKey, targetID)
	case d.isCDROM() && !d.isCloudInit():
		return nil, refuse("CD drive contents can't be moved to another VM")
	case r.volume == nil:
		return nil, refuse("Volume '%s' not managed by PVE", d["file"])
	case r.from.snapshotHolds(r.volume):
		return nil, refuse("Can't move disk used by a snapshot to another VM")
	case r.from.running() && isDrive(r.fromKey):
		return nil, refuse("Cannot move disk to another VM while the source VM is running - detach first")
	}
	return r, nil
}

// reassign renames the volume for its new owner. A linked clone's disk stays linked.
func (t *task) reassign(*guest) error {
	if err := t.lock(vmLock(t.node, t.number("target-vmid", 0)), exclusive, lockTimeout); err != nil {
		return err
	}
	r, err := t.checkReassignment()
	if err != nil {
		return err
	}
	t.logf("reassign disk '%s' from VM '%d' as '%s' to VM '%d'", r.fromKey, r.from.vmid, r.toKey, r.to.vmid)
	if err := t.work(100 * time.Millisecond); err != nil {
		return err
	}
	v := r.volume
	v.remove()
	v.owner = r.to.vmid
	v.name = v.store.newDisk(v.owner, "", v.format, v.size, v.used).name
	if v.base != nil {
		v.name = v.base.name + "/" + v.name
	}
	v.save()

	d := parseDrive(r.from.config[r.fromKey])
	if order := r.from.config.bootOrder(); slices.Contains(order, r.fromKey) {
		t.logf("removing disk '%s' from boot order config", r.fromKey)
		r.from.config.setBootOrder(slices.DeleteFunc(order, func(key string) bool { return key == r.fromKey }))
	}
	t.logf("removing disk '%s' from VM '%d' config", r.fromKey, r.from.vmid)
	delete(r.from.config, r.fromKey)
	if !isDrive(r.toKey) {
		r.to.config[r.toKey] = v.id()
		return nil
	}
	d.setVolume(v)
	r.to.pending[r.toKey] = d.String()
	t.host.applyPending(r.to)
	return nil
}
