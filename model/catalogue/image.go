package catalogue

import (
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"pvefleet/model/units"
)

// Kind says where an image comes from.
type Kind string

const (
	None   Kind = ""
	URL    Kind = "url" // also a catalogue name
	Volume Kind = "volume"
	File   Kind = "file"
)

// NoImage is what stands for an empty boot disk.
const NoImage = "none"

// Image is a disk image or an ISO, and what is known about it.
type Image struct {
	Written     string // as the user wrote it, which is what plans compare
	Kind        Kind
	Location    string // the URL, the volume id or the absolute path
	Checksum    Checksum
	ChecksumURL string // the publisher's list of sums, when there is no fixed one
	ISO         bool   // for a CD-ROM drive
	Title       string
	Profile     string
	User        string
	CPULevel    int        // the x86-64 level that it needs; 0 when unknown
	MinSize     units.Size // its virtual size as published; 0 when unknown
}

// IsEmptyDisk reports whether the user asked for no image. An image that was left out is not that.
func (i Image) IsEmptyDisk() bool { return i.Kind == None && i.Written == NoImage }

// FileName is the file's name where it comes from.
func (i Image) FileName() string {
	if i.Kind == URL {
		if address, err := url.Parse(i.Location); err == nil {
			return path.Base(address.Path)
		}
	}
	return filepath.Base(i.Location)
}

// IsPacked reports whether the image has to be unpacked on this machine.
func (i Image) IsPacked() bool {
	return (i.Kind == URL || i.Kind == File) && isArchiveName(i.FileName())
}

// OVAVolume returns local:import/app.ova for the image local:import/app.ova/disk1.vmdk, and "" for any other kind.
func (i Image) OVAVolume() string {
	if folder := path.Dir(i.Location); i.Kind == Volume && path.Ext(folder) == ".ova" {
		return folder
	}
	return ""
}

// DisplayName is the image as written, without a URL's query, which may hold a signature.
func (i Image) DisplayName() string { return WithoutQuery(i.Written) }

// WithoutQuery drops the query of a URL, and returns any other text as it is.
func WithoutQuery(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	address, err := url.Parse(text)
	if err != nil || address.Host == "" {
		return text
	}
	address.RawQuery = ""
	return address.String()
}
