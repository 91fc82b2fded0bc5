package attach

import (
	"slices"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/marker"
)

// The rules and groups that pvefleet makes are known by their names.
const (
	nodesPrefix = "pvefleet-nodes-"
	apartPrefix = "pvefleet-apart-"
)

func (c *haComparison) placement(name string) (proxmox.HAPlacement, bool) {
	return sliceutil.Find(c.placements, func(p proxmox.HAPlacement) bool { return p.Name == name })
}

func (c *haComparison) isInForce(p proxmox.HAPlacement) bool {
	return p.Strict && !p.Disabled && slices.Equal(p.Nodes, c.wanted.Nodes)
}

// compareNodeRule gives each VM a rule of its own, which Proxmox then deletes with it.
func (c *haComparison) compareNodeRule() {
	name := nodesPrefix + strings.TrimPrefix(c.id, "vm:")
	ours, exists := c.placement(name)
	from, to := strings.Join(ours.Nodes, ","), strings.Join(c.wanted.Nodes, ",")
	isSatisfied := slices.ContainsFunc(c.placements, func(p proxmox.HAPlacement) bool {
		return slices.Contains(p.Guests, c.id) && c.isInForce(p)
	})
	params := proxmox.Params{"type": "node-affinity", "resources": c.id, "nodes": to, "strict": "1"}
	switch {
	case !c.vm.decides("ha.nodes"), to == "" && !exists, to != "" && isSatisfied:
		return
	case to == "":
		c.remove(proxmox.HARules, name)
	case exists:
		c.setRule(ours, params)
	default:
		params["rule"] = name
		c.add(proxmox.HARules, params)
	}
	if from == to {
		from += " (not enforced)"
	}
	c.change("ha.nodes", from, to)
}

func (c *haComparison) setRule(rule proxmox.HAPlacement, params proxmox.Params) {
	if rule.Disabled {
		params["delete"] = "disable"
	}
	c.set(proxmox.HARules, rule.Name, rule.Digest, params)
}

// apartName is the same for the copies of a spec.
func (c *haComparison) apartName() string {
	spec := c.vm.Spec
	switch {
	case !c.wanted.Apart:
		return ""
	case spec.Partial:
		return apartPrefix + marker.Digest(spec.Fleet, c.vm.Guest.Marker.Pattern)
	default:
		return apartPrefix + marker.Digest(spec.Fleet, spec.Identity.Pattern)
	}
}

// compareApart keeps one rule for the copies of a spec. Proxmox takes no rule for a single VM, so each copy names the
// rule in the comment of its entry, and whichever comes second makes it.
func (c *haComparison) compareApart() {
	if !c.vm.decides("ha.apart") {
		return
	}
	name := c.apartName()
	left := c.leaveApartRules(name)
	named := c.nameApartRule(name)
	joined := name != "" && c.joinApartRule(name)
	switch {
	case !left && !named && !joined:
	case name == "":
		c.change("ha.apart", "true", "")
	default:
		c.change("ha.apart", "", "true")
	}
}

func apartParams(guests []string) proxmox.Params {
	return proxmox.Params{"type": "resource-affinity", "affinity": "negative", "resources": strings.Join(guests, ",")}
}

func (c *haComparison) leaveApartRules(except string) (changes bool) {
	for _, rule := range c.placements {
		if !strings.HasPrefix(rule.Name, apartPrefix) || rule.Name == except || !slices.Contains(rule.Guests, c.id) {
			continue
		}
		changes = true
		if others := sliceutil.Filter(rule.Guests, func(id string) bool { return id != c.id }); len(others) < 2 {
			c.remove(proxmox.HARules, rule.Name)
		} else {
			c.setRule(rule, apartParams(others))
		}
	}
	return changes
}

func (c *haComparison) nameApartRule(name string) (changes bool) {
	isName := func(word string) bool { return strings.HasPrefix(word, apartPrefix) }
	words := strings.Fields(c.entry.Comment)
	if strings.Join(sliceutil.Filter(words, isName), " ") == name {
		return false
	}
	comment := strings.TrimSpace(strings.Join(append(slices.DeleteFunc(words, isName), name), " "))
	params := proxmox.Params{"comment": comment}
	if comment == "" {
		params = proxmox.Params{"delete": "comment"}
	}
	c.set(proxmox.HAResources, c.id, c.entry.Digest, params)
	return true
}

func (c *haComparison) joinApartRule(name string) (changes bool) {
	var members []string
	for _, entry := range c.entries {
		if slices.Contains(strings.Fields(entry.Comment), name) {
			members = append(members, entry.ID)
		}
	}
	slices.Sort(members)
	params := apartParams(members)
	switch rule, exists := c.placement(name); {
	case len(members) < 2, rule.Apart && !rule.Disabled && slices.Contains(rule.Guests, c.id):
		return false
	case exists:
		c.setRule(rule, params)
	default:
		params["rule"] = name
		c.add(proxmox.HARules, params)
	}
	return true
}

// groupName is shared by the VMs that have the same nodes, since Proxmox does not delete a group with its VM.
func (c *haComparison) groupName() string {
	if len(c.wanted.Nodes) == 0 {
		return ""
	}
	return nodesPrefix + strings.Join(c.wanted.Nodes, "_")
}

// compareGroup sees that the group is there. The entry names it afterwards.
func (c *haComparison) compareGroup() {
	name := c.groupName()
	group, exists := c.placement(name)
	params := proxmox.Params{"nodes": strings.Join(c.wanted.Nodes, ","), "restricted": "1"}
	switch {
	case name == "", c.isInForce(group) && c.entry.Group == name:
		return
	case c.isInForce(group):
	case exists:
		c.set(proxmox.HAGroups, name, group.Digest, params)
	default:
		params["group"] = name
		c.add(proxmox.HAGroups, params)
	}
	c.change("ha.nodes", strings.Join(group.Nodes, ","), params["nodes"])
}

// noteLeftGroup is for a plan, which does not know yet whether the other VMs of the group leave too.
func (c *haComparison) noteLeftGroup() {
	leaves := c.vm.decides("ha.nodes") && c.entry.Group != c.groupName()
	if leaves && len(c.Changes) > 0 && strings.HasPrefix(c.entry.Group, nodesPrefix) {
		c.notes = append(c.notes, HAGroupNote(c.entry.Group))
	}
}

// removeUnusedGroup tidies up once all else is done. It is no reason for a plan to have work.
func (c *haComparison) removeUnusedGroup() {
	for _, group := range c.placements {
		isUsed := isGroupUsed(c.entries, group.Name)
		if c.kind == proxmox.HAGroups && strings.HasPrefix(group.Name, nodesPrefix) && !isUsed {
			c.remove(proxmox.HAGroups, group.Name)
		}
	}
}
