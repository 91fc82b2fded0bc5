package catalogue

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestCatalogueEntriesAreComplete(t *testing.T) {
	levels := map[string]int{
		"rocky-9": 2, "almalinux-9": 2, "centos-stream-9": 2, "opensuse-leap-16.0": 2, "opensuse-leap-16.1": 2,
		"rocky-10": 3, "almalinux-10": 3, "centos-stream-10": 3,
	}
	for _, image := range Images() {
		profile, known := FindProfile(image.Profile)
		if !known || !strings.HasPrefix(image.Written, strings.ReplaceAll(profile.Name, "_", "-")) ||
			image.User != profile.User {
			t.Errorf("%s has profile %q and user %q", image.Written, image.Profile, image.User)
		}
		if image.CPULevel != levels[image.Written] {
			t.Errorf("%s needs CPU level %d", image.Written, image.CPULevel)
		}
		if !strings.HasPrefix(image.Location, "https://") || !strings.HasPrefix(image.ChecksumURL, "https://") {
			t.Errorf("%s is at %q with sums at %q", image.Written, image.Location, image.ChecksumURL)
		}
		if found, err := Resolve(" "+strings.ToUpper(image.Written), "", nil); err != nil || found != image {
			t.Errorf("%s resolves to %+v, %v", image.Written, found, err)
		}
	}
}

func TestNoSumComesOverPlainHTTPOrFromFedorasRedirector(t *testing.T) {
	for _, image := range slices.Concat(Images(), retiredImages()) {
		address, err := url.Parse(image.ChecksumURL)
		if err != nil || address.Scheme != "https" || address.Host == "download.fedoraproject.org" {
			t.Errorf("%s has its sums at %q", image.Written, image.ChecksumURL)
		}
	}
}

// Set reviewed to the current month for each release. Where the test then fails, move the entry to retiredImages and
// add its successor, or correct its month.
func TestNoEntryWasPastItsEndOfLifeAtTheLastReview(t *testing.T) {
	const reviewed = "2027-01"
	const rolling = "9999-12"
	lastMonths := map[string]string{ // as expected; publishers move these dates
		"debian-13": "2030-06", "debian-12": "2028-06",
		"ubuntu-26.04": "2031-05", "ubuntu-24.04": "2029-05", "ubuntu-22.04": "2027-05",
		"rocky-10": "2035-05", "rocky-9": "2032-05", "almalinux-10": "2035-05", "almalinux-9": "2032-05",
		"centos-stream-10": "2030-05", "centos-stream-9": "2027-05", "fedora-45": "2027-12", "fedora-44": "2027-06",
		"opensuse-leap-16.1": "2028-10", "opensuse-leap-16.0": "2027-10", "opensuse-tumbleweed": rolling, "arch": rolling,
	}
	for _, image := range Images() {
		if last := lastMonths[image.Written]; last < reviewed {
			t.Errorf("the last month of support for %s is %q", image.Written, last)
		}
	}
	if image, err := Resolve("fedora-43", "", nil); err != nil || image.Kind != URL {
		t.Errorf("a retired name gives %+v, %v", image, err)
	}
}

func TestResolveImageSources(t *testing.T) {
	t.Setenv("HOME", "/home/ops")
	own := map[string]Image{"debian-13": {Kind: URL, Location: "https://mirror.example/d.qcow2"}}
	for written, want := range map[string]Image{
		"debian-13":                         {Kind: URL, Location: "https://mirror.example/d.qcow2"},
		"local:import/demo.qcow2":           {Kind: Volume},
		"local-lvm:base-9000-disk-0":        {Kind: Volume},
		"https://a.example/get?file=x.xz":   {Kind: URL},
		"https://a.example/search-v2.qcow2": {Kind: URL},
		"disk.raw.XZ":                       {Kind: File, Location: "/fleets/disk.raw.XZ"},
		"app.ova":                           {Kind: File, Location: "/fleets/app.ova"},
		"disk.qcow2":                        {Kind: File, Location: "/fleets/disk.qcow2"},
		"../images/disk":                    {Kind: File, Location: "/images/disk"},
		"~/disk.IMG":                        {Kind: File, Location: "/home/ops/disk.IMG"},

		"https://a.example/noble-server-cloudimg-amd64.img": {Kind: URL, Profile: "ubuntu", User: "ubuntu"},
		"local:import/rhel-10.0-x86_64-kvm.qcow2": {Kind: Volume, Profile: "rhel", User: "cloud-user",
			CPULevel: 3},
		"local:import/AlmaLinux-10-GenericCloud.x86_64_v2.qcow2": {Kind: Volume, Profile: "almalinux", User: "almalinux",
			CPULevel: 2},
		"local:import/CentOS-Stream-GenericCloud-x86_64-10-a.qcow2": {Kind: Volume, Profile: "centos_stream", User: "cloud-user", CPULevel: 3},
		"local:import/pvefleet-Rocky-9-GenericCloud-0a1b2c3d.qcow2": {Kind: Volume, Profile: "rocky", User: "rocky",
			CPULevel: 2},
	} {
		want.Written = written
		if want.Location == "" {
			want.Location = written
		}
		if got, err := Resolve(written, "/fleets", own); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", written, got, err)
		}
	}
}

