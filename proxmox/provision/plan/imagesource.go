package plan

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/imagename"
	"pvefleet/proxmox/images"
	"pvefleet/proxmox/internal/parallel"
)

// ImageSource says how an image gets to a node.
type ImageSource struct {
	Image  catalogue.Image
	Volume string // set where the node has it already
	// WorkingStorage is where the node unpacks a Volume that lies in an OVA.
	WorkingStorage string

	Storage  string // where it is downloaded or uploaded to
	FileName string
	Checksum catalogue.Checksum

	FileSize units.Size // 0 where it is not known yet
	Size     units.Size // virtual: the smallest disk that holds it; 0 where it is not known yet
	Room     units.Size // free on Storage; 0 where the host does not say
	Stamp    string     // tells the versions of a user's volume apart, for a base that is made of it
}

// FileStem is a file's name without its extension.
func FileStem(name string) string { return strings.TrimSuffix(path.Base(name), path.Ext(name)) }

// IsUploadedAsItIs is true of a local file that needs no unpacking.
func (s *ImageSource) IsUploadedAsItIs() bool {
	return s.Image.Kind == catalogue.File && !s.Image.IsPacked()
}

// isStoredAs reports whether a volume's name is one that the image gets on a node. The extension is settled only
// by the download, and an upload has a random part at the end of its name.
func (s *ImageSource) isStoredAs(volume string) bool {
	stem, _, isStaged := images.ParseUploadName(path.Base(volume))
	switch {
	case volume == s.Volume || s.FileName == "":
		return volume == s.Volume
	case isStaged:
		return stem == FileStem(s.FileName)
	case s.Image.Kind == catalogue.File:
		return strings.HasPrefix(path.Base(volume), FileStem(s.FileName))
	default:
		return FileStem(volume) == FileStem(s.FileName)
	}
}

// isWholeCopy leaves out an upload that was cut short when its task died.
func (s *ImageSource) isWholeCopy(volume proxmox.Volume) bool {
	if s.IsUploadedAsItIs() {
		return s.isStoredAs(volume.ID) && volume.Size == s.FileSize
	}
	return s.isStoredAs(volume.ID) && !isCutShort(volume)
}

// isCutShort goes by the size that the name of an unpacked image holds.
func isCutShort(volume proxmox.Volume) bool {
	_, size, isStaged := images.ParseUploadName(path.Base(volume.ID))
	return volume.Size == 0 || isStaged && volume.Size != size
}

// checksums keeps a plan from hashing a file or asking a publisher twice.
type checksums struct {
	cache parallel.Cache[string, catalogue.Checksum]
}

func (c *checksums) of(ctx context.Context, image catalogue.Image) (catalogue.Checksum, error) {
	return c.cache.Get(image.Location+image.Checksum.Hex, func() (catalogue.Checksum, error) {
		if image.Kind == catalogue.File {
			return images.Sum(ctx, image.Location, cmp.Or(image.Checksum.Algorithm, "sha256"))
		}
		return images.PublishedSum(ctx, image)
	})
}

// findImage works out where an image will come from. It returns nil after a problem.
func (f *filler) findImage(ctx context.Context, key string, image catalogue.Image) *ImageSource {
	source := &ImageSource{Image: image, Size: image.MinSize}
	if image.Kind == catalogue.Volume {
		source.Volume = image.Location
	} else if !f.findCopy(ctx, key, source) {
		return nil
	}
	if source.Volume == "" {
		if !f.spec.Bake.Enabled || key != "image" { // that one is needed only where there is no base yet
			f.planTransfer(source)
		}
		return source
	}
	// Proxmox tells nothing of a disk in an OVA, so only the OVA is looked at.
	volume, found := f.requireVolume(ctx, key, cmp.Or(image.OVAVolume(), source.Volume))
	if !found {
		return nil
	}
	if image.OVAVolume() == "" {
		source.Size = volume.Size
	} else {
		source.WorkingStorage = f.findWorkingStorage(ctx, key, source.Volume)
	}
	if (f.spec.LinkedClone || f.spec.Bake.Enabled) && image.Kind == catalogue.Volume {
		content := "import"
		if f.spec.Bake.Enabled && !strings.Contains(source.Volume, ":import/") { // a VM's disk
			content = "images"
		}
		stored, err := f.lookup.Volumes(ctx, f.node, proxmox.StorageOf(source.Volume), content)
		// A base without its stamp could later pass for one of a newer image. A login that may not list has none anyway.
		if proxmox.KindOf(err) != proxmox.Forbidden && f.readFailed("the version of the image", err) {
			return nil
		}
		if file, listed := sliceutil.Find(stored, func(v proxmox.Volume) bool { return v.ID == volume.ID }); listed {
			source.Stamp = fmt.Sprintf("%d@%d", file.Size, file.Made.Unix())
		}
	}
	return source
}

