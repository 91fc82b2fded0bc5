package inventory

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox/imagename"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// BasePrefix starts the name of every cached base of linked clones.
const BasePrefix = "pvefleet-base-"

// CachedImage is an image file, or a base of linked clones, that pvefleet put on a host.
type CachedImage struct {
	Host, Node string
	Name       string // the catalogue's name where it has one, else that of the file that it came from
	Volume     string
	Size       units.Size
	BaseVMID   int  // 0 for a file
	InUse      bool // a base that has linked clones, or an ISO in a drive

	// Only for a base:
	BaseName string   // of its template
	UsedBy   []string // the names of its linked clones
	Bake     marker.Bake
	State    BakeState // empty unless it is baked
}

// BakeState says whether VMs are made from a baked base. Its values are part of the JSON output.
type BakeState string

const (
	BakeCurrent   BakeState = "current"
	BakeExpired   BakeState = "expired"
	BakeUnderWay  BakeState = "baking"
	BakeAbandoned BakeState = "abandoned"
)

func (g *Guest) bakeState() BakeState {
	switch record := g.Marker.Bake; {
	case record.IsZero():
		return ""
	case g.IsAbandonedBake():
		return BakeAbandoned
	case g.IsUnfinishedBake():
		return BakeUnderWay
	case record.IsFresh(record.Lifetime()):
		return BakeCurrent
	default:
		return BakeExpired
	}
}

// DescribeBake says what a baked base holds: "chrony, nginx, upgrades, 2 commands".
func DescribeBake(record marker.Bake) string {
	parts := slices.Clone(record.Packages)
	if record.Upgrade {
		parts = append(parts, "upgrades")
	}
	switch {
	case record.Commands == 1:
		parts = append(parts, "1 command")
	case record.Commands > 1:
		parts = append(parts, strconv.Itoa(record.Commands)+" commands")
	}
	return cmp.Or(textutil.Printable(strings.Join(parts, ", ")), "no packages")
}

// CachedImages lists what pvefleet keeps on the hosts, and returns the snapshot that the list came from.
// The known images give files their names.
func (r *Reader) CachedImages(ctx context.Context, hosts []string, known []catalogue.Image) ([]CachedImage, *Snapshot) {
	snapshot := r.Read(ctx, Query{Hosts: hosts})
	lookups := r.Lookups()
	lists := parallel.Map(snapshot.Clusters(), func(h *Host) []CachedImage {
		return slices.Concat(cachedFiles(ctx, lookups[h.Name], h, known), cachedISOs(ctx, lookups[h.Name], h),
			lookups[h.Name].DescribeBases(ctx, h, sliceutil.Filter(h.Guests, (*Guest).IsBase)))
	})
	return slices.Concat(lists...), snapshot
}

// cachedFiles also marks the nodes whose storages cannot be listed. The snapshot has not been handed out yet.
func cachedFiles(ctx context.Context, lookup *Lookup, h *Host, known []catalogue.Image) []CachedImage {
	files, errs := lookup.ImportFiles(ctx, NodeNames(h.ReadableNodes()))
	for _, n := range h.Nodes {
		n.Err = cmp.Or(n.Err, errs[n.Name])
	}
	if len(h.ReadableNodes()) == 0 && len(h.Nodes) > 0 {
		h.Err = h.Nodes[0].Err
	}
	var list []CachedImage
	for _, file := range files {
		name := path.Base(file.ID)
		if !imagename.IsOurs(name) {
			continue
		}
		isSource := func(image catalogue.Image) bool { return strings.HasPrefix(name, imagename.Prefix(image)) }
		cached := cachedFile(h, file)
		if image, found := sliceutil.Find(known, isSource); found {
			cached.Name = image.Written
		}
		list = append(list, cached)
	}
	return list
}

func cachedISOs(ctx context.Context, lookup *Lookup, h *Host) []CachedImage {
	files, _ := lookup.files(ctx, NodeNames(h.ReadableNodes()), "iso") // a node that fails has been marked for its images
	files = sliceutil.Filter(files, func(file File) bool { return imagename.IsOurs(path.Base(file.ID)) })
	if len(files) == 0 {
		return nil
	}
	guests := lookup.WithConfigs(ctx, h, EveryVM).Guests // a VM whose ISO is gone does not start
	return sliceutil.Map(files, func(file File) CachedImage {
		holdsFile := func(g *Guest) bool {
			return slices.ContainsFunc(g.Facts.Drives, func(drive vmconfig.Drive) bool { return drive.Volume == file.ID })
		}
		cached := cachedFile(h, file)
		cached.InUse = slices.ContainsFunc(guests, holdsFile)
		return cached
	})
}

func cachedFile(h *Host, file File) CachedImage {
	name := imagename.Short(path.Base(file.ID))
	return CachedImage{Host: h.Name, Node: file.Node, Name: name, Volume: file.ID, Size: file.Size}
}

// DescribeBases describes some of a host's bases, in the same order.
func (l *Lookup) DescribeBases(ctx context.Context, h *Host, bases []*Guest) []CachedImage {
	if len(bases) == 0 {
		return nil
	}
	guests := l.WithConfigs(ctx, h, EveryVM).Guests // anyone may have cloned a base
	return sliceutil.Map(bases, func(base *Guest) CachedImage {
		drive, _ := base.Drive(base.BootSlot())
		clones := sliceutil.Filter(guests, base.isBaseOf)
		return CachedImage{
			Host: h.Name, Node: base.Node, BaseVMID: base.VMID, BaseName: textutil.Printable(base.Name),
			Name: textutil.Printable(base.Marker.Source), Volume: textutil.Printable(drive.Volume), Size: drive.Size,
			InUse: len(clones) > 0, Bake: base.Marker.Bake, State: base.bakeState(),
			UsedBy: sliceutil.Map(clones, func(g *Guest) string { return textutil.Printable(g.Name) }),
		}
	})
}

// isBaseOf goes by the marker too, since on LVM-thin a clone's volume does not name its base. The disk that a
// rebuild has detached counts as well.
func (g *Guest) isBaseOf(other *Guest) bool {
	if mark := other.Marker; mark != nil {
		if mark.BaseVMID == g.VMID || mark.Previous != nil && mark.Previous.Marker.BaseVMID == g.VMID {
			return true
		}
	}
	for _, drive := range vmconfig.Volumes(other.Config) {
		if other.VMID != g.VMID && strings.Contains(drive.Volume, "base-"+strconv.Itoa(g.VMID)+"-disk") {
			return true
		}
	}
	return false
}
