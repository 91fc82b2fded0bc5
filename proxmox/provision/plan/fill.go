package plan

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
)

// filler fills in, on its own copy of a spec, what the host decides: storage, bridges, formats, DNS and where each
// image comes from. What cannot be decided is recorded as a problem.
type filler struct {
	target
	spec      *model.VM
	resources Resources
	checksums *checksums
}

func (p *planner) newFiller(t target, spec *model.VM) *filler {
	resources := Resources{Images: map[string]*ImageSource{}}
	return &filler{target: t, spec: spec.Copy(), resources: resources, checksums: &p.checksums}
}

// fillNew returns the complete spec of a new VM. source is the VM that it is cloned from, or nil.
// The spec is not usable if it does not fit that source.
func (p *planner) fillNew(
	ctx context.Context, t target, spec *model.VM, source *inventory.Guest,
) (filled *model.VM, resources Resources, usable bool) {
	f := p.newFiller(t, spec)
	p.generateMACs(ctx, t.host, f.spec, nil)
	if source != nil && !f.fillFromSource(source) {
		return f.spec, f.resources, false
	}
	f.fillStorageAndBridges(ctx)
	f.fillFormats(ctx, func(model.StoredPart) bool { return true })
	for i, disk := range f.spec.Disks() {
		if !isInherited(disk, source) {
			f.fillImage(ctx, i)
			f.fillContent(ctx, disk, true)
		}
	}
	f.fillCDROMs(ctx)
	f.noteInstall()
	f.fillSeed(ctx)
	return f.spec, f.resources, true
}

// fillExisting returns the complete spec of a VM that exists. isNew picks the parts that get a new volume.
func (p *planner) fillExisting(
	ctx context.Context, t target, difference diff.Diff, isNew func(model.StoredPart) bool, newSeed bool,
) (*model.VM, Resources) {
	f := p.newFiller(t, difference.Spec)
	f.fillStorageAndBridges(ctx)
	f.fillFormats(ctx, isNew)
	for _, i := range difference.NewDisks {
		f.fillImage(ctx, i)
		f.fillContent(ctx, f.spec.Disks()[i], newSeed)
	}
	f.fillCDROMs(ctx)
	if newSeed {
		f.fillSeed(ctx)
	}
	return f.spec, f.resources
}

func (f *filler) fillStorageAndBridges(ctx context.Context) {
	if f.spec.Disk.Storage == "" {
		f.fillStorage(ctx)
	}
	f.spec.ShareStorageAndBridge()
	for number, nic := range f.spec.NICs() {
		if nic.Bridge != "" {
			continue
		}
		bridges, err := f.lookup.Bridges(ctx, f.node)
		if f.readFailed("the bridges", err) {
			return
		}
		nic.Bridge = defaultBridge(bridges)
		if nic.Bridge == "" {
			f.problem("%s.bridge is not set, and %s has no single bridge (SDN.Use); %s",
				f.spec.NICKey(number), f.location(), chooseFrom(bridgeNames(bridges)))
			return
		}
		f.note("bridge %s, from the host", nic.Bridge)
		f.spec.ShareStorageAndBridge()
	}
}

func (f *filler) fillStorage(ctx context.Context) {
	storages, err := f.diskStorages(ctx, f.node)
	switch {
	case f.readFailed("the storages", err):
	case len(storages) == 1:
		f.spec.Disk.Storage = storages[0].ID
		f.note("storage %s, the only one for disks", storages[0].ID)
	default:
		f.problem("disk.storage is not set, and %s has no single storage for disks (Datastore.AllocateSpace); %s",
			f.location(), chooseFrom(storageIDs(storages)))
	}
}

// fillFormats chooses qcow2 where the storage has it, since one raw file blocks snapshots of the whole VM.
func (f *filler) fillFormats(ctx context.Context, isNew func(model.StoredPart) bool) {
	for _, part := range sliceutil.Filter(f.spec.StoredParts(), isNew) {
		storage, _ := f.lookup.Storage(ctx, f.node, *part.Storage)
		switch {
		case !slices.Contains(storage.Formats, "qcow2"):
		case part.Format != nil:
			*part.Format = cmp.Or(*part.Format, "qcow2")
		case f.Version.AtLeast(9, 1): // before that, a TPM's state can only be raw
			f.resources.TPMFormat = "qcow2"
		}
	}
}

