package plan

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/units"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
)

const (
	// maxBaseDisk bounds the disk that a base is baked on, since only a VM whose disk is as large can be cloned from it.
	maxBaseDisk = 32 * units.GiB
	// maxListedPackages keeps a base's marker small.
	maxListedPackages = 60
)

// Bake says how a new system gets its baked base.
type Bake struct {
	Recipe cloudinit.Recipe
	Record marker.Bake // for a new base
	ID     BaseID
	Image  *ImageSource
	Size   units.Size // of a new base's disk

	Base     *ExpectedVM // the one that is there already; nil bakes one
	BakedAt  time.Time   // of that one
	IsAhead  bool        // no VM waits for it: it takes the place of a base that has not expired, and stops no VM
	FullCopy bool        // the VM gets a copy of the base's disk, and not a linked clone

	TagAfterCreate bool // as for the VM

	// A base is baked with the network of one VM that waits for it. These are set where that VM exists already.
	NewMACs bool        // DHCP gives the bake an address of its own
	Lender  *ExpectedVM // or the VM has to be off meanwhile
}

// BaseID is the same for all VMs that can share a baked base.
type BaseID struct {
	Cluster, Node string // there is no node on shared storage
	Storage       string
	Slot          model.Slot
	Image, Key    string
}

// IsSameAs reports whether a guest is a base with this content in this place, be it unfinished or too old.
func (b *Bake) IsSameAs(g *inventory.Guest) bool {
	if !g.IsBase() || g.Marker.Bake.Key != b.ID.Key || b.ID.Node != "" && g.Node != b.ID.Node {
		return false
	}
	drive, _ := g.Drive(b.ID.Slot.String())
	return drive.Storage == b.ID.Storage && b.Image.isStoredAs(g.Marker.Base) && g.Marker.BaseStamp == b.Image.Stamp
}

// Fits is IsSameAs for a base whose disk is also no larger than this.
func (b *Bake) Fits(g *inventory.Guest, size units.Size) bool {
	return b.IsSameAs(g) && len(g.Marker.Disks) > 0 && g.Marker.Disks[0].Size <= size
}

// NewestBase finds the base that a VM with a disk of this size would be made from, or returns nil.
func (b *Bake) NewestBase(guests []*inventory.Guest, size units.Size) *inventory.Guest {
	usable := sliceutil.Filter(guests, func(g *inventory.Guest) bool {
		return b.Fits(g, size) && !g.IsUnfinishedBake() && g.Template && g.Marker.Bake.IsFresh(b.Record.Lifetime())
	})
	if len(usable) == 0 {
		return nil
	}
	byTime := func(a, b *inventory.Guest) int { return a.Marker.Bake.Time.Compare(b.Marker.Bake.Time) }
	return slices.MaxFunc(usable, byTime)
}

// BakeOf returns how an operation gets its baked base, or nil.
func BakeOf(op Operation) *Bake {
	switch op := op.(type) {
	case *CreateOp:
		return op.Bake
	case *RebuildOp:
		return op.Bake
	case *BakeOp:
		return op.Bake
	default:
		return nil
	}
}

// planBake returns nil for a VM that is not baked, and after a problem. old is the VM that has its system now, or nil.
func (c checker) planBake(ctx context.Context, resources Resources, old *inventory.Guest) *Bake {
	b := c.newBake(ctx, resources)
	if b == nil {
		return nil
	}
	c.requireOnVM("VM.Clone", "bake")
	defer c.noteOtherBakes(b)
	bases, size := c.reachableBases(), c.spec.Disk.Size
	if base := b.NewestBase(bases, size); base != nil {
		b.Base, b.BakedAt = new(Expect(base)), base.Marker.Bake.Time
		c.note("%s of its base, VM %d, baked %s ago", b.cloneKind(), base.VMID, units.FormatAge(time.Since(b.BakedAt)))
		return b
	}
	c.checkNewBase(b, old)
	why := ""
	if slices.ContainsFunc(bases, func(g *inventory.Guest) bool { return b.Fits(g, size) && g.Marker.Done }) {
		why = ", since the last one has expired,"
	}
	c.note("%s of a base that is baked first%s and kept for %s: %s",
		b.cloneKind(), why, units.FormatAge(b.Record.Lifetime()), inventory.DescribeBake(b.Record))
	if b.Lender != nil && b.Lender.Running() {
		c.note("the bake needs its address, so it may be shut down for that long")
	}
	return b
}

