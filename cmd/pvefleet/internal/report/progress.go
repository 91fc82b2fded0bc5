package report

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/runlog"
	"pvefleet/ui/kit"
)

// Progress prints a run's steps and task logs, each line after its host and VM.
type Progress struct {
	out     *console.Stream
	labels  []string
	counted []time.Time // when each item last told how far it was
}

// NewProgress prints to out.
func NewProgress(out *console.Stream, plan *provision.Plan) *Progress {
	width := 0
	for i := range plan.Items {
		if item := &plan.Items[i]; item.Acts() {
			width = max(width, kit.Width(runlog.Label(item.VM)))
		}
	}
	return &Progress{out: out, counted: make([]time.Time, len(plan.Items)), labels: collect(plan.Items, func(item provision.Item) string {
		label := runlog.Label(item.VM)
		return out.Accent.Paint(label) + strings.Repeat(" ", max(0, width-kit.Width(label)))
	})}
}

// Print writes a batch of events at once.
func (p *Progress) Print(events []provision.Event) {
	var text strings.Builder
	for _, event := range events {
		if line := p.line(event); line != "" {
			fmt.Fprintf(&text, "%s  %s\n", p.labels[event.Item], line)
		}
	}
	fmt.Fprint(p.out, text.String())
}

func (p *Progress) line(event provision.Event) string {
	line := runlog.Line(event)
	switch event.Kind {
	case provision.StepBegan:
		p.counted[event.Item] = event.Time
	case provision.Progressed:
		if p.mayCount(event) { // an upload has no log that would tell
			line = p.out.Muted.Paint(fmt.Sprintf("  %.0f%%", event.Fraction*100))
		}
	case provision.Logged:
		if event.Step != provision.StepPlaybooks && (isFormatting(event.Text) || strings.Contains(line, "%") && !p.mayCount(event)) {
			return ""
		}
		line = p.out.Muted.Paint(line)
	case provision.Warned:
		line = p.out.Warning.Paint(line)
	case provision.Ended:
		switch {
		case !event.Outcome.Acted:
			return "" // the plan has said why, and the result will
		case errors.Is(event.Outcome.Err, provision.ErrInterrupted):
			return "" // the result follows at once
		case event.Outcome.Err != nil:
			return p.out.Bad.Paint(line)
		}
		line = p.out.Good.Paint(line)
	}
	return line
}

// isFormatting tells qemu-img's list of a new disk's options, which only the run's log needs.
func isFormatting(text string) bool { return strings.HasPrefix(text, "Formatting '") }

// mayCount thins the hundred lines of one disk copy to one a second. The run's log has them all.
func (p *Progress) mayCount(event provision.Event) bool {
	if event.Time.Sub(p.counted[event.Item]) < time.Second {
		return false
	}
	p.counted[event.Item] = event.Time
	return true
}
