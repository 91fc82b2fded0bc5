// Package tree builds, edits and compares model.Value trees. Packages that read and write files use it to change a
// table before they save it. No function changes its arguments: each returns a copy.
package tree

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
)

// Get finds a key of a table. For one that is absent it gives an empty table.
func Get(table model.Value, key string) (model.Value, bool) {
	for _, m := range table.Members {
		if m.Key == key {
			return m.Value, true
		}
	}
	return model.Value{Kind: model.KindTable}, false
}

// Without gives a copy of a table that lacks the key.
func Without(table model.Value, key string) model.Value {
	table.Members = slices.DeleteFunc(slices.Clone(table.Members), func(m model.Member) bool { return m.Key == key })
	return table
}

// With gives a copy of a table in which the key has the value.
func With(table model.Value, key string, value model.Value) model.Value {
	table.Kind = model.KindTable
	table.Members = slices.Clone(table.Members)
	if i := slices.IndexFunc(table.Members, func(m model.Member) bool { return m.Key == key }); i >= 0 {
		table.Members[i].Value = value
	} else {
		table.Members = append(table.Members, model.Member{Key: key, Value: value})
	}
	return table
}

// WithPath is With for a dotted key. It makes the tables on the way.
func WithPath(table model.Value, key string, value model.Value) model.Value {
	first, rest, nested := strings.Cut(key, ".")
	if nested {
		inner, _ := Get(table, first)
		inner.At = value.At
		value = WithPath(inner, rest, value)
	}
	return With(table, first, value)
}

// Merged lays one table over another, key by key.
func Merged(under, over model.Value) model.Value {
	if under.Kind != model.KindTable || over.Kind != model.KindTable {
		return over
	}
	for _, m := range over.Members {
		old, _ := Get(under, m.Key)
		under = With(under, m.Key, Merged(old, m.Value))
	}
	return under
}

// Filled makes a table of the members whose values are not empty.
func Filled(members ...model.Member) model.Value {
	return model.Value{Kind: model.KindTable, Members: slices.DeleteFunc(members, func(m model.Member) bool {
		return m.Value.Text == "" && len(m.Value.Items) == 0 && len(m.Value.Members) == 0
	})}
}

// Text makes a text value.
func Text(value string) model.Value { return model.Value{Kind: model.KindText, Text: value} }

// Bool makes a boolean value.
func Bool(value bool) model.Value {
	return model.Value{Kind: model.KindBool, Text: strconv.FormatBool(value)}
}

// TableOf makes a table of a map, sorted by key.
func TableOf[T any](values map[string]T, convert func(T) model.Value) model.Value {
	table := model.Value{Kind: model.KindTable}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		table.Members = append(table.Members, model.Member{Key: key, Value: convert(values[key])})
	}
	return table
}

// MapScalars gives a copy in which each scalar is what change makes of it. A path leaves out positions in lists.
func MapScalars(
	value model.Value, path []string, change func(path []string, scalar model.Value) model.Value,
) model.Value {
	if value.Kind != model.KindList && value.Kind != model.KindTable {
		return change(path, value)
	}
	value.Items = slices.Clone(value.Items)
	value.Members = slices.Clone(value.Members)
	for i, item := range value.Items {
		value.Items[i] = MapScalars(item, path, change)
	}
	for i, m := range value.Members {
		value.Members[i].Value = MapScalars(m.Value, append(path, m.Key), change)
	}
	return value
}

// Equal compares what two values say, whatever their place and the order of their keys.
func Equal(a, b model.Value) bool {
	if a.Kind != b.Kind || a.Text != b.Text || len(a.Items) != len(b.Items) || len(a.Members) != len(b.Members) {
		return false
	}
	for i := range a.Items {
		if !Equal(a.Items[i], b.Items[i]) {
			return false
		}
	}
	others := ByKey(b)
	for _, member := range a.Members {
		if other, ok := others[member.Key]; !ok || !Equal(member.Value, other) {
			return false
		}
	}
	return true
}

// ByKey returns a table's values as a map.
func ByKey(table model.Value) map[string]model.Value {
	if len(table.Members) == 0 {
		return nil
	}
	values := make(map[string]model.Value, len(table.Members))
	for _, member := range table.Members {
		values[member.Key] = member.Value
	}
	return values
}
