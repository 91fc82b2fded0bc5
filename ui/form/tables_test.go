package form

import (
	"strings"
	"testing"

	"pvefleet/ui/uitest"
)

func TestDiskSlotsAndClashes(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		r := newFormTest(t).open(window, onPVE1)
		r.Type("web")
		r.fill("disk.interface", "virtio0")
		for _, size := range []string{"50G", "100G", "200G"} {
			r.find("extra_disks")
			r.Press("enter")
			r.Type(size)
		}
		r.Press("up", "tab", "tab")
		r.Type("virtio3")
		for _, line := range []string{
			"Primary virtio0 20G", "Extra 1 virtio1 50G", "Extra 2 virtio3 100G", "Extra 3 virtio2 200G",
			"Cloud-init scsi30",
		} {
			r.waitLine(line)
		}
		r.WaitFor("ready", "and 3 more")
		r.Check("form-disks")

		r.Press("backspace", "0")
		r.waitLine("Primary ✗ virtio0")
		r.waitLine("Extra 2 ✗ virtio0")
		r.WaitFor("virtio0 is also taken by the primary disk", "2 problems")
		r.Check("form-clash")

		r.fill("cdrom.file", "none")
		r.waitLine("CD-ROM ide3")
		r.fill("extra_disks[1].interface", "ide3")
		r.waitLine("CD-ROM ✗ ide3")
		r.waitLine("Extra 2 ✗ ide3")

		r.Press("ctrl+d")
		r.waitLine("Extra 2 virtio2 200G")
		r.Press("tab", "enter")
		r.WaitFor("Extra disks, row 2 ─", "Discard")
		r.Check("form-row")
		r.Press("ctrl+d")
		r.WaitFor("Primary")
		if layer := r.review().Entries[0].Layer; layer.Rows(keyDisks) != 1 {
			t.Errorf("%d disks are left, want 1", layer.Rows(keyDisks))
		}
	})
}

func TestInheritedRowsAreCopiedBeforeTheyChange(t *testing.T) {
	r := newFormTest(t)
	r.configure(`[presets.data]` + "\n" + `extra_disks = [{ size = "10G", serial = "d-{host}" }, { size = "30G" }]`)
	r.open(uitest.Small, onPVE1).Type("web")
	r.fill("preset", "data")
	r.find("extra_disks[1].size")
	r.waitLine("Extra 1 scsi1 10G")
	r.Type("40G")
	wantLayer(t, r.review().Entries[0].Layer,
		map[string]string{"extra_disks[0].size": "10G", "extra_disks[0].serial": "d-{host}", "extra_disks[1].size": "40G"})

	r.Press("esc", "ctrl+d", "up", "shift+tab", "ctrl+d")
	wantLayer(t, r.review().Entries[0].Layer, map[string]string{keyDisks: "[]"})

	r.Press("esc")
	r.find(keyDisks)
	r.Press("ctrl+x")
	r.waitLine("Extra 2 scsi2 30G")
}

func TestVarsAndSecrets(t *testing.T) {
	r := newFormTest(t).open(uitest.Small, onPVE1)
	r.Type("web-{vars.site}")
	for _, entry := range [][3]string{{"vars", "site", "ams"}, {"secrets", "TOKEN", "en"}} {
		r.find(entry[0])
		r.Press("enter")
		r.Type(entry[1] + "\r" + entry[2])
	}
	r.Press("esc", "ctrl+g")
	r.waitLine("TOKEN en ✗")
	r.Type("v:K3S")
	r.WaitFor("1 VM: web-ams")
	wantLayer(t, r.review().Entries[0].Layer, map[string]string{"vars.site": "ams", "secrets.TOKEN": "env:K3S"})
}

func TestOtherTables(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		r := newFormTest(t).open(window, onPVE1)
		r.Type("web")
		r.fill("extra_networks[0].bridge", "vmbr9\t192.0.2.3/24")
		r.waitLine("1 vmbr9 192.0.2.3/24")
		r.WaitFor("! not on pve1")
		r.Check("form-nics")
		r.fill("extra_networks[0].vlan", "x")
		r.Press("esc")
		r.WaitUntil("the row's problem beside it", func(screen string) bool {
			return strings.Contains(screen, `✗ "x" is not`)
		})
	})
}

func TestRowsOfAHostsDefaultsAreShown(t *testing.T) {
	r := newFormTest(t)
	r.configure("[hosts.pve1.defaults]\n" + `extra_disks = [{ size = "10G" }, { size = "30G" }]`)
	r.open(uitest.Small, onPVE1).Type("web")
	r.find("extra_disks[1].size")
	r.waitLine("Extra 2 scsi2 30G")
	r.Type("40G")
	wantLayer(t, r.review().Entries[0].Layer,
		map[string]string{"extra_disks[0].size": "10G", "extra_disks[1].size": "40G"})
}
