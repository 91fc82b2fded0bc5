package cloudinit

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"pvefleet/model/textutil"
)

// Canonical gives equal results for two texts of a key when the guest would see no difference between them. In YAML
// it ignores comments, layout, quoting style and the order of keys. In other documents it ignores final newlines.
// The text is that of the key's model.Input. A key that holds no document keeps its text.
//
// Markers hold digests of the result, so its form must never change.
func Canonical(key, text string) string {
	if text == "" {
		return ""
	}
	switch key {
	case "cloud_init.user_data", "cloud_init.vendor_data":
		if headerOf(text) != cloudConfigHeader || looksLikeMIME(text) {
			return canonicalText(text)
		}
		return canonicalYAML(text)
	case "cloud_init.meta_data", "cloud_init.network_data":
		return canonicalYAML(text)
	case "cloud_init.extra":
		return canonicalExtras(text)
	}
	return text
}

func canonicalText(document string) string {
	if !utf8.ValidString(document) { // compressed data, in which every byte counts
		return "text:" + document
	}
	return "text:" + strings.TrimRight(textutil.PlainText(document), "\n")
}

func canonicalYAML(document string) string {
	if headerOf(document) == templateHeader {
		return canonicalText(document)
	}
	root, yamlErrors := readMapping(document)
	if len(yamlErrors) > 0 {
		return canonicalText(document)
	}
	return "yaml:" + canonicalNode(root)
}

// canonicalExtras leaves out the documents that add nothing.
func canonicalExtras(text string) string {
	var documents []string
	for _, document := range splitQuotedList(text) {
		if canonical := canonicalYAML(document); canonical != "yaml:{}" {
			documents = append(documents, canonical)
		}
	}
	return strings.Join(documents, "\n")
}

// splitQuotedList reads "a","b", which is how an input spells a list. Any other text is a list of one.
func splitQuotedList(text string) []string {
	var items []string
	for rest := text; rest != ""; {
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			return []string{text}
		}
		item, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
		items = append(items, item)
		rest = strings.TrimPrefix(rest[len(quoted):], ",")
	}
	return items
}

func canonicalNode(node *yaml.Node) string {
	tag := ""
	if node.Style&yaml.TaggedStyle != 0 {
		tag = node.Tag
	}
	var parts []string
	switch node.Kind {
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			parts = append(parts, canonicalNode(pair[0])+":"+canonicalNode(pair[1]))
		}
		slices.Sort(parts)
		return tag + "{" + strings.Join(parts, ",") + "}"
	case yaml.SequenceNode:
		for _, item := range node.Content {
			parts = append(parts, canonicalNode(item))
		}
		return tag + "[" + strings.Join(parts, ",") + "]"
	}
	switch {
	case node.Style == 0:
		return canonicalPlainScalar(node.Value)
	case tag == "!!str":
		return canonicalString(node.Value)
	}
	return tag + canonicalString(node.Value)
}

// canonicalString gives the length instead of escapes, which would depend on Go's Unicode tables.
func canonicalString(value string) string { return strconv.Itoa(len(value)) + "'" + value }

// The unquoted scalars that the guest's YAML 1.1 reader takes for numbers and dates.
var (
	yamlInteger      = textutil.LazyRegexp(`^[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*)$`)
	yamlNumberOrDate = textutil.LazyRegexp(`^(` + strings.Join([]string{
		`([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?`,
		`[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)`,
		`[-+]?[1-9][\d_]*(:[0-5]?\d)+`, // base 60, such as 22:22
		`[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*`,
		`\d{4}-\d\d-\d\d`,
		`\d{4}-\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?`,
	}, "|") + `)$`)
)

// canonicalPlainScalar reads a scalar without quotes by the rules of YAML 1.1, as the guest does.
func canonicalPlainScalar(value string) string {
	switch value {
	case "~", "null", "Null", "NULL":
		return "null"
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON":
		return "true"
	case "false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		return "false"
	}
	switch {
	case yamlInteger().MatchString(value):
		// Base 0 takes the same prefixes as YAML 1.1: 0b, 0x, and 0 for octal.
		if number, err := strconv.ParseInt(strings.ReplaceAll(value, "_", ""), 0, 64); err == nil {
			return strconv.FormatInt(number, 10)
		}
		return "(" + value + ")"
	case yamlNumberOrDate().MatchString(value):
		return "(" + value + ")"
	}
	return canonicalString(value)
}
