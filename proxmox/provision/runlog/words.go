package runlog

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"pvefleet/proxmox/provision"
)

// Label names an item in a log, as HOST/NAME.
func Label(vm provision.VM) string {
	if vm.Host == "" {
		return vm.Name
	}
	return vm.Host + "/" + cmp.Or(vm.Name, fmt.Sprint(vm.VMID))
}

// Line says what happened, or is empty for an event that is not worth a line.
func Line(event provision.Event) string {
	switch event.Kind {
	case provision.StepBegan:
		switch {
		case event.Step == provision.StepQueued:
			return ""
		case event.Text != "":
			return fmt.Sprintf("%s: %s", event.Step, event.Text)
		}
		return string(event.Step)
	case provision.Logged:
		return "  " + event.Text
	case provision.Warned:
		return "warning: " + event.Text
	case provision.Ended:
		switch outcome := event.Outcome; {
		case outcome.Err != nil && outcome.Acted:
			return "failed: " + outcome.Err.Error()
		case outcome.Err != nil:
			return "not done: " + outcome.Err.Error()
		case outcome.Acted:
			return "done in " + outcome.Took.Round(100*time.Millisecond).String()
		}
	}
	return ""
}

// tally counts words in the order in which they first come: "2 create, 1 keep".
func tally(words []string) string {
	counts := map[string]int{}
	var order []string
	for _, word := range words {
		if counts[word]++; counts[word] == 1 {
			order = append(order, word)
		}
	}
	for i, word := range order {
		order[i] = fmt.Sprintf("%d %s", counts[word], word)
	}
	return strings.Join(order, ", ")
}

// fate says whether a run carries an action out, where the action alone does not.
func fate(item *provision.Item) string {
	switch item.Action {
	case provision.Conflict, provision.Unknown, provision.Elsewhere:
		return ""
	case provision.Leftover:
		if item.Acts() {
			return " (to destroy)"
		}
		return " (kept)"
	}
	if item.Unsettled() {
		return " (held back)"
	}
	return ""
}

// Summary counts a plan's actions, with those that are held back apart.
func Summary(plan *provision.Plan) string {
	var actions []string
	for _, item := range plan.Items {
		actions = append(actions, string(item.Action)+fate(&item))
	}
	return tally(actions)
}

// Verdict counts how a run's items ended.
func Verdict(result provision.Result) string {
	var ends []string
	for _, outcome := range result.Outcomes {
		switch {
		case outcome.Err != nil && outcome.Acted && !result.Interrupted:
			ends = append(ends, "failed")
		case outcome.Err != nil:
			ends = append(ends, "not done")
		case outcome.Acted:
			ends = append(ends, "done")
		default:
			ends = append(ends, "unchanged")
		}
	}
	if result.Interrupted {
		return "interrupted: " + tally(ends)
	}
	return tally(ends)
}
