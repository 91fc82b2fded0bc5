package provision

import (
	"strings"
	"testing"
)

func TestWhatAGuestCannotUseIsRefusedForNewVMsOnly(t *testing.T) {
	b := newFixture(t)
	const web = "name = 'web'\n"
	for lines, want := range map[string]string{
		"image = 'debian-13'\nnetwork.model = 'e1000'":                             "no driver for e1000; this image has: https://cloud.debian.org/images/cloud/trixie/latest/debian-13-generic-amd64.qcow2",
		"image = 'debian-13'\nscsi_hardware = 'lsi'":                               "scsi_hardware: the kernel of debian-13 has no driver for lsi",
		"image = 'debian-13'\nusb = [{ mapping = 'stick' }]":                       "no driver for USB",
		"image = 'debian-12'\ndisk.interface = 'sata0'":                            "disk.interface: the kernel of debian-12 has no driver for SATA",
		"image = 'debian-13'\ndisk.interface = 'sata0'":                            "",
		"image = 'ubuntu-24.04'\nnetwork.model = 'e1000'":                          "",
		"os_type = 'win11'\ncloud_init = { mode = 'native', password = 'secret' }": "Windows would take the hash itself",
	} {
		text := planText(b.plan(web + lines))
		b.wantText(text, want)
		if want == "" && strings.Contains(text, "no driver") {
			t.Errorf("%s is refused: %s", lines, text)
		}
	}

	b.apply(web + "image = 'debian-13'")
	changed := web + "image = 'debian-13'\nnetwork.model = 'e1000'"
	b.wantText(planText(b.plan(changed)), "the guest needs the package linux-image-amd64 first")
	b.applyTwice(changed)
}
