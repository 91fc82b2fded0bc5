package vmconfig

import (
	"maps"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox"
)

// Create is all the hardware of a create call: Settings, and every drive. imports has, by slot, the volume that a
// disk or the seed is copied from.
func Create(vm *model.VM, imports map[string]string) (proxmox.Params, error) {
	params, err := Settings(vm)
	if err != nil {
		return nil, err
	}
	maps.Copy(params, StateDrives(vm))
	for _, disk := range vm.Disks() {
		slot := disk.Slot.String()
		params[slot] = NewDrive(*disk, imports[slot])
	}
	if vm.HasSeed() {
		slot := vm.CloudInit.Slot.String()
		params[slot] = SeedDrive(vm, imports[slot])
	}
	return params, nil
}

// SeedDrive is the value that makes the seed disk from an uploaded volume.
func SeedDrive(vm *model.VM, upload string) string {
	ci := vm.CloudInit
	seed := model.Disk{Slot: ci.Slot, Storage: ci.Storage, Format: ci.Format, Backup: true, Replicate: true}
	seed.Serial = seedSerial
	return NewDrive(seed, upload)
}

// SetTPMFormat gives a format to the TPM state that the parameters make, if they make one.
func SetTPMFormat(params proxmox.Params, format string) {
	if format != "" && strings.Contains(params["tpmstate0"], ":1,") {
		params["tpmstate0"] += ",format=" + format
	}
}
