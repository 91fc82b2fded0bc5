package cloudinit

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"pvefleet/model/textutil"

	"go.yaml.in/yaml/v4"
)

const (
	mimeWindow = 4096
	maxDepth   = 32
	// What aliases may add to a document: a few lines of them can stand for billions of values.
	maxAliasedValues = 100_000
	bytesPerValue    = 16 // long text counts as several values
)

// looksLikeMIME is cloud-init's own test for a multipart message.
func looksLikeMIME(document string) bool {
	return strings.Contains(strings.ToLower(document[:min(len(document), mimeWindow)]), "mime-version:")
}

// yamlError is something wrong in a user's YAML document.
type yamlError struct {
	line       int
	cause, fix string
}

// readMapping reads a user's YAML as the guest will. The result has no aliases or comments, and is
// empty for a document that is. Plain scalars stay plain, so that yes and 0644 keep their meaning.
func readMapping(document string) (*yaml.Node, []yamlError) {
	if !utf8.ValidString(document) {
		return nil, []yamlError{{0, "it is not UTF-8 text", "save it as UTF-8"}}
	}
	decoder := yaml.NewDecoder(strings.NewReader(document))
	var root, second yaml.Node
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return newMapping().Node, nil
	} else if err != nil {
		return nil, []yamlError{syntaxError(err)}
	}
	if err := decoder.Decode(&second); err == nil {
		return nil, []yamlError{{
			second.Line, "a second YAML document begins, and cloud-init reads only one", "remove the ---",
		}}
	} else if !errors.Is(err, io.EOF) {
		return nil, []yamlError{syntaxError(err)}
	}

	reader := reader{budget: len(document) + maxAliasedValues}
	node := reader.copy(root.Content[0], 0)
	switch {
	case len(reader.yamlErrors) > 0:
		return nil, reader.yamlErrors
	case isNull(node):
		return newMapping().Node, nil
	case node.Kind != yaml.MappingNode:
		return nil, []yamlError{{node.Line, "it is " + kindName(node) + ", not a mapping", "write key: value lines"}}
	}
	return node, nil
}

func syntaxError(err error) yamlError {
	var load *yaml.LoadError
	if !errors.As(err, &load) {
		return yamlError{0, "not valid YAML: " + textutil.Printable(err.Error()), ""}
	}
	if strings.HasPrefix(load.Message, "unknown anchor") { // the message repeats the text, which may be a password
		return yamlError{
			load.Mark.Line, "text that begins with * is a YAML alias, and no anchor has its name", "put it in quotes",
		}
	}
	cause := "not valid YAML: " + textutil.Printable(load.Message)
	if begun := load.ContextMark.Line; begun > 0 && begun != load.Mark.Line {
		cause += fmt.Sprintf(" (%s from line %d)", load.ContextMsg, begun)
	}
	return yamlError{load.Mark.Line, cause, "check the indentation and the quotes"}
}

type reader struct {
	budget     int // values left to copy; below zero, the copy is cut short and not worth judging
	yamlErrors []yamlError
}

// refuse reports a place once, however many aliases lead to it.
func (r *reader) refuse(node *yaml.Node, cause, fix string) {
	const most = 20
	found := yamlError{node.Line, cause, fix}
	if r.budget >= 0 && len(r.yamlErrors) < most && !slices.Contains(r.yamlErrors, found) {
		r.yamlErrors = append(r.yamlErrors, found)
	}
}

