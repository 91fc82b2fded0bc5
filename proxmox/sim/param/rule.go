// Package param checks API parameters the way Proxmox does, with the same error texts. Describe a call's
// parameters as Rules, and pass its values to Rules.Check. VM has the rules of a VM's config, and
// Rules.Parse reads a property string.
package param

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

// Kind is a parameter's type, by its name in the API schema.
type Kind string

// The kinds that are checked; any other is text.
const (
	KindInteger Kind = "integer"
	KindNumber  Kind = "number"
	KindBoolean Kind = "boolean"
)

// Rule says what one parameter, or one key of a property string, may hold.
type Rule struct {
	Kind       Kind
	Required   bool
	Enum       []string
	Min, Max   *float64
	MaxLength  int
	Pattern    func(string) bool
	Format     string // a named format, such as dns-name
	Properties Rules  // set for a property string
	Requires   string // another key that must come with this one
	DefaultKey bool   // takes the value that is written without a key
	Alias      string // the key that this one stands for
	KeyAlias   string // the key that receives this one's name, as in virtio=MAC
}

// Rules holds the rule of each parameter of a call, or each key of a property string.
type Rules map[string]Rule

// The plain rules, from which the others are made.
var (
	Text    = Rule{}
	Boolean = Rule{Kind: KindBoolean}
	Integer = Rule{Kind: KindInteger}
	Number  = Rule{Kind: KindNumber}
)

// OneOf accepts the space-separated words.
func OneOf(words string) Rule { return Rule{Enum: strings.Fields(words)} }

// Format accepts a named format.
func Format(name string) Rule { return Rule{Format: name} }

// Matching accepts text that matches pattern from end to end.
func Matching(pattern string) Rule { return Rule{Pattern: matcher(pattern)} }

// matcher compiles on first use, so that a program that never simulates pays nothing at start.
func matcher(pattern string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) })
	return func(text string) bool { return compiled().MatchString(text) }
}

// AtLeast sets the lowest value.
func (r Rule) AtLeast(low float64) Rule {
	r.Min = &low
	return r
}

// AtMost sets the highest value.
func (r Rule) AtMost(high float64) Rule {
	r.Max = &high
	return r
}

// MaxLen sets the greatest length.
func (r Rule) MaxLen(length int) Rule {
	r.MaxLength = length
	return r
}

// Mandatory makes the parameter required.
func (r Rule) Mandatory() Rule {
	r.Required = true
	return r
}

// Needs names a parameter that has to come with this one.
func (r Rule) Needs(other string) Rule {
	r.Requires = other
	return r
}

func (r Rule) asDefaultKey() Rule {
	r.DefaultKey = true
	return r
}

// Numeric reports whether Proxmox sends such a value as a JSON number.
func (r Rule) Numeric() bool {
	return r.Kind == KindInteger || r.Kind == KindNumber || r.Kind == KindBoolean
}

// Plus returns the rules of both sets.
func (rules Rules) Plus(more Rules) Rules {
	both := make(Rules, len(rules)+len(more))
	maps.Copy(both, rules)
	maps.Copy(both, more)
	return both
}

// Check returns a complaint for each parameter that breaks the rules.
func (rules Rules) Check(values map[string]string) map[string]string {
	return rules.check("", values)
}

func (rules Rules) check(prefix string, values map[string]string) map[string]string {
	problems := map[string]string{}
	for key, rule := range rules {
		if _, given := values[key]; rule.Required && !given {
			problems[prefix+key] = "property is missing and it is not optional"
		}
	}
	for key, value := range values {
		rule, known := rules[key]
		if !known {
			problems[prefix+key] = "property is not defined in schema and the schema does not allow additional properties"
			continue
		}
		if problem := rule.check(prefix+key, value); problem != "" {
			problems[prefix+key] = problem
		}
		if _, given := values[rule.Requires]; rule.Requires != "" && !given {
			problems[prefix+rule.Requires] = fmt.Sprintf("missing property required by '%s'", prefix+key)
		}
	}
	return problems
}

var (
	isInteger = matcher(`[+-]?\d+`)
	isNumber  = matcher(`[+-]?(\d+\.\d+|\d+\.|\.\d+|\d+)([eE][+-]?\d+)?`)
)

func (r Rule) check(path, value string) string {
	if r.Kind == KindBoolean && value != "0" && value != "1" ||
		r.Kind == KindInteger && !isInteger(value) || r.Kind == KindNumber && !isNumber(value) {
		return fmt.Sprintf("type check ('%s') failed - got '%s'", r.Kind, value)
	}
	if r.Enum != nil && !slices.Contains(r.Enum, value) {
		return fmt.Sprintf("value '%s' does not have a value in the enumeration '%s'", value, strings.Join(r.Enum, ", "))
	}
	if problem := r.checkFormat(path, value); problem != "" {
		return "invalid format - " + problem + "\n"
	}
	if r.Pattern != nil && !r.Pattern(value) {
		return "value does not match the regex pattern"
	}
	if r.MaxLength > 0 && utf8.RuneCountInString(value) > r.MaxLength {
		return fmt.Sprintf("value may only be %d characters long", r.MaxLength)
	}
	if !r.Numeric() {
		return ""
	}
	number, _ := strconv.ParseFloat(value, 64)
	if r.Min != nil && number < *r.Min {
		return fmt.Sprintf("value must have a minimum value of %.0f", *r.Min)
	}
	if r.Max != nil && number > *r.Max {
		return fmt.Sprintf("value must have a maximum value of %.0f", *r.Max)
	}
	return ""
}
