package cloudinit

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/testenv"
)

func everything(vm *model.VM) {
	settings := &vm.CloudInit
	settings.Password, settings.Timezone, settings.DNSDomain = "correct horse", "Europe/Amsterdam", "lab.example"
	settings.InstallAgent, settings.Chrony, settings.Upgrade = true, true, true
	settings.Firewall = settings.Profile != catalogue.GenericProfile
	settings.Packages = []string{"curl", "chrony", "curl"}
	settings.RunCmd = []string{"echo first: one", "echo last # one"}
	settings.WriteFiles = []model.GuestFile{
		{Path: "/etc/motd", Content: "hello\n"}, {Path: "/opt/blob", Content: "\xff\x00", Owner: "ops:ops"},
	}
	settings.Extra = []string{"ntp: {enabled: false}"}
}

func TestEveryProfilePassesCloudInitsSchema(t *testing.T) {
	path := testenv.SharedFile(t, "cloud-init/schemas/schema-cloud-config-v1.json")
	schema, err := jsonschema.NewCompiler().Compile(path)
	if err != nil {
		t.Fatal(err)
	}
	if schema.Validate(decode[any](t, "users: [{name: a, lock_passwd: maybe}]")) == nil {
		t.Fatal("the schema refuses nothing")
	}
	for _, profile := range catalogue.Profiles() {
		for name, change := range map[string]func(*model.VM){
			"least":      func(vm *model.VM) { vm.CloudInit.User, vm.CloudInit.SSHKeys = "", nil },
			"everything": everything,
			"root": func(vm *model.VM) {
				vm.CloudInit.User, vm.CloudInit.SSHKeys, vm.CloudInit.Password = "root", nil, "secret"
			},
		} {
			guest := testGuest(func(vm *model.VM) { vm.CloudInit.Profile = profile.Name; change(vm) })
			guest.Secrets = map[string]string{"TOKEN": "x"}
			if err := schema.Validate(decode[any](t, rendered(t, guest)[userDataFile])); err != nil {
				t.Errorf("%s, %s: %v", profile.Name, name, err)
			}
		}
	}
}

func TestProfiles(t *testing.T) {
	const ufw = "ufw allow 22/tcp\n" +
		"sed -i /^ENABLED=/d /etc/ufw/ufw.conf && echo ENABLED=yes >>/etc/ufw/ufw.conf && systemctl restart ufw\n"
	const firewalld = "firewall-cmd --permanent --add-service=ssh"
	cases := []struct{ profile, user, group, firewall, rule, chrony, service string }{
		{"generic", "cloud-user", "sudo", "", "", "if [ -f /etc/chrony/chrony.conf ]", "chronyd"},
		{"debian", "debian", "sudo", "ufw", ufw, ">/etc/chrony/conf.d/makestep.conf", "chrony"},
		{"ubuntu", "ubuntu", "sudo", "ufw", ufw, ">/etc/chrony/conf.d/makestep.conf", "chrony"},
		{"fedora", "fedora", "wheel", "firewalld", firewalld, ">>/etc/chrony.conf", "chronyd"},
		{"rhel", "cloud-user", "wheel", "firewalld", firewalld, ">>/etc/chrony.conf", "chronyd"},
		{"centos_stream", "cloud-user", "wheel", "firewalld", firewalld, ">>/etc/chrony.conf", "chronyd"},
		{"rocky", "rocky", "wheel", "firewalld", firewalld, ">>/etc/chrony.conf", "chronyd"},
		{"almalinux", "almalinux", "wheel", "firewalld", firewalld, ">>/etc/chrony.conf", "chronyd"},
		{"opensuse", "opensuse", "wheel", "firewalld", firewalld, ">/etc/chrony.d/makestep.conf", "chronyd"},
		{"arch", "arch", "wheel", "ufw", ufw, ">>/etc/chrony.conf", "chronyd"},
	}
	equal(t, "profiles", len(catalogue.Profiles()), len(cases))
	for _, c := range cases {
		t.Run(c.profile, func(t *testing.T) {
			config := configOf(t, testGuest(func(vm *model.VM) {
				vm.CloudInit.Profile, vm.CloudInit.User = c.profile, ""
				everything(vm)
			}))
			user := config.Users[0]
			equal(t, "user", []string{user.Name, user.Groups[0], user.Shell}, []string{c.user, c.group, "/bin/bash"})
			equal(t, "packages", config.Packages, strings.Fields("curl chrony qemu-guest-agent "+c.firewall))
			equal(t, "upgrade", config.Upgrade, true)
			equal(t, "time zone", config.Timezone, "Europe/Amsterdam")

			commands := slices.DeleteFunc(config.RunCmd, func(command string) bool { return strings.HasPrefix(command, "pvefleet_step ") })
			equal(t, "first commands", commands[:2],
				[]string{stepPrelude + "\npvefleet_step setup", "systemctl start qemu-guest-agent || :"})
			equal(t, "last commands", commands[len(commands)-2:], []string{"echo first: one", "echo last # one"})
			script := strings.Join(commands, "\n")
			contains(t, script, c.rule, c.chrony, "systemctl restart "+c.service+"\n")
			if out, err := shell(t, t.TempDir(), "set -n\n"+script); err != nil {
				t.Fatalf("not a shell script: %s", out)
			}
		})
	}
}

