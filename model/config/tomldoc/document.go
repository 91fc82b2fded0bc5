// Package tomldoc reads TOML with the line and order of every key, and edits it in place. Parse gives a Document,
// whose Patch rewrites only what changed and keeps the comments. Encode writes a new file.
//
// pelletier/go-toml decodes each value, and the tests hold the syntax to that library's. The scanner is our own
// because the library's parser takes in a whole statement before any limit can apply (700 MiB for a line of 7 MB),
// stops at the first fault, and does not say where a list begins and ends.
package tomldoc

import (
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
)

// Limits on a file. They bound the time and memory that reading it can take.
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

	cutAt int // the line on which Parse stopped; 0 for a whole file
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
	byKey    map[string]*node // nil while a search of the children is as quick

	value span // formInline: the value itself
	lines span // whole lines: of a key and its value, or from a header to its table's last key
	tail  int  // formSection and formDotted: where another key can go

	section *node // formDotted: the one that its keys stand in
}

// CutAt is the line on which Parse stopped. It is 0 if the document is the whole file.
func (d *Document) CutAt() int { return d.cutAt }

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

// maxUnindexed is the most keys that a table holds without a map.
const maxUnindexed = 16

// child returns the node of a table's key, or nil.
func (n *node) child(key string) *node {
	if n.byKey != nil {
		return n.byKey[key]
	}
	found, _ := sliceutil.Find(n.children, func(child *node) bool { return child.key == key })
	return found
}

func (n *node) add(key string, child *node) *node {
	child.key = key
	n.children = append(n.children, child)
	if n.byKey == nil && len(n.children) > maxUnindexed {
		n.byKey = map[string]*node{}
	}
	if n.byKey != nil {
		for _, unindexed := range n.children[len(n.byKey):] {
			n.byKey[unindexed.key] = unindexed
		}
	}
	return child
}

// newline is the line ending that the file uses.
func newline(text string) string {
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, "\r") {
		return "\r\n"
	}
	return "\n"
}
