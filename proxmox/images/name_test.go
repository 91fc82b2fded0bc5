package images

import (
	"regexp"
	"strings"
	"testing"

	"pvefleet/model/catalogue"
	"pvefleet/proxmox/imagename"
)

var someSum = catalogue.Checksum{Algorithm: "sha256", Hex: strings.Repeat("0123456789abcdef", 4)}

func at(address string) catalogue.Image {
	return catalogue.Image{Written: address, Kind: catalogue.URL, Location: address}
}

func TestFileName(t *testing.T) {
	for address, want := range map[string]string{
		"https://a.example/ubuntu-24.04-amd64.img":   `ubuntu-24\.04-amd64-HASH\.qcow2`,
		"https://a.example/disk.RAW?signature=a.img": `disk-HASH\.raw`,
		"https://a.example/my%20disk+(1).vmdk":       `my-disk-1-HASH\.vmdk`,
		"https://a.example/download":                 `download-HASH\.qcow2`,
		"https://a.example/日本語.qcow2":                `image-HASH\.qcow2`,
	} {
		for sum, hash := range map[catalogue.Checksum]string{{}: "[0-9a-f]{8}", someSum: "[0-9a-f]{8}-0123456789ab"} {
			name := imagename.FileName(at(address), sum)
			if !regexp.MustCompile("^pvefleet-" + strings.Replace(want, "HASH", hash, 1) + "$").MatchString(name) {
				t.Errorf("%s: got %s", address, name)
			}
		}
	}
	if imagename.Prefix(at("https://a.example/x.img")) == imagename.Prefix(at("https://b.example/x.img")) {
		t.Error("two URLs share a file")
	}
}

func TestOtherFilesAreNotOurs(t *testing.T) {
	for _, name := range []string{
		"debian.qcow2", "pvefleet-notes.raw", "my-pvefleet-a-01234567.raw", "pvefleet-a-01234567.ova",
	} {
		if imagename.IsOurs(name) {
			t.Errorf("%s counts as ours", name)
		}
	}
}

func FuzzFileName(f *testing.F) {
	for _, seed := range []string{"https://a.example/x.img", "/a/...b..qcow2", "", strings.Repeat("é-a", 200)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, location string) {
		for _, image := range []catalogue.Image{at(location), {Kind: catalogue.File, Location: location}} {
			name := imagename.FileName(image, someSum)
			if !imagename.IsOurs(name) || !strings.HasPrefix(name, imagename.Prefix(image)) || len(name) > 128 || strings.Contains(name, "..") {
				t.Errorf("%q gave %q", location, name)
			}
		}
	})
}
