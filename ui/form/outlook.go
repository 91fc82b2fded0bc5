package form

import (
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/ui/nav"
)

// outlook is what takes too long for a keystroke: every VM of the entry, the check of its cloud-init, and its TOML.
type outlook struct {
	of       *model.Fleet
	busy     bool
	wishes   []*model.DesiredVM
	problems model.Problems
	toml     []string
}

// lookAhead keeps one look under way at most, and takes another if the draft changed meanwhile.
func (s *Screen) lookAhead() tea.Cmd {
	if s.outlook.busy || s.outlook.of == s.draft.fleet || s.files.pending() {
		return nil
	}
	s.outlook.busy, s.outlook.of = true, s.draft.fleet
	doc, cfg, fleet, entry, sound := s.doc, s.env.Config, s.draft.fleet, s.doc.entry, len(s.draft.problems) == 0
	options := model.Options{Nodes: s.offers.nodes()}
	work := func(context.Context) (outlook, error) {
		seen := outlook{toml: tomlOf(fleet.Entries[entry].Layer, fleet.Path)}
		if sound {
			seen.wishes, seen.problems = expand(cfg, fleet, entry, options)
		}
		return seen, nil
	}
	return nav.Async(s.env, work, func(seen outlook, _ error) tea.Cmd {
		if s.outlook.busy = false; doc == s.doc {
			seen.of = s.outlook.of
			s.outlook = seen
		}
		return tea.Batch(s.fetch(), s.resume())
	})
}

func expand(cfg *model.Config, fleet *model.Fleet, entry int, options model.Options) ([]*model.DesiredVM, model.Problems) {
	wishes, problems := model.Expand(cfg, fleet, options)
	wishes = slices.DeleteFunc(wishes, func(wish *model.DesiredVM) bool { return wish.Entry != entry })
	// Those of other entries have no field here; the review lists them.
	problems = slices.DeleteFunc(problems, func(p model.Problem) bool { return p.At.File != formName })
	if len(wishes) > 0 {
		vm, _ := wishes[0].Resolve(model.Location{Host: wishes[0].Hosts[0]})
		problems = append(problems, cloudinit.Check(vm)...)
	}
	return wishes, problems
}

// tomlOf is a layer as it would be saved, but for its password.
func tomlOf(layer model.Layer, path string) []string {
	text := string(config.EncodeFleet(&model.Fleet{Path: path, Entries: []model.Entry{{Layer: layer.Without(keyPassword)}}}))
	lines := strings.Split(strings.TrimSpace(text[max(strings.Index(text, "[[vm]]"), 0):]), "\n")
	if _, set := layer.Text(keyPassword); set {
		lines = append(lines, "# "+keyPassword+" is saved as a hash")
	}
	return lines
}
