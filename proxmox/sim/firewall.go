package sim

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/proxmox/sim/param"
)

// firewallMacros are a few of those that Proxmox has.
var firewallMacros = []string{"DNS", "HTTP", "HTTPS", "MySQL", "NTP", "Ping", "PostgreSQL", "SSH", "Web"}

func firewallRoutes() []*route {
	digest := param.Rules{"digest": param.Text.MaxLen(64)}
	enable := param.Integer.AtLeast(0)
	rule := param.Rules{
		"type":      param.OneOf("in out forward group").Mandatory(),
		"action":    param.Matching(`[A-Za-z][A-Za-z0-9_-]+`).MaxLen(20).Mandatory(),
		"enable":    enable,
		"macro":     param.Text.MaxLen(128),
		"source":    param.Text.MaxLen(512),
		"dest":      param.Text.MaxLen(512),
		"proto":     param.Text,
		"icmp-type": param.Text,
		"sport":     param.Text,
		"dport":     param.Text,
		"iface":     param.Text,
		"log":       param.OneOf("emerg alert crit err warning notice info debug nolog"),
		"comment":   param.Text,
	}
	policy := param.OneOf("ACCEPT REJECT DROP")
	options := digest.Plus(param.Rules{
		"enable": param.Boolean, "dhcp": param.Boolean, "policy_in": policy, "policy_out": policy, "delete": param.Text,
		"ipfilter": param.Boolean, "macfilter": param.Boolean, "ndp": param.Boolean, "radv": param.Boolean,
	})
	const rules = atVM + "/firewall/rules"
	const change = "VM.Config.Network"
	return []*route{
		newRoute("GET "+rules, (*call).listFirewallRules).requires(onVM, "VM.Audit"),
		newRoute("POST "+rules, (*call).createFirewallRule).requires(onVM, change).withParams(rule),
		newRoute("PUT "+rules+"/{pos}", (*call).updateFirewallRule).requires(onVM, change).
			withParams(digest.Plus(param.Rules{"enable": enable, "moveto": param.Integer.AtLeast(0)})),
		newRoute("DELETE "+rules+"/{pos}", (*call).deleteFirewallRule).requires(onVM, change).withParams(digest),
		newRoute("GET "+atVM+"/firewall/options", (*call).readFirewallOptions).requires(onVM, "VM.Audit"),
		newRoute("PUT "+atVM+"/firewall/options", (*call).setFirewallOptions).requires(onVM, change).withParams(options),
		newRoute("GET /cluster/firewall/options", (*call).readDatacenterFirewall).requires("/", "Sys.Audit"),
		newRoute("GET /cluster/firewall/groups", func(c *call) (any, error) {
			return namedRows("group", c.host.securityGroups), nil
		}),
		newRoute("GET /cluster/firewall/macros", func(*call) (any, error) { return namedRows("macro", firewallMacros), nil }),
	}
}

func namedRows(key string, names []string) []object {
	rows := []object{}
	for _, name := range names {
		rows = append(rows, object{key: name})
	}
	return rows
}

// checkDigest refuses a write that was worked out from an older state.
func (c *call) checkDigest(sections ...settings) error {
	if given := c.params["digest"]; given != "" && given != digestOf(sections...) {
		return errStaleDigest
	}
	return nil
}

// updated returns the settings with a call's parameters set, and without those that it deletes.
func (c *call) updated(old settings) settings {
	changed := settings{}
	maps.Copy(changed, old)
	maps.Copy(changed, c.params)
	for _, name := range append(param.List(c.params["delete"]), "delete", "digest") {
		delete(changed, name)
	}
	return changed
}

// asRow is the reply for some settings. Proxmox sends whole numbers as numbers.
func asRow(values settings, digest string) object {
	row := object{"digest": digest}
	for key, value := range values {
		row[key] = value
		if number, err := strconv.Atoi(value); err == nil && slices.Contains(numericSettings, key) {
			row[key] = number
		}
	}
	return row
}

var numericSettings = []string{"enable", "dhcp", "max_restart", "max_relocate", "strict", "restricted", "disable"}

func (c *call) listFirewallRules() (any, error) {
	rows := []object{}
	rules := c.host.firewallRules[c.vmid()]
	digest := digestOf(rules...)
	for position, rule := range rules {
		row := asRow(rule, digest)
		row["pos"] = position
		row["enable"] = boolToInt(numberOr(rule["enable"], 0) > 0)
		rows = append(rows, row)
	}
	return rows, nil
}

