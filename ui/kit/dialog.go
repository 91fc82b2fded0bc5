package kit

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"pvefleet/model/textutil"

	tea "charm.land/bubbletea/v2"
)

// Dialog is a box over a screen that takes every key until it closes. Make one with the Open method of Confirm,
// Prompt, Pick or Message; nav.Env.Ask does so. Esc always closes it.
type Dialog struct {
	theme  *Theme
	title  string
	danger bool
	width  int
	closed bool

	input  *Input
	edited func()
	keys   func() []Binding
	view   func(width, height int) View
	cancel func() tea.Cmd
}

// Question is what opens as a Dialog.
type Question interface{ Open(*Theme) *Dialog }

func newDialog(theme *Theme, title string) *Dialog {
	return &Dialog{theme: theme, title: textutil.Printable(title), width: 68, edited: func() {}}
}

// Closed reports whether it has been answered or dismissed.
func (d *Dialog) Closed() bool { return d.closed }

// Typing reports whether printable keys go to a text field.
func (d *Dialog) Typing() bool { return d.input != nil }

// Keys is its key table.
func (d *Dialog) Keys() []Binding {
	return append(d.keys(), Bind("esc", "cancel", "Close this box", d.Dismiss))
}

// Dismiss closes it without an answer.
func (d *Dialog) Dismiss() tea.Cmd { return d.close(d.cancel) }

// Update takes the keys that its table does not, and pastes.
func (d *Dialog) Update(msg tea.Msg) {
	if d.input != nil && d.input.Update(msg) {
		d.edited()
	}
}

func (d *Dialog) close(then func() tea.Cmd) tea.Cmd {
	d.closed = true
	if then == nil {
		return nil
	}
	return then()
}

func (d *Dialog) inputLine(width, y int) (string, *Point) {
	text, x := d.input.View(width - 2)
	return d.theme.Accent.Bold().Paint("› ") + text, &Point{x + 2, y}
}

// scrollingView draws a text, which scrolls if need be, and leaves below lines free under it.
func scrollingView(text *Text, width, height, below int) View {
	text.width = width
	rows := 0
	for line := 0; line < text.Len() && rows < height; line++ {
		rows += len(text.rows(line))
	}
	return View{Lines: text.View(width, min(rows, height-below)), Status: text.theme.Muted.Paint(text.Position())}
}

// Message shows lines, which may be painted, and scrolls if they are many.
type Message struct {
	Title string
	Lines []string
	Bad   bool
}

// Open makes the dialog.
func (m Message) Open(theme *Theme) *Dialog {
	return m.dialogFor(NewText(theme, m.Lines...))
}

func (m Message) dialogFor(text *Text) *Dialog {
	d := newDialog(text.theme, m.Title)
	d.danger = m.Bad
	d.width = 78
	d.keys = func() []Binding {
		return append(text.Keys(), Bind("esc enter q ?", "close", "Close this box", d.Dismiss))
	}
	d.view = func(width, height int) View { return scrollingView(text, width, height, 0) }
	return d
}

// Confirm asks yes or no, with as much effort as the danger calls for: y or enter; with Danger, y alone;
// with a Phrase, typing it.
type Confirm struct {
	Title   string
	Lines   []string // may be painted; wrapped and scrolled as needed
	Verb    string   // what yes does, for the footer: "destroy"
	Danger  bool
	Phrase  string
	Yes, No func() tea.Cmd // No may be nil
}

// Open makes the dialog.
func (c Confirm) Open(theme *Theme) *Dialog {
	d := newDialog(theme, c.Title)
	text := NewText(theme, c.Lines...)
	d.danger = c.Danger || c.Phrase != ""
	d.cancel = c.No
	yes := Bind("y enter", cmp.Or(c.Verb, "yes"), "Go ahead", func() tea.Cmd { return d.close(c.Yes) })
	yes.Danger = d.danger
	if yes.Danger {
		yes.Keys = []string{"y"}
	}
	no := Bind("n", "no", "Do nothing", d.Dismiss)
	if c.Phrase != "" {
		d.input = NewInput(theme, "")
		yes.Keys = []string{"enter"}
	}
	d.keys = func() []Binding {
		mistyped := c.Phrase != "" && strings.TrimSpace(d.input.Value()) != c.Phrase
		return append(text.Keys()[:4], yes.Unless(mistyped, "Type "+c.Phrase+" to go ahead, or press esc"), no)
	}
	d.view = func(width, height int) View {
		if c.Phrase == "" {
			view := scrollingView(text, width, height, 2)
			view.Lines = append(view.Lines, "", FitRight(theme.hints([]Binding{yes, no}, width), width))
			return view
		}
		view := scrollingView(text, width, height, 3)
		line, cursor := d.inputLine(width, len(view.Lines)+2)
		view.Lines = append(view.Lines, "", "Type "+theme.Bad.Bold().Paint(c.Phrase)+" to "+yes.Label+":", line)
		view.Cursor = cursor
		return view
	}
	return d
}

// Prompt asks for one line of text.
type Prompt struct {
	Title              string
	Lines              []string // above the field
	Value, Placeholder string
	Secret             bool                    // also keeps spaces around the answer
	Check              func(text string) error // may be nil; no I/O. Its error shows under the field.
	Done               func(text string) tea.Cmd
	Cancel             func() tea.Cmd // may be nil
}

// Required is a Prompt's Check that refuses an empty answer. what is such as "path".
func Required(what string) func(string) error {
	return func(text string) error {
		if text == "" {
			return errors.New("type a " + what + ", or press esc")
		}
		return nil
	}
}

// Open makes the dialog.
func (p Prompt) Open(theme *Theme) *Dialog {
	d := newDialog(theme, p.Title)
	text := NewText(theme, p.Lines...)
	problem := ""
	d.cancel = p.Cancel
	d.edited = func() { problem = "" }
	d.input = NewInput(theme, p.Value)
	d.input.Placeholder = p.Placeholder
	d.input.Secret = p.Secret
	accept := func() tea.Cmd {
		answer := d.input.Value()
		if !p.Secret {
			answer = strings.TrimSpace(answer)
		}
		if p.Check != nil {
			if err := p.Check(answer); err != nil {
				problem = textutil.Printable(err.Error())
				return nil
			}
		}
		return d.close(func() tea.Cmd { return p.Done(answer) })
	}
	d.keys = func() []Binding { return []Binding{Bind("enter", "ok", "Accept", accept)} }
	d.view = func(width, height int) View {
		problems := theme.Bad.Wrap(problem, width)
		view := scrollingView(text, width, height, 2+len(problems))
		line, cursor := d.inputLine(width, len(view.Lines)+1)
		view.Lines = slices.Concat(view.Lines, []string{"", line}, problems)
		view.Cursor = cursor
		return view
	}
	return d
}
