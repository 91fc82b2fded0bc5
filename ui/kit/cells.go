package kit

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// Width is how many cells a line takes. Styles take none.
func Width(line string) int { return ansi.StringWidth(line) }

// Cut shortens a line to at most width cells, ending it with an ellipsis if anything was lost.
func Cut(line string, width int) string {
	if width <= 0 {
		return ""
	}
	return ansi.Truncate(line, width, "…")
}

// Fit cuts or pads a line to exactly width cells.
func Fit(line string, width int) string {
	line, room := cutToWidth(line, width)
	return line + repeat(" ", room)
}

// FitRight is Fit, aligned right.
func FitRight(line string, width int) string {
	line, room := cutToWidth(line, width)
	return repeat(" ", room) + line
}

func cutToWidth(line string, width int) (cut string, room int) {
	used := Width(line)
	if used > width {
		line = Cut(line, width)
		used = Width(line)
	}
	return line, width - used
}

// Spread puts left and right at the two ends of exactly width cells. Left gives way first.
func Spread(left, right string, width int) string {
	if right == "" {
		return Fit(left, width)
	}
	right = Cut(" "+right, width)
	return Fit(left, width-Width(right)) + right
}

// Wrap breaks text into lines of at most width cells, at spaces where it can.
func Wrap(text string, width int) []string {
	if !strings.Contains(text, "\n") && Width(text) <= width {
		return []string{text}
	}
	// Names and flags must not break at their hyphens, which is where the library would break them.
	const unbreakable = "\u2011"
	width = max(width, 2)
	wrapped := ansi.Wrap(strings.ReplaceAll(text, "-", unbreakable), width, "")
	// Wrap can overrun after leading spaces; lipgloss carries the styles over the breaks.
	wrapped = lipgloss.Wrap(ansi.Hardwrap(wrapped, width, true), width, "")
	return strings.Split(strings.ReplaceAll(wrapped, unbreakable, "-"), "\n")
}

// Wrap wraps text and paints each line.
func (s Style) Wrap(text string, width int) []string {
	lines := Wrap(text, width)
	for i, line := range lines {
		lines[i] = s.Paint(line)
	}
	return lines
}

// Hang wraps and paints text after a prefix, such as a symbol or a label, and indents the later lines to match.
func Hang(prefix string, style Style, text string, width int) []string {
	indent := repeat(" ", Width(prefix))
	lines := style.Wrap(text, width-len(indent))
	for i, line := range lines {
		lines[i] = prefix + line
		prefix = indent
	}
	return lines
}

// WarningLines wraps a text after the symbol of a warning.
func (t *Theme) WarningLines(text string, width int) []string {
	return Hang(t.Warning.Paint(SymbolWarning+" "), Style{}, text, width)
}

// Fill cuts or pads lines to exactly height.
func Fill(lines []string, height int) []string {
	filled := make([]string, max(height, 0))
	copy(filled, lines)
	return filled
}

// Beside puts right next to left, which is fitted to leftWidth cells.
func Beside(left []string, leftWidth int, gap string, right []string) []string {
	lines := Fill(left, max(len(left), len(right)))
	for i := range lines {
		lines[i] = Fit(lines[i], leftWidth) + gap
		if i < len(right) {
			lines[i] += right[i]
		}
	}
	return lines
}

// SideBySide shares a width evenly among blocks, each drawn for the width that it gets.
func SideBySide(width int, gap string, blocks ...func(width int) []string) []string {
	each := (width - Width(gap)*(len(blocks)-1)) / len(blocks)
	if len(blocks) == 1 {
		return blocks[0](width)
	}
	return Beside(blocks[0](each), each, gap, SideBySide(width-each-Width(gap), gap, blocks[1:]...))
}

// Clip cuts lines to a width and a height.
func Clip(lines []string, width, height int) []string {
	clipped := make([]string, min(len(lines), max(height, 0)))
	for i := range clipped {
		clipped[i] = Cut(lines[i], width)
	}
	return clipped
}

// Joined puts a muted dot between the parts that are not empty.
func (t *Theme) Joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), t.Muted.Paint(" · "))
}

// Center puts each line in the middle of the width, and the block a little above the middle of the height.
func Center(lines []string, width, height int) []string {
	placed := make([]string, max(height-len(lines), 0)*2/5, max(height, len(lines)))
	for _, line := range lines {
		placed = append(placed, repeat(" ", (width-Width(line))/2)+Cut(line, width))
	}
	return Fill(placed, height)
}

// Notice fills a space that is empty, loading or failed: a painted headline, and under it what to do next.
func (t *Theme) Notice(headline, advice string, width, height int) []string {
	return Center(append([]string{headline, ""}, t.Muted.Wrap(advice, min(width, 64))...), width, height)
}

// Box draws a border around lines, with a title and a status in its top edge. The lines get width-4 cells.
func (t *Theme) Box(title, status string, lines []string, width int, border Style) []string {
	if status != "" {
		status = Cut(" "+status+" ", width/2)
	}
	title = " " + Cut(title, width-6-Width(status)) + " "
	rule := repeat("─", width-4-Width(title)-Width(status))
	box := make([]string, 0, len(lines)+2)
	box = append(box, border.Paint("╭─")+title+border.Paint(rule)+status+border.Paint("─╮"))
	side := border.Paint("│")
	for _, line := range lines {
		box = append(box, side+" "+Fit(line, width-4)+" "+side)
	}
	return append(box, border.Paint("╰"+repeat("─", width-2)+"╯"))
}

func repeat(text string, count int) string { return strings.Repeat(text, max(count, 0)) }
