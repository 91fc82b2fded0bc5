package model

import (
	"strconv"
	"strings"
)

// Table is the layer as nested tables, which NewLayer reads back as the same layer.
func (l Layer) Table() Value { return tableOf(l.settings, Position{}) }

func tableOf(settings []setting, at Position) Value {
	table := Value{Kind: KindTable, At: at}
	for i := range settings {
		table.insert(settings[i].key, settings[i].value())
	}
	return table
}

// insert adds a value under a dotted key that the table does not have yet.
func (v *Value) insert(key string, value Value) {
	head, rest, nested := strings.Cut(key, ".")
	if !nested {
		v.Members = append(v.Members, Member{head, value})
		return
	}
	for i := range v.Members {
		if v.Members[i].Key == head {
			v.Members[i].Value.insert(rest, value)
			return
		}
	}
	inner := Value{Kind: KindTable, At: value.At}
	inner.insert(rest, value)
	v.Members = append(v.Members, Member{head, inner})
}

func (s *setting) value() Value {
	if s.field.Type != TypeList && s.field.Type != TypeTables {
		return s.field.value(s.items[0])
	}
	list := Value{Kind: KindList, At: s.at}
	for _, item := range s.items {
		list.Items = append(list.Items, s.field.value(item))
	}
	for _, row := range s.rows {
		list.Items = append(list.Items, tableOf(row.settings, row.at))
	}
	return list
}

func (f *Field) value(item item) Value {
	value := Value{Text: item.text, At: item.at}
	if where, name, found := strings.Cut(item.text, ":"); found && f.Key == "secrets" {
		return Value{Kind: KindTable, At: item.at, Members: []Member{{where, Value{Text: name, At: item.at}}}}
	}
	_, err := strconv.Atoi(item.text)
	switch {
	case item.set == nil:
	case f.Type == TypeBool:
		value.Kind = KindBool
	case f.Type == TypeInteger, f.Type == TypeNumber, f.Key == "vm_id" && err == nil:
		value.Kind = KindNumber
	}
	return value
}
