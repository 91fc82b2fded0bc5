package tomldoc

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pvefleet/model"
)

// A longer list is written one item a line.
const inlineWidth = 72

// Layout says which tables, and lists of tables, are written under a header rather than as dotted keys.
// The path leaves out positions in lists.
type Layout func(path []string) bool

// Encode writes a table as a new TOML 1.0 file.
func Encode(root model.Value, layout Layout) []byte {
	keys, sections := layout.body(nil, nil, root.Members)
	return []byte(strings.TrimPrefix(keys+sections, "\n"))
}

// body writes members of the table at path: first those that are keys, each after prefix, then the sections.
func (layout Layout) body(path, prefix []string, members []model.Member) (keys, sections string) {
	var keyText, sectionText strings.Builder
	for _, member := range members {
		inner := appendKey(path, member.Key)
		value := member.Value
		switch {
		case value.Kind == model.KindTable && layout(inner):
			sectionText.WriteString(layout.table(inner, value.Members))
		case isTables(value) && layout(inner):
			for _, item := range value.Items {
				sectionText.WriteString(layout.item(inner, item))
			}
		case len(value.Members) > 0:
			innerKeys, innerSections := layout.body(inner, appendKey(prefix, member.Key), value.Members)
			keyText.WriteString(innerKeys)
			sectionText.WriteString(innerSections)
		default:
			keyText.WriteString(joinKeys(appendKey(prefix, member.Key)) + " = " + encodeValue(value, true) + "\n")
		}
	}
	return keyText.String(), sectionText.String()
}

func (layout Layout) table(path []string, members []model.Member) string {
	keys, sections := layout.body(path, nil, members)
	if keys == "" && sections != "" {
		return sections
	}
	return "\n[" + joinKeys(path) + "]\n" + keys + sections
}

func (layout Layout) item(path []string, item model.Value) string {
	keys, sections := layout.body(path, nil, item.Members)
	return "\n[[" + joinKeys(path) + "]]\n" + keys + sections
}

func isTables(list model.Value) bool {
	return len(list.Items) > 0 &&
		!slices.ContainsFunc(list.Items, func(item model.Value) bool { return item.Kind != model.KindTable })
}

func appendKey(path []string, key string) []string { return append(slices.Clip(path), key) }

// encodeValue writes what stands after "=". With wrap, a long list takes a line for each item.
func encodeValue(value model.Value, wrap bool) string {
	var parts []string
	switch value.Kind {
	case model.KindText:
		return encodeText(value.Text)
	case model.KindList:
		for _, item := range value.Items {
			parts = append(parts, encodeValue(item, false))
		}
		line := "[" + strings.Join(parts, ", ") + "]"
		if wrap && (len(line) > inlineWidth && len(parts) > 1 || strings.Contains(line, "\n")) {
			return "[\n  " + strings.Join(parts, ",\n  ") + ",\n]"
		}
		return line
	case model.KindTable:
		if len(value.Members) == 0 {
			return "{}"
		}
		for _, member := range value.Members {
			parts = append(parts, joinKeys([]string{member.Key})+" = "+encodeValue(member.Value, false))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	default:
		return value.Text
	}
}

// encodeText picks the quotes in which the text is easiest to read.
func encodeText(text string) string {
	literal := strings.ContainsAny(text, `"\`) &&
		!strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && isHidden(r) })
	multiline := strings.Contains(text, "\n")
	switch {
	case multiline && literal && !strings.Contains(text+"'", "''"):
		return "'''\n" + text + "'''"
	case multiline:
		return "\"\"\"\n" + escape(text, true) + `"""`
	case literal && !strings.Contains(text, "'"):
		return "'" + text + "'"
	}
	return `"` + escape(text, false) + `"`
}

// isHidden reports whether a character would be lost on, or mislead, someone who reads the file.
func isHidden(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

func escape(text string, keepLines bool) string {
	var out strings.Builder
	for i, r := range text {
		short := strings.IndexRune("\"\\\t\r", r)
		switch {
		case short >= 0:
			out.WriteString(`\` + `"\tr`[short:short+1])
		case isHidden(r) && (r != '\n' || !keepLines):
			fmt.Fprintf(&out, `\u%04X`, r)
		default: // a byte that is not UTF-8 stays, to be refused rather than saved as another character
			_, size := utf8.DecodeRuneInString(text[i:])
			out.WriteString(text[i : i+size])
		}
	}
	return out.String()
}

func joinKeys(keys []string) string {
	parts := slices.Clone(keys)
	for i, key := range keys {
		if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r > unicode.MaxASCII || !isBare(byte(r)) }) {
			parts[i] = `"` + escape(key, false) + `"`
		}
	}
	return strings.Join(parts, ".")
}
