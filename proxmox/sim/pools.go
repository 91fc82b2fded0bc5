package sim

import (
	"maps"
	"slices"

	"pvefleet/proxmox/sim/param"
)

func poolRoutes() []*route {
	const onPool = "/pool/{poolid}"
	id := param.Rules{"poolid": param.Format("pve-poolid").Mandatory()}
	changes := param.Rules{
		"vms":        param.Format("pve-vmid-list"),
		"comment":    param.Text,
		"delete":     param.Boolean,
		"allow-move": param.Boolean,
	}
	return []*route{
		newRoute("GET /pools", (*call).listPools).withParams(param.Rules{
			"poolid": param.Format("pve-poolid"),
			"type":   param.OneOf("qemu lxc storage").Needs("poolid"),
		}),
		newRoute("GET /pools/{poolid}", func(c *call) (any, error) { return c.describePool() }),
		newRoute("POST /pools", (*call).createPool).
			requires(onPool, "Pool.Allocate").
			withParams(id.Plus(param.Rules{"comment": param.Text})),
		newRoute("DELETE /pools", (*call).deletePool).requires(onPool, "Pool.Allocate").withParams(id),
		newRoute("PUT /pools", (*call).updatePool).requires(onPool, "Pool.Allocate").withParams(id.Plus(changes)),
		newRoute("PUT /pools/{poolid}", (*call).updatePool).requires(onPool, "Pool.Allocate").withParams(changes),
	}
}

func (h *Host) hasPool(name string) bool {
	_, exists := h.directory.Pools[name]
	return exists
}

func (c *call) listPools() (any, error) {
	if c.params["poolid"] != "" {
		pool, err := c.describePool()
		return []object{pool}, err
	}
	rows := []object{}
	for _, name := range c.visiblePools() {
		rows = append(rows, object{"poolid": name}.with("comment", c.host.directory.Pools[name]))
	}
	return rows, nil
}

func (c *call) visiblePools() []string {
	names := slices.Sorted(maps.Keys(c.host.directory.Pools))
	return slices.DeleteFunc(names, func(name string) bool { return !c.can("/pool/"+name, "Pool.Audit") })
}

func (c *call) describePool() (object, error) {
	name := c.text("poolid")
	if err := c.need("/pool/"+name, "Pool.Audit"); err != nil {
		return nil, err
	}
	if !c.host.hasPool(name) {
		return nil, refuse("pool '%s' does not exist", name)
	}
	members := []guestResource{}
	for vmid, pool := range c.host.directory.PoolOf {
		if g := c.host.guests[vmid]; g != nil && pool == name {
			members = append(members, c.host.guestResource(g))
		}
	}
	return object{"poolid": name, "members": members}.with("comment", c.host.directory.Pools[name]), nil
}

func (c *call) createPool() (any, error) {
	name := c.params["poolid"]
	if c.host.hasPool(name) {
		return nil, refuse("create pool failed: pool '%s' already exists", name)
	}
	c.host.directory.Pools[name] = c.params["comment"]
	return nil, nil
}

func (c *call) deletePool() (any, error) {
	name := c.params["poolid"]
	directory := c.host.directory
	if !c.host.hasPool(name) {
		return nil, refuse("delete pool failed: pool '%s' does not exist", name)
	}
	for vmid, pool := range directory.PoolOf {
		if pool == name && c.host.guests[vmid] != nil {
			return nil, refuse("delete pool failed: pool '%s' is not empty (contains VM %d)", name, vmid)
		}
	}
	delete(directory.Pools, name)
	delete(directory.ACL, "/pool/"+name)
	return nil, nil
}

func (c *call) updatePool() (any, error) {
	name := c.text("poolid")
	directory := c.host.directory
	if !c.host.hasPool(name) {
		return nil, refuse("update pools failed: pool '%s' does not exist", name)
	}
	vms := param.List(c.params["vms"])
	for _, id := range vms {
		if err := c.checkPoolMove(numberOr(id, 0), name); err != nil {
			return nil, refuse("update pools failed: %v", err)
		}
	}
	for _, id := range vms {
		if c.flag("delete") {
			delete(directory.PoolOf, numberOr(id, 0))
		} else {
			directory.PoolOf[numberOr(id, 0)] = name
		}
	}
	if comment, given := c.params["comment"]; given {
		directory.Pools[name] = comment
	}
	return nil, nil
}

func (c *call) checkPoolMove(vmid int, pool string) error {
	if err := c.need(vmPath(vmid), "Permissions.Modify", "VM.Allocate"); err != nil {
		return err
	}
	current := c.host.directory.PoolOf[vmid]
	switch {
	case c.flag("delete") && current != pool:
		return refuse("VM %d is not a pool member", vmid)
	case c.flag("delete") || current == "":
		return nil
	case current == pool:
		return refuse("VM %d is already a pool member", vmid)
	case !c.flag("allow-move"):
		return refuse("VM %d belongs already to pool '%s' and 'allow-move' is not set", vmid, current)
	default:
		return c.need("/pool/"+current, "Pool.Allocate")
	}
}
