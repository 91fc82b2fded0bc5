package review

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// page is the lines of the open tab for one item.
func (s *Screen) page(r *row, width, height int) []string {
	t := s.env.Theme
	switch s.tab {
	case tabValues:
		return valuesPage(t, r.item, width)
	case tabCloudInit:
		return cloudInitPage(t, s.previews[r.index], width)
	default:
		const roomForValues = 20
		lines := planPage(t, r.item, width)
		if r.item.Spec != nil && !r.item.Spec.Partial && height-len(lines) > roomForValues {
			lines = slices.Concat(lines, []string{"", t.Heading("Values", width)}, valuesPage(t, r.item, width))
		}
		return lines
	}
}

// planPage says what will be done to a VM and why, and what the VM is made of.
func planPage(t *kit.Theme, item *plan.Item, width int) []string {
	var lines []string
	add := func(prefix string, style kit.Style, text string) {
		if text != "" {
			lines = append(lines, kit.Hang(prefix, style, textutil.Printable(text), width)...)
		}
	}
	symbol, style := t.Mark(wording.ItemMark(item))
	add(t.Bad.Paint(kit.SymbolBad+" "), t.Bad, item.Skipped)
	add(style.Paint(symbol+" "), kit.Style{}, reason(item))
	lines = append(lines, changeLines(t, item.Changes, width)...)
	for _, loss := range item.Loses {
		add("  "+t.LabelText(wording.LossLabel(item, loss))+" ", kit.Style{}, loss.String())
	}
	if len(item.Pending) > 0 {
		add(t.Warning.Paint(kit.SymbolWarning+" "), kit.Style{}, wording.Pending(item))
	}
	if len(lines) > 0 {
		lines = append(lines, "")
	}

	const labelWidth = 9
	addFact := func(name, text string) { add(t.Muted.Paint(kit.Fit(name, labelWidth)), kit.Style{}, text) }
	addFact("Host", describeLocation(&item.VM))
	if item.Spec != nil && !item.Spec.Partial { // a partial spec has defaults where the VM has other values
		addSpecFacts(item.Spec, addFact)
	}
	for _, note := range item.Notes {
		add(t.Muted.Paint(kit.Fit("Note", labelWidth)), t.Muted, note)
	}
	return lines
}

func changeLines(t *kit.Theme, changes []diff.Change, width int) []string {
	keyWidth := 0
	for _, change := range changes {
		keyWidth = min(max(keyWidth, len(change.Label())), width/3)
	}
	arrow := t.Muted.Paint(" " + kit.SymbolArrow + " ")
	var lines []string
	for _, change := range changes {
		from := t.Bad.Paint(wording.ChangeValue(change.From))
		to := t.Good.Paint(wording.ChangeValue(change.To))
		lines = append(lines, "  "+kit.Fit(change.Label(), keyWidth)+"  "+from+arrow+to)
	}
	return lines
}

func describeLocation(vm *inventory.VM) string {
	text := wording.Location(vm.Host, vm.Node)
	if vm.VMID != 0 {
		text += ", VM " + strconv.Itoa(vm.VMID)
	}
	if vm.Status != "" {
		text += ", " + vm.Status
	}
	return text
}

func addSpecFacts(vm *model.VM, addFact func(name, text string)) {
	addFact("From", wording.Source(vm))
	addFact("Size", describeHardware(vm))
	var disks []string
	for _, disk := range vm.Disks() {
		disks = append(disks, disk.Slot.String()+" "+cmp.Or(disk.Volume, disk.Size.String()+onSuffix(disk.Storage)))
	}
	addFact("Disks", strings.Join(disks, ", "))
	for _, nic := range slices.Concat([]model.Network{vm.Network}, vm.ExtraNetworks) {
		if nic.Enabled {
			addFact("Network", describeNIC(nic))
		}
	}
	addFact("Login", describeLogin(vm))
	addFact("Tags", strings.Join(vm.Tags, " "))
}