func (r *reader) copy(node *yaml.Node, depth int) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Kind == yaml.ScalarNode {
		r.budget -= min(len(node.Value)/bytesPerValue, max(r.budget-1, 0))
	}
	r.budget--
	if r.budget <= 0 || depth > maxDepth {
		cause := fmt.Sprintf("it passes the limit of %d levels, or of %d values through aliases", maxDepth, maxAliasedValues)
		r.refuse(node, cause, "")
		r.budget = -1
		return plainScalar("null")
	}
	copied := &yaml.Node{Kind: node.Kind, Value: node.Value}
	switch {
	case node.Kind != yaml.ScalarNode:
		for _, item := range node.Content {
			if node.Style&yaml.FlowStyle != 0 && item.Style == 0 && strings.Contains(item.Value, "?") {
				r.refuse(item, "cloud-init cannot read a ? between brackets", "put the text in quotes")
			}
			copied.Content = append(copied.Content, r.copy(item, depth+1))
		}
	case node.Style&^yaml.TaggedStyle != 0:
		copied = text(node.Value)
	case node.Value == "=" && node.Style == 0:
		r.refuse(node, "cloud-init cannot read a lone =", "put it in quotes")
	case node.Value == "" && node.Style == 0:
		copied.Value = "null"
	}
	if node.Style&yaml.TaggedStyle != 0 {
		if !slices.Contains(knownTags, node.Tag) {
			r.refuse(node, "text that begins with ! is a YAML tag, which cloud-init does not know", "put it in quotes")
		}
		copied.Tag = node.Tag
		copied.Style |= yaml.TaggedStyle
	}
	if node.Kind == yaml.MappingNode {
		r.flatten(node, copied)
	}
	copied.Line = node.Line
	return copied
}

var knownTags = []string{
	"!!str", "!!int", "!!float", "!!bool", "!!null", "!!binary", "!!timestamp", "!!map", "!!seq", "!!set", "!!omap",
	"!!pairs",
}

// flatten checks a mapping's keys, and puts what its << keys stand for in their place.
func (r *reader) flatten(original, copied *yaml.Node) {
	var pairs, inherited []*yaml.Node
	seen := map[string]bool{}
	for i := 0; i < len(copied.Content); i += 2 {
		key := copied.Content[i]
		value := copied.Content[i+1]
		switch {
		case key.Kind != yaml.ScalarNode:
			r.refuse(key, "a key is "+kindName(key),
				`put text that begins with { or [ in quotes; for Jinja, begin with "## template: jinja"`)
		case original.Content[i].ShortTag() == "!!merge":
			sources := []*yaml.Node{value}
			if value.Kind == yaml.SequenceNode {
				sources = value.Content
			}
			for _, source := range sources {
				if source.Kind != yaml.MappingNode {
					r.refuse(key, "<< takes a mapping", "")
					continue
				}
				inherited = append(inherited, source.Content...)
			}
		case seen[key.Value]:
			r.refuse(key, fmt.Sprintf("the key %q is there twice, and the first would be lost", textutil.Printable(key.Value)),
				"join the two")
		default:
			seen[key.Value] = true
			pairs = append(pairs, key, value)
		}
	}
	for i := 0; i < len(inherited); i += 2 {
		if key := inherited[i]; !seen[key.Value] {
			seen[key.Value] = true
			pairs = append(pairs, key, inherited[i+1])
		}
	}
	copied.Content = pairs
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Style == 0 && (node.Value == "~" || strings.EqualFold(node.Value, "null"))
}

func kindName(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	default:
		return "a single value"
	}
}

// readCloudConfig also finds the commands that YAML takes for something else, with which
// cloud-init runs none.
func readCloudConfig(document string) (*yaml.Node, []yamlError) {
	config, yamlErrors := readMapping(document)
	for _, key := range []string{"bootcmd", "runcmd"} {
		commands := child(config, key)
		switch {
		case commands == nil || isNull(commands):
		case commands.Kind != yaml.SequenceNode:
			yamlErrors = append(yamlErrors,
				yamlError{commands.Line, key + " is " + kindName(commands) + ", not a list", `begin each command with "- "`})
		default:
			for _, command := range commands.Content {
				if command.Kind == yaml.MappingNode {
					yamlErrors = append(yamlErrors,
						yamlError{command.Line, `a command that holds ": " is read as a mapping`, "put it in quotes"})
				}
			}
		}
	}
	return config, yamlErrors
}
