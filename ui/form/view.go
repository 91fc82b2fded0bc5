package form

import (
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

const (
	sidebarMinWidth = 104 // the width from which the sections stand beside the fields
	paneMinWidth    = 150 // and the help and the TOML too
	sidebarWidth    = 17
	pageWidth       = 100
	helpHeight      = 4
	paneHelp        = 13
	previewHeight   = 14
)

func (s *Screen) View(width, height int) kit.View {
	t := s.env.Theme
	if s.keySearch != nil {
		return s.keySearch.view(t, width, height)
	}
	problems := s.problems()
	view := kit.View{Status: s.status(problems), Note: s.summary(problems, width-4)}
	if width < sidebarMinWidth || height < len(sections()) {
		page, cursor := s.pageOverHelp(problems, width, height-2)
		view.Lines = append([]string{s.tabBar(problems, width), ""}, page...)
		view.Cursor = shifted(cursor, 0, 2)
		return view
	}
	gap := " " + t.Faint.Paint("│") + " "
	width -= sidebarWidth + 3
	var page []string
	if width+sidebarWidth+3 < paneMinWidth {
		page, view.Cursor = s.pageOverHelp(problems, width, height)
	} else {
		left := min(pageWidth, width*3/5)
		page, view.Cursor = s.pageOverPreview(problems, left, height)
		right := width - left - 3
		pane := append(kit.Fill(s.help(problems, right, paneHelp-1), paneHelp), s.toml(right, height-paneHelp)...)
		page = kit.Beside(page, left, gap, kit.Fill(pane, height))
	}
	view.Lines = kit.Beside(s.sidebar(problems), sidebarWidth, gap, page)
	view.Cursor = shifted(view.Cursor, sidebarWidth+3, 0)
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

func (s *Screen) pageOverPreview(problems model.Problems, width, height int) ([]string, *kit.Point) {
	if height < 2*previewHeight+4 {
		return s.page(problems, width, height)
	}
	page, cursor := s.page(problems, width, height-previewHeight)
	return append(page, kit.Fill(s.previewLines(problems, width, previewHeight), previewHeight)...), cursor
}

// tabs are the sections' names, each marked if it has a problem or a value of the entry's own.
func (s *Screen) tabs(problems model.Problems) []string {
	t := s.env.Theme
	marks := make([]string, len(sections()))
	for _, field := range fields() {
		isSet := s.doc.text(field.Key) != "" || s.doc.layer().Rows(field.Key) > 0
		if s.editsVMs() && field.Key == keyTags { // they are in the entry from the start
			_, isSet = s.changes().Text(keyTags)
		}
		if isSet && !slices.Contains(basicKeys, field.Key) {
			marks[sectionOf(field.Key)] = t.Accent.Paint("•")
		}
	}
	for _, p := range problems {
		section := sectionOf(p.Key)
		if slices.Contains(basicKeys, p.Key) && s.pageID.section != section {
			section = 0
		}
		marks[section] = t.Bad.Paint(kit.SymbolBad)
	}
	tabs := make([]string, len(marks))
	for i, name := range sections() {
		style := t.Muted
		if i == s.pageID.section {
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
	lines[s.pageID.section] = s.env.Theme.Accent.Paint("›") + lines[s.pageID.section][1:]
	return lines
}

// tabBar is as many sections as fit on a line, around the one in view.
func (s *Screen) tabBar(problems model.Problems, width int) string {
	t := s.env.Theme
	tabs := s.tabs(problems)
	current := s.pageID.section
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
	if failed := s.hostChoices.failed(); len(failed) > 0 {
		hosts = t.Warning.Paint(kit.SymbolWarning + " cannot read " + firstNames(failed))
	} else if waiting := s.hostChoices.waiting(); waiting > 0 {
		hosts = t.Spinner() + t.Muted.Paint(" reading "+wording.Count(waiting, "host"))
	}
	switch {
	case len(problems) > 0:
		state = t.Bad.Paint(kit.SymbolBad + " " + wording.Count(len(problems), "problem"))
	case !s.awaitingName():
		state = t.Good.Paint(kit.SymbolGood + " ready")
	}
	if s.doc.unsaved() && s.doc.fleet.Path+s.doc.preset != "" {
		return t.Joined(hosts, t.Muted.Paint("unsaved"), state)
	}
	return t.Joined(hosts, state)
}
