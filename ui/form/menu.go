package form

import (
	tea "charm.land/bubbletea/v2"

	"pvefleet/ui/kit"
)

// menu is a Pick whose options are actions.
type menu struct {
	options []kit.Option
	actions map[string]func() tea.Cmd
}

func (m *menu) add(label, detail string, do func() tea.Cmd) {
	if m.actions == nil {
		m.actions = map[string]func() tea.Cmd{}
	}
	m.options = append(m.options, kit.Option{Value: label, Detail: detail})
	m.actions[label] = do
}

// pick gives anything else that is typed to other, unless that is nil.
func (m *menu) pick(title string, other func(typed string) tea.Cmd) kit.Pick {
	return kit.Pick{Title: title, Options: m.options, Other: other != nil, Done: func(values []string) tea.Cmd {
		if do := m.actions[values[0]]; do != nil {
			return do()
		}
		return other(values[0])
	}}
}
