package plan

import (
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

// These checks are about what the guest can use. They are made here and not when a spec is read, so that they never
// stand in the way of a VM that exists.

// checkWindowsPassword is for mode native. source is the VM that it is cloned from, or nil.
func (c checker) checkWindowsPassword(source *inventory.Guest) {
	osType := c.spec.OSType
	if source != nil && !c.spec.Written("os_type") {
		osType = source.Config["ostype"]
	}
	if ci := c.spec.CloudInit; ci.Mode == model.ModeNative && ci.Password != "" && model.IsWindows(osType) {
		c.problem("cloud_init.password: Windows would take the hash itself for the password, and pvefleet sends no " +
			`password in clear; remove it, and set one with a script for Cloudbase-Init in cloud_init.mode = "custom"`)
	}
}

// driverlessDevice is a device that a guest's kernel cannot see.
type driverlessDevice struct {
	key, parameter string
	name           string
	neededAtBoot   bool
}

// checkDrivers refuses a new VM whose image cannot see one of its devices.
func (c checker) checkDrivers() {
	kernel, limited := c.spec.Image.CloudKernel()
	if !limited {
		return
	}
	installsKernel := slices.ContainsFunc(c.spec.CloudInit.Packages, func(name string) bool {
		return strings.HasPrefix(name, "linux-image-")
	})
	for _, device := range driverlessDevices(c.spec, kernel) {
		if device.neededAtBoot || !installsKernel {
			c.problem("%s: the kernel of %s has no driver for %s; this image has: %s",
				device.key, c.spec.Image.DisplayName(), device.name, kernel.FullImage)
		}
	}
}

// noteMissingDrivers is for the devices that an update sets. The guest may have been given another kernel since.
func (c checker) noteMissingDrivers(g *inventory.Guest, params proxmox.Params) {
	kernel, limited := c.spec.Image.CloudKernel()
	if !limited || g.Marker == nil || g.Marker.Source != c.spec.Image.DisplayName() {
		return
	}
	for _, device := range driverlessDevices(c.spec, kernel) {
		if params[device.parameter] != "" {
			c.note("%s: the kernel of %s has no driver for %s; the guest needs the package linux-image-amd64 first",
				device.key, g.Marker.Source, device.name)
		}
	}
}

func driverlessDevices(spec *model.VM, kernel catalogue.CloudKernel) (devices []driverlessDevice) {
	for number, nic := range spec.NICs() {
		if nic.Model != "virtio" && nic.Model != "vmxnet3" {
			key := spec.NICKey(number) + ".model"
			devices = append(devices, driverlessDevice{key, fmt.Sprint("net", number), nic.Model, true})
		}
	}
	for i := range spec.USB {
		devices = append(devices, driverlessDevice{"usb", fmt.Sprint("usb", i), "USB", false})
	}
	if spec.Audio != nil && spec.Audio.Enabled {
		devices = append(devices, driverlessDevice{"audio", "audio0", "sound", false})
	}

	drives := map[model.Slot]string{spec.CloudInit.Slot: "cloud_init.interface"}
	slots := []model.Slot{spec.CloudInit.Slot}
	for i, disk := range spec.Disks() {
		slots = append(slots, disk.Slot)
		drives[disk.Slot] = spec.DiskKey(i) + ".interface"
	}
	knowsController := strings.HasPrefix(spec.SCSIHardware, "virtio") || spec.SCSIHardware == "pvscsi"
	for _, slot := range slots {
		switch {
		case slot.Bus == model.SCSI && !knowsController:
			devices = append(devices, driverlessDevice{"scsi_hardware", "scsihw", spec.SCSIHardware, true})
		case kernel.HasSATA:
		case slot.Bus == model.SATA:
			devices = append(devices, driverlessDevice{drives[slot], slot.String(), "SATA", true})
		case slot.Bus == model.IDE && strings.Contains(spec.Machine, "q35"):
			devices = append(devices, driverlessDevice{drives[slot], slot.String(), "IDE on q35, which is SATA", true})
		}
	}
	return sliceutil.AppendUnique(nil, devices...)
}
