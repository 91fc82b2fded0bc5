// Package tomldoc reads TOML with the line and order of every key, and edits it in place. Parse gives a Document,
// whose Patch rewrites only what changed and keeps the comments. Encode writes a new file.
//
// BurntSushi/toml decodes each value and has the last word on syntax, but the tree is built here:
// the library gives no positions, and silently loses keys in some files (`cpu = 2` after
// `cpu.cores = 4`; `each.a` in a [[vm]] that follows one with `each = [...]`).
package tomldoc

import (
	"strings"

	"pvefleet/model"
)

// Limits on a file. Past them, the library's time and memory are out of proportion to the input.
const (
	MaxBytes  = 8 << 20
	maxDepth  = 32
	maxValues = 1_000_000
	maxPath   = 256 // bytes in a key, with the tables around it
)

// Document is a parsed file.
type Document struct {
	text string // without the byte order mark; always ends a line
	mark string
	root *node
	at   model.Position
}

// form is the way in which a node was written.
type form uint8

const (
	formInline   form = iota // after "=", or inside such a value
	formSection              // [a], one [[a]], or the top of the file
	formImplied              // a, by [a.b]
	formDotted               // a, by a.b = 1
	formSections             // all of the [[a]]
)

// span is a range of bytes in the text.
type span struct{ start, end int }

type node struct {
	kind     model.Kind
	form     form
	key      string
	text     string
	line     int
	children []*node
	byKey    map[string]*node

	value span // formInline: the value itself
	lines span // whole lines: of a key and its value, or from a header to its table's last key
	tail  int  // formSection and formDotted: where another key can go

	section *node // formDotted: the one that its keys stand in
}

// Value is everything in the file.
func (d *Document) Value() model.Value { return d.valueOf(d.root) }

func (d *Document) valueOf(n *node) model.Value {
	value := model.Value{Kind: n.kind, Text: n.text, At: d.at}
	value.At.Line = n.line
	switch {
	case len(n.children) == 0:
	case n.kind == model.KindList:
		value.Items = make([]model.Value, len(n.children))
		for i, child := range n.children {
			value.Items[i] = d.valueOf(child)
		}
	default:
		value.Members = make([]model.Member, len(n.children))
		for i, child := range n.children {
			value.Members[i] = model.Member{Key: child.key, Value: d.valueOf(child)}
		}
	}
	return value
}

func (n *node) add(key string, child *node) *node {
	if n.byKey == nil {
		n.byKey = map[string]*node{}
	}
	child.key = key
	n.byKey[key] = child
	n.children = append(n.children, child)
	return child
}

// newline is the line ending that the file uses.
func newline(text string) string {
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, "\r") {
		return "\r\n"
	}
	return "\n"
}
