package fold

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/tree"
)

// group is the VMs whose names differ in one part only, such as web-1 and web-2, or db-ams and db-fra.
type group struct {
	prefix, suffix string
	specs          []settings
}

const digits = "0123456789"

// splitName finds the part of a name that tells copies apart: its last number, or else its last word.
func splitName(name string) (prefix, part, suffix string) {
	end := strings.LastIndexAny(name, digits) + 1
	if end > 0 && (end == len(name) || name[end] == '.' || name[end] == '-') {
		prefix = strings.TrimRight(name[:end], digits)
		return prefix, name[len(prefix):end], name[end:]
	}
	start := strings.LastIndex(name, "-") + 1
	if start == 0 {
		return name, "", ""
	}
	return name[:start], name[start:], ""
}

func (s settings) namePart() string {
	name, _ := s.get("name")
	_, part, _ := splitName(name.Text)
	return part
}

// groupByName keeps the groups in the order of their first VMs, and sorts numbered VMs by number.
func groupByName(specs []settings) []group {
	type pattern struct {
		prefix, suffix string
		numbered       bool
		hasPart        bool
	}
	var groups []group
	index := map[pattern]int{}
	for _, spec := range specs {
		name, _ := spec.get("name")
		prefix, part, suffix := splitName(name.Text)
		key := pattern{prefix, suffix, strings.Trim(part, digits) == "", part != ""}
		if _, known := index[key]; !known {
			index[key] = len(groups)
			groups = append(groups, group{prefix: prefix, suffix: suffix})
		}
		groups[index[key]].specs = append(groups[index[key]].specs, spec)
	}
	number := func(spec settings) int {
		n, _ := strconv.Atoi(spec.namePart()) // words count as 0, and so keep their order
		return n
	}
	for _, g := range groups {
		slices.SortStableFunc(g.specs, func(a, b settings) int { return cmp.Compare(number(a), number(b)) })
	}
	return groups
}

// asCount writes the group with count. That needs every value to be the same for all, or to follow {n}.
func (g group) asCount() (model.Entry, bool) {
	if slices.ContainsFunc(g.specs, func(spec settings) bool { return len(spec) != len(g.specs[0]) }) {
		return model.Entry{}, false
	}
	entry := settings{{Key: "count", Value: model.Value{Kind: model.KindNumber, Text: strconv.Itoa(len(g.specs))}}}
	for _, m := range g.specs[0] {
		values, ok := column(g.specs, m.Key)
		if !ok {
			return model.Entry{}, false
		}
		value, ok := numbered(values)
		if !ok {
			return model.Entry{}, false
		}
		entry = append(entry, model.Member{Key: m.Key, Value: value})
	}
	return model.Entry{Layer: entry.layer("[[vm]]")}, true
}

// numbered returns one value that gives each of these in turn as {n} counts from 1.
func numbered(values []model.Value) (model.Value, bool) {
	first := values[0]
	otherShape := func(value model.Value) bool {
		return len(value.Items) != len(first.Items) || len(value.Members) != len(first.Members)
	}
	switch {
	case !slices.ContainsFunc(values, func(value model.Value) bool { return !tree.Equal(value, first) }):
		return first, true
	case slices.ContainsFunc(values, otherShape):
		return first, false
	case first.Kind != model.KindList && first.Kind != model.KindTable:
		text, ok := numberedText(sliceutil.Map(values, func(value model.Value) string { return value.Text }))
		return model.Value{Text: text, At: first.At}, ok
	}
	result := model.Value{Kind: first.Kind, At: first.At}
	for i := range first.Items {
		item, ok := numbered(sliceutil.Map(values, func(list model.Value) model.Value { return list.Items[i] }))
		if !ok {
			return first, false
		}
		result.Items = append(result.Items, item)
	}
	for _, m := range first.Members {
		cell, ok := numbered(sliceutil.Map(values, func(table model.Value) model.Value {
			value, _ := tree.Get(table, m.Key)
			return value
		}))
		if !ok {
			return first, false
		}
		result.Members = append(result.Members, model.Member{Key: m.Key, Value: cell})
	}
	return result, true
}

// numberedText tries {n}, padded or not, in the place where the first two texts part.
func numberedText(texts []string) (string, bool) {
	first := texts[0]
	at := 0
	for at < len(first) && at < len(texts[1]) && first[at] == texts[1][at] {
		at++
	}
	if at == len(first) {
		return "", false
	}
	// The widest padding comes first, so that web-01 gives web-{n:02} and not web-0{n}.
	zeros := at - len(strings.TrimRight(first[:at], "0"))
	for width := min(zeros+1, 9); width >= 1; width-- {
		prefix, suffix := first[:at+1-width], first[at+1:]
		fits := true
		for i, text := range texts {
			fits = fits && text == fmt.Sprintf("%s%0*d%s", prefix, width, i+1, suffix)
		}
		switch {
		case fits && width == 1:
			return prefix + "{n}" + suffix, true
		case fits:
			return fmt.Sprintf("%s{n:%02d}%s", prefix, width, suffix), true
		}
	}
	return "", false
}

// asEach writes the group with each. Unless they are numbered, it declines where the VMs differ in more than they
// share, since a word in common does not make them copies.
func (g group) asEach() (model.Entry, bool) {
	shared, own := extractShared(withEachPlaceholders(g.specs), "name")
	var entry model.Entry
	differences := 0
	for _, spec := range own {
		part := spec.namePart()
		entry.Each = append(entry.Each, model.Variant{Name: part, Layer: spec.without("name").layer("each." + part)})
		differences += len(spec) - 1
	}
	name, _ := own[0].get("name")
	name.Text = g.prefix + "{each}" + g.suffix
	entry.Layer = shared.with("name", name).layer("[[vm]]")
	isNumbered := strings.Trim(own[0].namePart(), digits) == ""
	return entry, isNumbered || differences <= len(shared)*len(own)
}

// withEachPlaceholders writes {each} into the texts that repeat the VM's name, where that makes them all the same.
func withEachPlaceholders(specs []settings) []settings {
	for _, key := range []string{"hostname", "description"} {
		changed := sliceutil.Map(specs, func(spec settings) settings {
			value, ok := spec.get(key)
			if !ok {
				return spec
			}
			name, _ := spec.get("name")
			prefix, _, suffix := splitName(name.Text)
			value.Text = strings.ReplaceAll(value.Text, name.Text, prefix+"{each}"+suffix)
			return spec.with(key, value)
		})
		if allAgree(changed, key) {
			specs = changed
		}
	}
	return specs
}
