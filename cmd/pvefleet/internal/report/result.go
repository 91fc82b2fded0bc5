package report

import (
	"cmp"
	"slices"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// Run reports how a plan ended. logPath is empty if no log was kept.
func (r *Report) Run(p *plan.Plan, result apply.Result, logPath string) {
	r.document.Log = logPath
	for i, outcome := range result.Outcomes {
		r.document.VMs[i] = newOutcomeJSON(p.Items[i], outcome)
	}
	if !p.Acts() { // The plan, printed just above, has said what is wrong.
		r.writeOutcomes(result)
		return
	}
	r.Err.Line("")
	// The result's warnings begin with the plan's, which are printed already.
	r.Warn(result.Warnings[min(len(p.Warnings), len(result.Warnings)):]...)
	r.Result(result)
}

// Result shows a run's VMs with their ssh lines, and then the cause of each failure.
func (r *Report) Result(result apply.Result) {
	r.writeOutcomes(result)
	for _, outcome := range result.Outcomes {
		for _, warning := range outcome.Warnings {
			r.Err.Warn(wording.QualifiedName(outcome.VM) + ": " + warning)
		}
	}
	if result.Failed() {
		r.Err.Line("")
	}
	for _, host := range result.Hosts {
		if host.Failed() {
			writeHostProblems(r.Err, "", host.Name+": ", host)
		}
	}
	r.writeFailures(result.Outcomes)
}

// writeFailures prints a cause or a fix once for all the VMs in a row that share it.
func (r *Report) writeFailures(outcomes []apply.Outcome) {
	failed := sliceutil.Filter(outcomes, func(outcome apply.Outcome) bool { return outcome.Err != nil })
	var names []string
	for i, outcome := range failed {
		isLast := i+1 == len(failed)
		names = append(names, wording.QualifiedName(outcome.VM))
		if !isLast && sameFailure(outcome, failed[i+1]) {
			continue
		}
		cause := strings.Join(names, ", ") + ": " + outcome.Err.Error()
		r.Err.Hang(r.Err.Bad.Paint(kit.SymbolBad)+" ", kit.Style{}, cause)
		names = nil
		for _, line := range outcome.Log {
			r.Err.Line("  %s", r.Err.Muted.Paint("| "+line))
		}
		if isLast || failed[i+1].Fix != outcome.Fix {
			writeFix(r.Err, "  ", outcome.Fix)
		}
	}
}

func sameFailure(a, b apply.Outcome) bool {
	return a.Err.Error() == b.Err.Error() && a.Fix == b.Fix && slices.Equal(a.Log, b.Log)
}

func (r *Report) writeOutcomes(result apply.Result) {
	s := r.Out
	s.Table("", "", sliceutil.Map(result.Outcomes, func(outcome apply.Outcome) []string {
		login := ""
		if outcome.Running() && outcome.Err == nil {
			login = outcome.SSHLine(r.ConfigFlag)
		}
		return []string{
			s.Label(wording.OutcomeLabel(&outcome)),
			s.Strong.Paint(outcome.Name),
			location(outcome.Host, outcome.Node),
			formatVMID(outcome.VMID),
			s.LabelText(wording.VMState(&outcome.VM)) + bootSuffix(&outcome),
			cmp.Or(wording.BootAddress(outcome.VM), existingAddress(outcome.VM)),
			login,
		}
	}))
}

// bootSuffix says whether a VM that the run has made or rebuilt, and started, is known to be ready.
func bootSuffix(outcome *apply.Outcome) string {
	isNew := outcome.Action == plan.Create || outcome.Action == plan.Replace || outcome.Action == plan.Rebuild
	switch {
	case !isNew || !outcome.Acted || !outcome.Running():
		return ""
	case outcome.Boot == inventory.BootReady:
		return ", ready"
	case outcome.Boot == inventory.BootUnknown:
		return ", boot unknown"
	default:
		return ""
	}
}
