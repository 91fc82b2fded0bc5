package vms

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pvefleet/model/units"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/guest"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

const (
	blockGap = "    "
	// sideBySideWidth is the least width at which the facts and the graphs stand in two columns.
	sideBySideWidth = 72
)

var blank = []string{""}

// page draws one VM, for Details and for the list's preview.
type page struct {
	theme   *kit.Theme
	details inventory.Details // only its VM is set until it is loaded
	loaded  bool
	err     error

	configFlag string // for the ssh line
}

// pageLines is the whole page: one column that scrolls, or in a wide window the config beside the rest.
func (p *page) pageLines(width, height int) []string {
	t := p.theme
	top := append(p.facts(width), "")
	switch {
	case !p.loaded && p.err != nil:
		return slices.Concat(top, nav.ErrorLines(t, p.err, width), blank, []string{t.Hint("r", "try again")})
	case !p.loaded:
		return append(top, t.Spinner()+t.Muted.Paint(" Reading its config, tasks and history"))
	}
	top = slices.Concat(top, p.graphs(width, max(height/5, 3)), blank)
	history := func(width int) []string {
		return slices.Concat(append(p.attachments(width), p.snapshots(width)...), blank, p.tasks(width))
	}
	if width >= 140 {
		return append(top, kit.SideBySide(width, blockGap, p.config, history)...)
	}
	return slices.Concat(top, history(width), blank, p.config(width))
}

func (p *page) facts(width int) []string {
	t, vm := p.theme, &p.details.VM
	list := func(pairs ...string) func(int) []string {
		return func(width int) (lines []string) {
			for pair := range slices.Chunk(pairs, 2) {
				if pair[1] != "" {
					lines = append(lines, kit.Hang(t.Muted.Paint(kit.Fit(pair[0], 9)), kit.Style{}, pair[1], width)...)
				}
			}
			return lines
		}
	}
	state := guest.State(t, vm)
	if vm.Running() {
		state += t.Muted.Paint(" for " + units.FormatDuration(vm.Uptime))
	}
	owner := "not made by pvefleet"
	if vm.Ours {
		owner = cmp.Or(vm.Fleet, "none; made by pvefleet")
	}
	size := wording.Hardware(vm.CPUs, vm.Memory) + ", " + vm.Disk.Rounded() + " disk"
	if vm.Protected {
		state += ", protected"
	}
	blocks := []func(int) []string{
		list(
			"State", state,
			"Host", fmt.Sprintf("%s, VM %d", wording.Location(vm.Host, vm.Node), vm.VMID),
			"Size", size,
			"Fleet", owner,
			"Pool", vm.Pool),
		list(
			"Address", cmp.Or(strings.Join(wording.Addresses(vm), " "), wording.BootAddress(*vm), "unknown"),
			"Login", vm.SSHLine(p.configFlag),
			"MAC", strings.Join(vm.MACs, " "),
			"Tags", strings.Join(vm.Tags, " ")),
	}
	lines := kit.SideBySide(width, blockGap, blocks...)
	if width < sideBySideWidth {
		lines = slices.Concat(blocks[0](width), blocks[1](width))
	}
	boot := t.LabelText(wording.BootState(vm))
	switch {
	case vm.Boot == inventory.BootUnknown:
		boot += t.Muted.Paint(": nobody saw its first boot end")
	case vm.BootReason != "":
		boot += ": " + vm.BootReason
	}
	pending := t.Warning.Paint(strings.Join(vm.AwaitsReboot, ", "))
	return append(lines, list("Boot", boot, "Pending", pending, "Notes", p.details.Description)(width)...)
}

