package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/runlog"
	"pvefleet/ui/kit"
)

// Plan shows a whole plan as a command's result. With explain, it says which layer gave each value.
func (r *Report) Plan(plan *provision.Plan, explain bool) {
	r.keepPlan(plan)
	for i, item := range plan.Items {
		if explain && item.Spec != nil {
			r.document.VMs[i].Settings = collect(item.Spec.Explain(), func(s model.Setting) settingJSON {
				return settingJSON{Key: s.Key, Value: s.Text, Layer: s.Origin.Layer, File: s.Origin.At.File, Line: s.Origin.At.Line}
			})
		}
	}
	planView{Stream: r.Out, explain: explain}.write(plan, plan.Items)
}

// Proposal shows a plan that is about to be run, beside the question. VMs of which there is nothing to say are only counted.
func (r *Report) Proposal(plan *provision.Plan) {
	r.keepPlan(plan)
	planView{Stream: r.Err}.write(plan, slices.DeleteFunc(slices.Clone(plan.Items), func(item provision.Item) bool {
		return item.Action == provision.Keep && item.Reason == "" && len(item.Notes) == 0
	}))
}

func (r *Report) keepPlan(plan *provision.Plan) {
	r.document.VMs, r.document.Hosts = collect(plan.Items, ofItem), collect(plan.Hosts, ofHost)
	r.document.Warnings = append(r.document.Warnings, plan.Warnings...)
}

type planView struct {
	*console.Stream
	explain bool
}

const detailIndent = "      "

func (v planView) write(plan *provision.Plan, shown []provision.Item) {
	byHost := map[string][]provision.Item{}
	for _, item := range shown {
		byHost[item.Host] = append(byHost[item.Host], item)
	}
	for _, host := range plan.Hosts {
		v.host(host, byHost[host.Name])
		delete(byHost, host.Name)
	}
	v.host(provision.HostReport{Name: "no host"}, slices.DeleteFunc(slices.Clone(shown), func(item provision.Item) bool { return byHost[item.Host] == nil }))
	for _, warning := range plan.Warnings {
		v.Warn(warning)
	}
	v.Hang("", v.Strong, conclusion(plan))
}

func conclusion(plan *provision.Plan) string {
	summary := runlog.Summary(plan)
	switch {
	case plan.Acts() || slices.ContainsFunc(plan.Items, func(item provision.Item) bool { return item.Unsettled() }):
		return "Plan: " + cmp.Or(summary, "remove the uploads that an earlier run left") + "."
	case summary == "":
		return "Nothing to do: there are no such VMs."
	default:
		return "Nothing to do: " + summary + "."
	}
}

func (v planView) host(host provision.HostReport, items []provision.Item) {
	if len(items) == 0 && host.Err == nil && len(host.Problems) == 0 {
		return
	}
	v.Line("%s", v.Strong.Paint(host.Name))
	findings(v.Stream, "  ", "", host)
	actionWidth, nameWidth := 0, 0
	for _, item := range items {
		actionWidth, nameWidth = max(actionWidth, len(item.Action)), max(nameWidth, kit.Width(item.Name))
	}
	alike := 0
	for i, item := range items {
		symbol, style := v.mark(&item)
		head := fmt.Sprintf("  %s  %s", style.Paint(symbol+" "+kit.Fit(string(item.Action), actionWidth)), v.Strong.Paint(item.Name))
		if gist := gist(item); gist != "" {
			v.Hang(head+strings.Repeat(" ", nameWidth-kit.Width(item.Name)+2), v.Muted, gist)
		} else {
			v.Line("%s", head)
		}
		v.details(item)
		if len(host.Problems) > 0 && !v.explain {
			continue // the host's findings say why nothing is done, and must stay in sight
		}
		if item.Skipped != "" {
			v.Hang(detailIndent+v.Warning.Paint("skipped: "), kit.Style{}, item.Skipped)
		}
		// Twenty workers have the same notes, which are worth reading once.
		if alike++; v.explain || i+1 == len(items) || !slices.Equal(item.Notes, items[i+1].Notes) {
			v.notes(item.Notes, alike)
			alike = 0
		}
		if v.explain && item.Spec != nil {
			v.settings(item.Spec)
		}
	}
	v.Line("")
}

func (v planView) mark(item *provision.Item) (string, kit.Style) {
	switch {
	case item.Action == provision.Conflict || item.Skipped != "" && item.Action != provision.Replace:
		return kit.SymbolBad, v.Bad
	case item.Action == provision.Keep:
		return "=", v.Muted
	case !item.Acts():
		return kit.SymbolWarning, v.Warning
	case item.Action == provision.Create || item.Action == provision.FetchImage:
		return "+", v.Good
	case item.Action == provision.Replace:
		return "±", v.Bad
	case item.Action == provision.Destroy || item.Action == provision.Leftover || item.Action == provision.RemoveImage:
		return "-", v.Bad
	default:
		return "~", v.Accent
	}
}

// gist is what a VM will be made of, or which one it is.
func gist(item provision.Item) string {
	var parts []string
	if item.Node != "" && item.Node != item.Host {
		parts = append(parts, "on "+item.Node)
	}
	if spec := item.Spec; item.Action == provision.Create && spec != nil {
		disks := collect(append([]model.Disk{spec.Disk}, spec.ExtraDisks...), func(disk model.Disk) string {
			return cmp.Or(disk.Volume, disk.Size.Rounded())
		})
		parts = append(parts, source(spec), kit.Count(item.CPUs, "CPU"), item.Memory.Rounded()+" RAM", strings.Join(disks, "+")+" disk")
		if address, static := item.Address(); static {
			parts = append(parts, address.String())
		}
	} else if item.VMID != 0 {
		parts = append(parts, "VM "+vmid(item.VMID), item.Status)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// source leaves out a URL's login and query, which may be secret.
func source(spec *model.VM) string {
	if clone := cmp.Or(spec.Clone.Name, vmid(spec.Clone.VMID)); clone != "" {
		return "clone of " + clone
	}
	name, _, _ := strings.Cut(spec.Image.Written, "?")
	return name[strings.LastIndex(name, "/")+1:]
}

func (v planView) details(item provision.Item) {
	if item.Reason != "" {
		v.Hang(detailIndent, kit.Style{}, item.Why())
	}
	for _, change := range item.Changes {
		text := fmt.Sprintf("%s %s %s", cmp.Or(change.From, "(unset)"), kit.SymbolArrow, cmp.Or(change.To, "(unset)"))
		v.Hang(detailIndent+textutil.Printable(change.Key)+": ", v.Accent, text)
	}
	loses := "loses: "
	if !item.Acts() {
		loses = "would lose: "
	}
	for _, lost := range item.Loses {
		v.Hang(detailIndent+v.Bad.Paint(loses), kit.Style{}, lost)
	}
}

func (v planView) notes(notes []string, vms int) {
	prefix := "note: "
	if vms > 1 {
		prefix = fmt.Sprintf("note on these %d: ", vms)
	}
	for _, note := range notes {
		v.Hang(detailIndent+v.Muted.Paint(prefix), v.Muted, note)
		prefix = strings.Repeat(" ", len(prefix))
	}
}

func (v planView) settings(spec *model.VM) {
	const widest = 36
	v.Table(detailIndent, "", collect(spec.Explain(), func(setting model.Setting) []string {
		origin := setting.Origin.Layer
		if setting.Origin.At.Line != 0 {
			origin += " (" + setting.Origin.At.String() + ")"
		}
		return []string{textutil.Printable(setting.Key), kit.Cut(textutil.Printable(setting.Text), widest), v.Muted.Paint(textutil.Printable(origin))}
	}))
}
