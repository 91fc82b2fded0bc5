package writeback

import (
	"fmt"
	"maps"
	"slices"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/tree"
)

// fileVM is one VM that a file makes.
type fileVM struct {
	*model.DesiredVM
	spec *model.VM
}

// editor makes one change in one fleet.
type editor struct {
	config  *model.Config
	path    string
	fleet   *model.Fleet
	change  Change
	vms     []fileVM // before the change
	targets []fileVM // those of the change
}

func newEditor(settings *model.Config, path string, fleet *model.Fleet, change Change) (*editor, error) {
	if fleet.Name != change.Fleet {
		return nil, model.UsageError(fmt.Sprintf("%s holds fleet %s, not %s", path, fleet.Name, change.Fleet))
	}
	e := &editor{config: settings, path: path, fleet: fleet, change: change}
	var err error
	if e.vms, err = e.expand(fleet, model.Layer{}); err != nil {
		return nil, err
	}
	for _, name := range change.Names() {
		vm, found := sliceutil.Find(e.vms, func(vm fileVM) bool { return vm.Name == name })
		if !found && change.isRename() && slices.Contains(namesOf(e.vms), change.newName) {
			continue // it is written already
		}
		if !found {
			return nil, model.UsageError(fmt.Sprintf("%s makes no VM called %s", path, name))
		}
		e.targets = append(e.targets, vm)
	}
	return e, nil
}

// expand also returns the VMs where there are problems.
func (e *editor) expand(fleet *model.Fleet, overrides model.Layer) ([]fileVM, error) {
	desired, problems := model.Expand(e.config, fleet, model.Options{Overrides: overrides, Nodes: e.change.nodes})
	return sliceutil.Map(desired, func(d *model.DesiredVM) fileVM {
		spec, _ := d.Resolve(model.Location{Host: d.Hosts[0], Node: d.Node}) // Expand has its problems
		if spec != nil {
			spec.Tags = slices.Compact(slices.Sorted(slices.Values(spec.Tags)))
		}
		return fileVM{d, spec}
	}), problems.Err()
}

// edit returns the fleet with the change, and the VMs whose specs differ in it.
func (e *editor) edit(scope Scope) (*model.Fleet, []string, error) {
	if e.change.isRename() {
		return e.rename()
	}
	fleet := e.fleet
	var changed []string
	for index := range e.fleet.Entries {
		ofEntry := func(vm fileVM) bool { return vm.Entry == index }
		all, meant := sliceutil.Filter(e.vms, ofEntry), sliceutil.Filter(e.targets, ofEntry)
		if len(meant) == 0 {
			continue
		}
		if scope == WholeSpec {
			meant = all
		}
		layer, err := e.layerFor(meant)
		if err != nil {
			return nil, nil, err
		}
		wanted := e.wantedSpecs(layer, meant)
		differing := sliceutil.Filter(meant, func(vm fileVM) bool { return !model.SameVM(vm.spec, wanted[vm.Name]) })
		if len(differing) == 0 {
			continue
		}
		entry, err := withChange(e.fleet.Entries[index], layer, all, meant)
		if err != nil {
			return nil, nil, err
		}
		if err := e.check(withEntry(e.fleet, index, entry), wanted); err != nil {
			return nil, nil, err
		}
		fleet = withEntry(fleet, index, entry)
		changed = append(changed, namesOf(differing)...)
	}
	if _, err := e.expand(fleet, model.Layer{}); err != nil {
		return nil, nil, err
	}
	return fleet, changed, nil
}

func namesOf(vms []fileVM) []string {
	return sliceutil.Map(vms, func(vm fileVM) string { return vm.Name })
}

func withEntry(fleet *model.Fleet, index int, entry model.Entry) *model.Fleet {
	edited := *fleet
	edited.Entries = slices.Clone(fleet.Entries)
	edited.Entries[index] = entry
	return &edited
}

