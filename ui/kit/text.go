package kit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// maxTextLines is how many lines a Text keeps when it is appended to.
const maxTextLines = 5000

// Text is lines that scroll and can be searched. Only the lines in view are wrapped.
type Text struct {
	Follow bool // keep the end in view; scrolling up stops it
	Cut    bool // cut long lines instead of wrapping them
	Indent int  // cells at the start of a line that its later rows leave empty

	theme         *Theme
	lines         []string
	top           textPosition
	width, height int
	query         string
	match         int
	noMatch       bool
}

// textPosition is a row on screen: a line, and which of its wrapped rows.
type textPosition struct{ line, row int }

func (p textPosition) before(other textPosition) bool {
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
	if extra := len(t.lines) - maxTextLines; extra > maxTextLines/4 {
		t.lines = slices.Clone(t.lines[extra:])
		t.top.line = max(t.top.line-extra, 0)
		t.match = max(t.match-extra, 0)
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
func (t *Text) Rewind() {
	t.top = textPosition{}
	t.Follow = false
}

// Keys scroll.
func (t *Text) Keys() []Binding { return scrollKeys(t.Scroll, t.height-1) }

// MatchKeys go from one match of Find to another.
func (t *Text) MatchKeys() []Binding {
	const why = "Search with / first"
	return []Binding{
		Act("]", "next match", "To the next match", func() { t.Next(1) }).In(GroupView).Unless(t.query == "", why),
		Act("[", "", "To the match before", func() { t.Next(-1) }).In(GroupView).Unless(t.query == "", why),
	}
}

// Found says how the last Find or Next went, for the right of the search line.
func (t *Text) Found() string {
	if t.noMatch && t.query != "" {
		return "no match"
	}
	return ""
}

// Scroll moves by a number of rows, stopping at the ends.
func (t *Text) Scroll(by int) {
	t.clampTop()
	t.Follow = t.Follow && by >= 0
	switch {
	case by < -maxTextLines:
		t.top = textPosition{}
	case by > maxTextLines:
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

func (t *Text) step(at textPosition, by int) textPosition {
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
		at = textPosition{at.line + 1, at.row - count}
	}
	return textPosition{at.line, max(at.row, 0)}
}

func (t *Text) lastTop() textPosition { return t.step(textPosition{line: len(t.lines)}, -t.height) }

func (t *Text) clampTop() {
	if last := t.lastTop(); t.Follow || last.before(t.top) {
		t.top = last
	}
}

// View is exactly height lines.
func (t *Text) View(width, height int) []string {
	t.width, t.height = width, max(height, 0)
	t.clampTop()
	var rows []string
	for line := t.top.line; line < len(t.lines) && len(rows) < t.top.row+height; line++ {
		rows = append(rows, t.rows(line)...)
	}
	return Fill(rows[min(t.top.row, len(rows)):], height)
}

// Position says how far down the last View was, and is empty when everything was in view.
func (t *Text) Position() string {
	last := t.lastTop()
	switch {
	case last == textPosition{}:
		return ""
	case !t.top.before(last):
		return "end"
	case t.top == textPosition{}:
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
	t.query = query
	t.match--
	t.Next(1)
}

// Next goes to the next match, or with -1 the one before, and wraps around at the ends.
func (t *Text) Next(direction int) {
	count := len(t.lines)
	t.noMatch = true
	for i := 1; i <= count && t.query != ""; i++ {
		line := ((t.match+i*direction)%count + count) % count
		if strings.Contains(strings.ToLower(ansi.Strip(t.lines[line])), t.query) {
			t.match = line
			t.Follow = false
			t.noMatch = false
			t.top = t.step(textPosition{line: line}, -t.height/3)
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
	if len(lower) != len(plain) { // Byte offsets in one do not hold in the other.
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
