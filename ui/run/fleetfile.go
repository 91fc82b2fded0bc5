package run

import (
	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/ui/fleetfile"
	"pvefleet/ui/kit"
)

// existingVMs are those of the run that are on their hosts. A VM in conflict only has the same name as one of them.
func (r *results) existingVMs() (vms []inventory.VM) {
	for i := range r.Outcomes {
		outcome := &r.Outcomes[i]
		if outcome.Ours && outcome.Status != "" && outcome.Action != plan.Conflict {
			vms = append(vms, outcome.VM)
		}
	}
	return vms
}

func (s *Screen) saveFleetKey() kit.Binding {
	vms := s.results.existingVMs()
	save := func() tea.Cmd { return fleetfile.SaveSpec(s.env, s.options.Unsaved, vms) }
	return kit.Bind("E", "save as fleet", "Export the form's spec to a fleet file, and adopt these VMs", save).
		Unless(s.options.Unsaved == nil, "These VMs were not just made from the form").
		Unless(len(vms) == 0, "No VM was made")
}

func (s *Screen) writeEditsKey() kit.Binding {
	write := func() tea.Cmd { return fleetfile.WriteEdits(s.env, s.options.Edits) }
	return kit.Bind("W", "write to file", "Write the change into the VM's fleet file", write).
		Unless(len(s.options.Edits) == 0, "No VM of a fleet was edited").
		Unless(s.results.Failed(), "The change was not made in full")
}
