package images

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

const (
	xzMagic    = "\xfd7zXZ\x00"
	gzipMagic  = "\x1f\x8b"
	bzip2Magic = "BZh"
	zstdMagic  = "\x28\xb5\x2f\xfd"
	zipMagic   = "PK\x03\x04"
	tarMagic   = "ustar"
	tarMagicAt = 257

	// maxLayers allows for a compressed disk in an OVA in a zip.
	maxLayers = 3
	// maxWindow bounds the memory that an archive can ask for. It is what zstd itself accepts, and twice xz -9.
	maxWindow = 128 << 20
)

func damaged(err error) error {
	if errors.Is(err, xz.ErrMemlimit) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return fmt.Errorf("needs more than %d MiB of memory to unpack; unpack it yourself, and give the path", maxWindow>>20)
	}
	return fmt.Errorf("is cut off or damaged (%w); get it again", err)
}

// unpack reads content to its end, and stores the image that is inside. The content tells how it is packed.
func (s *scratch) unpack(content io.Reader, layer int) (*os.File, error) {
	if layer > maxLayers {
		return nil, fmt.Errorf("is packed more than %d times over; unpack it yourself, and give the path", maxLayers)
	}
	buffered := bufio.NewReaderSize(content, 256<<10)
	start, err := buffered.Peek(sector)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, damaged(err)
	}
	file, err := s.unpackLayer(string(start), buffered, layer)
	if err != nil {
		return nil, err
	}
	// What follows the image counts for the checksum, and may be another layer's own check.
	if _, err := io.CopyN(io.Discard, buffered, int64(s.room)); err != nil && !errors.Is(err, io.EOF) {
		return nil, damaged(err)
	}
	return file, nil
}

func (s *scratch) unpackLayer(start string, content io.Reader, layer int) (*os.File, error) {
	var inner io.Reader
	var err error
	switch {
	case strings.HasPrefix(start, xzMagic):
		inner, err = xz.NewReader(content, maxWindow)
	case strings.HasPrefix(start, gzipMagic):
		inner, err = gzip.NewReader(content)
	case strings.HasPrefix(start, bzip2Magic):
		inner = bzip2.NewReader(content)
	case strings.HasPrefix(start, zstdMagic):
		// With one decoder, nothing reads the content in the background.
		inner, err = zstd.NewReader(content, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	case strings.HasPrefix(start, zipMagic):
		return s.unpackZip(content, layer)
	case len(start) > tarMagicAt && strings.HasPrefix(start[tarMagicAt:], tarMagic):
		return s.unpackTar(content, layer)
	case layer == 0 && s.isPacked:
		return nil, errors.New("is not the archive that its name says; get it again, or correct its ending")
	default:
		return s.store(content)
	}
	if err != nil {
		return nil, damaged(err)
	}
	return s.unpack(inner, layer+1)
}

// unpackZip stores the archive first, since its index is at its end.
func (s *scratch) unpackZip(content io.Reader, layer int) (*os.File, error) {
	stored, err := s.store(content)
	if err != nil {
		return nil, err
	}
	info, err := stored.Stat()
	if err != nil {
		return nil, s.unwritable(err)
	}
	archive, err := zip.NewReader(stored, info.Size())
	if err != nil {
		return nil, damaged(err)
	}
	disks := sliceutil.Filter(archive.File, func(file *zip.File) bool {
		return file.Mode().IsRegular() && isImageName(file.Name)
	})
	if len(disks) != 1 {
		return nil, notOneImage(sliceutil.Map(disks, func(file *zip.File) string { return file.Name }))
	}
	member, err := disks[0].Open()
	if err != nil {
		return nil, damaged(err)
	}
	defer member.Close()
	return s.unpack(member, layer+1)
}

// unpackTar also reads an OVA, which is a tar of a description and its disks.
func (s *scratch) unpackTar(content io.Reader, layer int) (file *os.File, err error) {
	archive := tar.NewReader(content)
	var names []string
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && file != nil:
			return file, nil
		case errors.Is(err, io.EOF):
			return nil, notOneImage(nil)
		case err != nil:
			return nil, damaged(err)
		case !header.FileInfo().Mode().IsRegular() || !isImageName(header.Name):
			continue
		}
		names = append(names, header.Name)
		if len(names) > 1 {
			return nil, notOneImage(names)
		}
		if file, err = s.unpack(archive, layer+1); err != nil {
			return nil, err
		}
	}
}

// isImageName passes over the hidden companions that macOS adds to an archive.
func isImageName(member string) bool {
	name := path.Base(member)
	return !strings.HasPrefix(name, ".") && catalogue.IsImageName(name)
}

func notOneImage(names []string) error {
	const fix = "unpack it yourself, and give the path of the image"
	if len(names) == 0 {
		return errors.New("holds no .qcow2, .raw, .img, .vmdk or .iso file; " + fix)
	}
	return fmt.Errorf("holds several images (%s and %s); %s",
		textutil.Quote(names[0]), textutil.Quote(names[1]), fix)
}
