package cloudinit

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"pvefleet/model"
)

const testKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFs3cL0fN7GmY1u0kq9oXbq0m2m1bJt8W0pJmKcq0v1A ops: #1 'laptop'"

// tester is the part of testing.T that a property test has too.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func testGuest(change func(vm *model.VM)) Guest {
	vm := &model.VM{Fleet: "k3s", Host: "pve1", Node: "node-a", Identity: model.Identity{N: 2, Each: "prod"}}
	vm.Name = "web-2"
	vm.Agent.Enabled = true
	vm.Network = model.Network{Enabled: true, MAC: "52:54:00:12:34:56", IPv4: model.Addressing{Mode: model.AddressDHCP}}
	vm.CloudInit = model.CloudInit{Mode: model.ModeBuiltin, Profile: "debian", User: "ops", SSHKeys: []string{testKey}}
	if change != nil {
		change(vm)
	}
	return Guest{VM: vm, InstanceID: "pvefleet-0123"}
}

func static(prefix string) model.Addressing {
	return model.Addressing{Mode: model.AddressStatic, Prefix: netip.MustParsePrefix(prefix)}
}

func byName(files []File) map[string]string {
	named := map[string]string{}
	for _, file := range files {
		named[file.Name] = string(file.Content)
	}
	return named
}

func rendered(t tester, guest Guest) map[string]string {
	t.Helper()
	if problems := Check(guest.VM); len(problems) > 0 {
		t.Fatalf("Check: %v", problems)
	}
	files, err := Render(guest)
	if err != nil {
		t.Fatalf("Render: %v", err)
	}
	return byName(files)
}

type guestUser struct {
	Name, Shell, Sudo, Gecos string
	Group                    string `yaml:"primary_group"`
	Groups                   []string
	Hash                     string   `yaml:"hashed_passwd"`
	Locked                   bool     `yaml:"lock_passwd"`
	Keys                     []string `yaml:"ssh_authorized_keys"`
}

type writtenFile struct {
	Path, Owner, Permissions, Encoding, Content string
	Defer                                       bool
}

type cloudConfig struct {
	Hostname, FQDN, Timezone string
	Users                    []guestUser
	DisableRoot              bool `yaml:"disable_root"`
	PasswordLogin            bool `yaml:"ssh_pwauth"`
	Upgrade                  bool `yaml:"package_upgrade"`
	Packages, RunCmd         []string
	Files                    []writtenFile `yaml:"write_files"`
}

func decode[T any](t tester, document string) T {
	t.Helper()
	var value T
	if err := yaml.Unmarshal([]byte(document), &value); err != nil {
		t.Fatalf("%v in\n%s", err, document)
	}
	return value
}

// configOf leaves out sshd's drop-in, which has a test of its own.
func configOf(t tester, guest Guest) cloudConfig {
	t.Helper()
	config := decode[cloudConfig](t, rendered(t, guest)[userDataFile])
	config.Files = slices.DeleteFunc(config.Files, func(file writtenFile) bool { return file.Path == sshdDropIn })
	return config
}

func equal[T any](t tester, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func contains(t tester, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

// shell runs a script in dir.
func shell(t tester, dir, script string) (string, error) {
	t.Helper()
	path := filepath.Join(dir, "script")
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		t.Fatalf("%v", err)
	}
	command := exec.Command("/bin/sh", path)
	command.Dir = dir
	out, err := command.CombinedOutput()
	return string(out), err
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
