package writeback

import (
	"fmt"
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/provision/plan"
)

// Renames returns a change for each VM of a fleet that a plan renames.
func Renames(p *plan.Plan) (changes []Change) {
	for _, item := range p.Items {
		if item.Action == plan.Rename && item.Fleet != "" && item.Acts() {
			name := item.Changes[0]
			changes = append(changes, Change{Fleet: item.Fleet, nodes: nodesOf(p), oldName: name.From, newName: name.To})
		}
	}
	return changes
}

func (c Change) isRename() bool { return c.newName != "" }

// rename is edit for a new name, which only a [[vm]] that makes one VM can take.
func (e *editor) rename() (*model.Fleet, []string, error) {
	change := e.change
	if len(e.targets) == 0 || change.oldName == change.newName {
		return e.fleet, nil, nil
	}
	index := e.targets[0].Entry
	if all := sliceutil.Filter(e.vms, func(vm fileVM) bool { return vm.Entry == index }); len(all) > 1 {
		return nil, nil, model.UsageError(fmt.Sprintf("its [[vm]] names %d VMs by one pattern, so %s needs one of its own",
			len(all), change.newName))
	}
	entry := e.fleet.Entries[index]
	var problems model.Problems
	entry.Layer, problems = entry.Layer.With("name", change.newName, entry.At)
	if len(problems) > 0 {
		return nil, nil, problems
	}
	fleet := withEntry(e.fleet, index, entry)
	after, err := e.expand(fleet, model.Layer{})
	if err != nil {
		return nil, nil, err
	}
	wanted := namesOf(e.vms)
	wanted[slices.Index(wanted, change.oldName)] = change.newName
	if !slices.Equal(slices.Sorted(slices.Values(namesOf(after))), slices.Sorted(slices.Values(wanted))) {
		return nil, nil, model.UsageError("the change would alter which VMs the file makes")
	}
	return fleet, change.Names(), nil
}
