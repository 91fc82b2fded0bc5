package form

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

func hasChoices(field model.Field) bool {
	return len(field.Choices) > 0 || field.Source != model.SourceNone
}

// fromHosts reports whether a field's choices are read from the hosts.
func fromHosts(field model.Field) bool {
	switch field.Source {
	case model.SourceNone, model.SourceHosts, model.SourcePresets, model.SourceSSHKeys:
		return false
	default:
		return true
	}
}

// options are what a field offers: its fixed choices, the config's, and the chosen hosts'.
func (s *Screen) options(field model.Field) []kit.Option {
	var options []kit.Option
	add := func(value, detail string) {
		if !slices.ContainsFunc(options, func(option kit.Option) bool { return option.Value == value }) {
			options = append(options, kit.Option{Value: value, Detail: detail})
		}
	}
	for _, choice := range field.Choices {
		add(choice, "")
	}
	cfg := s.env.Config
	switch field.Source {
	case model.SourceHosts:
		for _, host := range cfg.Hosts {
			options = append(options, kit.Option{Value: host.Name, Detail: hostDetail(host)})
		}
	case model.SourcePresets:
		addPresets := func(presets map[string]model.Layer, origin string) {
			for _, name := range slices.Sorted(maps.Keys(presets)) {
				add(name, origin)
			}
		}
		addPresets(s.doc.fleet.Presets, "this fleet's")
		addPresets(cfg.Presets, "config.toml")
		addPresets(model.BuiltinPresets(), "built-in")
	case model.SourceImages:
		for _, name := range slices.Sorted(maps.Keys(cfg.Images)) {
			add(name, "config.toml")
		}
		for _, image := range catalogue.Images() {
			add(image.Written, image.Title)
		}
		add(catalogue.NoImage, "An empty disk, to install from an ISO or the network")
	case model.SourceISOs:
		add("none", "An empty drive. For an ISO that is not listed, type its URL or path")
	}
	for _, choice := range s.hostChoices.all(field.Source) {
		add(choice.Value, strings.Trim(s.missingOnHosts(field, choice.Value)+", "+choice.Detail, ", "))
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

// missingOnHosts says which of the chosen hosts lack a value. Some fields, such as the image, take values that
// no host lists. For those it only reports a value that another host does list.
func (s *Screen) missingOnHosts(field model.Field, value string) string {
	if !fromHosts(field) || field.Source == model.SourceNodes || value == "" || strings.Contains(value, "{") {
		return ""
	}
	lacking := s.hostChoices.lacking(field.Source, value)
	openEnded := field.Source == model.SourceImages ||
		field.Source == model.SourceISOs ||
		field.Source == model.SourceCPUTypes
	listed := func(choice plan.Choice) bool { return choice.Value == value }
	if len(lacking) == 0 || openEnded && !slices.ContainsFunc(s.hostChoices.all(field.Source), listed) {
		return ""
	}
	return "not on " + firstNames(lacking)
}

// firstNames names the first three, and counts the rest.
func firstNames(names []string) string {
	if len(names) > 3 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:3], ", "), len(names)-3)
	}
	return strings.Join(names, ", ")
}

// pick offers a field's choices. What has just been typed narrows them.
func (s *Screen) pick(c cell) tea.Cmd {
	text := s.doc.text(c.key)
	many := c.field.Type == model.TypeList
	question := prefilledPick{Pick: kit.Pick{Title: c.field.Label, Options: s.options(c.field), Many: many, Other: true}}
	if waiting := s.hostChoices.waiting(); waiting > 0 && fromHosts(c.field) {
		question.Title += " (no answer yet from " + wording.Count(waiting, "host") + ")"
	}
	switch {
	case text == "" || text == emptyList:
		question.Chosen = strings.Split(s.inherited(c, s.focus.inheritedSetting), ", ")
	case s.focus.edited && !many:
		question.typed = text
	default:
		question.Chosen = itemsOf(s.doc.layer(), c.key)
		if len(question.Chosen) == 0 {
			question.Chosen = []string{text}
		}
		question.Options = withCurrentValues(question.Options, question.Chosen)
	}
	question.Done = func(values []string) tea.Cmd {
		return s.set(c.key, strings.Join(inOldOrder(values, question.Chosen), ", "))
	}
	return s.env.Ask(question)
}

// withCurrentValues adds the values that are set but not on offer, so that they can be kept.
func withCurrentValues(options []kit.Option, values []string) []kit.Option {
	for _, value := range values {
		if !slices.ContainsFunc(options, func(option kit.Option) bool { return option.Value == value }) {
			options = append(options, kit.Option{Value: value, Detail: "as typed"})
		}
	}
	return options
}

// inOldOrder keeps the order of what was chosen before, which matters for presets, and puts the new ones after.
func inOldOrder(values, old []string) []string {
	rank := func(value string) int {
		if i := slices.Index(old, value); i >= 0 {
			return i
		}
		return len(old)
	}
	slices.SortStableFunc(values, func(a, b string) int { return rank(a) - rank(b) })
	return values
}

// prefilledPick is a Pick that opens with something typed.
type prefilledPick struct {
	kit.Pick
	typed string
}

func (n prefilledPick) Open(theme *kit.Theme) *kit.Dialog {
	dialog := n.Pick.Open(theme)
	dialog.Update(tea.PasteMsg{Content: n.typed})
	return dialog
}
