package cloudinit

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
)

const sources = `
apt:
  proxy: http://ops:SECRET-proxy@proxy.example:3128
  sources:
    public: { source: "deb http://public.example/ stable main" }
    paid: { source: "deb https://ops:SECRET-repo@paid.example/ stable main" }
yum_repos:
  paid repo: { baseurl: "https://paid.example/", password: SECRET-yum }
packages: [htop]
package_reboot_if_required: true
locale: nl_NL.UTF-8
`

func bakedGuest(change func(vm *model.VM)) Guest {
	return testGuest(func(vm *model.VM) {
		vm.Bake = model.Bake{Enabled: true, RunCmd: []string{"fetch --token SECRET-command"}}
		settings := &vm.CloudInit
		settings.Password = "SECRET-password"
		settings.Packages = []string{"nginx", "git"}
		settings.InstallAgent, settings.Firewall, settings.Chrony, settings.Upgrade = true, true, true, true
		settings.RunCmd = []string{"echo own"}
		settings.Extra = []string{sources}
		settings.WriteFiles = []model.GuestFile{
			{Path: "/etc/nginx/conf.d/site.conf", Content: "site"},
			{Path: "/etc/apt/sources.list", Content: "deb http://mirror.example/SECRET-path stable main"},
			{Path: "/etc/apt/apt.conf.d/50 token", Content: "SECRET-header"},
		}
		if change != nil {
			change(vm)
		}
	})
}

