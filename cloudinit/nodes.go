package cloudinit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The guest reads YAML 1.1 and the encoder thinks in 1.2, so the style of every scalar is chosen
// here and not left to it.

func encode(document *yaml.Node) (string, error) {
	out, err := yaml.Dump(document, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	if err != nil {
		return "", fmt.Errorf("writing YAML: %w", err)
	}
	return string(out), nil
}

// text is a scalar that every YAML reader takes for this very string.
func text(value string) *yaml.Node {
	node := plainScalar(value)
	switch {
	case isWord(value):
	case isBlock(value):
		node.Style = yaml.LiteralStyle
	default:
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// isWord reports whether a string means itself without quotes.
func isWord(value string) bool {
	if value == "" || !isLetter(rune(value[0])) && value[0] != '/' || !consistsOf(value, "_-./") {
		return false
	}
	switch strings.ToLower(value) {
	case "y", "n", "yes", "no", "on", "off", "true", "false", "null":
		return false
	}
	return true
}

// isBlock reports whether lines can stand as they are, with no indicator that readers differ on.
func isBlock(value string) bool {
	return strings.Contains(value, "\n") && value[0] > ' ' && !strings.HasSuffix(value, "\n\n") && isASCIILines(value)
}

// isASCIILines reports whether text has only printable ASCII characters and newlines.
func isASCIILines(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') })
}

func isLetter(r rune) bool { return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' }

func isAlphanumeric(r rune) bool { return isLetter(r) || r >= '0' && r <= '9' }

// consistsOf reports whether value has only ASCII letters, digits and these marks.
func consistsOf(value, marks string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune(marks, r) })
}

func plainScalar(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

func boolean(value bool) *yaml.Node { return plainScalar(strconv.FormatBool(value)) }

func integer(value int) *yaml.Node { return plainScalar(strconv.Itoa(value)) }

func list(items ...*yaml.Node) *yaml.Node { return &yaml.Node{Kind: yaml.SequenceNode, Content: items} }

func texts(values []string) *yaml.Node {
	node := list()
	for _, value := range values {
		node.Content = append(node.Content, text(value))
	}
	return node
}

// mapping is a YAML mapping that keeps its keys in the order added.
type mapping struct{ *yaml.Node }

func newMapping() mapping { return mapping{&yaml.Node{Kind: yaml.MappingNode}} }

func (m mapping) add(key string, value *yaml.Node) mapping {
	m.Content = append(m.Content, text(key), value)
	return m
}

// addText leaves out an empty string.
func (m mapping) addText(key, value string) mapping {
	if value == "" {
		return m
	}
	return m.add(key, text(value))
}

// addNonEmpty leaves out an empty list or mapping, which cloud-init's schema mostly refuses.
func (m mapping) addNonEmpty(key string, value *yaml.Node) mapping {
	if len(value.Content) == 0 {
		return m
	}
	return m.add(key, value)
}

// remove takes a key out of a mapping, if it is there.
func remove(node *yaml.Node, key string) {
	if i := slices.Index(node.Content, child(node, key)); i > 0 {
		node.Content = slices.Delete(node.Content, i-1, i+1)
	}
}

// child is the value of a key, or nil if there is none or node is no mapping.
func child(node *yaml.Node, key string) *yaml.Node {
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}
