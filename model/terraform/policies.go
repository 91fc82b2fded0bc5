package terraform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/terraform/block"
)

// firewall is what the resources firewall_options and firewall_rules say of one VM.
type firewall struct {
	enabled             bool
	policyIn, policyOut string // in lower case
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
	log, comment                string
	disabled, isUnknownOrSecret bool
}

// ha is what a haresource, or Telmate's hastate, says of one VM.
type ha struct {
	state, group            string
	maxRestart, maxRelocate string
}

// convertPolicies finds the resources that hang on this VM: its firewall, its HA entry and its pool.
func (vm *vmResource) convertPolicies() {
	var wall firewall
	var wallParts []block.Instance
	for _, options := range vm.attached("firewall_options", "vm_id", "") {
		body := withDefaults(options.Body, options.Recorded, "enabled=false input_policy=DROP output_policy=ACCEPT")
		wall.enabled = body.Get("enabled").Text == "true"
		wall.policyIn = strings.ToLower(body.Get("input_policy").Text)
		wall.policyOut = strings.ToLower(body.Get("output_policy").Text)
		wallParts = append(wallParts, options)
	}
	for _, rules := range vm.attached("firewall_rules", "vm_id", "") {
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
	for _, entry := range vm.attached("haresource", "resource_id", "vm:") {
		text := func(name string) string { return publicText(entry.Body.Get(name)) }
		vm.setHA(ha{text("state"), text("group"), text("max_restart"), text("max_relocate")}, entry)
	}
	for _, membership := range vm.attached("pool_membership", "vm_id", "") {
		if pool, ok := vm.literal(membership.Label()+".pool_id", membership.Body.Get("pool_id")); ok {
			vm.set("pool", pool.Text, pool.At)
			vm.parts = append(vm.parts, membership.Address)
		}
	}
}

// attached lists the resources of a type in which an attribute has this VM's id, after a prefix.
func (vm *vmResource) attached(resourceType, attribute, prefix string) (found []block.Instance) {
	id := vm.instance.Body.Get("vm_id").Text
	if id == "" {
		id = vm.instance.Recorded.Get("vm_id").Text
	}
	for _, other := range vm.all.byType[resourceType] {
		value := other.Body.Get(attribute)
		hasID := id != "" && value.Text == prefix+id && other.Provider.Name == vm.instance.Provider.Name
		if hasID || slices.Contains(value.Needs, vm.instance.Address) {
			found = append(found, other)
		}
	}
	return found
}

func publicText(value block.Value) string {
	if !value.Usable() {
		return ""
	}
	return value.Text
}

func readRule(given block.Value) firewallRule {
	text := func(name string) string { return publicText(given.Get(name)) }
	rule := firewallRule{
		at: given.At, group: text("security_group"), direction: strings.ToLower(text("type")),
		action: strings.ToLower(text("action")), macro: text("macro"), protocol: text("proto"), iface: text("iface"),
		source: text("source"), sourcePort: text("sport"), destination: text("dest"), port: text("dport"),
		log: text("log"), comment: text("comment"), disabled: text("enabled") == "false",
	}
	given.Map("", func(_ string, leaf block.Value) block.Value {
		rule.isUnknownOrSecret = rule.isUnknownOrSecret || !leaf.Usable()
		return leaf
	})
	return rule
}

func (vm *vmResource) takeTelmateHA() {
	state, group := vm.take("hastate"), vm.take("hagroup")
	if !state.Empty() {
		entry := vm.instance
		entry.Body.At = state.At
		vm.setHA(ha{state: publicText(state), group: publicText(group)}, entry)
	}
}

const keptOnHost = "the VM keeps this, but a new one would lack it"

func (vm *vmResource) setFirewall(wall firewall, from []block.Instance) {
	for _, resource := range from {
		vm.parts = append(vm.parts, resource.Address)
	}
	cause := fmt.Sprintf("its firewall is left out (rules: %d), because a fleet file has no keys for it", len(wall.rules))
	vm.skip(from[0].Body.At, vm.label, cause, keptOnHost)
}

func (vm *vmResource) setHA(entry ha, from block.Instance) {
	if from.Address != vm.instance.Address {
		vm.parts = append(vm.parts, from.Address)
	}
	cause := "its HA entry (" + cmp.Or(entry.state, "started") + ") is left out, because a fleet file has no key for it"
	vm.skip(from.Body.At, vm.label, cause, keptOnHost)
}
