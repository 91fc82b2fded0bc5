// Package imagename names the copy of an image or an ISO on a host, and recognises such names. It is pure, so that
// package diff can use it.
package imagename

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strings"

	"pvefleet/model/catalogue"
)

var (
	unsafeCharacters = regexp.MustCompile(`[^A-Za-z0-9_.]+|\.{2,}`)
	ownFileName      = regexp.MustCompile(`^pvefleet-([\w.-]+?)-[0-9a-f]{8}(?:-[0-9a-f]{12})?\.(qcow2|raw|vmdk|iso)$`)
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
func Short(fileName string) string { return ownFileName.ReplaceAllString(fileName, "$1.$2") }

// IsISOCopy reports whether a volume is our copy of an ISO. Where the ISO has no fixed sum, any version counts.
func IsISOCopy(volume string, iso catalogue.Image) bool {
	name := path.Base(volume)
	if iso.Checksum.Hex != "" {
		return name == FileName(iso, iso.Checksum)
	}
	return IsOurs(name) && strings.HasPrefix(name, Prefix(iso))
}
