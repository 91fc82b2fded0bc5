package model

import "slices"

// A sample is this many VMs on each of this many hosts: enough to meet every kind of problem within a keystroke.
const sampleCount, sampleBatches = 2, 6

// sampled expands a few VMs of one entry.
func sampled(config *Config, fleet *Fleet, entry int, read func(string) ([]byte, error)) *expansion {
	e := newExpansion(config, fleet, Options{}, read)
	e.sample = true
	batches := e.batches(entry)
	if e.total > MaxVMs {
		e.refuse(fleet.Entries[entry].At, "count", errTooManyVMs)
	}
	e.run(batches[:min(len(batches), sampleBatches)])
	return e
}

// Draft is for the form, on every keystroke: the first VM of an entry as far as it resolves, never nil, and the
// entry's problems, each with its key. Files are read through read, so that the caller can cache them.
func Draft(config *Config, fleet *Fleet, entry int, read func(path string) ([]byte, error)) (*VM, Problems) {
	if each := fleet.Entries[entry].Each; each != nil && len(each) == 0 {
		alone := *fleet
		alone.Entries = slices.Clone(fleet.Entries)
		alone.Entries[entry].Each = []Variant{{Name: "each"}}
		fleet = &alone
	}
	e := sampled(config, fleet, entry, read)
	return e.first, e.problems.Sorted()
}

// Single is the fleetless fleet of create and the form. It adds the placeholders that the name needs to be unique.
func Single(config *Config, layer Layer) *Fleet {
	fleet := &Fleet{Entries: []Entry{{Layer: layer}}}
	wishes := sampled(config, fleet, 0, func(string) ([]byte, error) { return nil, nil }).wishes
	if len(wishes) == 0 || wishes[0].Name == "" {
		return fleet
	}
	first, last := wishes[0], wishes[len(wishes)-1]
	needed := distinguishers(wishes)
	if first.Placement == PlaceEachNode {
		// The nodes are not known yet: a host may have several, and two hosts may each have one named pve.
		needed = slices.DeleteFunc(needed, func(name string) bool { return name != "n" })
		if needed = slices.Insert(needed, 0, "node"); first.Hosts[0] != last.Hosts[0] && !uses(first.Identity.Pattern, "node") {
			needed = slices.Insert(needed, 0, "host")
		}
	}
	if name := withPlaceholders(first.Identity.Pattern, needed...); name != first.Identity.Pattern {
		fleet.Entries[0].Layer, _ = layer.With("name", name, first.nameAt) // a fault stays in the layer
	}
	return fleet
}
