// Package report prints the results of commands, as text for people and as the one object of --json.
//
// A command calls the method of [Report] for each thing that it has to show. The method prints the text at once and
// records the data, which [Report.WriteJSON] prints when the command has ended.
package report

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// Report writes results to Out and everything else to Err. It also records them for WriteJSON.
type Report struct {
	Out, Err   *console.Stream
	ConfigFlag string // the absolute path that --config gave, which a command to paste needs too
	document   document
}

// Failure says why a command ended, and what to do about it.
func (r *Report) Failure(err error) {
	for line := range strings.Lines(err.Error()) {
		r.Err.Hang(r.Err.Bad.Paint("error: "), kit.Style{}, strings.TrimSuffix(line, "\n"))
	}
	if failure, ok := errors.AsType[*proxmox.Error](err); ok {
		writeFix(r.Err, "  ", failure.Fix)
	}
}

// Warn reports things that stop nothing.
func (r *Report) Warn(warnings ...string) {
	r.document.Warnings = append(r.document.Warnings, warnings...)
	for _, warning := range warnings {
		r.Err.Warn(warning)
	}
}

// Hosts reports the hosts that were asked, and says what is wrong with any.
func (r *Report) Hosts(hosts []inventory.HostReport) {
	r.recordHosts(hosts)
	for _, host := range hosts {
		writeHostProblems(r.Err, "", host.Name+": ", host)
	}
}

// recordHosts keeps what the command has recorded of a host already, such as the findings of doctor.
func (r *Report) recordHosts(hosts []inventory.HostReport) {
	for _, host := range hosts {
		if !slices.ContainsFunc(r.document.Hosts, func(known hostJSON) bool { return known.Name == host.Name }) {
			r.document.Hosts = append(r.document.Hosts, newHostJSON(host))
		}
	}
}

func writeHostProblems(s *console.Stream, indent, label string, host inventory.HostReport) {
	bad := indent + s.Bad.Paint(kit.SymbolBad) + " "
	if host.Err != nil {
		prefix := bad
		if !host.Needed {
			prefix = indent + s.Warning.Paint(kit.SymbolWarning) + " "
		}
		s.Hang(prefix, kit.Style{}, label+host.Err.Error())
		writeFix(s, indent+"  ", proxmox.FixOf(host.Err))
	}
	for _, problem := range host.Problems {
		s.Hang(bad, kit.Style{}, label+problem)
	}
}

// writeFix never wraps its text, which may be a command to paste.
func writeFix(s *console.Stream, indent, text string) {
	prefix := s.Accent.Paint("fix: ")
	for line := range strings.Lines(text) {
		s.Line("%s%s%s", indent, prefix, textutil.Printable(strings.TrimSuffix(line, "\n")))
		prefix = "     "
	}
}

func location(host, node string) string { return orDash(wording.Location(host, node)) }

func orDash(text string) string { return cmp.Or(text, "-") }

func formatVMID(id int) string {
	if id == 0 {
		return ""
	}
	return strconv.Itoa(id)
}

// existingAddress is empty for a VM that does not exist, even if a static address is planned for it.
func existingAddress(vm inventory.VM) string {
	if vm.Status == "" {
		return ""
	}
	return wording.Address(&vm)
}
