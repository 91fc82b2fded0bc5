package review

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
	"pvefleet/ui/run"
)

// row is a VM of the plan, or something that the checks found.
type row struct {
	id, host string
	item     *plan.Item
	index    int // of the item in the plan
	finding  error
	blocking bool // the finding stops the work on its host
}

// planRows puts each host's findings above its VMs. Hosts that failed come first, then the working ones, then the
// plan's warnings, and last the unreadable hosts that the plan can do without.
func planRows(p *plan.Plan) []*row {
	var rows []*row
	addFinding := func(host string, finding error, blocking bool) {
		rows = append(rows, &row{id: host + "\n" + finding.Error(), host: host, finding: finding, blocking: blocking})
	}
	order := map[string]int{} // A row without a host has order 0.
	for i, host := range p.Hosts {
		switch {
		case host.Failed():
			order[host.Name] = i - 2*len(p.Hosts)
		case host.Err != nil:
			order[host.Name] = 1
		default:
			order[host.Name] = i - len(p.Hosts)
		}
		if host.Err != nil {
			addFinding(host.Name, host.Err, host.Needed)
		}
		for _, problem := range host.Problems {
			addFinding(host.Name, errors.New(problem), true)
		}
	}
	nameCounts := map[string]int{}
	for i := range p.Items {
		item := &p.Items[i]
		nameCounts[item.Name]++
		id := item.Name + " " + strconv.Itoa(nameCounts[item.Name])
		rows = append(rows, &row{id: id, host: item.Host, item: item, index: i})
	}
	for _, warning := range p.Warnings {
		addFinding("", errors.New(warning), false)
	}
	slices.SortStableFunc(rows, func(a, b *row) int { return order[a.host] - order[b.host] })
	return rows
}

// describeItem is the text in an item's last column.
func describeItem(item *plan.Item) string {
	switch {
	case item.Skipped != "":
		return item.Skipped
	case item.Action == plan.Create && item.Spec != nil:
		return wording.Source(item.Spec) + ", " + describeHardware(item.Spec)
	case item.Action == plan.Keep && len(item.Pending) > 0:
		return wording.Pending(item)
	case len(item.Changes) == 1:
		change := item.Changes[0]
		from, to := wording.ChangeValue(change.From), wording.ChangeValue(change.To)
		return fmt.Sprintf("%s %s %s %s", change.Label(), from, kit.SymbolArrow, to)
	}
	var keys []string
	for _, change := range item.Changes {
		keys = sliceutil.AppendUnique(keys, change.Label())
	}
	return cmp.Or(strings.Join(keys, ", "), reason(item))
}

// reason says why an item has its action. Where the plan advises a flag, it names this screen's key instead.
func reason(item *plan.Item) string {
	switch {
	case item.Advice == "":
		return item.Reason
	case item.Action == plan.Leftover:
		return item.Reason + "; D destroys it"
	default:
		return item.Reason + "; " + run.ReplaceHint(item.WaitsFor)
	}
}

func (r *row) location() string {
	if r.item == nil {
		return r.host
	}
	return wording.Location(r.item.Host, r.item.Node)
}

func (r *row) actionText() string {
	if r.item == nil {
		return ""
	}
	return "  " + wording.ItemLabel(r.item).Text // The spaces stand for the symbol.
}

func (r *row) name() string {
	if r.item == nil {
		return ""
	}
	return wording.ItemName(r.item)
}

func newTable(t *kit.Theme) *kit.Table[*row] {
	type column = kit.Column[*row]
	table := kit.NewTable(t, func(r *row) string { return r.id },
		column{
			Title: "HOST", Min: 4, Max: 20, Text: (*row).location,
			Cell: func(r *row, _ int) string { return t.Muted.Paint(r.location()) },
		},
		column{
			Title: "ACTION", Min: 8, Max: 23, Text: (*row).actionText,
			Cell: func(r *row, _ int) string { return t.Label(wording.ItemLabel(r.item)) },
		},
		column{
			Title: "NAME", Min: 4, Max: 32, Text: (*row).name,
			Cell: func(r *row, _ int) string { return t.Strong.Paint(r.name()) },
		},
		column{
			Min: 10, Max: 200,
			Cell: func(r *row, _ int) string { return t.Muted.Paint(describeItem(r.item)) },
		},
	)
	table.Span = func(r *row) (int, string) {
		if r.finding == nil {
			return 0, ""
		}
		label := wording.Label{Text: textutil.Printable(r.finding.Error()), Mark: wording.MarkWarning}
		if r.blocking {
			label.Mark = wording.MarkFailed
		}
		return 1, t.Label(label)
	}
	return table
}

// totals counts the items by action. If that is too wide, it only says how many VMs change.
func totals(t *kit.Theme, p *plan.Plan, width int) string {
	var counts []string
	for _, label := range wording.PlanCounts(p) {
		counts = append(counts, t.LabelText(label))
	}
	if line := t.Joined(counts...); kit.Width(line) <= width {
		return line
	}
	changing := 0
	for i := range p.Items {
		if p.Items[i].Acts() {
			changing++
		}
	}
	return t.Muted.Paint(fmt.Sprintf("%d of %s to change", changing, wording.Count(len(p.Items), "VM")))
}
