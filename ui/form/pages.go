package form

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
)

const firstPage = "Basics"

var basicKeys = []string{keyName, keyHosts, "count", "image", "cpu.cores", "memory.size", "disk.size", "disk.storage",
	"network.ipv4", "network.gateway4", "cloud_init.user", model.SSHKeysKey, model.PasswordKey}

// basicGroups head the first page's fields where the window is tall enough.
var basicGroups = map[string]string{
	keyName:           "What and where",
	"image":           "Machine",
	"network.ipv4":    "Network",
	"cloud_init.user": "Login",
}

var fields = sync.OnceValue(model.Fields)

var sections = sync.OnceValue(func() []string {
	names := []string{firstPage}
	for _, field := range fields() {
		names = append(names, field.Section)
	}
	return slices.Compact(names)
})

// pageID names a page: a section, or within it all the keys of one row of a table.
type pageID struct {
	section int
	row     string // such as extra_disks[1], or disk
}

type cellKind int

const (
	valueCell cellKind = iota
	blankCell          // a column that this row does not have
	addCell            // adds to a table or a map
	moreCell           // opens a row's page
)

// cell is something that can have the focus.
type cell struct {
	kind  cellKind
	key   string
	field model.Field
}

func cellOf(kind cellKind, key string) cell {
	field, _ := model.Lookup(key)
	return cell{kind, key, field}
}

// line is a field, a row of a table, a button, or without cells a heading or a gap.
type line struct {
	title   string
	cells   []cell
	columns []string // a table's heading
	tabular bool
	slot    *model.Slot // in the disk table
}

func fieldLine(key string) line {
	c := cellOf(valueCell, key)
	return line{title: c.field.Label, cells: []cell{c}}
}

// linesOf lays out a page.
func (s *Screen) linesOf(at pageID) []line {
	var lines []line
	switch {
	case at.row != "":
		lines = []line{{title: rowTitle(at.row)}}
		for _, key := range keysOfRow(at.row) {
			lines = append(lines, fieldLine(key))
		}
	case at.section == 0:
		for _, key := range s.firstPageKeys() {
			if s.shows(key) {
				lines = append(lines, fieldLine(key))
			}
			if key == "image" && s.draft.vm.Image.IsEmptyDisk() && !slices.Contains(s.firstPageKeys(), "cdrom.file") {
				lines = append(lines, fieldLine("cdrom.file"))
			}
		}
	default:
		for _, field := range s.fieldsOfSection(sections()[at.section]) {
			lines = append(lines, s.linesOfField(field)...)
		}
	}
	return trimGaps(lines)
}

// fieldsOfSection returns the fields that apply to the VM. If none does, it returns them all, because a page needs a
// field for the focus.
func (s *Screen) fieldsOfSection(name string) []model.Field {
	all := sliceutil.Filter(fields(), func(field model.Field) bool { return field.Section == name })
	shown := sliceutil.Filter(all, func(field model.Field) bool { return s.shows(field.Key) })
	if len(shown) == 0 {
		return all
	}
	return shown
}

// shows hides a key that cannot apply to the VM. One that has a value stays, so that its error can be mended.
func (s *Screen) shows(key string) bool {
	return s.draft.vm.Applies(key) || s.doc.text(key) != "" || s.draft.vm.Written(key) || s.doc.layer().Rows(key) > 0
}

func (s *Screen) linesOfField(field model.Field) []line {
	switch {
	case field.Key == keyDisks:
		return s.diskTable(field)
	case within(field.Key, keyDisk), field.Key == "cdrom.file", field.Key == "cdrom.interface":
		return nil // in the disk table
	case field.Type == model.TypeTables:
		return s.table(field)
	case field.Type == model.TypeMap:
		return s.entries(field)
	}
	return []line{fieldLine(field.Key)}
}

// entries are a map's own and inherited names, each a field.
func (s *Screen) entries(field model.Field) []line {
	for _, key := range slices.Sorted(maps.Keys(s.draft.values)) {
		if within(key, field.Key) {
			s.doc.addMapEntry(key)
		}
	}
	lines := []line{{}, {title: field.Label}}
	for _, key := range s.doc.names {
		if name, inMap := strings.CutPrefix(key, field.Key+"."); inMap {
			lines = append(lines, line{title: name, cells: []cell{{valueCell, key, field}}})
		}
	}
	return append(lines, line{cells: []cell{{addCell, field.Key, field}}}, line{})
}

// trimGaps leaves no gap at either end of a page, nor two in a row.
func trimGaps(lines []line) []line {
	var tidy []line
	for i, l := range lines {
		if !l.gap() || len(tidy) > 0 && i+1 < len(lines) && !lines[i+1].gap() {
			tidy = append(tidy, l)
		}
	}
	return tidy
}

func (l line) gap() bool { return l.title == "" && l.cells == nil && l.columns == nil }

// sectionOf is the section that declares a key.
func sectionOf(key string) int {
	field, _ := model.Lookup(fieldOf(key))
	return max(slices.Index(sections(), field.Section), 0)
}
