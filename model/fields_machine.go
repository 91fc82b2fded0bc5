package model

import (
	"fmt"
	"slices"
	"strings"

	"pvefleet/model/textutil"
)

var (
	isMachine = pattern(`pc|q35|pc(-i440fx|-q35)?-\d+(\.\d+)+(\+pve\d+)?(\.pxe)?|virt(-\d+(\.\d+)+)?(\+pve\d+)?`)

	machineType = checkedText(func(text string) (string, error) {
		text = strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(text, " ", "")), "type=")
		name, option, hasOption := strings.Cut(text, ",")
		switch {
		case !isMachine(name):
			return "", fmt.Errorf("%s is not pc, q35 or a pinned version such as pc-q35-9.2", textutil.Quote(name))
		case hasOption && option != "viommu=virtio" && option != "viommu=intel":
			return "", fmt.Errorf("%s is not viommu=virtio or viommu=intel", textutil.Quote(option))
		case option == "viommu=intel" && !isQ35(name):
			return "", withFix(fmt.Errorf("%s needs q35", option), `write "q35,viommu=intel"`)
		}
		return text, nil
	})
)

func isQ35(machine string) bool { return strings.Contains(machine, "q35") }

// splitHotplug also takes Proxmox's 0 for none and 1 for its usual three.
func splitHotplug(text string) []string {
	on, _, err := boolean.parse(strings.TrimSpace(text))
	switch {
	case on:
		return []string{"network", "disk", "usb"}
	case err == nil || strings.EqualFold(strings.TrimSpace(text), "none"):
		return nil
	}
	return splitWords(text)
}

