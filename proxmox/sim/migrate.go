package sim

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

func migrateRoutes() []*route {
	return []*route{
		newRoute("POST "+atVM+"/migrate", (*call).migrate).requires(onVM, "VM.Migrate").withParams(param.Rules{
			"target":           param.Format("pve-node").Mandatory(),
			"online":           param.Boolean,
			"with-local-disks": param.Boolean,
			"targetstorage":    param.Text,
			"bwlimit":          param.Integer.AtLeast(0),
		}),
	}
}

// migration is a migrate call that has passed its checks.
type migration struct {
	target *node
	local  []attachment // the disks that have to be copied
	stores []*store     // and where to
}

func (c *call) migrate() (any, error) {
	if _, err := c.planMigration(); err != nil {
		return nil, err
	}
	if c.managedByHA() {
		return c.requestFromHA("migrate", c.host.guests[c.vmid()].haState, "qmigrate", (*task).migrateGuest)
	}
	return c.forkForVM("qmigrate", (*task).migrateGuest)
}

func (t *task) migrateGuest(g *guest) error {
	plan, err := t.planMigration()
	if err != nil {
		return err
	}
	if err := t.move(g, plan); err != nil {
		t.logWithTime("ERROR: migration aborted (duration 00:00:00): %v", err)
		return cmp.Or(t.crash(), refuse("migration aborted"))
	}
	return nil
}

// crash returns errCrashed for a task whose worker has died.
func (t *task) crash() error {
	if t.faultApplied && t.fault.CrashTask {
		return errCrashed
	}
	return nil
}

func (c *call) planMigration() (*migration, error) {
	plan := &migration{target: c.host.node(c.params["target"])}
	g, err := c.guest()
	switch {
	case plan.target == c.node:
		return nil, badParameter("target", "target is local node.")
	case plan.target == nil:
		return nil, refuse("no such cluster node '%s'", c.params["target"])
	case err != nil:
		return nil, err
	case g.running() && !c.flag("online"):
		return nil, cmp.Or(c.checkUnlocked(g), refuse("can't migrate running VM without --online"))
	}
	for _, a := range c.host.attachments(g) {
		id := a.volume.store.ID
		if !a.volume.store.Shared {
			id = mapStorage(c.params["targetstorage"], id)
		}
		st, err := c.host.store(plan.target, id)
		if err == nil && id != a.volume.store.ID {
			err = cmp.Or(c.need(vmPath(g.vmid), "VM.Config.Disk"), c.needDiskStorage(id))
		}
		if err != nil {
			return nil, err
		}
		if !a.volume.store.Shared {
			plan.local = append(plan.local, a)
			plan.stores = append(plan.stores, st)
		}
	}
	return plan, c.checkUnlocked(g)
}

// mapStorage reads targetstorage: pairs of from:to, and a storage for all the rest.
func mapStorage(mapping, id string) string {
	target := id
	for _, entry := range param.List(mapping) {
		if from, to, isPair := strings.Cut(entry, ":"); isPair && from == id {
			return to
		} else if !isPair && entry != "1" {
			target = entry
		}
	}
	return target
}

func (t *task) logWithTime(format string, values ...any) {
	t.logf(time.Now().Format(time.DateTime)+" "+format, values...)
}

func (t *task) checkMovable(g *guest, plan *migration) error {
	if plan.target.offline {
		return refuse("Can't connect to destination address using public key")
	}
	for _, key := range g.config.keys() {
		if _, id, device := mappingOf(key, g.config[key]); device["host"] != "" || id != "" && g.running() {
			return refuse("can't migrate VM which uses local devices: %s", key)
		}
		if !isDrive(key) {
			continue
		}
		v := t.host.existingVolume(g.node, parseDrive(g.config[key])["file"])
		if v != nil && v.content == "iso" && !v.store.Shared {
			return refuse("can't migrate local disk '%s': local cdrom image", v.id())
		}
	}
	for _, a := range plan.local {
		v := a.volume
		switch {
		case v.base != nil:
			return refuse("can't migrate local disk '%s': can't migrate '%[1]s' as it's a clone of '%s'", v.id(), v.base.name)
		case len(g.snapshots) > 0 && (g.running() || v.format != "qcow2" && v.store.Type != "zfspool"):
			return refuse("can't migrate local disk '%s': non-migratable snapshot exists", v.id())
		case g.running() && !t.flag("with-local-disks") && !a.drive.isCloudInit():
			return refuse("can't live migrate attached local disks without with-local-disks option")
		}
	}
	return nil
}

func (t *task) move(g *guest, plan *migration) error {
	if err := t.checkMovable(g, plan); err != nil {
		return err
	}
	t.logWithTime("starting migration of VM %d to node '%s' (%s)", g.vmid, plan.target.name, plan.target.address)
	for index, a := range plan.local {
		t.logWithTime("found local disk '%s' (attached)", a.volume.id())
		if err := plan.stores[index].checkRoom(a.volume.used); err != nil {
			return err
		}
	}
	if err := t.workLocked(g, "migrate", time.Duration(2+len(plan.local))*time.Second); err != nil {
		return err
	}
	for index, a := range plan.local {
		old := a.volume
		st := plan.stores[index]
		label := ""
		format := a.volume.format
		if a.drive.isCloudInit() {
			label = "cloudinit"
		}
		if !slices.Contains(st.formats(), format) {
			format = "raw"
		}
		v := st.newDisk(g.vmid, label, format, old.size, old.used)
		v.data = old.data
		v.save()
		old.remove()
		a.drive["file"] = v.id()
		g.config[a.key] = a.drive.String()
		t.logWithTime("volume '%s' is '%s' on the target", old.id(), v.id())
	}
	started := g.started
	g.powerOff()
	g.node = plan.target
	if !started.IsZero() {
		g.powerOn(started)
	}
	duration := time.Time{}.Add(time.Since(t.start)).Format(time.TimeOnly)
	t.logWithTime("migration finished successfully (duration %s)", duration)
	return nil
}
