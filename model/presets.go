package model

import (
	"maps"
	"sync"
)

// builtinPresets are docker, and the two sets of defaults of the Terraform module bgp-proxmox-vm-cloudimage. Those
// differ from the module in two ways: the SCSI controller stays one that honours iothread, and the agent stays off in
// the modes that do not install it.
var builtinPresets = sync.OnceValue(func() map[string]Layer {
	presets := map[string]Layer{}
	for name, settings := range map[string][]string{
		"docker": {"cloud_init.docker=true"},
		"terraform-module": {
			"cpu.cores=2", "cpu.type=host", "memory.size=4G", "bios=ovmf", "agent.timeout=10m",
			"disk.discard=true", "disk.iothread=true", "disk.ssd=true", "on_boot=false", "on_destroy.stop=true",
		},
		"terraform-strict": {
			"cpu.cores=1", "cpu.type=qemu64", "memory.size=512M", "memory.minimum=0", "bios=seabios", "agent.enabled=false",
			"agent.timeout=15m",
			"disk.discard=false", "disk.iothread=false", "disk.ssd=false", "on_boot=true", "on_destroy.stop=false",
		},
	} {
		presets[name], _ = ParseSettings(settings, Position{File: "preset " + name}) // a fault would be reported on use
	}
	return presets
})

// BuiltinPresets are the presets that need no definition.
func BuiltinPresets() map[string]Layer { return maps.Clone(builtinPresets()) }
