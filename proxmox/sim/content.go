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
		newRoute("GET "+atStorage+"/content", withStore((*call).listVolumes)).
			inRootDaemon().
			requires(onStorage, "Datastore.Audit", "Datastore.AllocateSpace").
			withParams(param.Rules{"content": param.Format("pve-storage-content"), "vmid": vmidRule}),
		newRoute("POST "+atStorage+"/content", withStore((*call).allocateVolume)).
			requires(onStorage, "Datastore.AllocateSpace").
			withParams(param.Rules{
				"vmid":     vmidRule.Mandatory(),
				"filename": param.Text.Mandatory(),
				"size":     param.Matching(`\d+[MG]?`).Mandatory(),
			}),
		newRoute("GET "+atVolume, withVolume((*call).readVolume)).inRootDaemon(),
		newRoute("DELETE "+atVolume, withVolume((*call).deleteVolume)).requires(onStorage, "Datastore.Allocate").
			withParams(param.Rules{"delay": param.Integer.AtLeast(1).AtMost(30)}),
	}
}

func withVolume(handle func(*call, *volume) (any, error)) handler {
	return withStore(func(c *call, st *store) (any, error) {
		v, err := st.parseVolume(strings.TrimPrefix(c.path["volume"], st.ID+":"))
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
	rows := []object{}
	volumes := st.owned[c.vmid()]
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
			row["vmid"] = v.owner
			row["size"] = v.size
		}
		if v.owner != 0 && st.files {
			row["used"] = v.used
			row["parent"] = nil
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (c *call) allocateVolume(st *store) (any, error) {
	name := c.params["filename"]
	size := c.params["size"]
	if st.files {
		name = c.params["vmid"] + "/" + name
	}
	if numberOr(size, -1) >= 0 {
		size += "K"
	}
	v, err := st.parseVolume(name)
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
	err := c.needVolume(v, 0)
	switch {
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
			t.logf("disk image '%s' does not exist", v.path())
		}
		if err := t.freeVolume(v); err != nil {
			return err
		}
		t.logf("Removed volume '%s'", v.id())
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
