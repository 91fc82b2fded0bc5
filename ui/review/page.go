package review

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision"
	"pvefleet/ui/guest"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// page is the lines of the open tab for one item.
func (s *Screen) page(r *row, width, height int) []string {
	switch t := s.env.Theme; s.tab {
	case tabValues:
		return valuesPage(t, r.item, width)
	case tabCloudInit:
		return cloudInitPage(t, s.previews[r.index], width)
	default:
		lines := planPage(t, r.item, width)
		if r.item.Spec != nil && height-len(lines) > 20 {
			lines = slices.Concat(lines, []string{"", t.Heading("Values", width)}, valuesPage(t, r.item, width))
		}
		return lines
	}
}

func planPage(t *kit.Theme, item *provision.Item, width int) []string {
	var lines []string
	say := func(prefix string, style kit.Style, text string) {
		if text != "" {
			lines = append(lines, kit.Hang(prefix, style, textutil.Printable(text), width)...)
		}
	}
	symbol, _, style := label(t, item)
	say(t.Bad.Paint(kit.SymbolBad+" "), t.Bad, item.Skipped)
	say(style.Paint(symbol+" "), kit.Style{}, reason(item))
	keyWidth := 0
	for _, change := range item.Changes {
		keyWidth = min(max(keyWidth, len(change.Key)), width/3)
	}
	for _, change := range item.Changes {
		lines = append(lines, "  "+kit.Fit(change.Key, keyWidth)+"  "+t.Bad.Paint(shown(change.From))+t.Muted.Paint(" "+kit.SymbolArrow+" ")+t.Good.Paint(shown(change.To)))
	}
	loses := "  would lose "
	if item.Acts() {
		loses = "  loses "
	}
	for _, disk := range item.Loses {
		say(t.Bad.Paint(loses), kit.Style{}, disk)
	}
	if len(lines) > 0 {
		lines = append(lines, "")
	}
	fact := func(name, text string) { say(t.Muted.Paint(kit.Fit(name, 9)), kit.Style{}, text) }
	place := guest.Place(&item.VM)
	if item.VMID != 0 {
		place += ", VM " + strconv.Itoa(item.VMID)
	}
	fact("Host", strings.TrimSuffix(place+", "+item.Status, ", "))
	if item.Spec != nil {
		specFacts(item.Spec, fact)
	}
	for _, note := range item.Notes {
		say(t.Muted.Paint(kit.Fit("Note", 9)), t.Muted, note)
	}
	return lines
}

func specFacts(vm *model.VM, fact func(name, text string)) {
	fact("From", source(vm))
	fact("Size", hardware(vm))
	var disks []string
	for _, disk := range slices.Concat([]model.Disk{vm.Disk}, vm.ExtraDisks) {
		disks = append(disks, disk.Slot.String()+" "+cmp.Or(disk.Volume, disk.Size.String()+on(disk.Storage)))
	}
	fact("Disks", strings.Join(disks, ", "))
	for _, nic := range slices.Concat([]model.Network{vm.Network}, vm.ExtraNetworks) {
		if !nic.Enabled {
			continue
		}
		text := nic.IPv4.String()
		if v6 := nic.IPv6.String(); v6 != "none" && v6 != "" {
			text += " and " + v6
		}
		if text += on(nic.Bridge); nic.VLAN != 0 {
			text += ", VLAN " + strconv.Itoa(nic.VLAN)
		}
		fact("Network", text)
	}
	if init := vm.CloudInit; init.Mode == model.ModeCustom {
		fact("Login", "as your own user-data says")
	} else if login := cmp.Or(init.User, vm.Image.User, "the image's user") + ", with " + kit.Count(len(init.SSHKeys), "SSH key"); init.Password != "" {
		fact("Login", login+" and a password")
	} else {
		fact("Login", login)
	}
	fact("Tags", strings.Join(vm.Tags, " "))
}

func on(place string) string {
	if place == "" {
		return ""
	}
	return " on " + place
}

func source(vm *model.VM) string {
	if vm.Clone.Wanted() {
		return "a clone of " + textutil.Printable(cmp.Or(vm.Clone.Name, strconv.Itoa(vm.Clone.VMID)))
	}
	return textutil.Printable(cmp.Or(vm.Image.Written, "an empty disk"))
}

func hardware(vm *model.VM) string {
	return fmt.Sprintf("%s, %s RAM", kit.Count(vm.CPU.Cores*max(vm.CPU.Sockets, 1), "CPU"), vm.Memory.Size)
}

// valuesPage says which layer gave each value.
func valuesPage(t *kit.Theme, item *provision.Item, width int) []string {
	if item.Spec == nil {
		return []string{t.Muted.Paint("This plan has no spec for it.")}
	}
	keyWidth, originWidth := min(width/3, 28), min(width/3, 44)
	line := func(key, value, origin string) string {
		return kit.Fit(key, keyWidth) + " " + kit.Fit(value, width-keyWidth-originWidth-2) + " " + kit.Cut(origin, originWidth)
	}
	lines := []string{t.Muted.Paint(line("KEY", "VALUE", "FROM"))}
	for _, setting := range item.Spec.Explain() {
		origin, style := setting.Origin.Layer, t.Muted
		if at := setting.Origin.At; at.Line > 0 {
			origin += ", line " + strconv.Itoa(at.Line)
		}
		if item.Spec.Written(setting.Key) {
			style = t.Accent
		}
		lines = append(lines, line(textutil.Printable(setting.Key), textutil.Printable(setting.Text), style.Paint(textutil.Printable(origin))))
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
		return t.Muted.Wrap("There is none to show: Proxmox writes it in mode native, and a VM without a spec has none.", width)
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
	rendered.lines, rendered.width = lines, width
	return lines
}

// longestLine keeps an embedded file of megabytes from being wrapped for every frame.
const longestLine = 4000

// paintYAML sets keys and comments apart.
func paintYAML(t *kit.Theme, line string) string {
	text := strings.TrimLeft(line, " -")
	indent, text := line[:len(line)-len(text)], kit.Cut(textutil.Printable(strings.TrimRight(text, "\r\n")), longestLine)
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
