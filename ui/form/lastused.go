package form

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox/setup/sshkeys"
	"pvefleet/ui/nav"
)

// Only the listed keys are remembered, because a command, an address or a device that came back unseen would do harm.
var (
	rememberedAnywhere = []string{"image", "cpu.cores", "memory.size", "disk.size", "cloud_init.user", model.SSHKeysKey}
	rememberedForHosts = []string{keyHosts, "disk.storage", "network.bridge", "network.vlan"}
)

func (s *Screen) lastUsedPath() string { return filepath.Join(s.env.StateDir, "last-form.toml") }

// saveLastUsed keeps the usual choices of a new VM for the next one.
func (s *Screen) saveLastUsed() tea.Cmd {
	if s.env.Demo || s.doc.fleet.Path != "" {
		return nil
	}
	var layer model.Layer
	for _, key := range slices.Concat(rememberedAnywhere, rememberedForHosts) {
		if s.doc.autofilled[key] != ownKeysNote { // Own keys are found afresh, because the agent's keys change.
			layer, _ = layer.With(key, s.doc.text(key), formPosition(""))
		}
	}
	path := s.lastUsedPath()
	return func() tea.Msg {
		// The form works as well without it, so a failure is not reported.
		if os.MkdirAll(filepath.Dir(path), 0o700) == nil {
			fleet := &model.Fleet{Name: "last-used", Path: path, Defaults: layer}
			_ = os.WriteFile(path, config.EncodeFleet(fleet), 0o600)
		}
		return nil
	}
}

type initialValues struct {
	last model.Layer
	keys []sshkeys.Key
}

// load reads what the form opens with.
func (s *Screen) load() tea.Cmd {
	demo, path, doc := s.env.Demo, s.lastUsedPath(), s.doc
	read := func(ctx context.Context) (found initialValues, _ error) {
		if demo {
			return found, nil
		}
		if last, err := config.LoadFleet(path); err == nil {
			found.last = last.Defaults
		}
		found.keys = findKeys(ctx)
		return found, nil
	}
	cmd := nav.Async(s.env, read, func(found initialValues, _ error) tea.Cmd {
		s.loading = false
		s.ownKeys = found.keys
		if s.start.Path != "" || doc != s.doc || s.editsVMs() {
			return s.continueSubmit()
		}
		focused := s.doc.text(s.cell().key)
		if s.start.Layer.Empty() {
			s.fillLastUsed(found.last)
			s.evaluate()
		}
		s.fillOwnKeys()
		cmd := s.refresh()
		if focused != s.doc.text(s.cell().key) {
			s.focusOn(s.focus.line, s.focus.column)
		}
		return tea.Batch(cmd, s.continueSubmit())
	})
	if s.start.Path != "" {
		return tea.Batch(cmd, s.openFleet(s.start.Path))
	}
	return cmd
}

// fillLastUsed fills the fields that are still empty. What belongs to a host comes back only for the same hosts.
func (s *Screen) fillLastUsed(last model.Layer) {
	keys := rememberedAnywhere
	hosts, _ := last.Text(keyHosts)
	if chosen := s.doc.text(keyHosts); chosen == hosts || chosen == "" && s.hostsExist(last) {
		keys = slices.Concat(keys, rememberedForHosts)
	}
	for _, key := range keys {
		if text, set := last.Text(key); set && text != emptyList && s.doc.text(key) == "" {
			s.doc.fill(key, text, "last used")
		}
	}
}

// dropConflictingAutofill removes the filled-in values that conflict with the user's change to a key: the hosts or
// the image are others, a preset sets the value, or it is no longer valid.
func (s *Screen) dropConflictingAutofill(changed string) {
	before := s.doc.fleet
	for key := range s.doc.autofilled {
		_, hasProblem := problemAt(s.draft.problems, cell{key: key})
		otherHosts := changed == keyHosts && slices.Contains(rememberedForHosts, key)
		inPreset := changed == keyPreset && s.draftWithout(key).OriginLayer(key).Kind() == model.PresetLayer
		otherImage := changed == keyImage && key == keyUser
		if hasProblem || otherHosts || otherImage || inPreset {
			s.doc.fleet = s.doc.with(s.doc.without(key))
			s.doc.forget(key)
		}
	}
	if s.doc.fleet != before {
		s.evaluate()
	}
}

func (s *Screen) hostsExist(last model.Layer) bool {
	_, problems := model.Draft(s.env.Config, newDocument(last).fleet, 0, s.files.peek)
	_, unknown := problemAt(problems, cell{key: keyHosts})
	return !unknown
}