func TestWaysIn(t *testing.T) {
	for _, c := range []struct {
		name, password                      string
		key, lock, wantLocked, wantPassword bool
	}{
		{name: "key", key: true, wantLocked: true},
		{name: "password", password: "hunter2", wantPassword: true},
		{name: "both", key: true, password: "hunter2"},
		{name: "locked password", password: "hunter2", lock: true, wantLocked: true},
		{name: "neither", wantLocked: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			guest := testGuest(func(vm *model.VM) {
				vm.CloudInit.Password, vm.CloudInit.LockPassword = c.password, c.lock
				if !c.key {
					vm.CloudInit.SSHKeys = nil
				}
			})
			config := configOf(t, guest)
			equal(t, "locked", config.Users[0].Locked, c.wantLocked)
			equal(t, "SSH password login", config.PasswordLogin, c.wantPassword)
			equal(t, "hashed", strings.HasPrefix(config.Users[0].Hash, "$6$"), c.password != "")
			equal(t, "keys", config.Users[0].Keys, guest.VM.CloudInit.SSHKeys)
			equal(t, "in clear", strings.Contains(rendered(t, guest)[userDataFile], "hunter2"), false)
		})
	}
}

func TestRootCanLogIn(t *testing.T) {
	config := configOf(t, testGuest(func(vm *model.VM) {
		vm.CloudInit = model.CloudInit{User: "root", Password: "hunter2", Shell: "/bin/zsh"}
	}))
	equal(t, "disable_root", config.DisableRoot, false)
	equal(t, "sshd", config.Files[1].Content, "PermitRootLogin yes\n")
	equal(t, "shell", config.RunCmd[1], "usermod --shell /bin/zsh root")

	withKey := configOf(t, testGuest(func(vm *model.VM) { vm.CloudInit.User = "root" }))
	equal(t, "files with a key", len(withKey.Files), 1)
}

func TestUserNamedLikeAGroupJoinsIt(t *testing.T) {
	user := configOf(t, testGuest(func(vm *model.VM) { vm.CloudInit.User = "operator" })).Users[0]
	equal(t, "primary group", user.Group, "operator")
	// cloud-init makes a missing primary group only for a user with other groups.
	equal(t, "groups", user.Groups, []string{"sudo"})
}

func TestHostNames(t *testing.T) {
	for _, c := range []struct{ hostname, domain, host, fqdn string }{
		{"", "", "web-2", ""},
		{"", "lab.example", "web-2", "web-2.lab.example"},
		{"db.other.example", "lab.example", "db", "db.other.example"},
		{"no", "a.example b.example", "no", "no.a.example"},
	} {
		config := configOf(t, testGuest(func(vm *model.VM) { vm.Hostname, vm.CloudInit.DNSDomain = c.hostname, c.domain }))
		equal(t, "names", []string{config.Hostname, config.FQDN}, []string{c.host, c.fqdn})
	}
}

