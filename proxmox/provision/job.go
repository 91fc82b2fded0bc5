package provision

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

// job is the work on one item of a plan.
type job struct {
	run           *Run
	index         int
	item          *Item
	queued, ended chan struct{}
	leave         func() // gives its room on the node to the next job
	hide          *strings.Replacer
	ownSeed       string // the volume that it uploaded

	mu      sync.Mutex // over what background work reports too: step, overall, warnings
	step    Step
	overall float64
	outcome Outcome
}

func newJob(r *Run, index int) *job {
	item := &r.plan.Items[index]
	j := &job{
		run: r, index: index, item: item, queued: make(chan struct{}), ended: make(chan struct{}),
		outcome: Outcome{VM: item.VM, Action: item.Action}, hide: strings.NewReplacer(),
	}
	if item.Action == Create {
		j.outcome.VMID, j.outcome.MACs = 0, nil
	}
	return j
}

func (j *job) lane() *lane { return j.run.lane(j.item.site, j.item.Node) }

// conceal keeps guest secrets and the credentials in image URLs out of all that the job reports.
func (j *job) conceal(s supplies) {
	var pairs []string
	for _, source := range s.images {
		if source.image.Kind == catalogue.URL {
			pairs = append(pairs, source.image.Location, imageName(catalogue.Image{Written: source.image.Location}))
		}
	}
	for _, secret := range s.secrets {
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortestSecret {
				pairs = append(pairs, line, "********")
			}
		}
	}
	j.hide = strings.NewReplacer(pairs...)
}

// shortestSecret: masking shorter ones would garble the log, and so give them away.
const shortestSecret = 4

func (j *job) safe(text string) string { return textutil.Printable(j.hide.Replace(text)) }

// spans say which part of an item's progress each step covers.
var spans = map[Step][2]float64{
	StepImage: {0, .3}, StepSeed: {.3, .35}, StepStop: {.1, .35}, StepDestroy: {.35, .4},
	StepCreate: {.4, .7}, StepClone: {.3, .65}, StepConfigure: {.65, .7}, StepResize: {.7, .75},
	StepTemplate: {.75, .9}, StepStart: {.75, .85}, StepReboot: {.75, .85},
	StepMigrate: {0, 1}, StepSnapshot: {0, 1},
	StepAddress: {.85, .9}, StepFirstBoot: {.9, .95}, StepPlaybooks: {.95, 1},
}

func (j *job) emit(event Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch event.Kind {
	case StepBegan:
		j.step = event.Step
	case Warned:
		j.outcome.Warnings = append(j.outcome.Warnings, event.Text)
	case Ended:
		if event.Outcome.Err == nil {
			j.overall = 1
		}
	}
	span := spans[j.step]
	j.overall = max(j.overall, span[0]+event.Fraction*(span[1]-span[0]))
	event.Item, event.Step, event.Overall = j.index, j.step, j.overall
	if j.item != nil { // a sweep belongs to no item
		j.run.journal.add(event)
	}
}

func (j *job) begin(step Step, text string) {
	j.emit(Event{Kind: StepBegan, Step: step, Text: j.safe(text)})
}

func (j *job) progress(fraction float64) { j.emit(Event{Kind: Progressed, Fraction: min(fraction, 1)}) }

func (j *job) warn(format string, values ...any) {
	j.emit(Event{Kind: Warned, Text: j.safe(fmt.Sprintf(format, values...))})
}

var percentage = regexp.MustCompile(`(\d+(?:\.\d+)?)%`)

// seedProgress marks the copying of a seed, which is over in a moment and may come before the image.
const seedProgress = " of 1.0 MiB "

// log passes on a line of a task's log, and the progress that it tells of.
func (j *job) log(line string) {
	j.emit(Event{Kind: Logged, Text: j.safe(line)})
	if match := percentage.FindStringSubmatch(line); match != nil && !strings.Contains(line, seedProgress) {
		percent, _ := strconv.ParseFloat(match[1], 64)
		j.progress(percent / 100)
	}
}

func (j *job) ref() proxmox.Ref { return proxmox.Ref{Node: j.outcome.Node, VMID: j.outcome.VMID} }

func (j *job) end(err error) {
	var failure *proxmox.Error
	switch {
	case err == nil:
	case j.run.admitting.Err() != nil && errors.Is(err, context.Canceled) || j.run.working.Err() != nil && j.item.Acts():
		j.outcome.Err, j.outcome.Fix = fmt.Errorf("%w before it began", ErrInterrupted), "run the same command again"
		if j.outcome.Acted {
			j.outcome.Err = fmt.Errorf("%w at: %s", ErrInterrupted, j.step)
			j.outcome.Fix += " to finish it"
		}
	case errors.As(err, &failure):
		j.outcome.Log = collect(failure.Log, j.safe)
		j.outcome.Fix = failure.Fix
		j.outcome.Err = &proxmox.Error{Kind: failure.Kind, Status: failure.Status, Message: j.safe(err.Error()), Fix: failure.Fix}
	default:
		j.outcome.Err = errors.New(j.safe(err.Error()))
	}
	if err != nil && !j.item.Acts() {
		j.outcome.Fix = j.item.Advice
	}
	if err != nil && j.outcome.Fix == "" && j.outcome.Acted {
		j.outcome.Fix = "put that right and run the same command again; it goes on from here"
	}
	outcome := j.outcome
	outcome.Warnings = slices.Clone(outcome.Warnings)
	j.emit(Event{Kind: Ended, Outcome: &outcome})
}
