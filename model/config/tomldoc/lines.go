package tomldoc

import (
	"strings"

	"pvefleet/model"
	"pvefleet/model/tree"
)

// endOffset is the offset at which the last line of a node and its children ends.
func endOffset(n *node) int {
	end := n.lines.end
	if n.form != formInline {
		for _, child := range n.children {
			end = max(end, endOffset(child))
		}
	}
	return end
}

// firstLine is the start of the line that first names a node.
func firstLine(n *node) int {
	if n.lines.end == 0 {
		return firstLine(n.children[0])
	}
	start := n.lines.start
	if n.form == formSection && len(n.children) > 0 { // [a.b] may come before [a]
		start = min(start, firstLine(n.children[0]))
	}
	return start
}

func (d *Document) lineBefore(pos int) (start int, text string) {
	start = lineStart(d.text, pos-1)
	return start, strings.TrimSpace(d.text[start:pos])
}

// startOfComments moves from a header up over the comment that introduces it: one that a blank line
// sets apart from what comes before. The comment that opens the file is the file's own.
func (d *Document) startOfComments(header int) int {
	for pos := header; pos > 0; {
		start, text := d.lineBefore(pos)
		if text == "" {
			return pos
		}
		if text[0] != '#' || strings.Contains(text, `"""`) || strings.Contains(text, "'''") {
			break // a line of a multi-line string can look like a comment
		}
		pos = start
	}
	return header
}

// startOfBlankLines moves up over blank lines.
func (d *Document) startOfBlankLines(pos int) int {
	for pos > 0 {
		start, text := d.lineBefore(pos)
		if text != "" {
			break
		}
		pos = start
	}
	return pos
}

// endOfComments moves from a table's last key down over the comments that close it, such as a key
// that was commented out, unless they lead straight into the next line.
func (d *Document) endOfComments(end int) int {
	pos := end
	for line := range strings.Lines(d.text[end:]) {
		text := strings.TrimSpace(line)
		if text == "" {
			break
		}
		if text[0] != '#' {
			return end
		}
		pos += len(line)
	}
	return pos
}

// indentBefore is the margin of a table's first key.
func (d *Document) indentBefore(table *node) string {
	for _, child := range table.children {
		if child.form == formInline || child.form == formDotted {
			line := d.text[firstLine(child):]
			return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		}
	}
	return ""
}

// indent gives keys a margin, unless one of them has text of several lines, which that would change.
func indent(keys, margin string) string {
	if strings.Contains(keys, "\"\"\"\n") || strings.Contains(keys, "'''\n") {
		return margin + keys
	}
	return margin + strings.ReplaceAll(strings.TrimSuffix(keys, "\n"), "\n", "\n"+margin) + "\n"
}

// hasOneItemPerLine reports whether each item of a list has its lines, and its comma, to itself.
func (d *Document) hasOneItemPerLine(list *node) bool {
	for i, item := range list.children {
		if strings.TrimSpace(d.text[lineStart(d.text, item.value.start):item.value.start]) != "" {
			return false
		}
		rest, comma := strings.CutPrefix(strings.TrimSpace(d.text[item.value.end:lineEnd(d.text, item.value.end)]), ",")
		rest = strings.TrimSpace(rest)
		if rest != "" && rest[0] != '#' {
			return false
		}
		if !comma && (i < len(list.children)-1 || strings.Contains(d.text[item.value.end:list.value.end], "\n,")) {
			return false
		}
	}
	return len(list.children) > 0
}

// pair joins an item of the old list to one of the new. A side that has none is -1.
type pair struct{ old, new int }

// align matches two lists in order: items with the same name or content, and between those by position.
func align(old, new []model.Value) []pair {
	places := map[string][]int{}
	for i, item := range old {
		id := itemKey(item)
		places[id] = append(places[id], i)
	}
	var pairs []pair
	next := pair{}
	fillTo := func(end pair) {
		for ; next.old < end.old && next.new < end.new; next = (pair{next.old + 1, next.new + 1}) {
			pairs = append(pairs, next)
		}
		for ; next.old < end.old; next.old++ {
			pairs = append(pairs, pair{next.old, -1})
		}
		for ; next.new < end.new; next.new++ {
			pairs = append(pairs, pair{-1, next.new})
		}
	}
	for j, item := range new {
		id := itemKey(item)
		for len(places[id]) > 0 && places[id][0] < next.old {
			places[id] = places[id][1:]
		}
		if len(places[id]) > 0 {
			i := places[id][0]
			fillTo(pair{i, j})
			fillTo(pair{i + 1, j + 1})
		}
	}
	fillTo(pair{len(old), len(new)})
	return pairs
}

func itemKey(item model.Value) string {
	if name, ok := tree.ByKey(item)["name"]; ok {
		return name.Text
	}
	return encodeValue(item, false)
}
