package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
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
	FullCopy bool        // the VM gets a copy of the base's disk, and not a linked clone

	TagAfterCreate bool // as for the VM

	// A base is baked with the network of one VM that waits for it. These are set where that VM is still running.
	NewMACs    bool        // DHCP gives the bake an address of its own
	StopsFirst *ExpectedVM // or the VM is shut down to lend its address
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
	return slices.MaxFunc(usable, func(a, b *inventory.Guest) int { return a.Marker.Bake.Time.Compare(b.Marker.Bake.Time) })
}

// BakeOf returns how an operation gets its baked base, or nil.
func BakeOf(op Operation) *Bake {
	switch op := op.(type) {
	case *CreateOp:
		return op.Bake
	case *RebuildOp:
		return op.Bake
	default:
		return nil
	}
}

// planBake returns nil for a VM that is not baked, and after a problem. old is the VM that has its system now, or nil.
func (c checker) planBake(ctx context.Context, resources Resources, old *inventory.Guest) *Bake {
	spec := c.spec
	image := resources.Images[spec.Disk.Slot.String()]
	if !spec.Bake.Enabled || image == nil {
		return nil
	}
	storage, _ := c.lookup.Storage(ctx, c.node, spec.Disk.Storage)
	// A linked clone of a file is always qcow2, and a template is meant to stand on its own.
	wantsCopy := spec.Written("linked_clone") || spec.Template ||
		slices.Contains(storage.Formats, "qcow2") && spec.Disk.Format != "qcow2"
	b := newBake(spec, image)
	b.ID = c.baseID(spec, image, b.Record.Key)
	b.FullCopy = !spec.LinkedClone && (wantsCopy || !storage.HasLinkedClones())
	b.TagAfterCreate = !c.canTagOnCreate(ctx, c.vmid)
	c.requireOnVM("VM.Clone", "bake")

	reachable := sliceutil.Filter(c.Guests, func(g *inventory.Guest) bool { return g.IsBase() && c.NodeErr(g.Node) == nil })
	if base := b.NewestBase(reachable, spec.Disk.Size); base != nil {
		b.Base, b.BakedAt = new(Expect(base)), base.Marker.Bake.Time
		c.note("%s of its base, VM %d, baked %s ago", b.cloneKind(), base.VMID, units.FormatAge(time.Since(b.BakedAt)))
	} else {
		c.checkNewBase(b, reachable, old)
	}
	for _, g := range sliceutil.Filter(reachable, (*inventory.Guest).IsUnfinishedBake) {
		switch {
		case g.IsAbandonedBake():
			c.note("deletes VM %d, a bake that an earlier run left unfinished", g.VMID)
		case b.IsSameAs(g) || HasNetworkOf(g, spec):
			c.note("waits for VM %d, which another run is baking, and deletes it if that run has ended", g.VMID)
		}
	}
	return b
}

