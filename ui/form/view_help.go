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
	t := s.env.Theme
	c := s.cell()
	title := t.Accent.Paint(textutil.Printable(c.key)) + " "
	origin := kit.Cut(s.origin(c), width-kit.Width(title)-4)
	blocks := [][]string{nil, kit.Wrap(c.field.Help+c.field.Rules(), width)}
	if p, hasProblem := problemAt(problems, c); hasProblem {
		blocks[0] = kit.Hang(t.Bad.Paint(kit.SymbolBad+" "), t.Bad, problemText(p), width)
	}
	if c.kind == moreCell {
		blocks[1] = []string{"Every option of this row."}
	}
	if c.field.Appends && s.focus.inheritedSetting.Text != "" {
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
	t := s.env.Theme
	inheritedSetting := s.focus.inheritedSetting
	if c.kind != valueCell || c.key == keyName && inheritedSetting.Text == "" {
		return ""
	}
	value := s.inherited(c, inheritedSetting)
	if c.field.Key == "secrets" && inheritedSetting.Text == "" {
		value = ""
	}
	text := "unset"
	layer := cmp.Or(s.layerName(c.key, inheritedSetting.Origin), "built-in")
	if inheritedSetting.Text == "" && value != c.field.Default {
		layer = c.field.Default // it says where such a value is taken from
	}
	if s.isUnreadableFromVM(c.key) {
		text = value
	} else if value != "" {
		text = kit.Cut(withBoolSymbol(c, value), 36) + " (" + layer + ")"
	}
	if s.doc.text(c.key) != "" {
		return " " + t.Hint("ctrl+x", "resets to "+textutil.Printable(text))
	}
	return t.Muted.Paint(" " + textutil.Printable(text))
}

// choicesHelp lists the choices that fit what is being typed, and why a host has given none.
func (s *Screen) choicesHelp(c cell, width int) []string {
	t := s.env.Theme
	if failed := s.hostChoices.failed(); len(failed) > 0 && (fromHosts(c.field) || c.field.Source == model.SourceHosts) {
		cause := textutil.Printable(failed[0] + ": " + s.hostChoices.byHost[failed[0]].err.Error())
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
	t := s.env.Theme
	desiredVMs := s.preview.desiredVMs
	if len(problems) > 0 {
		if _, here := problemAt(problems, s.cell()); here && len(problems) == 1 {
			return ""
		}
		p := s.nextProblem(problems)
		return t.Hint("ctrl+g", "goes to ") + t.Bad.Paint(textutil.Printable(p.Key+": "+p.Cause))
	}
	notCopied := s.doc.stillNotCopied()
	switch {
	case s.editsVMs():
		return s.editSummary()
	case len(notCopied) > 0:
		keys := textutil.Printable(textutil.List(notCopied))
		return t.Warning.Paint(kit.SymbolWarning + " Not copied, since the VM does not tell: " + keys)
	case s.awaitingName():
		return t.Muted.Paint("A name is enough: the rest has defaults")
	case len(desiredVMs) == 0:
		return ""
	case len(desiredVMs) == 1:
		vm := desiredVMs[0].Name + " on " + placementText(desiredVMs[0])
		return t.Strong.Paint("1 VM: ") + t.Joined(vm, t.Muted.Paint(s.sizeSummary()))
	}
	text := t.Strong.Paint(wording.Count(len(desiredVMs), "VM") + ": ")
	if s.draft.vm.WouldGainFromBake() && s.pageID.section == sectionOf("bake.enabled") {
		return text + "turn on Bake to install their packages once"
	}
	last := desiredVMs[len(desiredVMs)-1].Name
	for i, desired := range desiredVMs[:len(desiredVMs)-1] {
		if i > 0 && kit.Width(text+desired.Name+last)+5 > width {
			return text + "… " + last
		}
		text += desired.Name + ", "
	}
	return text + last
}

func placementText(desired *model.DesiredVM) string {
	if len(desired.Hosts) > 1 {
		return "one of " + firstNames(desired.Hosts)
	}
	return wording.Location(desired.Hosts[0], desired.Node)
}

// sizeSummary is the first VM's size.
func (s *Screen) sizeSummary() string {
	vm := s.draft.vm
	disks := vm.Disk.Size.String() + " disk"
	if extra := len(vm.Disks()) - 1; extra > 0 {
		disks += fmt.Sprintf(" and %d more", extra)
	}
	return wording.Hardware(vm.CPU.Cores*vm.CPU.Sockets, vm.Memory.Size) + ", " + disks
}

// previewLines lists the VMs, or the problems, in a window that has the room.
func (s *Screen) previewLines(problems model.Problems, width, height int) []string {
	t := s.env.Theme
	desiredVMs := s.preview.desiredVMs
	if len(problems) > 0 {
		lines := []string{t.Heading("Problems", width), ""}
		for _, p := range problems {
			key := t.Bad.Paint(kit.SymbolBad + " " + textutil.Printable(p.Key) + ": ")
			lines = append(lines, kit.Hang(key, kit.Style{}, problemText(p), width)...)
		}
		return kit.Clip(lines, width, height)
	}
	if s.editsVMs() {
		return nil
	}
	lines := []string{t.Heading("Will be made", width), ""}
	if len(desiredVMs) == 0 {
		return append(lines, t.Muted.Paint("  Nothing yet."))
	}
	vm := s.draft.vm
	from := cmp.Or(vm.Image.DisplayName(), "a clone")
	if vm.Image.IsEmptyDisk() {
		from = "an empty disk"
	}
	lines = append(lines, "  "+t.Muted.Paint(textutil.Printable(from+", "+s.sizeSummary())), "")
	for _, note := range vm.Notes {
		warning := t.Warning.Paint(kit.SymbolWarning + " " + textutil.Printable(note))
		lines = slices.Insert(lines, len(lines)-1, "  "+warning)
	}
	for i, desired := range desiredVMs {
		if len(lines) >= height-1 && i < len(desiredVMs)-1 {
			lines = append(lines, t.Muted.Paint(fmt.Sprintf("  and %d more", len(desiredVMs)-i)))
			break
		}
		lines = append(lines, t.Good.Paint("+ ")+kit.Fit(desired.Name, 36)+" "+t.Muted.Paint(placementText(desired)))
	}
	return kit.Clip(lines, width, height)
}

// toml is the entry as it would be saved.
func (s *Screen) toml(width, height int) []string {
	t := s.env.Theme
	lines := []string{t.Heading("As TOML", width), ""}
	if variants := variantsOf(s.doc.fleet.Entries[s.doc.entry]); len(variants) > 0 {
		lines = append(lines, t.Muted.Paint(textutil.Printable("# also kept: "+firstNames(variants))))
	}
	for _, line := range s.preview.toml[:min(len(s.preview.toml), max(height, 0))] {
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
