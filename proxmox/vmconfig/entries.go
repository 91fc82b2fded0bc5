package vmconfig

import (
	"slices"
	"strings"

	"pvefleet/model"
)

func (at place) isEntry() bool { return strings.HasSuffix(at.key, "]") }

// takesAnyNumber reports whether an entry can name its parameter, wherever it stands in its list.
func (at place) takesAnyNumber() bool {
	_, found := model.Lookup(at.key + ".device")
	return found && at.isEntry()
}

// isOtherDevice reports whether an entry of a list now describes another device than the one in its
// parameter, as when an entry before it was removed. That device's options must not pass on to it.
func (d *differ) isOtherDevice(at place) bool {
	if !at.isEntry() {
		return false
	}
	own := d.before[at.name]
	if d.distance(at, own, func(i int) bool { return at.options[i].identity }) > 0 {
		return true
	}
	shorter := slices.ContainsFunc(d.siblings(at), func(name string) bool { return !slices.Contains(d.devices, name) })
	if !shorter && d.distance(at, own, func(i int) bool { return d.counts(at, i) }) == 0 {
		return false
	}
	return slices.ContainsFunc(d.siblings(at), func(name string) bool {
		return d.distance(at, d.before[name], at.isDecidedBySpec) < d.distance(at, own, at.isDecidedBySpec)
	})
}

// siblings are the other entries of the list that the last apply made.
func (d *differ) siblings(at place) []string {
	return slices.DeleteFunc(slices.Clone(d.made), func(name string) bool {
		other, _ := d.before.placeOf(name)
		return name == at.name || other.parameter != at.parameter || !other.isEntry() || d.before[name] == ""
	})
}

// distance is the number of options that count and differ.
func (d *differ) distance(at place, value string, counts func(i int) bool) int {
	_, changes := at.amend(d.before, value, counts)
	return len(changes)
}

// isDecidedBySpec reports whether a spec that leaves the option unwritten still says what it is. It does not
// for a MAC, nor for a bridge that has yet to be taken from the host.
func (at place) isDecidedBySpec(i int) bool {
	o := at.options[i]
	return !o.unique && (at.values[i] != "" || o.property != "bridge")
}
