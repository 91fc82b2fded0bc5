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

// preview holds what takes too long to work out on each keystroke: every VM of the entry, the problems of its
// cloud-init, and its TOML.
type preview struct {
	fleet      *model.Fleet
	busy       bool
	desiredVMs []*model.DesiredVM
	problems   model.Problems
	toml       []string
}

// updatePreview works the preview out in the background, one at a time, and again if the draft changed meanwhile.
func (s *Screen) updatePreview() tea.Cmd {
	if s.preview.busy || s.preview.fleet == s.draft.fleet || s.files.pending() {
		return nil
	}
	s.preview.busy = true
	s.preview.fleet = s.draft.fleet
	// The work runs off the event loop, so it gets copies.
	doc, cfg, fleet, entry := s.doc, s.config(), s.draft.fleet, s.doc.entry
	valid := len(s.draft.problems) == 0
	options := model.Options{Nodes: s.hostChoices.nodes()}
	work := func(context.Context) (preview, error) {
		result := preview{toml: tomlOf(fleet.Entries[entry].Layer, fleet.Path)}
		if valid {
			result.desiredVMs, result.problems = expandEntry(cfg, fleet, entry, options)
		}
		return result, nil
	}
	return nav.Async(s.env, work, func(result preview, _ error) tea.Cmd {
		s.preview.busy = false
		if doc == s.doc {
			result.fleet = s.preview.fleet
			s.preview = result
		}
		return tea.Batch(s.fetch(), s.continueSubmit())
	})
}

// expandEntry gives the VMs of one entry, and their problems.
func expandEntry(
	cfg *model.Config, fleet *model.Fleet, entry int, options model.Options,
) ([]*model.DesiredVM, model.Problems) {
	desiredVMs, problems := model.Expand(cfg, fleet, options)
	desiredVMs = slices.DeleteFunc(desiredVMs, func(desired *model.DesiredVM) bool { return desired.Entry != entry })
	// Those of other entries have no field here; the review lists them.
	problems = slices.DeleteFunc(problems, func(p model.Problem) bool { return p.At.File != formName })
	if len(desiredVMs) > 0 {
		vm, _ := desiredVMs[0].Resolve(model.Location{Host: desiredVMs[0].Hosts[0]})
		problems = append(problems, cloudinit.Check(vm)...)
	}
	return desiredVMs, problems
}

// tomlOf is a layer as it would be saved, without its password.
func tomlOf(layer model.Layer, path string) []string {
	fleet := &model.Fleet{Path: path, Entries: []model.Entry{{Layer: layer.Without(model.PasswordKey)}}}
	text := string(config.EncodeFleet(fleet))
	lines := strings.Split(strings.TrimSpace(text[max(strings.Index(text, "[[vm]]"), 0):]), "\n")
	if _, set := layer.Text(model.PasswordKey); set {
		lines = append(lines, "# "+model.PasswordKey+" is saved as a hash")
	}
	return lines
}
