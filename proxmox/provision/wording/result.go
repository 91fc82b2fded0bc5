package wording

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
)

const (
	done        = "done"
	failed      = "failed"
	notDone     = "not done"
	interrupted = "interrupted"
)

// OutcomeLabel says how an item ended.
func OutcomeLabel(outcome *apply.Outcome) Label {
	switch {
	case outcome.Err == nil && !outcome.Acted:
		return Label{PastTense(plan.Keep), MarkUnchanged}
	case outcome.Err == nil:
		return Label{PastTense(outcome.Action), MarkSucceeded}
	case !outcome.Acted || outcome.WaitsFor != "":
		return Label{notDoneText(outcome.Action), MarkFailed}
	case errors.Is(outcome.Err, apply.ErrInterrupted):
		return Label{interrupted, MarkFailed}
	default:
		return Label{failed, MarkFailed}
	}
}

// notDoneText keeps the plan's word where the action is itself the reason that nothing was done.
func notDoneText(action plan.Action) string {
	switch action {
	case plan.Conflict, plan.Elsewhere, plan.Unknown:
		return string(action)
	case plan.Replace:
		return string(action) + heldBack
	default:
		return notDone
	}
}

// ResultSummary counts how a run's items ended, whatever their actions: "2 done, 1 failed".
// Scripts read it in the JSON of `logs`.
func ResultSummary(result apply.Result) string {
	labels := make([]Label, len(result.Outcomes))
	for i, outcome := range result.Outcomes {
		switch {
		case hasFailed(outcome, result):
			labels[i].Text = failed
		case outcome.Err != nil:
			labels[i].Text = notDone
		case outcome.Acted:
			labels[i].Text = done
		default:
			labels[i].Text = "unchanged"
		}
	}
	summary := joinLabels(CountLabels(labels))
	if result.Interrupted {
		return interrupted + ": " + summary
	}
	return summary
}

// ResultMark says how to mark a whole run.
func ResultMark(result apply.Result) Mark {
	switch {
	case slices.ContainsFunc(result.Outcomes, func(outcome apply.Outcome) bool { return hasFailed(outcome, result) }):
		return MarkFailed
	case result.Interrupted, slices.ContainsFunc(result.Outcomes, func(o apply.Outcome) bool { return o.Err != nil }):
		return MarkWarning
	default:
		return MarkSucceeded
	}
}

// hasFailed tells work that went wrong from work that was held back or interrupted.
func hasFailed(outcome apply.Outcome, result apply.Result) bool {
	return outcome.Err != nil && outcome.Acted && outcome.WaitsFor == "" && !result.Interrupted
}

// EventText says what happened. It is empty for an event that is not worth a line.
func EventText(event apply.Event) string {
	switch event.Kind {
	case apply.StepBegan:
		return stepText(event)
	case apply.Logged:
		return "  " + event.Text
	case apply.BootPhase:
		return "  " + event.Text
	case apply.BootPackage:
		return "    installing " + event.Text
	case apply.BootCommand:
		return "    $ " + event.Text
	case apply.BootOutput:
		return "      " + event.Text
	case apply.AddressFound:
		return addressText(event)
	case apply.Warned:
		return "warning: " + event.Text
	case apply.Ended:
		return endText(event.Outcome)
	default:
		return ""
	}
}

func addressText(event apply.Event) string {
	if event.VM != nil && event.VM.HostKey != "" {
		return "  address " + event.Text + ", SSH host key recorded"
	}
	return "  address " + event.Text
}

func stepText(event apply.Event) string {
	switch {
	case event.Step == apply.StepQueued:
		return ""
	case event.Text == "":
		return string(event.Step)
	default:
		return string(event.Step) + ": " + event.Text
	}
}

func endText(outcome *apply.Outcome) string {
	switch {
	case outcome.Err == nil && !outcome.Acted:
		return ""
	case outcome.Err == nil:
		return done + " in " + units.FormatDuration(outcome.Took)
	case outcome.Acted && outcome.WaitsFor == "" && !errors.Is(outcome.Err, apply.ErrInterrupted):
		return failed + ": " + outcome.Err.Error()
	default:
		return notDone + ": " + outcome.Err.Error()
	}
}

// EventLog is an event as the lines of a log file, each with the time and the VM.
// It has the console's lines, and is otherwise empty where [EventText] is.
func EventLog(vm inventory.VM, event apply.Event) string {
	line := func(text string) string {
		return fmt.Sprintf("%s %s  %s\n", event.Time.Format(time.TimeOnly), QualifiedName(vm), textutil.Printable(text))
	}
	text := EventText(event)
	outcome := event.Outcome
	switch {
	case event.Kind == apply.ConsoleLine:
		return line("  | " + event.Text)
	case event.Kind == apply.BootOutput: // the console's line has it
		return ""
	case text == "":
		return ""
	case outcome != nil && outcome.Fix != "":
		return line(text) + line("fix: "+outcome.Fix)
	case outcome != nil && outcome.Running() && Address(&outcome.VM) != "":
		return line(text) + line("address: "+Address(&outcome.VM))
	default:
		return line(text)
	}
}
