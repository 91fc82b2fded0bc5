package config

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/model/tree"
)

func settings(t testing.TB, dir string, pairs ...string) model.Layer {
	t.Helper()
	layer, problems := model.ParseSettings(pairs, model.Position{File: "--set", Dir: dir})
	check(t, problems.Err())
	return layer
}

func plainHost(name string) model.Host {
	return model.Host{Host: hostconfig.Host{Name: name, Endpoint: "https://" + name + ".example:8006", TokenID: "u@pve!t"}}
}

// saveHost replaces the host of the same name, or adds it.
func saveHost(path string, host model.Host) error {
	return UpdateHost(path, func(current *model.Config) (string, model.Host, error) {
		old, _ := current.Host(host.Name)
		return old.Name, host, nil
	})
}

func wantFile(t *testing.T, path, want string, mode fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	if got := read(t, path); got != want || info.Mode().Perm() != mode {
		t.Errorf("mode %v, text:\n%s\nwant mode %v, text:\n%s", info.Mode(), got, mode, want)
	}
}

func TestEditsKeepTheUsersText(t *testing.T) {
	const original = `# My hosts

[hosts.a]
endpoint = 'a.example'   # rack 1
token_id = "u@pve!t"
ca_file  = "ca.pem"
# insecure = true

# For everything
[defaults]
cpu = 2 # enough

[images.x]
url = "https://images.example/x.qcow2"
`
	for _, ending := range []string{"\n", "\r\n"} {
		path := write(t, strings.ReplaceAll(original, "\n", ending))
		a := load(t, path).Hosts[0]
		a.Groups, a.Defaults = []string{"prod"}, settings(t, "", "disk.storage=fast")
		check(t, saveHost(path, a))
		check(t, AddHost(path, plainHost("b")))
		check(t, SaveDefaults(path, model.Layer{}, settings(t, "", "cpu.cores=4", "cloud_init.user=ops")))
		check(t, SavePreset(path, "big", model.Layer{}, settings(t, "", "memory.size=8G")))
		wantFile(t, path, strings.ReplaceAll(`# My hosts

default_host = "a"

[hosts.a]
endpoint = 'a.example'   # rack 1
token_id = "u@pve!t"
ca_file  = "ca.pem"
groups = ["prod"]
# insecure = true

[hosts.a.defaults]
disk.storage = "fast"

[hosts.b]
endpoint = "https://b.example:8006"
token_id = "u@pve!t"

# For everything
[defaults]
cpu = 4 # enough
cloud_init.user = "ops"

[images.x]
url = "https://images.example/x.qcow2"

[presets.big]
memory.size = "8G"
`, "\n", ending), 0o644)
		check(t, RemoveHost(path, "a"))
		if config := load(t, path); len(config.Hosts) != 1 || config.DefaultHost != "b" ||
			!strings.HasPrefix(read(t, path), "# My hosts") {
			t.Errorf("after removing a:\n%s", read(t, path))
		}
		check(t, RemoveHost(path, "b"))
		if config := load(t, path); len(config.Hosts) != 0 || len(config.Images) != 1 {
			t.Errorf("after removing b:\n%s", read(t, path))
		}
	}
}

func TestSecretsMakeTheFilePrivateThroughALink(t *testing.T) {
	target, link := write(t, ""), filepath.Join(t.TempDir(), "config.toml")
	check(t, os.Symlink(target, link))
	host := plainHost("a")
	host.Secret.Value = "S"
	check(t, AddHost(link, host))
	const want = "[hosts.a]\nendpoint = \"https://a.example:8006\"\ntoken_id = \"u@pve!t\"\ntoken_secret = \"S\"\n"
	wantFile(t, target, want, 0o600)
	if entries, _ := os.ReadDir(filepath.Dir(target)); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
	fresh := filepath.Join(t.TempDir(), "new", "config.toml")
	check(t, AddHost(fresh, host))
	wantFile(t, fresh, want, 0o600)
}

