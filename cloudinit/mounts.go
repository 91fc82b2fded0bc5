package cloudinit

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
)

// mountFunctions take the place of cloud-init's fs_setup and mounts. Those format a disk whose data has no
// signature, and only warn when a disk is missing.
//
//go:embed mounts.sh
var mountFunctions string

const (
	// mountedMark is there once all disks are mounted. From then on, fstab does the work.
	mountedMark = "/var/lib/cloud/instance/pvefleet-mounted"
	// mountFailure is a script that cloud-init runs at the end of the first boot.
	mountFailure = "/var/lib/cloud/instance/scripts/pvefleet-mount-failed"
)

// mountedDisks lists the disks with mount, each before those that are mounted inside it.
func mountedDisks(vm *model.VM) []*model.Disk {
	disks := sliceutil.Filter(vm.Disks(), func(disk *model.Disk) bool { return disk.Mount != "" })
	slices.SortFunc(disks, func(a, b *model.Disk) int { return cmp.Compare(a.Mount, b.Mount) })
	return disks
}

// mountScript is one shell command, a subshell, that mounts the VM's disks. It is empty if there are none.
func mountScript(vm *model.VM) string {
	disks := mountedDisks(vm)
	if len(disks) == 0 {
		return ""
	}
	script := "(\n[ ! -e " + mountedMark + " ] || exit 0\n" + mountFunctions
	for _, disk := range disks {
		words := append([]string{disk.Mount, disk.Filesystem, bytesToCheck(disk.Content)}, deviceIDs(disk)...)
		script += "mount_disk " + strings.Join(sliceutil.Map(words, textutil.ShellWord), " ") + "\n"
	}
	return script + ": >" + mountedMark + "\n)"
}

// bytesToCheck is how much of a disk without a signature must be zero before it is formatted.
func bytesToCheck(content model.DiskContent) string {
	switch content {
	case model.ContentZeros:
		return fmt.Sprint(int64(64 * units.MiB))
	case model.ContentLeftovers:
		return fmt.Sprint(int64(4 * units.KiB)) // all that LVM clears
	default:
		return "all"
	}
}

// deviceIDs are the names under /dev/disk/by-id of which the disk has one.
func deviceIDs(disk *model.Disk) []string {
	const scsi = "scsi-0QEMU_QEMU_HARDDISK_"
	serial, bySlot := disk.GuestSerial(), scsi+"drive-"+disk.Slot.String()
	switch {
	case disk.Slot.Bus == model.VirtIO:
		return []string{"virtio-" + serial}
	case disk.Slot.Bus != model.SCSI:
		return []string{"ata-QEMU_HARDDISK_" + serial}
	case serial == "":
		return []string{bySlot}
	default: // before machine version 10, a serial takes the place of the slot
		return []string{bySlot, scsi + serial}
	}
}

// mountCommands are for bootcmd, which runs before files are written and packages are installed.
func mountCommands(vm *model.VM) []string {
	if script := mountScript(vm); script != "" {
		return []string{script + " || exit 1"}
	}
	return nil
}

// mountGuard is for runcmd. cloud-init goes on after a failed bootcmd, and commands would write to the boot disk.
func mountGuard(vm *model.VM) []string {
	if len(mountedDisks(vm)) == 0 {
		return nil
	}
	return []string{"[ -e " + mountedMark + " ] || { cat " + mountLog + " >&2; exit 1; }"}
}

// mountLog is where mounts.sh leaves the reason for its failure.
const mountLog = "/run/pvefleet-mount-error"

// mountHook goes at the end of a boot hook. A hook's failure is only a warning, so it leaves a script that fails.
func mountHook(vm *model.VM) string {
	script := mountScript(vm)
	if script == "" {
		return ""
	}
	failing := textutil.ShellWord("#!/bin/sh\ncat " + mountLog + " >&2\nexit 1\n")
	return fmt.Sprintf("%s || {\nprintf %%s %s >%[3]s\nchmod 700 %[3]s\nexit 1\n}\n", script, failing, mountFailure)
}

// checkMounts refuses a mount in mode custom where no document of ours reaches the guest.
func checkMounts(vm *model.VM, vendorDataOff bool) model.Problems {
	settings := &vm.CloudInit
	index := slices.IndexFunc(vm.Disks(), func(disk *model.Disk) bool { return disk.Mount != "" })
	if index < 0 {
		return nil
	}
	key := vm.DiskKey(index) + ".mount"
	switch {
	case isIgnition(settings.UserData):
		return model.Problems{problem(vm, key, "a guest that reads Ignition runs nothing of pvefleet's",
			"mount the disk in the Ignition config")}
	case settings.UserData != "" && settings.VendorData != "":
		return model.Problems{problem(vm, key, "it travels in vendor-data, and this VM brings its own",
			"move what cloud_init.vendor_data does into the user-data")}
	case vendorDataOff:
		return model.Problems{problem(vm, key, "it travels in vendor-data, which the user-data switches off",
			"remove vendor_data from the user-data")}
	default:
		return nil
	}
}
