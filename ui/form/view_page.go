package form

import (
	"cmp"
	"fmt"
	"strings"

	"pvefleet/model"
	"pvefleet/ui/kit"
)

const (
	minLabel   = 14
	valueWidth = 26
	noteRoom   = 20 // what a long value leaves of its note
)

// page draws exactly height lines, scrolled to the focus. The last is kept for saying what is out of view.
func (s *Screen) page(problems model.Problems, width, height int) ([]string, *kit.Point) {
	t, room := s.env.Theme, height-1
	s.top = max(min(s.top, s.focus.line-2, len(s.lines)-room), s.focus.line-room+1, 0)
	label := minLabel
	for _, l := range s.lines {
		if len(l.cells) == 1 {
			label = min(max(label, kit.Width(l.title)+2), width/3)
		}
	}
	var cursor *kit.Point
	drawn := make([]string, height)
	for y, l := range s.lines[s.top:min(s.top+room, len(s.lines))] {
		column := -1
		if s.top+y == s.focus.line {
			column = s.focus.column
		}
		text, x := s.drawLine(l, problems, column, label, width-2)
		if drawn[y] = t.Row(text, width, column >= 0); column >= 0 && s.focus.input != nil {
			cursor = &kit.Point{X: x + 2, Y: y}
		}
	}
	var hidden []string
	if s.top > 0 {
		hidden = append(hidden, fmt.Sprintf("↑ %d more", s.top))
	}
	if below := len(s.lines) - s.top - room; below > 0 {
		hidden = append(hidden, fmt.Sprintf("↓ %d more", below))
	}
	drawn[room] = "  " + t.Muted.Paint(strings.Join(hidden, "  "))
	return drawn, cursor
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
		return kit.Fit(t.Accent.Paint("+ Add"), label+valueWidth+2) + note, 0
	}
	title := model.Printable(l.title)
	if column >= 0 {
		title = t.Strong.Paint(title)
	}
	room := width - label
	if note != "" {
		room = min(max(valueWidth, kit.Width(s.value(c))+1), room-2-min(kit.Width(note), noteRoom))
	}
	value, x := s.drawCell(c, column >= 0, room)
	return kit.Fit(title, label-1) + " " + value + "  " + note, label + x
}

func (s *Screen) drawCell(c cell, focused bool, width int) (string, int) {
	if input := s.focus.input; focused && input != nil && input.Value() != "" {
		return input.View(width)
	}
	return kit.Fit(s.value(c), width), 0
}

// drawRow draws a table's heading or one of its rows.
func (s *Screen) drawRow(l line, problems model.Problems, column, width int) (string, int) {
	t := s.env.Theme
	each := min((width-30)/tableColumns, 24)
	text, widths := kit.Fit(t.Muted.Paint(l.title), 4), []int{each, each, each}
	if l.slot != nil {
		text, widths = kit.Fit(l.title, 11)+kit.Fit(s.slot(l, problems), 10), []int{6, min(width/5-2, 26), 9}
	}
	for i, title := range l.columns {
		text += " " + kit.Fit(t.Muted.Paint(strings.ToUpper(title)), widths[i]+1)
	}
	var x int
	var note string
	for i, c := range l.cells {
		mark := " "
		if i == column {
			mark = t.Accent.Bold().Paint("›")
		}
		if p, faulty := problemAt(problems, c); faulty && c.kind != blankCell && (note == "" || i == column) {
			note = s.fault(p)
		}
		if c.kind == moreCell {
			text += mark + t.Accent.Paint("more")
			continue
		}
		value, at := s.drawCell(c, i == column, widths[i])
		if i == column {
			x = kit.Width(text) + 1 + at
		}
		text += mark + value + " "
	}
	if len(l.cells) == tableColumns {
		text += "     "
	}
	for _, c := range l.cells {
		if note == "" && c.kind == valueCell {
			note = s.warning(c)
		}
	}
	return text + "  " + note, x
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
	if _, faulty := problemAt(problems, l.cells[tableColumns-1]); faulty {
		return t.Bad.Bold().Paint(kit.SymbolBad + " " + name)
	}
	return "  " + t.Good.Paint(name)
}

