package form

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"pvefleet/model"
	"pvefleet/proxmox/sim"
	"pvefleet/ui/nav"
	"pvefleet/ui/uitest"
)

func TestChoicesComeFromTheChosenHosts(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		r := newFormTest(t)
		r.world.Host("pve1").AddBridge(sim.Bridge{Name: "vmbr7"})
		r.world.Host("pve3").Refuse()
		r.open(window, nav.FormStart{Hosts: []string{"pve1", "pve2"}}).Type("web")
		r.WaitFor("ready")
		r.WaitGone("reading")
		r.find("network.bridge")
		r.Press("enter")
		r.waitLine("vmbr7 not on pve2")
		r.Check("form-choices")
		r.Type("7\r")
		r.waitLine("vmbr7 ! not on pve2")

		r.fill("hosts", "pve1, pve3")
		r.WaitFor("cannot read pve3")
		r.fill("image", "rock")
		r.Press("enter")
		r.WaitFor("Rocky")
		r.Press("ctrl+u")
		r.Type("https://images.example/a.qcow2\r")
		wantLayer(t, r.review().Entries[0].Layer, map[string]string{
			"network.bridge": "vmbr7", "image": "https://images.example/a.qcow2",
		})
	})
}

func TestALateAnswerIsDropped(t *testing.T) {
	r := newFormTest(t)
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	slow := r.world.Host("pve1")
	slow.AddBridge(sim.Bridge{Name: "vmbr7"})
	slow.Intercept(func(sim.Request) sim.Fault { return sim.Fault{Before: func() { <-held }} })
	r.open(uitest.Small, onPVE1).Type("web")
	r.WaitFor("reading 1 host", "1 VM: web on pve1")
	r.fill("hosts", "pve2")
	r.WaitFor("web on pve2")
	release()
	r.find("network.bridge")
	r.waitLine("Choices: vmbr0")
	if text := r.Text(); strings.Contains(text, "vmbr7") || strings.Contains(text, "pve1") {
		t.Errorf("pve1 still counts:\n%s", text)
	}
}

// withoutLogin takes the key out of the config.
func (r *formTest) withoutLogin() *formTest {
	write(r.t, r.cfg.Path, regexp.MustCompile(`cloud_init.ssh_keys.*`).ReplaceAllString(read(r.t, r.cfg.Path), ""))
	r.configure("")
	return r
}

func TestOwnKeysAreSelectedWhenThereIsNoWayIn(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		r := newFormTest(t)
		mine, theirs := publicKey(t, "me@laptop"), publicKey(t, "other@desk")
		write(t, filepath.Join(r.home, ".ssh", "id_ed25519.pub"), mine)
		write(t, filepath.Join(r.home, ".ssh", "authorized_keys"), theirs)
		r.open(window, onPVE1).Type("web\r")
		wantLayer(t, r.reviewed().Entries[0].Layer, map[string]string{model.SSHKeysKey: ""})

		r.withoutLogin().open(window, onPVE1).Type("web\r")
		wantLayer(t, r.reviewed().Entries[0].Layer, map[string]string{model.SSHKeysKey: mine})

		r.Press("esc")
		r.find(model.SSHKeysKey)
		r.Press("enter", "enter")
		r.WaitFor("✓ me@laptop", "other@desk", "authorized_keys")
		r.Check("form-keys")
		r.Press("down", "space", "enter")
		wantLayer(t, r.review().Entries[0].Layer, map[string]string{model.SSHKeysKey: mine + "\n" + theirs})

		r.Press("esc", "ctrl+x")
		r.Type("~/.ssh/id_ed25519.pub\r")
		wantLayer(t, r.review().Entries[0].Layer, map[string]string{model.SSHKeysKey: "~/.ssh/id_ed25519.pub"})
		r.Press("esc")
		r.Type("no key\r")
		wantLayer(t, r.review().Entries[0].Layer, map[string]string{model.SSHKeysKey: "[]"})
	})
}

func TestKeysArePastedOrMade(t *testing.T) {
	r := newFormTest(t).withoutLogin().open(uitest.Small, onPVE1)
	r.Type("web\r")
	r.WaitFor("nobody could log in", model.SSHKeysKey+" ─")
	r.Press("enter")
	r.Type("make\ry")
	r.WaitFor("Made ", "ready")
	generated := strings.TrimSpace(read(t, filepath.Join(r.home, ".ssh", "id_ed25519.pub")))

	private := read(t, filepath.Join(r.home, ".ssh", "id_ed25519"))
	r.Paste(private)
	r.WaitFor("No key was added")
	r.Press("esc")
	long, second := publicKey(t, strings.Repeat("c", 5000)), publicKey(t, "second")
	r.Paste("  " + long + "\r# a comment\r" + second + "\r")
	wantLayer(t, r.review().Entries[0].Layer, map[string]string{model.SSHKeysKey: generated + "\n" + long + "\n" + second})
	if strings.Contains(r.Output(), strings.Split(private, "\n")[1][:20]) {
		t.Error("the private key was drawn")
	}
}

func TestAPasteKeepsCommandsOfSeveralLinesWhole(t *testing.T) {
	const key = "cloud_init.runcmd"
	start := onPVE1
	start.Layer, _ = start.Layer.With(key, `["if true\nthen date\nfi"]`, formPosition(""))
	r := newFormTest(t).open(uitest.Small, start)
	r.Type("web")
	r.find(key)
	r.Paste("id\rsync\r")
	got := itemsOf(r.review().Entries[0].Layer, key)
	if !slices.Equal(got, []string{"if true\nthen date\nfi", "id", "sync"}) {
		t.Errorf("the commands are %q", got)
	}
}

func TestTheEditor(t *testing.T) {
	r := newFormTest(t)
	temp := t.TempDir()
	write(t, "edit", `ls -l "$1" > seen; cat "$1" >> seen; printf '\tyes: {host}\n' >> "$1"; touch "$1.swp"`)
	t.Setenv("VISUAL", "")
	t.Setenv("EDITOR", "sh edit")
	r.open(uitest.Small, onPVE1).Type("web")
	t.Setenv("TMPDIR", temp)
	r.fill("cloud_init.write_files[0].path", "/etc/motd\t")
	r.Paste("one\rtwo\r")
	r.WaitFor("(2 lines)")
	r.Press("enter")
	r.WaitFor("(3 lines)")
	wantLayer(t, r.review().Entries[0].Layer, map[string]string{
		"cloud_init.write_files[0].content": "one\ntwo\n\tyes: {host}\n",
	})
	if seen := read(t, "seen"); !strings.HasPrefix(seen, "-rw-------") || !strings.HasSuffix(seen, "one\ntwo\n") {
		t.Errorf("the editor saw:\n%s", seen)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}

	t.Setenv("EDITOR", "false")
	r.Press("esc", "enter")
	r.WaitFor("The editor failed", "(3 lines)")
}
