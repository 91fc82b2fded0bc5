package model

import "slices"

// HA is a VM's entry in Proxmox's high availability.
type HA struct {
	State                   string   // empty follows the VM's power state
	Nodes                   []string // sorted; none allows all
	MaxRestart, MaxRelocate *int
	Apart                   bool
}

func haFields() []Field {
	entry := func(t *target) *HA { return ensure(&t.HA) }
	return inTable("ha", []Field{
		scalar("state", "HA state", "The state that the HA manager keeps it in.",
			oneOf("started", "stopped", "disabled", "ignored"), func(t *target) *string { return &entry(t).State }).
			describeDefault("as the VM is").onChange(InPlace),
		list("nodes", "HA nodes", "The only nodes that the HA manager may run it on.",
			matching(`[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?`, "the name of a node"),
			func(t *target) *[]string { return &entry(t).Nodes }).
			describeDefault("all").onChange(InPlace),
		scalar("apart", "Keep apart", "Keep the copies of this spec on different nodes. Needs Proxmox VE 9.",
			boolean, func(t *target) *bool { return &entry(t).Apart }).
			describeDefault("false").onChange(InPlace),
		optional("max_restart", "HA restarts", "How often a failed start is tried again on the same node.",
			anyCount, func(t *target) **int { return &entry(t).MaxRestart }).
			describeDefault("1").onChange(InPlace),
		optional("max_relocate", "HA relocations", "How often it is then tried on another node.",
			anyCount, func(t *target) **int { return &entry(t).MaxRelocate }).
			describeDefault("1").onChange(InPlace),
		enableSwitch("enabled", "High availability", "Have Proxmox start it elsewhere if its node fails. Needs Sys.Console.",
			func(t *target) **HA { return &t.HA }).
			shorthand().onChange(InPlace),
	})
}

func (r *resolver) resolveHA() {
	vm := r.vm
	if r.isSwitchedOff("ha") {
		vm.HA = nil
	}
	if vm.HA != nil && vm.Template {
		r.ruleOut("ha", "a template never runs", "remove it", "template")
		vm.HA = nil
	}
	if vm.HA == nil {
		return
	}
	vm.HA.Nodes = slices.Compact(slices.Sorted(slices.Values(vm.HA.Nodes)))
	switch state := vm.HA.State; {
	case vm.Partial && !vm.Written("started"):
	case state == "started" && !vm.Started:
		r.fail("ha.state", "the HA manager would start a VM that has started = false", "remove one of the two")
	case (state == "stopped" || state == "disabled") && vm.Started:
		r.fail("ha.state", "the HA manager would stop a VM that is to be started", "add started = false")
	}
}

func (h *HA) clone() *HA {
	if h == nil {
		return nil
	}
	copied := *h
	copied.Nodes = slices.Clone(h.Nodes)
	copied.MaxRestart = clonePointer(h.MaxRestart)
	copied.MaxRelocate = clonePointer(h.MaxRelocate)
	return &copied
}
