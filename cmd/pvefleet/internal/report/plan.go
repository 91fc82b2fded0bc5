package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// Plan shows a whole plan as a command's result. With explain, it says which layer gave each value.
func (r *Report) Plan(p *plan.Plan, explain bool) {
	r.recordPlan(p)
	for i, item := range p.Items {
		if explain && item.Spec != nil {
			r.document.VMs[i].Settings = sliceutil.Map(item.Spec.Explain(), newSettingJSON)
		}
	}
	planWriter{Stream: r.Out, explain: explain}.write(p, p.Items)
}

func newSettingJSON(setting model.Setting) settingJSON {
	origin := setting.Origin
	return settingJSON{
		Key: setting.Key, Value: setting.Text, Layer: origin.Layer, File: origin.At.File, Line: origin.At.Line,
	}
}

// PlanToConfirm shows a plan that is about to be run, on the stream that the question is asked on.
// VMs that are kept without a remark are only counted. With agreed, nobody is asked.
func (r *Report) PlanToConfirm(p *plan.Plan, agreed bool) {
	r.recordPlan(p)
	shown := slices.DeleteFunc(slices.Clone(p.Items), func(item plan.Item) bool {
		return item.Action == plan.Keep && item.Reason == "" && len(item.Notes) == 0 && len(item.Pending) == 0
	})
	if agreed { // The note helps to decide. The result says what does wait for a reboot, and gives the command.
		for i, item := range shown {
			rebootNote := plan.RebootNote(item.Changes)
			shown[i].Notes = sliceutil.Filter(item.Notes, func(note string) bool { return note != rebootNote })
		}
	}
	planWriter{Stream: r.Err}.write(p, shown)
}

func (r *Report) recordPlan(p *plan.Plan) {
	r.document.VMs = sliceutil.Map(p.Items, newItemJSON)
	r.document.Hosts = sliceutil.Map(p.Hosts, newHostJSON)
	r.document.Warnings = append(r.document.Warnings, p.Warnings...)
}

// planWriter prints a plan as text, host by host.
type planWriter struct {
	*console.Stream
	explain bool
}

const detailIndent = "      "

func (w planWriter) write(p *plan.Plan, shown []plan.Item) {
	byHost := map[string][]plan.Item{}
	for _, item := range shown {
		byHost[item.Host] = append(byHost[item.Host], item)
	}
	// What is wrong comes last, where a long plan does not scroll it out of sight.
	hasProblems := func(host inventory.HostReport) bool { return len(host.Problems) > 0 }
	sound := slices.DeleteFunc(slices.Clone(p.Hosts), hasProblems)
	for _, host := range slices.Concat(sound, sliceutil.Filter(p.Hosts, hasProblems)) {
		w.writeHost(host, byHost[host.Name])
		delete(byHost, host.Name)
	}
	withoutHost := sliceutil.Filter(shown, func(item plan.Item) bool { return byHost[item.Host] != nil })
	w.writeHost(inventory.HostReport{Name: "no host"}, withoutHost)
	for _, warning := range p.Warnings {
		w.Warn(warning)
	}
	w.Hang("", w.Strong, summaryLine(p))
}

func summaryLine(p *plan.Plan) string {
	summary := wording.PlanSummary(p)
	switch {
	case p.Acts() || slices.ContainsFunc(p.Items, func(item plan.Item) bool { return item.Unsettled() }):
		return "Plan: " + cmp.Or(summary, "remove the uploads that an earlier run left") + "."
	case slices.ContainsFunc(p.Items, func(item plan.Item) bool { return len(item.Pending) > 0 }):
		return "Nothing to apply: " + summary + ". Some changes still wait for a reboot."
	case summary == "":
		return "Nothing to do: there are no such VMs."
	default:
		return "Nothing to do: " + summary + "."
	}
}