func TestRefusedEditsChangeNothing(t *testing.T) {
	good, bad := manyHosts(1), plainHost("b")
	bad.Endpoint = "http://b.example"
	latin1 := plainHost("b")
	latin1.Secret.Value = "caf\xe9"
	for _, c := range []struct {
		text string
		mode fs.FileMode
		edit func(path string) error
		want string
	}{
		{"[hosts\n", 0o644, func(p string) error { return AddHost(p, plainHost("b")) }, "not changed"},
		{"version = 2\n", 0o644, func(p string) error { return AddHost(p, plainHost("b")) }, "newer pvefleet"},
		{good, 0o644, func(p string) error { return AddHost(p, bad) }, "unencrypted"},
		{good, 0o644, func(p string) error { return AddHost(p, latin1) }, "not UTF-8"},
		{good, 0o644, func(p string) error { return RemoveHost(p, "b") }, `no host is named "b"`},
		{good, 0o644, func(p string) error { return SavePreset(p, "", model.Layer{}, model.Layer{}) }, "name of a preset"},
		{good, 0o644, func(p string) error { return SaveFleet(p, loadFleet(t, "testdata/fleet-v1.toml")) }, "this is a config.toml"},
		{good, 0o644, func(p string) error { return AddHost(p, plainHost("pve0")) }, "another host"},
		{good, 0o444, func(p string) error { return TryUpdateHost(p, adding(plainHost("b"))) }, "read-only"},
		{good, 0o444, func(p string) error { return AddHost(p, plainHost("b")) }, "read-only"},
	} {
		path := write(t, c.text)
		check(t, os.Chmod(path, c.mode))
		if err := c.edit(path); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v; want %q", err, c.want)
		}
		wantFile(t, path, c.text, c.mode)
	}
}

func TestSavesAtOnceAllCount(t *testing.T) {
	path := write(t, "")
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			if err := AddHost(path, plainHost(fmt.Sprint("h", i))); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if hosts := load(t, path).Hosts; len(hosts) != 8 {
		t.Errorf("%d hosts are left", len(hosts))
	}
}

func TestSaveFleetRewritesOnlyWhatChanged(t *testing.T) {
	original := read(t, "testdata/fleet-v1.toml")
	path := write(t, original)
	fleet := loadFleet(t, path)
	check(t, SaveFleet(path, fleet))
	wantFile(t, path, original, 0o644)

	layer, problems := fleet.Entries[0].Layer.Without("extra_disks[1]").With("disk.size", "60G", model.Position{})
	check(t, problems.Err())
	fleet.Entries[0].Layer = layer
	check(t, SaveFleet(path, fleet))
	wantFile(t, path, strings.NewReplacer(`"40G"`, `"60G"`, "  { interface = \"virtio3\", size = \"100G\" },\n",
		"").Replace(original), 0o644)
}

func TestGuestPasswordsAreSavedHashed(t *testing.T) {
	layer := settings(t, "", "name=a", "cloud_init.password=hunter2")
	fleet := &model.Fleet{Name: "f", Entries: []model.Entry{{Layer: layer,
		On: []model.Variant{{Name: "h", Layer: layer.Without("name")}}}}}
	fleetPath, configPath := write(t, ""), write(t, "")
	check(t, SaveFleet(fleetPath, fleet))
	check(t, SavePreset(configPath, "p", model.Layer{}, layer.Without("name")))
	hash, err := model.HashPassword("hunter2")
	check(t, err)
	wantFile(t, configPath, "[presets.p]\ncloud_init.password = \""+hash+"\"\n", 0o600)
	want := fmt.Sprintf("fleet = \"f\"\n\n[[vm]]\nname = \"a\"\ncloud_init.password = %q\n\n[vm.on.h]\ncloud_init.password = %[1]q\n", hash)
	if wantFile(t, fleetPath, want, 0o600); string(EncodeFleet(fleet)) != want {
		t.Errorf("EncodeFleet gives\n%s", EncodeFleet(fleet))
	}
}

