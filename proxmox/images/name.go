// Package images names, inspects and verifies the disk images that the engine puts on hosts.
//
// [FileName] names an image's copy on a host, and [IsOurs] recognises such a name. [Inspect] and [Sum] read a local
// file before it is uploaded, and [PublishedSum] fetches the checksum for a download.
package images

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"pvefleet/model/catalogue"
)

// The formats that Proxmox imports. A stored file's ending tells it which one to expect.
const (
	formatQCOW2 = "qcow2"
	formatRaw   = "raw"
	formatVMDK  = "vmdk"
)

var (
	unsafeCharacters = regexp.MustCompile(`[^A-Za-z0-9_.]+|\.{2,}`)
	ownFileName      = regexp.MustCompile(`^pvefleet-[A-Za-z0-9_.-]+-[0-9a-f]{8}(-[0-9a-f]{12})?\.(qcow2|raw|vmdk)$`)
)

// FileName is the name of an image's copy in import content. It differs for every location and,
// where the sum is known, for every version.
func FileName(image catalogue.Image, sum catalogue.Checksum) string {
	format := formatQCOW2 // Cloud images are qcow2 even when they are named .img.
	if ending := strings.ToLower(path.Ext(sourceName(image))); ending == "."+formatRaw || ending == "."+formatVMDK {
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
	name := sourceName(image)
	base := unsafeCharacters.ReplaceAllString(strings.TrimSuffix(name, path.Ext(name)), "-")
	base = strings.Trim(base[:min(len(base), maxBaseLength)], "-.")
	hash := sha256.Sum256([]byte(image.Location))
	return fmt.Sprintf("pvefleet-%s-%x", cmp.Or(base, "image"), hash[:4])
}

// IsOurs reports whether a file, named without its storage or folder, is an image that we stored.
func IsOurs(fileName string) bool { return ownFileName.MatchString(fileName) }

// sourceName is the file's name where it comes from.
func sourceName(image catalogue.Image) string {
	if image.Kind == catalogue.URL {
		if address, err := url.Parse(image.Location); err == nil {
			return path.Base(address.Path)
		}
	}
	return filepath.Base(image.Location)
}
