package vmconfig

import (
	"maps"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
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

// TagSet is the form in which Proxmox usually keeps tags: lower case, sorted, each once.
func TagSet(tags ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(sliceutil.Map(tags, strings.ToLower))))
}

// TagsParam is the value of the parameter tags, with pvefleet's own tag added.
// Of tags that differ only in case the first stays as it is, since a datacenter may honour case.
func TagsParam(tags ...string) string {
	var distinct []string
	for _, tag := range slices.Concat(tags, []string{model.IndexTag}) {
		if !slices.ContainsFunc(distinct, func(other string) bool { return strings.EqualFold(tag, other) }) {
			distinct = append(distinct, tag)
		}
	}
	slices.Sort(distinct)
	return strings.Join(distinct, ";")
}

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

var slotlessVolumes = []string{"efidisk0", "tpmstate0", "vmstate"}

// FirstBootKey returns our key for one of Proxmox's own cloud-init parameters, such as ciuser.
func FirstBootKey(parameter string) (key string, found bool) {
	at, found := find(firstBoot, parameter)
	if !found {
		return "", false
	}
	return at.keyOf(at.options[0]), true
}
