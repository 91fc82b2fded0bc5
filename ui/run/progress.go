package run

import (
	"slices"
	"strings"
	"time"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// job is how far one item has come.
type job struct {
	name      string
	style     kit.Style // of its name
	pane      *pane
	step      apply.Step
	stepBegan time.Time
	activity  string // what its guest is doing
	address   string
	overall   float64
	outcome   *apply.Outcome // nil until the item has ended
	// percentageLine is the number of the job's latest line in the pane if that line is a percentage, and else 0.
	percentageLine int
}

// inSkippableWait reports whether the job is waiting for its guest.
func (j *job) inSkippableWait() bool {
	skippable := []apply.Step{apply.StepAddress, apply.StepFirstBoot, apply.StepGuestUpdate}
	return j.outcome == nil && slices.Contains(skippable, j.step)
}

// pane is one host's jobs and log.
type pane struct {
	host      string
	jobs      []*job
	log       *kit.Text
	lastLine  string
	lineCount int // includes the lines that the log has dropped
	jobCounts
}

// jobCounts sums up a group of jobs.
type jobCounts struct {
	count, ended, failed int
	overallSum           float64
}

func (c *jobCounts) fraction() float64 { return c.overallSum / float64(max(c.count, 1)) }

// record counts an event that took its job forward by the given fraction.
func (c *jobCounts) record(event apply.Event, gained float64) {
	c.overallSum += gained
	if event.Kind != apply.Ended {
		return
	}
	c.ended++
	if event.Outcome.Err != nil {
		c.failed++
	}
}

// progress is the state of a run, built from its events.
type progress struct {
	theme     *kit.Theme
	jobs      []*job // by item; nil for one that the run does not touch
	panes     []*pane
	events    []apply.Event
	total     jobCounts
	waiting   int // how many jobs are in a wait that can be skipped
	took      time.Duration
	now       time.Time // of the latest tick
	nameWidth int

	focus  int
	zoomed bool
	single *singleLog // nil while the hosts' panes are shown
	hosts  *kit.Table[*pane]
}

const maxNameWidth = 24

func newProgress(theme *kit.Theme, p *plan.Plan) *progress {
	pr := &progress{theme: theme, jobs: make([]*job, len(p.Items))}
	byHost := map[string]*pane{}
	for i := range p.Items {
		if item := &p.Items[i]; item.Acts() {
			pr.addJob(i, item, byHost)
		}
	}
	if len(pr.panes) == 0 { // The run only removes stray uploads.
		pr.addPane("clean-up")
	}
	pr.hosts = pr.hostTable()
	return pr
}

func (pr *progress) addPane(host string) *pane {
	p := &pane{host: textutil.Printable(host), log: kit.NewText(pr.theme)}
	p.log.Follow = true
	pr.panes = append(pr.panes, p)
	return p
}

func (pr *progress) addJob(index int, item *plan.Item, byHost map[string]*pane) {
	p := byHost[item.Host]
	if p == nil {
		p = pr.addPane(item.Host)
		byHost[item.Host] = p
	}
	j := &job{name: wording.ItemName(item), pane: p, step: apply.StepQueued}
	j.style = pr.theme.Series[len(p.jobs)%len(pr.theme.Series)]
	pr.jobs[index] = j
	p.jobs = append(p.jobs, j)
	p.count++
	pr.total.count++
	pr.nameWidth = min(max(pr.nameWidth, kit.Width(j.name)), maxNameWidth)
}

func (pr *progress) focusedPane() *pane { return pr.panes[pr.focus] }

func (pr *progress) addEvents(events []apply.Event) {
	for _, event := range events {
		if event.Kind != apply.Progressed {
			pr.events = append(pr.events, event)
			pr.took = event.Time.Sub(pr.events[0].Time)
		}
		if j := pr.jobs[event.Item]; j != nil {
			pr.updateJob(j, event)
			pr.logEvent(j, event)
			if pr.single != nil && pr.single.job == j {
				pr.single.add(pr.theme, event)
			}
		}
	}
}

func (pr *progress) updateJob(j *job, event apply.Event) {
	if j.inSkippableWait() {
		pr.waiting--
	}
	overall := max(j.overall, event.Overall)
	switch event.Kind {
	case apply.StepBegan:
		j.step, j.stepBegan, j.activity = event.Step, event.Time, ""
	case apply.BootPhase, apply.BootPackage, apply.BootCommand:
		j.activity = strings.TrimSpace(eventText(event))
	case apply.AddressFound:
		j.address = event.Text
	case apply.Ended:
		j.outcome = event.Outcome
		overall = 1
	}
	j.pane.record(event, overall-j.overall)
	pr.total.record(event, overall-j.overall)
	j.overall = overall
	if j.inSkippableWait() {
		pr.waiting++
	}
}

func eventText(event apply.Event) string {
	return strings.TrimPrefix(textutil.Printable(wording.EventText(event)), "  ")
}

func (pr *progress) logEvent(j *job, event apply.Event) {
	text := eventText(event)
	if text == "" {
		return
	}
	symbol, style := eventSymbol(pr.theme, event)
	name := j.style.Paint(kit.Fit(j.name, pr.nameWidth))
	j.writeLine(style.Paint(symbol)+" "+name+"  "+style.Paint(text), isPercentage(event))
}

func isPercentage(event apply.Event) bool {
	return event.Kind == apply.Logged && proxmox.IsProgressLine(event.Text)
}

func eventSymbol(t *kit.Theme, event apply.Event) (string, kit.Style) {
	switch event.Kind {
	case apply.StepBegan:
		return "›", t.Accent
	case apply.BootPhase, apply.AddressFound:
		return " ", t.Accent
	case apply.BootCommand:
		return " ", t.Strong
	case apply.Logged, apply.BootOutput:
		return " ", t.Muted
	case apply.Warned:
		return t.Mark(wording.MarkWarning)
	case apply.Ended:
		return t.Mark(wording.OutcomeLabel(event.Outcome).Mark)
	default:
		return " ", kit.Style{}
	}
}

// writeLine adds a line to the job's pane. A percentage replaces the one before it, so that a hundred of them do not
// push everything else out.
func (j *job) writeLine(line string, isPercentage bool) {
	p := j.pane
	p.lastLine = line
	if isPercentage && j.percentageLine > 0 && p.log.Rewrite(p.lineCount-j.percentageLine, line) {
		return
	}
	p.log.Append(line)
	p.lineCount++
	j.percentageLine = 0
	if isPercentage {
		j.percentageLine = p.lineCount
	}
}

// formatLog writes events as the run's own log has them.
func formatLog(p *plan.Plan, events []apply.Event) []byte {
	var text []byte
	for _, event := range events {
		text = append(text, wording.EventLog(p.Items[event.Item].VM, event)...)
	}
	return text
}
