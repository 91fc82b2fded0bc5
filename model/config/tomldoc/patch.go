package tomldoc

import (
	"cmp"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/tree"
)

// edit replaces a span of the text. Of insertions at one place, the highest rank goes first.
type edit struct {
	span
	text string
	rank int
}

// A key must come before any header that is inserted at the same place; headers rank by their depth.
const keyRank = maxDepth + 1

type patcher struct {
	*Document
	layout Layout
	edits  []edit
}

// Patch gives the text with what differs between before and after rewritten, and all else as it was.
// before is what the caller read from the document, in the spelling of after: so a key that the
// file spells another way, or that the caller does not carry, is touched only if it changes.
func (d *Document) Patch(before, after model.Value, layout Layout) []byte {
	p := &patcher{Document: d, layout: layout}
	p.table(d.root, nil, nil, before, after)
	slices.SortStableFunc(p.edits, func(a, b edit) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end), cmp.Compare(b.rank, a.rank))
	})
	var out strings.Builder
	pos, ending := 0, newline(d.text)
	for _, e := range p.edits {
		out.WriteString(d.text[pos:max(pos, e.start)])
		if out.Len() == 0 {
			e.text = strings.TrimPrefix(e.text, "\n")
		}
		out.WriteString(strings.ReplaceAll(e.text, "\n", ending))
		pos = max(pos, e.end)
	}
	return []byte(d.mark + out.String() + d.text[pos:])
}

// change edits a node where it stands. It is false, with nothing edited, if the node must be written anew.
func (p *patcher) change(n *node, path, prefix []string, before, after model.Value) bool {
	switch {
	case tree.Equal(before, after):
	case n.form == formInline:
		p.inline(n, before, after)
	case n.form == formSections && isTables(after):
		p.sections(n, path, before, after)
	case n.form == formSection && after.Kind == model.KindTable:
		p.table(n, path, nil, before, after)
	case n.kind == model.KindTable && len(after.Members) > 0:
		p.table(n, path, prefix, before, after)
	default:
		return false
	}
	return true
}

// baseline returns before if it has the same keys or items as the node. Otherwise it returns the node's own value.
func (p *patcher) baseline(n *node, before model.Value) model.Value {
	foreign := func(member model.Member) bool { return n.child(member.Key) == nil }
	if n.kind != before.Kind || slices.ContainsFunc(before.Members, foreign) ||
		n.kind == model.KindList && len(n.children) != len(before.Items) {
		return p.valueOf(n)
	}
	return before
}

// table edits a table that is not inline. prefix is its own dotted key, if it is written with one.
func (p *patcher) table(n *node, path, prefix []string, before, after model.Value) {
	if n.form != formDotted {
		prefix = nil
	}
	old := tree.ByKey(p.baseline(n, before))
	wanted := tree.ByKey(after)
	for key := range old {
		if _, kept := wanted[key]; !kept {
			p.remove(n.child(key))
		}
	}
	var added []model.Member
	for _, member := range after.Members {
		if child := n.child(member.Key); child != nil {
			was, known := old[member.Key]
			if !known {
				was = p.valueOf(child)
			}
			if p.change(child, appendKey(path, member.Key), appendKey(prefix, member.Key), was, member.Value) {
				continue
			}
			p.remove(child)
		}
		added = append(added, member)
	}
	keys, sections := p.layout.body(path, prefix, added)
	end := len(p.text)
	if n.form == formDotted { // a header must not come between the keys of the section around it
		end = p.endOfComments(max(endOffset(n), n.section.tail))
	} else if n != p.root {
		end = p.endOfComments(endOffset(n))
	}
	switch {
	case keys == "":
	case n.form == formImplied:
		p.insert(end, "\n["+joinKeys(path)+"]\n"+keys, len(path))
	case n == p.root && n.tail == 0 && len(n.children) > 0:
		first := p.startOfComments(firstLine(n.children[0]))
		p.insert(first, keys+"\n", keyRank)
	case n == p.root && n.tail == 0:
		p.insert(end, keys, keyRank)
	default:
		p.insert(n.tail, indent(keys, p.indentBefore(n)), keyRank)
	}
	p.insert(end, sections, len(path))
}

