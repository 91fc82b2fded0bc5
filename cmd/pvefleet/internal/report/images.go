package report

import (
	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
)

// Images lists the images that we keep on the hosts.
func (r *Report) Images(images []inventory.CachedImage) {
	r.document.Images = sliceutil.Map(images, func(image inventory.CachedImage) imageJSON {
		return imageJSON{
			Name: image.Name, Host: image.Host, Node: image.Node, Volume: image.Volume, Size: image.Size,
			BaseVMID: image.BaseVMID, InUse: image.InUse, BaseName: image.BaseName, UsedBy: image.UsedBy,
			Bake: newImageBakeJSON(image),
		}
	})
	plain, baked := splitBaked(images)
	if len(plain) > 0 {
		r.writeImages(plain)
	}
	if len(plain) > 0 && len(baked) > 0 {
		r.Out.Line("")
	}
	r.writeBakedBases(baked)
}

func (r *Report) writeImages(images []inventory.CachedImage) {
	r.Out.Table("", "IMAGE HOST SIZE KIND VOLUME", sliceutil.Map(images, func(image inventory.CachedImage) []string {
		kind := "file"
		if image.BaseVMID != 0 {
			kind = "base"
		}
		if image.InUse {
			kind += " in use"
		}
		name := r.Out.Strong.Paint(image.Name)
		return []string{name, location(image.Host, image.Node), image.Size.Rounded(), kind, image.Volume}
	}))
}

// Catalogue lists the images that can be asked for by name.
func (r *Report) Catalogue(images []catalogue.Image) {
	r.document.Images = sliceutil.Map(images, func(image catalogue.Image) imageJSON {
		return imageJSON{Name: image.Written, Size: image.MinSize}
	})
	r.Out.Table("", "IMAGE USER TITLE", sliceutil.Map(images, func(image catalogue.Image) []string {
		return []string{r.Out.Strong.Paint(image.Written), orDash(image.User), image.Title}
	}))
}
