package model

import (
	"errors"
	"math"
	"slices"
	"strings"

	"pvefleet/model/catalogue"
	"pvefleet/model/units"
)

// discard also takes Proxmox's own word for false.
var discard = kind[bool]{typ: TypeBool, braces: literal, parse: func(text string) (bool, string, error) {
	if strings.EqualFold(text, "ignore") {
		text = "false"
	}
	return boolean.parse(text)
}}

var existingVolume = matching(`[A-Za-z][A-Za-z0-9._-]*[A-Za-z0-9]:[^,=;\s]*[^,=;\s\d.][^,=;\s]*|/dev/[^,=;\s]+`,
	"a volume id such as local-lvm:vm-100-disk-1, or a device path")

var diskSerial = checkedText(func(text string) (string, error) {
	if len(text) > 20 {
		return "", errors.New("a serial has 20 bytes at most")
	}
	text, _, err := singleLine.parse(text)
	return text, err
}).withBraces(expandKnown)

var diskName = matching(`[A-Za-z0-9][A-Za-z0-9._-]{0,31}`, "up to 32 letters, digits, dots, dashes and underscores")

func diskSection() []Field {
	primary := func(t *target) *Disk { return &t.Disk }
	extra := func(t *target) *Disk { return &t.ExtraDisks[t.row] }
	diskSize := size(units.GiB, units.MiB)
	return slices.Concat(
		inTable("disk", append([]Field{
			scalar("size", "Disk size", `Such as "40G". A bare number is GiB.`,
				diskSize, func(t *target) *units.Size { return &t.Disk.Size }).
				byDefault("20G").shorthand().onChange(InPlace),
			scalar("storage", "Storage", "Where the disk goes; also the default for the VM's other disks.",
				storageID, func(t *target) *string { return &t.Disk.Storage }).
				from(SourceDiskStorages).describeDefault(defaultFromHost).onChange(InPlace),
			scalar("interface", "Interface", "scsi, virtio or sata, with an index if wanted. A bus alone means index 0.",
				diskInterface("the primary disk", SCSI, VirtIO, SATA), func(t *target) *string { return &t.Disk.Interface }).
				describeDefault("scsi0").onChange(NeedsRebuild),
		}, diskOptions(primary)...)),
		[]Field{
			tables("extra_disks", "Extra disks", "More disks. Each needs a size, an image or a volume.",
				56, func(t *target) *[]Disk { return &t.ExtraDisks }, append([]Field{
					scalar("size", "Size", `Such as "100G". A bare number is GiB.`,
						diskSize, func(t *target) *units.Size { return &extra(t).Size }).
						shorthand().onChange(InPlace),
					scalar("storage", "Storage", "Where the disk goes.",
						storageID, func(t *target) *string { return &extra(t).Storage }).
						from(SourceDiskStorages).describeDefault("the primary disk's").onChange(InPlace),
					scalar("interface", "Interface", "scsi, virtio, sata or ide, with an index if wanted. A bus alone means index 0.",
						diskInterface("a disk", SCSI, VirtIO, SATA, IDE), func(t *target) *string { return &extra(t).Interface }).
						describeDefault("the next free on the primary disk's bus").onChange(NeedsReboot),
					scalar("name", "Name", "Says which disk of the VM the entry is, wherever it stands in the list.",
						diskName, func(t *target) *string { return &extra(t).Name }).
						onChange(InPlace),
					scalar("mount", "Mount at", "Where the guest mounts it. A blank disk is formatted first, and no other.",
						mountPoint, func(t *target) *string { return &extra(t).Mount }).
						onChange(NeedsRebuild),
					scalar("filesystem", "Filesystem", "For mount. The image must have its mkfs.",
						oneOf(defaultFilesystem, "xfs", "btrfs"), func(t *target) *string { return &extra(t).Filesystem }).
						describeDefault(defaultFilesystem).onChange(NeedsRebuild),
					imageField("Content to import, named as for the VM's image.",
						func(t *target) *catalogue.Image { return &extra(t).Image }),
					scalar("volume", "Volume", "An existing volume to attach. A device path needs root@pam.",
						existingVolume, func(t *target) *string { return &extra(t).Volume }).
						onChange(NeedsRebuild),
					scalar("remove", "Remove", "Delete the disk that has this name, interface or serial, with its data.",
						boolean, func(t *target) *bool { return &extra(t).Remove }).
						describeDefault("false").onChange(NeedsReboot).hotplug("disk"),
				}, diskOptions(extra)...)...).
				onChange(NeedsReboot).hotplug("disk"),
			scalar("scsi_hardware", "SCSI controller", "Only virtio-scsi-single gives each disk an I/O thread.",
				oneOf("virtio-scsi-single", "virtio-scsi-pci", "lsi", "lsi53c810", "megasas", "pvscsi"),
				func(t *target) *string { return &t.SCSIHardware }).
				byDefault("virtio-scsi-single").onChange(NeedsReboot),
		},
		cdromFields(),
	)
}

