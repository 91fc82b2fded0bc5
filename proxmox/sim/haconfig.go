package sim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/proxmox/sim/param"
)

// haList is the groups or the rules.
type haList struct {
	path, idKey string
	isRules     bool
	params      param.Rules // of a change
	create      param.Rules // what a creation takes on top
}

func haRoutes() []*route {
	edit := param.Rules{"delete": param.Text, "digest": param.Text.MaxLen(64)}
	entry := param.Rules{
		"state": param.OneOf("started stopped enabled disabled ignored"), "group": param.Format("pve-configid"),
		"max_restart": param.Integer.AtLeast(0), "max_relocate": param.Integer.AtLeast(0), "comment": param.Text,
	}
	const entries = "/cluster/ha/resources"
	const change = "Sys.Console"
	routes := []*route{
		newRoute("POST "+entries, (*call).createHAEntry).requires("/", change).
			withParams(entry.Plus(param.Rules{"sid": param.Text.Mandatory()})),
		newRoute("PUT "+entries+"/{sid}", (*call).updateHAEntry).requires("/", change).withParams(entry.Plus(edit)),
		newRoute("DELETE "+entries+"/{sid}", (*call).deleteHAEntry).requires("/", change),
	}
	name := param.Format("pve-configid").Mandatory()
	for _, list := range []haList{
		{
			path: "/cluster/ha/groups", idKey: "group",
			params: param.Rules{"nodes": param.Text, "restricted": param.Boolean},
			create: param.Rules{"group": name, "nodes": param.Text.Mandatory()},
		},
		{
			path: "/cluster/ha/rules", idKey: "rule", isRules: true,
			params: param.Rules{
				"type": param.OneOf("node-affinity resource-affinity").Mandatory(), "resources": param.Text,
				"nodes": param.Text, "strict": param.Boolean, "disable": param.Boolean,
				"affinity": param.OneOf("positive negative"),
			},
			create: param.Rules{"rule": name, "resources": param.Text.Mandatory()},
		},
	} {
		one := list.path + "/{" + list.idKey + "}"
		routes = append(routes,
			newRoute("GET "+list.path, list.only(list.read)).requires("/", "Sys.Audit"),
			newRoute("POST "+list.path, list.only(list.add)).requires("/", change).withParams(list.params.Plus(list.create)),
			newRoute("PUT "+one, list.only(list.update)).requires("/", change).withParams(list.params.Plus(edit)),
			newRoute("DELETE "+one, list.only(list.remove)).requires("/", change))
	}
	return routes
}

// haEntry returns all settings of a guest's entry, or nil.
func (g *guest) haEntry() settings {
	if g.haState == "" {
		return nil
	}
	entry := settings{"sid": "vm:" + strconv.Itoa(g.vmid), "type": "vm"}
	maps.Copy(entry, g.haSettings)
	entry["state"] = g.haState
	return entry
}

