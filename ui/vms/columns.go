package vms

import (
	"cmp"
	"strconv"
	"strings"

	"pvefleet/model/units"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/guest"
	"pvefleet/ui/kit"
)

var sortOrders = []struct {
	name    string
	compare func(a, b *row) int // nil is the order in which the hosts give them
	live    bool                // it changes with every refresh
}{
	{"host", nil, false},
	{"name", func(a, b *row) int { return strings.Compare(a.Name, b.Name) }, false},
	{"state", func(a, b *row) int { return strings.Compare(a.state, b.state) }, false},
	{"CPU", func(a, b *row) int { return cmp.Compare(b.CPU, a.CPU) }, true},
	{"memory", func(a, b *row) int { return cmp.Compare(b.MemoryUsed, a.MemoryUsed) }, true},
	{"uptime", func(a, b *row) int { return cmp.Compare(b.Uptime, a.Uptime) }, false},
}

func newTable(t *kit.Theme) *kit.Table[*row] {
	type column = kit.Column[*row]
	muted := func(c column) column {
		text := c.Text
		c.Cell = func(r *row, _ int) string { return t.Muted.Paint(text(r)) }
		return c
	}
	gauge := func(title string, share func(*row) float64) column {
		return column{Title: title, Min: 4, Max: 16, Right: true, Cell: func(r *row, width int) string {
			if !r.Running() || r.stale {
				return ""
			}
			return t.Gauge(share(r), width)
		}}
	}
	name := func(r *row, _ int) string {
		if r.Ours {
			return t.Strong.Paint(r.Name)
		}
		return r.Name
	}
	state := func(r *row, _ int) string {
		if r.stale {
			return t.Muted.Paint("? unknown")
		}
		return guest.State(t, &r.VM)
	}
	uptime := func(r *row) string {
		if !r.Running() {
			return ""
		}
		return units.FormatDuration(r.Uptime)
	}
	number := func(title string, width, drop int, text func(*row) string) column {
		return muted(column{Title: title, Min: width, Right: true, Drop: drop, Text: text})
	}
	return kit.NewTable(t, func(r *row) string { return r.id },
		column{Title: "NAME", Min: 10, Keep: 22, Max: 40, Text: func(r *row) string { return r.Name }, Cell: name},
		column{
			Title: "HOST", Min: 4, Keep: 13, Max: 28,
			Text: func(r *row) string { return wording.Location(r.Host, r.Node) },
			Cell: func(r *row, width int) string { return t.Muted.Paint(fitLocation(&r.VM, width)) },
		},
		muted(column{
			Title: "ID", Min: 3, Keep: 9, Right: true, Drop: 2,
			Text: func(r *row) string { return strconv.Itoa(r.VMID) },
		}),
		column{Title: "STATE", Min: 11, Keep: 15, Text: func(r *row) string { return r.state }, Cell: state},
		column{Title: "ADDRESS", Min: 15, Max: 39, Text: func(r *row) string { return r.address }},
		gauge("CPU", func(r *row) float64 { return r.CPU }),
		gauge("MEM", func(r *row) float64 { return kit.Share(r.MemoryUsed, r.Memory) }),
		number("RAM", 5, 1, func(r *row) string { return r.Memory.Rounded() }),
		number("CPUS", 4, 6, func(r *row) string { return strconv.Itoa(r.CPUs) }),
		number("DISK", 5, 7, func(r *row) string { return r.Disk.Rounded() }),
		number("UP", 8, 8, uptime),
		column{Title: "BOOT", Min: 7, Drop: 4, Cell: func(r *row, _ int) string {
			return t.LabelText(wording.BootState(&r.VM))
		}},
		muted(column{Title: "FLEET", Min: 5, Keep: 12, Max: 20, Drop: 3, Text: func(r *row) string { return r.Fleet }}),
		column{
			Title: "TAGS", Min: 12, Max: 60, Drop: 9,
			Cell: func(r *row, _ int) string { return t.Muted.Paint(strings.Join(r.Tags, " ")) },
		},
	)
}

// fitLocation shortens the cluster's name before the node's, which is what tells rows apart.
func fitLocation(vm *inventory.VM, width int) string {
	node := strings.TrimPrefix(wording.Location(vm.Host, vm.Node), vm.Host)
	if node != "" && width-kit.Width(node) < 2 {
		return vm.Node
	}
	return kit.Cut(vm.Host, width-kit.Width(node)) + node
}

// filterable says what the words of the list's filter match.
func filterable(hostNames []string) kit.Filterable[*row] {
	return kit.Filterable[*row]{
		Name: func(r *row) string { return r.Name },
		Text: func(r *row) string { return r.searchText },
		Fields: map[string]func(*row) []string{
			"name":  func(r *row) []string { return []string{r.Name} },
			"host":  func(r *row) []string { return []string{r.Host} },
			"node":  func(r *row) []string { return []string{r.Node} },
			"id":    func(r *row) []string { return []string{strconv.Itoa(r.VMID)} },
			"fleet": func(r *row) []string { return []string{r.Fleet} },
			"pool":  func(r *row) []string { return []string{r.Pool} },
			"tag":   func(r *row) []string { return r.Tags },
			"state": (*row).states,
		},
		WholeWords: hostNames,
	}
}

// states are the words that state: finds a row by.
func (r *row) states() []string {
	states := []string{r.Status, guest.StateLabel(&r.VM).Text}
	if r.Boot != inventory.BootUnknown {
		states = append(states, string(r.Boot))
	}
	if len(r.AwaitsReboot) > 0 {
		states = append(states, "pending")
	}
	return states
}