func TestRelativePathsLeadToTheSameFiles(t *testing.T) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA a/b"
	top := t.TempDir()
	from := filepath.Join(top, "from")
	layer := settings(t, from, "image=x.qcow2", "playbooks=play.yml", "cloud_init.ssh_keys=id.pub",
		"cloud_init.ssh_keys=~/.ssh/id.pub", "cloud_init.ssh_keys="+key,
		"cloud_init.user_data_file=u.yml", "secrets.T=file:t", "extra_disks[0].image=debian-13",
		"cloud_init.write_files[0].source=motd", "cloud_init.write_files[0].path=/etc/motd", "description=a/b")
	for dir, prefix := range map[string]string{from: "", top: "./from/", filepath.Join(top, "other"): from + "/"} {
		path := filepath.Join(dir, "config.toml")
		check(t, SavePreset(path, "p", model.Layer{}, layer))
		var got []string
		tree.MapScalars(load(t, path).Presets["p"].Table(), nil, func(_ []string, scalar model.Value) model.Value {
			got = append(got, scalar.Text)
			return scalar
		})
		want := []string{prefix + "x.qcow2", prefix + "play.yml", prefix + "id.pub", "~/.ssh/id.pub", key,
			prefix + "u.yml", prefix + "t", "debian-13", prefix + "motd", "/etc/motd", "a/b"}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("in %s:\n%q\nwant\n%q", dir, got, want)
		}
	}
}

func TestOnlyTheISOsAndImagesThatAreLocalFilesGetANewPath(t *testing.T) {
	top := t.TempDir()
	for _, test := range []struct{ key, written, want string }{
		{"cdrom.file", "setup.iso", "./from/setup.iso"},
		{"extra_cdroms[0].file", "isos/drivers.iso", "./from/isos/drivers.iso"},
		{"cdrom.file", "none", "none"},
		{"cdrom.file", "local:iso/setup.iso", "local:iso/setup.iso"},
		{"cdrom.file", "https://images.example/setup.iso", "https://images.example/setup.iso"},
		{"cdrom.file", "{vars.storage}:iso/setup.iso", "{vars.storage}:iso/setup.iso"},
		{"image", "{vars.mirror}/disk.qcow2", "{vars.mirror}/disk.qcow2"},
	} {
		layer := settings(t, filepath.Join(top, "from"), test.key+"="+test.written)
		saved, err := ForFleetFile(layer, filepath.Join(top, "fleet.toml"))
		check(t, err)
		if got, _ := saved.Text(test.key); got != test.want {
			t.Errorf("%s = %q is saved as %q, want %q", test.key, test.written, got, test.want)
		}
	}
}

func TestNoSaveWaitsOnAPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe.toml")
	check(t, syscall.Mkfifo(path, 0o600))
	fleet := &model.Fleet{Name: "shop"}
	for name, err := range map[string]error{
		"SaveFleet":   SaveFleet(path, fleet),
		"CreateFleet": CreateFleet(path, fleet, "", true),
		"AddHost":     AddHost(path, plainHost("pve1")),
		"SavePreset":  SavePreset(path, "small", model.Layer{}, model.Layer{}),
	} {
		if !errors.Is(err, errNotPlain) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestHostileTextSurvivesSaving(t *testing.T) {
	pieces := []string{" ", "\n", "\r\n", "\t", `"`, `"""`, "'''", `\`, "#", "\n[hosts.evil]\n", "=", ",", "%", "yes",
		"0644", "\x1b[2J", "日本", "“"}
	random := rand.New(rand.NewPCG(1, 2))
	hostile := func() string {
		text := "a"
		for range random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text + "z"
	}
	configPath := write(t, strings.ReplaceAll(read(t, "testdata/config-v1.toml"), "\n", "\r\n"))
	fleetPath := write(t, read(t, "testdata/fleet-v1.toml"))
	for range 40 {
		commands := model.Value{Kind: model.KindList, Items: []model.Value{tree.Text(hostile()), tree.Text(hostile())}}
		file := tree.With(tree.With(model.Value{}, "path", tree.Text("/etc/x")), "content", tree.Text(hostile()+"\n"))
		cloudInit := tree.With(tree.With(model.Value{}, "runcmd", commands), "write_files",
			model.Value{Kind: model.KindList, Items: []model.Value{file}})
		layer, problems := model.NewLayer("test", tree.With(model.Value{}, "cloud_init", cloudInit))
		check(t, problems.Err())

		host := model.Host{Host: hostconfig.Host{Name: []string{"lab", "pve1", "new.one"}[random.IntN(3)],
			Endpoint: "https://a.example", Username: "root@pam", Secret: hostconfig.Credential{Value: hostile() + " "}},
			Defaults: layer}
		check(t, saveHost(configPath, host))
		config := load(t, configPath)
		if got, _ := config.Host(host.Name); !tree.Equal(hostTable(got), hostTable(host)) || len(config.Hosts) > 7 {
			t.Fatalf("%+v is saved as\n%s", host, read(t, configPath))
		}

		fleet := loadFleet(t, fleetPath)
		fleet.Defaults, fleet.Entries[0].On[0].Layer, fleet.Entries[1].Each[random.IntN(2)].Layer = layer, layer, layer
		check(t, SaveFleet(fleetPath, fleet))
		for _, path := range []string{fleetPath, write(t, string(EncodeFleet(fleet)))} {
			if !tree.Equal(loadFleet(t, path).Table(), fleet.Table()) {
				t.Fatalf("the fleet is saved as\n%s", read(t, path))
			}
		}
	}
	if text := read(t, fleetPath); !strings.Contains(text, "# more than the preset") ||
		!strings.Contains(text, "# Databases") {
		t.Errorf("comments are lost:\n%s", text)
	}
}

func adding(host model.Host) HostUpdate {
	return func(*model.Config) (string, model.Host, error) { return "", host, nil }
}

func TestTryingAnUpdateLeavesNoTrace(t *testing.T) {
	path := write(t, manyHosts(1))
	check(t, TryUpdateHost(path, adding(plainHost("b"))))
	wantFile(t, path, manyHosts(1), 0o644)
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestSavingSettingsKeepsWhatWasChangedMeanwhile(t *testing.T) {
	path := write(t, `[defaults]
cloud_init.ssh_keys = ["~/old.pub", "~/kept.pub"]

[presets.p]
cpu.cores = 2
memory.size = "2G"
disk.size = "9G"
`)
	opened := load(t, path)
	keys := func(names ...string) model.Layer {
		return settings(t, "", "cloud_init.ssh_keys=~/"+strings.Join(names, ".pub\n~/")+".pub")
	}
	check(t, SaveDefaults(path, opened.Defaults, keys("kept", "a")))
	check(t, SaveDefaults(path, opened.Defaults, keys("old", "kept", "b")))
	check(t, SavePreset(path, "p", opened.Presets["p"], settings(t, "", "cpu.cores=4", "memory.size=2G")))
	check(t, SavePreset(path, "p", opened.Presets["p"], settings(t, "", "cpu.cores=2", "memory.size=8G", "disk.size=9G")))

	saved := load(t, path)
	if !tree.Equal(saved.Defaults.Table(), keys("kept", "a", "b").Table()) ||
		!tree.Equal(saved.Presets["p"].Table(), settings(t, "", "cpu.cores=4", "memory.size=8G").Table()) {
		t.Errorf("saved as\n%s", read(t, path))
	}
}

func TestOnlyOneOfManySavesOfAFleetFileWins(t *testing.T) {
	const original = "fleet = \"f\"\n"
	path := write(t, original)
	errs := make([]error, 8)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() { errs[i] = SaveFleetIfUnchanged(path, &model.Fleet{Name: fmt.Sprint("f", i)}, []byte(original)) })
	}
	group.Wait()
	winner := loadFleet(t, path).Name
	for i, err := range errs {
		won := winner == fmt.Sprint("f", i)
		if won && err != nil || !won && !errors.Is(err, ErrFileChanged) {
			t.Errorf("the file has %s, and save %d gave %v", winner, i, err)
		}
	}
}
