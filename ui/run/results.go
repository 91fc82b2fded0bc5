package run

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// resultRow is a row of the results: a VM, or a host that failed.
type resultRow struct {
	apply.Outcome
	id string
}

// results is a run that has ended.
type results struct {
	apply.Result
	theme *kit.Theme
	table *kit.Table[*resultRow]
	took  time.Duration
}

func newResults(t *kit.Theme, result apply.Result, took time.Duration, configFlag string) *results {
	all := slices.Clone(result.Outcomes)
	for _, host := range result.Hosts {
		if host.Failed() {
			all = append(all, apply.Outcome{
				VM:  inventory.VM{Name: "(host)", Host: host.Name},
				Err: errors.New(wording.HostFailure(host)),
				Fix: proxmox.FixOf(host.Err),
			})
		}
	}
	rows := make([]*resultRow, len(all))
	for i := range all {
		rows[i] = &resultRow{all[i], strconv.Itoa(i)}
	}
	slices.SortStableFunc(rows, func(a, b *resultRow) int { return cmp.Compare(a.kind(), b.kind()) })
	r := &results{Result: result, theme: t, table: resultTable(t, configFlag), took: took}
	r.table.SetRows(rows)
	return r
}

// rowKind orders the results, with those that need attention first.
type rowKind int

const (
	rowFailed rowKind = iota
	rowNotDone
	rowDone
	rowKept
)

func (row *resultRow) kind() rowKind {
	switch {
	case row.Err != nil && row.Acted:
		return rowFailed
	case row.Err != nil:
		return rowNotDone
	case row.Acted:
		return rowDone
	default:
		return rowKept
	}
}

// label is marked as a warning if the VM has warnings, which the table has no room for.
func (row *resultRow) label() wording.Label {
	label := wording.OutcomeLabel(&row.Outcome)
	if row.Err == nil && len(row.Warnings) > 0 {
		label.Mark = wording.MarkWarning
	}
	return label
}

// canRetry is false for a VM that only a rebuild or a reboot can help, for which the user must ask.
func (row *resultRow) canRetry() bool {
	return row.Err != nil && row.WaitsFor == "" && row.Boot != inventory.BootFailed
}

// ReplaceHint names the review screen's key for what a VM needs.
func ReplaceHint(suggested plan.Action) string {
	switch suggested {
	case plan.Reboot:
		return "b allows the reboot"
	case plan.Rebuild:
		return "B gives it a new boot disk"
	default:
		return "R replaces it and its disks"
	}
}

// fix names this screen's keys where the engine advises a flag of the command line.
func (row *resultRow) fix() string {
	if row.WaitsFor != "" {
		return "press esc for the plan; there, " + ReplaceHint(row.WaitsFor)
	}
	if row.Boot == inventory.BootFailed && row.HasOldDisks {
		return "its old disks are kept; U goes back to them"
	}
	if row.Boot == inventory.BootFailed {
		return "the VM stays; V shows its whole boot, and B in the plan or the list of VMs gives it a new one"
	}
	return row.Fix
}

func resultTable(t *kit.Theme, configFlag string) *kit.Table[*resultRow] {
	type column = kit.Column[*resultRow]
	muted := func(title string, drop int, text func(*resultRow) string) column {
		return column{
			Title: title, Min: len(title) + 1, Keep: 24, Max: 24, Drop: drop, Text: text,
			Cell: func(row *resultRow, _ int) string { return t.Muted.Paint(text(row)) },
		}
	}
	login := func(row *resultRow, _ int) string {
		if row.Running() {
			return cmp.Or(t.Accent.Paint(row.SSHLine(configFlag)), t.Muted.Paint("running, address unknown"))
		}
		return t.Joined(t.Muted.Paint(wording.VMState(&row.VM).Text), wording.Address(&row.VM))
	}
	table := kit.NewTable(t, func(row *resultRow) string { return row.id },
		column{
			Title: "NAME", Min: 8, Keep: 36, Max: 36,
			Text: func(row *resultRow) string { return row.Name },
			Cell: func(row *resultRow, _ int) string { return t.Strong.Paint(row.Name) },
		},
		muted("HOST", 0, func(row *resultRow) string { return wording.Location(row.Host, row.Node) }),
		column{
			Title: "RESULT", Min: 9, Max: 21,
			Text: func(row *resultRow) string { return "  " + row.label().Text },
			Cell: func(row *resultRow, _ int) string { return t.Label(row.label()) },
		},
		muted("ID", 2, func(row *resultRow) string { return strconv.Itoa(row.VMID) }),
		column{
			Title: "LOG IN", Min: 24, Keep: 64, Max: 64,
			Text: func(row *resultRow) string { return row.SSHLine(configFlag) },
			Cell: login,
		},
		column{
			Title: "ADDRESSES", Min: 15, Keep: 31, Max: 70, Drop: 1,
			Text: func(row *resultRow) string {
				return cmp.Or(strings.Join(wording.Addresses(&row.VM), " "), wording.BootAddress(row.VM))
			},
		},
		column{
			Title: "MAC", Min: 17, Drop: 4,
			Cell: func(row *resultRow, _ int) string { return t.Muted.Paint(strings.Join(row.MACs, " ")) },
		},
		column{
			Title: "TOOK", Min: 7, Right: true, Drop: 2,
			Cell: func(row *resultRow, _ int) string { return t.Muted.Paint(units.FormatDuration(row.Took)) },
		},
	)
	table.Span = func(row *resultRow) (int, string) {
		if row.Err == nil {
			return 0, ""
		}
		return 3, textutil.Printable(row.Err.Error())
	}
	return table
}

