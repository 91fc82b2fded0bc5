package report

import (
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/provision/diagnose"
	"pvefleet/proxmox/setup"
)

// Diagnosis shows what doctor found on one VM, and ends on the likely cause and its fix.
func (r *Report) Diagnosis(diagnosis diagnose.Report) {
	s, vm := r.Out, diagnosis.VM
	if len(r.document.Hosts)+len(r.document.VMs) > 0 {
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
