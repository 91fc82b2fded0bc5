package cloudinit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pvefleet/cloudinit/bootlog"
	"pvefleet/model"
)

// bootedGuest is a folder that stands for a guest's disk.
type bootedGuest struct {
	*testing.T
	dir string
}

func (g bootedGuest) write(path, content string) {
	g.Helper()
	path = filepath.Join(g.dir, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		g.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		g.Fatal(err)
	}
}

func (g bootedGuest) read(path string) string {
	content, _ := os.ReadFile(filepath.Join(g.dir, path))
	return string(content)
}

// boot runs the update's part of the boot hook, as cloud-init would for that instance.
func (g bootedGuest) boot(guest Guest, instance string) {
	g.Helper()
	moved := strings.NewReplacer("/var/", g.dir+"/var/", "/dev/ttyS0", g.dir+"/serial")
	prelude := "INSTANCE_ID=" + instance + "\nmkdir -p /var/lib/cloud/instances/$INSTANCE_ID/sem\n" +
		"ln -sfn instances/$INSTANCE_ID /var/lib/cloud/instance\n"
	programs := "getent() { echo x:x:1:1::" + g.dir + "/home:/bin/sh; }\nid() { echo 1; }\nchown() { :; }\n" +
		"chpasswd() { cat >>" + g.dir + "/shadow; }\n"
	if output, err := shell(g.T, g.dir, programs+moved.Replace(prelude+updateHook(guest, "$6$hash"))); err != nil {
		g.Fatal(output, err)
	}
}

func keyNamed(name string) string {
	return "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + strings.Repeat(name, 20) + " " + name + "'s"
}

func withKeys(update *Update, names ...string) Guest {
	guest := testGuest(func(vm *model.VM) {
		vm.CloudInit.User, vm.CloudInit.SSHKeys = "ops", nil
		for _, name := range names {
			vm.CloudInit.SSHKeys = append(vm.CloudInit.SSHKeys, keyNamed(name))
		}
	})
	guest.InstanceID, guest.Update = "first", update
	return guest
}

func TestAnUpdateReplacesOnlyTheKeysThatASeedGave(t *testing.T) {
	const keys = "home/.ssh/authorized_keys"
	g := bootedGuest{t, t.TempDir()}
	g.boot(withKeys(nil, "a", "b"), "first")
	g.write("var/lib/cloud/instance/sem/config_users_groups", "")
	g.write(keys, keyNamed("a")+"\n"+keyNamed("b")+"\n# mine\n"+keyNamed("h"))

	update := withKeys(&Update{Revision: "1", Keys: true}, "b", "c")
	g.boot(update, "first")
	equal(t, "the keys", g.read(keys), "# mine\n"+keyNamed("h")+"\n"+keyNamed("b")+"\n"+keyNamed("c")+"\n")
	equal(t, "the password", g.read("shadow"), "")
	if result, ended := bootlog.ParseReport("1", g.read("serial")).Result(); !ended || result.Failed() {
		t.Errorf("the guest said %q", g.read("serial"))
	}

	g.write(keys, keyNamed("h")+"\n"+keyNamed("c")+"\n")
	g.boot(update, "first")
	equal(t, "the keys after another boot", g.read(keys), keyNamed("h")+"\n"+keyNamed("c")+"\n")

	g.boot(withKeys(&Update{Revision: "2", Keys: true, Password: true}), "first-2")
	equal(t, "the keys after all were taken out", g.read(keys), keyNamed("h")+"\n")
	equal(t, "the password", g.read("shadow"), "ops:$6$hash\n")
}

func TestANewInstanceRepeatsNothingThatHasRun(t *testing.T) {
	for _, hasBooted := range []bool{false, true} {
		g := bootedGuest{t, t.TempDir()}
		g.write("var/lib/cloud/instances/other/sem/config_ssh", "of another")
		g.write("var/lib/cloud/instances/first/sem/config_scripts_user", "ran")
		g.write("var/lib/cloud/instances/first/pvefleet-report", "failed")
		g.boot(withKeys(&Update{Revision: "1", Network: true, HasBooted: hasBooted}), "first-1")
		equal(t, "the commands' record", g.read("var/lib/cloud/instance/sem/config_scripts_user"), "ran")
		equal(t, "the first boot's report", g.read("var/lib/cloud/instance/pvefleet-report"), "failed")
		// Unless the guest is known to have booted, such a record may have come with its image.
		equal(t, "taking another instance's record", g.read("var/lib/cloud/instance/sem/config_ssh") != "", hasBooted)
	}
}

func TestAnUpdateFollowsNoLinkInAHomeFolder(t *testing.T) {
	g := bootedGuest{t, t.TempDir()}
	g.write("var/lib/cloud/instances/first/sem/config_users_groups", "")
	g.write("root/authorized_keys", "root's")
	g.write("home/other", "")
	if err := os.Symlink(g.dir+"/root", g.dir+"/home/.ssh"); err != nil {
		t.Fatal(err)
	}
	g.boot(withKeys(&Update{Revision: "1", Keys: true}, "a"), "first")
	equal(t, "the linked file", g.read("root/authorized_keys"), "root's")
	result, _ := bootlog.ParseReport("1", g.read("serial")).Result()
	equal(t, "the failures", strings.Join(result.Errors, " "), "ssh_keys")
}

func TestAnUpdateThatAddsKeysRemovesNone(t *testing.T) {
	const keys = "home/.ssh/authorized_keys"
	g := bootedGuest{t, t.TempDir()}
	g.boot(withKeys(nil, "a"), "first")
	g.write("var/lib/cloud/instance/sem/config_users_groups", "")
	g.write(keys, keyNamed("h")+"\n"+keyNamed("a")+"\n")

	for _, revision := range []string{"1", "2"} {
		g.boot(withKeys(&Update{Revision: revision, Keys: true, AddsKeys: true}, "b"), "first")
		equal(t, "the keys", g.read(keys), keyNamed("h")+"\n"+keyNamed("a")+"\n"+keyNamed("b")+"\n")
	}
	g.boot(withKeys(&Update{Revision: "3", Keys: true}, "c"), "first")
	equal(t, "the keys after they were replaced", g.read(keys), keyNamed("h")+"\n"+keyNamed("c")+"\n")
}
