package terraform

import (
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/terraform/block"
	"pvefleet/model/terraform/source"
	"pvefleet/model/textutil"
)

// notes are the things that were not carried over, by how much they matter.
type notes struct {
	vms, settings, others model.Problems
}

func newNote(at model.Position, key, cause, fix string) model.Problem {
	return model.Problem{
		At: model.Position{File: at.File, Line: at.Line}, Key: textutil.Printable(key), Cause: textutil.Printable(cause),
		Fix: textutil.Printable(fix),
	}
}

// skipVM notes VMs that are missing from the fleet.
func (n *notes) skipVM(at model.Position, key, cause, fix string) {
	n.vms = append(n.vms, newNote(at, key, cause, fix))
}

// skip notes something that a VM of the fleet lacks.
func (n *notes) skip(at model.Position, key, cause, fix string) {
	n.settings = append(n.settings, newNote(at, key, cause, fix))
}

// mention notes something that changes no VM.
func (n *notes) mention(at model.Position, key, cause, fix string) {
	n.others = append(n.others, newNote(at, key, cause, fix))
}

// sorted gives each note once, however many copies of its block there are.
func (n *notes) sorted() model.Problems {
	return slices.Concat(n.vms.Sorted(), n.settings.Sorted(), n.others.Sorted())
}

const giveValues = "give what is missing in a .tfvars file, or import the state too"

func dependsOn(causes []string) string { return "it depends on " + strings.Join(causes, ", ") }

// covers reports whether an instance of the state belongs to a block that could not be read.
func covers(unread source.Unread, record block.Instance) bool {
	return strings.HasPrefix(record.Label()+".", unread.Label+".")
}

// noteUnread says nothing of a block whose VMs came from the state instead.
func (im *importer) noteUnread(unread source.Unread, recorded []block.Instance) {
	if slices.ContainsFunc(recorded, func(record block.Instance) bool { return covers(unread, record) }) {
		return
	}
	at, label := unread.At, unread.Label
	makesVMs := unread.Type == block.ModuleType || mayBeVM(unread.Type)
	switch {
	case unread.Why != nil && makesVMs:
		im.skipVM(at, label, "the whole block is left out, because "+dependsOn(unread.Why), giveValues)
	case unread.Why != nil:
		im.skip(at, label, "the whole block is left out, because "+dependsOn(unread.Why), giveValues)
	case unread.Type == block.ModuleType:
		im.skipVM(at, label, "left out with any VMs that it makes, because its files are not here",
			"run `terraform init` first, or import the state too")
	case unread.Type == "provisioner":
		im.skip(at, label, "left out, because pvefleet runs no provisioners", "use cloud_init.runcmd or playbooks")
	case unread.Type == "provider":
		im.mention(at, label, "left out, because it is not the proxmox provider", "")
	case unread.Type == "output":
		im.mention(at, "output", "left out, because a fleet file has no outputs",
			"`pvefleet list --json` gives each VM's id, node and addresses")
	default:
		im.mention(at, label, notAVM, "")
	}
}

const notAVM = "left out, because it is not a VM"

const keptOnHost = "the VM keeps this, but a new one would lack it"