func newBake(spec *model.VM, image *ImageSource) *Bake {
	recipe := cloudinit.RecipeOf(spec)
	packages := recipe.Packages
	if len(packages) > maxListedPackages {
		packages = append(slices.Clone(packages[:maxListedPackages]), "...")
	}
	return &Bake{
		Recipe: recipe, Image: image, Size: max(min(spec.Disk.Size, maxBaseDisk), image.Size),
		Record: marker.Bake{
			Key: diff.BakeKey(spec, recipe), Packages: packages, Upgrade: recipe.Upgrade, Commands: len(spec.Bake.RunCmd),
			Seconds: max(int(spec.Bake.MaxAge.Seconds()), 1),
		},
	}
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
func (c checker) checkNewBase(b *Bake, bases []*inventory.Guest, old *inventory.Guest) {
	spec := c.spec
	if b.Image.Volume == "" {
		c.planTransfer(b.Image)
	}
	c.space = append(c.space, spaceUse{storage: b.ID.Storage, size: b.Size, written: b.Image.FileSize, sharedBy: b.ID.Key})
	for _, privilege := range []string{"VM.Allocate", "VM.PowerMgmt", "VM.Config.HWType"} {
		c.requireOnVM(privilege, "baking its base")
	}
	if !spec.CloudInit.InstallAgent || !c.canOnThisVM(c.agentPrivilege("VM.GuestAgent.FileRead")) {
		c.requireOnVM("VM.Console", "seeing how the baking of its base ends")
	}
	why := ""
	if slices.ContainsFunc(bases, func(g *inventory.Guest) bool { return b.Fits(g, spec.Disk.Size) && g.Marker.Done }) {
		why = ", since the last one has expired"
	}
	c.note("%s of a base that is baked first%s, and kept for %s: %s",
		b.cloneKind(), why, units.FormatAge(spec.Bake.MaxAge), inventory.DescribeBake(b.Record))

	switch {
	case old == nil || !old.Running():
	case hasFixedNetwork(spec):
		b.StopsFirst = new(Expect(old))
		c.note("the bake needs its address, so it may be shut down for that long")
	default:
		b.NewMACs = true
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
	bakes := sliceutil.Filter(p.bakes(), func(b *Bake) bool { return b.Base == nil })
	for _, b := range bakes {
		if size, known := smallest[b.ID]; !known || b.Size < size {
			smallest[b.ID] = b.Size
		}
	}
	for _, b := range bakes {
		b.Size = smallest[b.ID]
	}
}

func (p *planner) bakes() (bakes []*Bake) {
	for _, d := range p.selected() {
		if b := BakeOf(d.work); b != nil {
			bakes = append(bakes, b)
		}
	}
	return bakes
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

// expiredBaseItems remove the bases that no VM uses or will use, from the hosts where the plan needs a baked one.
func (p *planner) expiredBaseItems(ctx context.Context, planned []Item) (items []Item) {
	byHost := map[string][]*Bake{}
	for i := range planned {
		if b := BakeOf(planned[i].Op); b != nil && planned[i].Acts() {
			byHost[planned[i].Host] = append(byHost[planned[i].Host], b)
		}
	}
	all := slices.Concat(slices.Collect(maps.Values(byHost))...)
	seen := map[string]bool{}
	for _, h := range p.snapshot.Hosts {
		if len(byHost[h.Name]) > 0 && !seen[h.Cluster] {
			seen[h.Cluster] = true
			items = append(items, p.hosts[h.Name].expiredBaseItems(ctx, all)...)
		}
	}
	return items
}

func (h *host) expiredBaseItems(ctx context.Context, bakes []*Bake) (items []Item) {
	isExpired := func(g *inventory.Guest) bool {
		if !g.IsBase() || g.Marker.Bake.IsZero() || g.IsUnfinishedBake() || h.NodeErr(g.Node) != nil {
			return false
		}
		record := g.Marker.Bake
		isUsed := func(b *Bake) bool { return b.Base != nil && b.Base.Instance == g.Marker.Instance }
		isReplaced := func(b *Bake) bool { return b.IsSameAs(g) && !record.IsFresh(b.Record.Lifetime()) }
		return !slices.ContainsFunc(bakes, isUsed) &&
			(!record.IsFresh(record.Lifetime()) || slices.ContainsFunc(bakes, isReplaced))
	}
	expired := sliceutil.Filter(h.Guests, isExpired)
	for i, image := range h.lookup.DescribeBases(ctx, h.Host, expired) {
		item := h.imageRemovalItem(ctx, image, expired[i])
		if item.Acts() {
			item.Reason = "a baked base that has expired, and that no VM uses: " + inventory.DescribeBake(image.Bake)
			item.Reason = textutil.Printable(item.Reason)
			items = append(items, item)
		}
	}
	return items
}

// isLentByOwnVM is true of an address that an unfinished bake has from one of these VMs. The run waits until that
// bake has ended, or deletes it.
func isLentByOwnVM(use inventory.AddressUse, wanted []wantedAddress) bool {
	return use.Guest != nil && use.Guest.IsUnfinishedBake() && slices.ContainsFunc(wanted, func(w wantedAddress) bool {
		return w.decision.spec.Bake.Enabled && HasNetworkOf(use.Guest, w.decision.spec)
	})
}
