package images

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"pvefleet/model/units"
)

// scratch is the temporary space of one image on this machine.
type scratch struct {
	dir        string
	room, used units.Size
	files      []*os.File
	isPacked   bool // by its name
}

// newScratch prefers /var/tmp, since /tmp is often held in memory.
func newScratch() (*scratch, error) {
	const onDisk = "/var/tmp"
	dir := os.TempDir()
	if os.Getenv("TMPDIR") == "" && unix.Access(onDisk, unix.W_OK) == nil {
		dir = onDisk
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return nil, fmt.Errorf("cannot unpack in %s: %w; set TMPDIR to a folder that exists", dir, err)
	}
	return &scratch{dir: dir, room: units.Size(stat.Bavail) * units.Size(stat.Bsize)}, nil
}

// store copies content to a new file, and leaves holes where it is all zeros.
func (s *scratch) store(content io.Reader) (*os.File, error) {
	file, err := os.CreateTemp(s.dir, "pvefleet-image-")
	if err != nil {
		return nil, s.unwritable(err)
	}
	s.files = append(s.files, file)
	if err := os.Remove(file.Name()); err != nil {
		return nil, s.unwritable(err)
	}
	const chunkSize = 256 << 10
	chunk, zeros := make([]byte, chunkSize), make([]byte, chunkSize)
	var size int64
	for {
		count, readErr := content.Read(chunk)
		s.used += units.Size(count)
		if s.used > s.room {
			return nil, fmt.Errorf("unpacks to more than the %s that is free in %s; set TMPDIR to a folder with more room",
				s.room.Rounded(), s.dir)
		}
		if !bytes.Equal(chunk[:count], zeros[:count]) {
			if _, err := file.WriteAt(chunk[:count], size); err != nil {
				return nil, s.unwritable(err)
			}
		}
		size += int64(count)
		switch {
		case errors.Is(readErr, io.EOF):
			return file, s.unwritable(file.Truncate(size))
		case readErr != nil:
			return nil, damaged(readErr)
		}
	}
}

func (s *scratch) unwritable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot be unpacked in %s: %w; set TMPDIR to another folder", s.dir, err)
}

func (s *scratch) closeAllBut(kept *os.File) {
	for _, file := range s.files {
		if file != kept {
			_ = file.Close() // Its content is not wanted.
		}
	}
}
