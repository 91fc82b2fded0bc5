// Package writeback writes a change that was made to VMs, by set, by rename or in the UI, into their fleet's file.
//
// Changes and Renames read a plan. Find looks for the file of each change, and Prepare lists the ways in which that
// file can take it. Option.Write then edits the file. Each way is checked by expanding the fleet before and after, so
// that the VMs that are meant get exactly the change, and all others stay as they are.
package writeback

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
)

// Change is an edit of some VMs of one fleet.
type Change struct {
	Fleet string

	items []plan.Item
	layer model.Layer // without the lists
	lists []string    // the lists of tables whose rows it changes
	rows  []string    // KEY=VALUE, for those rows
	at    model.Position
	nodes map[string][]string

	addsKeys         bool   // the layer's SSH keys join those of the file
	oldName, newName string // of a rename, which changes nothing else
}

// Names are those that its VMs have in the file.
func (c Change) Names() []string {
	if c.isRename() {
		return []string{c.oldName}
	}
	return sliceutil.Map(c.items, func(item plan.Item) string { return item.Spec.Name })
}

// Changes returns one change for each fleet whose VMs the plan of an edit brings to what was asked.
func Changes(request plan.Request, p *plan.Plan) (changes []Change) {
	if !request.IsEdit() {
		return nil
	}
	nodes := nodesOf(p)
	for _, item := range p.Items {
		if item.Fleet == "" || item.Spec == nil || item.Unsettled() {
			continue
		}
		i := slices.IndexFunc(changes, func(change Change) bool { return change.Fleet == item.Fleet })
		if i < 0 {
			i = len(changes)
			changes = append(changes, Change{Fleet: item.Fleet, at: request.Edit.At, nodes: nodes})
		}
		changes[i].items = append(changes[i].items, item)
	}
	for i := range changes {
		changes[i].addsKeys = request.Edit.AddsKeys
		changes[i].read(request.Options.Overrides, request.Edit.Settings)
	}
	return changes
}

func nodesOf(p *plan.Plan) map[string][]string {
	nodes := map[string][]string{}
	for _, host := range p.Inventory.Readable() {
		nodes[host.Name] = inventory.NodeNames(host.Nodes)
	}
	return nodes
}

func (c *Change) read(overrides model.Layer, settings []string) {
	c.layer = overrides
	// The form gives these lists whole, with only the cells that it can read back. The file's rows know better.
	for _, list := range []string{"extra_disks", "extra_networks"} {
		if slices.Contains(overrides.Keys(), list) {
			c.layer = c.layer.Without(list)
			c.lists = append(c.lists, list)
			c.rows = append(c.rows, c.changedCells(overrides, list)...)
		}
	}
	var others []string
	for _, setting := range settings {
		key, _, _ := strings.Cut(setting, "=")
		list, _, _ := strings.Cut(strings.TrimSpace(key), "[")
		if field, _ := model.Lookup(list); field.Type == model.TypeTables {
			c.lists = sliceutil.AppendUnique(c.lists, list)
			c.rows = append(c.rows, setting)
		} else {
			others = append(others, setting)
		}
	}
	c.layer, _ = c.layer.WithSettings(others, c.at) // the plan has accepted them
}

// changedCells returns, as settings, the cells of a list that the plan changes or that are in a row which it adds.
func (c *Change) changedCells(layer model.Layer, list string) (settings []string) {
	field, _ := model.Lookup(list)
	for row := range layer.Rows(list) {
		rowKey := fmt.Sprintf("%s[%d]", list, row)
		for _, cell := range field.Fields {
			key := rowKey + "." + cell.Key
			isOfCell := func(change diff.Change) bool { return change.Key == key || change.Key == rowKey }
			changesCell := func(item plan.Item) bool { return slices.ContainsFunc(item.Changes, isOfCell) }
			if text, isSet := layer.Text(key); isSet && slices.ContainsFunc(c.items, changesCell) {
				settings = append(settings, key+"="+text)
			}
		}
	}
	return settings
}

// Find returns those of the paths that hold the change's fleet. It reads the disk.
func (c Change) Find(paths []string) []string {
	return sliceutil.Filter(paths, func(path string) bool {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return false // reading a pipe could wait for ever
		}
		fleet, _ := config.LoadFleet(path) // Prepare reports its problems
		return fleet != nil && fleet.Name == c.Fleet
	})
}

// ShortWarning is Warning for one line of a small window.
func (c Change) ShortWarning() string {
	if c.isRename() {
		return "The file of " + c.Fleet + " has the old name"
	}
	return "The next apply of " + c.Fleet + " may set this back"
}

// Warning says what follows if the change is not written.
func (c Change) Warning() string {
	if c.isRename() {
		return "the next apply of fleet " + c.Fleet + " stops at " + c.oldName + " until its file has the new name"
	}
	return "the next apply of fleet " + c.Fleet + " sets back each key that its file writes"
}
