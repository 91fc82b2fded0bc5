package report

import (
	"sync"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/guestssh"
	"pvefleet/ui/kit"
)

// remoteJSON is what exec and cp add to a VM.
type remoteJSON struct {
	ExitCode  int    `json:"exit_code"`
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	Truncated bool   `json:"truncated"`
}

// RemotePrinter returns a function that prints a guest's line after the name of its VM. The line is made printable,
// so that one guest cannot hide or forge what another has said.
func (r *Report) RemotePrinter(vms []inventory.VM) func(guestssh.Line) {
	names := shortestNames(vms)
	width := 0
	for _, name := range names {
		width = max(width, kit.Width(name))
	}
	var printing sync.Mutex
	return func(line guestssh.Line) {
		s := r.Out
		if line.Stderr {
			s = r.Err
		}
		printing.Lock()
		defer printing.Unlock()
		s.Line("%s %s", s.Muted.Paint(kit.Fit(names[line.VM], width)+" |"), textutil.Printable(line.Text))
	}
}

// shortestNames names each VM, with its host where two have the same name.
func shortestNames(vms []inventory.VM) []string {
	uses := map[string]int{}
	for _, vm := range vms {
		uses[vm.Name]++
	}
	return sliceutil.Map(vms, func(vm inventory.VM) string {
		if uses[vm.Name] > 1 {
			return vm.FullName()
		}
		return vm.Name
	})
}

// RemoteResults records how a command ended on each VM, and says where it failed.
func (r *Report) RemoteResults(results []guestssh.Result) {
	r.document.VMs = sliceutil.Map(results, func(result guestssh.Result) vmJSON {
		vm := newVMJSON(result.VM)
		vm.Error = errorText(result.Err)
		vm.Fix = proxmox.FixOf(result.Err)
		vm.remoteJSON = &remoteJSON{
			ExitCode: result.ExitCode, Stdout: result.Stdout, Stderr: result.Stderr, Truncated: result.Truncated,
		}
		return vm
	})
	for _, result := range results {
		if result.Err != nil {
			r.Err.Hang(r.Err.Bad.Paint(kit.SymbolBad)+" ", kit.Style{}, result.VM.FullName()+": "+result.Err.Error())
			writeFix(r.Err, "  ", proxmox.FixOf(result.Err))
		}
	}
}

// SSHConfig prints the Host blocks of some VMs.
func (r *Report) SSHConfig(vms []inventory.VM, text string) {
	r.document.VMs = sliceutil.Map(vms, newVMJSON)
	r.document.SSHConfig = &text
	_, _ = r.Out.Write([]byte(text)) // The stream remembers a failed write.
}