// layerFor is the change as the file is to hold it. A list is whole there, so its rows start from the file's.
func (e *editor) layerFor(meant []fileVM) (model.Layer, error) {
	layer := e.change.layer
	for _, list := range e.change.lists {
		rows, err := sharedList(meant, list)
		if err != nil {
			return layer, err
		}
		layer = layer.WithKeysOf(rows, list)
	}
	if e.change.addsKeys {
		keys, err := sharedList(meant, model.SSHKeysKey)
		if err != nil {
			return layer, err
		}
		layer = layer.WithItemsBefore(keys, model.SSHKeysKey)
	}
	layer, problems := layer.WithSettings(e.change.rows, e.change.at)
	if len(problems) > 0 {
		return layer, problems
	}
	return config.ForFleetFile(layer, e.path)
}

// sharedList returns a layer with only that list, as all the VMs have it.
func sharedList(vms []fileVM, list string) (model.Layer, error) {
	listOf := func(vm fileVM) model.Layer { return model.Layer{}.WithKeysOf(vm.spec.OriginLayer(list), list) }
	first := listOf(vms[0])
	if slices.ContainsFunc(vms, func(vm fileVM) bool { return !tree.Equal(listOf(vm).Table(), first.Table()) }) {
		return first, model.UsageError(textutil.List(namesOf(vms)) + " do not have the same " + list)
	}
	return first, nil
}

// wantedSpecs are those that the meant VMs have once the layer decides its keys, by name.
func (e *editor) wantedSpecs(layer model.Layer, meant []fileVM) map[string]*model.VM {
	// An edit replaces a list such as tags, to which the layers of a file would only add.
	appending := sliceutil.Filter(layer.Keys(), func(key string) bool {
		field, _ := model.Lookup(key)
		return field.Appends
	})
	fleet := *e.fleet
	fleet.Defaults = without(fleet.Defaults, appending)
	fleet.Presets = maps.Clone(fleet.Presets)
	for name, preset := range fleet.Presets {
		fleet.Presets[name] = without(preset, appending)
	}
	fleet.Entries = sliceutil.Map(fleet.Entries, func(entry model.Entry) model.Entry {
		return entryWithout(entry, appending)
	})

	vms, _ := e.expand(&fleet, layer) // here all VMs get the change, which two may not be able to share
	wanted := map[string]*model.VM{}
	for _, vm := range meant {
		wanted[vm.Name] = nil
	}
	for _, vm := range vms {
		if _, isMeant := wanted[vm.Name]; isMeant {
			wanted[vm.Name] = vm.spec
		}
	}
	return wanted
}

// check holds an edited fleet to the wanted specs, and all its other VMs to those that they had.
func (e *editor) check(fleet *model.Fleet, wanted map[string]*model.VM) error {
	after, err := e.expand(fleet, model.Layer{})
	if err != nil {
		return err
	}
	if !slices.Equal(namesOf(after), namesOf(e.vms)) {
		return model.UsageError("the change would alter which VMs the file makes")
	}
	for i, vm := range after {
		spec, isMeant := wanted[vm.Name]
		switch {
		case !isMeant && !model.SameVM(vm.spec, e.vms[i].spec):
			return model.UsageError("the change would also reach " + vm.Name)
		case isMeant && !model.SameVM(vm.spec, spec):
			return model.UsageError("another part of the file, such as [defaults] or a preset, adds to or overrides " +
				"what " + vm.Name + " would get")
		case isMeant && !e.hasSameRows(vm):
			return model.UsageError("the file would not list the same disks and NICs as " + vm.Name + " has")
		}
	}
	return nil
}

// hasSameRows reports whether the changed lists of a VM match those of its spec in the file, so that a row's number
// means the same in both.
func (e *editor) hasSameRows(vm fileVM) bool {
	for _, item := range e.change.items {
		if item.Spec.Name != vm.Name {
			continue
		}
		sameDisks := slices.EqualFunc(item.Spec.Disks(), vm.spec.Disks(), func(has, listed *model.Disk) bool {
			return listed.Name == "" || listed.Name == has.Name
		})
		sameNICs := countNICs(item.Spec) == countNICs(vm.spec)
		return (sameDisks || !slices.Contains(e.change.lists, "extra_disks")) &&
			(sameNICs || !slices.Contains(e.change.lists, "extra_networks"))
	}
	return true
}

func countNICs(spec *model.VM) int { return len(maps.Collect(spec.NICs())) }
