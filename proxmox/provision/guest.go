package provision

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/marker"
	"pvefleet/proxmox/vmconfig"
)

// guest is a VM or container that a host has.
type guest struct {
	proxmox.Guest
	site *site
	err  error // why its config could not be read
	record
}

// record is what a guest's config says. It is empty until the config is read.
type record struct {
	config   proxmox.Config
	facts    vmconfig.Facts
	text     string         // the description without the marker
	mark     *marker.Marker // nil unless the VM is ours
	disowned error          // why a marker that it carries does not count
}

// guestKey is the same for one VM seen through two host entries.
type guestKey struct {
	cluster *site
	vmid    int
}

func (g *guest) key() guestKey { return guestKey{g.site.cluster, g.VMID} }

func (g *guest) tagged() bool { return slices.Contains(g.Tags, model.IndexTag) }

func (g *guest) running() bool { return g.Status == "running" || g.Status == "paused" }

// ours leaves out cached bases, which belong to no fleet and are managed as images.
func (g *guest) ours() bool { return g.mark != nil && g.mark.Base == "" }

func (g *guest) inFleet(fleet string) bool { return g.ours() && g.mark.Fleet == fleet }

func (g *guest) String() string {
	return fmt.Sprintf("VM %d on %s", g.VMID, g.site.place(g.Node))
}

func (g *guest) read(ctx context.Context) {
	config, err := g.site.client.Config(ctx, g.Ref)
	if g.err = err; err == nil {
		g.learn(readRecord(g.VMID, config))
	}
}

// fresh reads a guest as it is now; its err says if that failed.
func (s *site) fresh(ctx context.Context, ref proxmox.Ref) *guest {
	g := &guest{Guest: proxmox.Guest{Ref: ref}, site: s}
	g.read(ctx)
	return g
}

func (g *guest) underConstruction() bool { return g.Lock == "create" || g.Lock == "clone" }

func (g *guest) learn(r record) {
	g.record = r
	g.Name, g.Lock, g.Template = textutil.Printable(r.facts.Name), textutil.Printable(r.facts.Lock), r.facts.Template
	g.Tags = collect(r.facts.Tags, textutil.Printable)
}

func readRecord(vmid int, config proxmox.Config) record {
	r := record{config: config, facts: vmconfig.Describe(config)}
	r.text, r.mark, r.disowned = marker.Parse(config["description"])
	if r.mark != nil && r.mark.VMID != vmid {
		r.mark, r.disowned = nil, fmt.Errorf("it is a copy of VM %d", r.mark.VMID)
	}
	return r
}

// owner says whose the guest is, to someone who wanted its name or id.
func (g *guest) owner() string {
	switch {
	case g.Container:
		return "a container"
	case g.disowned != nil:
		return "not ours: " + g.disowned.Error()
	case !g.ours():
		return "not made by pvefleet"
	case g.mark.Fleet == "":
		return "made without a fleet"
	default:
		return "of fleet " + textutil.Printable(g.mark.Fleet)
	}
}

func (g *guest) drive(slot string) (vmconfig.Drive, bool) {
	return find(g.facts.Drives, func(drive vmconfig.Drive) bool { return drive.Slot.String() == slot })
}

// disks are the drives that hold data.
func (g *guest) disks() []vmconfig.Drive {
	return only(g.facts.Drives, func(drive vmconfig.Drive) bool {
		return !drive.CDROM && !drive.CloudInit && (g.mark == nil || drive.Slot.String() != g.mark.Seed)
	})
}

// addresses are the static ones that its marker or its ipconfig names.
func (g *guest) addresses() []netip.Addr {
	var addresses []netip.Addr
	if g.mark != nil {
		addresses = markedAddresses(g.mark)
	}
	return appendNew(addresses, collect(g.facts.Addresses, netip.Prefix.Addr)...)
}

func markedAddresses(mark *marker.Marker) []netip.Addr {
	return collect(mark.Addresses, func(address marker.Address) netip.Addr { return address.Prefix.Addr() })
}

func (g *guest) view() VM {
	vm := VM{
		Name: g.Name, Host: g.site.name(), Node: g.Node, VMID: g.VMID, Status: cmp.Or(g.Status, "unknown"),
		Template: g.Template, Protected: g.facts.Protected, Agent: g.facts.Agent,
		Lock: g.Lock, Pool: g.Pool, Tags: g.Tags, User: textutil.Printable(g.facts.User),
		MACs: collect(g.facts.NICs, func(nic vmconfig.NIC) string { return textutil.Printable(nic.MAC) }),
		CPUs: g.CPUs, CPU: g.CPU, Memory: g.Memory, MemoryUsed: g.MemoryUsed, Disk: g.Disk, Uptime: g.Uptime,
	}
	vm.addAddresses(g.addresses())
	if g.ours() {
		vm.showMarker(g.mark)
	}
	return vm
}

// distinct drops the second sight of a VM that two host entries reach.
func distinct(guests []*guest) []*guest {
	seen := make(map[guestKey]bool, len(guests))
	return only(guests, func(g *guest) bool {
		first := !seen[g.key()]
		seen[g.key()] = true
		return first
	})
}
