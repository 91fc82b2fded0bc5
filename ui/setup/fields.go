package setup

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

const labelWidth = 14

// field is one row of a fieldList: a text to type, a value that space changes, or a value that is only shown.
type field struct {
	label string
	help  string

	input  *kit.Input
	edited func() // may be nil

	value  func() string // painted
	verb   string        // what change does, for the footer
	change func() tea.Cmd
}

func textField(t *kit.Theme, label, value, placeholder, help string) *field {
	f := &field{label: label, help: help, input: kit.NewInput(t, value)}
	f.input.Placeholder = placeholder
	return f
}

func readOnlyField(t *kit.Theme, on *bool) *field {
	return switchField(t, "Read-only", "pvefleet looks at a read-only host, and never changes anything on it.", on)
}

// switchField is for a choice that is usually off.
func switchField(t *kit.Theme, label, help string, on *bool) *field {
	return &field{
		label: label,
		help:  help,
		verb:  "switch",
		value: func() string {
			if *on {
				return t.Warning.Paint(kit.SymbolOn + " yes")
			}
			return kit.SymbolOff + " no"
		},
		change: func() tea.Cmd {
			*on = !*on
			return nil
		},
	}
}

// fieldList is a few fields, one of which has the focus. Below them it shows that field's help, or a problem.
type fieldList struct {
	theme   *kit.Theme
	fields  func() []*field
	focus   *field
	problem error
	faulty  *field // may be nil while there is a problem
}

// fail shows a problem, and goes to the field that would fix it, if there is one.
func (s *fieldList) fail(at *field, problem error) tea.Cmd {
	s.problem = problem
	s.faulty = at
	if at != nil {
		s.focus = at
	}
	return nil
}

func (s *fieldList) clearProblem() { s.fail(nil, nil) }

func (s *fieldList) typing() bool { return s.focus.input != nil }

func (s *fieldList) move(by int) {
	fields := s.fields()
	s.focus = fields[(slices.Index(fields, s.focus)+by+len(fields))%len(fields)]
}

func (s *fieldList) update(msg tea.Msg) {
	if s.typing() && s.focus.input.Update(msg) {
		s.clearProblem()
		if s.focus.edited != nil {
			s.focus.edited()
		}
	}
}

// keysAfter returns the list's keys, after those of its page.
func (s *fieldList) keysAfter(own ...kit.Binding) []kit.Binding {
	change := kit.Bind("space", s.focus.verb, "Change the selected value", s.focus.change)
	if s.focus.change != nil {
		own = append(own, change)
	}
	return append(own,
		kit.Act("tab down", "next field", "Go to the next field", func() { s.move(1) }),
		kit.Act("shift+tab up", "", "Go to the field before", func() { s.move(-1) }))
}

// viewBelow draws the list below some lines, which are cut short in a low window.
func (s *fieldList) viewBelow(head []string, width, height int) kit.View {
	t := s.theme
	fields := s.fields()
	foot := kit.Hang("  ", t.Muted, s.focus.help, width)
	if s.problem != nil {
		foot = indented(nav.ErrorLines(t, s.problem, width-2))
	}
	room := min(len(fields), max(height-len(foot)-1, 3))
	first := max(slices.Index(fields, s.focus)+1-room, 0)
	view := kit.View{Lines: kit.Clip(head, width, height-room-len(foot)-1)}
	for _, f := range fields[first : first+room] {
		style := t.Muted
		switch f {
		case s.faulty:
			style = t.Bad.Bold()
		case s.focus:
			style = t.Accent.Bold()
		}
		var value string
		if f.input == nil {
			value = f.value()
		} else {
			var x int
			value, x = f.input.View(width - 2 - labelWidth)
			if f == s.focus {
				view.Cursor = &kit.Point{X: 2 + labelWidth + x, Y: len(view.Lines)}
			}
		}
		view.Lines = append(view.Lines, t.Row(style.Paint(kit.Fit(f.label, labelWidth))+value, width, f == s.focus))
	}
	view.Lines = kit.Clip(slices.Concat(view.Lines, []string{""}, foot), width, height)
	return view
}

// intro draws a page's title and explanation, and a blank line.
func intro(t *kit.Theme, title, explanation string, width int) []string {
	return slices.Concat(
		kit.Hang("  ", t.Strong, title, width),
		kit.Hang("  ", kit.Style{}, explanation, width),
		[]string{""},
	)
}

// indented lines up text with the rows of a list, whose first two cells hold the cursor.
func indented(lines []string) []string { return kit.Beside(nil, 2, "", lines) }
