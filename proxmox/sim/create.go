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
		newRoute("POST "+atNode+"/qemu", (*call).create).withParams(param.VM().Plus(param.Rules{
			"vmid":                   vmidRule.Mandatory(),
			"pool":                   param.Format("pve-poolid"),
			"start":                  param.Boolean,
			"bwlimit":                param.Integer.AtLeast(0),
			"storage":                param.Format("pve-storage-id"),
			"import-working-storage": param.Format("pve-storage-id"),
			"ha-managed":             param.Boolean,
		})),
		newRoute("DELETE "+atVM, withGuest((*call).destroy)).requires(onVM, "VM.Allocate").
			withParams(param.Rules{
				"purge":                      param.Boolean,
				"destroy-unreferenced-disks": param.Boolean,
				"skiplock":                   param.Boolean,
			}),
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
	config, err := c.authorizedSettings()
	if err == nil && c.flag("start") && c.host.version.atLeast(9, 2) {
		err = c.needOnVM(vmid, "VM.PowerMgmt")
	}
	if err != nil {
		return nil, err
	}
	t := c.newTask("qmcreate", c.params["vmid"])
	if err := t.lockFreeVMID(vmid, 5*time.Second); err != nil {
		t.unlockAll()
		return nil, refuse("unable to create VM %d - %v", vmid, err)
	}
	g := c.host.addGuest(c.node, vmid, settings{"lock": "create"})
	return t.launch(func(t *task) error {
		alloc := &diskAllocator{task: t, owner: vmid}
		if err := alloc.createVM(g, config); err != nil {
			return alloc.removeHalfMadeVM(g, fmt.Errorf("unable to create VM %d - %w", vmid, err))
		}
		if t.flag("start") {
			t.logf("Execute autostart")
			starter := &call{host: t.host, caller: t.caller, node: t.node, path: map[string]string{"vmid": t.id}}
			start := starter.newTask("qmstart", t.id)
			start.startedByTask = true
			start.launch(func(t *task) error { return t.withGuest((*task).startGuest) })
		}
		return nil
	}), nil
}

// lockFreeVMID takes the file lock of a VMID that must be free.
func (t *task) lockFreeVMID(vmid int, timeout time.Duration) error {
	if err := t.lock(vmLock(t.node, vmid), exclusive, timeout); err != nil {
		return err
	}
	other := t.host.guests[vmid]
	switch {
	case other == nil:
		return nil
	case other.container:
		return refuse("CT %d already exists on node '%s'", vmid, other.node.name)
	default:
		return refuse("VM %d already exists on node '%s'", vmid, other.node.name)
	}
}

// removeHalfMadeVM cleans up after a failed create or clone, unless the worker died.
func (alloc *diskAllocator) removeHalfMadeVM(g *guest, err error) error {
	if !errors.Is(err, errCrashed) {
		alloc.removeAll()
		alloc.host.removeGuest(g)
	}
	return err
}

// createVM makes a new VM's disks, and only then writes its config.
func (alloc *diskAllocator) createVM(g *guest, config settings) error {
	if err := cmp.Or(config.checkOneCloudInit(), alloc.pause(200*time.Millisecond)); err != nil {
		return err
	}
	if err := alloc.createDrives(config); err != nil {
		return err
	}
	if err := alloc.work(300 * time.Millisecond); err != nil {
		return err
	}
	if config["tags"] != "" && alloc.host.version.atLeast(9, 2) {
		if err := alloc.needTagChange(g.vmid, tagsBeforeCreate, config["tags"]); err != nil {
			return err
		}
		config["tags"] = uniqueTags(config["tags"])
	}
	config.fillDefaults()
	g.config = config
	g.dropAttachedFromUnused()
	alloc.joinPool(g)
	return nil
}

func (alloc *diskAllocator) createDrives(config settings) (err error) {
	for _, key := range config.driveKeys() {
		config[key], err = alloc.createDrive(key, config[key])
		if err != nil {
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
		first := slices.IndexFunc(drives, func(key string) bool { return parseDrive(s[key]).isCDROM() == cdrom })
		if first >= 0 {
			order = append(order, drives[first])
		}
	}
	if nics := s.keysOf("net"); len(nics) > 0 {
		order = append(order, nics[0])
	}
	s.setBootOrder(order)
}
