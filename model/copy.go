package model

import (
	"maps"
	"reflect"
	"slices"
)

// Copy returns a VM that can be changed without changing the original.
// Only the record of what was written is shared, because nothing changes that after Resolve.
func (vm *VM) Copy() *VM {
	copied := *vm
	copied.Spec = vm.clone()
	copied.Notes = slices.Clone(vm.Notes)
	return &copied
}

// SameVM reports whether two VMs have the same values, however those were written. A nil VM is like no other.
func SameVM(a, b *VM) bool {
	return a != nil && b != nil && a.Host == b.Host && reflect.DeepEqual(a.comparable(), b.comparable())
}

func (vm *VM) comparable() Spec {
	spec := vm.Spec
	spec.Count = 1
	spec.Disk.Interface = "" // Disk.Slot says the same
	return spec
}

// clone is a deep copy. A nil list stays nil and an empty one stays empty, as some keys tell them apart.
func (s Spec) clone() Spec {
	s.Tags = slices.Clone(s.Tags)
	s.Hosts = slices.Clone(s.Hosts)
	s.Nodes = slices.Clone(s.Nodes)
	s.After = slices.Clone(s.After)
	s.Playbooks = slices.Clone(s.Playbooks)
	s.Bake.RunCmd = slices.Clone(s.Bake.RunCmd)
	s.CPU.Flags = slices.Clone(s.CPU.Flags)
	s.ExtraDisks = slices.Clone(s.ExtraDisks)
	s.ExtraCDROMs = slices.Clone(s.ExtraCDROMs)
	s.Network.Trunks = slices.Clone(s.Network.Trunks)
	s.ExtraNetworks = slices.Clone(s.ExtraNetworks)
	s.BootOrder = slices.Clone(s.BootOrder)
	s.Hotplug = slices.Clone(s.Hotplug)
	s.SerialDevices = slices.Clone(s.SerialDevices)
	s.NUMA = slices.Clone(s.NUMA)
	s.HostPCI = slices.Clone(s.HostPCI)
	s.USB = slices.Clone(s.USB)
	s.VirtioFS = slices.Clone(s.VirtioFS)
	s.CloudInit.SSHKeys = slices.Clone(s.CloudInit.SSHKeys)
	s.CloudInit.Groups = slices.Clone(s.CloudInit.Groups)
	s.CloudInit.DNSServers = slices.Clone(s.CloudInit.DNSServers)
	s.CloudInit.Packages = slices.Clone(s.CloudInit.Packages)
	s.CloudInit.RunCmd = slices.Clone(s.CloudInit.RunCmd)
	s.CloudInit.WriteFiles = slices.Clone(s.CloudInit.WriteFiles)
	s.CloudInit.Extra = slices.Clone(s.CloudInit.Extra)
	s.Vars = maps.Clone(s.Vars)
	s.Secrets = maps.Clone(s.Secrets)
	s.Memory.Minimum = clonePointer(s.Memory.Minimum)
	s.CDROM = clonePointer(s.CDROM)
	s.EFIDisk = clonePointer(s.EFIDisk)
	s.TPM = clonePointer(s.TPM)
	s.AMDSEV = clonePointer(s.AMDSEV)
	s.Audio = clonePointer(s.Audio)
	s.VGA = clonePointer(s.VGA)
	s.Watchdog = clonePointer(s.Watchdog)
	s.RNG = clonePointer(s.RNG)
	s.SMBIOS = clonePointer(s.SMBIOS)
	s.HA = s.HA.clone()
	s.Firewall = s.Firewall.clone()
	s.Startup = clonePointer(s.Startup)
	for i := range s.ExtraNetworks {
		s.ExtraNetworks[i].Trunks = slices.Clone(s.ExtraNetworks[i].Trunks)
	}
	if s.RNG != nil {
		s.RNG.MaxBytes = clonePointer(s.RNG.MaxBytes)
	}
	if s.Startup != nil {
		s.Startup.Order = clonePointer(s.Startup.Order)
		s.Startup.UpDelay = clonePointer(s.Startup.UpDelay)
		s.Startup.DownDelay = clonePointer(s.Startup.DownDelay)
	}
	return s
}

func clonePointer[T any](pointer *T) *T {
	if pointer == nil {
		return nil
	}
	return new(*pointer)
}
