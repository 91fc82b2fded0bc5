package catalogue

import (
	"fmt"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/userdir"
)

// Resolve reads a catalogue name, a URL, a volume id or a path. The user's own images come
// before the catalogue's. A relative path starts from dir.
func Resolve(written, dir string, own map[string]Image) (Image, error) {
	written = strings.TrimSpace(written)
	if written == "" {
		return Image{}, nil
	}
	if image, ok := namedImage(written, own); ok {
		return image, nil
	}
	if written == NoImage {
		return Image{Written: NoImage}, nil
	}
	kind, location, name, err := locateImage(written, dir, own)
	if err != nil {
		return Image{}, err
	}
	if err := refuseImageEnding(name); err != nil {
		return Image{}, err
	}
	image := recognisedImage(name)
	image.Written = written
	image.Kind = kind
	image.Location = location
	return image, nil
}

// ResolveISO reads the URL or the path of an ISO, which may be packed. A relative path starts from dir.
func ResolveISO(written, dir string) (Image, error) {
	image := Image{Written: written, ISO: true}
	var err error
	if strings.Contains(written, "://") {
		image.Kind, image.Location = URL, written
		_, err = imageURLName(written)
	} else {
		image.Kind = File
		image.Location, err = AbsolutePath(written, dir)
	}
	return image, err
}

// LooksLikeFile reports whether the text is a URL or a path, and not a name or a volume id.
func LooksLikeFile(written string) bool {
	if strings.Contains(written, "://") {
		return true
	}
	return !imageVolumeID().MatchString(written) && (strings.ContainsAny(written, `/\`) || hasImageEnding(written))
}

func namedImage(name string, own map[string]Image) (Image, bool) {
	for _, spelling := range []string{name, strings.ToLower(name)} {
		if image, ok := own[spelling]; ok {
			image.Written = spelling
			return image, true
		}
	}
	hasName := func(image Image) bool { return strings.EqualFold(image.Written, name) }
	if image, found := sliceutil.Find(builtinImages(), hasName); found {
		return image, true
	}
	return sliceutil.Find(retiredImages(), hasName)
}

var imageVolumeID = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]*[A-Za-z0-9]:`)
})

// locateImage also gives the file's name, without a URL's query.
func locateImage(written, dir string, own map[string]Image) (kind Kind, location, name string, err error) {
	switch {
	case strings.Contains(written, "://"):
		name, err = imageURLName(written)
		return URL, written, name, err
	case imageVolumeID().MatchString(written):
		_, name, _ = strings.Cut(written, ":")
		return Volume, written, name, checkImageVolume(name)
	case LooksLikeFile(written):
		location, err = AbsolutePath(written, dir)
		return File, location, filepath.Base(location), err
	}
	return "", "", "", unknownImage(written, own)
}

func imageURLName(written string) (string, error) {
	address, err := url.Parse(written)
	switch {
	case err != nil || strings.ContainsAny(written, " \t"):
		return "", textutil.WithFix("the URL is not valid",
			"write a space as %20 and a percent sign as %25")
	case address.Scheme != "https" && address.Scheme != "http":
		return "", textutil.WithFix("a node downloads over https or http, not "+address.Scheme,
			"give a local file as a plain path")
	case address.User != nil:
		return "", textutil.WithFix("the URL holds a login, which would show in the task log and the VM's notes",
			"download the image and give its path")
	case address.Hostname() == "" || address.Path == "" || strings.HasSuffix(address.Path, "/"):
		return "", textutil.WithFix("the URL names no file",
			"give the address of the image itself")
	}
	return path.Base(address.Path), nil
}

func checkImageVolume(name string) error {
	content, _, _ := strings.Cut(name, "/")
	switch {
	case name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == ',' }):
		return textutil.WithFix("not a volume id",
			"write it like local:import/debian.qcow2")
	case slices.Contains([]string{"iso", "vztmpl", "backup", "snippets"}, content):
		return textutil.WithFix("a disk cannot be made from "+content+" content",
			"put the image in import content, as in local:import/debian.qcow2, or give its URL")
	case content == "import" && path.Ext(name) == ".ova":
		return textutil.WithFix("an OVA on a host needs the name of the disk in it",
			"write it like local:import/app.ova/disk1.vmdk; `tar tf` on the OVA lists its files")
	case content == "import" && !slices.Contains([]string{".qcow2", ".raw", ".vmdk"}, path.Ext(name)):
		return textutil.WithFix("an image in import content ends in .qcow2, .raw or .vmdk",
			"store a cloud .img as .qcow2, or give its URL")
	}
	return nil
}

