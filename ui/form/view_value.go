package form

import (
	"cmp"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// value is a field's own value, or muted, the one that it inherits.
func (s *Screen) value(c cell) string {
	t := s.env.Theme
	text := s.doc.text(c.key)
	switch {
	case c.kind == blankCell:
		return ""
	case text == "" && s.pageID.row == "" && isSlot(c.key) && !s.draft.vm.Written(c.key):
		return t.Muted.Paint("auto")
	case text == "":
		return t.Muted.Paint(withBoolSymbol(c, cmp.Or(s.inherited(c, s.draft.values[c.key]), "-")))
	case c.field.Secret:
		return strings.Repeat("•", min(len([]rune(text)), valueWidth))
	case c.field.Source == model.SourceSSHKeys && text != emptyList:
		return textutil.Printable(keyTitles(s.keyItems()))
	}
	first, _, _ := strings.Cut(text[:min(len(text), maxInline)], "\n")
	if count := strings.Count(strings.TrimRight(text, "\n"), "\n") + 1; count > 1 {
		lineCount := t.Muted.Paint(" (" + wording.Count(count, "line") + ")")
		return kit.Cut(textutil.Printable(first), valueWidth) + lineCount
	}
	return withBoolSymbol(c, textutil.Printable(first))
}

func isSlot(key string) bool { return strings.HasSuffix(key, ".interface") }

func withBoolSymbol(c cell, text string) string {
	switch {
	case c.field.Type == model.TypeBool && text == "true":
		return kit.SymbolOn + " yes"
	case c.field.Type == model.TypeBool && text == "false":
		return kit.SymbolOff + " no"
	}
	return text
}

// inherited is what a key comes to without the entry: a weaker layer's value, the hosts' obvious choice or the default.
func (s *Screen) inherited(c cell, setting model.Setting) string {
	vm := s.draft.vm
	switch {
	case s.isUnreadableFromVM(c.key):
		return "unchanged"
	case c.field.Source == model.SourceSSHKeys && setting.Text != "" && s.doc.text(c.key) == "":
		return textutil.Printable(cmp.Or(keyTitles(vm.CloudInit.SSHKeys), setting.Text))
	case setting.Text != "":
		return setting.Text
	case c.key == keyHosts:
		return cmp.Or(s.env.Config.DefaultHost, "none")
	case c.key == keyName:
		return "such as web"
	case c.field.Key == "secrets":
		return "env:NAME or file:PATH"
	case c.field.Source == model.SourceDiskStorages && c.field.Default != "" && c.key != "disk.storage":
		return cmp.Or(vm.Disk.Storage, s.inherited(cellOf(valueCell, "disk.storage"), model.Setting{}))
	}
	return cmp.Or(s.hostDefault(c), c.field.Default)
}

// hostDefault is what every chosen host would pick for a key that is left to it.
func (s *Screen) hostDefault(c cell) string {
	if c.field.HostChoosesDefault() {
		for _, choice := range s.hostChoices.all(c.field.Source) {
			if choice.Default {
				return choice.Value
			}
		}
	}
	return ""
}

// note stands beside a field: its problem, a host that lacks its value, or where its value came from.
func (s *Screen) note(c cell, problems model.Problems) string {
	if p, hasProblem := problemAt(problems, c); hasProblem {
		return s.problemNote(p)
	}
	return cmp.Or(s.warning(c), s.env.Theme.Muted.Paint(textutil.Printable(s.source(c))))
}

func (s *Screen) problemNote(p model.Problem) string {
	return s.env.Theme.Bad.Paint(kit.SymbolBad + " " + textutil.Printable(p.Cause))
}

func (s *Screen) warning(c cell) string {
	if c.key == model.SSHKeysKey && s.replacesKeys() {
		return s.env.Theme.Warning.Paint(kit.SymbolWarning + " replaces its keys")
	}
	if slices.Contains(s.doc.stillNotCopied(), c.key) {
		return s.env.Theme.Warning.Paint(kit.SymbolWarning + " not copied")
	}
	if missingOnHosts := s.missingOnHosts(c.field, s.doc.text(c.key)); missingOnHosts != "" {
		return s.env.Theme.Warning.Paint(kit.SymbolWarning + " " + missingOnHosts)
	}
	return ""
}

// source names the layer that gives a key its value, unless that is the entry or nobody.
func (s *Screen) source(c cell) string {
	origin, written := s.draft.vm.Origin(c.key)
	own := s.doc.text(c.key) != "" || s.doc.layer().Rows(c.key) > 0
	switch {
	case s.draft.vm.OriginLayer(c.key).Kind() == model.VariantLayer:
		return "set by " + origin.Layer
	case own && c.key == model.SSHKeysKey && s.editsVMs():
		return "added to its keys"
	case own:
		return s.doc.autofilled[c.key]
	case s.isUnreadableFromVM(c.key):
		return ""
	case written:
		return s.layerName(c.key, origin)
	case s.hostDefault(c) != "":
		return c.field.Default
	}
	return ""
}
