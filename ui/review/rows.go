package review

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision"
	"pvefleet/ui/guest"
	"pvefleet/ui/kit"
)

// row is a VM of the plan, or something that the checks found.
type row struct {
	id, host string
	item     *provision.Item
	index    int
	finding  error
	grave    bool // the finding stops the work on its host
}

// rows puts each host's findings above its VMs, the hosts that failed first, and the plan's warnings last.
func rows(plan *provision.Plan) []*row {
	var all []*row
	find := func(host string, finding error, grave bool) {
		all = append(all, &row{id: host + "\n" + finding.Error(), host: host, finding: finding, grave: grave})
	}
	order := map[string]int{}
	for i, host := range plan.Hosts {
		if order[host.Name] = i - len(plan.Hosts); host.Failed() {
			order[host.Name] -= len(plan.Hosts)
		} else if host.Err != nil {
			order[host.Name] = 1
		}
		if host.Err != nil {
			find(host.Name, host.Err, host.Needed)
		}
		for _, problem := range host.Problems {
			find(host.Name, errors.New(problem), true)
		}
	}
	named := map[string]int{}
	for i := range plan.Items {
		item := &plan.Items[i]
		named[item.Name]++
		all = append(all, &row{id: item.Name + " " + strconv.Itoa(named[item.Name]), host: item.Host, item: item, index: i})
	}
	for _, warning := range plan.Warnings {
		find("", errors.New(warning), false)
	}
	slices.SortStableFunc(all, func(a, b *row) int { return order[a.host] - order[b.host] })
	return all
}

// label is an item's action with its symbol, and the style that goes with it.
func label(t *kit.Theme, item *provision.Item) (symbol, word string, style kit.Style) {
	word = string(item.Action)
	switch {
	case item.Skipped != "" && item.Action != provision.Replace && item.Action != provision.Leftover:
		return kit.SymbolBad, "skipped", t.Bad
	case item.Action == provision.Create:
		return "+", word, t.Good
	case item.Action == provision.Update:
		return "~", word, t.Accent
	case item.Action == provision.Keep:
		return "=", word, t.Muted
	case item.Action == provision.Replace && item.Acts():
		return "±", word, t.Bad
	case item.Action == provision.Leftover && item.Acts():
		return "-", "destroy", t.Bad
	case item.Action == provision.Replace:
		return kit.SymbolWarning, "replace?", t.Warning
	case item.Action == provision.Conflict:
		return kit.SymbolBad, word, t.Bad
	default:
		return kit.SymbolWarning, word, t.Warning
	}
}

// gist is what an item's line says of it.
func gist(item *provision.Item) string {
	if item.Skipped != "" {
		return item.Skipped
	}
	if item.Action == provision.Create && item.Spec != nil {
		return strings.Join([]string{source(item.Spec), hardware(item.Spec)}, ", ")
	}
	var keys []string
	for _, change := range item.Changes {
		keys = append(keys, change.Key)
	}
	if len(keys) == 1 {
		return fmt.Sprintf("%s %s %s %s", keys[0], shown(item.Changes[0].From), kit.SymbolArrow, shown(item.Changes[0].To))
	}
	return cmp.Or(strings.Join(keys, ", "), reason(item))
}

// reason is the plan's, with this screen's key where the command line has a flag.
func reason(item *provision.Item) string {
	switch {
	case item.Advice == "":
		return item.Reason
	case item.Action == provision.Leftover:
		return item.Reason + "; P destroys it"
	default:
		return item.Reason + "; R deletes it and makes it again"
	}
}

func shown(value string) string { return cmp.Or(textutil.Printable(value), "unset") }

func newTable(t *kit.Theme) *kit.Table[*row] {
	type column = kit.Column[*row]
	host := func(r *row) string {
		if r.item != nil {
			return guest.Place(&r.item.VM)
		}
		return r.host
	}
	table := kit.NewTable(t, func(r *row) string { return r.id },
		column{Title: "HOST", Min: 4, Max: 20, Text: host, Cell: func(r *row, _ int) string { return t.Muted.Paint(host(r)) }},
		column{Title: "ACTION", Min: 8, Max: 11, Text: func(r *row) string {
			if r.item == nil {
				return ""
			}
			_, word, _ := label(t, r.item)
			return "  " + word
		}, Cell: func(r *row, _ int) string {
			symbol, word, style := label(t, r.item)
			return style.Paint(symbol + " " + word)
		}},
		column{Title: "NAME", Min: 4, Max: 32, Text: func(r *row) string {
			if r.item == nil {
				return ""
			}
			return r.item.Name
		}, Cell: func(r *row, _ int) string { return t.Strong.Paint(r.item.Name) }},
		column{Min: 10, Max: 200, Cell: func(r *row, _ int) string { return t.Muted.Paint(gist(r.item)) }},
	)
	table.Span = func(r *row) (int, string) {
		switch {
		case r.finding == nil:
			return 0, ""
		case r.grave:
			return 1, t.Bad.Paint(kit.SymbolBad + " " + textutil.Printable(r.finding.Error()))
		default:
			return 1, t.Warning.Paint(kit.SymbolWarning + " " + textutil.Printable(r.finding.Error()))
		}
	}
	return table
}

// totals counts the items under each label; where that needs more than the width, those that change and all.
func totals(t *kit.Theme, plan *provision.Plan, width int) string {
	var firsts []*provision.Item
	counts, acting := map[string]int{}, 0
	for i := range plan.Items {
		if plan.Items[i].Acts() {
			acting++
		}
		_, word, _ := label(t, &plan.Items[i])
		if counts[word]++; counts[word] == 1 {
			firsts = append(firsts, &plan.Items[i])
		}
	}
	var long []string
	for _, item := range firsts {
		_, word, style := label(t, item)
		long = append(long, style.Paint(fmt.Sprint(counts[word], " ", word)))
	}
	if line := t.Joined(long...); kit.Width(line) <= width {
		return line
	}
	return t.Muted.Paint(fmt.Sprintf("%d of %s to change", acting, kit.Count(len(plan.Items), "VM")))
}
