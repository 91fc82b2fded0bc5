package form

import (
	"cmp"
	"fmt"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/ui/kit"
)

const (
	minLabel   = 16
	valueWidth = 26
	noteRoom   = 20 // what a long value leaves of its note
)

// page draws exactly height lines, scrolled to the focus. The last is kept for saying what is out of view.
func (s *Screen) page(problems model.Problems, width, height int) ([]string, *kit.Point) {
	t := s.env.Theme
	room := height - 1
	s.top = max(min(s.top, s.focus.line-2, len(s.lines)-room), min(s.focus.line+2, len(s.lines))-room, 0)
	label := minLabel
	for _, l := range s.lines {
		if len(l.cells) == 1 {
			label = min(max(label, kit.Width(l.title)+4), width*2/5)
		}
	}
	var cursor *kit.Point
	var drawn []string
	grouped := !s.editsVMs() && s.pageID.section == 0 && len(s.lines)+2*len(basicGroups) <= room
	for y, l := range s.lines[s.top:min(s.top+room, len(s.lines))] {
		column := -1
		if s.top+y == s.focus.line {
			column = s.focus.column
		}
		if grouped && basicGroups[l.cells[0].key] != "" {
			if y > 0 {
				drawn = append(drawn, "")
			}
			drawn = append(drawn, t.Heading(basicGroups[l.cells[0].key], width))
		}
		text, x := s.drawLine(l, problems, column, label, width-2)
		if column >= 0 && s.focus.input != nil {
			cursor = &kit.Point{X: x + 2, Y: len(drawn)}
		}
		drawn = append(drawn, t.Row(strings.TrimRight(text, " "), width, column >= 0))
	}
	var hidden []string
	if s.top > 0 {
		hidden = append(hidden, fmt.Sprintf("↑ %d more", s.top))
	}
	if below := len(s.lines) - s.top - room; below > 0 {
		hidden = append(hidden, fmt.Sprintf("↓ %d more", below))
	}
	return append(kit.Fill(drawn, room), "  "+t.Muted.Paint(strings.Join(hidden, "  "))), cursor
}

// drawLine also gives the cursor's column. column is the focused cell, or -1.
func (s *Screen) drawLine(l line, problems model.Problems, column, label, width int) (string, int) {
	t := s.env.Theme
	switch {
	case l.tabular:
		return s.drawRow(l, problems, column, width)
	case l.gap():
		return "", 0
	case l.cells == nil:
		return t.Heading(l.title, width), 0
	}
	c := l.cells[0]
	note := s.note(c, problems)
	if c.kind == addCell {
		return kit.Fit(t.Accent.Paint(cmp.Or(l.title, "+ Add")), label+valueWidth+2) + note, 0
	}
	title := textutil.Printable(l.title)
	if column >= 0 {
		title = t.Strong.Paint(title)
	}
	room := width - label
	if note != "" {
		room = min(max(valueWidth, kit.Width(s.value(c))+1), room-2-min(kit.Width(note), noteRoom))
	}
	value, x := s.drawCell(c, column >= 0, room)
	opens := " "
	if hasChoices(c.field) {
		opens = t.Accent.Paint("▾")
	}
	return kit.Fit(title, label-3) + " " + opens + " " + value + "  " + note, label + x
}

func (s *Screen) drawCell(c cell, focused bool, width int) (string, int) {
	if input := s.focus.input; focused && input != nil && input.Value() != "" {
		if s.focus.selected {
			value := kit.Cut(s.value(c), width-1)
			return kit.Fit(s.env.Theme.Selected(value), width), kit.Width(value)
		}
		return input.View(width)
	}
	return kit.Fit(s.value(c), width), 0
}

// drawRow draws a table's heading or one of its rows.
func (s *Screen) drawRow(l line, problems model.Problems, column, width int) (string, int) {
	t := s.env.Theme
	each := min((width-30)/tableColumns, 24)
	text := kit.Fit(t.Muted.Paint(l.title), 4)
	widths := []int{each, each, each}
	if l.slot != nil {
		text = kit.Fit(l.title, 11) + kit.Fit(s.slot(l, problems), 10)
		widths = []int{6, min(width/7+2, 26), 9}
	}
	for i, title := range l.columns {
		text += " " + kit.Fit(t.Muted.Paint(strings.ToUpper(title)), widths[i]+1)
	}
	var x int
	var note, more string
	for i, c := range l.cells {
		mark := " "
		if i == column {
			mark = t.Accent.Bold().Paint("›")
		}
		p, hasProblem := problemAt(problems, c)
		if hasProblem && c.kind != blankCell && (note == "" || i == column) {
			note = s.problemNote(p)
		}
		if c.kind == moreCell {
			more = mark + t.Accent.Paint("more")
			continue
		}
		value, at := s.drawCell(c, i == column, widths[i])
		if i == column {
			x = kit.Width(text) + 1 + at
		}
		text += mark + value + " "
	}
	if note != "" && column != tableColumns && width-kit.Width(text) < 2*noteRoom {
		return text + " " + note, x // the problem needs the room more
	}
	for _, c := range l.cells {
		if note == "" && c.kind == valueCell {
			note = s.warning(c)
		}
	}
	return text + kit.Fit(more, 7) + note, x
}

// slot is a drive's resolved slot, marked when its interface has a problem, as both sides of a clash do.
func (s *Screen) slot(l line, problems model.Problems) string {
	t := s.env.Theme
	if l.cells == nil {
		return t.Muted.Paint("  SLOT")
	}
	name := "-"
	if l.slot.Bus != "" {
		name = l.slot.String()
	}
	if _, hasProblem := problemAt(problems, l.cells[tableColumns-1]); hasProblem {
		return t.Bad.Bold().Paint(kit.SymbolBad + " " + name)
	}
	return "  " + t.Good.Paint(name)
}
