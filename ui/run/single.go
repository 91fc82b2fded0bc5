package run

import (
	"slices"

	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// singleLog is one VM's part of the run, in the whole window.
type singleLog struct {
	job       *job
	log       *kit.Text
	isConsole bool // it has all that the guest printed, in place of the steps

	endsWithPercentage bool // the next percentage then takes the place of the last line
}

// showSingle builds a VM's log from the events so far. Later ones are added as they come.
func (pr *progress) showSingle(j *job, console bool) {
	pr.single = &singleLog{job: j, log: kit.NewText(pr.theme), isConsole: console}
	pr.single.log.Follow = true
	pr.single.log.Indent = 2
	for _, event := range pr.events {
		if pr.jobs[event.Item] == j {
			pr.single.add(pr.theme, event)
		}
	}
}

func (s *singleLog) add(t *kit.Theme, event apply.Event) {
	if s.isConsole && event.Kind == apply.ConsoleLine {
		s.log.Append(event.Text)
	}
	text := eventText(event)
	if s.isConsole || text == "" {
		return
	}
	symbol, style := eventSymbol(t, event)
	line := style.Paint(symbol + " " + text)
	if s.endsWithPercentage && isPercentage(event) {
		s.log.Rewrite(0, line)
	} else {
		s.log.Append(line)
	}
	s.endsWithPercentage = isPercentage(event)
}

// chosenJob is the VM whose log is shown, or else the one in the focused pane that most needs to be seen.
func (pr *progress) chosenJob() *job {
	if pr.single != nil {
		return pr.single.job
	}
	jobs := pr.focusedPane().jobs
	if len(jobs) == 0 {
		return nil
	}
	return slices.MinFunc(jobs, func(a, b *job) int { return int(a.state() - b.state()) })
}

// moveSingle goes on to another VM of the run.
func (pr *progress) moveSingle(by int) {
	var jobs []*job
	for _, p := range pr.panes {
		jobs = append(jobs, p.jobs...)
	}
	next := (slices.Index(jobs, pr.single.job) + by + len(jobs)) % len(jobs)
	pr.showSingle(jobs[next], pr.single.isConsole)
}

// currentLog is the one that scrolling and searching act on.
func (pr *progress) currentLog() *kit.Text {
	if pr.single != nil {
		return pr.single.log
	}
	return pr.focusedPane().log
}

func (pr *progress) drawSingle(width, height int) []string {
	t, s := pr.theme, pr.single
	inner, room := width-4, height-4
	lines := []string{pr.jobLine(s.job, inner), t.Rule(inner)}
	if s.isConsole && s.log.Len() == 0 {
		lines = append(lines, kit.Fill([]string{t.Muted.Paint("Nothing has come from its serial console.")}, room)...)
	} else {
		lines = append(lines, s.log.View(inner, room)...)
	}
	title := t.Badge(s.job.style, s.job.name) + t.Muted.Paint(" on "+s.job.pane.host)
	var status []string
	if !s.log.Follow {
		status = append(status, t.Warning.Paint("paused"), t.Muted.Paint(s.log.Position()))
	}
	if s.isConsole {
		status = append(status, t.Muted.Paint("serial console, "+wording.Count(s.log.Len(), "line")))
	}
	return t.Box(title, t.Joined(status...), lines, width, t.Accent)
}
