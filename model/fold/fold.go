// Package fold writes a list of VMs as the fleet that a person would have written. Fleet takes one layer for each VM.
// It leaves out the values that are the default anyway, moves shared values to [defaults], and folds copies into
// count or each. Expanding the result gives exactly the VMs that went in.
package fold

import (
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
)

// Fleet folds VMs into a fleet. Each layer is one valid VM, with its own name and without count.
// The config has the hosts that the layers name. A value is left out only if the VM gets it both with and without
// the config's defaults, so that the file means the same to everyone.
func Fleet(config *model.Config, name string, vms []model.Layer) *model.Fleet {
	fleet := &model.Fleet{Name: name}
	trimmer := newTrimmer(config)
	specs := make([]settings, len(vms))
	for i, vm := range vms {
		specs[i] = flatten(trimmer.withoutDefaults(vm))
	}
	shared, own := extractShared(specs, "name", "vm_id", "after", "template")
	fleet.Defaults = shared.layer("fleet defaults")
	for _, group := range groupByName(own) {
		fleet.Entries = append(fleet.Entries, foldGroup(config, fleet.Defaults, group)...)
	}
	return fleet
}

// foldGroup returns the shortest entries that make the group's VMs. Each candidate is expanded and compared, because
// not every key takes placeholders, and a VM's own text may hold one.
func foldGroup(config *model.Config, defaults model.Layer, copies group) []model.Entry {
	separate := sliceutil.Map(copies.specs, func(spec settings) model.Entry {
		return model.Entry{Layer: spec.layer("[[vm]]")}
	})
	if len(separate) == 1 {
		return separate
	}
	var wanted []*model.VM
	for _, entry := range separate {
		wanted = append(wanted, resolve(config, defaults, entry)...)
	}
	for _, fold := range []func() (model.Entry, bool){copies.asCount, copies.asEach} {
		entry, ok := fold()
		if ok && slices.EqualFunc(resolve(config, defaults, entry), wanted, model.SameVM) {
			return []model.Entry{entry}
		}
	}
	return separate
}