// allWell reports whether the run ended without a failure or a warning.
func (r *results) allWell() bool {
	return !r.Failed() && !r.Interrupted && len(r.Warnings) == 0 &&
		!slices.ContainsFunc(r.Outcomes, func(row apply.Outcome) bool { return len(row.Warnings) > 0 })
}

func (r *results) canRetry() bool {
	return r.Failed() && slices.ContainsFunc(r.table.Rows(), (*resultRow).canRetry)
}

func (r *results) failedVMs() []inventory.VM {
	var vms []inventory.VM
	for _, row := range r.Outcomes {
		if row.Err != nil {
			vms = append(vms, row.VM)
		}
	}
	return vms
}

// summary is such as "4 VMs created, web-3 failed".
func (r *results) summary() string {
	var words []string
	vms := map[string][]inventory.VM{}
	for _, row := range r.table.Rows() {
		if row.Action == "" {
			continue // The row is a host's.
		}
		word := row.label().Text
		if vms[word] == nil {
			words = append(words, word)
		}
		vms[word] = append(vms[word], row.VM)
	}
	for i, word := range words {
		words[i] = wording.NameOrCount(vms[word]) + " " + word
	}
	return cmp.Or(strings.Join(words, ", "), "Done")
}

func (r *results) headline() string {
	t := r.theme
	switch {
	case r.Interrupted:
		return t.Warning.Bold().Paint(kit.SymbolWarning + " Stopped: " + r.summary())
	case r.Failed():
		return t.Bad.Bold().Paint(kit.SymbolBad + " " + r.summary())
	default:
		return t.Good.Bold().Paint(kit.SymbolGood + " " + r.summary())
	}
}

// explain is the cause, the fix, the warnings, and the last lines of the failed task's log.
func (row *resultRow) explain(t *kit.Theme, width, logLines int) []string {
	var lines []string
	if row.Err != nil {
		// The error is stripped of its own fix, because this screen words the fix differently.
		cause := errors.New(row.Err.Error())
		lines = append(nav.ErrorLines(t, cause, width), nav.FixLines(t, row.fix(), width)...)
	}
	for _, warning := range row.Warnings {
		lines = append(lines, t.WarningLines(warning, width)...)
	}
	shown := min(max(logLines, 0), len(row.Log))
	for _, line := range row.Log[len(row.Log)-shown:] {
		lines = append(lines, t.Faint.Paint("│ ")+t.Muted.Paint(line))
	}
	return lines
}

// view is the table, and under it why the VM under the cursor failed, or else the logs.
func (r *results) view(pr *progress, width, height int) []string {
	t := r.theme
	lines := []string{kit.Cut(" "+r.headline()+t.Muted.Paint(" in "+units.FormatDuration(r.took)), width)}
	for _, warning := range r.Warnings[:min(len(r.Warnings), 2)] {
		lines = append(lines, kit.Cut(" "+t.Warning.Paint(kit.SymbolWarning+" ")+warning, width))
	}
	lines = append(lines, "")
	room := height - len(lines)
	if !r.allWell() {
		room /= 2
	}
	lines = append(lines, r.table.View(width, room)...)
	lines = append(lines, "")
	row, found := r.table.Current()
	room = height - len(lines)
	switch {
	case !found || room < 4:
	case row.Err != nil || len(row.Warnings) > 0:
		border := t.Warning
		if row.kind() == rowFailed {
			border = t.Bad
		}
		retry := ""
		if row.canRetry() {
			retry = t.Hint("r", "retry")
		}
		logLines := room - 2 - len(row.explain(t, width-4, 0))
		text := kit.Fill(row.explain(t, width-4, logLines), room-2)
		title := t.Strong.Paint(row.Name) + t.Muted.Paint(" on "+wording.Location(row.Host, row.Node))
		lines = append(lines, t.Box(title, retry, text, width, border)...)
	default:
		lines = append(lines, pr.drawLogs(row.Host, width, room)...)
	}
	return kit.Fill(lines, height)
}

// drawLogs draws the log of a host, and of as many others as read well beside it.
func (pr *progress) drawLogs(host string, width, height int) []string {
	t := pr.theme
	count := min(max(width/paneGoodWidth, 1), len(pr.panes))
	first := max(slices.IndexFunc(pr.panes, func(p *pane) bool { return p.host == host }), 0)
	first = min(first/count*count, len(pr.panes)-count)
	var blocks []func(int) []string
	for _, p := range pr.panes[first : first+count] {
		blocks = append(blocks, func(width int) []string {
			p.log.Cut = true
			status := t.Muted.Paint(wording.Count(p.log.Len(), "line"))
			return t.Box(t.Strong.Paint(p.host), status, p.log.View(width-4, height-2), width, t.Faint)
		})
	}
	return kit.SideBySide(width, " ", blocks...)
}
