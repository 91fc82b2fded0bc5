package vmconfig

import (
	"net/netip"
	"strconv"
	"strings"

	"pvefleet/model"
)

// This file finds, for the table, the parts and values of a spec that are more than a field.

// nicKey is the key of netN in a spec whose NICs are numbered by their places.
func nicKey(n int) string {
	if n == 0 {
		return "network"
	}
	return rowOf("extra_networks")(n - 1)
}

func nics(family string) func(spec) []part[nic] {
	return func(vm spec) []part[nic] {
		var parts []part[nic]
		for number, n := range vm.AllNICs() {
			found := part[nic]{of: *n, name: family + strconv.Itoa(number), key: vm.NICKey(number)}
			if !n.Enabled {
				found.dropped = found.key + ".enabled"
			}
			parts = append(parts, found)
		}
		return parts
	}
}

func disks(vm spec) []part[disk] {
	parts := []part[disk]{{of: vm.Disk, name: vm.Disk.Slot.String()}}
	for i, d := range vm.ExtraDisks {
		if !d.Remove {
			parts = append(parts, part[disk]{of: d, name: d.Slot.String(), key: rowOf("extra_disks")(i)})
		}
	}
	return parts
}

func opticalDrives(vm spec) []part[*model.CDROM] {
	var parts []part[*model.CDROM]
	for key, drive := range vm.CDROMs() {
		parts = append(parts, part[*model.CDROM]{of: drive, name: drive.Slot.String(), key: key})
	}
	return parts
}

func nativeDrive(vm spec) []part[model.CloudInit] {
	if vm.CloudInit.Mode != model.ModeNative {
		return nil
	}
	return []part[model.CloudInit]{{of: vm.CloudInit, name: vm.CloudInit.Slot.String()}}
}

// serialPorts switches all four off for an empty list.
func serialPorts(vm spec) []part[string] {
	const key = "serial_devices"
	devices, dropped := vm.SerialDevices, ""
	if len(devices) == 0 {
		devices, dropped = make([]string, 4), key
	}
	var parts []part[string]
	for i, device := range devices {
		parts = append(parts, part[string]{of: device, name: "serial" + strconv.Itoa(i), key: key, dropped: dropped})
	}
	return parts
}

func sharedMemory(vm spec) []part[spec] {
	if vm.Memory.Shared == 0 {
		return []part[spec]{{of: vm, dropped: "memory.shared"}}
	}
	return whole(vm)
}

// switched is a device whose table has the key "enabled". Without a field for it, off is nil.
func switched[T any](key string, get func(spec) *T, enabled func(*T) bool) func(spec) []part[*T] {
	return func(vm spec) []part[*T] {
		if of := get(vm); of != nil && (enabled == nil || enabled(of)) {
			return []part[*T]{{of: of}}
		}
		return []part[*T]{{of: new(T), dropped: key + ".enabled"}}
	}
}

// bootOrder is never empty: left to itself, Proxmox could boot from the seed.
func bootOrder(vm spec) []string {
	if len(vm.BootOrder) > 0 {
		return vm.BootOrder
	}
	return []string{vm.Disk.Slot.String()}
}

func hotplug(vm spec) string {
	if vm.Hotplug != nil && len(vm.Hotplug) == 0 {
		return emptyList
	}
	return strings.Join(vm.Hotplug, ", ")
}

func balloon(vm spec) string {
	if vm.Memory.Minimum == nil {
		return ""
	}
	return vm.Memory.Minimum.String()
}

func machineType(vm spec) string {
	kind, _, _ := strings.Cut(vm.Machine, ","+viommu)
	return kind
}

func machineIOMMU(vm spec) string {
	if _, kind, found := strings.Cut(vm.Machine, ","+viommu); found {
		return viommu + kind
	}
	return ""
}

func addressing(a model.Addressing) string {
	if a.Mode == model.AddressNone {
		return ""
	}
	return a.String()
}

func address(a netip.Addr) string {
	if !a.IsValid() {
		return ""
	}
	return a.String()
}
