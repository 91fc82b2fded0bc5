package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/wording"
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
		rows = (panes + columns - 1) / columns
		if height/rows >= paneMinHeight {
			return (panes + rows - 1) / rows, rows
		}
	}
	return 0, 0
}

// draw gives each host a pane. Where they are too many, each gets a line, and the one in focus a pane.
func (pr *progress) draw(width, height int) []string {
	if pr.single != nil {
		return pr.drawSingle(width, height)
	}
	if pr.zoomed || len(pr.panes) == 1 {
		return pr.drawPane(pr.focusedPane(), width, height, true)
	}
	columns, rows := grid(len(pr.panes), width, height)
	if columns == 0 {
		pr.hosts.Select(pr.focusedPane().host)
		lines := pr.hosts.View(width, height-max(height/3, paneMinHeight+1))
		return append(lines, pr.drawPane(pr.focusedPane(), width, height-len(lines), false)...)
	}
	var lines []string
	for group := range slices.Chunk(pr.panes, columns) {
		rowHeight := (height - len(lines) + rows - 1) / rows
		var blocks []func(int) []string
		for _, p := range group {
			blocks = append(blocks, func(width int) []string {
				return pr.drawPane(p, width, rowHeight, p == pr.focusedPane())
			})
		}
		lines = append(lines, kit.SideBySide(width, " ", blocks...)...)
		rows--
	}
	return lines
}

func (pr *progress) hostTable() *kit.Table[*pane] {
	type column = kit.Column[*pane]
	t := pr.theme
	name := func(p *pane) string { return p.host }
	bar := func(p *pane, width int) string { return t.Bar(p.fraction(), width, pr.barStyle(p.jobCounts)) }
	table := kit.NewTable(t, name,
		column{Min: 4, Max: 20, Text: name, Cell: func(p *pane, _ int) string { return t.Strong.Paint(p.host) }},
		column{Min: 10, Cell: bar},
		column{Min: 7, Cell: func(p *pane, _ int) string { return pr.doneCount(p.jobCounts) }},
		column{Min: 20, Max: 1000, Cell: func(p *pane, _ int) string { return p.lastLine }})
	table.SetRows(pr.panes)
	return table
}

func (pr *progress) barStyle(count jobCounts) kit.Style {
	switch {
	case count.failed > 0:
		return pr.theme.Bad
	case count.ended == count.count:
		return pr.theme.Good
	default:
		return pr.theme.Accent
	}
}

// doneCount is such as "✓ 3/4": how many jobs succeeded, of how many.
func (pr *progress) doneCount(count jobCounts) string {
	symbol := pr.theme.Spinner()
	if count.failed > 0 {
		symbol = pr.theme.Bad.Paint(kit.SymbolBad)
	} else if count.ended == count.count {
		symbol = pr.theme.Good.Paint(kit.SymbolGood)
	}
	return fmt.Sprintf("%s %d/%d", symbol, count.ended-count.failed, count.count)
}

func (pr *progress) statusBar() string {
	return pr.theme.Bar(pr.total.fraction(), 16, pr.barStyle(pr.total)) + " " + pr.doneCount(pr.total)
}

func (pr *progress) drawPane(p *pane, width, height int, focused bool) []string {
	t := pr.theme
	inner, room := width-4, height-2
	lines := pr.jobLines(p, inner, max(room/2, 1))
	if room-len(lines) > 5 {
		lines = append(lines, t.Rule(inner))
	}
	p.log.Cut = false
	p.log.Indent = pr.nameWidth + 4
	if inner < paneGoodWidth-4 { // a narrow pane has no room to line a line's rest up with its start
		p.log.Indent = 4
	}
	lines = append(lines, p.log.View(inner, room-len(lines))...)
	title := t.Strong.Paint(p.host)
	status := pr.doneCount(p.jobCounts)
	border := t.Faint
	if focused {
		title = t.Badge(t.Accent, p.host)
		border = t.Accent
	}
	if !p.log.Follow {
		status = t.Joined(t.Warning.Paint("paused"), t.Muted.Paint(p.log.Position()), status)
	}
	return t.Box(title, status, lines, width, border)
}

// jobLines shows every job if they fit, and otherwise those that failed or are under way.
func (pr *progress) jobLines(p *pane, width, height int) []string {
	jobs := p.jobs
	if len(jobs) > height {
		jobs = nil
		for state := range jobStateCount {
			for _, j := range p.jobs {
				if len(jobs) < height && j.state() == state {
					jobs = append(jobs, j)
				}
			}
		}
	}
	lines := make([]string, len(jobs))
	for i, j := range jobs {
		lines[i] = pr.jobLine(j, width)
	}
	switch hidden := len(p.jobs) - len(jobs); {
	case hidden > 0 && height > 3:
		lines[height-1] = pr.theme.Muted.Paint(fmt.Sprintf("  and %d more", hidden+1))
	case hidden > 0: // a line is too much to spare
		more := pr.theme.Muted.Paint(fmt.Sprintf(" and %d more", hidden))
		lines[height-1] = kit.Fit(pr.jobLine(jobs[height-1], width-kit.Width(more)), width-kit.Width(more)) + more
	}
	return lines
}

// jobState orders the jobs by how much they need to be seen.
type jobState int

const (
	jobFailed jobState = iota
	jobRunning
	jobQueued
	jobDone
	jobStateCount
)

func (j *job) state() jobState {
	switch {
	case j.outcome != nil && j.outcome.Err != nil:
		return jobFailed
	case j.outcome != nil:
		return jobDone
	case j.step == apply.StepQueued || j.step == apply.StepAfter:
		return jobQueued
	default:
		return jobRunning
	}
}

func (pr *progress) jobLine(j *job, width int) string {
	t := pr.theme
	name := " " + kit.Fit(j.name, min(pr.nameWidth, width/2-2)) + "  "
	room := width - 1 - kit.Width(name)
	barWidth := min(room/4, 40)
	step := string(j.step)
	boldName := j.style.Bold().Paint(name)
	switch j.state() {
	case jobFailed:
		cause := textutil.Printable(j.outcome.Err.Error())
		return t.Bad.Paint(kit.SymbolBad) + boldName + t.Bad.Paint(cause)
	case jobRunning:
		elapsed := max(pr.now.Sub(j.stepBegan), 0) // A step may have begun since the latest tick.
		clock := t.Muted.Paint(units.FormatDuration(elapsed.Truncate(time.Second)))
		if room-barWidth > 50 {
			clock = t.Joined(j.address, clock)
		}
		doing := kit.Fit(cmp.Or(j.activity, step), room-barWidth-3-kit.Width(clock))
		return t.Spinner() + boldName + t.Bar(j.overall, barWidth, t.Accent) + "  " + doing + " " + clock
	case jobQueued:
		return t.Muted.Paint(kit.SymbolOff+name) + t.Bar(0, barWidth, t.Accent) + "  " + t.Muted.Paint(step)
	default:
		label := wording.OutcomeLabel(j.outcome)
		symbol, style := t.Mark(label.Mark)
		result := t.Joined(label.Text, wording.Address(&j.outcome.VM))
		return style.Paint(symbol) + boldName + t.Bar(1, barWidth, style) + "  " + result
	}
}