// sections edits a list of [[tables]].
func (p *patcher) sections(n *node, path []string, before, after model.Value) {
	before = p.baseline(n, before)
	at := p.startOfComments(firstLine(n))
	first := true
	for _, pair := range align(before.Items, after.Items) {
		if pair.old < 0 {
			text := p.layout.item(path, after.Items[pair.new])
			if first {
				text = text[1:] + "\n"
			}
			p.insert(at, text, 0)
			continue
		}
		item := n.children[pair.old]
		if pair.new < 0 {
			p.remove(item)
			continue
		}
		p.change(item, path, nil, before.Items[pair.old], after.Items[pair.new])
		at = p.endOfComments(endOffset(item))
		first = false
	}
}

func (p *patcher) inline(n *node, before, after model.Value) {
	if tree.Equal(before, after) {
		return
	}
	sameKey := len(before.Members) == 1 && len(after.Members) == 1 && before.Members[0].Key == after.Members[0].Key
	switch {
	case sameKey && n.kind != model.KindTable && n.kind != model.KindList: // a short form, such as cpu = 4
		p.inline(n, before.Members[0].Value, after.Members[0].Value)
	case n.kind == model.KindTable && p.hasSameKeys(n, after):
		old := tree.ByKey(p.baseline(n, before))
		for _, member := range after.Members {
			p.inline(n.child(member.Key), old[member.Key], member.Value)
		}
	case n.kind == model.KindList && len(after.Items) > 0 && p.hasOneItemPerLine(n):
		p.itemLines(n, p.baseline(n, before), after)
	case n.kind == model.KindList && after.Kind == model.KindList && len(after.Items) == len(n.children):
		for i, was := range p.baseline(n, before).Items {
			p.inline(n.children[i], was, after.Items[i])
		}
	default:
		p.edits = append(p.edits, edit{span: n.value, text: encodeValue(after, n.lines.end > 0)})
	}
}

// hasSameKeys reports whether an inline table has exactly the keys of a value, so that each can be edited in place.
func (p *patcher) hasSameKeys(n *node, table model.Value) bool {
	return table.Kind == model.KindTable && len(n.children) == len(table.Members) &&
		!slices.ContainsFunc(table.Members, func(member model.Member) bool {
			child := n.child(member.Key)
			return child == nil || child.form == formDotted && !p.hasSameKeys(child, member.Value)
		})
}

// itemLines edits a list that has a line for each item, which keeps the comments on those that stay.
func (p *patcher) itemLines(n *node, before, after model.Value) {
	at := lineEnd(p.text, n.value.start)
	margin := p.text[lineStart(p.text, n.children[0].value.start):n.children[0].value.start]
	pairs := align(before.Items, after.Items)
	for i, pair := range pairs {
		if pair.old < 0 {
			p.insert(at, margin+encodeValue(after.Items[pair.new], false)+",\n", keyRank)
			continue
		}
		item := n.children[pair.old]
		at = lineEnd(p.text, item.value.end)
		if pair.new < 0 {
			p.edits = append(p.edits, edit{span: span{lineStart(p.text, item.value.start), at}})
			continue
		}
		p.inline(item, before.Items[pair.old], after.Items[pair.new])
		if i < len(pairs)-1 && !strings.HasPrefix(strings.TrimSpace(p.text[item.value.end:at]), ",") {
			p.insert(item.value.end, ",", keyRank)
		}
	}
}

// remove deletes a node's lines, and with a header the comment above it and the gap before that.
func (p *patcher) remove(n *node) {
	switch n.form {
	case formInline:
		p.edits = append(p.edits, edit{span: n.lines})
		return
	case formSection:
		p.edits = append(p.edits, edit{span: span{p.startOfBlankLines(p.startOfComments(n.lines.start)), n.lines.end}})
	}
	for _, child := range n.children {
		p.remove(child)
	}
}

func (p *patcher) insert(at int, text string, rank int) {
	if text != "" {
		p.edits = append(p.edits, edit{span: span{at, at}, text: text, rank: rank})
	}
}