func (h *Host) haEntries() (entries []settings) {
	for _, vmid := range slices.Sorted(maps.Keys(h.guests)) {
		if entry := h.guests[vmid].haEntry(); entry != nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

func asRows(list []settings) []object {
	rows := []object{}
	digest := digestOf(list...)
	for _, values := range list {
		rows = append(rows, asRow(values, digest))
	}
	return rows
}

func (c *call) listHAResources() (any, error) {
	if c.params["type"] == "ct" {
		return asRows(nil), nil
	}
	return asRows(c.host.haEntries()), nil
}

func (h *Host) guestOf(sid string) *guest {
	return h.guests[numberOr(strings.TrimPrefix(sid, "vm:"), 0)]
}

func (h *Host) isInHA(sid string) bool { return h.guestOf(sid) != nil && h.guestOf(sid).haState != "" }

func (c *call) createHAEntry() (any, error) {
	sid := c.params["sid"]
	switch {
	case c.host.guestOf(sid) == nil:
		return nil, refuse("resource '%s' does not exist in cluster", sid)
	case c.host.isInHA(sid):
		return nil, refuse("create resource failed: resource ID '%s' already defined", sid)
	}
	return nil, c.storeHAEntry(c.host.guestOf(sid))
}

func (c *call) updateHAEntry() (any, error) {
	if !c.host.isInHA(c.path["sid"]) {
		return nil, refuse("update resource failed: no such resource '%s'", c.path["sid"])
	}
	if err := c.checkDigest(c.host.haEntries()...); err != nil {
		return nil, err
	}
	return nil, c.storeHAEntry(c.host.guestOf(c.path["sid"]))
}

// storeHAEntry only records the state. The manager that would then start or stop the guest is not simulated.
func (c *call) storeHAEntry(g *guest) error {
	switch group := c.params["group"]; {
	case group == "":
	case c.host.version.atLeast(9, 0):
		return refuse("invalid parameter 'group': ha groups have been migrated to rules")
	case c.host.haPlacements[group] == nil:
		return refuse("HA group '%s' does not exist", group)
	}
	g.haSettings = c.updated(g.haEntry())
	g.haState = cmp.Or(g.haSettings["state"], "started")
	return nil
}

func (c *call) deleteHAEntry() (any, error) {
	if !c.host.isInHA(c.path["sid"]) {
		return nil, refuse("cannot delete service '%s', not HA managed!", c.path["sid"])
	}
	c.host.purgeHA(c.host.guestOf(c.path["sid"]))
	return nil, nil
}

// purgeHA removes a guest's entry and takes it out of all rules. A rule that named no other guest goes too.
func (h *Host) purgeHA(g *guest) {
	sid := g.haEntry()["sid"]
	g.haState, g.haSettings = "", nil
	for name, rule := range h.haPlacements {
		guests := param.List(rule["resources"])
		switch at := slices.Index(guests, sid); {
		case at < 0:
		case len(guests) == 1:
			delete(h.haPlacements, name)
		default:
			rule["resources"] = strings.Join(slices.Delete(guests, at, at+1), ",")
		}
	}
}

func (h *Host) sortedHAPlacements() (list []settings) {
	for _, name := range slices.Sorted(maps.Keys(h.haPlacements)) {
		list = append(list, h.haPlacements[name])
	}
	return list
}

// only refuses the call on a version that has the other list.
func (l haList) only(handle handler) handler {
	return func(c *call) (any, error) {
		switch hasRules := c.host.version.atLeast(9, 0); {
		case hasRules == l.isRules:
			return handle(c)
		case hasRules:
			return nil, refuse("ha groups have been migrated to rules")
		default:
			return nil, refuse("no such resource '%s'", l.path)
		}
	}
}

func (haList) read(c *call) (any, error) { return asRows(c.host.sortedHAPlacements()), nil }

func (l haList) add(c *call) (any, error) {
	name := c.params[l.idKey]
	if c.host.haPlacements[name] != nil {
		return nil, refuse("HA %s '%s' already defined", l.idKey, name)
	}
	return nil, l.store(c, name)
}

func (l haList) update(c *call) (any, error) {
	name := c.path[l.idKey]
	if c.host.haPlacements[name] == nil {
		return nil, refuse("HA %s '%s' does not exist", l.idKey, name)
	}
	if err := c.checkDigest(c.host.sortedHAPlacements()...); err != nil {
		return nil, err
	}
	return nil, l.store(c, name)
}

func (haList) store(c *call, name string) error {
	values := c.updated(c.host.haPlacements[name])
	guests := param.List(values["resources"])
	switch {
	case slices.ContainsFunc(guests, func(sid string) bool { return !c.host.isInHA(sid) }):
		return refuse("cannot use unmanaged resource(s) %s.", values["resources"])
	case values["type"] == "resource-affinity" && len(guests) < 2:
		return badParameter("resources", "rule is ineffective as there are less than two resources")
	case values["affinity"] == "negative" && len(guests) > len(c.host.nodes):
		return badParameter("resources", "rule defines more resources than available nodes")
	}
	c.host.haPlacements[name] = values
	return nil
}

func (l haList) remove(c *call) (any, error) {
	name := c.path[l.idKey]
	for _, entry := range c.host.haEntries() {
		if entry["group"] == name {
			return nil, refuse("ha group is used by service '%s'", entry["sid"])
		}
	}
	delete(c.host.haPlacements, name)
	return nil, nil
}
