package cloudinit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

const (
	sectorSize = 2048
	// ZFS and Ceph allocate whole MiB, and a running VM's disk moves only to one of the same size.
	seedAlignment = 1 << 20
)

// Image is a seed's file system. The disk is longer, and its padding of zeros is not held in memory.
type Image []byte

// DiskSize is the size of the disk, with its padding.
func (i Image) DiskSize() int64 { return roundUp(int64(len(i)), seedAlignment) }

// ReadAt reads the disk, with its padding.
func (i Image) ReadAt(buffer []byte, offset int64) (int, error) {
	count := max(0, min(int64(len(buffer)), i.DiskSize()-offset))
	copied := copy(buffer, i[min(offset, int64(len(i))):])
	clear(buffer[copied:count])
	if count < int64(len(buffer)) {
		return int(count), io.EOF
	}
	return int(count), nil
}

func roundUp(size, unit int64) int64 { return (size + unit - 1) / unit * unit }

// Seed packs files into a NoCloud disk: ISO 9660 with Rock Ridge, labelled cidata.
func Seed(files []File) (Image, error) {
	folder, err := os.MkdirTemp("", "pvefleet-seed-")
	if err == nil {
		defer os.RemoveAll(folder)
		var seed Image
		if seed, err = pack(folder, files); err == nil {
			return seed, nil
		}
	}
	return nil, fmt.Errorf("building the cloud-init seed: %w", err)
}

// pack has the library, which works only through a folder, lay out blank files of the right sizes.
// Their content is filled in in memory, so that a killed run leaves no secret on disk.
func pack(folder string, files []File) (Image, error) {
	stage := filepath.Join(folder, "files")
	if err := stageBlanks(stage, files); err != nil {
		return nil, err
	}
	image, err := os.Create(filepath.Join(folder, "seed"))
	if err != nil {
		return nil, err
	}
	defer image.Close()
	storage := file.New(image, false)
	layout, err := iso9660.Create(storage, 0, 0, sectorSize, stage)
	if err != nil {
		return nil, err
	}
	if err := layout.Finalize(iso9660.FinalizeOptions{RockRidge: true, VolumeIdentifier: "cidata"}); err != nil {
		return nil, err
	}

	info, err := image.Stat()
	if err != nil {
		return nil, err
	}
	seed := make(Image, roundUp(info.Size(), sectorSize))
	if _, err := image.ReadAt(seed[:info.Size()], 0); err != nil {
		return nil, err
	}
	if layout, err = iso9660.Read(storage, 0, 0, sectorSize); err != nil {
		return nil, err
	}
	for _, each := range files {
		blank, err := layout.OpenFile(each.Name, os.O_RDONLY)
		if err != nil {
			return nil, err
		}
		copy(seed[int(blank.(*iso9660.File).Location())*sectorSize:], each.Content)
	}
	return seed, nil
}

func stageBlanks(stage string, files []File) error {
	if err := os.Mkdir(stage, 0o700); err != nil {
		return err
	}
	for _, each := range files {
		blank, err := os.OpenFile(filepath.Join(stage, each.Name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(blank.Truncate(int64(len(each.Content))), blank.Close()); err != nil {
			return err
		}
	}
	return nil
}