func bakeSeed(t *testing.T, guest Guest) map[string]string {
	t.Helper()
	guest.Secrets = map[string]string{"TOKEN": "SECRET-guest"}
	files, err := RecipeOf(guest.VM).Render(guest)
	if err != nil {
		t.Fatal(err)
	}
	return byName(files)
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func TestABaseGetsThePackagesAndNothingOfTheVM(t *testing.T) {
	seed := bakeSeed(t, bakedGuest(nil))
	config := decode[cloudConfig](t, seed[userDataFile])
	equal(t, "packages", config.Packages, []string{"chrony", "git", "nginx", guestAgent, "ufw", "htop"})
	equal(t, "upgrade", config.Upgrade, true)
	equal(t, "users", config.Users, []guestUser{})
	contains(t, seed[userDataFile], "SECRET-proxy", "public.example", "paid.example", "SECRET-path", "systemctl restart ufw")
	equal(t, "the last command", config.RunCmd[len(config.RunCmd)-2:], []string{"pvefleet_step 1", "fetch --token SECRET-command"})
	lacks(t, fmt.Sprint(seed), "web-2", "AAAA", "hashed_passwd", "SECRET-guest", "site.conf", "echo own", "nl_NL", "reboot_if")
	// A base without the agent would pass that on to every VM.
	contains(t, seed[vendorDataFile], "set -- chrony git nginx qemu-guest-agent ufw htop\n")
	lacks(t, seed[vendorDataFile], "only_agent_may_fail=")
}

func TestABakedVMInstallsNothing(t *testing.T) {
	userData := rendered(t, bakedGuest(nil))[userDataFile]
	contains(t, userData, "package_update: false", "package_upgrade: false", "site.conf", "echo own", "nl_NL",
		"SECRET-proxy", "SECRET-repo", "SECRET-yum", "SECRET-path", "make-ssl-cert")
	lacks(t, userData, "packages:", "SECRET-command", "public.example", "ufw", "chrony", guestAgent, "reboot_if")

	// cloud-init would update the package lists for any source.
	public := bakedGuest(func(vm *model.VM) { vm.CloudInit.Extra = []string{"apt: {sources: {a: {source: deb}}}"} })
	lacks(t, rendered(t, public)[userDataFile], "apt:")

	ownConfig := bakedGuest(func(vm *model.VM) { vm.CloudInit.WriteFiles[0].Path = "/etc/chrony/chrony.conf" })
	userData = rendered(t, ownConfig)[userDataFile]
	contains(t, userData, "systemctl restart chrony")
	lacks(t, userData, "ufw")
}

func TestARecipeDiffersOnlyWhereTheBaseWould(t *testing.T) {
	original := RecipeOf(bakedGuest(nil).VM).Text()
	for name, c := range map[string]struct {
		change  func(vm *model.VM)
		differs bool
	}{
		"package":     {func(vm *model.VM) { vm.CloudInit.Packages[0] = "jq" }, true},
		"agent":       {func(vm *model.VM) { vm.CloudInit.InstallAgent = false }, true},
		"docker":      {func(vm *model.VM) { vm.CloudInit.Docker = true }, true},
		"upgrade":     {func(vm *model.VM) { vm.CloudInit.Upgrade = false }, true},
		"command":     {func(vm *model.VM) { vm.Bake.RunCmd[0] = "true" }, true},
		"proxy":       {func(vm *model.VM) { vm.CloudInit.Extra[0] = strings.Replace(sources, "3128", "8080", 1) }, true},
		"source file": {func(vm *model.VM) { vm.CloudInit.WriteFiles[1].Content = "other" }, true},
		"order":       {func(vm *model.VM) { slices.Reverse(vm.CloudInit.Packages) }, false},
		"comment":     {func(vm *model.VM) { vm.CloudInit.Extra[0] += "# a comment\n" }, false},
		"other extra": {func(vm *model.VM) { vm.CloudInit.Extra[0] += "ntp: {enabled: true}\n" }, false},
		"other file":  {func(vm *model.VM) { vm.CloudInit.WriteFiles[0].Content = "other" }, false},
		"identity": {func(vm *model.VM) {
			vm.Name, vm.CloudInit.User, vm.CloudInit.RunCmd, vm.Network.IPv4 = "db", "root", nil, static("198.51.100.9/24")
		}, false},
	} {
		if differs := RecipeOf(bakedGuest(c.change).VM).Text() != original; differs != c.differs {
			t.Errorf("%s: differs is %t", name, differs)
		}
	}
}

func TestBakeRefuses(t *testing.T) {
	for words, change := range map[string]func(vm *model.VM){
		"command 1 reads /etc/pvefleet.secrets": func(vm *model.VM) { vm.Bake.RunCmd[0] = ". /etc/pvefleet.secrets" },
		"command 1 holds a NUL":                 func(vm *model.VM) { vm.Bake.RunCmd[0] = "a\x00" },
		"it has none":                           func(vm *model.VM) { vm.Network.Disconnected = true },
	} {
		contains(t, fmt.Sprint(Check(bakedGuest(change).VM)), words)
	}
}

// fakeRoot is the tree of a guest that has just run its bake's commands. All that must not stay holds SECRET.
type fakeRoot struct {
	*testing.T
	root, tools string
}

func (r fakeRoot) write(name, content string) {
	r.Helper()
	path := filepath.Join(r.root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		r.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		r.Fatal(err)
	}
}

// files gives what is on the guest's disk, by path. A link is given by its target.
func (r fakeRoot) files() map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(r.root, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, r.root+"/")
		if err != nil || entry.IsDir() || strings.HasPrefix(name, "run/") {
			return err
		}
		if files[name], err = os.Readlink(path); err != nil {
			content, err := os.ReadFile(path)
			files[name] = string(content)
			return err
		}
		return nil
	})
	if err != nil {
		r.Fatal(err)
	}
	return files
}

