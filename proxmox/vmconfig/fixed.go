package vmconfig

import (
	"slices"

	"pvefleet/model"
	"pvefleet/proxmox"
)

// DiffFixed compares the written keys whose parameters Diff never changes once they exist: the EFI disk, the
// TPM's state and, in mode native, Proxmox's own cloud-init fields.
func DiffFixed(vm *model.VM, config proxmox.Config) []Change {
	var changes []Change
	compare := func(at place, value string) {
		_, found := at.amend(current(config), value, func(i int) bool {
			key := at.keyOf(at.options[i])
			return vm.Written(key) && at.values[i] != "" && model.EffectOf(key) == model.NeedsRebuild
		})
		changes = append(changes, found...)
	}
	for _, at := range placesOf(stateDrives, vm) {
		if value := config[at.name]; value != "" {
			compare(at, withFormat(at, value))
		}
	}
	if vm.TPM == nil && vm.Written("tpm.enabled") && config["tpmstate0"] != "" {
		changes = append(changes, Change{Key: "tpm.enabled", From: "true", To: "false"})
	}
	isNative := slices.ContainsFunc(Describe(config).Drives, func(d Drive) bool { return d.CloudInit })
	if isNative && vm.CloudInit.Mode == model.ModeNative {
		for _, at := range placesOf(firstBoot, vm) {
			if value := config[at.name]; value != "" {
				compare(at, value)
			}
		}
	}
	return changes
}

// withFormat spells out a drive's format, which Proxmox leaves to the volume's name.
func withFormat(at place, value string) string {
	properties := at.parse(value)
	properties.Set("format", formatOf(properties))
	return properties.String()
}

// HasHotplug reports whether a running VM with this config takes one kind of change at once, such as "network".
func HasHotplug(config proxmox.Config, feature string) bool {
	features := defaultHotplug
	if value := config["hotplug"]; value != "" {
		features = readHotplug(value)
	}
	return slices.Contains(proxmox.SplitList(features), feature)
}

// FirstBootKey returns our key for one of Proxmox's own cloud-init parameters, such as ciuser.
func FirstBootKey(parameter string) (key string, found bool) {
	at, found := find(firstBoot, parameter)
	if !found {
		return "", false
	}
	return at.keyOf(at.options[0]), true
}
