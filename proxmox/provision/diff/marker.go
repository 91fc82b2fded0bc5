package diff

import (
	"cmp"
	"slices"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// NewMarker returns the marker of a VM that is about to be made, but for its VMID. source is the VM that it is
// cloned from, or nil. The salt is the fleet's, and peersDigest stands for the fleet's addresses.
func NewMarker(spec *model.VM, source *inventory.Guest, salt, peersDigest string) *marker.Marker {
	mark := &marker.Marker{
		Instance: marker.NewInstance(), Salt: salt, Made: marker.Imported, Source: sourceName(spec),
		Tags: spec.Tags, Devices: vmconfig.Devices(spec), Pool: spec.Pool, Destroy: destroyOptions(spec),
		Addresses: StaticAddresses(spec), DNS: writtenDNS(spec, marker.DNS{}), NICs: extraNICNumbers(spec),
		User: spec.CloudInit.User,
	}
	setIdentity(mark, spec)
	switch {
	case spec.Clone.Wanted():
		mark.Made = marker.Cloned
	case spec.LinkedClone || spec.Bake.Enabled:
		mark.Made, mark.Baked = marker.Linked, spec.Bake.Enabled
	}
	if spec.CloudInit.Mode == model.ModeCustom && !spec.Written("cloud_init.user") {
		mark.User = "" // the user's own user-data decides it
	}
	if spec.Written("timeouts.migrate") {
		mark.MigrateSeconds = seconds(spec.Timeouts.Migrate)
	}
	if spec.HasSeed() {
		mark.Seed = spec.CloudInit.Slot.String()
	}
	for _, disk := range spec.Disks() {
		mark.Disks = append(mark.Disks, markedDisk(disk))
	}
	if source != nil {
		mark.Inherited = source.CloudInitSlots()
		mark.Devices = nil // a clone's devices are its source's, and so not the spec's to remove
		if !spec.Written("disk.size") {
			mark.Disks[0].Size = 0
		}
	}
	for _, input := range spec.Inputs() {
		setDigest(mark, input)
	}
	setDigest(mark, model.Input{Key: peersKey, Text: peersDigest})
	return mark
}

// RecordAddresses brings the marker of a VM that is about to be made up to date with new addresses in its spec.
func RecordAddresses(mark *marker.Marker, spec *model.VM, peersDigest string) {
	mark.Addresses = StaticAddresses(spec)
	for _, input := range spec.Inputs() {
		if slices.ContainsFunc(spec.Addressings(), func(a model.NICAddressing) bool { return a.Key == input.Key }) {
			setDigest(mark, input)
		}
	}
	setDigest(mark, model.Input{Key: peersKey, Text: peersDigest})
}

// setIdentity records which VM of which fleet this is.
func setIdentity(mark *marker.Marker, spec *model.VM) {
	mark.Fleet = spec.Fleet
	mark.Name = spec.Name
	mark.Host = cmp.Or(spec.Identity.Host, spec.Host)
	mark.Node = spec.Node
	mark.Pattern = spec.Identity.Pattern
	mark.Each = spec.Identity.Each
	mark.N = spec.Identity.N
	if spec.Fleet != "" {
		mark.Session = marker.Session{} // a temporary VM that joins a fleet stays
	}
}

func markedDisk(disk *model.Disk) marker.Disk {
	return marker.Disk{
		Slot: disk.Slot.String(), Size: disk.Size, Storage: disk.Storage, Format: disk.Format,
		Image: disk.Image.DisplayName(), Name: disk.Name, Mount: disk.Mount, Filesystem: disk.Filesystem,
	}
}

func destroyOptions(spec *model.VM) marker.Destroy {
	wanted := spec.OnDestroy
	options := marker.Destroy{Stop: wanted.Stop, Purge: wanted.Purge, Unreferenced: wanted.UnreferencedDisks}
	used, other, otherKey := spec.Timeouts.Stop, spec.Timeouts.Shutdown, "timeouts.shutdown"
	if !wanted.Stop {
		used, other, otherKey = other, used, "timeouts.stop"
	}
	options.Seconds = seconds(used)
	if spec.Written(otherKey) {
		options.OtherSeconds = seconds(other)
	}
	return options
}

// StaticAddresses are those of a spec, as a marker keeps them.
func StaticAddresses(spec *model.VM) []marker.Address {
	var addresses []marker.Address
	for _, a := range spec.Addressings() {
		if a.Mode == model.AddressStatic {
			addresses = append(addresses, marker.Address{NIC: a.NIC, Prefix: a.Prefix})
		}
	}
	return addresses
}

// HadSecrets reports whether the VM was given secrets when it was made.
func HadSecrets(mark *marker.Marker) bool {
	return mark.FirstBoot[markerKey(model.Input{Key: "secrets"})] != ""
}
