package cloudinit

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

func unpack(t *testing.T, seed []byte) map[string]string {
	t.Helper()
	storage, err := file.OpenFromPath(writeFile(t, string(seed)), true)
	equal(t, "opening", err, nil)
	defer storage.Close()
	disk, err := iso9660.Read(storage, 0, 0, 0)
	equal(t, "reading", err, nil)
	entries, err := disk.ReadDir(".")
	equal(t, "listing", err, nil)
	files := map[string]string{}
	for _, entry := range entries {
		content, err := fs.ReadFile(disk, entry.Name())
		equal(t, entry.Name(), err, nil)
		files[entry.Name()] = string(content)
	}
	return files
}

func TestSeedHoldsItsFiles(t *testing.T) {
	sizes := []int{1, 2047, 2048, 2049, 1 << 20}
	files, seeds, errs := make([][]File, len(sizes)), make([]Image, len(sizes)), make([]error, len(sizes))
	var group sync.WaitGroup
	for i, size := range sizes {
		files[i] = []File{
			{userDataFile, []byte(strings.Repeat("u", size))}, {metaDataFile, nil},
			{networkFile, []byte("version: 2\n")}, {vendorDataFile, []byte(strings.Repeat("v", size))},
		}
		group.Go(func() { seeds[i], errs[i] = Seed(files[i]) })
	}
	group.Wait()
	for i, image := range seeds {
		equal(t, "error", errs[i], nil)
		seed := diskOf(t, image)
		equal(t, "size", len(seed), (2*sizes[i]>>20+1)<<20)
		equal(t, "label", strings.TrimRight(string(seed[0x8028:0x8048]), " \x00"), "cidata")
		equal(t, "files", unpack(t, seed), byName(files[i]))
	}
}

func TestSeedLeavesNothingOnDisk(t *testing.T) {
	temp, folder := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	files := []File{{userDataFile, []byte("hunter2")}}
	_, err := Seed(files)
	equal(t, "error", err, nil)
	if _, err := Seed(append(files, files...)); err == nil {
		t.Error("two files of one name were packed")
	}
	left, _ := os.ReadDir(temp)
	equal(t, "left behind", len(left), 0)

	_, err = pack(folder, files)
	equal(t, "error", err, nil)
	staged, err := os.ReadFile(folder + "/seed")
	equal(t, "error", err, nil)
	equal(t, "a killed run leaves a secret", strings.Contains(string(staged), "hunter2"), false)
}

func BenchmarkSeed(b *testing.B) {
	files, err := Render(testGuest(everything))
	equal(b, "error", err, nil)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Seed(files); err != nil {
			b.Fatal(err)
		}
	}
}

func diskOf(t *testing.T, image Image) []byte {
	t.Helper()
	disk, err := io.ReadAll(io.NewSectionReader(image, 0, image.DiskSize()))
	equal(t, "reading the disk", err, nil)
	return disk
}

func TestImageIsTheWholeFileSystemAndTheRestIsZeros(t *testing.T) {
	image, err := Seed([]File{{userDataFile, bytes.Repeat([]byte("x"), 100_001)}, {metaDataFile, []byte("y")}})
	equal(t, "packing", err, nil)
	// The primary volume descriptor is in sector 16, and counts the file system's sectors at its byte 80.
	equal(t, "size", len(image), int(binary.LittleEndian.Uint32(image[16*sectorSize+80:]))*sectorSize)
	equal(t, "under 256 KiB", len(image) < 256<<10, true)
	want := append(bytes.Clone(image), make([]byte, 1<<20-len(image))...)
	equal(t, "the disk", bytes.Equal(diskOf(t, image), want), true)

	used := bytes.Repeat([]byte("?"), 8)
	count, err := image.ReadAt(used, 1<<20-3)
	equal(t, "at the end", fmt.Sprintf("%d %q %v", count, used[:count], err), `3 "\x00\x00\x00" EOF`)
}
