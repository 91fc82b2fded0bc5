package model

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pvefleet/model/textutil"
)

// Fleet says which VMs should exist. One without a name comes from create or an unsaved form.
type Fleet struct {
	Name, Path string
	Defaults   Layer
	Presets    map[string]Layer
	Entries    []Entry

	// Partial is set for entries that describe VMs which exist, and say only what is known of them or is to change.
	// Such a VM needs no login, and loses no device but those of a list that is written.
	Partial bool
}

// Entry is one [[vm]]. An Each that is empty but not nil makes no VM.
type Entry struct {
	Layer    Layer
	Each, On []Variant
	At       Position
}

// Variant is a named layer over an entry: one of its each, or an on.HOST.
type Variant struct {
	Name  string
	Layer Layer
}

var fleetName = matching(`[A-Za-z0-9][A-Za-z0-9._-]{0,62}`, "a fleet's name: up to 63 letters, digits, dots, - and _")

// CheckFleetName says why a fleet cannot have a name.
func CheckFleetName(name string) error {
	_, _, err := fleetName.parse(name)
	return err
}

// ReadFleet reads the top-level table of a fleet file.
func ReadFleet(root Value) (*Fleet, Problems) {
	r := fleetReader{}
	fleet := &Fleet{Path: root.At.File}
	for _, member := range root.Members {
		if r.problems.Overflows() {
			return fleet, r.problems.Sorted()
		}
		switch value := member.Value; member.Key {
		case "fleet":
			var err error
			if fleet.Name, _, err = fleetName.parse(strings.TrimSpace(value.Text)); err != nil {
				r.refuse(value.At, "fleet", err)
			}
		case "defaults":
			fleet.Defaults = r.layer("fleet defaults", value)
		case "presets":
			fleet.Presets = map[string]Layer{}
			for _, preset := range r.variants("presets", "preset ", value) {
				fleet.Presets[preset.Name] = preset.Layer
			}
		case "vm":
			if len(value.Items) > MaxVMs {
				r.refuse(value.Items[MaxVMs].At, "vm", errTooManyVMs)
				continue
			}
			for _, table := range value.list() {
				fleet.Entries = append(fleet.Entries, r.entry(table))
			}
		default:
			r.refuse(value.At, member.Key, unknownTopLevelKey(member.Key))
		}
	}
	if !slices.ContainsFunc(root.Members, func(m Member) bool { return m.Key == "fleet" }) {
		r.refuse(root.At, "fleet", withFix(errors.New("the fleet has no name"), `start the file with fleet = "NAME"`))
	}
	return fleet, r.problems.Sorted()
}

func unknownTopLevelKey(key string) error {
	_, isTable := specScope().tables[key]
	if key == "hosts" || key == "default_host" {
		return withFix(errUnknownKey, "hosts are defined in config.toml, and chosen by `hosts` in a [[vm]] or [defaults]")
	}
	if isTable || specScope().byKey[key] != nil || key == "on" || key == "each" {
		return withFix(errors.New("this key cannot stand at the top of the file"), "move it under a [[vm]]")
	}
	if near := textutil.Nearest(key, []string{"fleet", "defaults", "presets", "vm"}); near != "" {
		return withFix(errUnknownKey, "did you mean %s?", near)
	}
	return withFix(errUnknownKey, "a fleet file has fleet, [defaults], [presets.NAME] and [[vm]]")
}

type fleetReader struct{ problems Problems }

func (r *fleetReader) refuse(at Position, key string, err error) {
	r.problems = append(r.problems, newProblem(at, key, err))
}

func (r *fleetReader) layer(name string, table Value) Layer {
	if r.problems.Overflows() {
		return Layer{}
	}
	layer, problems := NewLayer(name, table)
	r.problems = append(r.problems, problems...)
	return layer
}

func (r *fleetReader) entry(table Value) Entry {
	entry := Entry{At: table.At}
	own := table
	own.Members = make([]Member, 0, len(table.Members))
	for _, member := range table.Members {
		switch member.Key {
		case "each":
			entry.Each = r.each(member.Value)
		case "on":
			entry.On = r.variants("on", "on.", member.Value)
		default:
			own.Members = append(own.Members, member)
		}
	}
	entry.Layer = r.layer("[[vm]]", own)
	return entry
}

func (r *fleetReader) variants(key, layerPrefix string, table Value) []Variant {
	if table.Kind != KindTable {
		r.refuse(table.At, key,
			withFix(errors.New("this is a table of names, each with its settings"), "write %s.NAME.KEY = VALUE", key))
	}
	variants := make([]Variant, 0, len(table.Members))
	for _, member := range table.Members {
		variants = append(variants, Variant{member.Key, r.layer(layerPrefix+member.Key, member.Value)})
	}
	return variants
}

func (r *fleetReader) each(value Value) []Variant {
	table := Value{Kind: KindTable, Members: value.Members}
	for _, item := range value.Items {
		table.Members = append(table.Members, Member{strings.TrimSpace(item.Text), Value{Kind: KindTable, At: item.At}})
	}
	if value.scalar() {
		for _, name := range splitWords(value.Text) {
			table.Members = append(table.Members, Member{name, Value{Kind: KindTable, At: value.At}})
		}
	}
	if len(table.Members) > MaxVMs {
		r.refuse(value.At, "each", errTooManyVMs)
		return []Variant{}
	}
	seen := map[string]bool{}
	for _, member := range table.Members {
		switch name := member.Key; {
		case name == "" || textutil.Printable(name) != name:
			r.refuse(member.Value.At, "each",
				withFix(errors.New("an entry has no plain name"), `write each = ["dev", "prod"], or each.dev = { ... }`))
		case seen[name]:
			r.refuse(member.Value.At, "each", fmt.Errorf("%s is listed twice", textutil.Quote(name)))
		}
		seen[member.Key] = true
	}
	return r.variants("each", "each.", table)
}

// Table is the fleet as the top-level table of its file.
func (f *Fleet) Table() Value {
	root := Value{Kind: KindTable, At: Position{File: f.Path}}
	root.insert("fleet", Value{Text: f.Name})
	if !f.Defaults.Empty() {
		root.insert("defaults", f.Defaults.Table())
	}
	var presets []Variant
	for _, name := range slices.Sorted(maps.Keys(f.Presets)) {
		presets = append(presets, Variant{name, f.Presets[name]})
	}
	if len(presets) > 0 {
		root.insert("presets", variantTable(presets))
	}
	entries := Value{Kind: KindList}
	for _, entry := range f.Entries {
		entries.Items = append(entries.Items, entry.table())
	}
	if len(entries.Items) > 0 {
		root.insert("vm", entries)
	}
	return root
}

func (e Entry) table() Value {
	table := tableOf(e.Layer.settings, e.At)
	if slices.ContainsFunc(e.Each, func(v Variant) bool { return !v.Layer.Empty() }) {
		table.insert("each", variantTable(e.Each))
	} else if e.Each != nil {
		names := Value{Kind: KindList}
		for _, variant := range e.Each {
			names.Items = append(names.Items, Value{Text: variant.Name})
		}
		table.insert("each", names)
	}
	if len(e.On) > 0 {
		table.insert("on", variantTable(e.On))
	}
	return table
}

func variantTable(variants []Variant) Value {
	table := Value{Kind: KindTable}
	for _, variant := range variants {
		table.Members = append(table.Members, Member{variant.Name, variant.Layer.Table()})
	}
	return table
}
