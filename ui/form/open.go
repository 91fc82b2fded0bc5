package form

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/ui/fleetfile"
	"pvefleet/ui/nav"
)

// open offers the file's other entries, the TOML files here and one folder down, and the presets.
func (s *Screen) open() tea.Cmd {
	dir := fleetfile.Dir(s.env)
	configPath := s.env.ConfigPath
	find := func(context.Context) ([]string, error) { return nav.FleetFiles(dir, configPath), nil }
	guarded := func(step func() tea.Cmd) tea.Cmd { return s.unlessUnsaved("Open it in place of this?", step) }
	openPath := func(path string) tea.Cmd {
		return guarded(func() tea.Cmd { return s.openFleet(fleetfile.Path(s.env, path)) })
	}
	s.listing = true
	return nav.Async(s.env, find, func(paths []string, _ error) tea.Cmd {
		if !s.listing {
			return nil
		}
		s.listing = false
		var m menu
		if s.doc.fleet.Path != "" {
			m = s.entryMenu()
		}
		for _, path := range paths {
			m.add(path, "file", func() tea.Cmd { return openPath(path) })
		}
		for _, name := range slices.Sorted(maps.Keys(s.env.Config.Presets)) {
			m.add("preset "+name, "config.toml", func() tea.Cmd {
				return guarded(func() tea.Cmd { return s.openPreset(name) })
			})
		}
		return s.env.Ask(m.pick("Open a preset or a fleet file, or type a path", openPath))
	})
}

type fleetFile struct {
	fleet   *model.Fleet
	content []byte
}

func readFleet(path string) (file fleetFile, err error) {
	if file.content, err = readPlain(path); err == nil {
		file.fleet, err = config.LoadFleet(path)
	}
	return file, err
}

func (s *Screen) openFleet(path string) tea.Cmd {
	read := func(context.Context) (fleetFile, error) { return readFleet(path) }
	return nav.Async(s.env, read, func(file fleetFile, err error) tea.Cmd {
		if err != nil && path == s.start.Path && s.doc.fleet.Path == "" && s.env.Top() == s {
			return tea.Batch(s.env.Pop(), s.env.Explain("Fix the file in an editor first", err))
		}
		return s.whileOpen("The file cannot be opened", err, func() tea.Cmd {
			s.show(openDocument(file.fleet, 0, file.content))
			if len(file.fleet.Entries) > 1 {
				entries := s.entryMenu()
				s.env.Ask(entries.pick("Which [[vm]] of "+filepath.Base(path)+"?", nil))
			}
			return s.fetch()
		})
	})
}

// entryMenu moves among the entries of the open file. Unsaved changes to the others are kept.
func (s *Screen) entryMenu() menu {
	var m menu
	showEntry := func(entry int) func() tea.Cmd {
		return func() tea.Cmd {
			fleet := *s.doc.fleet
			last := len(fleet.Entries) - 1
			if fleet.Entries[last].At.Line == 0 && fleet.Entries[last].Layer.Empty() {
				fleet.Entries = fleet.Entries[:last] // a new entry that stayed empty
			}
			next := openDocument(&fleet, min(entry, len(fleet.Entries)), s.doc.onDisk)
			next.version, next.saved = s.doc.version, s.doc.saved
			s.show(next)
			return s.fetch()
		}
	}
	for i, entry := range s.doc.fleet.Entries {
		name, _ := entry.Layer.Text(keyName)
		label := fmt.Sprintf("[[vm]] %d  %s", i+1, cmp.Or(name, "(no name)"))
		m.add(label, strings.Join(variantsOf(entry), ", "), showEntry(i))
	}
	m.add("A new [[vm]]", "in this file", showEntry(len(s.doc.fleet.Entries)))
	return m
}

// variantsOf names the layers that lie over an entry.
func variantsOf(entry model.Entry) []string {
	var names []string
	for _, each := range entry.Each {
		names = append(names, "each."+each.Name)
	}
	for _, on := range entry.On {
		names = append(names, "on."+on.Name)
	}
	return names
}

// openPreset edits a preset's own keys. The chosen hosts stay, since the choices come from them.
func (s *Screen) openPreset(name string) tea.Cmd {
	doc := newDocument(s.env.Config.Presets[name])
	doc.preset = name
	if doc.text(keyHosts) == "" {
		doc.fill(keyHosts, s.doc.text(keyHosts), "")
	}
	s.show(doc)
	return s.fetch()
}
