package diff

import (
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
		Addresses: staticAddresses(spec), User: spec.CloudInit.User,
	}
	setIdentity(mark, spec)
	switch {
	case spec.Clone.Wanted():
		mark.Made = marker.Cloned
	case spec.LinkedClone:
		mark.Made = marker.Linked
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

// AdoptedMarker returns a marker that describes a VM as it is, as a member of the spec's fleet.
// A VM that was ours keeps what is known of how it was made.
func AdoptedMarker(spec *model.VM, g *inventory.Guest, salt string) *marker.Marker {
	if g.Ours() {
		mark := g.Marker.Copy()
		setIdentity(mark, spec)
		return mark
	}
	mark := &marker.Marker{
		VMID: g.VMID, Instance: marker.NewInstance(), Salt: salt, Made: marker.Adopted, Done: true,
		Destroy: destroyOptions(spec), User: g.Facts.User,
	}
	setIdentity(mark, spec)
	if spec.Written("cloud_init.user") {
		mark.User = spec.CloudInit.User
	}
	if len(g.Facts.Addresses) == 0 { // the guest was set up by hand, so only the spec can say
		mark.Addresses = staticAddresses(spec)
	}
	for _, drive := range g.Disks() {
		disk := marker.Disk{Slot: drive.Slot.String(), Storage: drive.Storage}
		if drive.Slot == g.Facts.Boot {
			mark.Disks = slices.Insert(mark.Disks, 0, disk)
		} else {
			mark.Disks = append(mark.Disks, disk)
		}
	}
	// The spec is taken to describe how the VM was made, so that a later edit of it shows as a change.
	if writesSource(spec) {
		mark.Source = sourceName(spec)
	}
	for _, input := range spec.Inputs() {
		if input.Written && !isLogin(input) {
			setDigest(mark, input)
		}
	}
	return mark
}

// setIdentity records which VM of which fleet this is.
func setIdentity(mark *marker.Marker, spec *model.VM) {
	mark.Fleet = spec.Fleet
	mark.Name = spec.Name
	mark.Host = spec.Host
	mark.Node = spec.Node
	mark.Pattern = spec.Identity.Pattern
	mark.Each = spec.Identity.Each
	mark.N = spec.Identity.N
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

func staticAddresses(spec *model.VM) []marker.Address {
	var addresses []marker.Address
	for _, a := range spec.Addressings() {
		if a.Mode == model.AddressStatic {
			addresses = append(addresses, marker.Address{NIC: a.NIC, Prefix: a.Prefix})
		}
	}
	return addresses
}
