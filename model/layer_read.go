package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// NewLayer reads a table by the field table. Its name, such as "preset worker", says where a value came from.
func NewLayer(name string, table Value) (Layer, Problems) {
	reader := reader{scope: specScope()}
	switch {
	case table.Kind == KindTable:
		reader.table("", table)
	case table.Kind != KindText || table.Text != "":
		reader.refuse(table.At, "", fmt.Errorf("%s must be a table of settings", name))
	}
	for i := range reader.settings {
		reader.problems = append(reader.problems, reader.settings[i].problems("")...)
	}
	return Layer{name: name, at: table.At, settings: reader.settings}, reader.problems.Sorted()
}

// reader turns a table into settings. Its problems are those of shape; a setting holds its own faults.
type reader struct {
	scope    *scope
	prefix   string // the row that is being read
	settings []setting
	seen     map[string]bool
	problems Problems
}

func (r *reader) refuse(at Position, key string, err error) {
	r.problems = append(r.problems, newProblem(at, join(r.prefix, key), err))
}

func (r *reader) add(s setting) {
	if r.seen[s.key] {
		r.refuse(s.at, s.key, withFix(errors.New("this is set twice"), "keep one"))
		return
	}
	if r.seen == nil {
		r.seen = map[string]bool{}
	}
	r.seen[s.key] = true
	r.settings = append(r.settings, s)
}

func (r *reader) table(key string, table Value) {
	if enabled := r.scope.byKey[key+".enabled"]; len(table.Members) == 0 && slices.Contains(optionalTables, key) {
		r.add(enabled.parseTyped(enabled.Key, "true", table.At))
	}
	for _, member := range table.Members {
		if r.problems.Overflows() {
			return
		}
		if member.Key == "" {
			r.refuse(member.Value.At, key, errors.New("a key is empty"))
			continue
		}
		r.value(join(key, member.Key), member.Value)
	}
}

func (r *reader) value(key string, value Value) {
	field := r.scope.byKey[key]
	if _, isTable := r.scope.tables[key]; isTable && value.Kind == KindTable {
		r.table(key, value)
		return
	}
	if field == nil && value.scalar() {
		field = r.scope.shorthand(key, strings.TrimSpace(value.Text))
	}
	switch {
	case field == nil:
		r.unknown(key, value)
	case field.Type == TypeTables:
		r.rows(field, value)
	case field.Type == TypeMap:
		r.entries(field, value)
	case field.Type == TypeList:
		r.list(field, value)
	default:
		r.add(setting{field: field, key: field.Key, at: value.At, items: []item{field.parseValue(value)}})
	}
}

// maxHints bounds the search for what was meant, in a file that is not a fleet file at all.
const maxHints = 50

func (r *reader) unknown(key string, value Value) {
	if len(r.problems) >= maxHints {
		r.refuse(value.At, key, errUnknownKey)
		return
	}
	if _, isTable := r.scope.tables[key]; isTable && value.Kind == KindList {
		fix := fmt.Sprintf("write its keys directly, such as %s", r.scope.firstUnder(key))
		if more := "extra_" + key + "s"; r.scope.byKey[more] != nil {
			fix += ", and put the others in " + more
		}
		r.refuse(value.At, key, withFix(errors.New("this is one table, not a list"), "%s", fix))
		return
	}
	r.refuse(value.At, key, r.scope.unknown(key))
}

func (v Value) scalar() bool { return v.Kind != KindList && v.Kind != KindTable }

// parseValue reads a scalar, or one item of a list.
func (f *Field) parseValue(value Value) item {
	switch {
	case value.scalar():
		return f.item(value.Text, value.At)
	case value.Kind == KindTable && f.Key == "cloud_init.extra":
		return f.item(value.json(), value.At)
	case value.Kind == KindTable && f.Key == "secrets":
		if len(value.Members) != 1 || !value.Members[0].Value.scalar() {
			return item{at: value.At, fault: errSecretSource}
		}
		return f.item(value.Members[0].Key+":"+value.Members[0].Value.Text, value.At)
	case value.Kind == KindList && f.Type != TypeList && !f.Multiline && len(value.Items) == 1:
		return f.parseValue(value.Items[0])
	case value.Kind == KindList && f.Key == "host":
		return item{at: value.At, fault: withFix(errors.New("this takes one host"), "write hosts for several")}
	case f.Type == TypeList:
		return item{at: value.At, fault: errors.New("each item must be one piece of text")}
	}
	return item{at: value.At, fault: errors.New("this takes one value, not a list or a table")}
}

// json is valid YAML too.
func (v Value) json() string {
	quoted := func(text string) string {
		encoded, _ := json.Marshal(text) // strings always encode
		return string(encoded)
	}
	var parts []string
	for _, item := range v.Items {
		parts = append(parts, item.json())
	}
	for _, member := range v.Members {
		parts = append(parts, quoted(member.Key)+": "+member.Value.json())
	}
	switch v.Kind {
	case KindList:
		return "[" + strings.Join(parts, ", ") + "]"
	case KindTable:
		return "{" + strings.Join(parts, ", ") + "}"
	case KindText:
		return quoted(v.Text)
	default:
		return v.Text
	}
}

func (r *reader) list(field *Field, value Value) {
	s := setting{field: field, key: field.Key, at: value.At}
	switch {
	case value.Kind == KindList:
		s.items = field.parseItems(value.Items)
	case value.Kind == KindTable || field.braces == verbatim:
		s.items = []item{field.parseValue(value)}
	default:
		for _, text := range field.split(value.Text) {
			s.items = append(s.items, field.item(text, value.At))
		}
	}
	r.add(s)
}

// parseItems stops once there are more faults than will be shown.
func (f *Field) parseItems(values []Value) (items []item) {
	faults := 0
	for _, value := range values {
		parsed := f.parseValue(value)
		items = append(items, parsed)
		if parsed.fault != nil {
			faults++
		}
		if faults > maxProblems {
			break
		}
	}
	return items
}

func (r *reader) entries(field *Field, value Value) {
	if value.Kind != KindTable {
		r.refuse(value.At, field.Key, withFix(errors.New("this is a table of names"), "write %s.NAME = ...", field.Key))
	}
	for _, member := range value.Members {
		if r.problems.Overflows() {
			return
		}
		key := field.Key + "." + member.Key
		if err := field.checkName(member.Key); err != nil {
			r.refuse(member.Value.At, key, badScalarError{err})
			continue
		}
		r.add(setting{field: field, key: key, at: member.Value.At, items: []item{field.parseValue(member.Value)}})
	}
}

// rows also takes one table where a list goes, and a row's shorthand: extra_disks = ["50G"].
func (r *reader) rows(field *Field, value Value) {
	s := setting{field: field, key: field.Key, at: value.At}
	for i, table := range value.list() {
		if r.problems.Overflows() {
			break
		}
		cells := reader{scope: field.rows, prefix: rowKey(field.Key, i)}
		cells.value("", table)
		s.rows = append(s.rows, row{settings: cells.settings, at: table.At})
		r.problems = append(r.problems, cells.problems...)
	}
	r.add(s)
}

// list takes one value where a list goes.
func (v Value) list() []Value {
	if v.Kind == KindList {
		return v.Items
	}
	return []Value{v}
}
