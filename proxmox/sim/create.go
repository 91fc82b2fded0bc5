package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"pvefleet/proxmox/sim/param"
)

func createRoutes() []*route {
	return []*route{
		on("POST "+atNode+"/qemu", (*call).create).taking(param.VM().Plus(param.Rules{
			"vmid": vmidRule.Must(), "pool": param.Format("pve-poolid"), "start": param.Boolean, "bwlimit": param.Integer.From(0),
			"storage": param.Format("pve-storage-id"), "import-working-storage": param.Format("pve-storage-id"), "ha-managed": param.Boolean,
		})),
		on("DELETE "+atVM, withGuest((*call).destroy)).needing(onVM, "VM.Allocate").
			taking(param.Rules{"purge": param.Boolean, "destroy-unreferenced-disks": param.Boolean, "skiplock": param.Boolean}),
	}
}

func (c *call) create() (any, error) {
	vmid := c.vmid()
	if err := c.checkPool(); err != nil {
		return nil, err
	}
	if c.needOnVM(vmid, "VM.Allocate") != nil {
		return nil, forbidden("")
	}
	config, err := c.takeSettings()
	if err == nil && c.flag("start") && c.host.version.atLeast(9, 2) {
		err = c.needOnVM(vmid, "VM.PowerMgmt")
	}
	if err != nil {
		return nil, err
	}
	t := c.newTask("qmcreate", c.params["vmid"])
	if err := t.claim(vmid, 5*time.Second); err != nil {
		t.unlockAll()
		return nil, refuse("unable to create VM %d - %v", vmid, err)
	}
	g := c.host.addGuest(c.node, vmid, settings{"lock": "create"})
	return t.launch(func(t *task) error {
		made := &disks{task: t, owner: vmid}
		if err := made.build(g, config); err != nil {
			return made.abandon(g, fmt.Errorf("unable to create VM %d - %w", vmid, err))
		}
		if t.flag("start") {
			t.say("Execute autostart")
			starter := &call{host: t.host, caller: t.caller, node: t.node, path: map[string]string{"vmid": t.id}}
			start := starter.newTask("qmstart", t.id)
			start.unwatched = true
			start.launch(func(t *task) error { return t.withGuest((*task).startGuest) })
		}
		return nil
	}), nil
}

// claim takes the file lock of a VMID that must be free.
func (t *task) claim(vmid int, timeout time.Duration) error {
	if err := t.lock(vmLock(t.node, vmid), exclusive, timeout); err != nil {
		return err
	}
	switch other := t.host.guests[vmid]; {
	case other == nil:
		return nil
	case other.container:
		return refuse("CT %d already exists on node '%s'", vmid, other.node.name)
	default:
		return refuse("VM %d already exists on node '%s'", vmid, other.node.name)
	}
}

// abandon removes a half-made VM, which a worker that died cannot do.
func (m *disks) abandon(g *guest, err error) error {
	if !errors.Is(err, errCrashed) {
		m.undo()
		m.host.forgetGuest(g)
	}
	return err
}

// build makes a new VM's disks, and only then writes its config.
func (m *disks) build(g *guest, config settings) error {
	if err := cmp.Or(config.checkOneCloudInit(), m.pause(200*time.Millisecond)); err != nil {
		return err
	}
	if err := m.realiseAll(config); err != nil {
		return err
	}
	if err := m.work(300 * time.Millisecond); err != nil {
		return err
	}
	if config["tags"] != "" && m.host.version.atLeast(9, 2) {
		if err := m.needTagChange(g.vmid, tagsBeforeCreate, config["tags"]); err != nil {
			return err
		}
		config["tags"] = uniqueTags(config["tags"])
	}
	config.fillDefaults()
	g.config = config
	g.dropAttachedFromUnused()
	m.joinPool(g)
	return nil
}

func (m *disks) realiseAll(config settings) (err error) {
	for _, key := range config.driveKeys() {
		if config[key], err = m.realise(key, config[key]); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) joinPool(g *guest) {
	if pool := c.params["pool"]; pool != "" {
		c.host.directory.PoolOf[g.vmid] = pool
	}
}

// fillDefaults adds what Proxmox writes into every new config.
func (s settings) fillDefaults() {
	maps.DeleteFunc(s, func(_, value string) bool { return value == "" })
	s["meta"] = creationStamp()
	if s["smbios1"] == "" {
		s["smbios1"] = "uuid=" + newUUID()
	}
	if s["vmgenid"] == "" || s["vmgenid"] == "1" {
		s["vmgenid"] = newUUID()
	}
	if s["boot"] != "" {
		return
	}
	var drives, order []string
	for _, bus := range buses {
		drives = append(drives, s.keysOf(bus)...)
	}
	for _, cdrom := range []bool{false, true} {
		if first := slices.IndexFunc(drives, func(key string) bool { return parseDrive(s[key]).isCDROM() == cdrom }); first >= 0 {
			order = append(order, drives[first])
		}
	}
	if nics := s.keysOf("net"); len(nics) > 0 {
		order = append(order, nics[0])
	}
	s.setBootOrder(order)
}
