package catalogue

import (
	"path"
	"regexp"
	"strings"
	"sync"
)

// CloudKernel describes an image with Debian's cloud kernel, which has drivers for little but virtio.
type CloudKernel struct {
	HasSATA   bool
	FullImage string // the same release with the ordinary kernel: a URL, or the name of the publisher's file
}

var debianCloudFile = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`debian-(\d+)-genericcloud-`) })

// CloudKernel reports whether the image's name says that it has Debian's cloud kernel.
func (i Image) CloudKernel() (CloudKernel, bool) {
	location, _, _ := strings.Cut(i.Location, "?")
	match := debianCloudFile().FindStringSubmatch(path.Base(location))
	if match == nil {
		return CloudKernel{}, false
	}
	release := match[1]
	kernel := CloudKernel{HasSATA: release >= "13", FullImage: "debian-" + release + "-generic-amd64.qcow2"}
	if published, found := namedImage("debian-"+release, nil); found {
		kernel.FullImage = strings.Replace(published.Location, "-genericcloud-", "-generic-", 1)
	}
	return kernel, true
}
