package terraform

import (
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/terraform/block"
	"pvefleet/model/tree"
)

// ha is what a haresource, or Telmate's hastate, says of one VM.
type ha struct {
	state, group            string
	maxRestart, maxRelocate string
}

func (vm *vmResource) takeTelmateHA() {
	state, group := vm.take("hastate"), vm.take("hagroup")
	if !state.Empty() {
		entry := vm.instance
		entry.Body.At = state.At
		vm.setHA(ha{state: publicText(state), group: publicText(group)}, entry)
	}
}

func (vm *vmResource) setHA(entry ha, from block.Instance) {
	if from.Address != vm.instance.Address {
		vm.parts = append(vm.parts, from.Address)
	}
	at := from.Body.At
	table := tableAt(at, "max_restart", entry.maxRestart, "max_relocate", entry.maxRelocate)
	if entry.state == "ignored" || entry.state == "disabled" { // the other states follow started
		table = tree.With(table, "state", textAt(entry.state, at))
	}
	if entry.state == "stopped" || entry.state == "disabled" {
		vm.spec = tree.With(vm.spec, "started", tree.Bool(false))
	}
	if len(table.Members) == 0 {
		table = tree.Bool(true)
	}
	vm.spec = tree.With(vm.spec, "ha", table)
	if entry.group != "" {
		vm.skip(at, vm.label, "its HA group "+entry.group+" is left out", "write its nodes as ha.nodes")
	}
}

// apartRule is a harule that keeps VMs on different nodes.
type apartRule struct {
	at    model.Position
	label string
	size  int // how many guests it names
}

// convertHARules finds the rules that name this VM, by its id or through its HA entry.
func (vm *vmResource) convertHARules(entry block.Instance) {
	rules := slices.Concat(vm.attached("harule", "vm:"), vm.all.referringTo("harule", entry.Address))
	for _, rule := range rules {
		if slices.Contains(vm.parts, rule.Address) {
			continue
		}
		vm.parts = append(vm.parts, rule.Address)
		body := rule.Body
		switch obstacle := haRuleObstacle(body); {
		case obstacle != "":
			vm.skip(body.At, rule.Label(), "left out, because "+obstacle, keptOnHost)
		case body.Get("type").Text == "node-affinity":
			vm.setHANodes(rule)
		default:
			vm.apartRules = append(vm.apartRules, vm.all.apartRule(rule))
		}
	}
}

// haRuleObstacle says why the key ha cannot hold a rule, if it cannot.
func haRuleObstacle(rule block.Value) string {
	byNodes := rule.Get("type").Text == "node-affinity"
	switch {
	case !isUsable(rule.Without("resources", "comment", "rule")):
		return "the rule is not known without running Terraform"
	case rule.Get("disable").Text == "true":
		return "the rule is disabled"
	case byNodes && rule.Get("strict").Text != "true":
		return "the rule only prefers its nodes, and ha.nodes allows no others"
	case !byNodes && rule.Get("affinity").Text != "negative":
		return "no key keeps VMs together"
	}
	return ""
}

func (vm *vmResource) setHANodes(rule block.Instance) {
	given := rule.Body.Get("nodes")
	nodes := listAt(given.At)
	var priorities []string
	for _, node := range given.Members {
		nodes.Items = append(nodes.Items, textAt(node.Key, given.At))
		priorities = sliceutil.AppendUnique(priorities, node.Value.Text)
	}
	vm.spec = withHAKey(vm.spec, "nodes", nodes)
	if len(priorities) > 1 {
		vm.skip(given.At, rule.Label(), "the priorities of its nodes are left out, because ha.nodes has none", keptOnHost)
	}
}

// withHAKey turns `ha = true` into a table where needed.
func withHAKey(spec model.Value, key string, value model.Value) model.Value {
	table, _ := tree.Get(spec, "ha")
	if table.Kind != model.KindTable {
		table = tableAt(value.At)
	}
	return tree.With(spec, "ha", tree.With(table, key, value))
}

func (all *resources) apartRule(rule block.Instance) *apartRule {
	if all.apartRules[rule.Address] == nil {
		size := len(rule.Body.Get("resources").Items)
		all.apartRules[rule.Address] = &apartRule{at: rule.Body.At, label: rule.Label(), size: size}
	}
	return all.apartRules[rule.Address]
}

// keepApart writes ha.apart for each rule whose VMs are exactly the copies of one spec of the folded fleet, since
// that is all that the key can say. It reports whether it has changed a machine.
func (im *importer) keepApart(machines []machine, folded []*model.DesiredVM) (changed bool) {
	patterns := map[string]string{}
	copies := map[string]int{}
	for _, desired := range folded {
		patterns[desired.Name] = desired.Identity.Pattern
		copies[desired.Identity.Pattern]++
	}
	inSpec := map[*apartRule]map[string]int{} // how many of a rule's VMs each pattern has
	for _, m := range machines {
		for _, rule := range m.apartRules {
			if inSpec[rule] == nil {
				inSpec[rule] = map[string]int{}
			}
			inSpec[rule][patterns[m.name()]]++
		}
	}
	for i, m := range machines {
		pattern := patterns[m.name()]
		for _, rule := range m.apartRules {
			if inSpec[rule][pattern] != rule.size || copies[pattern] != rule.size {
				im.skip(rule.at, rule.label, "left out, because its VMs are not the copies of one spec, as ha.apart needs",
					keptOnHost)
				continue
			}
			machines[i].spec = withHAKey(machines[i].spec, "apart", tree.Bool(true))
			changed = true
		}
	}
	return changed
}
