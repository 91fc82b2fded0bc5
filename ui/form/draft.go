package form

import (
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
)

// draft is the document resolved, as of the last keystroke.
type draft struct {
	fleet    *model.Fleet // as it would be reviewed
	vm       *model.VM    // the first of them
	values   map[string]model.Setting
	problems model.Problems
	hosts    []string
}

// complete gives the names of a VM without a fleet the placeholders that they need.
func (s *Screen) complete(fleet *model.Fleet) *model.Fleet {
	if fleet.Name != "" || fleet.Partial {
		return fleet
	}
	return model.Single(s.env.Config, fleet.Entries[0].Layer)
}

func (s *Screen) evaluate() {
	d := draft{fleet: s.complete(s.doc.fleet)}
	d.vm, d.problems = model.Draft(s.config(), d.fleet, s.doc.entry, s.files.read)
	d.problems = slices.DeleteFunc(d.problems, func(p model.Problem) bool { return p.Kind == model.FileNotRead })
	d.values = valuesOf(d.vm)
	patterns := d.vm.Hosts
	if len(patterns) == 0 {
		patterns = []string{d.vm.Host}
	}
	d.hosts, _ = s.env.Config.Select(patterns) // a bad pattern is among the problems
	s.draft = d
}

// valuesOf gives each key's value and strongest layer. A list that several layers add to is joined.
func valuesOf(vm *model.VM) map[string]model.Setting {
	values := map[string]model.Setting{}
	for _, setting := range vm.Explain() {
		if weaker := values[setting.Key].Text; weaker != "" && weaker != emptyList {
			setting.Text = weaker + ", " + setting.Text
		}
		values[setting.Key] = setting
	}
	// An optional table, such as the TPM, is on once any of its keys is written.
	for _, field := range fields() {
		table, isSwitch := strings.CutSuffix(field.Key, ".enabled")
		if isSwitch && field.Default != "true" && values[field.Key].Text == "" {
			origin, written := vm.Origin(table)
			values[field.Key] = model.Setting{Key: field.Key, Text: strconv.FormatBool(written), Origin: origin}
		}
	}
	return values
}

// inheritedSetting is what a key would be if the entry did not set it.
func (s *Screen) inheritedSetting(key string) model.Setting {
	if s.doc.text(key) == "" {
		return s.draft.values[key]
	}
	return valuesOf(s.draftWithout(key))[key]
}

// draftWithout is the VM as it would be if the entry did not set a key.
func (s *Screen) draftWithout(key string) *model.VM {
	vm, _ := model.Draft(s.config(), s.doc.with(s.doc.without(key)), s.doc.entry, s.files.peek)
	return vm
}

// awaitingName reports whether the name is still to be typed, which is no mistake until the form is submitted.
func (s *Screen) awaitingName() bool {
	return !s.submitted && s.doc.text(keyName) == "" && !s.draft.vm.Written(keyName)
}

// problems are those to show: the draft's, or once it has none, those that only a fuller check finds.
func (s *Screen) problems() model.Problems {
	if len(s.draft.problems) == 0 {
		return s.preview.problems
	}
	awaitingName := s.awaitingName()
	return slices.DeleteFunc(slices.Clone(s.draft.problems), func(p model.Problem) bool {
		return awaitingName && p.Key == keyName || s.loading && p.Key == model.SSHKeysKey
	})
}

// problemAt finds the problem of a field. For a row of a table, it finds one of any of its keys.
func problemAt(problems model.Problems, c cell) (model.Problem, bool) {
	for _, p := range problems {
		key := fieldOf(p.Key)
		inRow := c.kind == moreCell && within(key, c.key)
		isHostsField := key == keyHost && c.key == keyHosts
		if key == c.key || inRow || isHostsField {
			return p, true
		}
	}
	return model.Problem{}, false
}

// fieldOf is the key itself, or for a table such as clone, its first field. It is empty for a key that is no spec's.
func fieldOf(key string) string {
	if _, known := model.Lookup(key); known {
		return key
	}
	for _, field := range fields() {
		if within(field.Key, key) {
			return field.Key
		}
	}
	return ""
}

// problemText is a problem as validate puts it, with its position only where that is in a file.
func problemText(p model.Problem) string {
	if p.At.Line == 0 {
		p.At = model.Position{}
	}
	p.Key = ""
	return textutil.Printable(p.Error())
}
