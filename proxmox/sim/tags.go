package sim

import (
	"maps"
	"slices"

	"pvefleet/proxmox/sim/param"
)

// TagAccess is the datacenter's rule for callers without Sys.Modify on /. The zero value allows every tag.
type TagAccess struct {
	UserAllow  string   // none, list, existing, or free (the default)
	AllowList  []string // for list and existing
	Registered []string // these always need Sys.Modify
}

func (a TagAccess) free() bool { return a.UserAllow == "" || a.UserAllow == "free" }

// SetTagAccess sets the datacenter's user-tag-access and registered-tags.
func (h *Host) SetTagAccess(rule TagAccess) {
	h.lock()
	defer h.unlock()
	h.tagAccess = rule
}

// readOptions shows the rules themselves only to a caller with Sys.Audit on /.
func (c *call) readOptions() (any, error) {
	options := object{"allowed-tags": c.allowedTags()}
	if !c.can("/", "Sys.Audit") {
		return options, nil
	}
	c.host.datacenter.addTo(options)
	rule := c.host.tagAccess
	userAccess := object{}.with("user-allow", rule.UserAllow)
	if len(rule.AllowList) > 0 {
		userAccess["user-allow-list"] = rule.AllowList
	}
	if len(userAccess) > 0 {
		options["user-tag-access"] = userAccess
	}
	if len(rule.Registered) > 0 {
		options["registered-tags"] = rule.Registered
	}
	return options, nil
}

// allowedTags lists, sorted, the known tags that the caller may set.
func (c *call) allowedTags() []string {
	rule := c.host.tagAccess
	privileged := c.can("/", "Sys.Modify")
	tags := []string{}
	if privileged || rule.UserAllow != "none" {
		tags = append(tags, rule.AllowList...)
	}
	if privileged || rule.free() || rule.UserAllow == "existing" {
		for vmid, g := range c.host.guests {
			if privileged || c.can(vmPath(vmid), "VM.Audit") {
				tags = append(tags, param.List(g.config["tags"])...)
			}
		}
	}
	if privileged {
		tags = append(tags, rule.Registered...)
	} else {
		tags = slices.DeleteFunc(tags, func(tag string) bool { return slices.Contains(rule.Registered, tag) })
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// needTagChange checks the right to every tag that is added or removed. A grant on the VM's
// future pool does not count.
func (c *call) needTagChange(vmid int, before, after string) error {
	if err := c.need(vmPath(vmid), "VM.Config.Options"); err != nil {
		return err
	}
	if c.can("/", "Sys.Modify") {
		return nil
	}
	change := map[string]int{}
	for _, tag := range param.List(before) {
		change[tag]--
	}
	for _, tag := range param.List(after) {
		change[tag]++
	}
	rule := c.host.tagAccess
	for _, tag := range slices.Sorted(maps.Keys(change)) {
		if change[tag] == 0 {
			continue
		}
		if slices.Contains(rule.Registered, tag) || !rule.free() && !slices.Contains(c.allowedTags(), tag) {
			return forbidden("/, Sys.Modify for modifying tag '" + tag + "'")
		}
	}
	return nil
}

// tagsBeforeCreate is what Proxmox takes for a new VM's old tags: it passes an empty Perl hash where a
// text belongs. Unless tags are free, that "tag" is never allowed, and so a create with any tags fails.
const tagsBeforeCreate = "HASH(0x5a5d3c1e8f20)"
