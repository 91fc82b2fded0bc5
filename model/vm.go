package model

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

// VM is a spec resolved for one place, with its placeholders filled and its slots assigned.
type VM struct {
	Spec
	Fleet    string // empty for a VM from create or an unsaved form
	Host     string
	Node     string
	Identity Identity
	Notes    []string // such as an inherited value that was dropped
	Partial  bool     // as in its Fleet

	settings []mergedSetting
	dropped  map[int]bool // by index in settings
	values   placeholderValues
	usedVars map[string]bool // the variables that a placeholder names, anywhere in the fleet
}

// Identity is a name's pattern and the values that filled it.
type Identity struct {
	Pattern string
	Host    string // only if the pattern uses it; so too Node
	Node    string
	Each    string
	N       int
}

// Origin is where a value was written.
type Origin struct {
	Layer string
	At    Position
}

// Setting is a value, for people to read, and where it came from.
type Setting struct {
	Key, Text string
	Origin    Origin
}

// Written reports whether a user set the key, or any key under it, in any layer.
// An inherited value that was dropped does not count.
func (vm *VM) Written(key string) bool { return vm.strongestUnder(key) != nil }

// Origin gives the strongest layer that set the key, or any key under it.
func (vm *VM) Origin(key string) (Origin, bool) {
	if ms := vm.strongestUnder(key); ms != nil {
		return Origin{ms.layer, ms.at}, true
	}
	return Origin{}, false
}

// OriginLayer is the layer that Origin names. It is empty if no layer set the key.
func (vm *VM) OriginLayer(key string) Layer {
	if ms := vm.strongestUnder(key); ms != nil && ms.source != nil {
		return *ms.source
	}
	return Layer{}
}

func (vm *VM) strongestUnder(key string) *mergedSetting {
	var found *mergedSetting
	for i := range vm.settings {
		ms := &vm.settings[i]
		if ms.rank > 0 && within(ms.key, key) && !vm.dropped[i] && (found == nil || ms.rank > found.rank) {
			found = ms
		}
	}
	return found
}

// Explain lists the written keys and the main defaults in the order of the form. A list that several layers
// added to appears once for each. Passwords are masked, and documents are given by their length.
func (vm *VM) Explain() []Setting {
	byField := map[string][]Setting{}
	for key, text := range vm.mainValues() {
		if text != "" && !vm.Written(key) {
			byField[key] = []Setting{{key, text, Origin{Layer: vm.unwrittenOrigin(key, text)}}}
		}
	}
	for i, ms := range vm.settings {
		if ms.rank == 0 || vm.dropped[i] || ms.field.Type == TypeTables && (ms.row >= 0 || !ms.blank()) {
			continue
		}
		field := ms.field.Key
		if ms.row >= 0 {
			field, _, _ = strings.Cut(ms.key, "[")
		}
		byField[field] = append(byField[field], Setting{ms.key, vm.displayText(ms), Origin{ms.layer, ms.at}})
	}
	var settings []Setting
	for _, field := range specScope().fields {
		settings = append(settings, byField[field.Key]...)
	}
	return settings
}

// unwrittenOrigin says why one of the main values is what it is, where no layer sets it.
func (vm *VM) unwrittenOrigin(key, text string) string {
	field, _ := Lookup(key)
	var causes []string // the first that is written decides the value, or else the last
	switch {
	case key == "cloud_init.user":
		causes = []string{"cloud_init.profile", "clone", "image"}
	case key == "cloud_init.mode" && vm.CloudInit.Mode != ModeBuiltin:
		causes = []string{"cloud_init.user_data", "cloud_init.user_data_file", "image"}
	case key == "agent.enabled" && vm.CloudInit.Mode != ModeBuiltin:
		causes = []string{"cloud_init.mode"}
	case key == "cpu.type" && text != defaultCPUType("", 0):
		causes = []string{"cpu.arch", "image"}
	case slices.Contains([]string{"cpu.cores", "memory.size", "disk.size"}, key) && text != field.Default:
		causes = []string{"clone", "image"}
	default:
		return "built-in"
	}
	cause, _ := sliceutil.Find(causes, vm.Written)
	return "follows from " + cmp.Or(cause, causes[len(causes)-1])
}