var (
	keptInBase = map[string]string{
		"etc/ssh/sshd_config":                        "PermitRootLogin no\n",
		"etc/nginx/nginx.conf":                       "user www-data;\n",
		"etc/apt/sources.list.d/public.list":         "deb http://public.example/ stable main\n",
		"etc/sysconfig/network-scripts/ifcfg-lo":     "DEVICE=lo\n",
		"etc/systemd/system/app.service":             "[Service]\n",
		"home/app/.profile":                          "umask 022\n",
		"opt/made-by-a-command":                      "built\n",
		"var/lib/apt/lists/public.example_InRelease": "Origin: public\n",
	}
	// secretsOfABake are the places where Debian's, Red Hat's and SUSE's guests keep something of their own.
	secretsOfABake = strings.Fields(`
		etc/ssh/ssh_host_ed25519_key etc/ssh/ssh_host_ed25519_key.pub etc/sudoers.d/90-cloud-init-users
		root/.ssh/authorized_keys root/.ssh/id_ed25519 root/.bash_history root/.netrc root/.git-credentials
		root/.docker/config.json home/app/.ssh/authorized_keys home/app/.python_history
		etc/machine-id var/lib/dbus/machine-id var/lib/systemd/random-seed var/lib/systemd/credential.secret
		boot/efi/loader/random-seed var/lib/systemd/timers/stamp-apt-daily.timer var/lib/docker/engine-id
		etc/ssl/private/ssl-cert-snakeoil.key etc/ssl/certs/ssl-cert-snakeoil.pem var/lib/tailscale/tailscaled.state
		etc/netplan/50-cloud-init.yaml etc/network/interfaces.d/50-cloud-init etc/resolv.conf
		etc/systemd/network/10-cloud-init-eth0.network etc/NetworkManager/system-connections/cloud-init-eth0.nmconnection
		etc/udev/rules.d/70-persistent-net.rules var/lib/dhcp/dhclient.eth0.leases var/lib/dhcpcd/duid
		var/lib/NetworkManager/secret_key var/lib/NetworkManager/internal-1-eth0.lease var/lib/wicked/lease-eth0.xml
		etc/apt/apt.conf.d/90cloud-init-aptproxy etc/apt/apt.conf.d/94cloud-init-config etc/apt/auth.conf.d/paid.conf
		etc/apt/sources.list.d/paid.list etc/yum.repos.d/paid_repo.repo etc/pki/consumer/cert.pem
		var/cache/debconf/passwords.dat var/lib/cloud/data/instance-id var/lib/cloud/instances/1/obj.pkl
		var/lib/cloud/instances/1/scripts/runcmd var/log/cloud-init.log var/log/apt/term.log var/log/nginx/error.log
		var/log/journal/1/system.journal tmp/download tmp/.hidden var/tmp/build/token`)
)

