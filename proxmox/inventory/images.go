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
	"pvefleet/proxmox/vmconfig"
)

// BasePrefix starts the name of every cached base of linked clones.
const BasePrefix = "pvefleet-base-"

// CachedImage is an image file, or a base of linked clones, that pvefleet put on a host.
type CachedImage struct {
	Host, Node string
	Name       string // the catalogue's name where it has one, else the file's
	Volume     string
	Size       units.Size
	BaseVMID   int  // 0 for a file
	InUse      bool // a base that has linked clones, or an ISO in a drive
}

// CachedImages lists what pvefleet keeps on the hosts, and returns the snapshot that the list came from.
// The known images give files their names.
func (r *Reader) CachedImages(ctx context.Context, hosts []string, known []catalogue.Image) ([]CachedImage, *Snapshot) {
	snapshot := r.Read(ctx, Query{Hosts: hosts})
	lookups := r.Lookups()
	lists := parallel.Map(snapshot.Clusters(), func(h *Host) []CachedImage {
		return slices.Concat(cachedFiles(ctx, lookups[h.Name], h, known), cachedISOs(ctx, lookups[h.Name], h),
			cachedBases(ctx, lookups[h.Name], h))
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
		if image, found := sliceutil.Find(known, isSource); found {
			name = image.Written
		}
		list = append(list, CachedImage{Host: h.Name, Node: file.Node, Name: name, Volume: file.ID, Size: file.Size})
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
		return CachedImage{
			Host: h.Name, Node: file.Node, Name: path.Base(file.ID), Volume: file.ID, Size: file.Size,
			InUse: slices.ContainsFunc(guests, holdsFile),
		}
	})
}

func cachedBases(ctx context.Context, lookup *Lookup, h *Host) []CachedImage {
	bases := sliceutil.Filter(h.Guests, (*Guest).IsBase)
	if len(bases) == 0 {
		return nil
	}
	guests := lookup.WithConfigs(ctx, h, EveryVM).Guests // anyone may have cloned a base
	return sliceutil.Map(bases, func(base *Guest) CachedImage {
		drive, _ := base.Drive(base.BootSlot())
		return CachedImage{
			Host: h.Name, Node: base.Node, BaseVMID: base.VMID,
			Name: textutil.Printable(base.Marker.Source), Volume: textutil.Printable(drive.Volume), Size: drive.Size,
			InUse: slices.ContainsFunc(guests, base.isBaseOf),
		}
	})
}

// isBaseOf goes by the marker too, since on LVM-thin a clone's volume does not name its base.
func (g *Guest) isBaseOf(other *Guest) bool {
	if other.Marker != nil && other.Marker.BaseVMID == g.VMID {
		return true
	}
	return other.VMID != g.VMID && slices.ContainsFunc(other.Facts.Drives, func(drive vmconfig.Drive) bool {
		return strings.Contains(drive.Volume, "base-"+strconv.Itoa(g.VMID)+"-disk")
	})
}
