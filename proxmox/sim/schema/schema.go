// Package schema checks requests against Proxmox's published API schema, apart from the simulator's own rules.
// Package simtest loads the schema with Load, and passes each request of a test to Schema.Check.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pvefleet/proxmox/sim/param"
)

// ErrUnknownCall is the error for a method and path that the schema does not have.
var ErrUnknownCall = errors.New("not in the API schema")

// Schema is a set of API calls with their parameters.
type Schema struct{ calls []call }

type call struct {
	method   string
	template []string
	rules    param.Rules
}

// property is a parameter, or a key of a property string, as the schema has it.
type property struct {
	Type       param.Kind
	Optional   json.Number
	Enum       []string
	Minimum    json.Number
	Maximum    json.Number
	MaxLength  int
	Pattern    string
	Format     json.RawMessage // a name, or the keys of a property string
	Requires   string
	DefaultKey json.Number `json:"default_key"`
	Alias      string
	KeyAlias   string
}

// Load reads a JSON object whose keys are like "GET /nodes/{node}/qemu" and whose values are Proxmox's method schemas.
func Load(path string) (*Schema, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var methods map[string]struct {
		Parameters struct{ Properties map[string]property }
	}
	if err := json.Unmarshal(text, &methods); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s := &Schema{}
	// In this order a fixed word comes before a {parameter} in the same place.
	for _, name := range slices.Sorted(maps.Keys(methods)) {
		rules, err := convert(methods[name].Parameters.Properties)
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", path, name, err)
		}
		method, template, _ := strings.Cut(name, " ")
		s.calls = append(s.calls, call{method, strings.Split(template, "/"), rules})
	}
	return s, nil
}

func convert(properties map[string]property) (param.Rules, error) {
	rules := param.Rules{}
	for name, p := range properties {
		rule, err := p.rule()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		family, numbered := strings.CutSuffix(name, "[n]")
		if !numbered {
			rules[name] = rule
			continue
		}
		for index := range param.Slots[family] {
			rules[family+strconv.Itoa(index)] = rule
		}
	}
	return rules, nil
}

// perlOnly rewrites the few pieces of Perl's regular expressions that the schema uses and Go lacks.
var perlOnly = strings.NewReplacer("(?^:", "(?:", "(?^i:", "(?i:", "{,", "{0,", "{0,4096}", "*")

func (p property) rule() (param.Rule, error) {
	rule := param.Rule{
		Kind:       p.Type,
		Required:   p.Optional != "1" && p.Alias == "",
		Enum:       p.Enum,
		MaxLength:  p.MaxLength,
		Requires:   p.Requires,
		DefaultKey: p.DefaultKey == "1",
		Alias:      p.Alias,
		KeyAlias:   p.KeyAlias,
	}
	if low, err := p.Minimum.Float64(); err == nil {
		rule = rule.AtLeast(low)
	}
	if high, err := p.Maximum.Float64(); err == nil {
		rule = rule.AtMost(high)
	}
	if p.Pattern != "" {
		pattern, err := regexp.Compile("^(?:" + perlOnly.Replace(p.Pattern) + ")$")
		if err != nil {
			return rule, err
		}
		rule.Pattern = pattern.MatchString
	}
	if p.Format == nil || json.Unmarshal(p.Format, &rule.Format) == nil {
		return rule, nil
	}
	var keys map[string]property
	err := json.Unmarshal(p.Format, &keys)
	if err == nil {
		rule.Properties, err = convert(keys)
	}
	return rule, err
}

// Rules returns the rules of a call, and the parameters that its path carries.
func (s *Schema) Rules(method, path string) (param.Rules, map[string]string, error) {
	parts := strings.Split(path, "/")
	for _, c := range s.calls {
		if c.method != method {
			continue
		}
		if values, fits := param.MatchPath(c.template, parts); fits {
			return c.rules, values, nil
		}
	}
	return nil, nil, fmt.Errorf("%s %s: %w", method, path, ErrUnknownCall)
}

// Check returns an error that names every parameter of a request that the schema does not allow.
// The path is unescaped and without /api2/json.
func (s *Schema) Check(method, path string, params url.Values) error {
	rules, values, err := s.Rules(method, path)
	if err != nil {
		return err
	}
	var complaints []string
	for key, given := range params {
		values[key] = given[0]
		if len(given) > 1 && rules[key].Kind != "array" {
			complaints = append(complaints, key+": given more than once")
		}
	}
	for key, problem := range rules.Check(values) {
		complaints = append(complaints, key+": "+strings.TrimSpace(problem))
	}
	if len(complaints) == 0 {
		return nil
	}
	slices.Sort(complaints)
	return fmt.Errorf("%s %s: %s", method, path, strings.Join(complaints, "; "))
}
