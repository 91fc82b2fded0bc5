package diff

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

const maxNICNumber = 31

func nicParameter(number int) string { return "net" + strconv.Itoa(number) }

// nicEntry is an entry of extra_networks. It points into its spec.
type nicEntry struct {
	*model.Network
	key     string
	settled bool // its Number is final
}

// nicMatcher pairs the entries of extra_networks with the NICs of a VM.
type nicMatcher struct {
	spec    *model.VM
	guest   *inventory.Guest
	entries []*nicEntry
	listed  []int           // the NICs that had an entry at the last apply, in its order
	spare   []*vmconfig.NIC // those that no entry stands for
}

// NumberNICs gives each extra NIC of the spec the number of the VM's NIC that it stands for, or else a free one.
// The spec must be the caller's own copy. It fails where it would have to guess.
func NumberNICs(spec *model.VM, g *inventory.Guest) error {
	mark := g.Marker
	if !mark.Done && slices.Equal(mark.NICs, extraNICNumbers(spec)) && mark.Made == marker.Cloned {
		return nil // it may still have its source's NICs, which the entries are to replace
	}
	m := &nicMatcher{spec: spec, guest: g, listed: listedNICs(g)}
	for _, nic := range g.Facts.NICs {
		if nic.Index > 0 {
			m.spare = append(m.spare, &nic)
		}
	}
	for i := range spec.ExtraNetworks {
		entry := &nicEntry{Network: &spec.ExtraNetworks[i], key: fmt.Sprintf("extra_networks[%d]", i)}
		entry.Number = cmp.Or(entry.Number, i+1)
		m.entries = append(m.entries, entry)
	}
	m.pairByKeys()
	if err := m.pairTheRest(); err != nil {
		return err
	}
	return m.numberNewNICs()
}

