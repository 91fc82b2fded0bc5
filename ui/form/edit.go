package form

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// editKeys are the first page of a VM that exists: what people change most.
var editKeys = []string{"cpu.cores", "memory.size", "disk.size", "network.ipv4", "network.gateway4",
	"cloud_init.dns_servers", model.SSHKeysKey, model.PasswordKey, keyTags, "description"}

const (
	keyTags      = "tags"
	keyBackupJob = "backup_job"
	currentValue = "now"
)

// removableValues start in the entry, so that they can be deleted. Each has the text that stands for no value.
var removableValues = map[string]string{keyTags: emptyList, keyBackupJob: ""}

// editsVMs reports whether the form changes VMs that exist.
func (s *Screen) editsVMs() bool { return len(s.start.Edit) > 0 }

// newEditDocument has the VM's current values as the fleet's defaults, so that its entry holds only what is changed.
func newEditDocument(current model.Layer) *document {
	var changes model.Layer
	for key := range removableValues {
		text, _ := current.Text(key)
		changes, _ = changes.With(key, text, formPosition(""))
		current = current.Without(key)
	}
	fleet := &model.Fleet{Defaults: current, Entries: []model.Entry{{Layer: changes}}, Partial: true}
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
	layer := s.doc.layer()
	for key, none := range removableValues {
		current, _ := s.start.Layer.Text(key)
		switch s.doc.text(key) {
		case current:
			layer = layer.Without(key)
		case "":
			layer, _ = layer.WithSettings([]string{key + "=" + none}, formPosition(""))
		}
	}
	return layer
}

func (s *Screen) editRequest() plan.Request {
	edit := &plan.Edit{At: formPosition(""), AddsKeys: s.doc.text(model.SSHKeysKey) != "" && !s.replacesKeys()}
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

// replacesKeys reports whether the keys in the form take the place of the VM's own. Otherwise they are added.
func (s *Screen) replacesKeys() bool {
	return s.editsVMs() && (s.doc.replacesKeys || s.doc.text(model.SSHKeysKey) == emptyList)
}

const keysReplaced = "The keys that pvefleet gave it before stop working."

// keysEffect says what becomes of the VM's own keys. It is empty for a new VM.
func (s *Screen) keysEffect() string {
	switch {
	case !s.editsVMs():
		return ""
	case s.doc.replacesKeys:
		return keysReplaced
	default:
		return "The keys that it has now stay."
	}
}

func (s *Screen) offerToReplaceKeys(m *menu) {
	if s.doc.replacesKeys {
		m.add("Keep its keys", "only add those chosen here", func() tea.Cmd {
			s.doc.replacesKeys = false
			return nil
		})
		return
	}
	m.add("Replace its keys…", "its present keys stop working", func() tea.Cmd {
		return s.askForKey("Replace its keys", keysReplaced, func(text string) tea.Cmd {
			cmd := s.set(model.SSHKeysKey, text)
			s.doc.replacesKeys = true
			return cmd
		})
	})
}

// isUnreadableFromVM reports whether the form changes a VM whose value of a key cannot be read.
// The config's value is then not shown, since the VM may have another.
func (s *Screen) isUnreadableFromVM(key string) bool {
	_, isKnown := s.start.Layer.Text(key)
	return s.editsVMs() && !isKnown && (key == model.SSHKeysKey || key == model.PasswordKey)
}

// layerName is how the form calls the layer that a key inherits from.
func (s *Screen) layerName(key string, origin model.Origin) string {
	if _, isKnown := s.start.Layer.Text(key); s.editsVMs() && isKnown {
		return currentValue
	}
	return origin.Layer
}

// unlessEditing is for the keys that have no meaning for a VM that exists.
func (s *Screen) unlessEditing(binding kit.Binding) kit.Binding {
	return binding.Unless(s.editsVMs(), "This form changes a VM that exists")
}