// diskOptions are the keys that the primary disk and extra ones share.
func diskOptions(disk func(*target) *Disk) []Field {
	rate := func(key, label, help string, at func(*DiskSpeed) *float64) Field {
		return scalar("speed."+key, label, help+", in megabytes a second.",
			number(0, math.MaxInt32), func(t *target) *float64 { return at(&disk(t).Speed) }).
			onChange(InPlace)
	}
	operations := func(key, label, help string, at func(*DiskSpeed) *int) Field {
		return scalar("speed.iops_"+key, label, help+", in operations a second.",
			anyCount, func(t *target) *int { return at(&disk(t).Speed) }).
			onChange(InPlace)
	}
	return []Field{
		scalar("format", "Format", "As far as the storage can hold it.",
			diskFormat, func(t *target) *string { return &disk(t).Format }).
			describeDefault("one that allows snapshots").onChange(InPlace),
		scalar("discard", "Discard", "Give space that the guest frees back to the storage.",
			discard, func(t *target) *bool { return &disk(t).Discard }).
			byDefault("true").onChange(NeedsReboot),
		scalar("ssd", "SSD", "Show it to the guest as an SSD. Not on virtio.",
			boolean, func(t *target) *bool { return &disk(t).SSD }).
			byDefault("true").describeDefault("true where the bus takes it").onChange(NeedsReboot),
		scalar("iothread", "I/O thread", "A thread of its own. On virtio, or on scsi with virtio-scsi-single.",
			boolean, func(t *target) *bool { return &disk(t).IOThread }).
			byDefault("true").describeDefault("true where the bus takes it").onChange(NeedsReboot),
		scalar("cache", "Cache", "How the node caches it.",
			oneOf("none", "directsync", "writethrough", "writeback", "unsafe"),
			func(t *target) *string { return &disk(t).Cache }).
			describeDefault("none").onChange(NeedsReboot),
		scalar("aio", "Async I/O", "How QEMU does its I/O. native needs cache none or directsync.",
			oneOf("io_uring", "native", "threads"), func(t *target) *string { return &disk(t).AIO }).
			describeDefault("Proxmox's choice").onChange(NeedsReboot),
		scalar("backup", "Back up", "Include it in backups.",
			boolean, func(t *target) *bool { return &disk(t).Backup }).
			byDefault("true").onChange(InPlace),
		scalar("replicate", "Replicate", "Include it in replication jobs.",
			boolean, func(t *target) *bool { return &disk(t).Replicate }).
			byDefault("true").onChange(InPlace),
		// Proxmox stores a new serial at once, but the guest sees it only after a restart.
		scalar("serial", "Serial", "Up to 20 bytes, which the guest shows in /dev/disk/by-id.",
			diskSerial, func(t *target) *string { return &disk(t).Serial }).
			onChange(NeedsReboot),
		rate("read", "Read limit", "The limit on reads", func(s *DiskSpeed) *float64 { return &s.Read }),
		rate("read_burstable", "Read burst", "What reads may reach for a moment",
			func(s *DiskSpeed) *float64 { return &s.ReadBurstable }),
		rate("write", "Write limit", "The limit on writes", func(s *DiskSpeed) *float64 { return &s.Write }),
		rate("write_burstable", "Write burst", "What writes may reach for a moment",
			func(s *DiskSpeed) *float64 { return &s.WriteBurstable }),
		operations("read", "Read IOPS limit", "The limit on reads", func(s *DiskSpeed) *int { return &s.IOPSRead }),
		operations("read_burstable", "Read IOPS burst", "What reads may reach for a moment",
			func(s *DiskSpeed) *int { return &s.IOPSReadBurstable }),
		operations("write", "Write IOPS limit", "The limit on writes", func(s *DiskSpeed) *int { return &s.IOPSWrite }),
		operations("write_burstable", "Write IOPS burst", "What writes may reach for a moment",
			func(s *DiskSpeed) *int { return &s.IOPSWriteBurstable }),
	}
}
