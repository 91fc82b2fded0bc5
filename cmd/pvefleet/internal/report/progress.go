package report

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// Progress prints a run's steps and task logs, each line after its host and VM.
type Progress struct {
	out            *console.Stream
	labels         []string
	lastPercentage []time.Time // when each item last printed how far it was
}

// NewProgress prints to out.
func NewProgress(out *console.Stream, p *plan.Plan) *Progress {
	width := 0
	for i := range p.Items {
		if item := &p.Items[i]; item.Acts() {
			width = max(width, kit.Width(wording.QualifiedItemName(item)))
		}
	}
	labels := sliceutil.Map(p.Items, func(item plan.Item) string {
		label := wording.QualifiedItemName(&item)
		return out.Accent.Paint(label) + strings.Repeat(" ", max(0, width-kit.Width(label)))
	})
	return &Progress{out: out, labels: labels, lastPercentage: make([]time.Time, len(p.Items))}
}

// Print writes a batch of events at once.
func (p *Progress) Print(events []apply.Event) {
	var text strings.Builder
	for _, event := range events {
		if line := p.line(event); line != "" {
			fmt.Fprintf(&text, "%s  %s\n", p.labels[event.Item], line)
		}
	}
	fmt.Fprint(p.out, text.String())
}

func (p *Progress) line(event apply.Event) string {
	line := wording.EventText(event)
	switch event.Kind {
	case apply.StepBegan:
		p.lastPercentage[event.Item] = event.Time
	case apply.Progressed:
		if p.percentageDue(event) { // An upload has no task log that would show its progress.
			line = p.out.Muted.Paint(fmt.Sprintf("  %.0f%%", event.Fraction*100))
		}
	case apply.Logged:
		if p.isNoise(event) {
			return ""
		}
		line = p.out.Muted.Paint(line)
	case apply.BootPackage, apply.BootOutput:
		line = p.out.Muted.Paint(line)
	case apply.Warned:
		// The result lists every warning. Only one that can save a long wait, such as a dead gateway, is needed sooner.
		if event.Step != apply.StepFirstBoot && event.Step != apply.StepGuestUpdate {
			return ""
		}
		line = p.out.Warning.Paint(line)
	case apply.Ended:
		switch {
		case !event.Outcome.Acted:
			return "" // The plan has said why, and the result says it again.
		case errors.Is(event.Outcome.Err, apply.ErrInterrupted):
			return "" // The result follows at once.
		case event.Outcome.Err != nil:
			return p.out.Bad.Paint(line)
		}
		line = p.out.Good.Paint(line)
	}
	return line
}

// isNoise reports whether a line of a task's log is only for the run's log: qemu-img's list of a new disk's options,
// or a percentage that comes too soon after the last one.
func (p *Progress) isNoise(event apply.Event) bool {
	switch {
	case event.Step == apply.StepPlaybooks:
		return false
	case strings.HasPrefix(event.Text, "Formatting '"):
		return true
	default:
		return strings.Contains(event.Text, "%") && !p.percentageDue(event)
	}
}

// percentageDue limits the hundred lines of one disk copy to one a second. The run's log has them all.
func (p *Progress) percentageDue(event apply.Event) bool {
	if event.Time.Sub(p.lastPercentage[event.Item]) < time.Second {
		return false
	}
	p.lastPercentage[event.Item] = event.Time
	return true
}