// value is a field's own value, or muted, the one that it inherits.
func (s *Screen) value(c cell) string {
	t, text := s.env.Theme, s.doc.text(c.key)
	switch {
	case c.kind == blankCell:
		return ""
	case text == "" && s.place.row == "" && isSlot(c.key) && !s.draft.vm.Written(c.key):
		return t.Muted.Paint("auto")
	case text == "":
		return t.Muted.Paint(switchSign(c, cmp.Or(s.inherited(c, s.draft.values[c.key]), "-")))
	case c.field.Secret:
		return strings.Repeat("•", min(len([]rune(text)), valueWidth))
	case c.field.Source == model.SourceSSHKeys && text != emptyList:
		return model.Printable(keyTitles(s.keyItems()))
	}
	first, _, _ := strings.Cut(text[:min(len(text), maxInline)], "\n")
	if count := strings.Count(strings.TrimRight(text, "\n"), "\n") + 1; count > 1 {
		return kit.Cut(model.Printable(first), valueWidth) + t.Muted.Paint(" ("+kit.Count(count, "line")+")")
	}
	return switchSign(c, model.Printable(first))
}

func isSlot(key string) bool { return strings.HasSuffix(key, ".interface") }

func switchSign(c cell, text string) string {
	switch {
	case c.field.Type == model.TypeBool && text == "true":
		return kit.SymbolOn + " true"
	case c.field.Type == model.TypeBool && text == "false":
		return kit.SymbolOff + " false"
	}
	return text
}

// inherited is what a key comes to without the entry: a weaker layer's value, the hosts' obvious choice or the default.
func (s *Screen) inherited(c cell, setting model.Setting) string {
	vm := s.draft.vm
	switch {
	case c.field.Source == model.SourceSSHKeys && setting.Text != "" && s.doc.text(c.key) == "":
		return model.Printable(cmp.Or(keyTitles(vm.CloudInit.SSHKeys), setting.Text))
	case setting.Text != "":
		return setting.Text
	case c.key == keyHosts:
		return cmp.Or(s.env.Config.DefaultHost, "none")
	case c.key == keyName:
		return "such as web"
	case c.field.Key == "secrets":
		return "env:NAME or file:PATH"
	case c.field.Source == model.SourceDiskStorages && c.field.Default != "" && c.key != "disk.storage":
		return cmp.Or(vm.Disk.Storage, s.inherited(cellOf(valueCell, "disk.storage"), model.Setting{}))
	}
	return cmp.Or(s.hostsChoice(c), c.field.Default)
}

// hostsChoice is what every chosen host would pick for a key that is left to it.
func (s *Screen) hostsChoice(c cell) string {
	if c.field.Default == "from the host" {
		for _, choice := range s.offers.all(c.field.Source) {
			if choice.Default {
				return choice.Value
			}
		}
	}
	return ""
}

// note stands beside a field: its problem, a host that lacks its value, or where its value came from.
func (s *Screen) note(c cell, problems model.Problems) string {
	if p, faulty := problemAt(problems, c); faulty {
		return s.fault(p)
	}
	return cmp.Or(s.warning(c), s.env.Theme.Muted.Paint(model.Printable(s.source(c))))
}

func (s *Screen) fault(p model.Problem) string {
	return s.env.Theme.Bad.Paint(kit.SymbolBad + " " + model.Printable(p.Cause))
}

func (s *Screen) warning(c cell) string {
	if absence := s.absence(c.field, s.doc.text(c.key)); absence != "" {
		return s.env.Theme.Warning.Paint(kit.SymbolWarning + " " + absence)
	}
	return ""
}

// source names the layer that gives a key its value, unless that is the entry or nobody.
func (s *Screen) source(c cell) string {
	origin, written := s.draft.vm.Origin(c.key)
	own := s.doc.text(c.key) != "" || s.doc.layer().Rows(c.key) > 0
	switch above := strings.HasPrefix(origin.Layer, "each.") || strings.HasPrefix(origin.Layer, "on."); {
	case above:
		return "set by " + origin.Layer
	case own:
		return s.doc.recalled[c.key]
	case written:
		return origin.Layer
	case s.hostsChoice(c) != "":
		return c.field.Default
	}
	return ""
}
