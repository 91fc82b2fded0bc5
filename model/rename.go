package model

import (
	"fmt"
	"strings"
)

// CheckName says why a text cannot be a VM's name, or returns nil.
func CheckName(name string) error {
	_, _, err := dnsName.parse(name)
	return err
}

// WithHostLabel returns the VM as it is named when {host} stands for what its host was once called.
func (d *DesiredVM) WithHostLabel(label string) *DesiredVM {
	if d.Identity.Host == "" {
		return d
	}
	labelled := *d
	labelled.Identity.Host, labelled.hostLabel = label, label
	spec, _ := labelled.Resolve(Location{Host: d.Hosts[0]})
	labelled.Name, labelled.RenamedFrom = spec.Name, spec.RenamedFrom
	return &labelled
}

// checkFormerNames refuses a renamed_from that leaves open which VM of the file an existing VM is.
func (e *expansion) checkFormerNames() {
	names := map[string]*DesiredVM{}
	for _, desired := range e.desiredVMs {
		names[strings.ToLower(desired.Name)] = desired
	}
	renamed := map[string]*DesiredVM{}
	for _, desired := range e.desiredVMs {
		former := strings.ToLower(desired.RenamedFrom)
		problem := Problem{At: desired.renamedFromAt, Key: "renamed_from"}
		switch {
		case former == "" || names[former] == desired:
			continue
		case names[former] != nil:
			problem.Cause = fmt.Sprintf("%q is still the name of a VM in the file", desired.RenamedFrom)
			problem.Fix = "apply the rename first; then remove renamed_from, and use the old name again"
		case renamed[former] != nil:
			problem.Cause = fmt.Sprintf("both %s and %s would be renamed from %q",
				renamed[former].Name, desired.Name, desired.RenamedFrom)
			problem.Fix = "give it the placeholders of the old name, or rename that one VM with `pvefleet rename`"
		default:
			renamed[former] = desired
			continue
		}
		e.report(problem)
	}
}
