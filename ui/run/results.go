package run

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision"
	"pvefleet/ui/guest"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// outcome is a row of the results: a VM, or a host that failed.
type outcome struct {
	provision.Outcome
	id string
}

// results is a run that has ended.
type results struct {
	provision.Result
	theme *kit.Theme
	table *kit.Table[*outcome]
	took  time.Duration
}

func newResults(t *kit.Theme, result provision.Result, took time.Duration) *results {
	all := slices.Clone(result.Outcomes)
	for _, host := range result.Hosts {
		if host.Failed() {
			all = append(all, provision.Outcome{VM: provision.VM{Name: "(host)", Host: host.Name}, Err: errors.New(HostFault(host)), Fix: proxmox.FixOf(host.Err)})
		}
	}
	rows := make([]*outcome, len(all))
	for i := range all {
		rows[i] = &outcome{all[i], strconv.Itoa(i)}
	}
	slices.SortStableFunc(rows, func(a, b *outcome) int { return a.rank() - b.rank() })
	r := &results{Result: result, theme: t, table: resultTable(t), took: took}
	r.table.SetRows(rows)
	return r
}

// rank puts what needs attention first.
func (o *outcome) rank() int {
	switch {
	case o.Err != nil && o.Acted:
		return 0
	case o.Err != nil:
		return 1
	case o.Acted:
		return 2
	default:
		return 3
	}
}

func (o *outcome) word() string {
	return [...]string{"failed", "not done", doneWord(o.Action), "kept"}[o.rank()]
}

// heldBack reports whether the VM was left out only because its replacement was not asked for. A retry cannot help it.
func (o *outcome) heldBack() bool { return !o.Acted && strings.Contains(o.Fix, "--replace") }

// fix names this screen's keys where the engine speaks of the command line.
func (o *outcome) fix() string {
	if o.heldBack() {
		return "to delete it and make it again, press esc for the plan, and R on this VM"
	}
	return strings.ReplaceAll(o.Fix, "run the same command again", "press r to retry")
}

func resultTable(t *kit.Theme) *kit.Table[*outcome] {
	type column = kit.Column[*outcome]
	muted := func(title string, drop int, text func(*outcome) string) column {
		return column{Title: title, Min: len(title) + 1, Max: 24, Drop: drop, Text: text, Cell: func(o *outcome, _ int) string { return t.Muted.Paint(text(o)) }}
	}
	table := kit.NewTable(t, func(o *outcome) string { return o.id },
		column{Title: "NAME", Min: 8, Max: 36, Text: func(o *outcome) string { return o.Name }, Cell: func(o *outcome, _ int) string { return t.Strong.Paint(o.Name) }},
		muted("HOST", 0, func(o *outcome) string { return guest.Place(&o.VM) }),
		column{Title: "RESULT", Min: 9, Max: 20, Text: func(o *outcome) string { return "  " + o.word() }, Cell: func(o *outcome, _ int) string {
			switch {
			case o.rank() == 0:
				return t.Bad.Paint(kit.SymbolBad + " " + o.word())
			case o.rank() == 1 || len(o.Warnings) > 0:
				return t.Warning.Paint(kit.SymbolWarning + " " + o.word())
			case o.Acted:
				return t.Good.Paint(kit.SymbolGood + " " + o.word())
			default:
				return t.Muted.Paint("= " + o.word())
			}
		}},
		muted("ID", 1, func(o *outcome) string { return strconv.Itoa(o.VMID) }),
		column{Title: "LOG IN", Min: 26, Max: 64, Text: func(o *outcome) string { return o.SSHLine() }, Cell: func(o *outcome, _ int) string {
			if o.Running() {
				return cmp.Or(t.Accent.Paint(o.SSHLine()), t.Muted.Paint("running, address unknown"))
			}
			return t.Joined(t.Muted.Paint(guest.StateWord(&o.VM)), guest.Address(&o.VM))
		}},
		column{Title: "ADDRESSES", Min: 30, Max: 70, Drop: 3, Text: func(o *outcome) string { return strings.Join(guest.Addresses(&o.VM), " ") }},
		column{Title: "MAC", Min: 17, Drop: 4, Cell: func(o *outcome, _ int) string { return t.Muted.Paint(strings.Join(o.MACs, " ")) }},
		column{Title: "TOOK", Min: 7, Right: true, Drop: 2, Cell: func(o *outcome, _ int) string { return t.Muted.Paint(kit.Duration(o.Took)) }},
	)
	table.Span = func(o *outcome) (int, string) {
		if o.Err == nil {
			return 0, ""
		}
		return 3, textutil.Printable(o.Err.Error())
	}
	return table
}

