package form

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/ui/nav"
	"pvefleet/ui/uitest"
)

const richFleet = `# Our cluster.
fleet = "k3s"

[defaults]
tags = ["k3s"]

[presets.big]
memory = "8G"

[[vm]]
name = "cp"
host = "pve1"
cloud_init.runcmd = ["echo 'a\tb'\necho c", "true"]

[[vm]]
name = "db-{each}-{host}"  # one of each
hosts = ["pve1", "pve2"]
preset = "big"
cpu.cores = 2
each.dev = { disk.size = "30G" }
each.prod = { memory = "32G" }

[vm.on.pve2]
network.vlan = 7
`

func TestSaveAsAFleetAndOpenIt(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		r := newFormTest(t).open(window, nav.FormStart{Hosts: []string{"pve1", "pve2"}})
		r.Type("web")
		r.fill("extra_disks[0].size", "50G")
		r.fill(model.PasswordKey, "hunter2")
		r.Press("ctrl+s")
		r.WaitFor("As a fleet file")
		r.Check("form-save")
		r.Press("enter", "ctrl+u")
		r.Type("my shop\r")
		r.WaitFor("is not a fleet's name")
		r.Press("ctrl+u")
		r.Type("shop\r\r")
		r.WaitFor("Saved shop.toml", "Edit shop.toml")
		if text := read(t, "shop.toml"); strings.Contains(text, "hunter2") || !strings.Contains(text, "$6$") {
			t.Errorf("the password is not hashed:\n%s", text)
		}
		want := map[string]string{"name": "web-{host}", "hosts": "pve1, pve2", "extra_disks[0].size": "50G"}
		fleet := r.review()
		wantLayer(t, fleet.Entries[0].Layer, want)
		if fleet.Name != "shop" {
			t.Errorf("the review is for fleet %q", fleet.Name)
		}

		r.open(window, onPVE1).Press("ctrl+o")
		r.WaitFor("shop.toml")
		r.Press("enter")
		r.WaitFor("2 VMs: web-pve1, web-pve2")
		wantLayer(t, r.review().Entries[0].Layer, want)
	})
}

func TestEditingOneEntryKeepsAllElse(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		r := newFormTest(t)
		write(t, "k3s.toml", richFleet)
		r.open(window, nav.FormStart{Path: "k3s.toml"}).WaitFor("Which [[vm]]", "each.dev, each.prod, on.pve2")
		r.Press("enter")
		r.waitLine("Hosts ▾ pve1")
		r.find("cloud_init.runcmd")
		r.WaitFor("cloud_init.runcmd ─")
		r.Press("down", "ctrl+o")
		r.WaitFor("Open a preset")
		r.Type("a new\r")
		r.WaitFor("3 of 3")
		r.WaitGone("Open a preset")
		r.Press("ctrl+o")
		r.WaitFor("Open a preset")
		r.Type("db-\r")
		r.WaitFor("4 VMs: db-dev-pve1", "set by each.dev", "preset big", "2 of 2")
		r.Check("form-fleet")
		r.fill("cpu.cores", "6")
		r.Press("enter")
		r.WaitFor("Save, then review?")
		r.Press("enter")
		if fleet := r.reviewed(); fleet.Name != "k3s" || len(fleet.Entries) != 2 {
			t.Errorf("the review is for %+v", fleet)
		}
		if got, want := read(t, "k3s.toml"), strings.Replace(richFleet, "cores = 2", "cores = 6", 1); got != want {
			t.Errorf("the file is now:\n%s", got)
		}
	})
}

func TestNothingIsOverwrittenUnasked(t *testing.T) {
	r := newFormTest(t)
	write(t, "web.toml", richFleet)
	r.open(uitest.Small, onPVE1).Type("web")
	r.Press("ctrl+s", "enter", "enter", "enter")
	r.WaitFor("web.toml exists")
	r.Press("n")
	r.WaitGone("web.toml exists")
	if read(t, "web.toml") != richFleet {
		t.Error("the file was overwritten")
	}
	r.Press("ctrl+s", "enter", "enter", "enter")
	r.WaitFor("web.toml exists")
	r.Press("y")
	r.WaitFor("Saved web.toml")

	write(t, "web.toml", richFleet)
	r.Press("x", "ctrl+s", "enter")
	r.WaitFor("has changed since it was opened")
}

