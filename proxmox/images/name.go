// Package images names, inspects and verifies the disk images and ISOs that the engine puts on hosts.
//
// [FileName] names an image's copy on a host, and [IsOurs] recognises such a name. [Inspect] and [Sum] read a local
// file before it is uploaded, and [PublishedSum] fetches the checksum for a download. [Stage] fetches and unpacks, on
// this machine, what a node cannot.
package images

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"pvefleet/model/catalogue"
	"pvefleet/model/units"
)

// The formats that Proxmox imports. A stored file's ending tells it which one to expect.
const (
	formatQCOW2 = "qcow2"
	formatRaw   = "raw"
	formatVMDK  = "vmdk"
	formatISO   = "iso"
)

var (
	unsafeCharacters = regexp.MustCompile(`[^A-Za-z0-9_.]+|\.{2,}`)
	ownFileName      = regexp.MustCompile(`^pvefleet-[A-Za-z0-9_.-]+-[0-9a-f]{8}(-[0-9a-f]{12})?\.(qcow2|raw|vmdk|iso)$`)
	uploadName       = regexp.MustCompile(`^(.+)-(\d+)b-[0-9a-f]{8}\.\w+$`)
)

// FileName is the name of an image's copy on a host. It differs for every location and,
// where the sum is known, for every version.
func FileName(image catalogue.Image, sum catalogue.Checksum) string {
	if image.ISO {
		return fileName(image, sum, formatISO)
	}
	format := formatQCOW2 // Cloud images are qcow2 even when they are named .img.
	if ending := strings.ToLower(path.Ext(image.FileName())); ending == "."+formatRaw || ending == "."+formatVMDK {
		format = ending[1:]
	}
	return fileName(image, sum, format)
}

func fileName(image catalogue.Image, sum catalogue.Checksum, format string) string {
	if sum.Hex == "" {
		return Prefix(image) + "." + format
	}
	return fmt.Sprintf("%s-%.12s.%s", Prefix(image), sum.Hex, format)
}

// Prefix is how the names of all versions of an image begin.
func Prefix(image catalogue.Image) string {
	const maxBaseLength = 64
	name := image.FileName()
	base := unsafeCharacters.ReplaceAllString(strings.TrimSuffix(name, path.Ext(name)), "-")
	base = strings.Trim(base[:min(len(base), maxBaseLength)], "-.")
	location := image.Location
	if image.ISO && image.Kind == catalogue.File {
		location = image.Written // VMs keep this name in their drives, so it must be the same on every machine.
	}
	hash := sha256.Sum256([]byte(location))
	return fmt.Sprintf("pvefleet-%s-%x", cmp.Or(base, "image"), hash[:4])
}

// IsOurs reports whether a file, named without its storage or folder, is an image that we stored.
func IsOurs(fileName string) bool { return ownFileName.MatchString(fileName) }

// UploadName is a new name for an upload of what is otherwise called fileName. An upload overwrites a file even while
// that is being imported, so each has a random part of eight hex digits. The size tells a whole copy from one that
// was cut short when its task died.
func UploadName(fileName string, local Local, random string) string {
	stem := strings.TrimSuffix(fileName, path.Ext(fileName))
	return fmt.Sprintf("%s-%db-%s.%s", stem, int64(local.Size), random, local.Format)
}

// ParseUploadName returns the stem and the size that UploadName was given.
func ParseUploadName(name string) (stem string, size units.Size, ok bool) {
	match := uploadName.FindStringSubmatch(name)
	if match == nil {
		return "", 0, false
	}
	bytes, err := strconv.ParseInt(match[2], 10, 64)
	return match[1], units.Size(bytes), err == nil
}

// IsISOCopy reports whether a volume is our copy of an ISO. Where the ISO has no fixed sum, any version counts.
func IsISOCopy(volume string, iso catalogue.Image) bool {
	name := path.Base(volume)
	if iso.Checksum.Hex != "" {
		return name == FileName(iso, iso.Checksum)
	}
	return IsOurs(name) && strings.HasPrefix(name, Prefix(iso))
}
