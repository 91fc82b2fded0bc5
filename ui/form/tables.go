package form

import (
	"fmt"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/tree"
)

// tableColumns is how many of a row's keys are edited in the table itself. The rest are on the row's page.
const tableColumns = 3

func rowKey(list string, row int) string { return fmt.Sprintf("%s[%d]", list, row) }

// rowOf is the row that a key lies in, or "".
func rowOf(key string) string {
	if end := strings.IndexByte(key, ']'); end >= 0 {
		return key[:end+1]
	}
	if within(key, keyDisk) {
		return keyDisk
	}
	return ""
}

// rowTitle heads a row's own page: "Extra disks, row 2".
func rowTitle(row string) string {
	list, index, _ := strings.Cut(strings.TrimSuffix(row, "]"), "[")
	number, err := strconv.Atoi(index)
	if err != nil {
		return "Primary disk"
	}
	field, _ := model.Lookup(list)
	return fmt.Sprintf("%s, row %d", field.Label, number+1)
}

func listOf(key string) string {
	list, _, _ := strings.Cut(key, "[")
	return list
}

func keysOfRow(row string) []string {
	var keys []string
	for _, field := range fields() {
		if within(field.Key, row) {
			keys = append(keys, field.Key)
		}
		if field.Key == listOf(row) {
			for _, column := range field.Fields {
				keys = append(keys, row+"."+column.Key)
			}
		}
	}
	return keys
}

func heading(field model.Field) line {
	l := line{tabular: true}
	for _, column := range field.Fields[:min(tableColumns, len(field.Fields))] {
		l.columns = append(l.columns, column.Label)
	}
	return l
}

func tableLine(title string, keys ...string) line {
	l := line{title: title, tabular: true}
	for _, key := range keys {
		if key == "" {
			l.cells = append(l.cells, cell{kind: blankCell})
		} else {
			l.cells = append(l.cells, cellOf(valueCell, key))
		}
	}
	return l
}

func rowLine(title, row string) line {
	keys := keysOfRow(row)
	l := tableLine(title, keys[:min(tableColumns, len(keys))]...)
	l.cells = append(l.cells, cellOf(moreCell, row))
	return l
}

func (s *Screen) table(field model.Field) []line {
	lines := []line{{}, {title: field.Label}}
	for i := range s.rows(field.Key) {
		if i == 0 {
			lines = append(lines, heading(field))
		}
		lines = append(lines, rowLine(fmt.Sprint(i+1), rowKey(field.Key, i)))
	}
	return append(lines, line{cells: []cell{{addCell, field.Key, field}}}, line{})
}

// diskTable has every drive that takes a slot.
func (s *Screen) diskTable(field model.Field) []line {
	vm := s.draft.vm
	at := func(slot model.Slot, l line) line {
		l.slot = &slot
		return l
	}
	lines := []line{at(model.Slot{}, heading(field)), at(vm.Disk.Slot, rowLine("Primary", keyDisk))}
	for i := range s.rows(keyDisks) {
		var slot model.Slot
		if i < len(vm.ExtraDisks) {
			slot = vm.ExtraDisks[i].Slot
		}
		lines = append(lines, at(slot, rowLine(fmt.Sprint("Extra ", i+1), rowKey(keyDisks, i))))
	}
	var cdrom model.Slot
	if vm.CDROM != nil {
		cdrom = vm.CDROM.Slot
	}
	lines = append(lines, at(cdrom, tableLine("CD-ROM", "", "cdrom.file", "cdrom.interface")))
	if s.shows("cloud_init.storage") || s.shows("cloud_init.interface") {
		seed := tableLine("Cloud-init", "", "cloud_init.storage", "cloud_init.interface")
		lines = append(lines, at(vm.CloudInit.Slot, seed))
	}
	return append(lines, line{title: "+ Add a disk", cells: []cell{{addCell, keyDisks, field}}}, line{})
}

// rowsLayer is the layer whose rows a table shows: the entry, or if that sets none, the layer that it inherits
// them from.
func (s *Screen) rowsLayer(list string) (layer model.Layer, inherited bool) {
	field, _ := model.Lookup(list)
	own := s.doc.layer()
	_, setsList := own.Text(list)
	if setsList || own.Rows(list) > 0 || field.Appends {
		return own, false
	}
	origin := s.draft.vm.OriginLayer(list)
	if origin.Kind() == model.VariantLayer || origin.Rows(list) == 0 {
		return own, false
	}
	return origin, true
}

func (s *Screen) rows(list string) int {
	layer, _ := s.rowsLayer(list)
	return layer.Rows(list)
}

// copyInheritedRows copies an inherited table into the entry before one of its keys changes, because a list
// replaces all of a weaker one.
func (s *Screen) copyInheritedRows(key string) {
	if list := listOf(key); list != key {
		s.doc.fleet = s.doc.with(s.layerWithRows(list))
	}
}

// layerWithRows is the entry's layer with the rows that a table shows.
func (s *Screen) layerWithRows(list string) model.Layer {
	from, inherited := s.rowsLayer(list)
	if !inherited {
		return s.doc.layer()
	}
	layer, _ := model.NewLayer("", withValueOf(s.doc.layer().Table(), from.Table(), list)) // Problems stay in the layer.
	return layer
}

// withValueOf copies a key, which may be a path such as firewall.rules, from one table into another.
func withValueOf(to, from model.Value, key string) model.Value {
	name, rest, isPath := strings.Cut(key, ".")
	value, _ := tree.Get(from, name)
	if isPath {
		inner, _ := tree.Get(to, name)
		value = withValueOf(inner, value, rest)
	}
	return tree.With(to, name, value)
}

func (s *Screen) addRow(list string) tea.Cmd {
	row := rowKey(list, s.rows(list))
	if _, fits := model.Lookup(row); !fits {
		return s.env.Warn("A VM takes no more of these")
	}
	s.doc.change(s.layerWithRows(list).WithRow(list))
	cmd := s.refresh()
	s.goTo(keysOfRow(row)[0])
	return cmd
}

func (s *Screen) removeRow(row string) tea.Cmd {
	list := listOf(row)
	s.doc.change(s.layerWithRows(list).Without(row))
	s.doc.forget(list)
	s.evaluate()
	// With its last row gone, the weaker list would show through.
	if _, inherited := s.rowsLayer(list); inherited {
		s.doc.set(list, emptyList, true)
	}
	if s.pageID.row != "" {
		s.showPage(pageID{section: s.pageID.section})
	}
	return tea.Batch(s.reread(), s.env.Flash("Removed "+row+"; ctrl+z brings it back"))
}

// removable is the row that the focus is in, if it can be removed.
func (s *Screen) removable() string {
	if row := rowOf(s.cell().key); row != keyDisk {
		return row
	}
	return ""
}
