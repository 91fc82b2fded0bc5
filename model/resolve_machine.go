package model

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/sliceutil"
)

// IsWindows reports whether an os_type is one of Windows, such as win11 or w2k8.
func IsWindows(osType string) bool { return strings.HasPrefix(osType, "w") }

func (r *resolver) resolveMachine() {
	vm := r.vm
	if vm.AMDSEV != nil && vm.BIOS != "ovmf" && r.allValid("bios") {
		r.fail(r.vm.strongestUnder("amd_sev").key, "AMD SEV needs UEFI", `set bios = "ovmf"`)
	}
	switch {
	case vm.BIOS != "ovmf":
		if vm.EFIDisk != nil {
			r.ruleOut("efi_disk", "an EFI disk needs UEFI", `set bios = "ovmf"`, "bios")
		}
		vm.EFIDisk = nil
	case vm.AMDSEV != nil && vm.AMDSEV.Type == "snp":
		r.ruleOut("efi_disk", "a VM with SEV-SNP cannot have an EFI disk", "remove it", "amd_sev.type")
		vm.EFIDisk = nil
	default:
		efi := ensure(&vm.EFIDisk)
		efi.Storage = cmp.Or(efi.Storage, vm.Disk.Storage)
		efi.Type = cmp.Or(efi.Type, "4m")
		if efi.PreEnrolledKeys && efi.Type != "4m" {
			r.fail("efi_disk.pre_enrolled_keys", "Secure Boot keys need an EFI disk of type 4m", `set efi_disk.type = "4m"`)
		}
	}
	if vm.TPM != nil {
		vm.TPM.Storage = cmp.Or(vm.TPM.Storage, vm.Disk.Storage)
	}
	vm.Hotplug = sliceutil.Distinct(vm.Hotplug)
	r.checkSMBIOS()
}

func (r *resolver) checkSMBIOS() {
	s := r.vm.SMBIOS
	if s == nil {
		return
	}
	length := len("base64=1,uuid=") + 36
	for key, value := range map[string]string{
		"family": s.Family, "manufacturer": s.Manufacturer, "product": s.Product, "serial": s.Serial, "sku": s.SKU,
		"version": s.Version,
	} {
		if value != "" {
			length += len(","+key+"=") + base64.StdEncoding.EncodedLen(len(value))
		}
	}
	if length > 512 {
		r.fail(r.vm.strongestUnder("smbios").key,
			fmt.Sprintf("the SMBIOS values come to %d characters encoded, and Proxmox takes 512", length), "shorten them")
	}
}

// nameDevice gives a row the parameter of its place in the list, unless it names one.
func (r *resolver) nameDevice(list string, row int, device *string, taken map[string]bool) {
	*device = cmp.Or(*device, list+strconv.Itoa(row))
	if taken[*device] {
		r.fail(rowKey(list, row)+".device", *device+" is taken by an earlier row", "name another device")
	}
	taken[*device] = true
}

func (r *resolver) resolveDevices() {
	vm := r.vm
	devices := map[string]bool{}
	for i := range vm.HostPCI {
		key := rowKey("hostpci", i)
		pci := &vm.HostPCI[i]
		r.nameDevice("hostpci", i, &pci.Device, devices)
		r.checkOneOf(key, "id", pci.ID, pci.Mapping)
		if pci.PCIe && !isQ35(vm.Machine) && r.allValid("machine") {
			r.fail(key+".pcie", "PCI Express needs a q35 machine", `set machine = "q35"`)
		}
	}
	for i, usb := range vm.USB {
		devices["usb"+strconv.Itoa(i)] = true
		r.checkOneOf(rowKey("usb", i), "host", usb.Host, usb.Mapping)
	}
	for i, share := range vm.VirtioFS {
		key := rowKey("virtiofs", i)
		if share.Mapping == "" {
			r.fail(key+".mapping", "the shared folder has no mapping", "name a directory mapping of the datacenter")
		}
		if share.ExposeACL && IsWindows(vm.OSType) {
			r.fail(key+".expose_acl", "Windows guests cannot mount a folder with ACLs", "remove it")
		}
	}
	if len(vm.VirtioFS) > 0 && slices.Contains(vm.Hotplug, "memory") {
		r.fail("virtiofs", "shared folders do not work with memory hotplug", "take memory out of hotplug")
	}
	r.checkDisplay()
	r.resolveBootOrder(devices)
}

func (r *resolver) checkOneOf(row, rawKey, raw, mapping string) {
	if (raw == "") == (mapping == "") && r.allValid(row+"."+rawKey) {
		r.fail(row+".mapping", "the device needs exactly one of mapping and "+rawKey,
			"prefer mapping, which needs no root login")
	}
}

func (r *resolver) checkDisplay() {
	vga := r.vm.VGA
	if vga == nil {
		return
	}
	digit, serial := strings.CutPrefix(vga.Type, "serial")
	if port, _ := strconv.Atoi(digit); serial && r.allValid("serial_devices") &&
		(port >= len(r.vm.SerialDevices) || r.vm.SerialDevices[port] != "socket") {
		r.fail("vga.type", "the VM has no socket on "+vga.Type, `add "socket" to serial_devices`)
	}
	if vga.Clipboard != "" && (serial || vga.Type == "none") {
		r.ruleOut("vga.clipboard", "a clipboard needs a graphical display", "remove it, or choose another vga.type",
			"vga.type")
		vga.Clipboard = ""
	}
}

// resolveBootOrder checks that each boot device exists. devices holds the PCI and USB devices so far.
func (r *resolver) resolveBootOrder(devices map[string]bool) {
	vm := r.vm
	if len(vm.BootOrder) == 0 {
		vm.BootOrder = vm.defaultBootOrder()
		return
	}
	for _, disk := range vm.Disks() {
		devices[disk.Slot.String()] = true
	}
	for _, drive := range vm.CDROMs() {
		devices[drive.Slot.String()] = true
	}
	for number, nic := range vm.AllNICs() {
		devices["net"+strconv.Itoa(number)] = nic.Enabled
	}
	vm.BootOrder = sliceutil.Distinct(vm.BootOrder)
	for _, device := range vm.BootOrder {
		// A clone also has its source's devices, and a disk without a slot has a problem of its own.
		if !devices[device] && !devices[""] && !vm.Clone.Wanted() {
			r.fail("boot_order", "the VM has no "+device, "its primary disk is "+vm.Disk.Slot.String())
		}
	}
}
