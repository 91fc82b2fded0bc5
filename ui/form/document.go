package form

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/tree"
)

// The keys that the form treats in a way of their own.
const (
	keyName   = "name"
	keyHosts  = "hosts"
	keyHost   = "host"
	keyPreset = "preset"
	keyImage  = "image"
	keyUser   = "cloud_init.user"
	keyDisk   = "disk"
	keyDisks  = "extra_disks"
)

const (
	emptyList = "[]"
	formName  = "the form"
	maxUndo   = 200
)

// document is what the form edits: one entry of a fleet, the rest of which is carried along untouched.
type document struct {
	fleet  *model.Fleet // replaced on every change, so that background work may keep one
	entry  int
	onDisk []byte // the fleet file as it was read
	preset string // the preset that was opened or saved

	invalidText map[string]string // as typed, because the layer drops invalid text that might be a secret
	names       []string          // entries of maps, which stay in view while they have no value
	autofilled  map[string]string // values that were filled in for the user, and why
	pinned      []string          // keys that join the first page, so that nothing is filled in out of sight
	notCopied   []string          // keys that the VM that is being copied has, and that could not be read from it
	typed       map[string]bool   // keys whose values the user has typed
	history     []model.Layer

	replacesKeys bool // the user chose that the SSH keys replace those of the VM that is edited

	version    int // counts the changes
	saved      int // the version that is on disk
	reviewed   int // the version that went to the review
	runsBefore int // how many runs there had been by then
}

func newDocument(layer model.Layer) *document {
	return openDocument(&model.Fleet{Entries: []model.Entry{{Layer: layer}}}, 0, nil)
}

// openDocument edits an entry of a fleet; one past the last is a new one.
func openDocument(fleet *model.Fleet, entry int, onDisk []byte) *document {
	d := &document{
		fleet:       fleet,
		entry:       entry,
		onDisk:      onDisk,
		invalidText: map[string]string{},
		autofilled:  map[string]string{},
		typed:       map[string]bool{},
	}
	if entry == len(fleet.Entries) {
		longer := *fleet
		longer.Entries = append(slices.Clip(fleet.Entries), model.Entry{})
		d.fleet = &longer
	}
	return d
}

// formPosition is the position of what is typed. Its paths are relative to the fleet file, if there is one.
func formPosition(fleetPath string) model.Position {
	return model.Position{File: formName, Dir: filepath.Dir(fleetPath)}
}

func (d *document) layer() model.Layer { return d.fleet.Entries[d.entry].Layer }
func (d *document) unsaved() bool      { return d.version != d.saved }

// with is the fleet with another layer in the entry.
func (d *document) with(layer model.Layer) *model.Fleet {
	fleet := *d.fleet
	fleet.Entries = slices.Clone(fleet.Entries)
	fleet.Entries[d.entry].Layer = layer
	return &fleet
}

// text is the entry's own value of a key. The hosts field also shows a file's `host`.
func (d *document) text(key string) string {
	if text, typed := d.invalidText[key]; typed {
		return text
	}
	text, set := d.layer().Text(key)
	if !set && key == keyHosts {
		return d.text(keyHost)
	}
	return text
}

// itemsOf gives the items of a list that is not in a row.
func itemsOf(layer model.Layer, key string) []string {
	list := layer.Table()
	for part := range strings.SplitSeq(key, ".") {
		list, _ = tree.Get(list, part)
	}
	items := []string{}
	for _, item := range list.Items {
		items = append(items, item.Text)
	}
	return items
}

// extended is a field's text with more lines after it. Items of a list that have several lines stay whole.
func (d *document) extended(c cell, lines string) string {
	if c.field.Type != model.TypeList {
		if old := d.text(c.key); old != "" {
			return strings.TrimSuffix(old, "\n") + "\n" + lines
		}
		return lines
	}
	added, _ := model.Layer{}.With(c.key, lines, model.Position{})
	text, _ := json.Marshal(append(itemsOf(d.layer(), c.key), itemsOf(added, c.key)...)) // strings always encode
	return string(text)
}

// without is the layer with a key unset, in both its spellings.
func (d *document) without(key string) model.Layer {
	if key == keyHosts {
		return d.layer().Without(keyHost).Without(key)
	}
	return d.layer().Without(key)
}

// set changes a key. With sameUndoStep, undo takes it back together with the change before it.
func (d *document) set(key, text string, sameUndoStep bool) {
	layer := d.without(key)
	var problems model.Problems
	if text != "" {
		layer, problems = d.layer().With(key, text, formPosition(d.fleet.Path))
	}
	if sameUndoStep {
		d.replace(layer)
	} else {
		d.change(layer)
	}
	d.forget(key)
	if key == model.SSHKeysKey && (text == "" || text == emptyList) {
		d.replacesKeys = false
	}
	// The only SSH key that the layer drops is a private one, which must not be shown.
	if len(problems) > 0 && key != model.SSHKeysKey {
		d.invalidText[key] = text
	}
}

// fill sets a key on the user's behalf. That does not count as a change to save or undo.
func (d *document) fill(key, text, why string) {
	layer, _ := d.layer().With(key, text, formPosition(""))
	d.fleet = d.with(layer)
	d.autofilled[key] = why
	if !slices.Contains(basicKeys, key) {
		d.pinned = append(d.pinned, key)
	}
}

// noteNotCopied puts the keys that a copy lacks on the first page, where they have a field of their own.
func (d *document) noteNotCopied(keys []string) {
	d.notCopied = keys
	for _, key := range keys {
		field, known := model.Lookup(key)
		hasOwnField := known && field.Key == key && field.Type != model.TypeTables && field.Type != model.TypeMap
		if hasOwnField && !slices.Contains(basicKeys, key) {
			d.pinned = append(d.pinned, key)
		}
	}
}

// stillNotCopied lists the keys that a copy lacks and that the user has not filled in.
func (d *document) stillNotCopied() []string {
	return sliceutil.Filter(d.notCopied, func(key string) bool { return d.text(key) == "" && d.layer().Rows(key) == 0 })
}

// forget drops what is noted of a key, or of all keys under it.
func (d *document) forget(key string) {
	under := func(noted, _ string) bool { return within(noted, key) }
	maps.DeleteFunc(d.invalidText, under)
	maps.DeleteFunc(d.autofilled, under)
}

func (d *document) change(layer model.Layer) {
	d.history = append(d.history[max(len(d.history)-maxUndo, 0):], d.layer())
	d.replace(layer)
}

func (d *document) replace(layer model.Layer) {
	d.fleet = d.with(layer)
	d.version++
}

func (d *document) undo() {
	last := len(d.history) - 1
	keys := d.text(model.SSHKeysKey)
	d.replace(d.history[last])
	d.replacesKeys = d.replacesKeys && d.text(model.SSHKeysKey) == keys
	d.history = d.history[:last]
	clear(d.invalidText)
}

// addMapEntry notes an entry of a map.
func (d *document) addMapEntry(key string) {
	if !slices.Contains(d.names, key) {
		d.names = append(d.names, key)
	}
}

// within reports whether key is table itself or lies under it.
func within(key, table string) bool {
	return key == table || strings.HasPrefix(key, table+".") || strings.HasPrefix(key, table+"[")
}
