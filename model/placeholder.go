package model

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/textutil"
)

// placeholderValues are what placeholders stand for. A zero field is not known yet.
type placeholderValues struct {
	host, node, each string
	n                int
	vars             map[string]string
}

// placeholder is the text between a pair of braces, taken apart.
type placeholder struct {
	name     string // host, node, each, n or vars
	variable string
	width    int
}

func parsePlaceholder(text string) (placeholder, bool) {
	if text == "host" || text == "node" || text == "each" || text == "n" {
		return placeholder{name: text}, true
	}
	if variable, ok := strings.CutPrefix(text, "vars."); ok {
		return placeholder{name: "vars", variable: variable}, isVariableName(variable)
	}
	digits, ok := strings.CutPrefix(text, "n:")
	width, err := strconv.ParseUint(digits, 10, 8)
	return placeholder{name: "n", width: int(width)}, ok && err == nil && width <= 9
}

func isVariableName(name string) bool {
	return name != "" && hyphenate(name, "_-") == name
}

// rewrite replaces each placeholder. In free text other braces are kept, and so are {{this}} and ${this},
// which belong to other languages; elsewhere they are mistakes.
func rewrite(text string, rule braceRule, replace func(placeholder) (string, error)) (string, error) {
	var out strings.Builder
	for done := 0; ; {
		open := strings.IndexByte(text[done:], '{')
		if open < 0 {
			return out.String() + text[done:], nil
		}
		open += done
		out.WriteString(text[done:open])
		inner := text[open+1:]
		end := strings.IndexAny(inner, "{}")
		closed := end >= 0 && inner[end] == '}'
		found, known := parsePlaceholder(inner[:max(end, 0)])
		foreign := open > 0 && (text[open-1] == '{' || text[open-1] == '$')
		switch {
		case closed && known && !foreign:
			value, err := replace(found)
			if err != nil {
				return "", err
			}
			out.WriteString(value)
			done = open + end + 2
		case rule == expandKnown:
			out.WriteByte('{')
			done = open + 1
		case closed && known:
			return "", withFix(errors.New("a placeholder takes one pair of braces and no $"), "write {%s}", inner[:end])
		default:
			cause := fmt.Errorf("%s holds an unknown placeholder", textutil.Quote(text))
			return "", withFix(cause, "use {host}, {node}, {n}, {n:02}, {each} or {vars.KEY}")
		}
	}
}

// placeholders lists the names of those that a text uses.
func placeholders(text string, rule braceRule) (names []string, err error) {
	_, err = rewrite(text, rule, func(found placeholder) (string, error) {
		names = append(names, found.name)
		return "", nil
	})
	return names, err
}

func uses(text, name string) bool {
	names, _ := placeholders(text, expandKnown)
	return slices.Contains(names, name)
}

// maxFilled bounds what placeholders add to one value: a long variable, named often, could fill the memory.
const maxFilled = 64 << 10

func (v placeholderValues) fill(text string, rule braceRule) (string, error) {
	added := 0
	return rewrite(text, rule, func(found placeholder) (string, error) {
		value, err := v.of(found)
		added += len(value)
		if added > maxFilled {
			return "", withFix(errors.New("its placeholders add more than the limit of 64 KiB"), "shorten the variables")
		}
		return value, err
	})
}

func (v placeholderValues) of(found placeholder) (string, error) {
	var value string
	switch found.name {
	case "vars":
		return v.variable(found.variable)
	case "each":
		if v.each == "" {
			return "", withFix(errors.New("{each} has no value"), `give the [[vm]] a list such as each = ["dev", "prod"]`)
		}
		value = v.each
	case "host":
		value = v.host
	case "node":
		value = v.node
	case "n":
		if v.n > 0 {
			value = fmt.Sprintf("%0*d", found.width, v.n)
		}
	}
	if value == "" {
		return "", fmt.Errorf("{%s} cannot stand here, since it follows from this key", found.name)
	}
	return value, nil
}

func (v placeholderValues) variable(name string) (string, error) {
	if value, ok := v.vars[name]; ok {
		return value, nil
	}
	cause := fmt.Errorf("{vars.%s} has no value", name)
	if v.host != "" {
		cause = fmt.Errorf("%w on host %s", cause, v.host)
	}
	if near := textutil.Nearest(name, slices.Sorted(maps.Keys(v.vars))); near != "" {
		return "", withFix(cause, "did you mean {vars.%s}?", near)
	}
	return "", withFix(cause, "set vars.%s, or pass --var %s=VALUE", name, name)
}
