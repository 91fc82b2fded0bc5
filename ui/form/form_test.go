package form

import (
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/ui/nav"
	"pvefleet/ui/uitest"
)

var onPVE1 = nav.FormStart{Hosts: []string{"pve1"}}

func TestFirstPage(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		r := newFormTest(t).open(window, onPVE1)
		r.WaitFor("Name", "Hosts", "Count", "Image", "Cores", "Memory", "Disk size", "IPv4", "User", "SSH keys", "Password",
			"A name is enough")
		r.waitLine("Storage ▾ local-lvm from the host")
		r.waitLine("Image ▾ local:import/demo.qcow2 config defaults")
		if strings.Contains(r.Text(), "✗") {
			t.Errorf("an untouched form shows a problem:\n%s", r.Text())
		}
		r.Check("form-empty")

		r.Type("web")
		r.WaitFor("1 VM: web on pve1")
		r.Press("tab", "enter", "ctrl+a")
		r.WaitFor("✓ pve3")
		r.Check("form-hosts")
		r.Press("enter", "tab", "2")
		r.WaitFor("6 VMs: web-pve1-1, web-pve1-2", "web-pve3-2", "ready")
		r.WaitGone("reading")
		r.Check("form")
		r.Press("enter")
		wantLayer(t, r.reviewed().Entries[0].Layer, map[string]string{
			"name": "web-{host}-{n}", "hosts": "pve1, pve2, pve3", "count": "2",
		})

		r.Press("esc")
		r.waitLine("Name web")
	})
}

func TestAVMWithoutAnImageShowsItsCDROMAndNoLogin(t *testing.T) {
	r := newFormTest(t).open(uitest.Small, onPVE1)
	r.WaitFor("SSH keys", "IPv4")
	r.Type("router")
	r.fill("image", "none")
	r.Press("tab")
	r.WaitFor("CD-ROM: file")
	r.WaitGone("SSH keys")
	r.WaitGone("IPv4")
	wantLayer(t, r.review().Entries[0].Layer, map[string]string{"name": "router", "image": "none"})
}

func TestAHostWithoutISOsStillOffersAWayToOne(t *testing.T) {
	r := newFormTest(t).open(uitest.Small, onPVE1)
	r.Press("ctrl+f")
	r.Type("cdrom.file")
	r.Press("enter", "enter")
	r.WaitFor("or a value of your own", "For an ISO that is not listed")
}

func TestErrorsKeepTypingAndAreReached(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		r := newFormTest(t).open(window, onPVE1)
		r.Press("enter")
		r.WaitFor("the VM has no name")
		r.Type("debian_12_lab")
		_, problems := model.Layer{}.With("name", "debian_12_lab", model.Position{})
		r.WaitFor(problems[0].Cause[:20], "debian-12-lab", "1 problem")
		r.Check("form-error")

		r.fill("network.vlan", "9999")
		r.Press("esc")
		r.WaitFor("2 problems", "Network✗", "debian_12_lab")
		r.Press("ctrl+u", "w")
		r.WaitFor("ctrl+g goes to network.vlan")
		r.Press("enter")
		r.waitLine("VLAN 9999 ✗ 9999 is out of")
		r.Check("form-section")
		r.Press("backspace", "backspace")
		wantLayer(t, r.review().Entries[0].Layer, map[string]string{"name": "w", "network.vlan": "99"})
	})
}

func TestLeavingAsks(t *testing.T) {
	r := newFormTest(t).open(uitest.Small, onPVE1)
	r.Type("q?")
	r.Press("esc")
	r.WaitFor("Leave the form?")
	r.Press("enter", "n")
	r.waitLine("Name q?")
	r.Press("esc", "y")
	r.WaitFor("Home is shown")
}

