package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model/sliceutil"
)

// Layer is one source of settings, read by the field table. It is immutable, and the zero value is empty.
// A value that is wrong stays in it, and is reported again wherever the layer is used.
type Layer struct {
	name     string
	at       Position
	settings []setting
	inConfig bool      // set on the copies in a stack: it was written in config.toml
	kind     LayerKind // set on the copies in a stack
}

// LayerKind tells apart the layers that an editor treats in a way of their own. The other layers have none.
type LayerKind int

const (
	PresetLayer  LayerKind = iota + 1
	VariantLayer           // an `each` or `on` table, which is stronger than its entry
)

// Kind is known for a layer that comes from [VM.OriginLayer].
func (l Layer) Kind() LayerKind { return l.kind }

// Empty reports whether the layer sets nothing.
func (l Layer) Empty() bool { return len(l.settings) == 0 }

// ParseSettings reads KEY=VALUE flags in order. A list key that is repeated adds to its list.
func ParseSettings(settings []string, at Position) (Layer, Problems) {
	return Layer{name: at.File}.WithSettings(settings, at)
}

// WithSettings is ParseSettings on top of a layer.
func (l Layer) WithSettings(settings []string, at Position) (Layer, Problems) {
	layer := l
	var problems Problems
	for i, flag := range settings {
		key, text, found := strings.Cut(flag, "=")
		key = strings.TrimSpace(key)
		if !found || strings.ContainsAny(key, " \t") {
			// The flag is not repeated here: it may be a password that lost its key.
			cause := fmt.Sprintf("setting %d has no equals sign after its key", i+1)
			problems = append(problems, Problem{At: at, Cause: cause, Fix: "write KEY=VALUE, as in cpu.cores=4"})
			continue
		}
		var faults Problems
		layer, faults = layer.set(key, text, at, true)
		problems = append(problems, faults...)
	}
	return layer, problems.Sorted()
}

// With sets a key from text as it is typed in a form. A list has an item on each line, or commas where
// items cannot hold one; "[]" is the empty list. A map has KEY=VALUE lines. Empty text unsets the key.
func (l Layer) With(key, text string, at Position) (Layer, Problems) {
	if text == "" {
		return l.Without(key), nil
	}
	return l.set(key, text, at, false)
}

// set changes one key. For a flag, a list grows instead of being replaced.
func (l Layer) set(key, text string, at Position, flag bool) (Layer, Problems) {
	root := specScope()
	if field := root.shorthand(key, text); field != nil {
		key = field.Key
	}
	path, err := root.locate(key)
	if err != nil {
		return l, Problems{newProblem(at, key, err)}
	}
	switch field := path.field; {
	case field.Type == TypeTables:
		return l.setRow(path, text, at, flag)
	case field.Type == TypeMap && path.name == "":
		return l.setMap(key, text, at, flag)
	case field.Type == TypeMap:
		if name, where, nested := strings.Cut(path.name, "."); nested && field.Key == "secrets" {
			path.name, text = name, where+":"+text
		}
		if err := field.checkName(path.name); err != nil {
			return l, Problems{newProblem(at, key, err)}
		}
	case key == "host" || key == "hosts":
		l.settings = drop(l.settings, field.alternatives[0])
	}
	s := parseOrAppend(l.settings, path.field, path.key(), text, at, flag)
	l.settings = put(l.settings, s)
	return l, s.problems("")
}

// parseOrAppend reads a key's new value. When a flag repeats a list key, the items are added to those it has.
func parseOrAppend(settings []setting, field *Field, key, text string, at Position, flag bool) setting {
	s := field.parseTyped(key, text, at)
	if !flag || field.Type != TypeList || len(s.items) == 0 {
		return s
	}
	if _, isList := jsonList(text); field.braces == verbatim && !isList {
		s.items = []item{field.item(text, at)} // one command, however many lines it has
	}
	if i := find(settings, key); i >= 0 {
		s.items = slices.Concat(settings[i].items, s.items)
	}
	return s
}

func (l Layer) setMap(key, text string, at Position, flag bool) (Layer, Problems) {
	if !flag {
		l = l.Without(key)
	}
	var problems Problems
	for _, entry := range splitLines(text) {
		name, value, found := strings.Cut(entry, "=")
		faults := Problems{{At: at, Key: key, Cause: "an entry has no equals sign", Fix: "write NAME=VALUE on each line"}}
		if found {
			l, faults = l.set(key+"."+strings.TrimSpace(name), value, at, flag)
		}
		problems = append(problems, faults...)
	}
	return l, problems
}

