// Package kit holds what every screen is drawn with: the theme, the frame, the key table, and a few widgets.
//
// Everything draws into a []string, one styled line each, measured in cells. Text from a host or a user must
// pass textutil.Printable before it is painted. Widgets do no I/O, and are used through pointers.
package kit

import (
	"image/color"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
)

// Symbols that go with a state's colour, so that it reads without colour too. Each is one cell wide.
const (
	SymbolGood    = "✓"
	SymbolBad     = "✗"
	SymbolWarning = "!"
	SymbolOn      = "●"
	SymbolOff     = "○"
	SymbolCursor  = "▌"
	SymbolArrow   = "→"
	SymbolPending = "↻"
)

// Style paints text. It undoes only what it set, so painted text can lie on a highlighted row.
// The zero value paints nothing.
type Style struct{ open, close string }

// Paint styles one line of text.
func (s Style) Paint(text string) string {
	if text == "" {
		return ""
	}
	return s.open + text + s.close
}

// Bold is the same style in bold.
func (s Style) Bold() Style { return s.with(ansi.Style{}.Bold(), ansi.Style{}.Normal()) }

func (s Style) with(on, off ansi.Style) Style {
	return Style{s.open + on.String(), off.String() + s.close}
}

func (s Style) reversed() Style {
	return s.with(ansi.Style{}.Reverse(true), ansi.Style{}.Reverse(false))
}

func foreground(c color.Color) Style {
	return Style{}.with(ansi.Style{}.ForegroundColor(c), ansi.Style{}.ForegroundColor(nil))
}

// Theme names colours by role. The background is the terminal's own. There is one Theme for the program, which
// changes in place when the terminal reports its colours: keep the pointer, and paint when drawing, not before.
type Theme struct {
	Strong  Style // names and headings
	Accent  Style // the focus, keys, what is under way
	Muted   Style // labels, help, what matters less
	Faint   Style // rules, borders and the empty part of bars; never text
	Good    Style
	Warning Style
	Bad     Style

	Series []Style // tell several things of one kind apart; none is like a state's colour

	row     Style // the selected row's background; unset where only 16 colours or none are to be had
	rowText Style // its plain text
	spin    int
}

// NewTheme starts dark and in full colour, until the terminal says otherwise.
func NewTheme() *Theme {
	theme := &Theme{}
	theme.Adapt(true, colorprofile.TrueColor)
	return theme
}

// Adapt fits the colours to a terminal.
func (t *Theme) Adapt(dark bool, profile colorprofile.Profile) {
	dim := Style{}.with(ansi.Style{}.Faint(), ansi.Style{}.Normal())
	*t = Theme{Strong: Style{}.Bold(), Muted: dim, Faint: dim, Series: []Style{{}}, spin: t.spin}
	switch {
	case profile < colorprofile.ANSI:
		t.Accent, t.Warning, t.Bad = t.Strong, t.Strong, t.Strong
	case profile == colorprofile.ANSI:
		t.Accent = foreground(lipgloss.LightDark(dark)(lipgloss.Blue, lipgloss.Cyan))
		t.Good = foreground(lipgloss.Green)
		t.Warning = foreground(lipgloss.Yellow)
		t.Bad = foreground(lipgloss.Red)
		t.Series = []Style{t.Accent, foreground(lipgloss.Magenta), {}}
	default:
		pick := func(onLight, onDark string) color.Color {
			return lipgloss.LightDark(dark)(lipgloss.Color(onLight), lipgloss.Color(onDark))
		}
		t.Accent = foreground(pick("#0b62c4", "#6cb6ff"))
		t.Muted = foreground(pick("#636c76", "#8d96a0"))
		t.Faint = foreground(pick("#c4cad1", "#434a54"))
		t.Good = foreground(pick("#15732f", "#6bd08a"))
		t.Warning = foreground(pick("#8a5c00", "#e8b75a"))
		t.Bad = foreground(pick("#c21c28", "#ff7b72"))
		t.Series = []Style{
			t.Accent, foreground(pick("#8250df", "#d2a8ff")), foreground(pick("#0a7377", "#56d4dd")),
			foreground(pick("#bf3989", "#ff9bce")), foreground(pick("#7d5a3c", "#d9b38c")),
		}
		t.rowText = foreground(pick("#1f2328", "#e6edf3"))
		background := pick("#e4edf8", "#2a313c")
		if profile == colorprofile.ANSI256 { // The nearest of the 256 colours would be purple on teal.
			t.Muted = foreground(pick("242", "247"))
			t.Faint = foreground(pick("251", "239"))
			t.Good = foreground(pick("22", "78"))
			t.Warning = foreground(pick("94", "179"))
			t.Bad = foreground(pick("124", "210"))
			t.rowText = foreground(pick("234", "255"))
			background = pick("255", "236")
		}
		t.row = Style{}.with(ansi.Style{}.BackgroundColor(background), ansi.Style{}.BackgroundColor(nil))
	}
}

// Row draws a line of a list at exactly width cells, the first two of which hold the cursor. A selected row is
// highlighted from edge to edge.
func (t *Theme) Row(line string, width int, selected bool) string {
	return t.markedRow(" ", Fit(line, width-2), selected)
}

func (t *Theme) markedRow(mark, line string, selected bool) string {
	switch {
	case !selected:
		return " " + mark + line
	case t.row == Style{}:
		return t.Accent.Paint(SymbolCursor) + Style{}.reversed().Paint(ansi.Strip(mark+line))
	default:
		// The row has its own text colour, so that it reads even where the terminal did not tell its background.
		line = strings.ReplaceAll(line, t.Muted.open, t.rowText.open)
		line = strings.ReplaceAll(t.Accent.Paint(SymbolCursor)+mark+line, t.rowText.close, t.rowText.open)
		return t.row.Paint(t.rowText.Paint(line))
	}
}

// Badge is a word on a block of the style's colour.
func (t *Theme) Badge(style Style, text string) string {
	return style.Bold().reversed().Paint(" " + text + " ")
}

// Heading is a title followed by a rule, width cells in all.
func (t *Theme) Heading(title string, width int) string {
	return Cut(t.Strong.Paint(title)+" "+t.Rule(width-Width(title)-1), width)
}

// Rule is a horizontal line.
func (t *Theme) Rule(width int) string { return t.Faint.Paint(repeat("─", width)) }

// Hint is a key and what it does, as the footer shows them.
func (t *Theme) Hint(key, label string) string {
	return t.Accent.Bold().Paint(key) + " " + t.Muted.Paint(label)
}

var spinnerFrames = []string{"◐", "◓", "◑", "◒"}

// Spinner is one cell that turns while the screen says that it is moving.
func (t *Theme) Spinner() string { return t.Accent.Paint(spinnerFrames[t.spin%len(spinnerFrames)]) }

// Spin turns every spinner one step.
func (t *Theme) Spin() { t.spin++ }
