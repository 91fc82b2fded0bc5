package sim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

func contentRoutes() []*route {
	const atVolume = atStorage + "/content/{volume}"
	return []*route{
		on("GET "+atStorage+"/content", withStore((*call).listVolumes)).inDaemon().needing(onStorage, "Datastore.Audit", "Datastore.AllocateSpace").
			taking(param.Rules{"content": param.Format("pve-storage-content"), "vmid": vmidRule}),
		on("POST "+atStorage+"/content", withStore((*call).allocateVolume)).needing(onStorage, "Datastore.AllocateSpace").
			taking(param.Rules{"vmid": vmidRule.Must(), "filename": param.Text.Must(), "size": param.Matching(`\d+[MG]?`).Must()}),
		on("GET "+atVolume, withVolume((*call).readVolume)).inDaemon(),
		on("DELETE "+atVolume, withVolume((*call).deleteVolume)).needing(onStorage, "Datastore.Allocate").
			taking(param.Rules{"delay": param.Integer.From(1).To(30)}),
	}
}

func withVolume(handle func(*call, *volume) (any, error)) handler {
	return withStore(func(c *call, st *store) (any, error) {
		v, err := st.named(strings.TrimPrefix(c.path["volume"], st.ID+":"))
		if err != nil {
			return nil, err
		}
		return handle(c, v)
	})
}

// needVolume checks that the caller may read a volume, for use by a VM if vmid is not 0.
func (c *call) needVolume(v *volume, vmid int) error {
	at := v.store.aclPath()
	switch {
	case c.can(at, "Datastore.Allocate") || v.owner != 0 && v.owner == vmid:
		return nil
	case v.owner != 0:
		return cmp.Or(c.need(at, "Datastore.Audit"), c.need(vmPath(v.owner), "VM.Config.Disk"))
	case v.content == "snippets" || v.content == "backup":
		return refuse("missing privileges to access %s", v.id())
	}
	return c.need(at, "Datastore.AllocateSpace", "Datastore.Audit")
}

func (c *call) listVolumes(st *store) (any, error) {
	rows, volumes := []object{}, st.owned[c.vmid()]
	if c.vmid() == 0 {
		volumes = slices.Collect(maps.Values(st.volumes))
	}
	for _, v := range volumes {
		if v.content != cmp.Or(c.params["content"], v.content) || !st.holds(v.content) || c.needVolume(v, 0) != nil {
			continue
		}
		// A file is listed with its own size, a disk with its guest's.
		row := object{"volid": v.id(), "content": v.content, "format": v.format, "size": v.used, "ctime": v.made.Unix()}
		if v.owner != 0 {
			row["vmid"], row["size"] = v.owner, v.size
		}
		if v.owner != 0 && st.files {
			row["used"], row["parent"] = v.used, nil
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (c *call) allocateVolume(st *store) (any, error) {
	name, size := c.params["filename"], c.params["size"]
	if st.files {
		name = c.params["vmid"] + "/" + name
	}
	if numberOr(size, -1) >= 0 {
		size += "K"
	}
	v, err := st.named(name)
	if err != nil {
		return nil, err
	}
	if v.exists() {
		return nil, refuse("disk image '%s' already exists", v.path())
	}
	v.size = st.roundUp(parseSize(size))
	v.save()
	return v.id(), nil
}

func (c *call) readVolume(v *volume) (any, error) {
	switch err := c.needVolume(v, 0); {
	case err != nil:
		return nil, err
	case !v.exists():
		return nil, refuse("volume_size_info on '%s' failed - no format", v.id())
	case v.size == 0:
		return nil, refuse("volume '%s' has size zero", v.id())
	}
	return object{"path": v.path(), "format": v.format, "size": v.size, "used": v.used}, nil
}

func (c *call) deleteVolume(v *volume) (any, error) {
	id := v.store.ID
	if v.owner != 0 {
		id = strconv.Itoa(v.owner) + "@" + id
	}
	t := c.newTask("imgdel", id)
	t.launch(func(t *task) error {
		if err := t.work(100 * time.Millisecond); err != nil {
			return err
		}
		if !v.exists() {
			t.say("disk image '%s' does not exist", v.path())
		}
		if err := t.freeVolume(v); err != nil {
			return err
		}
		t.say("Removed volume '%s'", v.id())
		return nil
	})
	return t.outcomeWithin(c.number("delay", 0))
}

// outcomeWithin gives a task some seconds to end. It returns the UPID only if it has not.
func (t *task) outcomeWithin(seconds int) (any, error) {
	if seconds == 0 || !t.host.await(func() bool { return t.status != "" }, time.Duration(seconds)*time.Second, nil) {
		return t.upid, nil
	}
	if t.status != "OK" && !strings.HasPrefix(t.status, "WARNINGS") {
		return nil, refuse("%s", t.status)
	}
	return nil, nil
}