func (w planWriter) writeHost(host inventory.HostReport, items []plan.Item) {
	if len(items) == 0 && host.Err == nil && len(host.Problems) == 0 {
		return
	}
	w.Line("%s", w.Strong.Paint(host.Name))
	var actionWidth, nameWidth int
	for _, item := range items {
		actionWidth = max(actionWidth, len(item.Action))
		nameWidth = max(nameWidth, kit.Width(wording.ItemName(&item)))
	}
	sameNotes := 0 // how many VMs in a row have had the current notes
	for i, item := range items {
		w.writeHeadline(item, actionWidth, nameWidth)
		w.writeDetails(item)
		if len(host.Problems) > 0 && !w.explain {
			continue // The host's problems say why nothing is done.
		}
		if item.Skipped != "" {
			w.Hang(detailIndent+w.Warning.Paint("skipped: "), kit.Style{}, item.Skipped)
		}
		// Twenty workers have the same notes, so they are printed once, after the last of them.
		sameNotes++
		if w.explain || i+1 == len(items) || !slices.Equal(item.Notes, items[i+1].Notes) {
			w.writeNotes(item.Notes, sameNotes)
			sameNotes = 0
		}
		if w.explain && item.Spec != nil {
			w.writeSettings(item.Spec)
		}
	}
	writeHostProblems(w.Stream, "  ", "", host)
	w.Line("")
}

func (w planWriter) writeHeadline(item plan.Item, actionWidth, nameWidth int) {
	action := w.Label(wording.Label{Text: kit.Fit(string(item.Action), actionWidth), Mark: wording.ItemMark(&item)})
	name := wording.ItemName(&item)
	headline := fmt.Sprintf("  %s  %s", action, w.Strong.Paint(name))
	description := describeItem(item)
	if description == "" {
		w.Line("%s", headline)
		return
	}
	padding := strings.Repeat(" ", nameWidth-kit.Width(name)+2)
	w.Hang(headline+padding, w.Muted, description)
}

// describeItem says what a new VM will be made of, or which existing VM is meant.
func describeItem(item plan.Item) string {
	var parts []string
	if item.Node != "" && item.Node != item.Host {
		parts = append(parts, "on "+item.Node)
	}
	switch {
	case item.Action == plan.Create && item.Spec != nil:
		parts = append(parts,
			wording.Source(item.Spec),
			wording.Hardware(item.CPUs, item.Memory),
			diskSizes(item.Spec)+" disk",
			wording.Address(&item.VM))
	case item.VMID != 0:
		parts = append(parts, "VM "+formatVMID(item.VMID), item.Status)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// diskSizes is such as "20G+100G".
func diskSizes(spec *model.VM) string {
	sizes := sliceutil.Map(spec.Disks(), func(disk *model.Disk) string { return cmp.Or(disk.Volume, disk.Size.Rounded()) })
	return strings.Join(sizes, "+")
}

func (w planWriter) writeDetails(item plan.Item) {
	if item.Reason != "" {
		w.Hang(detailIndent, kit.Style{}, item.Why())
	}
	for _, change := range item.Changes {
		text := wording.ChangeValue(change.From) + " " + kit.SymbolArrow + " " + wording.ChangeValue(change.To)
		w.Hang(detailIndent+textutil.Printable(change.Label())+": ", w.Accent, text)
	}
	for _, lost := range item.Loses {
		label := wording.LossLabel(&item, lost)
		_, style := w.Mark(label.Mark)
		w.Hang(detailIndent+style.Paint(label.Text+": "), kit.Style{}, lost.String())
	}
	if len(item.Pending) > 0 {
		w.Hang(detailIndent+w.Warning.Paint("pending: "), kit.Style{}, wording.Pending(&item))
	}
}

func (w planWriter) writeNotes(notes []string, vmCount int) {
	prefix := "note: "
	if vmCount > 1 {
		prefix = fmt.Sprintf("note on these %d: ", vmCount)
	}
	for _, note := range notes {
		w.Hang(detailIndent+w.Muted.Paint(prefix), w.Muted, note)
		prefix = strings.Repeat(" ", len(prefix))
	}
}

func (w planWriter) writeSettings(spec *model.VM) {
	const maxValueWidth = 36
	w.Table(detailIndent, "", sliceutil.Map(spec.Explain(), func(setting model.Setting) []string {
		origin := setting.Origin.Layer
		if setting.Origin.At.Line != 0 {
			origin += " (" + setting.Origin.At.String() + ")"
		}
		return []string{
			textutil.Printable(setting.Key),
			kit.Cut(textutil.Printable(setting.Text), maxValueWidth),
			w.Muted.Paint(textutil.Printable(origin)),
		}
	}))
}
