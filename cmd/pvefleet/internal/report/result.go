package report

import (
	"errors"
	"slices"
	"strings"

	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/runlog"
	"pvefleet/ui/kit"
)

// Run reports how a plan ended. log is the path of its log, if one was kept.
func (r *Report) Run(plan *provision.Plan, result provision.Result, log string) {
	r.document.Log = log
	for i, outcome := range result.Outcomes {
		r.document.VMs[i] = ofOutcome(plan.Items[i], outcome)
	}
	if !plan.Acts() { // the plan, just above, has said what is wrong
		r.outcomes(result)
		return
	}
	r.Err.Line("")
	r.Warn(result.Warnings[min(len(plan.Warnings), len(result.Warnings)):]...)
	r.Result(result)
}

// Result shows a run's VMs with their ssh lines, and then the cause of each failure.
func (r *Report) Result(result provision.Result) {
	r.outcomes(result)
	for _, outcome := range result.Outcomes {
		for _, warning := range outcome.Warnings {
			r.Err.Warn(runlog.Label(outcome.VM) + ": " + warning)
		}
	}
	if result.Failed() {
		r.Err.Line("")
	}
	for _, host := range result.Hosts {
		if host.Failed() {
			findings(r.Err, "", host.Name+": ", host)
		}
	}
	failed := slices.DeleteFunc(slices.Clone(result.Outcomes), func(outcome provision.Outcome) bool { return outcome.Err == nil })
	var labels []string
	for i, outcome := range failed {
		labels = append(labels, runlog.Label(outcome.VM))
		if i+1 < len(failed) && failedAlike(outcome, failed[i+1]) {
			continue
		}
		r.Err.Hang(r.Err.Bad.Paint(kit.SymbolBad)+" ", kit.Style{}, strings.Join(labels, ", ")+": "+outcome.Err.Error())
		labels = nil
		for _, line := range outcome.Log {
			r.Err.Line("  %s", r.Err.Muted.Paint("| "+line))
		}
		if i+1 == len(failed) || failed[i+1].Fix != outcome.Fix { // one fix for all that share it
			fix(r.Err, "  ", outcome.Fix)
		}
	}
}

func failedAlike(a, b provision.Outcome) bool {
	return a.Err.Error() == b.Err.Error() && a.Fix == b.Fix && slices.Equal(a.Log, b.Log)
}

func (r *Report) outcomes(result provision.Result) {
	s := r.Out
	s.Table("", "", collect(result.Outcomes, func(outcome provision.Outcome) []string {
		symbol, style := kit.SymbolGood, s.Good
		switch {
		case outcome.Err != nil:
			symbol, style = kit.SymbolBad, s.Bad
		case !outcome.Acted:
			symbol, style = "=", s.Muted
		}
		way := address(outcome.VM)
		if outcome.Running() && outcome.Err == nil {
			way = outcome.SSHLine()
		}
		return []string{
			style.Paint(symbol + " " + ending(outcome)), s.Strong.Paint(outcome.Name), place(outcome.Host, outcome.Node),
			vmid(outcome.VMID), status(s, outcome.VM), way,
		}
	}))
}

// ending is one word for how an item ended.
func ending(outcome provision.Outcome) string {
	switch {
	case errors.Is(outcome.Err, provision.ErrInterrupted):
		return "interrupted"
	case outcome.Err != nil && outcome.Acted:
		return "failed"
	case outcome.Acted:
		return pastTense[outcome.Action]
	}
	switch outcome.Action {
	case provision.Keep:
		return "kept"
	case provision.Leftover, provision.Conflict, provision.Elsewhere, provision.Unknown, provision.Replace:
		return string(outcome.Action)
	default:
		return "skipped"
	}
}

var pastTense = map[provision.Action]string{
	provision.Create: "created", provision.Update: "updated", provision.Replace: "replaced",
	provision.Destroy: "destroyed", provision.Leftover: "destroyed",
	provision.Start: "started", provision.Shutdown: "shut down", provision.Stop: "stopped", provision.Reboot: "rebooted",
	provision.Migrate: "migrated", provision.Snapshot: "snapshot taken", provision.Rollback: "rolled back",
	provision.DeleteSnapshot: "snapshot deleted", provision.FetchImage: "fetched", provision.RemoveImage: "removed",
}
