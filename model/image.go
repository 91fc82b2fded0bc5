package model

// ImageKind says where an image comes from.
type ImageKind string

const (
	ImageNone   ImageKind = ""
	ImageURL    ImageKind = "url" // also a catalogue name
	ImageVolume ImageKind = "volume"
	ImageFile   ImageKind = "file"
)

// Image is a disk image and what is known about it.
type Image struct {
	Written     string // as the user wrote it, which is what plans compare
	Kind        ImageKind
	Location    string // the URL, the volume id or the absolute path
	Checksum    Checksum
	ChecksumURL string // the publisher's list of sums, when there is no fixed one
	Title       string
	Profile     string
	User        string
	CPULevel    int  // the x86-64 level that it needs; 0 when unknown
	MinSize     Size // its virtual size as published; 0 when unknown
}

// Checksum is a digest in lower-case hex. Algorithm is spelled as Proxmox does: sha256, sha512...
type Checksum struct{ Algorithm, Hex string }
