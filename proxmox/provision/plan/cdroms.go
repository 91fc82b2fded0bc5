package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
)

// fillCDROMs finds the ISOs that were given as a URL or a file, and names their volumes in the spec.
func (f *filler) fillCDROMs(ctx context.Context) {
	for key, drive := range f.spec.CDROMs() {
		if drive.ISO.Kind == catalogue.None {
			continue
		}
		if source := f.findImage(ctx, key+".file", drive.ISO); source != nil {
			f.resources.Images[drive.Slot.String()] = source
			drive.Insert(cmp.Or(source.Volume, proxmox.FileVolume(source.Storage, source.FileName)))
		}
	}
}

// noteInstall says where to go on, since a run ends once such a VM has started.
func (f *filler) noteInstall() {
	if f.spec.Image.IsEmptyDisk() && !f.spec.Template && !f.spec.HasSeed() {
		f.note("it has no system yet; follow the install on its console in Proxmox's web interface")
	}
}

// findISOStorage prefers image_storage, if that takes ISOs. It returns "" after a problem.
func (f *filler) findISOStorage(ctx context.Context) string {
	storages, err := f.uploadStorages(ctx, f.node, "iso")
	if f.readFailed("the storages", err) {
		return ""
	}
	allowed := sliceutil.Filter(storageIDs(storages), func(id string) bool {
		return f.Can("/storage/"+id, "Datastore.AllocateTemplate")
	})
	switch {
	case slices.Contains(allowed, f.spec.ImageStorage):
		return f.spec.ImageStorage
	case len(allowed) > 0:
		return allowed[0]
	}
	f.problem("cdrom: %s has no storage with iso content that this login may upload to (Datastore.AllocateTemplate); "+
		"for the storage that set-up made, run: pvesm set pvefleet --content import,iso", f.location())
	return ""
}

// addDiscsToBootOrder lets a VM whose new boot disk is empty start the installer that is in one of its drives.
func (s *swapPlanner) addDiscsToBootOrder() {
	if !s.spec.Image.IsEmptyDisk() || s.spec.Written("boot_order") {
		return
	}
	boot := proxmox.ParseProperties(cmp.Or(s.swap.Set["boot"], s.guest.Config["boot"]), "legacy")
	order := strings.Split(boot.Get("order"), ";")
	before := len(order)
	for _, drive := range s.guest.Facts.Drives {
		if drive.CDROM && !drive.CloudInit {
			order = sliceutil.AppendUnique(order, drive.Slot.String())
		}
	}
	if len(order) > before && boot.Has("order") {
		s.swap.Set["boot"] = "order=" + strings.Join(order, ";")
	}
}
