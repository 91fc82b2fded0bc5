package hosts

import (
	"cmp"
	"fmt"
	"slices"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/guest"
	"pvefleet/ui/hostpoll"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// The least room for each box where several hosts have one.
const (
	minBoxWidth  = 78
	minBoxHeight = 13
)

// boxes fills the room under the table with the host under the cursor and, as far as they fit, its neighbours.
func (s *Screen) boxes(current *hostpoll.Host, width, height int) []string {
	t, hosts := s.env.Theme, s.table.Rows()
	columns := min(max(width/minBoxWidth, 1), len(hosts))
	rows := min(max(height/minBoxHeight, 1), (len(hosts)+columns-1)/columns)
	perPage := columns * rows
	first := slices.Index(hosts, current) / perPage * perPage
	page := slices.Collect(slices.Chunk(hosts[first:min(first+perPage, len(hosts))], columns))
	var lines []string
	for i, row := range page {
		boxHeight := (height - len(lines)) / (len(page) - i)
		blocks := sliceutil.Map(row, func(host *hostpoll.Host) func(int) []string {
			border := t.Faint
			if host == current && perPage > 1 {
				border = t.Accent
			}
			return func(width int) []string { return s.detail(host, host == current, width, boxHeight, border) }
		})
		lines = append(lines, kit.SideBySide(width, " ", blocks...)...)
	}
	return lines
}

// detail is the box of one host. Only that of the current host names keys, because they act on it.
func (s *Screen) detail(host *hostpoll.Host, isCurrent bool, width, height int, border kit.Style) []string {
	t := s.env.Theme
	inner, rows := width-4, height-2
	var lines []string
	switch {
	case !host.Answered:
		lines = t.Notice(t.Spinner()+" Asking "+address(host), "The other hosts do not wait for it.", inner, rows)
	case host.Err != nil && !isCurrent:
		lines = nav.ErrorLines(t, host.Err, inner)
	case nav.NeedsLogin(host.Err):
		lines = []string{"Press " + t.Hint("enter", "") + "to log in.", ""}
		lines = append(lines, t.Muted.Wrap(textutil.Printable(host.Err.Error()), inner)...)
	case host.Err != nil:
		hints := t.Hint("d", "find the cause and the fix") + "  " +
			t.Hint("e", "edit the host") + "  " +
			t.Hint("r", "ask again")
		lines = append(kit.Clip(nav.ErrorLines(t, host.Err, inner), inner, rows-1), "", hints)
		if len(lines) > rows {
			lines = slices.Delete(lines, len(lines)-2, len(lines)-1)
		}
	default:
		for _, warning := range host.View.Warnings {
			lines = append(lines, t.WarningLines(warning, inner)...)
		}
		lines = append(lines, s.contents(host, inner, rows-len(lines))...)
	}
	title := t.Joined(
		t.Strong.Paint(textutil.Printable(host.Name)),
		t.Muted.Paint(address(host)),
		t.Muted.Paint(textutil.Printable(cmp.Or(host.TokenID, host.Username))))
	var remarks []string
	if host.ReadOnly {
		remarks = append(remarks, t.Warning.Paint("read-only"))
	}
	if host.Insecure {
		remarks = append(remarks, t.Warning.Paint("unverified"))
	}
	if host.Up() {
		remarks = append(remarks, t.Muted.Paint(fmt.Sprintf("%d ms", host.View.Latency.Milliseconds())))
	}
	return t.Box(title, t.Joined(remarks...), kit.Fill(lines, rows), width, border)
}

// contents puts the VMs beside the nodes and storages where there is room, and under them otherwise.
func (s *Screen) contents(host *hostpoll.Host, width, height int) []string {
	t := s.env.Theme
	resources := func(width int) []string {
		return slices.Concat(nodeLines(t, host, width), []string{""}, storageLines(t, host, width))
	}
	if width >= 140 {
		vms := func(width int) []string { return vmLines(t, host, width, height) }
		return kit.SideBySide(width, "      ", resources, vms)
	}
	lines := resources(width)
	if len(lines) > height && height > 1 {
		hidden := len(lines) - height + 1
		return append(lines[:height-1], t.Muted.Paint("and "+wording.Count(hidden, "more line")))
	}
	if len(lines) < height-1 {
		lines = append(lines, "")
	}
	return append(lines, vmLines(t, host, width, height-len(lines))...)
}

// gaugeLabels is the two columns that come before a gauge.
func gaugeLabels(name, kind string, width int) string {
	return kit.Fit(name, width*6/25) + " " + kit.Fit(kind, min(width*7/25, 24)) + " "
}

func usageLine(t *kit.Theme, name, kind string, used, size units.Size, width int) string {
	start := gaugeLabels(name, kind, width)
	amount := kit.FitRight(used.Rounded()+" of "+size.Rounded(), 15)
	return start + t.Gauge(kit.Share(used, size), width-kit.Width(start+amount)) + t.Muted.Paint(amount)
}

func headingLine(t *kit.Theme, first, second, third string, width int) []string {
	return []string{t.Muted.Paint(gaugeLabels(first, second, width) + third)}
}

func nodeLines(t *kit.Theme, host *hostpoll.Host, width int) []string {
	lines := headingLine(t, "NODE", "CPU", "MEMORY", width)
	for _, node := range host.View.Nodes {
		if node.Status != "online" {
			lines = append(lines, gaugeLabels(node.Name, t.Bad.Paint(kit.SymbolBad+" "+node.Status), width))
			continue
		}
		load := fmt.Sprintf("%.0f%% of %s", node.CPU*100, wording.Count(node.CPUs, "CPU"))
		lines = append(lines, usageLine(t, node.Name, t.Muted.Paint(load), node.MemoryUsed, node.Memory, width))
	}
	return lines
}

func storageLines(t *kit.Theme, host *hostpoll.Host, width int) []string {
	lines := headingLine(t, "STORAGE", "TYPE", "USED", width)
	listed := map[string]bool{}
	for _, storage := range host.View.Storages {
		if !storage.Available || storage.Shared && listed[storage.ID] {
			continue
		}
		listed[storage.ID] = true
		kind := storage.Type
		if storage.Shared {
			kind += ", shared"
		} else if len(host.View.Nodes) > 1 {
			kind += " on " + storage.Node
		}
		lines = append(lines, usageLine(t, storage.ID, t.Muted.Paint(kind), storage.Used, storage.Size, width))
	}
	return lines
}

func vmLines(t *kit.Theme, host *hostpoll.Host, width, height int) []string {
	all := host.View.VMs
	if len(all) == 0 {
		return []string{t.Muted.Paint("No VMs yet. Press ") + t.Hint("n", "to make one.")}
	}
	if height < min(len(all)+1, 3) {
		return []string{t.Muted.Paint("and " + wording.Count(len(all), "VM"))}
	}
	lines := headingLine(t, "VM", "STATE", "MEMORY", width)
	for i := range all {
		vm := &all[i]
		switch {
		case len(lines) == height-1 && i < len(all)-1:
			return append(lines, t.Muted.Paint(fmt.Sprintf("and %d more", len(all)-i)))
		case vm.Running():
			lines = append(lines, usageLine(t, vm.Name, guest.State(t, vm), vm.MemoryUsed, vm.Memory, width))
		default:
			lines = append(lines, gaugeLabels(vm.Name, guest.State(t, vm), width))
		}
	}
	return lines
}
