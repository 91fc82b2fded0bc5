package param

import (
	"maps"
	"slices"
	"strings"
)

// Properties is a property string such as "local:8,ssd=1", taken apart.
type Properties map[string]string

// Parse reads a property string that has passed Check.
func (rules Rules) Parse(text string) Properties {
	properties, _ := rules.split(text)
	return properties
}

func (rules Rules) split(text string) (properties Properties, problem string) {
	properties = Properties{}
	for part := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		key, value, named := strings.Cut(part, "=")
		if named && (key == "" || value == "" || strings.Contains(value, "\n")) {
			return properties, "missing key in comma-separated list property"
		}
		if !named {
			key = rules.defaultKey()
			value = part
			if key == "" {
				return properties, "value without key, but schema does not define a default key"
			}
		}
		if rule := rules[key]; rule.Alias != "" {
			if rule.KeyAlias != "" {
				properties[rule.KeyAlias] = key
			}
			key = rule.Alias
		}
		if _, twice := properties[key]; twice {
			return properties, "duplicate key in comma-separated list property: " + key
		}
		if rules[key].Kind == KindBoolean {
			value = booleanDigit(value)
		}
		properties[key] = value
	}
	return properties, ""
}

func (rules Rules) defaultKey() string {
	for key, rule := range rules {
		if rule.DefaultKey {
			return key
		}
	}
	return ""
}

// booleanDigit turns the words that only property strings accept into 1 and 0.
func booleanDigit(word string) string {
	switch strings.ToLower(word) {
	case "on", "yes", "true":
		return "1"
	case "off", "no", "false":
		return "0"
	}
	return word
}

func (rules Rules) checkProperties(path, text string) string {
	properties, problem := rules.split(text)
	if problem != "" {
		return problem
	}
	problems := rules.check(path+".", properties)
	if len(problems) == 0 {
		return ""
	}
	lines := []string{"format error"}
	for _, key := range slices.Sorted(maps.Keys(problems)) {
		lines = append(lines, key+": "+problems[key])
	}
	return strings.Join(lines, "\n")
}

// Print writes head, then every key that is not in omit, in order.
func (p Properties) Print(head string, omit ...string) string {
	parts := []string{head}
	for _, key := range slices.Sorted(maps.Keys(p)) {
		if !slices.Contains(omit, key) {
			parts = append(parts, key+"="+p[key])
		}
	}
	return strings.Join(parts, ",")
}

// List splits a Proxmox list, which commas, semicolons and spaces all separate.
func List(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",; \t\r\n\x00", r) })
}
