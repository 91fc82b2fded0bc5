package report

import (
	"slices"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
)

// OfflineVM records a VM that was resolved without a host, and prints the files that were written for it, if any.
func (r *Report) OfflineVM(spec *model.VM, files []string) {
	warnings := sliceutil.Map(cloudinit.Warnings(spec), textutil.Printable)
	for _, warning := range warnings {
		if !slices.Contains(r.document.Warnings, warning) {
			r.Warn(warning)
		}
	}
	r.document.VMs = append(r.document.VMs, vmJSON{
		Name:     spec.Name,
		Fleet:    spec.Fleet,
		Host:     spec.Host,
		User:     spec.CloudInit.User,
		Tags:     spec.Tags,
		Ours:     true,
		Template: spec.Template,
		CPUs:     max(spec.CPU.Sockets, 1) * spec.CPU.Cores,
		Memory:   spec.Memory.Size,
		Notes:    spec.Notes,
		Warnings: warnings,
		Files:    files,
	})
	for _, file := range files {
		r.Out.Line("%s", textutil.Printable(file))
	}
}

// NextSteps prints lines for a shell under a heading. They are never wrapped, so that they can be pasted.
func (r *Report) NextSteps(heading string, commands []string) {
	r.document.Next = commands
	r.Err.Note("%s", heading)
	for _, command := range commands {
		r.Err.Line("  %s", textutil.Printable(command))
	}
}

// FleetFile prints the text of a fleet file.
func (r *Report) FleetFile(text []byte) {
	r.document.File = string(text)
	_, _ = r.Out.Write(text) // The stream remembers a failed write.
}

// Exported records the VMs of a fleet file that export has made.
func (r *Report) Exported(vms []inventory.VM) { r.document.VMs = sliceutil.Map(vms, newVMJSON) }

// Written records a fleet file that set has written its change into.
func (r *Report) Written(path string) { r.document.Written = append(r.document.Written, path) }
