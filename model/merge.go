package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// mergedSetting is a setting that no stronger layer overrides, with the layer that it came from.
type mergedSetting struct {
	*setting
	key      string // in full: extra_disks[1].size
	layerKey string // the same with the row number that it has in its own layer, for messages
	row      int    // -1 outside a list of tables
	rank     int    // higher is stronger; 0 is a built-in default
	layer    string
	source   *Layer // nil for a built-in default
	inConfig bool   // it was written in config.toml
}

// merged holds the settings of a stack that are in effect. It never changes, so many VMs can share it.
type merged struct {
	settings  []mergedSetting // in the order in which they are applied: weakest first
	strongest map[string]int  // the index of each key's strongest written setting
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
	settings := make([]mergedSetting, 0, written)
	decided := make(map[string]bool, written)
	for i, layer := range st.layers {
		first := len(settings)
		if hasOtherImage(layer, settings) {
			decided["image_checksum"] = true // it belongs to the image that lost
		}
		for j := len(layer.settings) - 1; j >= 0; j-- {
			if s := &layer.settings[j]; !decided[s.key] {
				decided[s.key] = !s.field.Appends || s.blank()
				settings = append(settings, mergedSetting{
					setting: s, key: s.key, layerKey: s.key, row: -1,
					rank: len(st.layers) - i, layer: cmp.Or(layer.name, s.at.File), inConfig: layer.inConfig,
					source: &st.layers[i],
				})
			}
		}
		m.hideAlternatives(settings[first:], decided)
	}
	slices.Reverse(settings)
	m.flatten(settings)
	return m
}

// hasOtherImage reports whether a stronger layer replaces this layer's image with a different one.
func hasOtherImage(layer Layer, stronger []mergedSetting) bool {
	i := find(layer.settings, "image")
	return i >= 0 && slices.ContainsFunc(stronger, func(ms mergedSetting) bool {
		return ms.key == "image" && ms.text() != layer.settings[i].text()
	})
}

// hideAlternatives lets one layer's keys hide their alternatives in weaker layers, as host hides hosts.
func (m *merged) hideAlternatives(layer []mergedSetting, decided map[string]bool) {
	for i, ms := range layer {
		for _, alternative := range ms.field.alternatives {
			if ms.blank() {
				break
			}
			decided[alternative] = true
			isAlternative := func(other mergedSetting) bool { return other.key == alternative && !other.blank() }
			if slices.ContainsFunc(layer[i:], isAlternative) {
				cause := fmt.Sprintf("%s and %s are both set", alternative, ms.key)
				m.problems = append(m.problems, Problem{At: ms.at, Key: ms.key, Cause: cause, Fix: "keep one"})
			}
		}
	}
}

// flatten gives each cell of each row a setting of its own. It puts the defaults of rows and optional tables before
// what was written in them.
func (m *merged) flatten(settings []mergedSetting) {
	written, defaults := len(settings), 0
	for _, ms := range settings {
		for _, row := range ms.rows {
			written += 1 + len(row.settings)
			defaults += len(ms.field.rows.defaults)
		}
	}
	m.settings = make([]mergedSetting, 0, written+defaults)
	m.strongest = make(map[string]int, written)
	off := map[string]bool{}
	for _, table := range optionalTables {
		given := func(ms mergedSetting) bool { return within(ms.key, table) && !ms.blank() }
		if slices.ContainsFunc(settings, given) {
			off[table] = slices.ContainsFunc(settings,
				func(ms mergedSetting) bool { return given(ms) && ms.key == table+".enabled" && ms.off() })
			m.addDefaults(specScope().optional[table], "", -1)
		}
	}
	rows := map[string]int{}
	for _, ms := range settings {
		if table, key, _ := strings.Cut(ms.key, "."); off[table] && key != "enabled" {
			m.problems = append(m.problems, ms.problems("")...)
			continue
		}
		m.add(ms)
		for i, row := range ms.rows[:min(len(ms.rows), ms.field.maxItems)] {
			m.addRow(ms, row, rows[ms.key], i)
			rows[ms.key]++
		}
		if ms.field.Key == "vars" {
			if m.vars == nil {
				m.vars = map[string]string{}
			}
			m.vars[ms.name()] = ms.text()
		}
	}
}

func (m *merged) add(ms mergedSetting) {
	m.strongest[ms.key] = len(m.settings)
	m.settings = append(m.settings, ms)
}

func (m *merged) addRow(list mergedSetting, row row, index, ownIndex int) {
	head := list
	head.key = rowKey(list.key, index)
	head.layerKey = rowKey(list.key, ownIndex)
	head.row = index
	head.setting = &setting{field: list.field, key: head.key, at: row.at}
	m.add(head)
	m.addDefaults(list.field.rows.defaults, head.key, index)
	for i := range row.settings {
		cell := head
		cell.setting = &row.settings[i]
		cell.key = join(head.key, cell.setting.key)
		cell.layerKey = join(head.layerKey, cell.setting.key)
		m.add(cell)
	}
}

func (m *merged) addDefaults(defaults []setting, prefix string, row int) {
	for i := range defaults {
		key := join(prefix, defaults[i].key)
		m.settings = append(m.settings, mergedSetting{setting: &defaults[i], key: key, layerKey: key, row: row})
	}
}

// given returns the strongest setting of a key, or nil if the key is unset or blank.
func (m *merged) given(key string) *mergedSetting {
	if i, ok := m.strongest[key]; ok && !m.settings[i].blank() {
		return &m.settings[i]
	}
	return nil
}

// usesLocation reports whether any value depends on the host or the node.
func (m *merged) usesLocation() bool {
	return slices.ContainsFunc(m.settings, func(ms mergedSetting) bool {
		return slices.ContainsFunc(ms.items,
			func(i item) bool { return i.deferred && (uses(i.text, "host") || uses(i.text, "node")) })
	})
}
