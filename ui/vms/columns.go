package vms

import (
	"cmp"
	"strconv"
	"strings"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/guest"
	"pvefleet/ui/kit"
)

var sortOrders = []struct {
	name    string
	compare func(a, b *row) int // nil is the order in which the hosts give them
}{
	{"host", nil},
	{"name", func(a, b *row) int { return strings.Compare(a.Name, b.Name) }},
	{"state", func(a, b *row) int { return strings.Compare(a.Status, b.Status) }},
	{"CPU", func(a, b *row) int { return cmp.Compare(b.CPU, a.CPU) }},
	{"memory", func(a, b *row) int { return cmp.Compare(b.MemoryUsed, a.MemoryUsed) }},
	{"uptime", func(a, b *row) int { return cmp.Compare(b.Uptime, a.Uptime) }},
}

func newTable(t *kit.Theme) *kit.Table[*row] {
	type column = kit.Column[*row]
	muted := func(c column) column {
		text := c.Text
		c.Cell = func(r *row, _ int) string { return t.Muted.Paint(text(r)) }
		return c
	}
	gauge := func(title string, drop int, share func(*row) float64) column {
		return column{Title: title, Min: 10, Max: 22, Drop: drop, Cell: func(r *row, width int) string {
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
		return wording.Duration(r.Uptime)
	}
	number := func(title string, width, drop int, text func(*row) string) column {
		return muted(column{Title: title, Min: width, Right: true, Drop: drop, Text: text})
	}
	return kit.NewTable(t, func(r *row) string { return r.id },
		column{Title: "NAME", Min: 14, Max: 40, Text: func(r *row) string { return r.Name }, Cell: name},
		column{
			Title: "HOST", Min: 6, Max: 28,
			Text: func(r *row) string { return wording.Location(r.Host, r.Node) },
			Cell: func(r *row, width int) string { return t.Muted.Paint(fitLocation(&r.VM, width)) },
		},
		muted(column{
			Title: "ID", Min: 4, Max: 9, Right: true, Drop: 1,
			Text: func(r *row) string { return strconv.Itoa(r.VMID) },
		}),
		column{Title: "STATE", Min: 12, Cell: state},
		column{Title: "ADDRESS", Min: 15, Max: 39, Text: func(r *row) string { return r.address }},
		gauge("CPU", 2, func(r *row) float64 { return r.CPU }),
		gauge("MEMORY", 4, func(r *row) float64 { return kit.Share(r.MemoryUsed, r.Memory) }),
		number("CPUS", 4, 6, func(r *row) string { return strconv.Itoa(r.CPUs) }),
		number("RAM", 5, 3, func(r *row) string { return r.Memory.Rounded() }),
		number("DISK", 5, 7, func(r *row) string { return r.Disk.Rounded() }),
		number("UP", 8, 8, uptime),
		muted(column{Title: "FLEET", Min: 6, Max: 20, Drop: 5, Text: func(r *row) string { return r.Fleet }}),
		column{
			Title: "TAGS", Min: 12, Max: 60, Drop: 9,
			Cell: func(r *row, _ int) string { return t.Muted.Paint(strings.Join(r.Tags, " ")) },
		},
	)
}

// fitLocation shortens the cluster's name before the node's, which is what tells rows apart.
func fitLocation(vm *inventory.VM, width int) string {
	node := strings.TrimPrefix(wording.Location(vm.Host, vm.Node), vm.Host)
	return kit.Cut(vm.Host, max(width-kit.Width(node), 2)) + node
}