func describeHardware(vm *model.VM) string {
	return wording.Hardware(vm.CPU.Cores*max(vm.CPU.Sockets, 1), vm.Memory.Size)
}

func describeNIC(nic model.Network) string {
	text := nic.IPv4.String()
	if v6 := nic.IPv6.String(); v6 != "none" && v6 != "" {
		text += " and " + v6
	}
	text += onSuffix(nic.Bridge)
	if nic.VLAN != 0 {
		text += ", VLAN " + strconv.Itoa(nic.VLAN)
	}
	return text
}

func describeLogin(vm *model.VM) string {
	settings := vm.CloudInit
	if settings.Mode == model.ModeCustom {
		return "as your own user-data says"
	}
	if settings.Mode == model.ModeNone {
		return "as the guest sets it up; it has no cloud-init"
	}
	user := cmp.Or(settings.User, vm.Image.User, "the image's user")
	text := user + ", with " + wording.Count(len(settings.SSHKeys), "SSH key")
	if settings.Password != "" {
		text += " and a password"
	}
	return text
}

// onSuffix is " on NAME" for a storage or a bridge, and empty if there is no name.
func onSuffix(name string) string {
	if name == "" {
		return ""
	}
	return " on " + name
}

// valuesPage says which layer gave each value.
func valuesPage(t *kit.Theme, item *plan.Item, width int) []string {
	if item.Spec == nil {
		return []string{t.Muted.Paint("This plan has no spec for it.")}
	}
	keyWidth := min(width/3, 28)
	originWidth := min(width/3, 44)
	valueWidth := width - keyWidth - originWidth - 2
	line := func(key, value, origin string) string {
		return kit.Fit(key, keyWidth) + " " + kit.Fit(value, valueWidth) + " " + kit.Cut(origin, originWidth)
	}
	lines := []string{t.Muted.Paint(line("KEY", "VALUE", "FROM"))}
	for _, setting := range item.Spec.Explain() {
		if item.Spec.Partial && !item.Spec.Written(setting.Key) {
			continue
		}
		origin := setting.Origin.Layer
		if at := setting.Origin.At; at.Line > 0 {
			origin += ", line " + strconv.Itoa(at.Line)
		}
		style := t.Muted
		if item.Spec.Written(setting.Key) {
			style = t.Accent
		}
		origin = style.Paint(textutil.Printable(origin))
		lines = append(lines, line(textutil.Printable(setting.Key), textutil.Printable(setting.Text), origin))
	}
	return lines
}

func cloudInitPage(t *kit.Theme, rendered *preview, width int) []string {
	switch {
	case rendered == nil:
		return []string{t.Muted.Paint("Rendering…")}
	case rendered.err != nil:
		return nav.ErrorLines(t, rendered.err, width)
	case len(rendered.files) == 0:
		const none = "There is none to show: Proxmox writes it in mode native, and a VM without a spec has none."
		return t.Muted.Wrap(none, width)
	case rendered.width == width:
		return rendered.lines
	}
	var lines []string
	for _, file := range rendered.files {
		lines = append(lines, t.Heading(file.Name, width))
		for line := range strings.Lines(string(file.Content)) {
			lines = append(lines, paintYAML(t, line))
		}
		lines = append(lines, "")
	}
	rendered.lines = lines
	rendered.width = width
	return lines
}

// maxLineWidth keeps an embedded file of megabytes from being wrapped for every frame.
const maxLineWidth = 4000

// paintYAML colours the keys and comments of one line.
func paintYAML(t *kit.Theme, line string) string {
	text := strings.TrimLeft(line, " -")
	indent := line[:len(line)-len(text)]
	text = kit.Cut(textutil.Printable(strings.TrimRight(text, "\r\n")), maxLineWidth)
	key, value, found := strings.Cut(text, ":")
	switch {
	case strings.HasPrefix(text, "#"):
		return indent + t.Muted.Paint(text)
	case found && !strings.Contains(key, " ") && (value == "" || value[0] == ' '):
		return indent + t.Accent.Paint(key) + ":" + value
	default:
		return indent + text
	}
}
