package model

import (
	"encoding/json"
	"strconv"
	"strings"

	"pvefleet/model/sliceutil"
)

// schema is the part of JSON Schema draft 7 that we need; TOML editors know no later draft.
type schema struct {
	Schema      string             `json:"$schema,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []json.RawMessage  `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Minimum     *float64           `json:"minimum,omitempty"`
	Maximum     *float64           `json:"maximum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	MaxItems    int                `json:"maxItems,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Entries     map[string]*schema `json:"patternProperties,omitempty"`
	Others      *bool              `json:"additionalProperties,omitempty"`
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

func ofType(types ...string) *schema { return &schema{Type: types} }

func closedTable(properties map[string]*schema) *schema {
	return &schema{Type: []string{"object"}, Properties: properties, Others: new(false)}
}

func mapOf(help string, entry *schema) *schema {
	return &schema{Type: []string{"object"}, Description: help, Entries: map[string]*schema{"": entry}}
}

func listOf(item *schema) *schema { return &schema{Type: []string{"array"}, Items: item} }

// Schema is the JSON Schema of a fleet file, for editors. It describes the usual spelling of each value.
func Schema() []byte {
	spec, specRef := specScope().schema(""), &schema{Ref: "#/definitions/spec"}
	entry := closedTable(map[string]*schema{
		"each": {
			Description: "One set of VMs for each name, which fills {each}: a list, or tables of settings.",
			AnyOf:       []*schema{listOf(ofType("string", "integer")), mapOf("", specRef)},
		},
		"on": mapOf("Settings for one host, a glob or a @group.", specRef),
	})
	for key := range spec.Properties {
		entry.Properties[key] = &schema{Ref: "#/definitions/spec/properties/" + key}
	}
	root := closedTable(map[string]*schema{
		"version":  {Description: "The version of the file's format.", Enum: []json.RawMessage{[]byte("1")}},
		"fleet":    {Description: "The name that the fleet's VMs are known by.", Type: []string{"string"}},
		"defaults": specRef,
		"presets":  mapOf("Named sets of settings.", specRef),
		"vm":       listOf(entry),
	})
	root.Schema = "http://json-schema.org/draft-07/schema#"
	root.Title = "pvefleet fleet file"
	root.Required = []string{"fleet"}
	root.Definitions = map[string]*schema{"spec": spec}
	text, _ := json.MarshalIndent(root, "", "  ") // holds nothing that cannot be encoded
	return append(text, '\n')
}

// schema describes one table of the scope, and the value that it may be written as.
func (s *scope) schema(table string) *schema {
	properties := map[string]*schema{}
	for i := range s.fields {
		field := &s.fields[i]
		if table != "" && !within(field.Key, table) {
			continue
		}
		key, _, nested := strings.Cut(strings.TrimPrefix(field.Key[len(table):], "."), ".")
		if !nested {
			properties[key] = field.schema()
		} else if properties[key] == nil {
			properties[key] = s.schema(join(table, key))
		}
	}
	described := closedTable(properties)
	if s.tables[table] == nil {
		return described
	}
	spellings := []*schema{described}
	for _, field := range sliceutil.Distinct([]*Field{s.tables[table], s.shorthand(table, "true")}) {
		spellings = append(spellings, field.schema())
	}
	return &schema{AnyOf: spellings}
}

func (f *Field) schema() *schema {
	described := f.valueSchema()
	switch f.Type {
	case TypeList:
		items := listOf(described)
		items.MaxItems = f.maxItems
		described = &schema{AnyOf: []*schema{items, ofType("string", "integer", "boolean")}}
	case TypeTables:
		described = listOf(f.rows.schema(""))
		described.MaxItems = f.maxItems
	case TypeMap:
		described = mapOf("", ofType("string", "number", "boolean"))
		if f.Key == "secrets" {
			described = mapOf("", closedTable(map[string]*schema{"env": ofType("string"), "file": ofType("string")}))
		}
	default:
	}
	described.Title = f.Label
	described.Description = f.Help + f.Rules()
	if f.Default != "" {
		described.Description += " Default: " + f.Default + "."
	}
	return described
}

// valueSchema describes a scalar, or one item of a list.
func (f *Field) valueSchema() *schema {
	var strict *schema
	switch {
	case f.Key == "cloud_init.extra":
		return ofType("string", "object")
	case f.Type == TypeBool && strings.HasSuffix(f.Key, "discard"):
		return &schema{AnyOf: []*schema{ofType("boolean"), enum("on", "ignore")}}
	case f.Type == TypeBool:
		return ofType("boolean")
	case f.Type == TypeInteger:
		strict = &schema{Type: []string{"integer"}, Minimum: &f.low, Maximum: &f.high}
	case f.Type == TypeNumber:
		strict = &schema{Type: []string{"number"}, Minimum: &f.low, Maximum: &f.high}
	case f.Choices != nil:
		strict = enum(f.Choices...)
	default:
		return ofType("string", "number")
	}
	if f.braces >= literal {
		return strict
	}
	return &schema{AnyOf: []*schema{strict, {Type: []string{"string"}, Pattern: `\{.+\}`}}}
}

func enum(choices ...string) *schema {
	described := &schema{}
	for _, choice := range choices {
		described.Enum = append(described.Enum, []byte(strconv.Quote(choice)))
		if _, err := strconv.Atoi(choice); err == nil {
			described.Enum = append(described.Enum, []byte(choice))
		}
	}
	return described
}
