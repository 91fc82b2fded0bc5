package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

func cloneRoutes() []*route {
	return []*route{
		newRoute("POST "+atVM+"/clone", (*call).clone).withGuard(mayClone).withParams(param.Rules{
			"newid":       vmidRule.Mandatory(),
			"name":        param.Format("dns-name"),
			"description": param.Text,
			"pool":        param.Format("pve-poolid"),
			"full":        param.Boolean,
			"storage":     param.Format("pve-storage-id"),
			"format":      param.OneOf("raw qcow2 vmdk"),
			"target":      param.Format("pve-node"),
			"bwlimit":     param.Integer.AtLeast(0),
		}),
		newRoute("POST "+atVM+"/template", withGuest((*call).makeTemplate)).requires(onVM, "VM.Allocate"),
	}
}

func mayClone(c *call) error {
	if err := c.need(vmPath(c.vmid()), "VM.Clone"); err != nil {
		return err
	}
	if c.needOnVM(c.number("newid", 0), "VM.Allocate") != nil {
		return forbidden("")
	}
	return nil
}

// clonePlan is a clone call that has passed its checks.
type clonePlan struct {
	source *guest
	target *node
	newID  int
	full   bool
	disks  []attachment
}

func (c *call) clone() (any, error) {
	if _, err := c.planClone(); err != nil {
		return nil, err
	}
	return c.fork("qmclone", c.path["vmid"], (*task).runClone)
}

// planClone runs twice, as in Proxmox: before the task, and again under its locks.
func (c *call) planClone() (*clonePlan, error) {
	source, err := c.knownGuest()
	if err != nil {
		return nil, err
	}
	plan := &clonePlan{
		source: source,
		target: c.host.node(cmp.Or(c.params["target"], c.node.name)),
		newID:  c.number("newid", 0),
		full:   c.number("full", boolToInt(!source.isTemplate())) == 1,
		disks:  slices.DeleteFunc(c.host.attachments(source), func(a attachment) bool { return !isDrive(a.key) }),
	}
	if plan.target == nil {
		return nil, refuse("no such cluster node '%s'", c.params["target"])
	}
	if err := cmp.Or(c.checkPool(), c.checkCloneStorage(plan), c.checkUnlocked(source)); err != nil {
		return nil, err
	}
	for _, key := range source.config.keys() {
		if family := param.Family(key); family == "net" || family == "usb" || family == "hostpci" || family == "virtiofs" {
			if err := c.needDevice(key, source.config[key]); err != nil {
				return nil, err
			}
		}
	}
	if c.host.guests[plan.newID] != nil {
		return nil, refuse("unable to create VM %d: config file already exists", plan.newID)
	}
	for _, a := range plan.disks {
		if plan.links(a) && (!a.volume.isBase() || a.volume.store.thick) {
			return nil, refuse("Linked clone feature is not supported for '%s' (%s)", a.volume.id(), a.key)
		}
	}
	return plan, nil
}

func (plan *clonePlan) links(a attachment) bool {
	return !plan.full && !a.drive.isCloudInit() && a.key != "tpmstate0"
}

func (c *call) checkCloneStorage(plan *clonePlan) error {
	id := c.params["storage"]
	moves := plan.target != c.node
	if id != "" {
		st, err := c.host.store(c.node, id)
		err = cmp.Or(err, c.needDiskStorage(id))
		if err != nil {
			return err
		}
		if moves && !st.Shared {
			return refuse("can't clone to non-shared storage '%s'", id)
		}
	}
	for _, name := range []string{"storage", "format"} {
		if c.params[name] != "" && !plan.full {
			return refuse("parameter '%s' not allowed for linked clones", name)
		}
	}
	for _, a := range plan.disks {
		if err := c.need("/storage/"+cmp.Or(id, a.volume.store.ID), "Datastore.AllocateSpace"); err != nil {
			return err
		}
		if moves && !a.volume.store.Shared {
			return refuse("can't clone VM to node '%s' (VM uses local storage)", plan.target.name)
		}
	}
	return nil
}

