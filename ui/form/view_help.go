package form

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// help is about the focused cell: its key and what it inherits, then its problem, its help and its choices.
func (s *Screen) help(problems model.Problems, width, height int) []string {
	t, c := s.env.Theme, s.cell()
	title := t.Accent.Paint(textutil.Printable(c.key)) + " "
	origin := kit.Cut(s.origin(c), width-kit.Width(title)-4)
	blocks := [][]string{nil, kit.Wrap(c.field.Help+c.field.Rules(), width)}
	if p, faulty := problemAt(problems, c); faulty {
		blocks[0] = kit.Hang(t.Bad.Paint(kit.SymbolBad+" "), t.Bad, words(p), width)
	}
	if c.kind == moreCell {
		blocks[1] = []string{"Every option of this row."}
	}
	if c.field.Appends && s.focus.beneath.Text != "" {
		blocks = append(blocks, t.Muted.Wrap("What you set is added to what is inherited; [] drops that.", width))
	}
	if c.kind == valueCell {
		blocks = append(blocks, s.choicesHelp(c, width))
	}
	lines := []string{title + t.Rule(width-kit.Width(title+origin)) + origin}
	for _, block := range blocks {
		if height > 2*helpHeight && len(block) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, block...)
	}
	if len(lines) > height {
		lines[height-1] = kit.Cut(lines[height-1]+" …", width)
	}
	return kit.Clip(lines, width, height)
}

// origin is what the focused field inherits and from where, with the key that goes back to it.
func (s *Screen) origin(c cell) string {
	t, beneath := s.env.Theme, s.focus.beneath
	if c.kind != valueCell || c.key == keyName && beneath.Text == "" {
		return ""
	}
	value := s.inherited(c, beneath)
	if c.field.Key == "secrets" && beneath.Text == "" {
		value = ""
	}
	text, layer := "unset", cmp.Or(beneath.Origin.Layer, "built-in")
	if beneath.Text == "" && value != c.field.Default {
		layer = c.field.Default // it says where such a value is taken from
	}
	if value != "" {
		text = kit.Cut(value, 36) + " (" + layer + ")"
	}
	if s.doc.text(c.key) != "" {
		return " " + t.Hint("ctrl+x", "resets to "+textutil.Printable(text))
	}
	return t.Muted.Paint(" " + textutil.Printable(text))
}

// choicesHelp lists the choices that fit what is being typed, and why a host has given none.
func (s *Screen) choicesHelp(c cell, width int) []string {
	t := s.env.Theme
	if failed := s.offers.failed(); len(failed) > 0 && (fromHosts(c.field) || c.field.Source == model.SourceHosts) {
		cause := textutil.Printable(failed[0] + ": " + s.offers.byHost[failed[0]].err.Error())
		return kit.Hang(t.Warning.Paint(kit.SymbolWarning+" "), t.Warning, cause, width)
	}
	var typed string
	if s.focus.edited && c.field.Type != model.TypeList {
		typed = strings.ToLower(s.doc.text(c.key))
	}
	var values []string
	for _, option := range s.options(c.field) {
		if len(values) < 50 && kit.Matches(strings.ToLower(option.Value), typed) {
			values = append(values, option.Value)
		}
	}
	if len(values) == 0 {
		return nil
	}
	return t.Muted.Wrap(textutil.Printable("Choices: "+strings.Join(values, ", ")), width)
}

// summary says on one line what will be made, or what is in the way.
func (s *Screen) summary(problems model.Problems, width int) string {
	t, wishes := s.env.Theme, s.outlook.wishes
	if len(problems) > 0 {
		if _, here := problemAt(problems, s.cell()); here && len(problems) == 1 {
			return ""
		}
		p := s.nextProblem(problems)
		return t.Hint("ctrl+g", "goes to ") + t.Bad.Paint(textutil.Printable(p.Key+": "+p.Cause))
	}
	switch {
	case s.unnamed():
		return t.Muted.Paint("A name is enough: the rest has defaults")
	case len(wishes) == 0:
		return ""
	case len(wishes) == 1:
		return t.Strong.Paint("1 VM: ") + t.Joined(wishes[0].Name+" on "+whereTo(wishes[0]), t.Muted.Paint(s.shape()))
	}
	text := t.Strong.Paint(wording.Count(len(wishes), "VM") + ": ")
	last := wishes[len(wishes)-1].Name
	for i, wish := range wishes[:len(wishes)-1] {
		if i > 0 && kit.Width(text+wish.Name+last)+5 > width {
			return text + "… " + last
		}
		text += wish.Name + ", "
	}
	return text + last
}

