package tomldoc

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"pvefleet/model"
	"pvefleet/model/textutil"
)

// Past this many faults, the file is probably not TOML at all.
const maxSyntaxProblems = 20

// scanner builds the tree. Its messages never repeat a value, since any value may be a secret.
type scanner struct {
	text     string
	pos      int
	line     int
	values   int
	open     int    // brackets and multi-line strings that the scanner is inside
	key      string // for messages
	at       model.Position
	problems model.Problems
	stopped  bool
	enough   int // keys and list items after which to stop without a fault
	cutAt    int // the line on which that happened
}

// nesting is how deep in the tree a node lies.
type nesting struct{ depth, path int }

// WholeFile is the number of values for a Parse that reads to the end.
const WholeFile = math.MaxInt

// Parse reads a file's bytes, up to a number of keys and list items. If the file has more, CutAt says so, and the
// document must not be patched. Every position in the result is at, with its line.
func Parse(data []byte, at model.Position, values int) (*Document, model.Problems) {
	if len(data) > MaxBytes {
		return nil, model.Problems{{
			At: at, Cause: "the file is larger than the limit of 8 MiB",
			Fix: "split it, or move long texts into files of their own",
		}}
	}
	text, marked := strings.CutPrefix(string(data), textutil.ByteOrderMark)
	if !strings.HasSuffix(text, "\n") && text != "" {
		text += newline(text)
	}
	s := &scanner{text: text, line: 1, at: at, enough: values}
	document := &Document{text: text, at: at, root: &node{kind: model.KindTable, form: formSection, line: 1}}
	if marked {
		document.mark = textutil.ByteOrderMark
	}
	if s.checkEncoding() {
		s.statements(document.root)
	}
	if len(s.problems) > 0 {
		return nil, s.problems
	}
	document.cutAt = s.cutAt
	return document, nil
}

func (s *scanner) checkEncoding() bool {
	for i, r := range s.text {
		switch {
		case r == 0 || r == utf8.RuneError && !strings.HasPrefix(s.text[i:], "\uFFFD"):
			s.advanceTo(i)
			return s.fail("the file is not UTF-8 text (UTF-16 or a Windows code page, perhaps)", "save it as UTF-8")
		case r == '\r' && s.text[i+1] != '\n':
			s.advanceTo(i)
			return s.fail("a line ends in a carriage return alone", "save the file with LF or CRLF line endings")
		}
	}
	return true
}

// statements reads the whole file. It goes on after a fault for as long as the next line is surely a statement.
func (s *scanner) statements(root *node) {
	section, within := root, nesting{}
	for s.skipBlank(); s.pos < len(s.text) && !s.stopped; s.skipBlank() {
		start, line := lineStart(s.text, s.pos), s.line
		s.key, s.open = "", 0
		var read bool
		if s.text[s.pos] == '[' {
			section, within, read = s.header(root)
			read = read && s.endOfLine()
			if read {
				section.lines = span{start, s.pos}
				section.tail = s.pos
			}
		} else if nodes, ok := s.pair(section, within); ok && s.endOfLine() {
			read = true
			for _, n := range nodes {
				n.tail, n.section = s.pos, section
			}
			nodes[len(nodes)-1].lines = span{start, s.pos}
			section.lines.end, section.tail = s.pos, s.pos
		}
		if !read {
			next := lineEnd(s.text, s.pos)
			if s.line != line || s.open > 0 && !balanced(s.text[start:next]) {
				return
			}
			s.advanceTo(next)
		}
	}
}

func balanced(line string) bool {
	return strings.Count(line, "[") == strings.Count(line, "]") && strings.Count(line, "{") == strings.Count(line, "}") &&
		!strings.Contains(line, `"""`) && !strings.Contains(line, "'''")
}

// header reads [a.b] or [[a.b]]. After an error it returns a table outside the tree, so that the keys below it are
// still checked.
func (s *scanner) header(root *node) (*node, nesting, bool) {
	newTable := &node{kind: model.KindTable, form: formSection, line: s.line}
	closing := "]"
	s.pos++
	if s.take("[") {
		closing = "]]"
	}
	keys, within, ok := s.keys(nesting{})
	if !ok {
		return newTable, within, false
	}
	if !s.take(closing) {
		return newTable, within,
			s.unexpected("the table's name is not closed by "+closing, "close it; a name with spaces or symbols goes in quotes")
	}
	s.key = joinKeys(keys)
	table := root
	for _, key := range keys[:len(keys)-1] {
		next := table.child(key)
		switch {
		case next == nil:
			table = table.add(key, &node{kind: model.KindTable, form: formImplied, line: s.line})
		case next.form == formSections:
			table = next.children[len(next.children)-1]
		case next.form == formInline:
			return newTable, within, s.failRepeated(next)
		default:
			table = next
		}
	}
	key := keys[len(keys)-1]
	known := table.child(key)
	switch {
	case known == nil && closing == "]":
		table.add(key, newTable)
	case known == nil:
		table.add(key, &node{kind: model.KindList, form: formSections, line: s.line, children: []*node{newTable}})
	case known.form == formSections && closing == "]]":
		known.children = append(known.children, newTable)
	case known.form == formImplied && closing == "]":
		known.form, known.line = formSection, s.line
		return known, within, true
	case key == "vm" && table == root && known.form != formInline:
		return newTable, within,
			s.fail(fmt.Sprintf("also written on line %d, and not both times as [[vm]]", known.line),
				"start each VM with [[vm]], in double brackets")
	default:
		return newTable, within, s.failRepeated(known)
	}
	return newTable, within, true
}

