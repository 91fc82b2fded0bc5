package diff

import (
	"net/netip"
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// AdoptedMarker returns a marker that describes a VM as it is, as a member of the spec's fleet. It keeps all that an
// older marker or the VM's config shows. reported are the addresses that its guest agent gives, by NIC.
func AdoptedMarker(spec *model.VM, g *inventory.Guest, salt string, reported map[int][]netip.Addr) *marker.Marker {
	older := g.AnyMarker()
	if older == nil || older.Base != "" || older.Deleted {
		return markerFromConfig(spec, g, salt, reported)
	}
	mark := older.Copy()
	setIdentity(mark, spec)
	mark.FleetHosts = nil
	if older.Name == spec.Name { // placeholders keep their first values
		mark.Host, mark.Node = older.Host, older.Node
	}
	if g.Copied != nil {
		mark.VMID, mark.BaseVMID, mark.Done = g.VMID, 0, true
		mark.Previous = nil // the old disks that it names are the original's
	}
	return mark
}

func markerFromConfig(spec *model.VM, g *inventory.Guest, salt string, reported map[int][]netip.Addr) *marker.Marker {
	mark := &marker.Marker{
		VMID: g.VMID, Instance: marker.NewInstance(), Salt: salt, Made: marker.Adopted, Done: true,
		Destroy: destroyOptions(spec), User: g.Facts.User, Seed: seedSlot(spec, g),
	}
	// Addresses and digests are kept by the numbers that the VM's NICs have.
	adopted := *g
	adopted.Marker = mark
	spec = spec.Copy()
	_ = NumberNICs(spec, &adopted) // the comparison that follows reports it
	mark.Addresses = adoptedAddresses(spec, g, reported)
	mark.Tags = spec.Tags
	setIdentity(mark, spec)
	if spec.Written("cloud_init.user") || mark.Seed != "" && spec.CloudInit.Mode == model.ModeBuiltin {
		mark.User = spec.CloudInit.User
	}
	for _, drive := range g.Disks() {
		disk := marker.Disk{Slot: drive.Slot.String(), Storage: drive.Storage}
		switch {
		case drive.Slot == g.Facts.Boot:
			mark.Disks = slices.Insert(mark.Disks, 0, disk)
		case disk.Slot != mark.Seed:
			mark.Disks = append(mark.Disks, disk)
		}
	}
	// The spec is taken to describe how the VM was made, so that a later edit of it shows as a change.
	if namesOwnSource(spec) {
		mark.Source = sourceName(spec)
	}
	for _, input := range spec.Inputs() {
		if describesSource(input) && mark.Source == "" {
			continue
		}
		if input.Written || isLogin(input) {
			setDigest(mark, input)
		}
	}
	return mark
}

// namesOwnSource reports whether the fleet file or a flag gives the image or the clone's source. A default in
// config.toml is meant for new VMs, and says nothing of one that someone else made.
func namesOwnSource(spec *model.VM) bool {
	if spec.Clone.Wanted() {
		return spec.IsSameForEveryone("clone.name") || spec.IsSameForEveryone("clone.vm_id")
	}
	return spec.IsSameForEveryone("image")
}

// MayGetWrongSource reports whether a rebuild would give an adopted VM a default that it is not known to be made from.
func MayGetWrongSource(spec *model.VM, mark *marker.Marker) bool {
	return mark.Made == marker.Adopted && !namesOwnSource(spec) && mark.Source != sourceName(spec)
}

// seedSlot finds the seed of a VM that has lost its marker, also in a slot that only the spec can tell.
func seedSlot(spec *model.VM, g *inventory.Guest) string {
	seed, found := sliceutil.Find(g.Facts.Drives, func(drive vmconfig.Drive) bool {
		inWrittenSlot := spec.CloudInit.Interface != "" && drive.Slot == spec.CloudInit.Slot
		return g.IsSeed(drive) || inWrittenSlot && drive.HasSeedSize()
	})
	if !found {
		return ""
	}
	return seed.Slot.String()
}

// adoptedAddresses believes the VM's ipconfig first. Without one, a fixed address is the spec's, and the one from a
// range is what the guest reports.
func adoptedAddresses(spec *model.VM, g *inventory.Guest, reported map[int][]netip.Addr) []marker.Address {
	var addresses []marker.Address
	for _, a := range spec.Addressings() {
		nic, _ := g.NIC(a.NIC)
		prefix, found := sliceutil.Find(nic.Addresses, func(p netip.Prefix) bool { return p.Addr().Is4() == a.IPv4 })
		switch {
		case found:
		case a.Mode == model.AddressStatic && len(g.Facts.Addresses) == 0:
			prefix = a.Prefix
		case a.Mode == model.AddressRange:
			address, _ := sliceutil.Find(reported[a.NIC], a.InRange)
			prefix = netip.PrefixFrom(address, a.Prefix.Bits())
		}
		if prefix.IsValid() {
			addresses = append(addresses, marker.Address{NIC: a.NIC, Prefix: prefix})
		}
	}
	return addresses
}