func machineFields() []Field {
	hotplug := func(t *target) *[]string { return &t.Hotplug }
	efi := func(t *target) *EFIDisk { return ensure(&t.EFIDisk) }
	sev := func(t *target) *AMDSEV { return ensure(&t.AMDSEV) }
	return slices.Concat([]Field{
		scalar("bios", "Firmware", "ovmf is UEFI, and brings an EFI disk.",
			oneOf("seabios", "ovmf"), func(t *target) *string { return &t.BIOS }).
			byDefault("seabios").onChange(NeedsReboot),
		scalar("machine", "Machine",
			`pc, q35 or a pinned version such as pc-q35-9.2, with ",viommu=virtio" or ",viommu=intel" if wanted.`,
			machineType, func(t *target) *string { return &t.Machine }).
			describeDefault("pc").onChange(NeedsReboot),
		scalar("os_type", "OS type", "The guest's system; l26 is any recent Linux.",
			oneOf("l26", "l24", "other", "solaris", "wxp", "w2k", "w2k3", "w2k8", "wvista", "win7", "win8", "win10", "win11"),
			func(t *target) *string { return &t.OSType }).
			byDefault("l26").onChange(NeedsReboot),
		list("boot_order", "Boot order", "Devices to boot from, such as scsi0, ide3 or net0.",
			caseInsensitive(matching(`(ide|sata|scsi|virtio|net|hostpci|usb)\d{1,2}`, "a device such as scsi0 or net0")),
			func(t *target) *[]string { return &t.BootOrder }).
			describeDefault("the primary disk; without an image, then the CD-ROMs or the network").onChange(NeedsReboot),
		scalar("acpi", "ACPI", "Without it and the guest agent, a clean shutdown cannot be asked for.",
			boolean, func(t *target) *bool { return &t.ACPI }).
			byDefault("true").onChange(NeedsReboot),
		// Proxmox applies this live, except when the old or the new value has cpu or memory.
		list("hotplug", "Hotplug", "What can be added while it runs; [] is nothing.",
			oneOf("network", "disk", "usb", "cpu", "memory", "cloudinit"), hotplug).
			asList(hotplug, splitHotplug).describeDefault("network, disk, usb").onChange(NeedsReboot),
		scalar("kvm_arguments", "KVM arguments", "Passed straight to QEMU on the node. Needs root@pam.",
			singleLine.withBraces(literal), func(t *target) *string { return &t.KVMArguments }).
			onChange(NeedsReboot),
		scalar("hook_script", "Hook script", "A snippet on the node that runs as the VM starts and stops. Needs root@pam.",
			matching(volumeID, "a volume id such as local:snippets/hook.sh"), func(t *target) *string { return &t.HookScript }).
			onChange(InPlace),

		scalar("efi_disk.storage", "EFI disk: storage", "Where UEFI keeps its settings.",
			storageID, func(t *target) *string { return &efi(t).Storage }).
			from(SourceDiskStorages).describeDefault("the primary disk's").onChange(InPlace),
		scalar("efi_disk.format", "EFI disk: format", "Raw on file storage blocks snapshots of the whole VM.",
			diskFormat, func(t *target) *string { return &efi(t).Format }).
			describeDefault("one that allows snapshots").onChange(InPlace),
		scalar("efi_disk.type", "EFI disk: type", "Secure Boot needs 4m.",
			oneOf("4m", "2m"), func(t *target) *string { return &efi(t).Type }).
			describeDefault("4m").onChange(NeedsRebuild),
		scalar("efi_disk.pre_enrolled_keys", "Secure Boot keys", "Enrol the usual keys, which turns Secure Boot on.",
			boolean, func(t *target) *bool { return &efi(t).PreEnrolledKeys }).
			describeDefault("false").onChange(NeedsRebuild),

		enableSwitch("tpm.enabled", "TPM", "A virtual trusted platform module.", func(t *target) **TPM { return &t.TPM }).
			shorthand().onChange(NeedsReboot),
		scalar("tpm.storage", "TPM: storage", "Where its state is kept.",
			storageID, func(t *target) *string { return &ensure(&t.TPM).Storage }).
			from(SourceDiskStorages).describeDefault("the primary disk's").onChange(InPlace),
		scalar("tpm.version", "TPM: version", "Fixed once it is made.",
			oneOf("v2.0", "v1.2"), func(t *target) *string { return &ensure(&t.TPM).Version }).
			byDefault("v2.0").onChange(NeedsRebuild),

		enableSwitch("amd_sev.enabled", "AMD SEV", "Encrypt the guest's memory. Needs OVMF and root@pam.",
			func(t *target) **AMDSEV { return &t.AMDSEV }).
			shorthand().onChange(NeedsReboot),
		scalar("amd_sev.type", "SEV: type", "A VM with snp has no EFI disk.",
			oneOf("std", "es", "snp"), func(t *target) *string { return &sev(t).Type }).
			byDefault("std").onChange(NeedsReboot),
		scalar("amd_sev.allow_smt", "SEV: allow SMT", "Allow simultaneous multithreading, with snp.",
			boolean, func(t *target) *bool { return &sev(t).AllowSMT }).
			byDefault("true").onChange(NeedsReboot),
		scalar("amd_sev.kernel_hashes", "SEV: kernel hashes", "Add the kernel's hashes to the measured firmware.",
			boolean, func(t *target) *bool { return &sev(t).KernelHashes }).
			describeDefault("false").onChange(NeedsReboot),
		scalar("amd_sev.no_debug", "SEV: no debugging", "Forbid debugging the guest.",
			boolean, func(t *target) *bool { return &sev(t).NoDebug }).
			describeDefault("false").onChange(NeedsReboot),
		scalar("amd_sev.no_key_sharing", "SEV: no key sharing", "Forbid sharing keys with other guests.",
			boolean, func(t *target) *bool { return &sev(t).NoKeySharing }).
			describeDefault("false").onChange(NeedsReboot),
	}, smbiosFields())
}

func smbiosFields() []Field {
	smbios := func(t *target) *SMBIOS { return ensure(&t.SMBIOS) }
	text := func(key string, at func(*SMBIOS) *string) Field {
		return scalar("smbios."+key, "SMBIOS: "+key, "What the guest reads as its system's "+key+".",
			singleLine.withBraces(expandKnown), func(t *target) *string { return at(smbios(t)) }).
			onChange(NeedsReboot).mayBeEmpty()
	}
	return []Field{
		text("family", func(s *SMBIOS) *string { return &s.Family }),
		text("manufacturer", func(s *SMBIOS) *string { return &s.Manufacturer }),
		text("product", func(s *SMBIOS) *string { return &s.Product }),
		text("serial", func(s *SMBIOS) *string { return &s.Serial }),
		text("sku", func(s *SMBIOS) *string { return &s.SKU }),
		text("version", func(s *SMBIOS) *string { return &s.Version }),
		scalar("smbios.uuid", "SMBIOS: UUID", "The system's UUID. No two VMs may share one.",
			caseInsensitive(matching(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`, "a UUID")),
			func(t *target) *string { return &smbios(t).UUID }).
			describeDefault("a new one").onChange(NeedsReboot),
	}
}