// pair reads "a.b = value" into a table. It gives the node of each part of the key.
func (s *scanner) pair(table *node, within nesting) (nodes []*node, ok bool) {
	line := s.line
	keys, within, ok := s.keys(within)
	if !ok {
		return nil, false
	}
	if s.take(":") {
		return nil, s.fail(`a key is followed by ":"`, "this file is TOML: write key = value")
	}
	if !s.take("=") {
		return nil, s.unexpected(`a key is not followed by "="`, "write key = value, or start a comment with #")
	}
	s.skipSpace()
	if strings.ContainsRune("=\r\n#", rune(s.text[s.pos])) { // the "key" may be the start of a pasted secret
		return nil, s.fail(`a value is missing after "="`, "write one on the same line, or remove the line")
	}
	outer := s.key
	s.key = strings.TrimPrefix(outer+"."+joinKeys(keys), ".")
	value, ok := s.value(within)
	if !ok && s.cutAt == 0 {
		return nil, false
	}
	for i, key := range keys {
		next := table.child(key)
		last := i == len(keys)-1
		switch {
		case next == nil && last:
			next = table.add(key, value)
		case next == nil:
			next = table.add(key, &node{kind: model.KindTable, form: formDotted, line: line})
		case !last && next.form == formDotted:
		case s.stopped:
			return nil, false
		default:
			s.failRepeated(next)
			s.problems[len(s.problems)-1].At.Line = line
			next = &node{}
		}
		nodes, table = append(nodes, next), next
	}
	if outer != "" {
		s.key = outer
	}
	return nodes, !s.stopped
}

func (s *scanner) failRepeated(first *node) bool {
	return s.fail(fmt.Sprintf("%s is already set on line %d", joinKeys([]string{first.key}), first.line),
		"keep one of the two, or merge them")
}

// keys reads a dotted key.
func (s *scanner) keys(within nesting) ([]string, nesting, bool) {
	var keys []string
	for {
		s.skipSpace()
		start := s.pos
		for isBare(s.text[s.pos]) {
			s.pos++
		}
		key, ok := s.text[start:s.pos], true
		if key == "" && !isQuote(s.text[s.pos]) {
			return nil, within, s.unexpected("a key is expected here", "write key = value or [table], or start a comment with #")
		}
		if key == "" && startsMultiline(s.text[s.pos:]) {
			return nil, within, s.fail("a key cannot be in triple quotes", `write key = value, or "key" = value`)
		}
		if key == "" {
			key, ok = s.quoted()
		}
		within = nesting{within.depth + 1, within.path + len(key) + 1}
		if !ok || !s.withinLimits(within) {
			return nil, within, false
		}
		keys = append(keys, key)
		s.skipSpace()
		if !s.take(".") {
			return keys, within, true
		}
	}
}

func (s *scanner) withinLimits(within nesting) bool {
	s.values++
	switch {
	case within.depth > maxDepth:
		s.fail(fmt.Sprintf("nested deeper than the limit of %d levels", maxDepth), "flatten it")
	case within.path > maxPath:
		s.fail(fmt.Sprintf("a key, with the tables around it, is longer than the limit of %d bytes", maxPath), "shorten it")
	case s.values > maxValues:
		s.fail("the file has more than the limit of 1,000,000 keys and list items", "split it")
	case s.values > s.enough:
		s.cutAt = s.line
	default:
		return true
	}
	s.stopped = true
	return false
}

// fail records a problem on the current line. It always returns false, for the caller to pass on.
func (s *scanner) fail(cause, fix string) bool {
	at := s.at
	at.Line = s.line
	if !s.stopped {
		s.problems = append(s.problems, model.Problem{At: at, Key: textutil.Printable(s.key), Cause: cause, Fix: fix})
	}
	s.stopped = s.stopped || len(s.problems) == maxSyntaxProblems
	return false
}