// createFirewallRule puts the new rule first, and leaves it disabled unless the call says otherwise.
func (c *call) createFirewallRule() (any, error) {
	rule := c.updated(nil)
	if comment := rule["comment"]; strings.HasSuffix(comment, "\x85") || strings.HasSuffix(comment, "\xa0") {
		rule["comment"] = strings.ToValidUTF8(comment[:len(comment)-1], "\uFFFD") // Proxmox takes the byte for a space
	}
	isVerdict := slices.Contains([]string{"ACCEPT", "DROP", "REJECT"}, rule["action"])
	macro := slices.IndexFunc(firewallMacros, func(name string) bool { return strings.EqualFold(name, rule["macro"]) })
	switch {
	case rule["type"] != "group" && !isVerdict:
		return nil, badParameter("action", "unknown action '%s'", rule["action"])
	case rule["dport"] != "" && rule["proto"] == "":
		return nil, badParameter("proto", "missing property - 'dport' requires this property")
	case macro >= 0:
		rule["macro"] = firewallMacros[macro]
	case rule["macro"] != "":
		return nil, badParameter("macro", "unknown macro '%s'", rule["macro"])
	}
	c.host.firewallRules[c.vmid()] = slices.Insert(c.host.firewallRules[c.vmid()], 0, rule)
	return nil, nil
}

// firewallRule returns a copy of the VM's rules, and the position in the call's path.
func (c *call) firewallRule() (rules []settings, position int, err error) {
	rules = slices.Clone(c.host.firewallRules[c.vmid()])
	position = c.number("pos", 0)
	err = c.checkDigest(rules...)
	if err == nil && position >= len(rules) {
		err = refuse("no rule at position %d", position)
	}
	return rules, position, err
}

func (c *call) updateFirewallRule() (any, error) {
	rules, position, err := c.firewallRule()
	if err != nil {
		return nil, err
	}
	rule := rules[position]
	switch target := min(c.number("moveto", position), len(rules)); {
	case target > position:
		rules = slices.Delete(slices.Insert(rules, target, rule), position, position+1)
	case target < position:
		rules = slices.Insert(slices.Delete(rules, position, position+1), target, rule)
	default:
		rules[position] = c.updated(rule)
		delete(rules[position], "moveto")
	}
	c.host.firewallRules[c.vmid()] = rules
	return nil, nil
}

func (c *call) deleteFirewallRule() (any, error) {
	rules, position, err := c.firewallRule()
	if err == nil {
		c.host.firewallRules[c.vmid()] = slices.Delete(rules, position, position+1)
	}
	return nil, err
}

func (c *call) readFirewallOptions() (any, error) {
	options := c.host.firewallOptions[c.vmid()]
	return asRow(options, digestOf(options)), nil
}

func (c *call) setFirewallOptions() (any, error) {
	options := c.host.firewallOptions[c.vmid()]
	err := c.checkDigest(options)
	if err == nil {
		c.host.firewallOptions[c.vmid()] = c.updated(options)
	}
	return nil, err
}

// readDatacenterFirewall answers as a new installation does, whose firewall is off.
func (c *call) readDatacenterFirewall() (any, error) { return asRow(nil, digestOf()), nil }

// AddSecurityGroup gives the datacenter a security group.
func (h *Host) AddSecurityGroup(name string) {
	h.lock()
	defer h.unlock()
	h.securityGroups = append(h.securityGroups, name)
}

// attachmentsOf describes what hangs on a VM outside its config.
func (h *Host) attachmentsOf(vmid int) (lines []string) {
	add := func(kind string, values settings) {
		for _, key := range values.keys() {
			kind += " " + key + "=" + values[key]
		}
		if len(values) > 0 {
			lines = append(lines, kind)
		}
	}
	add("firewall", h.firewallOptions[vmid])
	for _, rule := range h.firewallRules[vmid] {
		add("rule", rule)
	}
	entry := h.guests[vmid].haEntry()
	add("ha", entry)
	for _, rule := range h.sortedHAPlacements() {
		if slices.Contains(param.List(rule["resources"]), entry["sid"]) {
			add("ha", rule)
		}
	}
	for _, job := range h.backupJobs {
		if slices.Contains(job.vmids, vmid) {
			add("backup", settings{"job": job.id})
		}
	}
	return lines
}