func TestResolveImageRefuses(t *testing.T) {
	for written, want := range map[string]string{
		"https://a.example/x.qcow2.lz4?v=1":    "unpack",
		"x.iso.BZ2":                            "cdrom.file",
		"x.vhdx.zip":                           "qemu-img convert",
		"x.raw.7Z":                             "unpack",
		"./install.iso":                        "cdrom.file",
		"x.vhdx":                               "qemu-img convert",
		"local:iso/noble.img":                  "import content",
		"local:import/app.ova":                 "app.ova/disk1.vmdk",
		"local:import/noble.img":               ".qcow2",
		"local:import/x.qcow2,size=1":          "not a volume id",
		"ftp://a.example/x.qcow2":              "https or http",
		"https://a.example/images/":            "names no file",
		"https://a.example/my disk.img":        "%20",
		"https://ops:hunter2@a.example/x.img":  "holds a login",
		"https://ops:hunter2%@a.example/x.img": "not valid",
		"debain-13":                            `"debian-13"`,
		"ubuntu":                               `"ubuntu-26.04"`,
		"windows":                              "a URL, a volume id, a path",
	} {
		_, err := Resolve(written, "/", nil)
		if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, "hunter2") {
			t.Errorf("%s: got %v, want %s", written, err, want)
		}
	}
}

func TestParseChecksumSpellings(t *testing.T) {
	digits := strings.Repeat("ab", 32)
	for _, text := range []string{"sha256:" + digits, " SHA-256: " + strings.ToUpper(digits) + "\n", digits} {
		if sum, err := ParseChecksum(text); err != nil || sum != (Checksum{"sha256", digits}) {
			t.Errorf("%q: got %v, %v", text, sum, err)
		}
	}
	for _, text := range []string{
		"", "sha256:", "sha512:" + digits, "blake2:" + digits, ":" + digits, "sha256:" + digits[1:] + "g",
	} {
		if sum, err := ParseChecksum(text); err == nil {
			t.Errorf("%q gave %v", text, sum)
		}
	}
}

func FuzzResolveImage(f *testing.F) {
	for _, seed := range []string{"arch", "https://a.example/x.img", "local:import/x.raw", "../x.qcow2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		image, err := Resolve(written, "/fleets", nil)
		if err != nil {
			return
		}
		if again, err := Resolve(image.Written, "/fleets", nil); err != nil || again != image {
			t.Errorf("%+v reads back as %+v, %v", image, again, err)
		}
		if image.Kind == File && !filepath.IsAbs(image.Location) {
			t.Errorf("%q is relative", image.Location)
		}
	})
}

func FuzzParseChecksum(f *testing.F) {
	f.Add("MD5:" + strings.Repeat("0A", 16))
	f.Fuzz(func(t *testing.T, text string) {
		if sum, err := ParseChecksum(text); err == nil {
			if again, _ := ParseChecksum(sum.Algorithm + ":" + sum.Hex); again != sum {
				t.Errorf("%v reads back as %v", sum, again)
			}
		}
	})
}

func TestDisplayNameHidesTheQuery(t *testing.T) {
	for written, want := range map[string]string{
		"https://a.example/x.qcow2?signature=s": "https://a.example/x.qcow2",
		"local:import/x.qcow2":                  "local:import/x.qcow2",
		"./what?.qcow2":                         "./what?.qcow2",
	} {
		if got := (Image{Written: written}).DisplayName(); got != want {
			t.Errorf("%s is shown as %s", written, got)
		}
	}
}
