// Package imagename names the copy of an image or an ISO on a host, and recognises such names. It is pure, so that
// package diff can use it.
package imagename

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"pvefleet/model/catalogue"
)

var (
	unsafeCharacters = regexp.MustCompile(`[^A-Za-z0-9_.]+|\.{2,}`)
	ownFileName      = regexp.MustCompile(`^pvefleet-([\w.-]+?)-[0-9a-f]{8}(?:` +
		`(?:-[0-9a-f]{12})?|` + // a download: the sum, if it is known
		`-[0-9a-f]{12}-[0-9a-f]{8}|` + // an upload: the sum and a random part
		`(?:-[0-9a-f]{12})?-\d+b-[0-9a-f]{8}` + // an unpacked upload, which also has its size
		`)(\.(?:qcow2|raw|vmdk|iso))$`)
	imageEndings = []string{".img", ".iso", ".qcow2", ".raw", ".vmdk"}
)

// FileName is the name of an image's copy on a host. It differs for every location and,
// where the sum is known, for every version.
func FileName(image catalogue.Image, sum catalogue.Checksum) string {
	if image.ISO {
		return WithFormat(image, sum, "iso")
	}
	format := "qcow2" // Cloud images are qcow2 even when they are named .img.
	if ending := strings.ToLower(path.Ext(image.FileName())); ending == ".raw" || ending == ".vmdk" {
		format = ending[1:]
	}
	return WithFormat(image, sum, format)
}

// WithFormat is FileName for a file whose format is known.
func WithFormat(image catalogue.Image, sum catalogue.Checksum, format string) string {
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

// Short gives installer.iso for our copy of that file, and any other name as it is.
func Short(fileName string) string {
	match := ownFileName.FindStringSubmatch(fileName)
	if match == nil {
		return fileName
	}
	stem, ending := match[1], match[2]
	if slices.Contains(imageEndings, path.Ext(stem)) { // it came from an archive, such as disk.img.gz
		return stem
	}
	return stem + ending
}

// IsISOCopy reports whether a volume is our copy of an ISO. Where the ISO has no fixed sum, any version counts.
func IsISOCopy(volume string, iso catalogue.Image) bool {
	name := path.Base(volume)
	if iso.Checksum.Hex != "" {
		return name == FileName(iso, iso.Checksum)
	}
	return IsOurs(name) && strings.HasPrefix(name, Prefix(iso))
}
