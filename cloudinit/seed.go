package cloudinit

import (
	"encoding/binary"
	"errors"
	"fmt"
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

// Seed packs files into a NoCloud disk: ISO 9660 with Rock Ridge, labelled cidata.
func Seed(files []File) ([]byte, error) {
	folder, err := os.MkdirTemp("", "pvefleet-seed-")
	if err == nil {
		defer os.RemoveAll(folder)
		var seed []byte
		if seed, err = pack(folder, files); err == nil {
			return seed, nil
		}
	}
	return nil, fmt.Errorf("building the cloud-init seed: %w", err)
}

// WithoutPadding cuts a seed down to its file system.
func WithoutPadding(seed []byte) []byte {
	// The primary volume descriptor is in sector 16, and counts the file system's sectors at its byte 80.
	sectors := binary.LittleEndian.Uint32(seed[16*sectorSize+80:])
	return seed[:sectors*sectorSize]
}

// pack has the library, which works only through a folder, lay out blank files of the right sizes.
// Their content is filled in in memory, so that a killed run leaves no secret on disk.
func pack(folder string, files []File) ([]byte, error) {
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
	seed := make([]byte, (info.Size()/seedAlignment+1)*seedAlignment)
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
