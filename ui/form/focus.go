package form

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/ui/kit"
)

// focus is the cell that keys go to.
type focus struct {
	line, column     int
	input            *kit.Input // nil unless the cell is typed into
	edited           bool       // since the focus came
	selected         bool       // typing replaces the text, because the user did not type it
	inheritedSetting model.Setting
}

func (s *Screen) cell() cell { return s.lines[s.focus.line].cells[s.focus.column] }

// showPage shows a page, with the focus on its first cell.
func (s *Screen) showPage(at pageID) {
	s.pageID = at
	s.lines = s.linesOf(at)
	s.top = 0
	s.focusOn(0, 0)
}

func (s *Screen) moveSections(pages int) {
	count := len(sections())
	s.showPage(pageID{section: (s.pageID.section + pages + count) % count})
}

// layOut builds the page again, and keeps the focus on its cell if that is still there.
func (s *Screen) layOut() {
	focused := s.cell()
	if row := s.pageID.row; row != "" && !s.hasRow(row) {
		s.showPage(pageID{section: s.pageID.section})
	}
	s.lines = s.linesOf(s.pageID)
	if y, x, found := locate(s.lines, focused.kind, focused.key); found {
		s.focus.line, s.focus.column = y, x
	} else {
		s.focusOn(s.focus.line, s.focus.column)
	}
}

func (s *Screen) hasRow(row string) bool {
	layer, _ := s.rowsLayer(listOf(row))
	_, there := layer.Text(row)
	return there || row == keyDisk
}

func locate(lines []line, kind cellKind, key string) (y, x int, found bool) {
	for y, l := range lines {
		if x := slices.IndexFunc(l.cells, func(c cell) bool { return c.kind == kind && c.key == key }); x >= 0 {
			return y, x, true
		}
	}
	return 0, 0, false
}

// focusOn takes the first cell at or after a place on the page.
func (s *Screen) focusOn(y, x int) {
	y = min(y, len(s.lines)-1)
	for s.lines[y].cells == nil {
		y++
	}
	x = min(x, len(s.lines[y].cells)-1)
	for s.lines[y].cells[x].kind == blankCell {
		x++
	}
	s.focus = focus{line: y, column: x}
	c := s.cell()
	if c.kind != valueCell {
		return
	}
	s.focus.inheritedSetting = s.inheritedSetting(c.key)
	if c.field.Type == model.TypeBool || c.field.Source == model.SourceSSHKeys {
		return
	}
	// Text that one line cannot hold unchanged is left to the editor.
	if text := s.doc.text(c.key); len(text) < maxInline {
		if input := kit.NewInput(s.env.Theme, text); input.Value() == text {
			input.Secret = c.field.Secret
			s.focus.input = input
			s.focus.selected = text != "" && !c.field.Multiline && !s.doc.typed[c.key]
		}
	}
}

const maxInline = 4096

// moveLines goes up or down, and wraps around at the ends.
func (s *Screen) moveLines(by int) {
	y := s.focus.line
	for {
		y = (y + by + len(s.lines)) % len(s.lines)
		if s.lines[y].cells != nil {
			s.focusOn(y, s.focus.column)
			return
		}
	}
}

// moveCells goes to the next cell or the one before, in reading order.
func (s *Screen) moveCells(by int) {
	cells := s.lines[s.focus.line].cells
	if x := s.focus.column + by; x >= 0 && x < len(cells) && cells[x].kind != blankCell {
		s.focusOn(s.focus.line, x)
		return
	}
	s.focus.column = 0
	if by < 0 {
		s.focus.column = tableColumns
	}
	s.moveLines(by)
}

// goTo puts the focus on a key: on this page if it is here, else in its section or on its row's page.
// For a key that has no cell, such as a row of a stronger layer, it goes to the table.
func (s *Screen) goTo(key string) {
	home := pageID{section: sectionOf(key)}
	pages := []pageID{s.pageID, home}
	if row := rowOf(key); row != "" && s.hasRow(row) {
		pages = append(pages, pageID{home.section, row})
	}
	candidates := []cell{{kind: valueCell, key: key}, {kind: moreCell, key: key}, {kind: addCell, key: listOf(key)}}
	for _, want := range candidates {
		for _, at := range pages {
			lines := s.linesOf(at)
			if y, x, found := locate(lines, want.kind, want.key); found {
				s.pageID = at
				s.lines = lines
				s.focusOn(y, x)
				return
			}
		}
	}
	s.showPage(home)
}

// goToProblem shows a problem at its field, or in a box if it has none.
func (s *Screen) goToProblem(p model.Problem) tea.Cmd {
	key := fieldOf(p.Key)
	if key == "" {
		return s.env.Explain("This cannot be fixed in the form", p)
	}
	if _, _, here := locate(s.lines, valueCell, key); !here && slices.Contains(basicKeys, key) {
		s.showPage(pageID{})
	}
	s.goTo(key)
	return nil
}

// nextProblem is the one after the focused field's, or else the first.
func (s *Screen) nextProblem(problems model.Problems) model.Problem {
	next := 0
	for i, p := range problems {
		if fieldOf(p.Key) == s.cell().key {
			next = (i + 1) % len(problems)
		}
	}
	return problems[next]
}

// back leaves a row's page, then a section, then the form.
func (s *Screen) back() tea.Cmd {
	row := s.pageID.row
	switch {
	case row != "":
		s.showPage(pageID{section: s.pageID.section})
		s.goTo(row)
	case s.pageID.section != 0:
		s.showPage(pageID{})
	default:
		return s.unlessUnsaved("Leave the form?", s.env.Pop)
	}
	return nil
}