// clean reports whether there is nothing to read.
func (r *results) clean() bool {
	return !r.Failed() && !r.Interrupted && len(r.Warnings) == 0 &&
		!slices.ContainsFunc(r.Outcomes, func(o provision.Outcome) bool { return len(o.Warnings) > 0 })
}

func (r *results) retriable() bool {
	return r.Failed() && slices.ContainsFunc(r.table.Rows(), func(o *outcome) bool { return o.Err != nil && !o.heldBack() })
}

func (r *results) failedVMs() []provision.VM {
	var vms []provision.VM
	for _, o := range r.Outcomes {
		if o.Err != nil {
			vms = append(vms, o.VM)
		}
	}
	return vms
}

// summary is such as "4 VMs created, web-3 failed".
func (r *results) summary() string {
	var words []string
	vms := map[string][]provision.VM{}
	for _, o := range r.table.Rows() {
		if o.Action == "" {
			continue
		}
		if vms[o.word()] == nil {
			words = append(words, o.word())
		}
		vms[o.word()] = append(vms[o.word()], o.VM)
	}
	for i, word := range words {
		words[i] = Name(vms[word]) + " " + word
	}
	return cmp.Or(strings.Join(words, ", "), "Done")
}

func (r *results) headline() string {
	switch t := r.theme; {
	case r.Interrupted:
		return t.Warning.Bold().Paint(kit.SymbolWarning + " Stopped: " + r.summary())
	case r.Failed():
		return t.Bad.Bold().Paint(kit.SymbolBad + " " + r.summary())
	default:
		return t.Good.Bold().Paint(kit.SymbolGood + " " + r.summary())
	}
}

// explain is the cause, the fix, the warnings, and the last lines of the failed task's log.
func (o *outcome) explain(t *kit.Theme, width, logLines int) []string {
	var lines []string
	if o.Err != nil {
		lines = append(nav.ErrorLines(t, errors.New(o.Err.Error()), width), nav.FixLines(t, o.fix(), width)...)
	}
	for _, warning := range o.Warnings {
		lines = append(lines, kit.Hang(t.Warning.Paint(kit.SymbolWarning+" "), kit.Style{}, warning, width)...)
	}
	for _, line := range o.Log[len(o.Log)-min(max(logLines, 0), len(o.Log)):] {
		lines = append(lines, t.Faint.Paint("│ ")+t.Muted.Paint(line))
	}
	return lines
}

// view is the table, and under it why the VM under the cursor failed, or else the logs.
func (r *results) view(b *board, width, height int) []string {
	t := r.theme
	lines := []string{kit.Cut(" "+r.headline()+t.Muted.Paint(" in "+kit.Duration(r.took)), width)}
	for _, warning := range r.Warnings[:min(len(r.Warnings), 2)] {
		lines = append(lines, kit.Cut(" "+t.Warning.Paint(kit.SymbolWarning+" ")+warning, width))
	}
	lines = append(lines, "")
	room := height - len(lines)
	if !r.clean() {
		room /= 2
	}
	lines = append(append(lines, r.table.View(width, room)...), "")
	o, found := r.table.Current()
	room = height - len(lines)
	switch {
	case !found || room < 4:
	case o.Err != nil || len(o.Warnings) > 0:
		border := t.Warning
		if o.rank() == 0 {
			border = t.Bad
		}
		retry := ""
		if o.Err != nil && !o.heldBack() {
			retry = t.Hint("r", "retry")
		}
		text := o.explain(t, width-4, room-2-len(o.explain(t, width-4, 0)))
		lines = append(lines, t.Box(t.Strong.Paint(o.Name)+t.Muted.Paint(" on "+guest.Place(&o.VM)), retry, kit.Fill(text, room-2), width, border)...)
	default:
		lines = append(lines, b.logsFrom(o.Host, width, room)...)
	}
	return kit.Fill(lines, height)
}

// logsFrom draws the log of a host, and of as many others as read well beside it.
func (b *board) logsFrom(host string, width, height int) []string {
	t := b.theme
	count := min(max(width/paneGoodWidth, 1), len(b.panes))
	first := max(slices.IndexFunc(b.panes, func(p *pane) bool { return p.host == host }), 0)
	first = min(first/count*count, len(b.panes)-count)
	var blocks []func(int) []string
	for _, p := range b.panes[first : first+count] {
		blocks = append(blocks, func(width int) []string {
			p.log.Cut = true
			return t.Box(t.Strong.Paint(p.host), t.Muted.Paint(kit.Count(p.log.Len(), "line")), p.log.View(width-4, height-2), width, t.Faint)
		})
	}
	return kit.SideBySide(width, " ", blocks...)
}
