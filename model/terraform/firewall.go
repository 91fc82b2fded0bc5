package terraform

import (
	"cmp"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/terraform/block"
	"pvefleet/model/tree"
)

// firewall is what the resources firewall_options and firewall_rules say of one VM.
type firewall struct {
	enabled             bool
	isUnknownOrSecret   bool   // one of its options is
	policyIn, policyOut string // in lower case
	dhcp                string // true, false, or empty where it is not given
	rules               []firewallRule
}

// firewallRule is a rule in Proxmox's terms, or the use of a security group.
type firewallRule struct {
	at                          model.Position
	group                       string
	direction, action           string // in lower case
	macro, protocol, iface      string
	source, sourcePort          string
	destination, port           string
	icmpType                    string
	log, comment                string
	disabled, isUnknownOrSecret bool
}

// convertFirewall reads the resources that give this VM a firewall.
func (vm *vmResource) convertFirewall() {
	var wall firewall
	var wallParts []block.Instance
	for _, options := range vm.attached("firewall_options", "") {
		body := withDefaults(options.Body, options.Recorded, "enabled=false input_policy=DROP output_policy=ACCEPT")
		wall.enabled = body.Get("enabled").Text == "true"
		wall.policyIn = strings.ToLower(body.Get("input_policy").Text)
		wall.policyOut = strings.ToLower(body.Get("output_policy").Text)
		wall.isUnknownOrSecret = !isUsable(body.Without("vm_id", "node_name"))
		wall.dhcp = publicText(body.Get("dhcp"))
		wallParts = append(wallParts, options)
	}
	for _, rules := range vm.attached("firewall_rules", "") {
		list := rules.Body.Get("rule")
		if !list.Known() {
			list.Items = []block.Value{list}
		}
		for _, rule := range list.Items {
			wall.rules = append(wall.rules, readRule(rule))
		}
		wallParts = append(wallParts, rules)
	}
	if len(wallParts) > 0 {
		vm.setFirewall(wall, wallParts)
	}
}

func readRule(given block.Value) firewallRule {
	text := func(name string) string { return publicText(given.Get(name)) }
	rule := firewallRule{
		at: given.At, group: text("security_group"), direction: strings.ToLower(text("type")),
		action: strings.ToLower(text("action")), macro: text("macro"), protocol: text("proto"), iface: text("iface"),
		source: text("source"), sourcePort: text("sport"), destination: text("dest"), port: text("dport"),
		icmpType: text("icmp_type"), log: text("log"), comment: text("comment"), disabled: text("enabled") == "false",
	}
	rule.isUnknownOrSecret = !isUsable(given)
	return rule
}

// setFirewall writes all of a firewall or none of it, since part of one would let other traffic through.
func (vm *vmResource) setFirewall(wall firewall, from []block.Instance) {
	for _, resource := range from {
		vm.parts = append(vm.parts, resource.Address)
	}
	at := from[0].Body.At
	table, obstacle := wall.table(at)
	if obstacle != "" {
		vm.skip(at, vm.label, "its firewall is left out, because "+obstacle, keptOnHost)
		return
	}
	vm.spec = tree.With(vm.spec, "firewall", table)
	if nic, ok := tree.Get(vm.spec, "network"); ok && !vm.instance.Body.Get("network_device").Empty() {
		vm.spec = tree.With(vm.spec, "network", withFirewallFlag(nic))
	}
	if nics, ok := tree.Get(vm.spec, "extra_networks"); ok {
		nics.Items = sliceutil.Map(nics.Items, withFirewallFlag)
		vm.spec = tree.With(vm.spec, "extra_networks", nics)
	}
}

// withFirewallFlag writes the provider's default, since the key firewall covers each NIC that does not say otherwise.
func withFirewallFlag(nic model.Value) model.Value {
	if _, written := tree.Get(nic, "firewall"); written {
		return nic
	}
	return tree.With(nic, "firewall", textAt("false", nic.At))
}

// table returns the value of the key firewall, or why there can be none.
func (wall firewall) table(at model.Position) (table model.Value, obstacle string) {
	if wall.isUnknownOrSecret {
		return table, "its options are not known without running Terraform"
	}
	if !wall.enabled {
		return table, "no firewall_options turn it on, and the key firewall would"
	}
	groups, rules := listAt(at), listAt(at)
	for _, rule := range wall.rules {
		row, fits := rule.row()
		switch {
		case rule.isUnknownOrSecret:
			return table, "a rule is not known without running Terraform"
		case !fits:
			return table, "a rule has settings that firewall.rules lacks"
		case rule.group == "":
			rules.Items = append(rules.Items, row)
		case len(rules.Items) > 0:
			return table, "a security group comes after a rule"
		default:
			groups.Items = append(groups.Items, textAt(rule.group, rule.at))
		}
	}
	table = tableAt(at, "policy_in", wall.policyIn, "policy_out", wall.policyOut)
	if wall.dhcp != "" {
		table = tree.With(table, "dhcp", tree.Bool(wall.dhcp == "true"))
	}
	if len(groups.Items) > 0 {
		table = tree.With(table, "groups", groups)
	}
	if len(rules.Items) > 0 {
		table = tree.With(table, "rules", rules)
	}
	if _, problems := model.NewLayer("", tree.With(tableAt(at), "firewall", table)); len(problems) > 0 {
		return table, "of " + problems[0].Key + ": " + problems[0].Cause
	}
	return table, ""
}

// row returns the rule as an entry of firewall.rules, and whether that says all of it.
func (r firewallRule) row() (row model.Value, fits bool) {
	if r.group != "" {
		return row, r.iface == "" && !r.disabled
	}
	service := cmp.Or(r.macro, r.protocol, "all")
	if r.port != "" {
		service = r.port + "/" + r.protocol
	}
	verdict := strings.Replace(r.action, "accept", "allow", 1)
	row = tableAt(r.at, verdict, service, "direction", strings.TrimPrefix(r.direction, "in"),
		"from", r.source, "to", r.destination, "source_port", r.sourcePort, "interface", r.iface,
		"log", strings.TrimPrefix(r.log, "nolog"), "comment", r.comment)
	if r.disabled {
		row = tree.With(row, "enabled", tree.Bool(false))
	}
	return row, r.icmpType == "" && (r.macro == "" || r.protocol+r.port+r.sourcePort == "")
}