func TestFilesWaitForTheirOwner(t *testing.T) {
	config := configOf(t, testGuest(func(vm *model.VM) {
		vm.CloudInit.WriteFiles = []model.GuestFile{
			{Path: "/etc/a"}, {Path: "/srv/b", Owner: "ops:ops", Permissions: "0600", Content: "\xff"}, {Path: "/home/ops/c"},
		}
	}))
	equal(t, "files", config.Files[1:], []writtenFile{
		{Path: "/etc/a", Owner: "root:root", Permissions: "0644"},
		{Path: "/srv/b", Owner: "ops:ops", Permissions: "0600", Encoding: "b64", Content: "/w==", Defer: true},
		{Path: "/home/ops/c", Owner: "root:root", Permissions: "0644", Defer: true},
	})
}

func TestAgentIsNotStartedWithoutItsPort(t *testing.T) {
	config := configOf(t, testGuest(func(vm *model.VM) { vm.CloudInit.InstallAgent, vm.Agent.Enabled = true, false }))
	equal(t, "packages", config.Packages, []string{"qemu-guest-agent"})
	equal(t, "commands", config.RunCmd, []string{
		stepPrelude + "\npvefleet_step setup", "umount pvefleet-man-db 2>/dev/null && systemctl start --no-block man-db || :",
	})
}

func TestUFWIsSwitchedOnWhateverItsFileSays(t *testing.T) {
	for _, before := range []string{"ENABLED=no\nLOGLEVEL=low\n", "LOGLEVEL=low\n", "LOGLEVEL=low\nENABLED=yes\n"} {
		commands := strings.ReplaceAll(firewallCommands(catalogue.FirewallUFW)[1], "/etc/ufw/ufw.conf", writeFile(t, before))
		file := strings.Fields(commands)[3]
		out, _ := shell(t, t.TempDir(), "systemctl() { echo $*; cat "+file+"; }\n"+commands)
		equal(t, before, out, "restart ufw\nLOGLEVEL=low\nENABLED=yes\n")
	}
}

func TestManualsAreIndexedLaterOnlyInABootThatInstalls(t *testing.T) {
	const programs = "mount() { echo mount; }; umount() { echo umount; }; systemctl() { echo $*; }\n"
	for name, c := range map[string]struct {
		change func(vm *model.VM)
		want   string
	}{
		"packages":  {func(*model.VM) {}, "mount\numount\nstart --no-block man-db\n"},
		"none":      {func(vm *model.VM) { vm.CloudInit.Packages = nil }, ""},
		"baked":     {func(vm *model.VM) { vm.Bake.Enabled = true }, ""},
		"no man-db": {func(vm *model.VM) { vm.CloudInit.Profile = "fedora" }, ""},
	} {
		own := builtinSetup(testGuest(func(vm *model.VM) { vm.CloudInit.Packages = []string{"curl"}; c.change(vm) }).VM, false)
		early := programs + strings.ReplaceAll(strings.Join(own.early, "\n"), "/var/lib/cloud/instance/sem/", "") + "\n"
		dir := t.TempDir()
		out, _ := shell(t, dir, early+strings.Join(own.commands, "\n"))
		equal(t, name, out, c.want)
		out, _ = shell(t, dir, "touch config_scripts_user\n"+early)
		equal(t, name+", a later boot", out, "")
	}
}