func (c checker) newBake(ctx context.Context, resources Resources) *Bake {
	spec := c.spec
	image := resources.Images[spec.Disk.Slot.String()]
	if !spec.Bake.Enabled || image == nil {
		return nil
	}
	recipe := cloudinit.RecipeOf(spec)
	record := marker.Bake{
		Key: diff.BakeKey(spec, recipe), Packages: recipe.Packages, Upgrade: recipe.Upgrade,
		Commands: len(spec.Bake.RunCmd), Seconds: max(int(spec.Bake.MaxAge.Seconds()), 1),
	}
	if len(record.Packages) > maxListedPackages {
		record.Packages = append(slices.Clone(record.Packages[:maxListedPackages]), "...")
	}
	storage, _ := c.lookup.Storage(ctx, c.node, spec.Disk.Storage)
	// A linked clone of a file is always qcow2, and a template is meant to stand on its own.
	wantsCopy := spec.Written("linked_clone") || spec.Template ||
		slices.Contains(storage.Formats, "qcow2") && spec.Disk.Format != "qcow2"
	return &Bake{
		Recipe: recipe, Record: record, ID: c.baseID(spec, image, record.Key), Image: image,
		Size:           max(min(spec.Disk.Size, maxBaseDisk), image.Size),
		FullCopy:       !spec.LinkedClone && (wantsCopy || !storage.HasLinkedClones()),
		TagAfterCreate: !c.canTagOnCreate(ctx, c.vmid),
	}
}

// reachableBases leaves out those on a node that is down, since a clone is made by its source's node.
func (h *host) reachableBases() []*inventory.Guest {
	return sliceutil.Filter(h.Guests, func(g *inventory.Guest) bool { return g.IsBase() && h.NodeErr(g.Node) == nil })
}

func (c checker) noteOtherBakes(b *Bake) {
	for _, g := range c.reachableBases() {
		if b.IsInTheWay(g, c.spec) && !g.IsAbandonedBake() {
			c.note("waits for VM %d, which another run is baking", g.VMID)
		}
	}
}

// IsInTheWay reports whether another run's unfinished bake makes the base that a VM needs, or has its address.
func (b *Bake) IsInTheWay(other *inventory.Guest, spec *model.VM) bool {
	return b.isRivalOf(other) || BakesOnAddressOf(other, spec)
}

// isRivalOf reports whether a guest is an unfinished bake of the base that would be baked here.
func (b *Bake) isRivalOf(other *inventory.Guest) bool {
	return other.IsUnfinishedBake() && b.Base == nil && b.Fits(other, b.Size)
}

// BakesOnAddressOf reports whether a guest is an unfinished bake that must not run while the VM does.
func BakesOnAddressOf(g *inventory.Guest, spec *model.VM) bool {
	isOurs := func(address netip.Addr) bool { return slices.Contains(spec.StaticAddresses(), address) }
	return HasNetworkOf(g, spec) || g.IsUnfinishedBake() && slices.ContainsFunc(g.Addresses(), isOurs)
}

func (t target) baseID(spec *model.VM, image *ImageSource, key string) BaseID {
	id := BaseID{Cluster: t.Cluster, Node: t.node, Storage: spec.Disk.Storage, Slot: spec.Disk.Slot, Key: key}
	id.Image = image.Volume + image.Stamp
	if image.FileName != "" { // each node's copy has a name of its own
		id.Image = FileStem(image.FileName)
	}
	if t.IsShared(spec.Disk.Storage) {
		id.Node = ""
	}
	return id
}