// AbsolutePath resolves a local path as users write it: ~/ is the home folder, and a relative path starts from dir.
func AbsolutePath(written, dir string) (string, error) {
	written, err := userdir.Expand(written)
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(written) {
		written = filepath.Join(dir, written)
	}
	return filepath.Abs(written)
}

func unknownImage(written string, own map[string]Image) error {
	names := slices.Sorted(maps.Keys(own))
	for _, image := range builtinImages() {
		names = append(names, image.Written)
	}
	near := textutil.Nearest(written, names)
	continues := func(name string) bool { return strings.HasPrefix(name, strings.ToLower(written)) }
	if i := slices.IndexFunc(names, continues); i >= 0 {
		near = names[i]
	}
	cause := "no image is named " + textutil.Quote(written)
	if near != "" {
		return textutil.WithFix(cause, fmt.Sprintf("did you mean %q?", near))
	}
	return textutil.WithFix(cause, "give a URL, a volume id, a path or one of "+strings.Join(names, ", "))
}

var (
	imageEndings      = []string{".qcow2", ".qcow", ".img", ".raw", ".vmdk", ".iso"}
	compressedEndings = []string{".xz", ".gz", ".bz2", ".zst"}
	containerEndings  = []string{".zip", ".ova", ".tar", ".tgz", ".txz"}
)

func endingOf(name string) string { return strings.ToLower(path.Ext(name)) }

func isArchiveName(name string) bool {
	return slices.Contains(compressedEndings, endingOf(name)) || slices.Contains(containerEndings, endingOf(name))
}

// unpackedName gives disk.raw for disk.raw.xz and for disk.raw.zip, and any other name as it is.
func unpackedName(name string) string {
	if isArchiveName(name) {
		return strings.TrimSuffix(name, path.Ext(name))
	}
	return name
}

// IsImageName reports whether a file in an archive is named like a disk image or an ISO, compressed or not.
func IsImageName(name string) bool {
	return slices.Contains(imageEndings, endingOf(unpackedName(name))) || endingOf(name) == ".ova"
}

func hasImageEnding(name string) bool {
	return slices.Contains(imageEndings, endingOf(name)) || isArchiveName(name) || refuseImageEnding(name) != nil
}

func refuseImageEnding(name string) error {
	switch ending := endingOf(unpackedName(name)); ending {
	case ".lz4", ".lzo", ".7z":
		return textutil.WithFix("pvefleet does not unpack "+ending+" files",
			"unpack it and give the path of the image inside")
	case ".iso":
		return textutil.WithFix("an .iso is an installer, not a disk image",
			`write image = "none", and give the ISO as cdrom.file`)
	case ".vhd", ".vhdx", ".vdi":
		return textutil.WithFix("a "+ending+" file cannot be imported", "convert it with qemu-img convert -O qcow2")
	}
	return nil
}

type imageFamily struct {
	profile string
	name    *regexp.Regexp
}

var imageFamilies = sync.OnceValue(func() []imageFamily {
	var families []imageFamily
	for _, family := range [][2]string{
		{"debian", "debian"}, {"ubuntu", "ubuntu|[a-z]+-(?:server|minimal)-cloudimg"}, {"fedora", "fedora"},
		{"rhel", "rhel"}, {"centos_stream", "centos"}, {"rocky", "rocky(?:linux)?"}, {"almalinux", "alma(?:linux)?"},
		{"opensuse", "opensuse|leap"}, {"arch", "arch[-_]?linux"},
	} {
		// The group is the major version.
		name := regexp.MustCompile(`(?:^|[^a-z])(?:` + family[1] + `)(?:(?:[-_][a-z]+)*[-_]?(\d+)|[^a-z]|$)`)
		families = append(families, imageFamily{profile: family[0], name: name})
	}
	return families
})

// recognisedImage guesses the distribution and CPU level from a file's name. Without this, an image given by URL could
// get a CPU type that it cannot boot on.
func recognisedImage(file string) Image {
	name := strings.ToLower(path.Base(file))
	versioned := strings.Replace(name, "x86_64", "amd", 1) // its digits are no version
	for _, family := range imageFamilies() {
		if match := family.name.FindStringSubmatch(versioned); match != nil {
			profile, _ := FindProfile(family.profile)
			return Image{Profile: profile.Name, User: profile.User, CPULevel: imageCPULevel(profile.Name, match[1], name)}
		}
	}
	return Image{}
}

func imageCPULevel(profile, version, name string) int {
	enterprise := slices.Contains([]string{"rhel", "centos_stream", "rocky", "almalinux"}, profile)
	switch {
	case strings.Contains(name, "x86_64_v2"):
		return 2
	case strings.Contains(name, "amd64v3"), enterprise && version == "10":
		return 3
	case enterprise && version == "9", profile == "opensuse" && version == "16":
		return 2
	}
	return 0
}
