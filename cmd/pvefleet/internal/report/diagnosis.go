package report

import (
	"fmt"
	"slices"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/provision/diagnose"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
)

// Diagnosis shows what doctor found on one VM, and ends on the likely cause and its fix.
func (r *Report) Diagnosis(diagnosis diagnose.Report) {
	s, vm := r.Out, diagnosis.VM
	hasFindings := func(host hostJSON) bool { return len(host.Findings) > 0 }
	if len(r.document.VMs) > 0 || slices.ContainsFunc(r.document.Hosts, hasFindings) {
		s.Line("")
	}
	s.Line("%s  on %s, VM %d", s.Strong.Paint(vm.Name), location(vm.Host, vm.Node), vm.VMID)
	cause, _ := diagnosis.Cause()
	for _, finding := range diagnosis.Findings {
		if finding.Check == cause.Check {
			finding.Fix = "" // it comes last
		}
		writeFinding(s, finding)
		if finding.Check == diagnose.CheckFirstBoot && finding.Level == setup.Failure {
			for _, line := range diagnosis.Output {
				s.Line("    | %s", line)
			}
		}
	}
	s.Line("")
	s.Hang("", s.Strong, diagnosis.Verdict())
	writeFix(s, "", cause.Fix)

	entry := newVMJSON(vm)
	entry.Findings = sliceutil.Map(diagnosis.Findings, newFindingJSON)
	entry.Error, entry.Fix, entry.LogTail = cause.Detail, cause.Fix, diagnosis.Output
	r.document.VMs = append(r.document.VMs, entry)
}

var findingMarks = map[setup.Level]wording.Mark{
	setup.OK:      wording.MarkSucceeded,
	setup.Warning: wording.MarkWarning,
	setup.Failure: wording.MarkFailed,
}

// Findings shows what doctor found on one host.
func (r *Report) Findings(name string, findings []setup.Finding) {
	s := r.Out
	if len(r.document.Hosts) > 0 {
		s.Line("")
	}
	s.Line("%s", s.Strong.Paint(name))
	host := hostJSON{Name: name, Reachable: true}
	for _, finding := range findings {
		writeFinding(s, finding)
		host.addFinding(finding)
	}
	r.document.Hosts = append(r.document.Hosts, host)
}

func writeFinding(s *console.Stream, finding setup.Finding) {
	symbol, style := s.Mark(findingMarks[finding.Level])
	s.Hang(fmt.Sprintf("  %s %-12s", style.Paint(symbol), finding.Check), kit.Style{}, finding.Detail)
	writeFix(s, "    ", finding.Fix)
}

func newFindingJSON(finding setup.Finding) findingJSON {
	return findingJSON{
		Check: string(finding.Check), Level: finding.Level.String(), Detail: finding.Detail, Fix: finding.Fix,
	}
}

func (h *hostJSON) addFinding(finding setup.Finding) {
	h.Findings = append(h.Findings, newFindingJSON(finding))
	if finding.Level != setup.Failure {
		return
	}
	if slices.Contains([]setup.Check{setup.CheckReach, setup.CheckCertificate, setup.CheckLogin}, finding.Check) {
		h.Reachable = false
		h.Error = finding.Detail
		h.Fix = finding.Fix
	} else {
		h.Problems = append(h.Problems, finding.Detail)
	}
}
