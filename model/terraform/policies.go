package terraform

import (
	"cmp"
	"slices"

	"pvefleet/model/terraform/block"
)

// convertPolicies finds the resources that hang on this VM: its firewall, its HA entry and its pool.
func (vm *vmResource) convertPolicies() {
	vm.convertFirewall()
	for _, entry := range vm.attached("haresource", "vm:") {
		text := func(name string) string { return publicText(entry.Body.Get(name)) }
		vm.setHA(ha{text("state"), text("group"), text("max_restart"), text("max_relocate")}, entry)
		vm.convertHARules(entry)
	}
	for _, membership := range vm.attached("pool_membership", "") {
		if pool, ok := vm.literal(membership.Label()+".pool_id", membership.Body.Get("pool_id")); ok {
			vm.set("pool", pool.Text, pool.At)
			vm.parts = append(vm.parts, membership.Address)
		}
	}
}

// attached lists the resources of a type that have this VM's id, after a prefix.
func (vm *vmResource) attached(resourceType, prefix string) []block.Instance {
	found := vm.all.referringTo(resourceType, vm.instance.Address)
	id := cmp.Or(vm.instance.Body.Get("vm_id").Text, vm.instance.Recorded.Get("vm_id").Text)
	if id == "" {
		return found
	}
	return slices.Concat(found, vm.all.withID(resourceType, prefix+id, vm.instance.Provider))
}

// isUsable reports whether all parts of a value are known, and none is a secret.
func isUsable(value block.Value) bool {
	usable := true
	value.Map("", func(_ string, leaf block.Value) block.Value {
		usable = usable && leaf.Usable()
		return leaf
	})
	return usable
}

func publicText(value block.Value) string {
	if !value.Usable() {
		return ""
	}
	return value.Text
}