func extraNICNumbers(spec *model.VM) (numbers []int) {
	for number := range spec.NICs() {
		if number > 0 {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// listedNICs also reads format 1, whose NICs were numbered by their places.
func listedNICs(g *inventory.Guest) []int {
	listed := slices.Clone(g.Marker.NICs)
	for number := 1; number <= maxNICNumber; number++ {
		if slices.Contains(g.Marker.Devices, nicParameter(number)) {
			listed = sliceutil.AppendUnique(listed, number)
		}
	}
	return listed
}

func (m *nicMatcher) open() []*nicEntry {
	return sliceutil.Filter(m.entries, func(entry *nicEntry) bool { return !entry.settled })
}

func (m *nicMatcher) settle(entry *nicEntry, number int) {
	entry.Number, entry.settled = number, true
	m.spare = sliceutil.Filter(m.spare, func(nic *vmconfig.NIC) bool { return nic.Index != number })
}

func (m *nicMatcher) take(pairs map[*nicEntry]*vmconfig.NIC) {
	for entry, nic := range pairs {
		m.settle(entry, nic.Index)
	}
}

func (m *nicMatcher) pairByKeys() {
	for _, entry := range m.entries {
		if entry.Interface != "" {
			m.settle(entry, entry.Number)
		}
	}
	m.take(uniquePairs(m.open(), m.spare, func(entry *nicEntry, nic *vmconfig.NIC) bool {
		return m.spec.Written(entry.key+".mac") && entry.MAC == nic.MAC
	}))
	first, _ := m.guest.NIC(0)
	onSameNetwork := func(entry *nicEntry, nic *vmconfig.NIC) bool {
		return cmp.Or(entry.Bridge, first.Bridge) == nic.Bridge && entry.VLAN == nic.VLAN
	}
	// An entry that is switched off is there to remove a NIC of ours, and never one that was added by hand.
	m.take(uniquePairs(m.open(), m.listedSpare(), onSameNetwork))
	enabled := sliceutil.Filter(m.open(), func(entry *nicEntry) bool { return entry.Enabled })
	if len(enabled) > len(m.listedSpare()) {
		m.take(uniquePairs(enabled, m.spare, onSameNetwork))
	}
	// A VM that was cloned or adopted came with NICs, and may have no record of which of them have entries.
	if made := m.guest.Marker.Made; len(m.guest.Marker.NICs) == 0 && (made == marker.Cloned || made == marker.Adopted) {
		m.take(uniquePairs(m.open(), m.spare, func(entry *nicEntry, nic *vmconfig.NIC) bool {
			_, unchanged := m.distance(entry, nic)
			return unchanged && entry.Number == nic.Index && !slices.Contains(m.listed, nic.Index)
		}))
	}
}

func (m *nicMatcher) listedSpare() (nics []*vmconfig.NIC) {
	for _, number := range m.listed {
		if nic, found := sliceutil.Find(m.spare, func(nic *vmconfig.NIC) bool { return nic.Index == number }); found {
			nics = append(nics, nic)
		}
	}
	return nics
}

func (m *nicMatcher) pairTheRest() error {
	list := listMatch[*nicEntry, *vmconfig.NIC]{
		entries: m.open(), devices: m.listedSpare(), distance: m.distance, areTwins: areTwinNICs,
		canBecome: func(*nicEntry, *vmconfig.NIC) bool { return true },
	}
	if len(list.entries) != len(list.devices) { // an entry that was off already has no NIC
		list.entries = sliceutil.Filter(list.entries, func(entry *nicEntry) bool { return entry.Enabled })
	}
	pairs, unsure := list.pairs()
	if unsure != nil {
		return m.twoReadings(unsure.entry, unsure.device)
	}
	m.take(pairs)
	return nil
}

func areTwinNICs(a, b *nicEntry) bool {
	first, second := *a.Network, *b.Network
	second.Number, second.MAC = first.Number, first.MAC
	return reflect.DeepEqual(first, second)
}

// distance also goes by the address that the NIC was given, which tells NICs on one network apart.
func (m *nicMatcher) distance(entry *nicEntry, nic *vmconfig.NIC) (distance int, unchanged bool) {
	value := m.guest.Config[nicParameter(nic.Index)]
	distance, unchanged = vmconfig.NICDistance(m.spec, entry.key, *entry.Network, value)
	compare := func(wanted model.Addressing, ipv4 bool) {
		given, hasAddress := m.guest.Marker.AddressOf(nic.Index, ipv4)
		switch {
		case hasAddress && wanted.Prefix.IsValid():
			unchanged = unchanged && (wanted.Prefix == given || wanted.InRange(given.Addr()))
		case hasAddress || wanted.Prefix.IsValid():
			distance++
		}
	}
	compare(entry.IPv4, true)
	compare(entry.IPv6, false)
	return distance, unchanged
}

func (m *nicMatcher) twoReadings(entry *nicEntry, nic *vmconfig.NIC) error {
	name, network := nicParameter(nic.Index), nic.Bridge
	if nic.VLAN != 0 {
		network += ", VLAN " + strconv.Itoa(nic.VLAN)
	}
	fix := fmt.Sprintf("give each of extra_networks its interface: here, interface = %q for the first reading", name)
	if free := m.freeNumbers(); len(free) > 0 {
		fix += fmt.Sprintf(", or %q for a new NIC", nicParameter(free[0]))
	}
	return proxmox.Decline(fix,
		"%s can be read in two ways: it is %s (%s, %s); or it is another NIC, and %s goes unless another entry means it",
		locate(m.spec, entry.key), name, network, nic.MAC, name)
}

// freeNumbers leaves out the NICs that this run deletes: in their place, a new NIC would only be an edit of them.
func (m *nicMatcher) freeNumbers() (free []int) {
	for number := 1; number <= maxNICNumber; number++ {
		name := nicParameter(number)
		taken := slices.ContainsFunc(m.entries, func(entry *nicEntry) bool { return entry.settled && entry.Number == number })
		if !taken && m.guest.Config[name] == "" && m.guest.Current[name] == "" {
			free = append(free, number)
		}
	}
	return free
}

// numberNewNICs gives a NIC that was deleted by hand its old number again, and with that its address.
func (m *nicMatcher) numberNewNICs() error {
	enabled := sliceutil.Filter(m.open(), func(entry *nicEntry) bool { return entry.Enabled })
	gone := sliceutil.Filter(m.listed, func(number int) bool { return slices.Contains(m.freeNumbers(), number) })
	if len(gone) == len(enabled) {
		for i, entry := range enabled {
			m.settle(entry, gone[i])
		}
	}
	for _, entry := range m.open() {
		if slices.Contains(m.freeNumbers(), entry.Number) {
			m.settle(entry, entry.Number)
		}
	}
	for _, entry := range m.open() {
		free := m.freeNumbers()
		if len(free) == 0 {
			return proxmox.Decline("remove the NICs that are to go in a run of their own",
				"%s: net1 to net%d are all taken", locate(m.spec, entry.key), maxNICNumber)
		}
		m.settle(entry, free[0])
	}
	return nil
}

// recordNICs notes the order of the entries, and forgets the addresses and digests of the NICs that go.
func (c *comparison) recordNICs() {
	c.Marker.NICs = extraNICNumbers(c.Spec)
	for number := range maxNICNumber + 1 {
		if !slices.Contains(c.Delete, nicParameter(number)) {
			continue
		}
		c.Marker.Addresses = sliceutil.Filter(c.Marker.Addresses, func(a marker.Address) bool { return a.NIC != number })
		maps.DeleteFunc(c.Marker.FirstBoot, func(key, _ string) bool {
			return number > 0 && strings.HasPrefix(key, nicMarkerKey(number)+".")
		})
	}
}

// nicMarkerKey is what the keys of an extra NIC's digests start with. It goes by the NIC's number, so that the
// digests stay with the NIC wherever its entry moves.
func nicMarkerKey(number int) string { return fmt.Sprintf("extra_networks[%d]", number-1) }
