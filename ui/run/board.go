package run

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/runlog"
	"pvefleet/ui/kit"
)

// job is how far one item has come.
type job struct {
	name    string
	pane    *pane
	step    provision.Step
	share   float64 // of the step
	overall float64
	outcome *provision.Outcome
	meterAt int // the number of its latest line in the pane, if that is a meter; else 0
}

func (j *job) waits() bool {
	return j.outcome == nil && (j.step == provision.StepAddress || j.step == provision.StepFirstBoot)
}

// pane is one host's jobs and log.
type pane struct {
	host    string
	jobs    []*job
	log     *kit.Text
	last    string
	written int // lines, those that the log has forgotten included
	tally
}

type tally struct {
	count, ended, failed int
	sum                  float64
}

func (t tally) share() float64 { return t.sum / float64(max(t.count, 1)) }

// board is the state of a run, made from its events.
type board struct {
	theme  *kit.Theme
	jobs   []*job // by item; nil for one that the run does not touch
	panes  []*pane
	events []provision.Event
	total  tally
	// waiting counts the jobs in a wait that can be skipped.
	waiting   int
	took      time.Duration
	nameWidth int

	focus  int
	zoomed bool
	hosts  *kit.Table[*pane]
}

func newBoard(theme *kit.Theme, plan *provision.Plan) *board {
	b := &board{theme: theme, jobs: make([]*job, len(plan.Items))}
	byHost := map[string]*pane{}
	for i := range plan.Items {
		item := &plan.Items[i]
		if item.Acts() {
			b.add(i, item, byHost)
		}
	}
	if len(b.panes) == 0 { // the run only clears away stray uploads
		b.open("clean-up")
	}
	b.hosts = b.hostTable()
	return b
}

func (b *board) open(host string) *pane {
	p := &pane{host: textutil.Printable(host), log: kit.NewText(b.theme)}
	p.log.Follow = true
	b.panes = append(b.panes, p)
	return p
}

func (b *board) add(index int, item *provision.Item, byHost map[string]*pane) {
	p := byHost[item.Host]
	if p == nil {
		p = b.open(item.Host)
		byHost[item.Host] = p
	}
	b.jobs[index] = &job{name: item.Name, pane: p, step: provision.StepQueued}
	p.jobs, b.nameWidth = append(p.jobs, b.jobs[index]), min(max(b.nameWidth, kit.Width(item.Name)), 24)
	p.count++
	b.total.count++
}

func (b *board) pane() *pane { return b.panes[b.focus] }

func (b *board) take(events []provision.Event) {
	for _, event := range events {
		if event.Kind != provision.Progressed {
			b.events = append(b.events, event)
			b.took = event.Time.Sub(b.events[0].Time)
		}
		if j := b.jobs[event.Item]; j != nil {
			b.advance(j, event)
		}
	}
}

func (b *board) advance(j *job, event provision.Event) {
	t, style, symbol := b.theme, kit.Style{}, " "
	if j.waits() {
		b.waiting--
	}
	overall := max(j.overall, event.Overall)
	switch event.Kind {
	case provision.StepBegan:
		j.step, j.share, style, symbol = event.Step, 0, t.Accent, "›"
	case provision.Progressed:
		j.share = event.Fraction
	case provision.Warned:
		style, symbol = t.Warning, kit.SymbolWarning
	case provision.Ended:
		j.outcome, overall, style, symbol = event.Outcome, 1, t.Good, kit.SymbolGood
		if event.Outcome.Err != nil {
			style, symbol = t.Bad, kit.SymbolBad
		}
	}
	for _, tally := range []*tally{&j.pane.tally, &b.total} {
		tally.sum += overall - j.overall
		if event.Kind == provision.Ended {
			tally.ended++
			if event.Outcome.Err != nil {
				tally.failed++
			}
		}
	}
	j.overall = overall
	if j.waits() {
		b.waiting++
	}
	if text := strings.TrimPrefix(textutil.Printable(runlog.Line(event)), "  "); text != "" {
		line := style.Paint(symbol) + " " + t.Muted.Paint(kit.Fit(j.name, b.nameWidth)) + "  " + style.Paint(text)
		j.write(line, event.Kind == provision.Logged && meter.MatchString(event.Text))
	}
}

// meter matches the lines that a copy, a migration or a download repeats with a higher figure.
var meter = regexp.MustCompile(`transferred [\d.]+ \w+ of |^ *\d+K[ .]+\d+%`)

// write adds a line to the job's pane. A meter takes the place of the one before it, so that a hundred of them do not
// push out all else.
func (j *job) write(line string, isMeter bool) {
	p := j.pane
	p.last = line
	if isMeter && j.meterAt > 0 && p.log.Rewrite(p.written-j.meterAt, line) {
		return
	}
	p.log.Append(line)
	p.written++
	if j.meterAt = 0; isMeter {
		j.meterAt = p.written
	}
}

// transcript is the events as a file.
func transcript(plan *provision.Plan, events []provision.Event) []byte {
	var text []byte
	for _, event := range events {
		if line := textutil.Printable(runlog.Line(event)); line != "" {
			text = fmt.Appendf(text, "%s %s  %s\n", event.Time.Format(time.TimeOnly), runlog.Label(plan.Items[event.Item].VM), line)
		}
	}
	return text
}
