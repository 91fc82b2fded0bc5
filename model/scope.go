package model

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// scope indexes the keys of a spec, or of one row of a list of tables.
type scope struct {
	fields   []Field
	keys     []string // of fields and tables, in order
	byKey    map[string]*Field
	tables   map[string]*Field // each table, and the key that it is short for, if any; "" is the scope itself
	defaults []setting
	// optional holds the defaults of the tables that a VM has only when one of their keys is written.
	optional map[string][]setting
}

var optionalTables = []string{"cdrom", "tpm", "amd_sev", "audio", "watchdog", "rng", "firewall", "ha"}

// specScope is the field table. It is built on first use, so that a command that needs none starts sooner.
var specScope = sync.OnceValue(func() *scope {
	return newScope(slices.Concat(
		section("General", generalFields()),
		section("Placement", placementFields()),
		section("Image", imageFields()),
		section("CPU", cpuFields()),
		section("Memory", memoryFields()),
		section("Disks", diskSection()),
		section("Network", networkSection()),
		section("Login", loginFields()),
		section("Cloud-init", cloudInitFields()),
		section("Guest agent", agentFields()),
		section("Machine", machineFields()),
		section("Devices", slices.Concat(deviceFields(), passthroughFields())),
		section("Firewall", firewallFields()),
		section("Lifecycle", slices.Concat(lifecycleFields(), haFields(), timeoutFields())),
	))
})

func section(name string, fields []Field) []Field {
	for i := range fields {
		fields[i].Section = name
		section(name, fields[i].Fields)
	}
	return fields
}

func newScope(fields []Field) *scope {
	s := &scope{
		fields: fields, byKey: map[string]*Field{}, tables: map[string]*Field{"": nil}, optional: map[string][]setting{},
	}
	for i := range fields {
		field := &fields[i]
		s.byKey[field.Key] = field
		table := parent(field.Key)
		if _, known := s.tables[table]; !known {
			s.tables[table] = nil
			s.keys = append(s.keys, table)
		}
		s.keys = append(s.keys, field.Key)
		if field.isShorthand {
			s.tables[table] = field
		}
		if field.Type == TypeTables {
			for j := range field.Fields {
				field.Fields[j].modes = field.modes
			}
			field.rows = newScope(field.Fields)
		}
		if field.defaultText == "" {
			continue
		}
		if builtin := field.parseTyped(field.Key, field.defaultText, Position{}); slices.Contains(optionalTables, table) {
			s.optional[table] = append(s.optional[table], builtin)
		} else {
			s.defaults = append(s.defaults, builtin)
		}
	}
	return s
}

func parent(key string) string { return key[:max(strings.LastIndexAny(key, ".["), 0)] }

func join(table, key string) string {
	if table == "" || key == "" {
		return table + key
	}
	return table + "." + key
}

// shorthand is the field that `table = text` sets.
func (s *scope) shorthand(table, text string) *Field {
	if _, err := strconv.Atoi(strings.TrimSpace(text)); table == "clone" && err != nil {
		return s.byKey["clone.name"]
	}
	if _, _, err := boolean.parse(text); table == "cdrom" && err == nil {
		return s.byKey["cdrom.enabled"]
	}
	return s.tables[table]
}

// keyPath is a key taken apart.
type keyPath struct {
	field *Field
	name  string // the entry of a map
	row   int    // in a list of tables; else -1
	cell  *Field // the key within that row
}

// key is that of the setting which holds the value.
func (p keyPath) key() string { return join(p.field.Key, p.name) }

// locate takes a key apart. The error for an unknown one has a suggestion.
func (s *scope) locate(key string) (keyPath, error) { return s.locateOr(key, (*scope).unknown) }

// locateOr lets the caller make the error for an unknown key, since a suggestion takes long to find.
func (s *scope) locateOr(key string, unknown func(in *scope, key string) error) (keyPath, error) {
	if field := s.byKey[key]; field != nil {
		return keyPath{field: field, row: -1}, nil
	}
	head, name, _ := strings.Cut(key, ".")
	if field := s.byKey[head]; field != nil && field.Type == TypeMap && name != "" {
		return keyPath{field: field, name: name, row: -1}, nil
	}
	head, rest, _ := strings.Cut(key, "[")
	field := s.byKey[head]
	if field == nil || field.Type != TypeTables {
		return keyPath{}, unknown(s, head)
	}
	digits, rest, closed := strings.Cut(rest, "]")
	row, err := strconv.Atoi(digits)
	if !closed || err != nil || row < 0 || row >= field.maxItems {
		return keyPath{}, fmt.Errorf("the rows of %s are numbered from [0] to [%d]", head, field.maxItems-1)
	}
	path := keyPath{field: field, row: row}
	if rest != "" {
		rest = strings.TrimPrefix(rest, ".")
		path.cell = field.rows.byKey[rest]
		if path.cell == nil {
			return keyPath{}, unknown(field.rows, rest)
		}
	}
	return path, nil
}

var errUnknownKey = errors.New("unknown key")

// unknown is the error for a key that does not exist, with a suggestion.
func (s *scope) unknown(key string) error {
	if _, isTable := s.tables[key]; isTable {
		return withFix(errors.New("this is a table, not a value"), "set one of its keys, such as %s", s.firstUnder(key))
	}
	if head, rest, _ := strings.Cut(key, "."); s.byKey[head] != nil && s.byKey[head].Type == TypeTables {
		return withFix(errors.New("this is a list of tables"), "name the row, as in %s", join(rowKey(head, 0), rest))
	}
	if meant := s.suggestKey(key); meant != "" {
		return withFix(errUnknownKey, "did you mean %s?", meant)
	}
	return withFix(errUnknownKey, "`pvefleet schema` lists every key")
}

func (s *scope) firstUnder(table string) string {
	return s.fields[slices.IndexFunc(s.fields, func(f Field) bool { return table == "" || within(f.Key, table) })].Key
}
