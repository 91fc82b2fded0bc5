package vmconfig

import (
	"slices"

	"pvefleet/model"
	"pvefleet/proxmox"
)

var slotlessVolumes = []string{"efidisk0", "tpmstate0", "vmstate"}

// Volumes returns, by parameter, every volume that a config holds for the VM's own use: disks, detached disks,
// state drives and saved memory. A disc in a CD-ROM drive is not among them, but the cloud-init drive is.
func Volumes(config proxmox.Config) map[string]Drive {
	volumes := map[string]Drive{}
	for name, value := range config {
		d, isSlot := readDrive(name, value)
		if !isSlot {
			if !IsUnused(name) && !slices.Contains(slotlessVolumes, name) {
				continue
			}
			d, _ = readDrive("scsi0", value) // the value has the same form as a slot's
			d.Slot = model.Slot{}
		}
		if d.Storage != "" && (!d.CDROM || d.CloudInit) {
			volumes[name] = d
		}
	}
	return volumes
}

// IsUnused reports whether a parameter lists a detached disk.
func IsUnused(parameter string) bool {
	_, unused := numberIn("unused", parameter)
	return unused
}

// MakesOrFreesVolumes reports whether a write to a VM with this config allocates or deletes a volume.
func MakesOrFreesVolumes(params proxmox.Params, config proxmox.Config) bool {
	for name, value := range params {
		_, isSlot := readDrive(name, value)
		if (isSlot || slices.Contains(slotlessVolumes, name)) && VolumeOf(value) != VolumeOf(config[name]) {
			return true
		}
	}
	return slices.ContainsFunc(proxmox.SplitList(params["delete"]), IsUnused)
}

// VolumeOf returns the volume in the value of a drive or of unusedN.
func VolumeOf(value string) string { return drive.parse(value).Get("file") }