// findCopy names the file of a URL or a local image, and looks whether the node has it. It is false after a problem.
func (f *filler) findCopy(ctx context.Context, key string, source *ImageSource) bool {
	image := source.Image
	content, findStorage := "import", f.findImportStorage
	if image.ISO {
		content, findStorage = "iso", f.findISOStorage
	}
	source.Storage = findStorage(ctx)
	if source.Storage == "" {
		return false
	}
	storage, _ := f.lookup.Storage(ctx, f.node, source.Storage)
	source.Room = storage.Free
	stored, err := f.lookup.Volumes(ctx, f.node, source.Storage, content)
	if f.readFailed("storage "+source.Storage, err) {
		return false
	}
	var local images.Local
	if image.Kind == catalogue.File {
		local, err = images.Inspect(image)
		if err != nil {
			f.problem("%s: %v", key, err)
			return false
		}
	}
	source.Checksum, err = f.checksums.of(ctx, image)
	if err != nil {
		return f.findEarlierCopy(key, source, stored, err)
	}
	source.FileName = imagename.FileName(image, source.Checksum)
	if image.Kind == catalogue.File {
		if image.Checksum.Hex != "" && image.Checksum != source.Checksum {
			f.problem("%s: %s has the checksum %s:%s, not the one in %s; get the file again",
				key, image.Written, source.Checksum.Algorithm, source.Checksum.Hex, checksumKey(image))
			return false
		}
	}
	if source.IsUploadedAsItIs() {
		source.FileName = local.FileName(image, source.Checksum)
		source.FileSize, source.Size = local.Size, local.VirtualSize
	}
	if copied, found := sliceutil.Find(stored, source.isWholeCopy); found {
		source.Volume, source.FileSize = copied.ID, copied.Size
	}
	return true
}

// findEarlierCopy uses a version that was verified before, when the publisher cannot be asked.
func (f *filler) findEarlierCopy(key string, source *ImageSource, stored []proxmox.Volume, cause error) bool {
	name := source.Image.DisplayName()
	copies := sliceutil.Filter(stored, func(volume proxmox.Volume) bool {
		return strings.HasPrefix(path.Base(volume.ID), imagename.Prefix(source.Image)+"-") && !isCutShort(volume)
	})
	if len(copies) == 0 || source.Image.Kind != catalogue.URL {
		f.problem("%s: cannot verify %s: %v; give its sum as %s, or name a file or volume",
			key, name, cause, checksumKey(source.Image))
		return false
	}
	newest := slices.MaxFunc(copies, func(a, b proxmox.Volume) int { return a.Made.Compare(b.Made) })
	source.Volume, source.FileSize = newest.ID, newest.Size
	f.note("uses the copy of %s that the node has, since its publisher cannot be asked for a newer one", name)
	return true
}

func checksumKey(image catalogue.Image) string {
	if image.ISO {
		return "cdrom.checksum"
	}
	return "image_checksum"
}

// planTransfer counts the room of an image that has to get to the node, and says how it will.
func (t target) planTransfer(source *ImageSource) {
	t.space = append(t.space, spaceUse{storage: source.Storage, written: source.FileSize, sharedBy: source.FileName})
	name := source.Image.DisplayName()
	verification := "and verifies its " + source.Checksum.Algorithm + " sum"
	if source.Checksum.Hex == "" {
		verification = "unverified: it has no " + checksumKey(source.Image)
	}
	switch {
	case source.IsUploadedAsItIs():
		t.note("uploads %s (%s) to %s", name, source.FileSize.Rounded(), source.Storage)
	case source.Image.Kind == catalogue.File:
		t.note("unpacks %s on this machine, and uploads it to %s", name, source.Storage)
	case source.Image.IsPacked():
		t.note("this machine downloads and unpacks %s for %s, %s", name, source.Storage, verification)
	default:
		// Proxmox's own refusal of a download does not name the privilege.
		if !t.Can("/nodes/"+t.node, "Sys.AccessNetwork") && (!t.Can("/", "Sys.Audit") || !t.Can("/", "Sys.Modify")) {
			t.lacks("/nodes/"+t.node, "Sys.AccessNetwork", "downloading "+name)
		}
		t.note("the node downloads %s to %s, %s", name, source.Storage, verification)
	}
}

// findBase finds the cached base that a linked clone without bake can be made from, or returns nil.
func (t target) findBase(spec *model.VM, source *ImageSource) *Base {
	if source == nil || !spec.LinkedClone || spec.Bake.Enabled {
		return nil
	}
	for _, g := range t.Guests {
		isPlainBase := g.IsBase() && g.Marker.Bake.IsZero()
		if !isPlainBase || g.Node != t.node || !source.isStoredAs(g.Marker.Base) || g.Marker.BaseStamp != source.Stamp {
			continue
		}
		if drive, _ := g.Drive(spec.Disk.Slot.String()); drive.Storage == spec.Disk.Storage {
			return &Base{VM: Expect(g), IsTemplate: g.Template}
		}
	}
	return nil
}
