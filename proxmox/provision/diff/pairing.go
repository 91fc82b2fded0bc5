package diff

import (
	"fmt"
	"slices"

	"pvefleet/model"
)

// listMatch pairs the entries of a list with a VM's devices, where no key says which is which. Disks and NICs
// share it. Entries are in the order of the file, and devices in that of the last apply.
type listMatch[E, D comparable] struct {
	entries []E
	devices []D

	// distance is how unlike the entry the device is. It reports false if the entry would change the device.
	distance func(E, D) (int, bool)
	// canBecome reports whether the entry can be an edit of the device's.
	canBecome func(E, D) bool
	// resembles reports whether the entry differs from the device in options only. It may be nil.
	resembles func(E, D) bool
	// areTwins reports whether two entries say the same.
	areTwins func(E, E) bool
}

// doubt is an entry that may or may not stand for a device.
type doubt[E, D any] struct {
	entry  E
	device D
}

// pairs tries these readings in turn: nothing changed; the same entries in another order; as many entries as
// before, edited in their places; entries added or removed, and none edited in more than its options.
// If none holds, it returns a doubt.
func (m listMatch[E, D]) pairs() (map[E]D, *doubt[E, D]) {
	if pairs := m.byPosition(m.leavesAlone); pairs != nil {
		return pairs, nil
	}
	pairs := m.unchanged()
	if len(pairs) == min(len(m.entries), len(m.devices)) {
		return pairs, m.rival(pairs)
	}
	if edited := m.byPosition(m.canBecome); edited != nil {
		return edited, nil
	}
	if m.resembles != nil {
		if alike := uniquePairs(m.entries, m.devices, m.resembles); len(alike) == min(len(m.entries), len(m.devices)) {
			return alike, nil
		}
	}
	entries, devices := m.unpaired(pairs)
	return nil, &doubt[E, D]{entries[0], devices[0]}
}

func (m listMatch[E, D]) leavesAlone(entry E, device D) bool {
	_, unchanged := m.distance(entry, device)
	return unchanged
}

// byPosition returns nil unless each entry fits the device in its place.
func (m listMatch[E, D]) byPosition(fits func(E, D) bool) map[E]D {
	if !slices.EqualFunc(m.entries, m.devices, fits) {
		return nil
	}
	pairs := map[E]D{}
	for i, entry := range m.entries {
		pairs[entry] = m.devices[i]
	}
	return pairs
}

// unchanged pairs entries with devices that they do not change, the most alike first. Among equals it keeps the order.
func (m listMatch[E, D]) unchanged() map[E]D {
	var distances []int
	for _, device := range m.devices {
		for _, entry := range m.entries {
			if distance, unchanged := m.distance(entry, device); unchanged {
				distances = append(distances, distance)
			}
		}
	}
	slices.Sort(distances)
	pairs, entryOf := map[E]D{}, map[D]int{}
	for _, wanted := range slices.Compact(distances) {
		next := 0 // the entry after that of the previous device
		for _, device := range m.devices {
			for step := range m.entries {
				i := (next + step) % len(m.entries)
				_, deviceTaken := entryOf[device]
				_, entryTaken := pairs[m.entries[i]]
				if !deviceTaken && !entryTaken && m.isAt(wanted, m.entries[i], device) {
					pairs[m.entries[i]] = device
					entryOf[device] = i
				}
			}
			if i, paired := entryOf[device]; paired {
				next = i + 1
			}
		}
	}
	return pairs
}

func (m listMatch[E, D]) isAt(wanted int, entry E, device D) bool {
	distance, unchanged := m.distance(entry, device)
	return unchanged && distance == wanted
}

func (m listMatch[E, D]) unpaired(pairs map[E]D) (entries []E, devices []D) {
	devices = slices.Clone(m.devices)
	for _, entry := range m.entries {
		if device, paired := pairs[entry]; paired {
			devices = without(devices, device)
		} else {
			entries = append(entries, entry)
		}
	}
	return entries, devices
}

// rival finds a pair in which a spare device, or a spare entry that says something else, would do as well.
func (m listMatch[E, D]) rival(pairs map[E]D) *doubt[E, D] {
	spareEntries, spareDevices := m.unpaired(pairs)
	for _, entry := range m.entries {
		device, paired := pairs[entry]
		if !paired {
			continue
		}
		distance, _ := m.distance(entry, device)
		rivalDevice := func(spare D) bool { return m.isAt(distance, entry, spare) }
		rivalEntry := func(spare E) bool { return m.isAt(distance, spare, device) && !m.areTwins(entry, spare) }
		if slices.ContainsFunc(spareDevices, rivalDevice) || slices.ContainsFunc(spareEntries, rivalEntry) {
			return &doubt[E, D]{entry, device}
		}
	}
	return nil
}

// uniquePairs pairs each entry with the device that it matches, where neither matches anything else.
func uniquePairs[E, D comparable](entries []E, devices []D, matches func(E, D) bool) map[E]D {
	pairs, entryMatches, deviceMatches := map[E]D{}, map[E]int{}, map[D]int{}
	for _, entry := range entries {
		for _, device := range devices {
			if matches(entry, device) {
				pairs[entry] = device
				entryMatches[entry]++
				deviceMatches[device]++
			}
		}
	}
	for entry, device := range pairs {
		if entryMatches[entry] > 1 || deviceMatches[device] > 1 {
			delete(pairs, entry)
		}
	}
	return pairs
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}

// locate names an entry with its file and line.
func locate(spec *model.VM, key string) string {
	if origin, written := spec.Origin(key); written && origin.At.File != "" {
		return fmt.Sprintf("%s (%s)", key, origin.At)
	}
	return key
}
