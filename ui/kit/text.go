package kit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// textCap is how many lines a Text keeps when it is appended to.
const textCap = 5000

// Text is lines that scroll and can be searched. Only the lines in view are wrapped.
type Text struct {
	Follow bool // keep the end in view; scrolling up stops it
	Cut    bool // cut long lines instead of wrapping them
	Indent int  // cells at the start of a line that its later rows leave empty

	theme         *Theme
	lines         []string
	top           place
	width, height int
	query         string
	match         int
	missed        bool
}

// place is a row on screen: a line, and which of its wrapped rows.
type place struct{ line, row int }

func (p place) before(other place) bool {
	return p.line < other.line || p.line == other.line && p.row < other.row
}

// NewText holds lines, which may be painted.
func NewText(theme *Theme, lines ...string) *Text {
	return &Text{theme: theme, lines: lines, width: 80, height: 1}
}

// SetLines replaces the lines and keeps the place. It is cheap, and may be called when drawing.
func (t *Text) SetLines(lines []string) { t.lines = lines }

// Append adds lines, and forgets the oldest when there are thousands.
func (t *Text) Append(lines ...string) {
	t.lines = append(t.lines, lines...)
	if extra := len(t.lines) - textCap; extra > textCap/4 {
		t.lines = slices.Clone(t.lines[extra:])
		t.top.line, t.match = max(t.top.line-extra, 0), max(t.match-extra, 0)
	}
}

// Rewrite replaces the line that has this many after it, and reports whether it is still kept.
func (t *Text) Rewrite(after int, line string) bool {
	if after >= len(t.lines) {
		return false
	}
	t.lines[len(t.lines)-1-after] = line
	return true
}

// Len counts the lines.
func (t *Text) Len() int { return len(t.lines) }

// Rewind goes back to the top.
func (t *Text) Rewind() { t.top, t.Follow = place{}, false }

// Keys scroll.
func (t *Text) Keys() []Binding { return moves(t.Scroll, t.height-1) }

// MatchKeys go from one match of Find to another.
func (t *Text) MatchKeys() []Binding {
	const why = "Search with / first"
	return []Binding{
		Act("n", "next", "To the next match", func() { t.Next(1) }).Unless(t.query == "", why),
		Act("N", "", "To the match before", func() { t.Next(-1) }).Unless(t.query == "", why),
	}
}

// Found says how the last Find or Next went, for the right of the search line.
func (t *Text) Found() string {
	if t.missed && t.query != "" {
		return "no match"
	}
	return ""
}

// Scroll moves by a number of rows, stopping at the ends.
func (t *Text) Scroll(by int) {
	t.settle()
	t.Follow = t.Follow && by >= 0
	switch {
	case by < -textCap:
		t.top = place{}
	case by > textCap:
		t.top = t.lastTop()
	default:
		t.top = t.step(t.top, by)
	}
}

func (t *Text) rows(line int) []string {
	text := t.lines[line]
	if t.query != "" {
		text = t.highlight(text)
	}
	if t.Cut {
		return []string{Cut(text, t.width)}
	}
	if t.Indent > 0 && t.Indent < t.width/2 && Width(text) > t.width {
		return Hang(ansi.Truncate(text, t.Indent, ""), Style{}, ansi.TruncateLeft(text, t.Indent, ""), t.width)
	}
	return Wrap(text, t.width)
}

func (t *Text) step(at place, by int) place {
	at.row += by
	for at.row < 0 && at.line > 0 {
		at.line--
		at.row += len(t.rows(at.line))
	}
	for at.line < len(t.lines) && at.row > 0 {
		count := len(t.rows(at.line))
		if at.row < count {
			break
		}
		at = place{at.line + 1, at.row - count}
	}
	return place{at.line, max(at.row, 0)}
}

func (t *Text) lastTop() place { return t.step(place{line: len(t.lines)}, -t.height) }

func (t *Text) settle() {
	if last := t.lastTop(); t.Follow || last.before(t.top) {
		t.top = last
	}
}

// View is exactly height lines.
func (t *Text) View(width, height int) []string {
	t.width, t.height = width, max(height, 0)
	t.settle()
	var rows []string
	for line := t.top.line; line < len(t.lines) && len(rows) < t.top.row+height; line++ {
		rows = append(rows, t.rows(line)...)
	}
	return Fill(rows[min(t.top.row, len(rows)):], height)
}

// Position says how far down the last View was, and is empty when everything was in view.
func (t *Text) Position() string {
	switch last := t.lastTop(); {
	case last == place{}:
		return ""
	case !t.top.before(last):
		return "end"
	case t.top == place{}:
		return "more ↓"
	default:
		return fmt.Sprintf("%d%%", 100*t.top.line/max(last.line, 1))
	}
}

// Find highlights a query, which is in lower case, and goes to its first match from the top of the view,
// or while the query is being edited, from the last match.
func (t *Text) Find(query string) {
	if t.query == "" {
		t.match = t.top.line
	}
	t.query, t.match = query, t.match-1
	t.Next(1)
}

// Next goes to the next match, or with -1 the one before, round the ends.
func (t *Text) Next(direction int) {
	count := len(t.lines)
	t.missed = true
	for i := 1; i <= count && t.query != ""; i++ {
		line := ((t.match+i*direction)%count + count) % count
		if strings.Contains(strings.ToLower(ansi.Strip(t.lines[line])), t.query) {
			t.match, t.Follow, t.missed = line, false, false
			t.top = t.step(place{line: line}, -t.height/3)
			return
		}
	}
}

func (t *Text) highlight(line string) string {
	plain := ansi.Strip(line)
	lower := strings.ToLower(plain)
	if !strings.Contains(lower, t.query) {
		return line
	}
	mark := t.theme.Warning.reversed()
	if len(lower) != len(plain) { // the offsets of one do not hold in the other
		return mark.Paint(plain)
	}
	var painted strings.Builder
	for at := strings.Index(lower, t.query); at >= 0; at = strings.Index(lower, t.query) {
		end := at + len(t.query)
		painted.WriteString(plain[:at] + mark.Paint(plain[at:end]))
		plain, lower = plain[end:], lower[end:]
	}
	return painted.String() + plain
}