func TestInheritedValuesResetAndUndo(t *testing.T) {
	r := newFormTest(t)
	r.configure("[presets.worker]\ncpu.cores = 4\n")
	r.open(uitest.Small, onPVE1).Type("web")
	r.find("preset")
	r.Press("enter")
	r.Type("work")
	r.Press("enter", "esc")
	r.waitLine("Cores 4 preset worker")
	r.fill("cpu.cores", "16")
	r.WaitFor("ctrl+x resets to 4 (preset worker)", "16 CPUs")
	r.Press("ctrl+x")
	r.waitLine("Cores 4 preset worker")
	r.Press("ctrl+z")
	r.waitLine("Cores 16")
	r.Press("ctrl+z")
	wantLayer(t, r.review().Entries[0].Layer, map[string]string{"preset": "worker", "cpu.cores": ""})
}

func TestFinder(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		r := newFormTest(t).open(window, onPVE1)
		r.Press("ctrl+f")
		r.Type("uefi")
		r.WaitFor("Firmware", "efi_disk.storage")
		r.Check("form-find")
		r.Type("zzz")
		r.WaitFor("No key matches")
		r.Press("ctrl+u")
		r.Type("memory")
		r.Press("enter")
		r.waitLine("▌ Memory 2G")
	})
}

func TestEverySectionFits(t *testing.T) {
	for _, window := range []uitest.Window{{Width: 60, Height: 16}, uitest.Small, {Width: 120, Height: 36}, uitest.Large} {
		r := newFormTest(t).open(window, onPVE1)
		for _, section := range sections()[1:] {
			r.Press("pgdown")
			for _, field := range fields() {
				if field.Section == section {
					r.WaitFor(field.Key + " ─")
					break
				}
			}
			if section == sections()[1] {
				r.WaitFor("Description") // the first page starts with the same field
			}
			r.Check("form-section-" + strings.ToLower(strings.Fields(section)[0]))
		}
	}
}

func TestPasswordIsNeverDrawn(t *testing.T) {
	r := newFormTest(t).open(uitest.Large, onPVE1)
	r.Type("web")
	r.find("cloud_init.password")
	r.Paste("hunter2 &x\r")
	r.Press("up")
	r.WaitFor("••••••••••", "saved as a hash")
	wantLayer(t, r.review().Entries[0].Layer, map[string]string{model.PasswordKey: "hunter2 &x"})
	if out := r.Output(); strings.Contains(out, "hunter") || strings.Contains(out, "$6$") {
		t.Error("the password or its hash reached the terminal")
	}
}

func TestFilesAreReadAndCloudInitIsChecked(t *testing.T) {
	r := newFormTest(t).open(uitest.Small, onPVE1)
	r.Type("web")
	r.fill("cloud_init.user_data_file", "user.yaml")
	r.WaitFor("✗ cannot read")
	write(t, "user.yaml", "#cloud-config\nusers: [\n")
	r.Press("ctrl+r")
	r.WaitFor("YAML", "1 problem")
	write(t, "user.yaml", "#cloud-config\n")
	wantLayer(t, r.review().Entries[0].Layer, map[string]string{"cloud_init.user_data_file": "user.yaml"})
}

func TestTheFormOffersBakeForSeveralVMsWithPackages(t *testing.T) {
	const offer = "2 VMs: turn on Bake to install their packages once"
	r := newFormTest(t).open(uitest.Small, onPVE1)
	r.WaitFor("SSH keys")
	r.Type("web")
	r.fill("count", "2")
	r.fill("cloud_init.packages", "nginx")
	r.WaitFor(offer)
	r.find("bake.enabled")
	r.Press("space")
	r.WaitGone(offer)
	r.WaitFor("2 VMs: web-1, web-2")
}

func TestEverySectionOpensInEveryCloudInitMode(t *testing.T) {
	env := uitest.Env(t, newFormTest(t).cfg)
	for _, mode := range []model.CloudInitMode{model.ModeBuiltin, model.ModeNative, model.ModeCustom, model.ModeNone} {
		layer, _ := model.Layer{}.With("cloud_init.mode", string(mode), model.Position{})
		s := New(env, nav.FormStart{Layer: layer})
		for _, name := range sections()[1:] {
			s.moveSections(1)
			if got := s.cell().field.Section; got != name {
				t.Errorf("in mode %s, the page %s has its focus in %q", mode, name, got)
			}
		}
	}
}