func (vm *VM) mainValues() map[string]string {
	return map[string]string{
		"image":           vm.Image.DisplayName(),
		"cpu.cores":       strconv.Itoa(vm.CPU.Cores),
		"cpu.type":        vm.CPU.Type,
		"memory.size":     vm.Memory.Size.String(),
		"disk.size":       vm.Disk.Size.String(),
		"disk.interface":  vm.Disk.Slot.String(),
		"network.ipv4":    vm.Network.IPv4.String(),
		"cloud_init.mode": string(vm.CloudInit.Mode),
		"cloud_init.user": vm.CloudInit.User,
		"bios":            vm.BIOS,
		"agent.enabled":   strconv.FormatBool(vm.Agent.Enabled),
	}
}

func (vm *VM) displayText(ms mergedSetting) string {
	switch {
	case ms.blank() && (ms.field.Type == TypeList || ms.field.Type == TypeTables):
		return "[]"
	case ms.blank():
		return ""
	case ms.field.Secret:
		return "********"
	case ms.key == "name":
		return vm.Name
	case ms.field.braces == verbatim && ms.field.Type != TypeList:
		return fmt.Sprintf("(%d bytes)", len(ms.text()))
	}
	var texts []string
	for _, item := range ms.items {
		if item.deferred {
			item.text, _ = vm.values.fill(item.text, ms.field.braces) // a failure is among the VM's problems
		}
		if item.fault == nil && !isPrivateKey(item.text) {
			texts = append(texts, textutil.Printable(catalogue.WithoutQuery(item.text)))
		}
	}
	return strings.Join(texts, ", ")
}

// AllNICs yields every NIC in the order of the spec, disabled ones too, each with the N of its netN parameter.
func (vm *VM) AllNICs() iter.Seq2[int, *Network] {
	return func(yield func(int, *Network) bool) {
		if !yield(0, &vm.Network) {
			return
		}
		for i := range vm.ExtraNetworks {
			if nic := &vm.ExtraNetworks[i]; !yield(cmp.Or(nic.Number, i+1), nic) {
				return
			}
		}
	}
}

// NICs yields the enabled NICs, each with the N of its netN parameter.
func (vm *VM) NICs() iter.Seq2[int, *Network] {
	return func(yield func(int, *Network) bool) {
		for number, nic := range vm.AllNICs() {
			if nic.Enabled && !yield(number, nic) {
				return
			}
		}
	}
}

// NICKey is the spec key of the NIC that NICs yields with this number.
func (vm *VM) NICKey(number int) string {
	for i := range vm.ExtraNetworks {
		if cmp.Or(vm.ExtraNetworks[i].Number, i+1) == number {
			return rowKey("extra_networks", i)
		}
	}
	return "network"
}

// Disks lists the primary disk and then the extra ones, without the entries that only name a disk to remove.
func (vm *VM) Disks() []*Disk {
	all := []*Disk{&vm.Disk}
	for i := range vm.ExtraDisks {
		if !vm.ExtraDisks[i].Remove {
			all = append(all, &vm.ExtraDisks[i])
		}
	}
	return all
}

// DiskKey is the spec key of the disk at this index of Disks.
func (vm *VM) DiskKey(index int) string {
	disk := vm.Disks()[index]
	for i := range vm.ExtraDisks {
		if disk == &vm.ExtraDisks[i] {
			return rowKey("extra_disks", i)
		}
	}
	return "disk"
}

// HasSeed reports whether the VM gets a disk with cloud-init documents that pvefleet writes.
func (vm *VM) HasSeed() bool {
	return vm.CloudInit.Mode != ModeNative && vm.CloudInit.Mode != ModeNone && !vm.Template
}
