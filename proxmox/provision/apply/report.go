package apply

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/plan"
)

// minSecretLength is the shortest line of a secret that is masked. Masking shorter ones would garble the log,
// and so give them away.
const minSecretLength = 4

// maskSecrets keeps guest secrets and the credentials in image URLs out of all that the job reports. Those of earlier
// calls stay masked.
func (j *job) maskSecrets(resources plan.Resources) {
	if j.maskOf == nil {
		j.maskOf = map[string]string{}
	}
	for _, source := range resources.Images {
		if source.Image.Kind == catalogue.URL {
			j.maskOf[source.Image.Location] = catalogue.Image{Written: source.Image.Location}.DisplayName()
		}
	}
	for _, secret := range resources.Secrets {
		for line := range strings.Lines(secret) {
			line = strings.TrimSpace(line)
			if len(textutil.Printable(line)) >= minSecretLength {
				j.maskOf[line] = "********"
				j.maskOf[textutil.Printable(line)] = "********"
			}
		}
	}
	// A replacer takes the first text that matches, so a short secret would leave the rest of one that begins with it.
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(j.maskOf), longestFirst) {
		pairs = append(pairs, secret, j.maskOf[secret])
	}
	j.masks = strings.NewReplacer(pairs...)
}

// mask makes text safe to draw and to keep.
func (j *job) mask(text string) string { return textutil.Printable(j.masks.Replace(text)) }

// progressSpans say which part of an item's progress each step covers.
var progressSpans = map[Step]struct{ from, to float64 }{
	StepImage:      {0, .3},
	StepBake:       {.1, .3},
	StepSeed:       {.3, .35},
	StepStop:       {.1, .35},
	StepDestroy:    {.35, .4},
	StepCreate:     {.4, .7},
	StepClone:      {.3, .65},
	StepConfigure:  {.65, .7},
	StepMoveDisk:   {.05, .65},
	StepDeleteDisk: {.85, .9},
	StepResize:     {.7, .75},
	StepTemplate:   {.75, .9},
	StepStart:      {.75, .85},
	StepReboot:     {.75, .85},
	StepMigrate:    {0, 1},
	StepSnapshot:   {0, 1},
	StepFirstBoot:  {.85, .9},
	StepAddress:    {.9, .95},
	StepPlaybooks:  {.95, 1},
}

func (j *job) emit(event Event) {
	if j.parent != nil {
		j.parent.relay(event)
		return
	}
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
	span := progressSpans[j.step]
	j.overall = max(j.overall, span.from+event.Fraction*(span.to-span.from))
	event.Item, event.Step, event.Overall = j.index, j.step, j.overall
	if j.item != nil { // see newSilentJob
		j.run.journal.add(event)
	}
}

func (j *job) begin(step Step, text string) {
	j.emit(Event{Kind: StepBegan, Step: step, Text: j.mask(text)})
}

func (j *job) progress(fraction float64) { j.emit(Event{Kind: Progressed, Fraction: min(fraction, 1)}) }

func (j *job) warn(format string, values ...any) {
	j.emit(Event{Kind: Warned, Text: j.mask(fmt.Sprintf(format, values...))})
}

var percentage = regexp.MustCompile(`(\d+(?:\.\d+)?)%`)

// seedProgress marks the copying of a seed, which is over in a moment and may come before that of the image.
const seedProgress = " of 1.0 MiB "

// log passes on a line of a task's log, and the progress that it tells of.
func (j *job) log(line string) {
	j.emit(Event{Kind: Logged, Text: j.mask(line)})
	if match := percentage.FindStringSubmatch(line); match != nil && !strings.Contains(line, seedProgress) {
		percent, _ := strconv.ParseFloat(match[1], 64)
		j.progress(percent / 100)
	}
}
