package sim

import (
	"maps"
	"slices"
	"time"

	"pvefleet/proxmox/sim/param"
)

type snapshot struct {
	name, description string
	taken             time.Time
	memoryVolume      string // the id of the volume with the saved memory, if any
	config            settings
}

func snapshotRoutes() []*route {
	const atSnapshot = atVM + "/snapshot/{snapname}"
	return []*route{
		newRoute("GET "+atVM+"/snapshot", withGuest((*call).listSnapshots)).inRootDaemon().requires(onVM, "VM.Audit"),
		newRoute("POST "+atVM+"/snapshot", (*call).takeSnapshot).requires(onVM, "VM.Snapshot").
			withParams(param.Rules{
				"snapname":    param.Format("pve-configid").MaxLen(40).Mandatory(),
				"description": param.Text,
				"vmstate":     param.Boolean,
			}),
		newRoute("POST "+atSnapshot+"/rollback", snapshotTask("qmrollback", (*task).rollBack)).
			requires(onVM, "VM.Snapshot", "VM.Snapshot.Rollback").
			withParams(param.Rules{"start": param.Boolean}),
		newRoute("DELETE "+atSnapshot, snapshotTask("qmdelsnapshot", (*task).deleteSnapshot)).requires(onVM, "VM.Snapshot").
			withParams(param.Rules{"force": param.Boolean}),
	}
}

func (g *guest) snapshotIndex(name string) int {
	return slices.IndexFunc(g.snapshots, func(s *snapshot) bool { return s.name == name })
}

func (*call) listSnapshots(g *guest) (any, error) {
	var rows []object
	for _, s := range g.snapshots {
		row := object{
			"name":        s.name,
			"description": s.description,
			"snaptime":    s.taken.Unix(),
			"vmstate":     boolToInt(s.memoryVolume != ""),
		}
		rows = append(rows, row.with("parent", s.config["parent"]))
	}
	current := object{
		"name":        "current",
		"description": "You are here!",
		"running":     boolToInt(g.running()),
		"digest":      g.digest(),
	}
	return append(rows, current.with("parent", g.config["parent"])), nil
}

// snapshotDisks leaves out the drives that a snapshot does not cover.
func (h *Host) snapshotDisks(g *guest) []attachment {
	return slices.DeleteFunc(h.attachments(g), func(a attachment) bool { return !isDrive(a.key) || a.drive.isCDROM() })
}

func (c *call) takeSnapshot() (any, error) {
	name := c.params["snapname"]
	if name == "current" || name == "pending" {
		return nil, refuse("unable to use snapshot name '%s' (reserved name)", name)
	}
	return c.forkForVM("qmsnapshot", func(t *task, g *guest) error {
		disks := t.host.snapshotDisks(g)
		err := t.checkUnlocked(g)
		switch {
		case g.isTemplate():
			return refuse("you can't take a snapshot if it's a template")
		case err != nil:
			return err
		case g.snapshotIndex(name) >= 0:
			return refuse("snapshot name '%s' already used", name)
		case slices.ContainsFunc(disks, func(a attachment) bool { return !a.volume.canSnapshot() }):
			return refuse("snapshot feature is not available")
		}
		for _, a := range disks {
			t.logf("snapshotting 'drive-%s' (%s)", a.key, a.volume.id())
		}
		if err := t.workLocked(g, "snapshot", 800*time.Millisecond); err != nil {
			return err
		}
		return t.addSnapshot(g, name, t.params["description"], t.flag("vmstate") && g.running())
	})
}

func (t *task) addSnapshot(g *guest, name, description string, withMemory bool) error {
	s := &snapshot{name: name, description: description, taken: time.Now(), config: maps.Clone(g.config)}
	maps.DeleteFunc(s.config, func(key, _ string) bool { return outsideSnapshots(key) })
	if withMemory {
		st, err := t.host.store(g.node, t.host.memoryStorage(g))
		if err != nil {
			return err
		}
		size := 2*g.config.memory() + 500*mib
		v, err := (&diskAllocator{task: t, owner: g.vmid}).allocate(st, "state-"+name, "raw", size, 0)
		if err != nil {
			return err
		}
		s.memoryVolume = v.id()
	}
	g.snapshots = append(g.snapshots, s)
	g.config["parent"] = name
	return nil
}