// setRow sets a key in a row, making the rows up to it. Without a row number it adds a row.
func (l Layer) setRow(path keyPath, text string, at Position, flag bool) (Layer, Problems) {
	list := l.table(path.field, at)
	if clean := strings.TrimSpace(text); path.row < 0 && (clean == "[]" || clean == "") {
		list.rows = nil
		l.settings = put(l.settings, list)
		return l, nil
	}
	if path.row < 0 {
		path.row = len(list.rows)
	}
	if path.cell == nil {
		path.cell = path.field.rows.shorthand("", text)
		if path.cell == nil {
			example := join(rowKey(list.key, path.row), path.field.rows.firstUnder(""))
			err := withFix(errors.New("this is a list of tables"), "set a key of one row, as in %s", example)
			return l, Problems{newProblem(at, list.key, err)}
		}
	}
	for len(list.rows) <= path.row {
		list.rows = append(list.rows, row{at: at})
	}
	cells := &list.rows[path.row].settings
	cell := parseOrAppend(*cells, path.cell, path.cell.Key, text, at, flag)
	*cells = put(*cells, cell)
	l.settings = put(l.settings, list)
	return l, cell.problems(rowKey(list.key, path.row))
}

// table is the layer's list of tables, with rows that the caller may change.
func (l Layer) table(field *Field, at Position) setting {
	list := setting{field: field, key: field.Key, at: at}
	if i := find(l.settings, field.Key); i >= 0 {
		list = l.settings[i]
		list.rows = slices.Clone(list.rows)
	}
	return list
}

// WithRow appends an empty row to a list of tables.
func (l Layer) WithRow(listKey string) Layer {
	if field := specScope().byKey[listKey]; field != nil && field.Type == TypeTables {
		list := l.table(field, Position{})
		list.rows = append(list.rows, row{at: list.at})
		l.settings = put(l.settings, list)
	}
	return l
}

// Without unsets a key, a whole table or a row. Removing a list's last row unsets the list.
func (l Layer) Without(key string) Layer {
	path, err := specScope().locate(key)
	if err != nil || path.row < 0 {
		l.settings = drop(l.settings, key)
		return l
	}
	list := l.table(path.field, Position{})
	switch {
	case path.row >= len(list.rows):
		return l
	case path.cell != nil:
		list.rows[path.row].settings = drop(list.rows[path.row].settings, path.cell.Key)
	case len(list.rows) == 1:
		return l.Without(list.key)
	default:
		list.rows = slices.Delete(list.rows, path.row, path.row+1)
	}
	l.settings = put(l.settings, list)
	return l
}

// Keys lists the keys that the layer sets. A list of tables is one key.
func (l Layer) Keys() []string {
	return sliceutil.Map(l.settings, func(s setting) string { return s.key })
}

// WithItemsBefore puts the items that another layer has in a list before this layer's own, each once.
func (l Layer) WithItemsBefore(other Layer, listKey string) Layer {
	own, first := find(l.settings, listKey), find(other.settings, listKey)
	if own < 0 || first < 0 {
		return l
	}
	joined := other.settings[first]
	joined.items = sliceutil.Filter(joined.items, func(i item) bool { return i.text != "" })
	for _, added := range l.settings[own].items {
		if !slices.Contains(joined.itemTexts(), added.text) {
			joined.items = append(joined.items, added)
		}
	}
	l.settings = put(l.settings, joined)
	return l
}

// WithKeysOf sets some keys as another layer has them.
func (l Layer) WithKeysOf(other Layer, keys ...string) Layer {
	for _, s := range other.settings {
		if slices.Contains(keys, s.key) {
			l.settings = put(l.settings, s)
		}
	}
	return l
}

// Rows counts the rows of a list of tables.
func (l Layer) Rows(listKey string) int {
	if i := find(l.settings, listKey); i >= 0 {
		return len(l.settings[i].rows)
	}
	return 0
}

// Text is a key's value as With would take it, and whether the layer sets it.
func (l Layer) Text(key string) (string, bool) {
	path, err := specScope().locate(key)
	if err != nil {
		return "", false
	}
	if path.field.Type == TypeMap && path.name == "" {
		return l.mapText(path.field)
	}
	i := find(l.settings, path.key())
	if i < 0 {
		return "", false
	}
	s := &l.settings[i]
	switch {
	case path.field.Type != TypeTables:
		return s.text(), true
	case path.row < 0 && len(s.rows) == 0:
		return "[]", true
	case path.cell == nil || path.row >= len(s.rows):
		return "", path.row < len(s.rows)
	}
	cells := s.rows[path.row].settings
	i = find(cells, path.cell.Key)
	if i < 0 {
		return "", false
	}
	return cells[i].text(), true
}

func (l Layer) mapText(field *Field) (string, bool) {
	var lines []string
	for i := range l.settings {
		if s := &l.settings[i]; s.field == field {
			lines = append(lines, s.name()+"="+s.text())
		}
	}
	return strings.Join(lines, "\n"), lines != nil
}

// name is that of an entry of a map.
func (s *setting) name() string { return s.key[len(s.field.Key)+1:] }

// checkName refuses an entry of a map that could not be a variable in the guest's shell.
func (f *Field) checkName(name string) error {
	if isEnvironmentName(name) || f.Key == "vars" && isVariableName(name) {
		return nil
	}
	return withFix(errors.New("this cannot be a variable's name"), "use letters, digits and _")
}
