package model

import (
	"errors"
	"slices"
)

// A sample has this many VMs in each of this many batches. That is enough to meet every kind of problem, and few
// enough to check on every keystroke.
const sampleCount, sampleBatches = 2, 6

// expandSample expands a few VMs of one entry.
func expandSample(config *Config, fleet *Fleet, entry int, read func(string) ([]byte, error)) *expansion {
	e := newExpansion(config, fleet, Options{}, read)
	e.sample = true
	batches := e.batches(entry)
	if e.total > MaxVMs {
		e.refuse(fleet.Entries[entry].At, "count", errTooManyVMs)
	}
	e.run(batches[:min(len(batches), sampleBatches)])
	return e
}

// ErrFileNotRead is what the reader given to Draft returns for a file that it is still reading.
var ErrFileNotRead = errors.New("it is not read yet")

// Draft resolves the first VM of an entry as far as it can, for the form to call on every keystroke. The VM is never
// nil, and each problem has its key. Files are read through read, so that the caller can cache them.
func Draft(config *Config, fleet *Fleet, entry int, read func(path string) ([]byte, error)) (*VM, Problems) {
	if each := fleet.Entries[entry].Each; each != nil && len(each) == 0 {
		alone := *fleet
		alone.Entries = slices.Clone(fleet.Entries)
		alone.Entries[entry].Each = []Variant{{Name: "each"}}
		fleet = &alone
	}
	e := expandSample(config, fleet, entry, read)
	return e.first, e.problems.Sorted()
}

// Single wraps one layer in a fleet without a name, for create and the form. It adds the placeholders that the VM's
// name needs to be unique.
func Single(config *Config, layer Layer) *Fleet {
	fleet := &Fleet{Entries: []Entry{{Layer: layer}}}
	desiredVMs := expandSample(config, fleet, 0, func(string) ([]byte, error) { return nil, nil }).desiredVMs
	if len(desiredVMs) == 0 || desiredVMs[0].Name == "" {
		return fleet
	}
	first := desiredVMs[0]
	last := desiredVMs[len(desiredVMs)-1]
	needed := distinguishingPlaceholders(desiredVMs)
	if first.Placement == PlaceEachNode {
		// The nodes are not known yet: a host may have several, and two hosts may each have one named pve.
		needed = slices.DeleteFunc(needed, func(name string) bool { return name != "n" })
		needed = slices.Insert(needed, 0, "node")
		if first.Hosts[0] != last.Hosts[0] && !uses(first.Identity.Pattern, "node") {
			needed = slices.Insert(needed, 0, "host")
		}
	}
	if name := withPlaceholders(first.Identity.Pattern, needed...); name != first.Identity.Pattern {
		fleet.Entries[0].Layer, _ = layer.With("name", name, first.nameAt) // a fault stays in the layer
	}
	return fleet
}
