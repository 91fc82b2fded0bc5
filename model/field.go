package model

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/catalogue"
)

// FieldType is the kind of value that a key takes.
type FieldType int

const (
	TypeText FieldType = iota
	TypeInteger
	TypeNumber
	TypeBool
	TypeSize
	TypeDuration
	TypeList   // of text
	TypeTables // a list of tables
	TypeMap    // vars, secrets
)

// ChoiceSource says where a field's live choices come from.
type ChoiceSource int

const (
	SourceNone ChoiceSource = iota
	SourceHosts
	SourceNodes
	SourcePresets
	SourceImages
	SourceDiskStorages
	SourceImportStorages
	SourceBridges
	SourcePools
	SourceCPUTypes
	SourceISOs
	SourceTemplates
	SourceSSHKeys
	SourcePCIMappings
	SourceUSBMappings
	SourceDirMappings
)

// Effect says what a change to a key means for a VM that exists. The zero value is invalid.
type Effect int

const (
	InPlace      Effect = iota + 1 // the VM takes it at once, even while it runs
	NeedsReboot                    // a running VM takes it at its next start, unless Field.Hotplug applies
	NeedsRebuild                   // only a new VM or a new disk can have it
	NoteOnly                       // the plan mentions it and changes nothing
	SelectsVMs                     // it decides which VMs there are, or which other keys apply
)

// Field declares one key of a spec. Inside a list of tables, Key is relative: "size".
type Field struct {
	Key, Label, Section, Help  string
	Type                       FieldType
	Choices                    []string
	Source                     ChoiceSource
	Default                    string // as shown to people
	Appends, Secret, Multiline bool
	Fields                     []Field // the cells of a TypeTables

	// OnChange is what a change to the key means for a VM that exists. Where that depends on the values, as with a
	// memory.minimum that goes to or from 0, it is the worse case.
	OnChange Effect
	// Reseeded is set where a guest can take a change from new first-boot data, at the cost of a reboot.
	// OnChange is then what holds for a guest that cannot.
	Reseeded bool
	// Hotplug is the hotplug feature with which a running VM takes a NeedsReboot change at once, if there is one.
	Hotplug string

	input      func(*VM) string      // the Text of the key's Input
	nicInput   func(*Network) string // the same for a key that each NIC has
	isFreeText bool
	allowEmpty bool // placeholders may fill it to nothing, because that plainly means "none"

	// parse checks one value or list item, and gives its usual spelling and the way to set it.
	parse        func(text string) (string, setter, error)
	prepare      func(*target)         // a list: empties it; a list of tables: adds a row
	split        func(string) []string // a list: reads one string as items
	braces       braceRule
	defaultText  string          // the default, where it depends on nothing else
	isShorthand  bool            // `table = value` means this key
	modes        []CloudInitMode // the modes that can use it; nil means all
	alternatives []string        // keys that it hides in weaker layers, and conflicts with in its own
	maxItems     int             // items or rows; 0 is any number
	low, high    float64         // a number's range
	rows         *scope
}

const defaultFromHost = "from the host"

// HostChoosesDefault reports whether the plan picks a value from what the host has when the key is unset.
func (f Field) HostChoosesDefault() bool { return f.Default == defaultFromHost }

// braceRule says how a field's text is taken.
type braceRule int

const (
	expandAll   braceRule = iota // a brace that is no placeholder is a mistake
	expandKnown                  // free text: other braces are kept
	literal                      // no placeholders
	verbatim                     // no placeholders, and spaces around it are kept
)

// setter stores a checked value in its field of a spec.
type setter func(*target) error

// target is the spec that setters write to, with what they need besides the value.
type target struct {
	*Spec
	row    int    // in a list of tables
	name   string // in a map
	dir    string // what relative paths start from
	files  *files
	images map[string]catalogue.Image

	checksum catalogue.Checksum // added to the image once both are set
}

