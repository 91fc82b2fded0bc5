package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// pick is a setting that counts, and where it came from.
type pick struct {
	*setting
	key      string // in full: extra_disks[1].size
	own      string // the same, as its own layer counts rows
	row      int    // -1 outside a list of tables
	rank     int    // higher is stronger; 0 is a built-in default
	layer    string
	inConfig bool // it was written in config.toml
}

// merged is what is left of a stack once stronger layers have had their way. It does not change, so VMs share it.
type merged struct {
	picks     []pick         // in the order in which they land: weakest first
	strongest map[string]int // of the written picks of each key
	entryRank int
	vars      map[string]string
	problems  Problems
}

func (st *stack) merge() *merged {
	m := &merged{entryRank: len(st.layers) - st.entry, problems: st.problems}
	written := 0
	for _, layer := range st.layers {
		written += len(layer.settings)
	}
	picks, settled := make([]pick, 0, written), make(map[string]bool, written)
	for i, layer := range st.layers {
		first := len(picks)
		if hasOtherImage(layer, picks) {
			settled["image_checksum"] = true // it belongs to the image that lost
		}
		for j := len(layer.settings) - 1; j >= 0; j-- {
			if s := &layer.settings[j]; !settled[s.key] {
				settled[s.key] = !s.field.Appends || s.blank()
				picks = append(picks, pick{
					setting: s, key: s.key, own: s.key, row: -1,
					rank: len(st.layers) - i, layer: cmp.Or(layer.name, s.at.File), inConfig: layer.inConfig,
				})
			}
		}
		m.displaceRivals(picks[first:], settled)
	}
	slices.Reverse(picks)
	m.lay(picks)
	return m
}

func hasOtherImage(layer Layer, stronger []pick) bool {
	i := find(layer.settings, "image")
	return i >= 0 && slices.ContainsFunc(stronger, func(p pick) bool { return p.key == "image" && p.text() != layer.settings[i].text() })
}

// displaceRivals lets one layer's keys hide their rivals in weaker ones, such as host and hosts.
func (m *merged) displaceRivals(layer []pick, settled map[string]bool) {
	for i, p := range layer {
		for _, rival := range p.field.rivals {
			if p.blank() {
				break
			}
			settled[rival] = true
			if slices.ContainsFunc(layer[i:], func(other pick) bool { return other.key == rival && !other.blank() }) {
				m.problems = append(m.problems, Problem{p.at, p.key, fmt.Sprintf("%s and %s are both set", rival, p.key), "keep one"})
			}
		}
	}
}

// lay takes rows apart, and puts the defaults of rows and optional tables before what was written in them.
func (m *merged) lay(picks []pick) {
	written, defaults := len(picks), 0
	for _, p := range picks {
		for _, row := range p.rows {
			written, defaults = written+1+len(row.settings), defaults+len(p.field.rows.defaults)
		}
	}
	m.picks, m.strongest = make([]pick, 0, written+defaults), make(map[string]int, written)
	off := map[string]bool{}
	for _, table := range optionalTables {
		given := func(p pick) bool { return within(p.key, table) && !p.blank() }
		if slices.ContainsFunc(picks, given) {
			off[table] = slices.ContainsFunc(picks, func(p pick) bool { return given(p) && p.key == table+".enabled" && p.off() })
			m.addDefaults(specScope().optional[table], "", -1)
		}
	}
	rows := map[string]int{}
	for _, p := range picks {
		if table, key, _ := strings.Cut(p.key, "."); off[table] && key != "enabled" {
			m.problems = append(m.problems, p.problems("")...)
			continue
		}
		m.add(p)
		for i, row := range p.rows[:min(len(p.rows), p.field.most)] {
			m.addRow(p, row, rows[p.key], i)
			rows[p.key]++
		}
		if p.field.Key == "vars" {
			if m.vars == nil {
				m.vars = map[string]string{}
			}
			m.vars[p.name()] = p.text()
		}
	}
}

func (m *merged) add(p pick) {
	m.strongest[p.key] = len(m.picks)
	m.picks = append(m.picks, p)
}

func (m *merged) addRow(list pick, row row, index, ownIndex int) {
	head := list
	head.key = rowKey(list.key, index)
	head.own = rowKey(list.key, ownIndex)
	head.row = index
	head.setting = &setting{field: list.field, key: head.key, at: row.at}
	m.add(head)
	m.addDefaults(list.field.rows.defaults, head.key, index)
	for i := range row.settings {
		cell := head
		cell.setting = &row.settings[i]
		cell.key = join(head.key, cell.setting.key)
		cell.own = join(head.own, cell.setting.key)
		m.add(cell)
	}
}

func (m *merged) addDefaults(defaults []setting, prefix string, row int) {
	for i := range defaults {
		key := join(prefix, defaults[i].key)
		m.picks = append(m.picks, pick{setting: &defaults[i], key: key, own: key, row: row})
	}
}

// given is the strongest pick of a key, or nil if it is unset or blank.
func (m *merged) given(key string) *pick {
	if i, ok := m.strongest[key]; ok && !m.picks[i].blank() {
		return &m.picks[i]
	}
	return nil
}

// usesPlace reports whether any value depends on the host or the node.
func (m *merged) usesPlace() bool {
	return slices.ContainsFunc(m.picks, func(p pick) bool {
		return slices.ContainsFunc(p.items, func(i item) bool { return i.deferred && (uses(i.text, "host") || uses(i.text, "node")) })
	})
}
