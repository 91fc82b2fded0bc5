package form

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/textutil"
	"pvefleet/ui/fleetfile"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

func (s *Screen) save() tea.Cmd {
	var m menu
	if path := s.doc.fleet.Path; path != "" {
		m.add("Save", fleetfile.Path(s.env, path), func() tea.Cmd { return s.saveFleet(path, s.doc.fleet.Name, nil) })
	}
	if name := s.doc.preset; name != "" {
		m.add("Save preset "+name, "in config.toml", func() tea.Cmd { return s.savePreset(name) })
	}
	m.add("As a fleet file…", "to keep, share and apply again", s.askFleet)
	m.add("As a preset…", "in config.toml, without the name and the hosts", s.askPreset)
	return s.env.Ask(m.pick("Save", nil))
}

func (s *Screen) askFleet() tea.Cmd {
	stem, _, _ := strings.Cut(s.doc.text(keyName), "{")
	save := func(name, path string) tea.Cmd { return s.saveFleet(path, name, nil) }
	return fleetfile.AskNameAndPath(s.env, cmp.Or(s.doc.fleet.Name, strings.Trim(stem, "-.")), save)
}

// saveFleet writes the file and edits it from then on. It asks before replacing anything that the form has not read.
func (s *Screen) saveFleet(path, name string, then func() tea.Cmd) tea.Cmd {
	doc, version, fleet := s.doc, s.doc.version, *s.draft.fleet
	var known []byte
	path = fleetfile.Path(s.env, path)
	if filepath.Clean(path) == filepath.Clean(fleet.Path) {
		known = doc.onDisk
	}
	fleet.Name, fleet.Path = name, path
	var attempt func(replace bool) tea.Cmd
	attempt = func(replace bool) tea.Cmd {
		write := func(context.Context) (fleetFile, error) { return writeFleet(&fleet, known, replace) }
		return nav.Async(s.env, write, func(file fleetFile, err error) tea.Cmd {
			if errors.Is(err, config.ErrFileChanged) {
				return s.askToReplace(path, known != nil, func() tea.Cmd { return attempt(true) })
			}
			return s.whileOpen("Nothing was saved", err, func() tea.Cmd {
				doc.markSaved(file, version)
				saved := tea.Batch(s.reread(), s.env.Flash("Saved "+path))
				if then == nil || s.env.Top() != s {
					return saved
				}
				return tea.Batch(saved, then())
			})
		})
	}
	return attempt(false)
}

func writeFleet(fleet *model.Fleet, known []byte, replace bool) (fleetFile, error) {
	var err error
	if replace {
		err = config.SaveFleet(fleet.Path, fleet)
	} else {
		err = config.SaveFleetIfUnchanged(fleet.Path, fleet, known)
	}
	if err != nil {
		return fleetFile{}, err
	}
	return readFleet(fleet.Path)
}

func (s *Screen) askToReplace(path string, opened bool, replace func() tea.Cmd) tea.Cmd {
	what := " exists. What it holds would be lost."
	if opened {
		what = " has changed since it was opened. Those changes would be lost."
	}
	return s.env.Ask(kit.Confirm{
		Title:  "Replace the file?",
		Lines:  []string{textutil.Printable(path) + what},
		Verb:   "replace",
		Danger: true,
		Yes:    replace,
	})
}

// markSaved goes on with the file as it was saved. Typing since that version is kept, and still unsaved.
func (d *document) markSaved(file fleetFile, version int) {
	layer := d.layer()
	d.fleet = file.fleet
	d.onDisk = file.content
	d.saved = version
	d.preset = ""
	if d.unsaved() {
		d.fleet = d.with(layer)
	}
	clear(d.autofilled)
}

func (s *Screen) askPreset() tea.Cmd {
	return s.env.Ask(kit.Prompt{
		Title: "Preset name",
		Lines: []string{"Any VM can then name it under Presets."},
		Check: kit.Required("name"),
		Done:  s.savePreset,
	})
}

func (s *Screen) savePreset(name string) tea.Cmd {
	if slices.Contains(itemsOf(s.doc.layer(), keyPreset), name) {
		return s.env.Warn("The form builds on " + name + ": choose another name, or open it with ctrl+o")
	}
	doc, version, path, layer := s.doc, s.doc.version, s.env.ConfigPath, s.doc.layer()
	for _, key := range []string{keyName, keyHosts, keyHost} {
		if _, had := s.env.Config.Presets[doc.preset].Text(key); !had {
			layer = layer.Without(key)
		}
	}
	before := s.env.Config.Presets[name]
	write := func() tea.Cmd {
		work := func() error { return config.SavePreset(path, name, before, layer) }
		return s.env.Attempt("Nothing was saved", work, func() tea.Cmd {
			if doc.fleet.Path == "" {
				doc.preset = name
				doc.saved = version
			}
			return s.env.Reload(func() tea.Cmd { return s.env.Flash("Saved preset " + name) })
		})
	}
	if _, taken := s.env.Config.Presets[name]; !taken || name == doc.preset {
		return write()
	}
	return s.env.Ask(kit.Confirm{
		Title:  "Replace the preset?",
		Verb:   "replace",
		Danger: true,
		Yes:    write,
		Lines:  []string{"What " + textutil.Printable(name) + " holds now would be lost."},
	})
}
