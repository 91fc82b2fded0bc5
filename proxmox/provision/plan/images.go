package plan

import (
	"context"
	"fmt"
	"path"
	"slices"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/imagename"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
)

// ForFetch plans to put images on every node of the snapshot's hosts, ahead of need.
func ForFetch(
	ctx context.Context, config *model.Config, wanted []catalogue.Image,
	snapshot *inventory.Snapshot, lookups inventory.Lookups,
) *Plan {
	type hostPlan struct {
		items    []Item
		problems []string
	}
	var sums checksums
	clusters := snapshot.Clusters()
	plans := parallel.Map(clusters, func(cluster *inventory.Host) (result hostPlan) {
		h := newHost(cluster, lookups[cluster.Name])
		result.items, result.problems = h.planFetch(ctx, wanted, imageStorage(config, h.Name), &sums)
		return result
	})
	p := newPlan("", snapshot)
	problems := map[string][]string{}
	for i, result := range plans {
		p.Items = append(p.Items, result.items...)
		problems[clusters[i].Name] = result.problems
	}
	p.skipFailedHosts(problems)
	return p
}

// imageStorage is the image_storage that the config gives a host, or "".
func imageStorage(config *model.Config, name string) string {
	h, _ := config.Host(name)
	if storage, set := h.Defaults.Text("image_storage"); set {
		return storage
	}
	storage, _ := config.Defaults.Text("image_storage")
	return storage
}

func (h *host) planFetch(
	ctx context.Context, wanted []catalogue.Image, storage string, sums *checksums,
) (items []Item, problems []string) {
	if err := h.checkWritable(ctx); err != nil {
		problems = append(problems, proxmox.Explain(err))
	}
	var found []*findings
	for _, image := range wanted {
		name := image.DisplayName()
		for _, node := range h.ReadableNodes() {
			t := newTarget(h, node.Name, name)
			f := &filler{target: t, spec: &model.VM{Spec: model.Spec{ImageStorage: storage}}, checksums: sums}
			source := f.findImage(ctx, "image", image)
			item := Item{VM: inventory.VM{Name: textutil.Printable(name), Host: h.Name, Node: node.Name}, Notes: t.notes}
			if source != nil && source.Volume != "" {
				item.Action, item.Reason = Keep, "it is there as "+source.Volume
			} else {
				item.Action = FetchImage
				item.setOp(&FetchImageOp{Source: source}) // without a source, the host has a problem and is skipped
			}
			items = append(items, item)
			found = append(found, t.findings)
			if source != nil && h.IsShared(source.Storage) {
				break
			}
		}
	}
	return items, slices.Concat(problems, groupProblems(found), h.checkSpace(ctx, found))
}

// ForImageRemoval plans to remove the cached images and unused bases whose names or volumes match a glob.
func ForImageRemoval(
	ctx context.Context, globs []string, cached []inventory.CachedImage,
	snapshot *inventory.Snapshot, lookups inventory.Lookups,
) (*Plan, error) {
	hosts := hostsByName(snapshot, lookups)
	p := newPlan("", snapshot)
	for _, image := range cached {
		h := hosts[image.Host]
		if base, matches := h.matchImage(image, globs); matches {
			p.Items = append(p.Items, h.imageRemovalItem(ctx, image, base))
		}
	}
	if len(p.Items) == 0 && !p.HostsFailed() && ctx.Err() == nil {
		return nil, model.UsageError(fmt.Sprintf(
			"no image of ours matches %s; pvefleet images lists them", textutil.List(globs)))
	}
	return p, ctx.Err()
}

// matchImage reports whether a glob picks a cached image. For a base, it also returns the template.
func (h *host) matchImage(image inventory.CachedImage, globs []string) (base *inventory.Guest, matches bool) {
	names := []string{image.Name, image.Volume}
	base, isBase := sliceutil.Find(h.Guests, func(g *inventory.Guest) bool { return g.VMID == image.BaseVMID })
	if isBase {
		file := base.Marker.Base // a glob that picks a file also picks the base made from it
		names = append(names, image.BaseName, file, imagename.Short(path.Base(file)))
	}
	return base, slices.ContainsFunc(names, func(name string) bool {
		return textutil.MatchAny(globs, name) || textutil.MatchAny(globs, path.Base(name))
	})
}

// imageVM names an image in a plan. One image can have many baked bases, so each goes by its own name.
func imageVM(image inventory.CachedImage) inventory.VM {
	vm := inventory.VM{Name: image.Name, Host: image.Host, Node: image.Node, VMID: image.BaseVMID}
	if !image.Bake.IsZero() {
		vm.Name = image.BaseName
	}
	return vm
}

// imageRemovalItem removes a file, or the base if that is not nil.
func (h *host) imageRemovalItem(ctx context.Context, image inventory.CachedImage, base *inventory.Guest) Item {
	item := Item{VM: imageVM(image), Action: RemoveImage}
	switch {
	case image.InUse:
		item.Action, item.Reason = Keep, "linked clones use this base"
		if base == nil {
			item.Reason = "a VM has it in a drive"
		}
		return item
	case base != nil && base.IsUnfinishedBake():
		h.planBakeRemoval(ctx, base, &item)
		return item
	case base != nil:
		h.planDestroy(ctx, base, &item)
		return item
	case h.ReadOnly:
		item.Skipped = h.Name + " is marked read-only"
	case !h.CanDelete(image.Volume):
		item.Skipped = fmt.Sprintf("%s lacks Datastore.Allocate on /storage/%s", h.Caller, proxmox.StorageOf(image.Volume))
	}
	item.setOp(&RemoveImageOp{File: inventory.File{Volume: proxmox.Volume{ID: image.Volume}, Node: image.Node}})
	return item
}