// scalarFunc declares a key with a setter of its own, for a value that needs more than an assignment.
func scalarFunc[T any](key, label, help string, k kind[T], set func(*target, T) error) Field {
	return Field{
		Key: key, Label: label, Help: help, Type: k.typ, Choices: k.choices, braces: k.braces, low: k.low, high: k.high,
		parse: func(text string) (string, setter, error) {
			value, spelling, err := k.parse(text)
			return spelling, func(t *target) error { return set(t, value) }, err
		},
	}
}

// scalar declares a key that sets one field of the spec.
func scalar[T any](key, label, help string, k kind[T], at func(*target) *T) Field {
	return scalarFunc(key, label, help, k, func(t *target, value T) error {
		*at(t) = value
		return nil
	})
}

// list declares a list of words.
func list(key, label, help string, k kind[string], at func(*target) *[]string) Field {
	return scalarFunc(key, label, help, k, func(t *target, item string) error {
		*at(t) = append(*at(t), item)
		return nil
	}).asList(at, splitWords)
}

// tables declares a list of tables with at most so many rows.
func tables[T any](key, label, help string, most int, at func(*target) *[]T, fields ...Field) Field {
	return Field{
		Key: key, Label: label, Help: help, Type: TypeTables, Fields: fields, maxItems: most,
		prepare: func(t *target) { *at(t) = append(*at(t), *new(T)) },
	}
}

// ensure returns an optional table, and creates it first if it is nil.
func ensure[T any](table **T) *T {
	if *table == nil {
		*table = new(T)
	}
	return *table
}

const enabledOnceSet = "true once any of its keys is set"

// enableSwitch declares the "enabled" key of an optional table that has no such field: false makes the table nil.
func enableSwitch[T any](key, label, help string, at func(*target) **T) Field {
	return scalarFunc(key, label, help, boolean, func(t *target, on bool) error {
		if on {
			ensure(at(t))
		} else {
			*at(t) = nil
		}
		return nil
	}).describeDefault(enabledOnceSet)
}

// Rules are sentences to follow Help: the field's range, its cloud-init modes and its shorthand.
func (f Field) Rules() string {
	var rules string
	if f.high > 0 && f.high < math.MaxInt32 {
		rules += fmt.Sprintf(" From %.0f to %.0f.", f.low, f.high)
	}
	if f.maxItems > 0 {
		rules += fmt.Sprintf(" At most %d.", f.maxItems)
	}
	for i, mode := range f.modes {
		if i == 0 {
			rules += " For mode " + string(mode)
		} else {
			rules += " or " + string(mode)
		}
	}
	if f.modes != nil {
		rules += "."
	}
	if table := parent(f.Key); f.isShorthand && table != "" {
		rules += " Short: `" + table + " = VALUE`."
	}
	return rules
}

// inTable puts the name of a table before the key of each field.
func inTable(table string, fields []Field) []Field {
	for i := range fields {
		fields[i].Key = table + "." + fields[i].Key
	}
	return fields
}

// Fields lists every leaf and list of tables, in the order of the form.
func Fields() []Field { return slices.Clone(specScope().fields) }

// Lookup finds the field of a key, also of one like extra_disks[1].size or vars.site.
func Lookup(key string) (Field, bool) {
	path, err := specScope().locateOr(key, func(*scope, string) error { return errUnknownKey })
	if err != nil {
		return Field{}, false
	}
	if path.cell != nil {
		return *path.cell, true
	}
	return *path.field, true
}

func rowKey(list string, row int) string { return list + "[" + strconv.Itoa(row) + "]" }

// within reports whether key is table itself or lies under it.
func within(key, table string) bool {
	rest, ok := strings.CutPrefix(key, table)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// EffectOf is what a change of the key means for a VM that exists. It is zero for a key that is no field.
func EffectOf(key string) Effect {
	field, _ := Lookup(key)
	return field.OnChange
}
