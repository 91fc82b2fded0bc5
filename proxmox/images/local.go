package images

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"

	"pvefleet/model/catalogue"
	"pvefleet/model/units"
	"pvefleet/proxmox/imagename"
)

// Local is an image file on this machine.
type Local struct {
	Format            string // qcow2, raw, vmdk or iso
	Size, VirtualSize units.Size
}

// FileName is the image's name on a host, with the ending that the file's content calls for:
// an .img may be raw, and under the wrong ending an image is refused or never boots.
func (l Local) FileName(image catalogue.Image, sum catalogue.Checksum) string {
	return imagename.WithFormat(image, sum, l.Format)
}

const (
	sector          = 512
	isoMagicAt      = 0x8001
	headerSize      = isoMagicAt + 5
	convertAdvice   = "; make one whole image of it with qemu-img convert -O qcow2"
	archiveText     = " archive; give its name the usual ending, and pvefleet unpacks it"
	otherArchive    = " archive; unpack it first"
	isoMagic        = "CD001"
	unsupportedText = " image, which Proxmox does not import" + convertAdvice
)

// unsupportedFormats lists what would otherwise pass for a raw disk.
var unsupportedFormats = []struct {
	at          int
	magic, what string
}{
	{0, xzMagic, "an xz" + archiveText},
	{0, gzipMagic, "a gzip" + archiveText},
	{0, bzip2Magic, "a bzip2" + archiveText},
	{0, zstdMagic, "a zstd" + archiveText},
	{0, "\x04\x22\x4d\x18", "an lz4" + otherArchive},
	{0, zipMagic, "a zip" + archiveText},
	{0, "7z\xbc\xaf", "a 7z" + otherArchive},
	{tarMagicAt, tarMagic, "a tar" + archiveText},
	{0, "vhdxfile", "a VHDX" + unsupportedText},
	{0, "conectix", "a VHD" + unsupportedText},
	{64, "\x7f\x10\xda\xbe", "a VDI" + unsupportedText},
	{0, "# Disk DescriptorFile", "a VMDK descriptor, whose data is in other files" + convertAdvice},
	{0, "<", "a web page, not a disk image; download it again"},
	{isoMagicAt, isoMagic, `an ISO, not a disk image; write image = "none", and give it as cdrom.file`},
}

// Inspect reads a local image's format and size from its header, and refuses what Proxmox would.
// Of an archive it checks only that it is there, and returns nothing.
func Inspect(image catalogue.Image) (Local, error) {
	path := image.Location
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Local{}, fmt.Errorf("%s: no such file; check the path, or name a catalogue image, a URL or a volume", path)
	}
	if err != nil {
		return Local{}, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return Local{}, fmt.Errorf("%s is empty or not a file; give the path of an image", path)
	}
	if image.IsPacked() {
		return Local{}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return Local{}, err
	}
	defer file.Close()
	local, err := inspectFile(file, image.ISO)
	if err != nil {
		return Local{}, fmt.Errorf("%s %w", path, err)
	}
	return local, nil
}

// inspectFile returns an error that goes on from the file's name.
func inspectFile(file *os.File, wantISO bool) (Local, error) {
	info, err := file.Stat()
	header := make([]byte, headerSize)
	if err == nil {
		_, err = file.ReadAt(header, 0)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return Local{}, fmt.Errorf("cannot be read: %w", err)
	}
	size := units.Size(info.Size())
	if !wantISO {
		return readHeader(header, size)
	}
	const udfMagic = "BEA01" // Some Windows media have no ISO 9660 part.
	if magic := string(header[isoMagicAt:]); magic != isoMagic && magic != udfMagic {
		return Local{}, errors.New("is not an ISO; download it again, or give a disk image as image")
	}
	return Local{Format: formatISO, Size: size, VirtualSize: size}, nil
}

// readHeader takes headerSize bytes, padded with zeros.
func readHeader(header []byte, size units.Size) (Local, error) {
	text := string(header)
	local := Local{Format: formatRaw, Size: size}
	virtual := uint64(size)
	var err error
	switch text[:4] {
	case "QFI\xfb":
		local.Format = formatQCOW2
		virtual, err = qcow2Size(header)
	case "KDMV":
		local.Format = formatVMDK
		virtual, err = vmdkSize(header)
	default:
		for _, kind := range unsupportedFormats {
			if strings.HasPrefix(text[kind.at:], kind.magic) {
				return Local{}, errors.New("is " + kind.what)
			}
		}
	}
	if err == nil && (virtual == 0 || virtual > math.MaxInt64) {
		err = errors.New("has a damaged header; download it again")
	}
	local.VirtualSize = units.Size(virtual)
	return local, err
}

func qcow2Size(header []byte) (uint64, error) {
	const externalData = 1 << 2
	order := binary.BigEndian
	version := order.Uint32(header[4:])
	switch {
	case version != 2 && version != 3:
		return 0, fmt.Errorf("is a qcow version %d%s", version, unsupportedText)
	case order.Uint64(header[8:]) != 0:
		return 0, errors.New("has a backing file, which Proxmox refuses" + convertAdvice)
	case version == 3 && order.Uint64(header[72:])&externalData != 0:
		return 0, errors.New("keeps its data in another file, which Proxmox refuses" + convertAdvice)
	case order.Uint32(header[32:]) != 0:
		return 0, errors.New("is encrypted" + convertAdvice)
	}
	return order.Uint64(header[24:]), nil
}

func vmdkSize(header []byte) (uint64, error) {
	if strings.Contains(string(header), "parentFileNameHint") {
		return 0, errors.New("has a backing file, which Proxmox refuses" + convertAdvice)
	}
	sectors := binary.LittleEndian.Uint64(header[12:])
	return min(sectors, math.MaxUint64/sector) * sector, nil
}

var hashes = map[string]func() hash.Hash{
	"md5":    md5.New,
	"sha1":   sha1.New,
	"sha224": sha256.New224,
	"sha256": sha256.New,
	"sha384": sha512.New384,
	"sha512": sha512.New,
}

// Sum hashes a file in constant memory.
func Sum(ctx context.Context, path, algorithm string) (catalogue.Checksum, error) {
	const chunk = 16 << 20 // The context is checked after each chunk.
	newHash, known := hashes[algorithm]
	if !known {
		return catalogue.Checksum{}, fmt.Errorf("%q is not a checksum algorithm", algorithm)
	}
	file, err := os.Open(path)
	if err != nil {
		return catalogue.Checksum{}, err
	}
	defer file.Close()
	digest := newHash()
	for ctx.Err() == nil {
		if _, err := io.CopyN(digest, file, chunk); errors.Is(err, io.EOF) {
			return catalogue.Checksum{Algorithm: algorithm, Hex: hex.EncodeToString(digest.Sum(nil))}, nil
		} else if err != nil {
			return catalogue.Checksum{}, err
		}
	}
	return catalogue.Checksum{}, ctx.Err()
}