// fillImage finds the image of a new disk, if it has one.
func (f *filler) fillImage(ctx context.Context, index int) {
	disk, key := f.spec.Disks()[index], f.spec.DiskKey(index)
	image, imageKey := disk.Image, key+".image"
	if index == 0 {
		image, imageKey = f.spec.Image, "image"
	}
	if disk.Volume != "" || image.Kind == catalogue.None {
		return
	}
	source := f.findImage(ctx, imageKey, image)
	if source == nil {
		return
	}
	f.resources.Images[disk.Slot.String()] = source
	size, err := SizeForImage(f.spec, index, source.Size)
	if !f.fail(err) {
		disk.Size = size
	}
}

// SizeForImage returns the size of a disk that is made from an image. One whose size nobody wrote is at least as
// large as the image; a written size that is smaller is an error.
func SizeForImage(spec *model.VM, index int, imageSize units.Size) (units.Size, error) {
	disk, key := spec.Disks()[index], spec.DiskKey(index)+".size"
	if disk.Size < imageSize && spec.Written(key) {
		smallest := (imageSize + units.MiB - 1) / units.MiB * units.MiB
		return 0, proxmox.Decline("make it at least "+smallest.String(),
			"%s: %s is smaller than its image, and a disk cannot shrink", key, disk.Size)
	}
	return max(disk.Size, imageSize), nil
}

func (f *filler) fillSeed(ctx context.Context) {
	if f.spec.HasSeed() || f.spec.Bake.Enabled { // a template has no seed, but its bake has
		f.fillDNS(ctx)
		f.resources.ImportStorage = f.findImportStorage(ctx)
	}
}

// findImportStorage finds where seeds and images go. It returns "" after a problem.
func (f *filler) findImportStorage(ctx context.Context) string {
	id := f.spec.ImageStorage
	if id == "" {
		storages, err := f.uploadStorages(ctx, f.node, "import")
		if f.readFailed("the storages", err) {
			return ""
		}
		if len(storages) == 0 {
			f.problem("%s has no storage with import content that this login may see; pvefleet doctor shows how to add one",
				f.location())
			return ""
		}
		id = storages[0].ID
	}
	if _, usable := f.requireStorage(ctx, "image_storage", id, "import"); !usable {
		return ""
	}
	f.require("/storage/"+id, "Datastore.AllocateTemplate", "uploads and downloads")
	return id
}

// fillDNS gives a guest that has no DHCP the node's resolvers. In mode native, Proxmox does that itself.
func (f *filler) fillDNS(ctx context.Context) {
	ci, nic := &f.spec.CloudInit, f.spec.Network
	hasDHCP := nic.IPv4.Mode == model.AddressDHCP || nic.IPv6.Mode == model.AddressDHCP
	if hasDHCP || f.spec.Written("cloud_init.dns_servers") || ci.NetworkData != "" || len(f.spec.StaticAddresses()) == 0 {
		return
	}
	dns, _ := f.lookup.DNS(ctx, f.node) // without Sys.Audit, the gateway has to do
	ci.DNSServers = sliceutil.Filter(dns.Servers, func(server string) bool {
		address, err := netip.ParseAddr(server)
		return err == nil && !address.IsLoopback() && address.Zone() == ""
	})
	gateway := cmp.Or(nic.Gateway4, nic.Gateway6)
	switch {
	case len(ci.DNSServers) > 0:
		f.note("DNS %s, from the node", textutil.List(ci.DNSServers))
	case gateway.IsValid():
		ci.DNSServers = []string{gateway.String()}
		f.note("DNS %s, its gateway, since the node names none that a guest can use", gateway)
	default:
		f.note("it has no gateway and no DNS, so it cannot install packages")
	}
}