func TestAFailingCommandFailsTheScriptWhereverItStands(t *testing.T) {
	run := func(commands []string, extra ...string) (string, error) {
		config := configOf(t, testGuest(func(vm *model.VM) { vm.CloudInit.RunCmd, vm.CloudInit.Extra = commands, extra }))
		out, err := shell(t, t.TempDir(), strings.Join(config.RunCmd, "\n")+"\n") // as cloud-init joins them
		return regexp.MustCompile(`pvefleet: step \d\n`).ReplaceAllString(out, ""), err
	}
	for _, failing := range []string{"false", "false && true", "! true", "false\ntrue", "false # note", "set +e; false"} {
		for at := range 3 {
			out, err := run(slices.Insert([]string{"echo a", "echo b"}, at, failing))
			if err == nil || out != "a\nb\n"[:2*at] {
				t.Errorf("%q at %d: %q, %v", failing, at, out, err)
			}
		}
	}
	if _, err := run(nil, "runcmd: [false && true, echo b]"); err == nil {
		t.Error("a failing command from extra passed")
	}
	out, err := run([]string{"x=1", "false || true", "# a comment", "cat <<END\n$x\nEND\n", "true &"})
	if err != nil || out != "1\n" {
		t.Errorf("good commands: %q, %v", out, err)
	}
}

func TestTextThatLooksLikeMailIsNotReadAsMail(t *testing.T) {
	guest := testGuest(func(vm *model.VM) { vm.CloudInit.RunCmd = []string{"echo 'MIME-Version: 1.0 é'"} })
	equal(t, "a message", looksLikeMIME(rendered(t, guest)[userDataFile]), false)
	equal(t, "command", configOf(t, guest).RunCmd[1], guest.VM.CloudInit.RunCmd[0])
}

func TestPreviewMasks(t *testing.T) {
	for _, mode := range []model.CloudInitMode{model.ModeBuiltin, model.ModeCustom} {
		guest := testGuest(func(vm *model.VM) {
			own := "#cloud-config\nchpasswd:\n  users:\n    - password: hunter3\n"
			vm.CloudInit.Mode, vm.CloudInit.Password, vm.CloudInit.UserData, vm.CloudInit.Extra = mode, "hunter2", own,
				[]string{own}
			vm.Secrets = map[string]model.SecretSource{"TOKEN": {Env: "TOKEN"}}
		})
		guest.Secrets = map[string]string{"TOKEN": "hunter4"}
		files, err := Preview(guest)
		equal(t, "error", err, nil)
		all := byName(files)[userDataFile] + byName(files)[vendorDataFile]
		contains(t, all, "TOKEN=", masked)
		if strings.Contains(all, "hunter") || strings.Contains(all, "$6$") {
			t.Errorf("%s shows a secret:\n%s", mode, all)
		}
		equal(t, "the caller's secrets", guest.Secrets["TOKEN"], "hunter4")
	}
}

func TestAnEnabledUnitIsNotEnabledAgain(t *testing.T) {
	for isEnabled, want := range map[string]string{"0": "", "1": "enable ufw\n"} {
		systemctl := `systemctl() { if [ "$1" = is-enabled ]; then return ` + isEnabled + `; fi; echo "$@"; }` + "\n"
		out, err := shell(t, t.TempDir(), systemctl+enable("ufw"))
		equal(t, "error", err, nil)
		equal(t, "calls", out, want)
	}
}

func TestAnImageThatHasTheAgentReadsNoPackageLists(t *testing.T) {
	for _, c := range []struct {
		profile  string
		packages []string
		want     []string
		install  string
	}{
		{profile: "rocky", install: "dnf install -y"},
		{profile: "arch", install: "pacman -Sy --noconfirm"},
		{profile: "rocky", packages: []string{"jq"}, want: []string{"jq", guestAgent}},
		{profile: "debian", want: []string{guestAgent}},
	} {
		guest := testGuest(func(vm *model.VM) {
			vm.CloudInit.Profile, vm.CloudInit.Packages, vm.CloudInit.InstallAgent = c.profile, c.packages, true
		})
		config := configOf(t, guest)
		equal(t, c.profile+": packages", config.Packages, c.want)
		if c.install != "" {
			contains(t, rendered(t, guest)[userDataFile], "package_update: false")
			equal(t, "fallback", config.RunCmd[1], "command -v qemu-ga >/dev/null || "+c.install+" qemu-guest-agent || :")
		}
	}
}