func TestFromAReviewTheFormGoesBack(t *testing.T) {
	r := newFormTest(t)
	write(t, "f.toml", "fleet = \"f\"\n[[vm]]\nname = \"web-{vars.given}\"\n")
	r.open(uitest.Small, nav.FormStart{Path: "f.toml", FromReview: true}).WaitFor("Edit f.toml")
	r.Press("enter")
	r.WaitFor("Home is shown")

	write(t, "f.toml", "fleet = \"f\"\n[[vm]]\nnamex = \"web\"\n")
	r.open(uitest.Small, nav.FormStart{Path: "f.toml", FromReview: true}).WaitFor("f.toml:3", "did you mean name")
	r.Press("esc")
	r.WaitFor("Home is shown")
}

func TestPresetsAreSavedAndOpened(t *testing.T) {
	r := newFormTest(t).open(uitest.Small, onPVE1)
	r.Type("web")
	r.fill("memory.size", "8G")
	r.Press("ctrl+s", "down", "enter")
	r.Type("worker\r")
	r.WaitFor("Saved preset worker")

	r.configure("")
	r.open(uitest.Small, onPVE1).Press("ctrl+o")
	r.WaitFor("preset worker")
	r.Press("enter")
	r.waitLine("Memory 8G")
	r.fill("cpu.cores", "4")
	r.Press("ctrl+s", "enter")
	r.WaitFor("Saved preset worker")
	cfg, err := config.Load(r.cfg.Path)
	if err != nil {
		t.Fatal(err)
	}
	wantLayer(t, cfg.Presets["worker"], map[string]string{"memory.size": "8G", "cpu.cores": "4", "name": "", "hosts": ""})
}

func TestWhatIsRemembered(t *testing.T) {
	r := newFormTest(t)
	r.configure("[presets.small]\nmemory = \"1G\"\n")
	r.open(uitest.Small, onPVE1).Type("web")
	for key, text := range map[string]string{"memory.size": "8G", "cpu.cores": "4", "network.vlan": "7",
		model.PasswordKey: "hunter2", "network.ipv4": "192.0.2.3/24", "cloud_init.runcmd": "reboot"} {
		r.fill(key, text)
	}
	r.review()
	memory := filepath.Join(r.stateDir, "last-form.toml")
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if info, err := os.Stat(memory); err == nil && info.Size() > 0 { // nothing on the screen tells of the write
			break
		}
	}
	for _, word := range []string{"web", "password", "192.0.2.3", "reboot"} {
		if text := read(t, memory); strings.Contains(text, word) {
			t.Errorf("%s is remembered:\n%s", word, text)
		}
	}

	r.open(uitest.Small, onPVE1)
	r.waitLine("Memory 8G last used")
	r.waitLine("Cores 4 last used")
	r.Press("up")
	r.waitLine("VLAN 7 last used")
	r.fill("name", "db")
	r.fill("preset", "small")
	r.fill("hosts", "pve2")
	wantLayer(t, r.review().Entries[0].Layer, map[string]string{"cpu.cores": "4", "memory.size": "", "network.vlan": ""})
}

func TestStartingFromAVMRecallsNothing(t *testing.T) {
	r := newFormTest(t)
	write(t, filepath.Join(r.stateDir, "last-form.toml"), "fleet = \"last-used\"\n[defaults]\nmemory = \"8G\"\n")
	start := onPVE1
	start.Layer, _ = start.Layer.With("cpu.cores", "12", formPosition(""))
	r.open(uitest.Small, start).Type("web\r")
	wantLayer(t, r.reviewed().Entries[0].Layer, map[string]string{"cpu.cores": "12", "memory.size": "", "hosts": "pve1"})
}

func TestTheDemoTouchesNothing(t *testing.T) {
	r := newFormTest(t)
	r.demo = true
	write(t, filepath.Join(r.home, ".ssh", "id.pub"), publicKey(t, "mine"))
	r.open(uitest.Small, onPVE1).Type("web\r")
	r.reviewed()
	r.Press("esc")
	r.find(model.SSHKeysKey)
	r.Press("enter")
	r.WaitFor("Add a key")
	if text := r.Text(); strings.Contains(text, "Choose keys") || strings.Contains(text, "Make a new key") {
		t.Errorf("the demo offers the user's keys:\n%s", text)
	}
	r.Press("esc", "ctrl+s", "enter", "enter", "enter")
	r.WaitFor("Edit web.toml")
	read(t, filepath.Join(filepath.Dir(r.cfg.Path), "web.toml"))
	for _, dir := range []string{".", r.stateDir} {
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			t.Errorf("the demo wrote %v", entries)
		}
	}
}