func (b *Bake) cloneKind() string {
	if b.FullCopy {
		return "a full copy"
	}
	return "a linked clone"
}

// HasNetworkOf reports whether a guest is an unfinished bake that has the VM's network.
func HasNetworkOf(g *inventory.Guest, spec *model.VM) bool {
	return g.IsUnfinishedBake() && g.Marker.Bake.SeedPrefix == inventory.VMSeedPrefix(spec.Fleet, spec.Name)
}

// checkNewBase checks what baking takes beyond making the VM itself.
func (c checker) checkNewBase(b *Bake, old *inventory.Guest) {
	spec := c.spec
	if b.Image.Volume == "" {
		c.planTransfer(b.Image)
	}
	c.space = append(c.space, spaceUse{
		storage: b.ID.Storage, size: b.Size, written: b.Image.FileSize, sharedBy: fmt.Sprint(b.ID),
	})
	for _, privilege := range []string{"VM.Allocate", "VM.PowerMgmt", "VM.Config.HWType"} {
		c.requireOnVM(privilege, "baking its base")
	}
	if !spec.CloudInit.InstallAgent || !c.canOnThisVM(c.agentPrivilege("VM.GuestAgent.FileRead")) {
		c.requireOnVM("VM.Console", "seeing how the baking of its base ends")
	}
	switch {
	case old == nil:
	case old.Running() && !hasFixedNetwork(spec):
		b.NewMACs = true
	default:
		b.Lender = new(Expect(old))
	}
}

// hasFixedNetwork reports whether a second guest with the VM's network settings would clash with it.
func hasFixedNetwork(spec *model.VM) bool {
	for number := range spec.NICs() {
		if spec.Written(spec.NICKey(number) + ".mac") { // its DHCP server may serve no other
			return true
		}
	}
	return len(spec.StaticAddresses()) > 0 || spec.CloudInit.NetworkData != ""
}

// shareBakes gives each new base a disk that fits every VM that waits for it.
func (p *planner) shareBakes() {
	smallest := map[BaseID]units.Size{}
	var bakes []*Bake
	for _, d := range p.selected() {
		b := BakeOf(d.work)
		if b == nil || b.Base != nil {
			continue
		}
		bakes = append(bakes, b)
		if size, known := smallest[b.ID]; !known || b.Size < size {
			smallest[b.ID] = b.Size
		}
	}
	for _, b := range bakes {
		b.Size = smallest[b.ID]
	}
}

// offerBake notes it on the new VMs that would each install the same packages.
func (p *planner) offerBake() {
	alike := map[string][]*decision{}
	for _, d := range p.selected() {
		if d.getsNewSystem() && d.spec.WouldGainFromBake() {
			ci := &d.spec.CloudInit
			key := fmt.Sprint(d.host.Cluster, d.spec.Image.Location, ci.Packages, ci.Upgrade, ci.Firewall, ci.Chrony, ci.Docker)
			alike[key] = append(alike[key], d)
		}
	}
	for _, group := range alike {
		for _, d := range group {
			if len(group) > 1 {
				d.item.Notes = append(d.item.Notes, "bake = true would install their packages once, and not in each VM")
			}
		}
	}
}

// isLentByOwnVM is true of an address that an unfinished bake has from one of these VMs. The run waits until that
// bake has ended, or deletes it.
func isLentByOwnVM(use inventory.AddressUse, wanted []wantedAddress) bool {
	return use.Guest != nil && use.Guest.IsUnfinishedBake() && slices.ContainsFunc(wanted, func(w wantedAddress) bool {
		return w.decision.spec.Bake.Enabled && HasNetworkOf(use.Guest, w.decision.spec)
	})
}
