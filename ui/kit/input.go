package kit

import (
	"strings"

	"pvefleet/model/textutil"
	"pvefleet/model/userdir"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

// Input is one line of text with the usual editing keys. It holds no focus of its own: give keys and pastes to the
// input that has it, and put that one's cursor in the View.
type Input struct {
	Placeholder string // shown muted while it is empty
	Secret      bool   // shown as dots

	theme  *Theme
	editor textinput.Model
	scroll int // cells hidden to the left
}

// NewInput starts with the cursor after value.
func NewInput(theme *Theme, value string) *Input {
	input := &Input{theme: theme, editor: textinput.New()}
	input.editor.SetVirtualCursor(false)
	input.editor.KeyMap.Paste.SetEnabled(false) // it reads this machine's clipboard, which is wrong over SSH
	input.editor.Focus()
	input.SetValue(value)
	return input
}

// Value is the text as typed.
func (in *Input) Value() string { return in.editor.Value() }

// SetValue replaces the text, and puts the cursor at its end.
func (in *Input) SetValue(value string) {
	in.editor.SetValue(value)
	in.editor.CursorEnd()
}

// Update takes a key or a paste, ignores other messages, and reports whether the text changed.
// A paste loses the line breaks at its ends; those inside it become spaces.
func (in *Input) Update(msg tea.Msg) bool {
	before := in.Value()
	switch msg := msg.(type) {
	case tea.PasteMsg:
		in.editor, _ = in.editor.Update(tea.PasteMsg{Content: strings.Trim(msg.Content, "\r\n")})
	case tea.KeyPressMsg:
		in.editor, _ = in.editor.Update(msg)
	}
	return in.Value() != before
}

// View is exactly width cells, scrolled to show the cursor, whose column it also gives.
func (in *Input) View(width int) (line string, cursor int) {
	value := []rune(in.Value())
	if len(value) == 0 {
		return Fit(in.theme.Muted.Paint(in.Placeholder), width), 0
	}
	for i, r := range value {
		if in.Secret || r > '~' && textutil.Printable("a"+string(r)+"a") != "a"+string(r)+"a" {
			value[i] = '•'
		}
	}
	text := string(value)
	at := Width(string(value[:in.editor.Position()]))
	in.scroll = max(min(in.scroll, at, Width(text)-width+1), at-width+1, 0)
	shown := ansi.TruncateLeft(text, in.scroll, "")
	if Width(text)-Width(shown) < in.scroll { // a wide character lies across the edge
		shown = ansi.TruncateLeft(text, in.scroll+1, "")
	}
	hidden := Width(text) - Width(shown)
	return Fit(ansi.Truncate(shown, width, ""), width), max(at-hidden, 0)
}

// Selected draws text that typing would replace.
func (t *Theme) Selected(text string) string { return t.Accent.reversed().Paint(text) }

// Path is a typed path as a shell would pass it on, with ~/ for the home folder.
func Path(typed string) string {
	if expanded, err := userdir.Expand(typed); err == nil {
		return expanded
	}
	return typed
}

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