func whereTo(wish *model.DesiredVM) string {
	switch {
	case len(wish.Hosts) > 1:
		return "one of " + few(wish.Hosts)
	case wish.Node != "" && wish.Node != wish.Hosts[0]:
		return wish.Hosts[0] + "/" + wish.Node
	}
	return wish.Hosts[0]
}

// shape is the first VM's size.
func (s *Screen) shape() string {
	vm := s.draft.vm
	disks := vm.Disk.Size.String() + " disk"
	if extra := len(vm.ExtraDisks); extra > 0 {
		disks += fmt.Sprintf(" and %d more", extra)
	}
	return fmt.Sprintf("%s, %s memory, %s", wording.Count(vm.CPU.Cores*vm.CPU.Sockets, "CPU"), vm.Memory.Size, disks)
}

// made lists the VMs, or the problems, in a window that has the room.
func (s *Screen) made(problems model.Problems, width, height int) []string {
	t, wishes := s.env.Theme, s.outlook.wishes
	if len(problems) > 0 {
		lines := []string{t.Heading("Problems", width), ""}
		for _, p := range problems {
			lines = append(lines, kit.Hang(t.Bad.Paint(kit.SymbolBad+" "+textutil.Printable(p.Key)+": "), kit.Style{}, words(p), width)...)
		}
		return kit.Clip(lines, width, height)
	}
	lines := []string{t.Heading("Will be made", width), ""}
	if len(wishes) == 0 {
		return append(lines, t.Muted.Paint("  Nothing yet."))
	}
	vm := s.draft.vm
	from := cmp.Or(vm.Image.Written, "a clone")
	lines = append(lines, "  "+t.Muted.Paint(textutil.Printable(from+", "+s.shape())), "")
	for _, note := range vm.Notes {
		lines = slices.Insert(lines, len(lines)-1, "  "+t.Warning.Paint(kit.SymbolWarning+" "+textutil.Printable(note)))
	}
	for i, wish := range wishes {
		if len(lines) >= height-1 && i < len(wishes)-1 {
			lines = append(lines, t.Muted.Paint(fmt.Sprintf("  and %d more", len(wishes)-i)))
			break
		}
		lines = append(lines, t.Good.Paint("+ ")+kit.Fit(wish.Name, 36)+" "+t.Muted.Paint(whereTo(wish)))
	}
	return kit.Clip(lines, width, height)
}

// toml is the entry as it would be saved.
func (s *Screen) toml(width, height int) []string {
	t := s.env.Theme
	lines := []string{t.Heading("As TOML", width), ""}
	if variants := variantsOf(s.doc.fleet.Entries[s.doc.entry]); len(variants) > 0 {
		lines = append(lines, t.Muted.Paint(textutil.Printable("# also kept: "+few(variants))))
	}
	for _, line := range s.outlook.toml[:min(len(s.outlook.toml), max(height, 0))] {
		line = textutil.Printable(line[:min(len(line), 4*width)])
		if key, value, found := strings.Cut(line, " = "); found && !strings.HasPrefix(key, " ") {
			lines = append(lines, t.Accent.Paint(key)+t.Muted.Paint(" = ")+value)
		} else if strings.HasPrefix(line, "[[") || strings.HasPrefix(line, "#") {
			lines = append(lines, t.Muted.Paint(line))
		} else {
			lines = append(lines, line)
		}
	}
	return kit.Clip(lines, width, height)
}
