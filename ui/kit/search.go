package kit

import (
	"strings"

	tea "charm.land/bubbletea/v2"
)

// Search is the `/` line of a list or a text: closed, being typed, or kept.
type Search struct {
	theme   *Theme
	input   *Input
	typing  bool
	verb    string
	changed func(query string)
}

// NewSearch calls changed on every edit, with the query in lower case. verb is "filter" or "search".
func NewSearch(theme *Theme, verb string, changed func(query string)) *Search {
	return &Search{theme: theme, input: NewInput(theme, ""), verb: verb, changed: changed}
}

// Suggest shows examples in the line while it is empty.
func (s *Search) Suggest(examples string) { s.input.Placeholder = examples }

// Typing reports whether the line has the focus. The screen's Keys should then be only those of the Search.
func (s *Search) Typing() bool { return s.typing }

// Query is the text in lower case.
func (s *Search) Query() string { return strings.ToLower(strings.TrimSpace(s.input.Value())) }

// Keys open, keep and clear the line.
func (s *Search) Keys() []Binding {
	drop := Act("esc", "clear", "Clear the "+s.verb, func() {
		s.typing = false
		s.input.SetValue("")
		s.changed("")
	}).In(GroupView)
	open := Act("/", s.verb, strings.ToUpper(s.verb[:1])+s.verb[1:], func() { s.typing = true }).In(GroupView)
	switch {
	case s.typing:
		return []Binding{Act("enter", "done", "Keep the "+s.verb, func() { s.typing = false }), drop}
	case s.Query() != "":
		return []Binding{open, drop}
	default:
		return []Binding{open}
	}
}

// Update takes keys and pastes while the line has the focus.
func (s *Search) Update(msg tea.Msg) {
	if s.typing && s.input.Update(msg) {
		s.changed(s.Query())
	}
}

// Above draws the line, if it is in use, over what draw makes of the remaining height. status goes at its right.
func (s *Search) Above(width, height int, status string, draw func(height int) []string) View {
	if !s.typing && s.Query() == "" {
		return View{Lines: draw(height)}
	}
	text, x := s.input.View(width - Width(status) - 3)
	searchLine := s.theme.Accent.Bold().Paint("/ ") + text + " " + s.theme.Muted.Paint(status)
	view := View{Lines: append([]string{searchLine}, draw(height-1)...)}
	if s.typing {
		view.Cursor = &Point{X: x + 2}
	}
	return view
}

// Matches reports whether text, which is in lower case, holds every word of a query.
func Matches(text, query string) bool {
	for word := range strings.FieldsSeq(query) {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}
