package provision

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/images"
)

// imageSource says how an image gets to a node.
type imageSource struct {
	image    catalogue.Image
	volume   string // set where it is there already
	storage  string
	fileName string
	stamp    string // tells the versions of a user's volume apart, for a base that is made of it
	sum      catalogue.Checksum
	fileSize units.Size // 0 where it is not known yet; so too size
	size     units.Size // virtual: the smallest disk that holds it
}

// sums keeps a plan from hashing a file or asking a publisher twice.
type sums struct {
	memo[string, catalogue.Checksum]
}

func (s *sums) of(ctx context.Context, image catalogue.Image) (catalogue.Checksum, error) {
	return s.get(image.Location+image.Checksum.Hex, func() (catalogue.Checksum, error) {
		if image.Kind == catalogue.File {
			return images.Sum(ctx, image.Location, cmp.Or(image.Checksum.Algorithm, "sha256"))
		}
		return images.PublishedSum(ctx, image)
	})
}

// findImage works out where an image will come from. It is nil after a problem.
func (k *checker) findImage(ctx context.Context, key string, image catalogue.Image, sums *sums) *imageSource {
	source := &imageSource{image: image, size: image.MinSize}
	if image.Kind == catalogue.Volume {
		source.volume = image.Location
	} else if source.storage = k.chooseImportStorage(ctx); source.storage == "" || !k.findCopy(ctx, key, source, sums) {
		return nil
	}
	if source.volume == "" {
		k.uses = append(k.uses, spaceUse{storage: source.storage, written: source.fileSize, shared: source.fileName})
		return source
	}
	volume, found := k.checkVolume(ctx, key, source.volume)
	if !found {
		return nil
	}
	source.size = volume.Size
	if k.vm.LinkedClone && image.Kind == catalogue.Volume {
		stored, _ := k.imports(ctx, k.node, storageOf(source.volume))
		if file, listed := find(stored, func(file proxmox.Volume) bool { return file.ID == source.volume }); listed {
			source.stamp = fmt.Sprintf("%d@%d", file.Size, file.Made.Unix())
		}
	}
	return source
}

// findCopy names the image's file, and looks whether the node has it.
func (k *checker) findCopy(ctx context.Context, key string, source *imageSource, sums *sums) bool {
	image := source.image
	stored, err := k.imports(ctx, k.node, source.storage)
	if k.failed("storage "+source.storage, err) {
		return false
	}
	var local images.Local
	if image.Kind == catalogue.File {
		if local, err = images.Inspect(image.Location); err != nil {
			k.problem("%s: %v", key, err)
			return false
		}
	}
	if source.sum, err = sums.of(ctx, image); err != nil {
		return k.findEarlierCopy(key, source, stored, err)
	}
	source.fileName = images.FileName(image, source.sum)
	if image.Kind == catalogue.File {
		if image.Checksum.Hex != "" && image.Checksum != source.sum {
			k.problem("%s: %s has the checksum %s:%s, not the one in image_checksum; get the file again", key, image.Written, source.sum.Algorithm, source.sum.Hex)
			return false
		}
		source.fileName, source.fileSize, source.size = local.FileName(image, source.sum), local.Size, local.VirtualSize
	}
	if copied, found := source.among(stored); found {
		source.volume, source.fileSize = copied.ID, copied.Size
		return true
	}
	if image.Kind == catalogue.File {
		k.note("uploads %s (%s) to %s", image.Written, local.Size.Rounded(), source.storage)
		return true
	}
	if !k.mayDownload(k.node) {
		k.lacks("/nodes/"+k.node, "Sys.AccessNetwork", "downloading "+imageName(image))
	}
	if source.sum.Hex == "" {
		k.note("the node downloads %s to %s, unverified: it has no image_checksum", imageName(image), source.storage)
	} else {
		k.note("the node downloads %s to %s, and verifies its %s sum", imageName(image), source.storage, source.sum.Algorithm)
	}
	return true
}

// findEarlierCopy makes do with a version that was verified before, when the publisher cannot be asked.
func (k *checker) findEarlierCopy(key string, source *imageSource, stored []proxmox.Volume, cause error) bool {
	copies := only(stored, func(volume proxmox.Volume) bool {
		return strings.HasPrefix(path.Base(volume.ID), images.Prefix(source.image)+"-")
	})
	if len(copies) == 0 || source.image.Kind != catalogue.URL {
		k.problem("%s: cannot verify %s: %v; give its sum as image_checksum, or name a file or volume", key, imageName(source.image), cause)
		return false
	}
	newest := slices.MaxFunc(copies, func(a, b proxmox.Volume) int { return a.Made.Compare(b.Made) })
	source.volume, source.fileSize = newest.ID, newest.Size
	k.note("uses the copy of %s that the node has, since its publisher cannot be asked for a newer one", imageName(source.image))
	return true
}

func stem(fileName string) string { return strings.TrimSuffix(fileName, path.Ext(fileName)) }

// among finds a whole copy. An upload has a random part in its name, and is cut short if its task died.
func (s *imageSource) among(stored []proxmox.Volume) (proxmox.Volume, bool) {
	return find(stored, func(volume proxmox.Volume) bool {
		if s.image.Kind == catalogue.File {
			return s.isUploadedAs(volume.ID) && volume.Size == s.fileSize
		}
		return stem(path.Base(volume.ID)) == stem(s.fileName) && volume.Size > 0
	})
}

func (s *imageSource) isUploadedAs(volume string) bool {
	return s.image.Kind == catalogue.File && strings.HasPrefix(path.Base(volume), stem(s.fileName))
}

// fit makes a disk whose size nobody wrote as large as its image, and refuses one that is smaller.
func fit(vm *model.VM, key string, disk *model.Disk, imageSize units.Size) error {
	if disk.Size >= imageSize {
		return nil
	}
	if vm.Written(key + ".size") {
		smallest := (imageSize + units.MiB - 1) / units.MiB * units.MiB
		return refusal("make it at least "+smallest.String(), "%s.size: %s is smaller than its image, and a disk cannot shrink", key, disk.Size)
	}
	disk.Size = imageSize
	return nil
}

// checkNewDisk checks a disk's content, and counts its room. The result is nil for a disk without an image.
func (k *checker) checkNewDisk(ctx context.Context, index int, sums *sums) *imageSource {
	disk, key := disks(k.vm)[index], diskKey(index)
	image, imageKey := disk.Image, key+".image"
	if index == 0 {
		image, imageKey = k.vm.Image, "image"
	}
	if disk.Volume != "" {
		if storageOf(disk.Volume) != "" {
			k.checkVolume(ctx, key+".volume", disk.Volume)
		}
		return nil
	}
	var source *imageSource
	use := spaceUse{storage: disk.Storage}
	if image.Kind != catalogue.None {
		if source = k.findImage(ctx, imageKey, image, sums); source == nil {
			return nil
		}
		if err := fit(k.vm, key, disk, source.size); err != nil {
			k.problem("%s", withFix(err))
		}
		if disk.Format == "vmdk" && disk.Size > source.size {
			k.problem("%s.format: Proxmox cannot grow a vmdk disk from its image's size to %s; choose qcow2 or raw", key, disk.Size)
		}
		if use.written = source.fileSize; index == 0 && k.vm.LinkedClone {
			use.shared = image.Location
		}
	}
	use.size = disk.Size
	k.uses = append(k.uses, use)
	return source
}