// memoryStorage chooses where a snapshot saves the VM's memory.
func (h *Host) memoryStorage(g *guest) string {
	if id := g.config["vmstatestorage"]; id != "" {
		return id
	}
	if disks := h.snapshotDisks(g); len(disks) > 0 {
		return disks[0].volume.store.ID
	}
	return "local"
}

// outsideSnapshots reports whether a setting belongs to the VM itself, so that a rollback keeps it.
func outsideSnapshots(key string) bool { return key == "description" || param.Family(key) == "unused" }

func (g *guest) snapshotHolds(v *volume) bool {
	return slices.ContainsFunc(g.snapshots, func(s *snapshot) bool { return s.config.attaches(v.id()) })
}

// AddSnapshot takes a snapshot of a VM, unchecked. With withMemory, it also makes a volume for the saved memory.
func (h *Host) AddSnapshot(vmid int, name string, withMemory bool) {
	h.lock()
	defer h.unlock()
	g := mustFind(h.guests[vmid], "VM", vmid)
	owner := &call{host: h, node: g.node}
	must(owner.newTask("qmsnapshot", "").addSnapshot(g, name, "", withMemory))
}

// workLocked works with a lock in the VM's config, which stays there if the worker dies.
func (t *task) workLocked(g *guest, lock string, d time.Duration) error {
	g.config["lock"] = lock
	err := t.work(d)
	if t.crash() == nil {
		delete(g.config, "lock")
	}
	return err
}

// snapshotTask starts a task on the snapshot in the path.
func snapshotTask(kind string, body func(t *task, g *guest, index int) error) handler {
	return func(c *call) (any, error) {
		return c.forkForVM(kind, func(t *task, g *guest) error {
			index := g.snapshotIndex(t.path["snapname"])
			if index < 0 {
				return refuse("snapshot '%s' does not exist", t.path["snapname"])
			}
			if err := t.checkUnlocked(g); err != nil {
				return err
			}
			return body(t, g, index)
		})
	}
}

func (t *task) rollBack(g *guest, index int) error {
	s := g.snapshots[index]
	for _, a := range t.host.snapshotDisks(g) {
		if a.volume.store.Type == "zfspool" && index < len(g.snapshots)-1 {
			return refuse("can't rollback, '%s' is not most recent snapshot on '%s'", s.name, a.volume.id())
		}
	}
	if err := t.workLocked(g, "rollback", time.Second); err != nil {
		return err
	}
	g.powerOff()
	for _, a := range t.host.snapshotDisks(g) {
		if !s.config.attaches(a.volume.id()) {
			t.host.keepAsUnused(g, a.drive)
		}
	}
	config := maps.Clone(s.config)
	for key, value := range g.config {
		if outsideSnapshots(key) {
			config[key] = value
		}
	}
	config["parent"] = s.name
	g.config = config
	clear(g.pending)
	clear(g.forced)
	g.dropAttachedFromUnused()
	if s.memoryVolume != "" || t.flag("start") {
		return t.startGuest(g)
	}
	return nil
}

func (t *task) deleteSnapshot(g *guest, index int) error {
	if err := t.workLocked(g, "snapshot-delete", 500*time.Millisecond); err != nil {
		return err
	}
	gone := g.snapshots[index]
	if v := t.host.existingVolume(g.node, gone.memoryVolume); v != nil {
		if err := t.freeVolume(v); err != nil {
			return err
		}
	}
	g.snapshots = slices.Delete(g.snapshots, index, index+1)
	children := []settings{g.config}
	for _, s := range g.snapshots {
		children = append(children, s.config)
	}
	for _, child := range children {
		if child["parent"] == gone.name {
			child["parent"] = gone.config["parent"]
			maps.DeleteFunc(child, func(_, value string) bool { return value == "" })
		}
	}
	return nil
}
