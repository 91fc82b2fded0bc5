package run

import (
	"fmt"
	"slices"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision"
	"pvefleet/ui/guest"
	"pvefleet/ui/kit"
)

// The smallest pane that is worth drawing, and the width at which one reads well.
const (
	paneMinWidth, paneMinHeight = 38, 6
	paneGoodWidth               = 62
)

// grid is how many columns and rows of panes to draw; none if they would be too small.
func grid(panes, width, height int) (columns, rows int) {
	for columns = max(min(panes, width/paneGoodWidth), 1); width/columns >= paneMinWidth; columns++ {
		if rows = (panes + columns - 1) / columns; height/rows >= paneMinHeight {
			return (panes + rows - 1) / rows, rows
		}
	}
	return 0, 0
}

// draw gives each host a pane. Where they are too many, each gets a line, and the one in focus a pane.
func (b *board) draw(width, height int) []string {
	if b.zoomed || len(b.panes) == 1 {
		return b.drawPane(b.pane(), width, height, true)
	}
	columns, rows := grid(len(b.panes), width, height)
	if columns == 0 {
		b.hosts.Select(b.pane().host)
		lines := b.hosts.View(width, height-max(height/3, paneMinHeight+1))
		return append(lines, b.drawPane(b.pane(), width, height-len(lines), false)...)
	}
	var lines []string
	for group := range slices.Chunk(b.panes, columns) {
		share := (height - len(lines) + rows - 1) / rows
		var blocks []func(int) []string
		for _, p := range group {
			blocks = append(blocks, func(width int) []string { return b.drawPane(p, width, share, p == b.pane()) })
		}
		lines = append(lines, kit.SideBySide(width, " ", blocks...)...)
		rows--
	}
	return lines
}

func (b *board) hostTable() *kit.Table[*pane] {
	type column = kit.Column[*pane]
	t := b.theme
	name := func(p *pane) string { return p.host }
	table := kit.NewTable(t, name,
		column{Min: 4, Max: 20, Text: name, Cell: func(p *pane, _ int) string { return t.Strong.Paint(p.host) }},
		column{Min: 10, Cell: func(p *pane, width int) string { return t.Bar(p.share(), width, b.styleOf(p.tally)) }},
		column{Min: 7, Cell: func(p *pane, _ int) string { return b.score(p.tally) }},
		column{Min: 20, Max: 1000, Cell: func(p *pane, _ int) string { return p.last }})
	table.SetRows(b.panes)
	return table
}

func (b *board) styleOf(count tally) kit.Style {
	switch {
	case count.failed > 0:
		return b.theme.Bad
	case count.ended == count.count:
		return b.theme.Good
	default:
		return b.theme.Accent
	}
}

// score is how many went well, of how many, after a symbol for how it stands.
func (b *board) score(count tally) string {
	symbol := b.theme.Spinner()
	if count.failed > 0 {
		symbol = b.theme.Bad.Paint(kit.SymbolBad)
	} else if count.ended == count.count {
		symbol = b.theme.Good.Paint(kit.SymbolGood)
	}
	return fmt.Sprintf("%s %d/%d", symbol, count.ended-count.failed, count.count)
}

func (b *board) progress() string {
	return b.theme.Bar(b.total.share(), 16, b.styleOf(b.total)) + " " + b.score(b.total)
}

func (b *board) drawPane(p *pane, width, height int, focused bool) []string {
	t := b.theme
	inner, room := width-4, height-2
	lines := b.jobLines(p, inner, max(room/2, 1))
	if room-len(lines) > 5 {
		lines = append(lines, t.Rule(inner))
	}
	p.log.Cut, p.log.Indent = !b.zoomed && len(b.panes) > 1, b.nameWidth+4
	lines = append(lines, p.log.View(inner, room-len(lines))...)
	title, status, border := t.Strong.Paint(p.host), b.score(p.tally), t.Faint
	if focused {
		title, border = t.Badge(t.Accent, p.host), t.Accent
	}
	if !p.log.Follow {
		status = t.Joined(t.Warning.Paint("paused"), t.Muted.Paint(p.log.Position()), status)
	}
	return t.Box(title, status, lines, width, border)
}

// jobLines shows every job if they fit, and otherwise those that failed or are under way.
func (b *board) jobLines(p *pane, width, height int) []string {
	jobs := p.jobs
	if len(jobs) > height {
		jobs = nil
		for rank := range 4 {
			for _, j := range p.jobs {
				if len(jobs) < height && j.rank() == rank {
					jobs = append(jobs, j)
				}
			}
		}
	}
	lines := make([]string, len(jobs))
	for i, j := range jobs {
		lines[i] = b.jobLine(j, width)
	}
	if len(jobs) < len(p.jobs) && height > 3 {
		lines[height-1] = b.theme.Muted.Paint(fmt.Sprintf("  and %d more", len(p.jobs)-height+1))
	}
	return lines
}

func (j *job) rank() int {
	switch {
	case j.outcome != nil && j.outcome.Err != nil:
		return 0
	case j.outcome != nil:
		return 3
	case j.step == provision.StepQueued || j.step == provision.StepAfter:
		return 2
	default:
		return 1
	}
}

func (b *board) jobLine(j *job, width int) string {
	t := b.theme
	name := " " + kit.Fit(j.name, min(b.nameWidth, width/2-2)) + "  "
	room := width - 1 - kit.Width(name)
	barWidth := min(room-min(room/2+2, 27), 60)
	switch j.rank() {
	case 0:
		return t.Bad.Paint(kit.SymbolBad) + t.Strong.Paint(name) + t.Bad.Paint(textutil.Printable(j.outcome.Err.Error()))
	case 1:
		step := string(j.step)
		if j.share > 0 {
			step += fmt.Sprintf(" %.0f%%", j.share*100)
		}
		return t.Spinner() + t.Strong.Paint(name) + t.Bar(j.overall, barWidth, t.Accent) + "  " + step
	case 2:
		return t.Muted.Paint(kit.SymbolOff+name) + t.Bar(0, barWidth, t.Accent) + "  " + t.Muted.Paint(string(j.step))
	default:
		return t.Good.Paint(kit.SymbolGood) + t.Strong.Paint(name) + t.Bar(1, barWidth, t.Good) + "  " + t.Joined(doneWord(j.outcome.Action), guest.Address(&j.outcome.VM))
	}
}