func (p *page) graphs(width, height int) []string {
	t, vm := p.theme, &p.details.VM
	var cpu, memory []float64
	recorded := false // A new VM's samples hold only their time.
	for _, sample := range p.details.History {
		cpu = append(cpu, sample.CPU)
		memory = append(memory, kit.Share(sample.MemoryUsed, sample.Memory))
		recorded = recorded || sample.Memory > 0
	}
	// top is the share at the top of the graph, and scale is how that is written.
	graph := func(title, now string, shares []float64, top float64, scale string, style kit.Style) func(int) []string {
		return func(width int) []string {
			if !recorded {
				empty := kit.Center([]string{t.Muted.Paint("No history yet")}, width-4, height)
				return t.Box(t.Strong.Paint(title), now, empty, width, t.Faint)
			}
			scaled := make([]float64, len(shares))
			for i, share := range shares {
				scaled[i] = share / top
			}
			title = t.Strong.Paint(title) + t.Muted.Paint(" 1h, 0-"+scale)
			return t.Box(title, now, kit.Sparkline(scaled, width-4, height, style), width, t.Faint)
		}
	}
	// The CPU's top is the next quarter above the peak, so that a quiet VM still has a shape. The history lags behind,
	// so the present counts as a peak too.
	cpuTop := min(float64(int(slices.Max(append(cpu, vm.CPU))*4)+1)/4, 1)
	cpuGraph := graph("CPU", fmt.Sprintf("%.0f%%", vm.CPU*100), cpu, cpuTop, fmt.Sprintf("%.0f%%", cpuTop*100), t.Accent)
	whole := vm.Memory.Rounded()
	memoryGraph := graph("Memory", vm.MemoryUsed.Rounded()+"/"+whole, memory, 1, whole, t.Good)
	if width < sideBySideWidth {
		return append(cpuGraph(width), memoryGraph(width)...)
	}
	return kit.SideBySide(width, "  ", cpuGraph, memoryGraph)
}

// attachments has a section for each thing that hangs on the VM, with an empty line after each.
func (p *page) attachments(width int) (lines []string) {
	for _, section := range wording.Attachments(p.details.Attachments) {
		lines = append(lines, p.theme.Heading(section.Title, width))
		for _, line := range section.Lines {
			lines = append(lines, kit.Cut(line, width))
		}
		lines = append(lines, "")
	}
	return lines
}

func (p *page) snapshots(width int) []string {
	t := p.theme
	lines := []string{t.Heading("Snapshots", width)}
	for _, snapshot := range newestFirst(p.details.Snapshots) {
		taken := t.Muted.Paint(wording.Time(snapshot.Time))
		lines = append(lines, kit.Cut(taken+"  "+snapshot.Name+"  "+t.Muted.Paint(snapshot.Description), width))
	}
	if len(lines) == 1 {
		lines = append(lines, t.Muted.Paint("None. Press ")+t.Hint("p", "to take one."))
	}
	return lines
}

func (p *page) tasks(width int) []string {
	t := p.theme
	lines := []string{t.Heading("Recent tasks", width)}
	for _, task := range p.details.Tasks {
		result := t.Bad.Paint(kit.SymbolBad + " " + task.Status)
		switch {
		case task.End.IsZero():
			result = t.Accent.Paint(kit.SymbolOn + " running")
		case task.Status == "OK":
			result = t.Good.Paint(kit.SymbolGood) + " " + units.FormatDuration(task.End.Sub(task.Start))
		case strings.HasPrefix(task.Status, "WARNINGS"):
			result = t.Warning.Paint(kit.SymbolWarning + " " + task.Status)
		}
		started := t.Muted.Paint(wording.Time(task.Start))
		user := ""
		if width >= sideBySideWidth {
			user = t.Muted.Paint(kit.Fit(task.User, 22)) + " "
		}
		lines = append(lines, kit.Cut(started+"  "+kit.Fit(task.Type, 14)+user+result, width))
	}
	if len(lines) == 1 {
		lines = append(lines, t.Muted.Paint("None."))
	}
	return lines
}

func (p *page) config(width int) []string {
	t := p.theme
	lines := []string{t.Heading("Config", width)}
	keyWidth := 0
	for key := range p.details.Config {
		keyWidth = min(max(keyWidth, len(key)+1), 17)
	}
	for _, key := range slices.Sorted(maps.Keys(p.details.Config)) {
		label := t.Muted.Paint(kit.Fit(key, keyWidth) + " ")
		lines = append(lines, kit.Hang(label, kit.Style{}, p.details.Config[key], width)...)
	}
	return lines
}