func (t *task) runClone() error {
	if err := t.lock(vmLock(t.node, t.vmid()), 1, time.Second); err != nil {
		return err
	}
	if err := t.lock(vmLock(t.node, t.number("newid", 0)), exclusive, time.Second); err != nil {
		return err
	}
	plan, err := t.planClone()
	if err != nil {
		return err
	}
	t.logf("creating a clone of VM %d with ID %d", plan.source.vmid, plan.newID)
	g := t.host.addGuest(t.node, plan.newID, settings{"lock": "clone"})
	alloc := &diskAllocator{task: t, owner: g.vmid}
	config := t.cloneConfig(plan.source)
	err = t.work(300 * time.Millisecond)
	for _, a := range plan.disks {
		if err != nil {
			break
		}
		// The config is written after each disk, so a clone has its name before it is done.
		config[a.key], err = alloc.cloneDisk(a, plan.links(a))
		if err == nil {
			g.config = maps.Clone(config)
			g.config["lock"] = "clone"
		}
	}
	if err != nil {
		return alloc.removeHalfMadeVM(g, fmt.Errorf("clone failed: %w", err))
	}
	g.config = config
	g.node = plan.target
	t.host.firewallRules[g.vmid] = slices.Clone(t.host.firewallRules[t.vmid()])
	t.host.firewallOptions[g.vmid] = t.host.firewallOptions[t.vmid()] // a change makes a new map
	t.joinPool(g)
	return nil
}

// cloneConfig is the new VM's config without its disks.
func (t *task) cloneConfig(source *guest) settings {
	config := maps.Clone(source.config)
	for _, a := range t.host.attachments(source) {
		delete(config, a.key)
	}
	delete(config, "template")
	delete(config, "parent")
	for _, key := range config.keysOf("net") {
		nic := param.NIC.Parse(config[key])
		delete(nic, "macaddr")
		config[key] = t.host.formatNIC(nic)
	}
	config["smbios1"] = param.SMBIOS.Parse(config["smbios1"]).Print("uuid="+newUUID(), "uuid")
	config["vmgenid"] = newUUID()
	config["name"] = cmp.Or(t.params["name"], "Copy-of-VM-"+cmp.Or(config["name"], strconv.Itoa(source.vmid)))
	if description := strings.TrimRight(t.params["description"], " \t\r\n"); description != "" {
		config["description"] = description
	}
	return config
}

func (alloc *diskAllocator) cloneDisk(a attachment, linked bool) (string, error) {
	var v *volume
	st, err := alloc.host.store(alloc.node, cmp.Or(alloc.params["storage"], a.volume.store.ID))
	switch {
	case err != nil:
	case linked:
		alloc.logf("create linked clone of drive %s (%s)", a.key, a.volume.id())
		v, err = alloc.linkTo(a.volume)
	case a.drive.isCloudInit():
		alloc.logf("create full clone of drive %s (%s)", a.key, a.volume.id())
		v, err = alloc.copyOf(a.volume, st, "cloudinit", alloc.params["format"])
	default:
		alloc.logf("create full clone of drive %s (%s)", a.key, a.volume.id())
		v, err = alloc.copyOf(a.volume, st, "", alloc.params["format"])
	}
	if err != nil {
		return "", err
	}
	a.drive.setVolume(v)
	return a.drive.String(), nil
}

func (alloc *diskAllocator) linkTo(base *volume) (*volume, error) {
	format := "raw"
	if base.store.files {
		format = "qcow2"
	}
	v, err := alloc.allocate(base.store, "", format, base.size, 0)
	if err != nil {
		return nil, err
	}
	v.data = base.data
	if base.store.cloneNamesBase {
		v.remove()
		v.name = base.name + "/" + v.name
		v.base = base
		v.save()
	}
	return v, nil
}
