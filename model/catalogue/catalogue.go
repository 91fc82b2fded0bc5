// Package catalogue knows cloud images: the built-in list, the other ways to name an image (a URL, a volume id or a
// local file), checksums, and what differs between distributions at first boot. Resolve turns what a user wrote into
// an Image. Nothing here downloads or opens one.
package catalogue

import (
	"fmt"
	"slices"
	"sync"

	"pvefleet/model/units"
)

var builtinImages = sync.OnceValue(func() []Image {
	return []Image{
		debianImage("13", "trixie"),
		debianImage("12", "bookworm"),
		ubuntuImage("26.04", "resolute", 3584*units.MiB),
		ubuntuImage("24.04", "noble", 3584*units.MiB),
		ubuntuImage("22.04", "jammy", 2252*units.MiB),
		rockyImage("10"), rockyImage("9"),
		almaImage("10"), almaImage("9"),
		centosImage("10"), centosImage("9"),
		fedoraImage("45", "1.4"), fedoraImage("44", "1.7"),
		suseImage("leap-16.1", "Leap 16.1", "distribution/leap/16.1/appliances/Leap-16.1"),
		suseImage("leap-16.0", "Leap 16.0", "distribution/leap/16.0/appliances/Leap-16.0"),
		suseImage("tumbleweed", "Tumbleweed", "tumbleweed/appliances/openSUSE-Tumbleweed"),
		archImage(),
	}
})

// retiredImages are past their end of life. They are no longer offered, but the fleets that name them still load.
var retiredImages = sync.OnceValue(func() []Image { return []Image{fedoraImage("43", "1.6")} })

// Images lists the built-in cloud images. Written is the catalogue name.
func Images() []Image { return slices.Clone(builtinImages()) }

// published makes an entry of the catalogue. Its profile, user and CPU level follow from the file's name.
func published(name, title, folder, file, sums string, size units.Size) Image {
	image := recognisedImage(file)
	image.Written = name
	image.Title = title
	image.MinSize = size
	image.Kind = URL
	image.Location = folder + file
	image.ChecksumURL = folder + sums
	return image
}

func debianImage(version, codename string) Image {
	return published("debian-"+version, fmt.Sprintf("Debian %s (%s)", version, codename),
		"https://cloud.debian.org/images/cloud/"+codename+"/latest/",
		"debian-"+version+"-genericcloud-amd64.qcow2", "SHA512SUMS", 3*units.GiB)
}

func ubuntuImage(version, codename string, size units.Size) Image {
	return published("ubuntu-"+version, fmt.Sprintf("Ubuntu %s LTS (%s)", version, codename),
		"https://cloud-images.ubuntu.com/releases/"+codename+"/release/",
		"ubuntu-"+version+"-server-cloudimg-amd64.img", "SHA256SUMS", size)
}

func rockyImage(version string) Image {
	file := "Rocky-" + version + "-GenericCloud-Base.latest.x86_64.qcow2"
	return published("rocky-"+version, "Rocky Linux "+version,
		"https://dl.rockylinux.org/pub/rocky/"+version+"/images/x86_64/", file, file+".CHECKSUM", 10*units.GiB)
}

func almaImage(version string) Image {
	return published("almalinux-"+version, "AlmaLinux "+version,
		"https://repo.almalinux.org/almalinux/"+version+"/cloud/x86_64/images/",
		"AlmaLinux-"+version+"-GenericCloud-latest.x86_64.qcow2", "CHECKSUM", 10*units.GiB)
}

func centosImage(version string) Image {
	// The file without the first x86_64 in its name boots only with a BIOS. This one also boots with UEFI.
	file := "CentOS-Stream-GenericCloud-x86_64-" + version + "-latest.x86_64.qcow2"
	return published("centos-stream-"+version, "CentOS Stream "+version,
		"https://cloud.centos.org/centos/"+version+"-stream/x86_64/images/", file, file+".SHA256SUM", 10*units.GiB)
}

func fedoraImage(version, build string) Image {
	release := version + "-" + build
	folder := "/pub/fedora/linux/releases/" + version + "/Cloud/x86_64/images/"
	sums := "Fedora-Cloud-" + release + "-x86_64-CHECKSUM"
	image := published("fedora-"+version, "Fedora Cloud "+version, "https://download.fedoraproject.org"+folder,
		"Fedora-Cloud-Base-Generic-"+release+".x86_64.qcow2", sums, 5*units.GiB)
	// The redirector may pick a mirror on plain HTTP. That will do for the image, but the sums come from Fedora itself.
	image.ChecksumURL = "https://dl.fedoraproject.org" + folder + sums
	return image
}

func suseImage(name, title, stem string) Image {
	file := stem + "-Minimal-VM.x86_64-Cloud.qcow2"
	return published("opensuse-"+name, "openSUSE "+title, "https://download.opensuse.org/", file, file+".sha256", 0)
}

func archImage() Image {
	const file = "Arch-Linux-x86_64-cloudimg.qcow2"
	return published("arch", "Arch Linux", "https://geo.mirror.pkgbuild.com/images/latest/", file, file+".SHA256",
		2*units.GiB)
}
