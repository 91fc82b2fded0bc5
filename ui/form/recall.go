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

// What is remembered is listed, rather than what is not: a command, an address or a device that came back unseen would do harm.
var (
	rememberedAnywhere = []string{"image", "cpu.cores", "memory.size", "disk.size", "cloud_init.user", keySSHKeys}
	rememberedForHosts = []string{keyHosts, "disk.storage", "network.bridge", "network.vlan"}
)

func (s *Screen) memoryPath() string { return filepath.Join(s.env.StateDir, "last-form.toml") }

// remember keeps the usual choices of a new VM for the next one.
func (s *Screen) remember() tea.Cmd {
	if s.env.Demo || s.doc.fleet.Path != "" {
		return nil
	}
	var layer model.Layer
	for _, key := range slices.Concat(rememberedAnywhere, rememberedForHosts) {
		if s.doc.recalled[key] != ownKeysNote { // those are found afresh, since the agent's keys change
			layer, _ = layer.With(key, s.doc.text(key), typedHere(""))
		}
	}
	path := s.memoryPath()
	return func() tea.Msg {
		// The form works as well without it, so a failure is not worth a word.
		if os.MkdirAll(filepath.Dir(path), 0o700) == nil {
			_ = os.WriteFile(path, config.EncodeFleet(&model.Fleet{Name: "last-used", Path: path, Defaults: layer}), 0o600)
		}
		return nil
	}
}

type opening struct {
	last model.Layer
	keys []sshkeys.Key
}

// load reads what the form opens with.
func (s *Screen) load() tea.Cmd {
	demo, path, doc := s.env.Demo, s.memoryPath(), s.doc
	read := func(ctx context.Context) (found opening, _ error) {
		if demo {
			return found, nil
		}
		if last, err := config.LoadFleet(path); err == nil {
			found.last = last.Defaults
		}
		found.keys = findKeys(ctx)
		return found, nil
	}
	cmd := nav.Async(s.env, read, func(found opening, _ error) tea.Cmd {
		s.loading, s.ownKeys = false, found.keys
		if s.start.Path != "" || doc != s.doc {
			return s.resume()
		}
		focused := s.doc.text(s.cell().key)
		if s.start.Layer.Empty() {
			s.recall(found.last)
			s.evaluate()
		}
		s.offerKeys()
		cmd := s.refresh()
		if focused != s.doc.text(s.cell().key) {
			s.focusOn(s.focus.line, s.focus.column)
		}
		return tea.Batch(cmd, s.resume())
	})
	if s.start.Path != "" {
		return tea.Batch(cmd, s.openFleet(s.start.Path))
	}
	return cmd
}

// recall fills the fields that are still empty. What belongs to a host comes back only for the same hosts.
func (s *Screen) recall(last model.Layer) {
	keys := rememberedAnywhere
	hosts, _ := last.Text(keyHosts)
	if chosen := s.doc.text(keyHosts); chosen == hosts || chosen == "" && s.knowsHosts(last) {
		keys = slices.Concat(keys, rememberedForHosts)
	}
	for _, key := range keys {
		if text, set := last.Text(key); set && text != emptyList && s.doc.text(key) == "" {
			s.doc.fill(key, text, "last used")
		}
	}
}

// giveWay takes back what was filled in where the user's change to a key speaks against it: other hosts, a preset
// that sets it, or a choice that cannot go with it.
func (s *Screen) giveWay(changed string) {
	before := s.doc.fleet
	for key := range s.doc.recalled {
		_, faulty := problemAt(s.draft.problems, cell{key: key})
		otherHosts := changed == keyHosts && slices.Contains(rememberedForHosts, key)
		inPreset := changed == keyPreset && s.draftWithout(key).OriginLayer(key).Kind() == model.PresetLayer
		if faulty || otherHosts || inPreset {
			s.doc.fleet = s.doc.with(s.doc.without(key))
			s.doc.forget(key)
		}
	}
	if s.doc.fleet != before {
		s.evaluate()
	}
}

func (s *Screen) knowsHosts(last model.Layer) bool {
	_, problems := model.Draft(s.env.Config, newDocument(last).fleet, 0, s.files.peek)
	_, unknown := problemAt(problems, cell{key: keyHosts})
	return !unknown
}
