package form

import (
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

const (
	sidebarFrom  = 104 // the width from which the sections stand beside the fields
	paneFrom     = 150 // and the help and the TOML too
	sidebarWidth = 17
	pageWidth    = 100
	helpHeight   = 4
	paneHelp     = 13
	madeHeight   = 14
)

func (s *Screen) View(width, height int) kit.View {
	t := s.env.Theme
	if s.finder != nil {
		return s.finder.view(t, width, height)
	}
	problems := s.problems()
	view := kit.View{Status: s.status(problems), Note: s.summary(problems, width-4)}
	if width < sidebarFrom || height < len(sections()) {
		page, cursor := s.pageOverHelp(problems, width, height-2)
		view.Lines, view.Cursor = append([]string{s.strip(problems, width), ""}, page...), shifted(cursor, 0, 2)
		return view
	}
	gap := " " + t.Faint.Paint("│") + " "
	width -= sidebarWidth + 3
	var page []string
	if width+sidebarWidth+3 < paneFrom {
		page, view.Cursor = s.pageOverHelp(problems, width, height)
	} else {
		left := min(pageWidth, width*3/5)
		page, view.Cursor = s.pageOverMade(problems, left, height)
		right := width - left - 3
		pane := append(kit.Fill(s.help(problems, right, paneHelp-1), paneHelp), s.toml(right, height-paneHelp)...)
		page = kit.Beside(page, left, gap, kit.Fill(pane, height))
	}
	view.Lines, view.Cursor = kit.Beside(s.sidebar(problems), sidebarWidth, gap, page), shifted(view.Cursor, sidebarWidth+3, 0)
	return view
}

func shifted(cursor *kit.Point, x, y int) *kit.Point {
	if cursor == nil {
		return nil
	}
	return &kit.Point{X: cursor.X + x, Y: cursor.Y + y}
}

func (s *Screen) pageOverHelp(problems model.Problems, width, height int) ([]string, *kit.Point) {
	room := max(helpHeight, min(height-24, paneHelp))
	page, cursor := s.page(problems, width, height-room)
	return append(page, kit.Fill(s.help(problems, width, room), room)...), cursor
}

func (s *Screen) pageOverMade(problems model.Problems, width, height int) ([]string, *kit.Point) {
	if height < 2*madeHeight+4 {
		return s.page(problems, width, height)
	}
	page, cursor := s.page(problems, width, height-madeHeight)
	return append(page, kit.Fill(s.made(problems, width, madeHeight), madeHeight)...), cursor
}

// tabs are the sections' names, each marked if it has a problem or a value of the entry's own.
func (s *Screen) tabs(problems model.Problems) []string {
	t := s.env.Theme
	marks := make([]string, len(sections()))
	for _, field := range fields() {
		if !slices.Contains(basicKeys, field.Key) && (s.doc.text(field.Key) != "" || s.doc.layer().Rows(field.Key) > 0) {
			marks[sectionOf(field.Key)] = t.Accent.Paint("•")
		}
	}
	for _, p := range problems {
		section := sectionOf(p.Key)
		if slices.Contains(basicKeys, p.Key) && s.place.section != section {
			section = 0
		}
		marks[section] = t.Bad.Paint(kit.SymbolBad)
	}
	tabs := make([]string, len(marks))
	for i, name := range sections() {
		style := t.Muted
		if i == s.place.section {
			style = t.Accent.Bold()
		}
		tabs[i] = style.Paint(name) + kit.Fit(marks[i], 1)
	}
	return tabs
}

func (s *Screen) sidebar(problems model.Problems) []string {
	lines := s.tabs(problems)
	for i, tab := range lines {
		lines[i] = "  " + tab
	}
	lines[s.place.section] = s.env.Theme.Accent.Paint("›") + lines[s.place.section][1:]
	return lines
}

// strip is as many sections as fit on a line, around the one in view.
func (s *Screen) strip(problems model.Problems, width int) string {
	t, tabs, current := s.env.Theme, s.tabs(problems), s.place.section
	for i, tab := range tabs {
		tabs[i] = " " + tab
	}
	tabs[current] = t.Badge(t.Accent, sections()[current])
	fits := func(from, to int) bool { return kit.Width(strings.Join(tabs[from:to], "")) <= width-3 }
	from, to := 0, min(current+2, len(tabs))
	for !fits(from, to) {
		from++
	}
	for to < len(tabs) && fits(from, to+1) {
		to++
	}
	before, after := " ", ""
	if from > 0 {
		before = t.Muted.Paint("‹")
	}
	if to < len(tabs) {
		after = t.Muted.Paint("›")
	}
	return kit.Spread(before+strings.Join(tabs[from:to], ""), after, width)
}

func (s *Screen) status(problems model.Problems) string {
	t := s.env.Theme
	var hosts, state string
	if failed := s.offers.failed(); len(failed) > 0 {
		hosts = t.Warning.Paint(kit.SymbolWarning + " cannot read " + few(failed))
	} else if waiting := s.offers.waiting(); waiting > 0 {
		hosts = t.Spinner() + t.Muted.Paint(" reading "+wording.Count(waiting, "host"))
	}
	switch {
	case len(problems) > 0:
		state = t.Bad.Paint(kit.SymbolBad + " " + wording.Count(len(problems), "problem"))
	case !s.unnamed():
		state = t.Good.Paint(kit.SymbolGood + " ready")
	}
	if s.doc.unsaved() && s.doc.fleet.Path+s.doc.preset != "" {
		return t.Joined(hosts, t.Muted.Paint("unsaved"), state)
	}
	return t.Joined(hosts, state)
}