func newFakeRoot(t *testing.T) (r fakeRoot, script string) {
	r = fakeRoot{t, t.TempDir(), t.TempDir()}
	// The script finds only these, so it can reach nothing of the machine that runs the test.
	for _, name := range strings.Fields("sed grep find shred rm mkdir cp truncate") {
		path, err := exec.LookPath(name)
		if err != nil {
			t.Skipf("needs %s, as a Linux guest has it", name)
		}
		if err := os.Symlink(path, filepath.Join(r.tools, name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range strings.Fields("mount umount systemctl journalctl ldconfig fstrim sync subscription-manager python3") {
		note := fmt.Sprintf("#!/bin/sh\nprintf '%%.100s\\n' \"%s${*:+ $*}\" >>'%s/calls'\n", name, r.tools)
		if err := os.WriteFile(filepath.Join(r.tools, name), []byte(note), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for name, content := range keptInBase {
		r.write(name, content)
	}
	for _, name := range secretsOfABake {
		r.write(name, "SECRET")
	}
	userData := bakeSeed(t, bakedGuest(nil))[userDataFile]
	for _, file := range decode[cloudConfig](t, userData).Files {
		r.write(file.Path, file.Content)
	}
	r.write("var/lib/cloud/instances/1/user-data.txt", userData)
	r.write(originalsFolder+"/etc/apt/sources.list", "deb http://deb.debian.org/debian\n")
	r.write("etc/apt/sources.list.d/command.list", "deb https://ops:SECRET@a.example/ stable main\n")
	r.write("etc/dnf/dnf.conf", "[main]\nproxy_password=SECRET\n")
	r.write("etc/sysconfig/network-scripts/ifcfg-eth0", "# Created by cloud-init\nIPADDR=SECRET\n")
	r.write("boot/grub/grub.cfg", "  set timeout=30\n  set timeout=5\n")
	r.write("var/log/cloud-init-output.log", "pvefleet: step 1\nSECRET x[WARNING]: Running module a failed\n")
	r.write("run/pvefleet/status", "0\n")
	if err := os.Symlink("ssl-cert-snakeoil.pem", filepath.Join(r.root, "etc/ssl/certs/0a1b.0")); err != nil {
		t.Fatal(err)
	}
	return r, filepath.Join(r.root, cleanUpPath)
}

func (r fakeRoot) cleanUp(script string) (calls string, err error) {
	command := exec.Command("/bin/sh", script, r.root)
	command.Dir, command.Env = r.root, []string{"PATH=" + r.tools}
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	noted, _ := os.ReadFile(filepath.Join(r.tools, "calls")) // there is none where nothing was called
	return string(noted), nil
}

func TestTheCleanUpLeavesNothingOfTheGuestInABase(t *testing.T) {
	r, script := newFakeRoot(t)
	// An open file shows what its blocks hold after it is deleted.
	blocks, err := os.Open(filepath.Join(r.root, "var/lib/cloud/instances/1/user-data.txt"))
	if err != nil {
		t.Fatal(err)
	}
	defer blocks.Close()
	calls, err := r.cleanUp(script)
	if err != nil {
		t.Fatal(err)
	}

	want := maps.Clone(keptInBase)
	maps.Copy(want, map[string]string{
		"etc/apt/sources.list":                "deb http://deb.debian.org/debian\n",
		"etc/apt/sources.list.d/command.list": "deb https://a.example/ stable main\n",
		"etc/dnf/dnf.conf":                    "[main]\n",
		"boot/grub/grub.cfg":                  "  set timeout=30\n  set timeout=0\n",
		"etc/machine-id":                      "",
		"etc/systemd/system/cloud-init-.service.d/pvefleet.conf": "[Service]\nStartupCPUWeight=1000\n",
		"etc/sysctl.d/10-pvefleet.conf":                          "-net.ipv6.conf.*.router_solicitation_delay = 0\n",
		"etc/resolv.conf":                                        "",
		"var/cache/debconf/passwords.dat":                        "",
		"var/log/apt/term.log":                                   "",
		"var/log/nginx/error.log":                                "",
	})
	equal(t, "the base", r.files(), want)
	left, _ := io.ReadAll(blocks)
	equal(t, "the blocks of the user-data", strings.Trim(string(left), "\x00"), "")

	// What cloud-init and systemd write from here on must not reach the disk.
	contains(t, calls, "systemctl stop systemd-random-seed", "journalctl --relinquish-var", "subscription-manager unregister")
	diverted := sliceutil.Map([]string{"var/lib/cloud", "var/log", "etc/issue.d"}, func(folder string) string {
		return fmt.Sprintf("mount --bind run/pvefleet/diverted/%[1]s %[1]s\n", folder)
	})
	zeroing := fmt.Sprintf("%.100s\n", "python3 -c "+zeroFreeSpaceScript)
	if ending := strings.Join(diverted, "") + "sync\n" + zeroing + "sync\nfstrim --all\n"; !strings.HasSuffix(calls, ending) {
		t.Errorf("the calls do not end in\n%s:\n%s", ending, calls)
	}
}

func TestTheCleanUpLeavesAFailedBakeItsLog(t *testing.T) {
	for name, content := range map[string]string{
		"run/pvefleet/status":           "3\n",
		"var/log/cloud-init-output.log": "util.py[WARNING]: Running module package_update_upgrade_install (x) failed\n",
	} {
		r, script := newFakeRoot(t)
		r.write(name, content)
		before := r.files()
		if _, err := r.cleanUp(script); err != nil {
			t.Fatal(err)
		}
		equal(t, "the guest", r.files(), before)
	}
}

func TestACleanUpThatFailsFailsTheBake(t *testing.T) {
	for _, tool := range []string{"shred", "mount"} {
		r, script := newFakeRoot(t)
		if err := os.Remove(filepath.Join(r.tools, tool)); err != nil {
			t.Fatal(err)
		}
		if _, err := r.cleanUp(script); err == nil {
			t.Errorf("it succeeds without %s", tool)
		}
		step, _ := os.ReadFile(filepath.Join(r.root, "run/pvefleet/step"))
		equal(t, "the step that the report blames", string(step), "setup\n")
	}
}

func TestAFailureInTheImagesOwnLogDoesNotSkipTheCleanUp(t *testing.T) {
	const boot = "Cloud-init v. 25.1 running 'init-local' at Mon, 01 Jun 2026\n"
	const failure = "util.py[WARNING]: Running module ntp (x) failed\n"
	for log, wantKept := range map[string]bool{
		boot + failure + boot + "pvefleet: step 1\n": false,
		boot + "pvefleet: step 1\n" + boot + failure: true,
	} {
		r, script := newFakeRoot(t)
		r.write("var/log/cloud-init-output.log", log)
		if _, err := r.cleanUp(script); err != nil {
			t.Fatal(err)
		}
		_, kept := r.files()["etc/ssh/ssh_host_ed25519_key"]
		equal(t, "the host key is kept after "+log, kept, wantKept)
	}
}
