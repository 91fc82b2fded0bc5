package writeback

import (
	"fmt"
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

// withChange writes a layer where it reaches the meant VMs and no other: in the [[vm]] itself, in tables of its each,
// or in on.HOST tables. all are the VMs that the entry makes.
func withChange(entry model.Entry, layer model.Layer, all, meant []fileVM) (model.Entry, error) {
	keys := layer.Keys()
	if len(meant) == len(all) {
		own := entry.Layer.WithKeysOf(layer, keys...)
		entry = entryWithout(entry, keys)
		entry.Layer = own
		return entry, nil
	}
	byEach := func(vm fileVM) string { return vm.Identity.Each }
	if names, found := exactGroups(all, meant, byEach); found {
		entry.Each = withVariants(entry.Each, names, layer)
		return entry, nil
	}
	byHost := func(vm fileVM) string {
		if len(vm.Hosts) > 1 {
			return "" // its host is chosen when it is made
		}
		return vm.Hosts[0]
	}
	if names, found := exactGroups(all, meant, byHost); found {
		entry.On = withVariants(entry.On, names, layer)
		return entry, nil
	}
	return entry, model.UsageError(fmt.Sprintf("the file cannot single out %s: its [[vm]] makes %d VMs from the same keys",
		textutil.List(namesOf(meant)), len(all)))
}

// exactGroups returns the groups that the meant VMs are in. It is false if another VM is in one of them.
func exactGroups(all, meant []fileVM, groupOf func(fileVM) string) ([]string, bool) {
	groups := sliceutil.AppendUnique(nil, sliceutil.Map(meant, groupOf)...)
	members := sliceutil.Filter(all, func(vm fileVM) bool { return slices.Contains(groups, groupOf(vm)) })
	return groups, len(members) == len(meant) && !slices.Contains(groups, "")
}

// withVariants writes a layer into the named variants, and adds those that are missing.
func withVariants(variants []model.Variant, names []string, layer model.Layer) []model.Variant {
	variants = slices.Clone(variants)
	for _, name := range names {
		i := slices.IndexFunc(variants, func(variant model.Variant) bool { return variant.Name == name })
		if i < 0 {
			i = len(variants)
			variants = append(variants, model.Variant{Name: name})
		}
		variants[i].Layer = variants[i].Layer.WithKeysOf(layer, layer.Keys()...)
	}
	return variants
}

// entryWithout unsets keys in an entry and in all its variants.
func entryWithout(entry model.Entry, keys []string) model.Entry {
	entry.Layer = without(entry.Layer, keys)
	entry.Each = slices.Clone(entry.Each)
	entry.On = slices.Clone(entry.On)
	for _, variants := range [][]model.Variant{entry.Each, entry.On} {
		for i := range variants {
			variants[i].Layer = without(variants[i].Layer, keys)
		}
	}
	return entry
}

func without(layer model.Layer, keys []string) model.Layer {
	for _, key := range keys {
		layer = layer.Without(key)
	}
	return layer
}
