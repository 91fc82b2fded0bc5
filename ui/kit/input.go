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
