package model

// StoredPart is a part of a VM that gets a volume of its own. It points into its spec.
type StoredPart struct {
	Key       string // such as efi_disk
	Parameter string // such as efidisk0
	Storage   *string
	Format    *string // nil where the spec has no choice
}

// StoredParts returns the disks that are not existing volumes, the EFI disk, the TPM and the cloud-init drive.
func (vm *VM) StoredParts() []StoredPart {
	var parts []StoredPart
	for i, disk := range vm.Disks() {
		if disk.Volume == "" {
			parts = append(parts, StoredPart{vm.DiskKey(i), disk.Slot.String(), &disk.Storage, &disk.Format})
		}
	}
	if vm.EFIDisk != nil {
		parts = append(parts, StoredPart{"efi_disk", "efidisk0", &vm.EFIDisk.Storage, &vm.EFIDisk.Format})
	}
	if vm.TPM != nil {
		parts = append(parts, StoredPart{"tpm", "tpmstate0", &vm.TPM.Storage, nil})
	}
	if ci := &vm.CloudInit; vm.HasSeed() || ci.Mode == ModeNative {
		parts = append(parts, StoredPart{"cloud_init", ci.Slot.String(), &ci.Storage, &ci.Format})
	}
	return parts
}

// ShareStorageAndBridge gives the primary disk's storage and the first NIC's bridge to the parts that have none.
func (vm *VM) ShareStorageAndBridge() {
	for _, part := range vm.StoredParts() {
		if *part.Storage == "" {
			*part.Storage = vm.Disk.Storage
		}
	}
	for _, nic := range vm.NICs() {
		if nic.Bridge == "" {
			nic.Bridge = vm.Network.Bridge
		}
	}
}
