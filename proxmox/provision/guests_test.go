package provision

import (
	"strings"
	"testing"

	"pvefleet/proxmox/sim"
)

func TestWhatAGuestCannotUseIsRefusedForNewVMsOnly(t *testing.T) {
	b := newFixture(t)
	for _, release := range []string{"12", "13"} {
		b.pve1.AddVolume(sim.Volume{ID: "local:import/debian-" + release + "-genericcloud-amd64.qcow2", Size: 1 << 20})
	}
	const web = "name = 'web'\n"
	for lines, want := range map[string]string{
		"image = 'local:import/debian-13-genericcloud-amd64.qcow2'\nnetwork.model = 'e1000'":       "no driver for e1000; this image has: https://cloud.debian.org/images/cloud/trixie/latest/debian-13-generic-amd64.qcow2",
		"image = 'local:import/debian-13-genericcloud-amd64.qcow2'\nscsi_hardware = 'lsi'":         "scsi_hardware: the kernel",
		"image = 'local:import/debian-13-genericcloud-amd64.qcow2'\nusb = [{ mapping = 'stick' }]": "no driver for USB",
		"image = 'local:import/debian-12-genericcloud-amd64.qcow2'\ndisk.interface = 'sata0'":      "no driver for SATA",
		"image = 'local:import/debian-13-genericcloud-amd64.qcow2'\ndisk.interface = 'sata0'":      "",
		"network.model = 'e1000'": "",
		"os_type = 'win11'\ncloud_init = { mode = 'native', password = 'secret' }": "Windows would take the hash itself",
	} {
		text := planText(b.plan(web + lines))
		b.wantText(text, want)
		if want == "" && strings.Contains(text, "no driver") {
			t.Errorf("%s is refused: %s", lines, text)
		}
	}

	b.apply(web + "image = 'local:import/debian-13-genericcloud-amd64.qcow2'")
	changed := web + "image = 'local:import/debian-13-genericcloud-amd64.qcow2'\nnetwork.model = 'e1000'"
	b.wantText(planText(b.plan(changed)), "the guest needs the package linux-image-amd64 first")
	b.applyTwice(changed)
}
