package wording

import (
	"cmp"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox/imagename"
	"pvefleet/proxmox/provision/plan"
)

// actions has a row for every action that a run can carry out.
var actions = map[plan.Action]struct {
	verb, past string
	mark       Mark
}{
	plan.Create:         {"create", "created", MarkAdded},
	plan.Update:         {"update", "updated", MarkChanged},
	plan.Keep:           {"keep", "kept", MarkUnchanged},
	plan.Replace:        {"replace", "replaced", MarkReplaced},
	plan.Rebuild:        {"rebuild", "rebuilt", MarkReplaced},
	plan.Undo:           {"undo the rebuild of", "rebuild undone", MarkReplaced},
	plan.DropOldDisks:   {"delete the old disks of", "old disks deleted", MarkRemoved},
	plan.Leftover:       {"destroy", "destroyed", MarkRemoved},
	plan.Destroy:        {"destroy", "destroyed", MarkRemoved},
	plan.Start:          {"start", "started", MarkChanged},
	plan.Shutdown:       {"shut down", "shut down", MarkChanged},
	plan.Stop:           {"stop", "stopped", MarkChanged},
	plan.Reboot:         {"reboot", "rebooted", MarkChanged},
	plan.Wait:           {"wait for", "ready", MarkChanged},
	plan.Migrate:        {"migrate", "migrated", MarkChanged},
	plan.Rename:         {"rename", "renamed", MarkChanged},
	plan.Snapshot:       {"snapshot", "snapshot taken", MarkChanged},
	plan.Rollback:       {"roll back", "rolled back", MarkChanged},
	plan.DeleteSnapshot: {"delete a snapshot of", "snapshot deleted", MarkChanged},
	plan.FetchImage:     {"fetch", "fetched", MarkAdded},
	plan.BakeBase:       {"bake", "baked", MarkAdded},
	plan.RefreshBase:    {"refresh", "refreshed", MarkChanged},
	plan.RemoveImage:    {"remove", "removed", MarkRemoved},
}

// Verb is an action as it stands before a name in a question: "shut down".
func Verb(action plan.Action) string { return cmp.Or(actions[action].verb, string(action)) }

// WithoutObject is a Verb as it stands with no name after it: "undo the rebuild".
func WithoutObject(verb string) string {
	return strings.TrimSuffix(strings.TrimSuffix(verb, " of"), " for")
}

// PastTense is an action that was carried out: "created".
func PastTense(action plan.Action) string { return cmp.Or(actions[action].past, string(action)) }

// ItemName is the name of an item's VM, or both its names if it is renamed: "web → www".
func ItemName(item *plan.Item) string { return item.Name + renamedTo(item) }

// QualifiedItemName is [ItemName] after the host: "pve1/web → www".
func QualifiedItemName(item *plan.Item) string { return QualifiedName(item.VM) + renamedTo(item) }

func renamedTo(item *plan.Item) string {
	if name := item.NewName(); name != "" {
		return " → " + name
	}
	return ""
}

// ItemMark says how to mark an item of a plan.
func ItemMark(item *plan.Item) Mark {
	switch {
	case item.Action == plan.Conflict:
		return MarkFailed
	case item.Skipped != "" && item.Action != plan.Replace:
		return MarkFailed
	case item.Waits(), item.Action != plan.Keep && !item.Acts():
		return MarkWarning
	default:
		return actions[item.Action].mark
	}
}

const heldBack = " (held back)"

// ItemQualifier says whether a run carries an item out, where its action alone does not: " (held back)".
func ItemQualifier(item *plan.Item) string {
	switch item.Action {
	case plan.Conflict, plan.Unknown, plan.Elsewhere:
		return ""
	case plan.Leftover:
		if item.Acts() {
			return " (to destroy)"
		}
		return " (kept)"
	}
	if item.Unsettled() {
		return heldBack
	}
	return ""
}

// ItemLabel is an item's action with its qualifier: "replace (held back)".
func ItemLabel(item *plan.Item) Label {
	return Label{string(item.Action) + ItemQualifier(item), ItemMark(item)}
}

// PlanCounts counts a plan's items by their labels.
func PlanCounts(p *plan.Plan) []Label {
	labels := make([]Label, len(p.Items))
	for i := range p.Items {
		labels[i] = ItemLabel(&p.Items[i])
	}
	return CountLabels(labels)
}

// PlanSummary is [PlanCounts] on one line: "2 create, 1 keep". Scripts read it in the JSON of `logs`.
func PlanSummary(p *plan.Plan) string { return joinLabels(PlanCounts(p)) }

// Pending says what a VM that runs has yet to take up.
func Pending(item *plan.Item) string {
	return "a reboot applies the change of " + textutil.List(item.Pending)
}

// LossLabel introduces one thing that an item deletes, or would delete if it were carried out.
func LossLabel(item *plan.Item, loss plan.Loss) Label {
	deletes := item.Acts() && len(item.Op.Losses()) > 0
	switch {
	case deletes && item.Replaces(loss):
		return Label{"replaces", MarkUnchanged}
	case item.Replaces(loss):
		return Label{"would replace", MarkUnchanged}
	case deletes:
		return Label{"loses", MarkRemoved}
	default:
		return Label{"would lose", MarkRemoved}
	}
}

// ChangeValue is one side of a change, safe to draw.
func ChangeValue(value string) string { return cmp.Or(textutil.Printable(value), "(unset)") }

// Source says what a new VM's boot disk is made from. Of an image's URL it gives only the file's name, because the
// login and the query may be secret.
func Source(spec *model.VM) string {
	if spec.Clone.Wanted() {
		return "clone of " + textutil.Printable(cmp.Or(spec.Clone.Name, strconv.Itoa(spec.Clone.VMID)))
	}
	if !spec.Image.IsEmptyDisk() {
		return cmp.Or(fileNameOf(spec.Image.Written), "an empty disk")
	}
	for _, drive := range spec.CDROMs() {
		if iso := cmp.Or(drive.ISO.Written, drive.File); iso != "" && iso != "none" {
			return "an empty disk and " + imagename.Short(fileNameOf(iso))
		}
	}
	return "an empty disk and no ISO"
}

func fileNameOf(location string) string {
	location, _, _ = strings.Cut(location, "?")
	return textutil.Printable(location[strings.LastIndex(location, "/")+1:])
}

// Hardware is a VM's size: "2 CPUs, 4G RAM".
func Hardware(cpus int, memory units.Size) string {
	return Count(cpus, "CPU") + ", " + memory.Rounded() + " RAM"
}
