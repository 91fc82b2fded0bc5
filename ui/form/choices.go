package form

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

func hasChoices(field model.Field) bool {
	return len(field.Choices) > 0 || field.Source != model.SourceNone
}

// fromHosts reports whether a field's choices are read from the hosts.
func fromHosts(field model.Field) bool {
	return !slices.Contains([]model.ChoiceSource{model.SourceNone, model.SourceHosts, model.SourcePresets, model.SourceSSHKeys}, field.Source)
}

// options are what a field offers: its fixed choices, the config's, and the chosen hosts'.
func (s *Screen) options(field model.Field) []kit.Option {
	var options []kit.Option
	offer := func(value, detail string) {
		if !slices.ContainsFunc(options, func(option kit.Option) bool { return option.Value == value }) {
			options = append(options, kit.Option{Value: value, Detail: detail})
		}
	}
	for _, choice := range field.Choices {
		offer(choice, "")
	}
	cfg := s.env.Config
	switch field.Source {
	case model.SourceHosts:
		for _, host := range cfg.Hosts {
			options = append(options, kit.Option{Value: host.Name, Detail: hostDetail(host)})
		}
	case model.SourcePresets:
		for i, presets := range []map[string]model.Layer{s.doc.fleet.Presets, cfg.Presets, model.BuiltinPresets()} {
			for _, name := range slices.Sorted(maps.Keys(presets)) {
				offer(name, []string{"this fleet's", "config.toml", "built-in"}[i])
			}
		}
	case model.SourceImages:
		for _, name := range slices.Sorted(maps.Keys(cfg.Images)) {
			offer(name, "config.toml")
		}
		for _, image := range catalogue.Images() {
			offer(image.Written, image.Title)
		}
	}
	for _, choice := range s.offers.all(field.Source) {
		offer(choice.Value, strings.Trim(s.absence(field, choice.Value)+", "+choice.Detail, ", "))
	}
	return options
}

func hostDetail(host model.Host) string {
	parts := []string{strings.TrimPrefix(host.Endpoint, "https://")}
	if host.ReadOnly {
		parts = append(parts, "read-only")
	}
	for _, group := range host.Groups {
		parts = append(parts, "@"+group)
	}
	return strings.Join(parts, "  ")
}

// absence says which of the chosen hosts lack a value. For a field that takes more than hosts list, such as an
// image, it says so only of a value that some host does list.
func (s *Screen) absence(field model.Field, value string) string {
	if !fromHosts(field) || field.Source == model.SourceNodes || value == "" || strings.Contains(value, "{") {
		return ""
	}
	lacking := s.offers.lacking(field.Source, value)
	openEnded := slices.Contains([]model.ChoiceSource{model.SourceImages, model.SourceISOs, model.SourceCPUTypes}, field.Source)
	listed := func(choice provision.Choice) bool { return choice.Value == value }
	if len(lacking) == 0 || openEnded && !slices.ContainsFunc(s.offers.all(field.Source), listed) {
		return ""
	}
	return "not on " + few(lacking)
}

// few names the first three, and counts the rest.
func few(names []string) string {
	if len(names) > 3 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:3], ", "), len(names)-3)
	}
	return strings.Join(names, ", ")
}

// pick offers a field's choices. What has just been typed narrows them.
func (s *Screen) pick(c cell) tea.Cmd {
	text, many := s.doc.text(c.key), c.field.Type == model.TypeList
	question := narrowed{Pick: kit.Pick{Title: c.field.Label, Options: s.options(c.field), Many: many, Other: true}}
	if waiting := s.offers.waiting(); waiting > 0 && fromHosts(c.field) {
		question.Title += " (no answer yet from " + wording.Count(waiting, "host") + ")"
	}
	switch {
	case text == "" || text == emptyList:
		question.Chosen = strings.Split(s.inherited(c, s.focus.beneath), ", ")
	case s.focus.edited && !many:
		question.typed = text
	default:
		if question.Chosen = itemsOf(s.doc.layer(), c.key); len(question.Chosen) == 0 {
			question.Chosen = []string{text}
		}
		question.Options = withOwn(question.Options, question.Chosen)
	}
	question.Done = func(values []string) tea.Cmd {
		return s.set(c.key, strings.Join(inOldOrder(values, question.Chosen), ", "))
	}
	return s.env.Ask(question)
}

// withOwn adds the values that are set but not on offer, so that they can be kept.
func withOwn(options []kit.Option, values []string) []kit.Option {
	for _, value := range values {
		if !slices.ContainsFunc(options, func(option kit.Option) bool { return option.Value == value }) {
			options = append(options, kit.Option{Value: value, Detail: "as typed"})
		}
	}
	return options
}

// inOldOrder keeps the order of what was chosen before, which matters for presets, and puts the new ones after.
func inOldOrder(values, old []string) []string {
	rank := func(value string) int { return (slices.Index(old, value) + len(old) + 1) % (len(old) + 1) }
	slices.SortStableFunc(values, func(a, b string) int { return rank(a) - rank(b) })
	return values
}

// narrowed is a Pick that opens with something typed.
type narrowed struct {
	kit.Pick
	typed string
}

func (n narrowed) Open(theme *kit.Theme) *kit.Dialog {
	dialog := n.Pick.Open(theme)
	dialog.Update(tea.PasteMsg{Content: n.typed})
	return dialog
}
