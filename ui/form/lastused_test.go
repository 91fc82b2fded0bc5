package form

import (
	"path/filepath"
	"testing"

	"pvefleet/ui/uitest"
)

func openWithLastUsed(t *testing.T) *formTest {
	r := newFormTest(t)
	write(t, filepath.Join(r.stateDir, "last-form.toml"), `fleet = "last-used"
[defaults]
image = "debian-12"
cpu = 2
memory = "4G"
disk = "30G"
cloud_init.user = "debian"
`)
	r.open(uitest.Small, onPVE1).waitLine("Cores 2 last used")
	r.Type("web")
	return r
}

func TestTypingReplacesAValueThatTheUserDidNotType(t *testing.T) {
	r := openWithLastUsed(t)
	r.Press("down")
	r.Type(", pve2")
	r.Press("down", "down", "down")
	r.waitLine("▌ Cores 2 last used")
	r.Check("form-selected")
	r.Type("4")
	r.Press("down")
	r.Paste("8G")
	r.Press("down", "left")
	r.Type("0")
	r.Press("up", "up")
	r.Type("0")
	wantLayer(t, r.review().Entries[0].Layer, map[string]string{
		"hosts": "pve1, pve2", "cpu.cores": "40", "memory.size": "8G", "disk.size": "300G",
	})
}

func TestARememberedUserFollowsTheImage(t *testing.T) {
	r := openWithLastUsed(t)
	r.find("image")
	r.Type("ubuntu-24.04")
	r.waitLine("User ubuntu")
	wantLayer(t, r.review().Entries[0].Layer, map[string]string{"image": "ubuntu-24.04", "cloud_init.user": ""})
}
