package wording

import (
	"cmp"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox/provision"
)

// actions has a row for every action that a run can carry out.
var actions = map[provision.Action]struct {
	verb, past string
	mark       Mark
}{
	provision.Create:         {"create", "created", MarkAdded},
	provision.Update:         {"update", "updated", MarkChanged},
	provision.Keep:           {"keep", "kept", MarkUnchanged},
	provision.Replace:        {"replace", "replaced", MarkReplaced},
	provision.Leftover:       {"destroy", "destroyed", MarkRemoved},
	provision.Destroy:        {"destroy", "destroyed", MarkRemoved},
	provision.Start:          {"start", "started", MarkChanged},
	provision.Shutdown:       {"shut down", "shut down", MarkChanged},
	provision.Stop:           {"stop", "stopped", MarkChanged},
	provision.Reboot:         {"reboot", "rebooted", MarkChanged},
	provision.Migrate:        {"migrate", "migrated", MarkChanged},
	provision.Snapshot:       {"snapshot", "snapshot taken", MarkChanged},
	provision.Rollback:       {"roll back", "rolled back", MarkChanged},
	provision.DeleteSnapshot: {"delete a snapshot of", "snapshot deleted", MarkChanged},
	provision.FetchImage:     {"fetch", "fetched", MarkAdded},
	provision.RemoveImage:    {"remove", "removed", MarkRemoved},
}

// Verb is an action as it stands before a name in a question: "shut down".
func Verb(action provision.Action) string { return cmp.Or(actions[action].verb, string(action)) }

// PastTense is an action that was carried out: "created".
func PastTense(action provision.Action) string { return cmp.Or(actions[action].past, string(action)) }

// ItemMark says how to mark an item of a plan.
func ItemMark(item *provision.Item) Mark {
	switch {
	case item.Action == provision.Conflict:
		return MarkFailed
	case item.Skipped != "" && item.Action != provision.Replace:
		return MarkFailed
	case item.Action != provision.Keep && !item.Acts():
		return MarkWarning
	default:
		return actions[item.Action].mark
	}
}

const heldBack = " (held back)"

// ItemQualifier says whether a run carries an item out, where its action alone does not: " (held back)".
func ItemQualifier(item *provision.Item) string {
	switch item.Action {
	case provision.Conflict, provision.Unknown, provision.Elsewhere:
		return ""
	case provision.Leftover:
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
func ItemLabel(item *provision.Item) Label {
	return Label{string(item.Action) + ItemQualifier(item), ItemMark(item)}
}

// PlanCounts counts a plan's items by their labels.
func PlanCounts(p *provision.Plan) []Label {
	labels := make([]Label, len(p.Items))
	for i := range p.Items {
		labels[i] = ItemLabel(&p.Items[i])
	}
	return CountLabels(labels)
}

// PlanSummary is [PlanCounts] on one line: "2 create, 1 keep". Scripts read it in the JSON of `logs`.
func PlanSummary(p *provision.Plan) string { return joinLabels(PlanCounts(p)) }

// Loses introduces the disks that an item deletes, or would delete if it were carried out.
func Loses(item *provision.Item) string {
	if item.Acts() {
		return "loses"
	}
	return "would lose"
}

// ChangeValue is one side of a change, safe to draw.
func ChangeValue(value string) string { return cmp.Or(textutil.Printable(value), "(unset)") }

// Source says what a new VM's boot disk is made from. Of an image's URL it gives only the file's name, because the
// login and the query may be secret.
func Source(spec *model.VM) string {
	if spec.Clone.Wanted() {
		return "clone of " + textutil.Printable(cmp.Or(spec.Clone.Name, strconv.Itoa(spec.Clone.VMID)))
	}
	image, _, _ := strings.Cut(spec.Image.Written, "?")
	fileName := image[strings.LastIndex(image, "/")+1:]
	return cmp.Or(textutil.Printable(fileName), "an empty disk")
}

// Hardware is a VM's size: "2 CPUs, 4G RAM".
func Hardware(cpus int, memory units.Size) string {
	return Count(cpus, "CPU") + ", " + memory.Rounded() + " RAM"
}
