// Package report puts what the engine gives into words for people, and into the one object of --json.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision"
	"pvefleet/ui/kit"
)

// Report writes results to Out and everything else to Err. It also keeps them for WriteJSON.
type Report struct {
	Out, Err *console.Stream
	document document
}

// Failure says why a command ended, and what to do about it.
func (r *Report) Failure(err error) {
	for line := range strings.Lines(err.Error()) {
		r.Err.Hang(r.Err.Bad.Paint("error: "), kit.Style{}, strings.TrimSuffix(line, "\n"))
	}
	if failure, ok := errors.AsType[*proxmox.Error](err); ok {
		fix(r.Err, "  ", failure.Fix)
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
func (r *Report) Hosts(hosts []provision.HostReport) {
	r.document.Hosts = collect(hosts, ofHost)
	for _, host := range hosts {
		findings(r.Err, "", host.Name+": ", host)
	}
}

func findings(s *console.Stream, indent, label string, host provision.HostReport) {
	bad := indent + s.Bad.Paint(kit.SymbolBad) + " "
	if host.Err != nil {
		prefix := bad
		if !host.Needed {
			prefix = indent + s.Warning.Paint(kit.SymbolWarning) + " "
		}
		s.Hang(prefix, kit.Style{}, label+host.Err.Error())
		fix(s, indent+"  ", proxmox.FixOf(host.Err))
	}
	for _, problem := range host.Problems {
		s.Hang(bad, kit.Style{}, label+problem)
	}
}

// fix is never wrapped, since it may be a command to paste.
func fix(s *console.Stream, indent, text string) {
	prefix := s.Accent.Paint("fix: ")
	for line := range strings.Lines(text) {
		s.Line("%s%s%s", indent, prefix, textutil.Printable(strings.TrimSuffix(line, "\n")))
		prefix = "     "
	}
}

// place is a VM's host, with its node where that says more.
func place(host, node string) string {
	if node == "" || node == host {
		return orDash(host)
	}
	return fmt.Sprintf("%s:%s", host, node)
}

func orDash(text string) string { return cmp.Or(text, "-") }

func vmid(id int) string {
	if id == 0 {
		return ""
	}
	return strconv.Itoa(id)
}

func status(s *console.Stream, vm provision.VM) string {
	switch {
	case vm.Unfinished:
		return s.Warning.Paint("unfinished")
	case vm.Template && vm.Status != "":
		return s.Muted.Paint("template")
	case vm.Running():
		return s.Good.Paint(vm.Status)
	default:
		return s.Muted.Paint(vm.Status)
	}
}

func address(vm provision.VM) string {
	if address, known := vm.Address(); known && vm.Status != "" {
		return address.String()
	}
	return ""
}
