// Package images names, inspects and verifies the disk images that the engine puts on hosts.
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
	unreadable = regexp.MustCompile(`[^A-Za-z0-9_.]+|\.{2,}`)
	ourName    = regexp.MustCompile(`^pvefleet-[A-Za-z0-9_.-]+-[0-9a-f]{8}(-[0-9a-f]{12})?\.(qcow2|raw|vmdk)$`)
)

// FileName is the name of an image's copy in import content. It differs for every location and,
// where the sum is known, for every version.
func FileName(image catalogue.Image, sum catalogue.Checksum) string {
	format := formatQCOW2 // what cloud images are, whatever they are called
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
	const longest = 64
	name := sourceName(image)
	base := unreadable.ReplaceAllString(strings.TrimSuffix(name, path.Ext(name)), "-")
	base = strings.Trim(base[:min(len(base), longest)], "-.")
	hash := sha256.Sum256([]byte(image.Location))
	return fmt.Sprintf("pvefleet-%s-%x", cmp.Or(base, "image"), hash[:4])
}

// IsOurs reports whether a file, named without its storage or folder, is an image that we stored.
func IsOurs(fileName string) bool { return ourName.MatchString(fileName) }

// sourceName is the file's name where it comes from.
func sourceName(image catalogue.Image) string {
	if image.Kind == catalogue.URL {
		if address, err := url.Parse(image.Location); err == nil {
			return path.Base(address.Path)
		}
	}
	return filepath.Base(image.Location)
}
