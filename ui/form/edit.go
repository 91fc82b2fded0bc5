package form

import (
	"slices"

	"pvefleet/model"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// editKeys are the first page of a VM that exists: what people change most.
var editKeys = []string{"cpu.cores", "memory.size", "disk.size", "network.ipv4", "network.gateway4",
	"cloud_init.dns_servers", keySSHKeys, keyPassword, keyTags, "description"}

const (
	keyTags      = "tags"
	currentValue = "now"
)

// editsVMs reports whether the form changes VMs that exist.
func (s *Screen) editsVMs() bool { return len(s.start.Edit) > 0 }

// newEditDocument has the VM's current values as the fleet's defaults, so that its entry holds only what is changed.
// The tags are in the entry, since a list that layers add to could not lose an item otherwise.
func newEditDocument(current model.Layer) *document {
	tags, _ := current.Text(keyTags)
	changes, _ := model.Layer{}.With(keyTags, tags, formPosition(""))
	fleet := &model.Fleet{Defaults: current.Without(keyTags), Entries: []model.Entry{{Layer: changes}}, Partial: true}
	return openDocument(fleet, 0, nil)
}

// config is what the draft is resolved against. Its defaults for new VMs do not apply to one that exists.
func (s *Screen) config() *model.Config {
	if s.editsVMs() {
		return plan.WithFirstBootDefaults(s.env.Config)
	}
	return s.env.Config
}

func (s *Screen) firstPageKeys() []string {
	if s.editsVMs() {
		return editKeys
	}
	return slices.Concat(basicKeys, s.doc.pinned)
}

// changes is what the user has set.
func (s *Screen) changes() model.Layer {
	if tags, _ := s.start.Layer.Text(keyTags); s.doc.text(keyTags) == tags {
		return s.doc.layer().Without(keyTags)
	}
	if s.doc.text(keyTags) == "" {
		none, _ := s.doc.layer().With(keyTags, emptyList, formPosition(""))
		return none
	}
	return s.doc.layer()
}

func (s *Screen) editRequest() plan.Request {
	edit := &plan.Edit{At: formPosition("")}
	for _, vm := range s.start.Edit {
		edit.Selection.Names = append(edit.Selection.Names, vm.Selector())
	}
	return plan.Request{Edit: edit, Options: model.Options{Overrides: s.changes()}}
}

func (s *Screen) editSummary() string {
	t, vms := s.env.Theme, s.start.Edit
	switch {
	case len(vms) > 1:
		return t.Strong.Paint(wording.Count(len(vms), "VM")+" get what you type. ") +
			t.Muted.Paint("The values shown are those of "+vms[0].Name)
	case s.changes().Empty():
		return t.Muted.Paint("Type over what you want to change; the rest stays as it is")
	default:
		return t.Strong.Paint(vms[0].Name+": ") + t.Muted.Paint(s.sizeSummary())
	}
}

// unlessEditing is for the keys that have no meaning for a VM that exists.
func (s *Screen) unlessEditing(binding kit.Binding) kit.Binding {
	return binding.Unless(s.editsVMs(), "This form changes a VM that exists")
}
