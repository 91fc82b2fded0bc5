package ansible

import (
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pvefleet/model/testenv"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func guest(name, host string, vmid int, tags ...string) inventory.VM {
	return inventory.VM{
		Name: name, Fleet: "k3s-dev", Host: host, Node: host, VMID: vmid, Tags: tags, Status: "running", User: "ops",
		Instance: name + host,
		IPv4:     []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 2, byte(vmid)})},
	}
}

func sample(t *testing.T) Inventory {
	template, silent := guest("base", "pve1", 104), guest("silent", "pve1", 105)
	template.Template, silent.IPv4 = true, nil
	return must(NewInventory([]inventory.VM{
		guest("cp", "pve1", 100, "a-b", "a.b"), guest("web", "pve1", 101), guest("web", "pve2", 102),
		guest("localhost", "pve2", 103), template, silent,
	}, t.TempDir()))
}

func TestGroupsAndNames(t *testing.T) {
	all := []string{"cp", "web_pve1_101", "web_pve2_102", "localhost_pve2_103"}
	want := map[string][]string{
		"pvefleet": all, "fleet_k3s_dev": all, "host_pve1": all[:2], "host_pve2": all[2:], "tag_a_b": all[:1],
	}
	inv := sample(t)
	if !reflect.DeepEqual(inv.Groups, want) || len(inv.Unreachable) != 1 || inv.Unreachable[0].Name != "silent" {
		t.Errorf("got %+v", inv)
	}
}

func TestNothingFromAHostIsATemplate(t *testing.T) {
	const text = "{{ 6*7 }}{% x %}"
	vm := guest(text, text, 100, text)
	vm.Fleet, vm.User, vm.Status = text, text, text
	inv := must(NewInventory([]inventory.VM{vm}, t.TempDir()))
	for _, printed := range [][]byte{must(json.Marshal(inv)), must(inv.file())} {
		if strings.Contains(string(printed), "{{") || strings.Contains(string(printed), "{%") || len(inv.Hosts) != 1 {
			t.Errorf("got %s", printed)
		}
	}
}

func TestAnsibleReadsBothShapes(t *testing.T) {
	testenv.RequireProgram(t, "ansible-inventory")
	inv := sample(t)
	for name, content := range map[string]string{
		"script":      "#!/bin/sh\ncat <<'END'\n" + string(must(json.Marshal(inv))) + "\nEND\n",
		"static.json": string(must(inv.file())),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
			if name == "script" {
				must(0, os.Chmod(filepath.Join(dir, name), 0o700))
			}
			command := exec.Command("ansible-inventory", "--inventory", filepath.Join(dir, name), "--list")
			command.Env = append(os.Environ(), "HOME="+dir, "LC_ALL=C.UTF-8")
			printed, err := command.CombinedOutput() // a warning would spoil the JSON
			var groups map[string]struct {
				Hosts    []string
				HostVars map[string]HostVars
			}
			if err = errors.Join(err, json.Unmarshal(printed, &groups)); err != nil {
				t.Fatalf("%v\n%s", err, printed)
			}
			if !reflect.DeepEqual(groups["_meta"].HostVars, inv.Hosts) {
				t.Errorf("Ansible has %+v", groups["_meta"].HostVars)
			}
			for group := range inv.Groups {
				if !slices.Equal(slices.Sorted(slices.Values(groups[group].Hosts)),
					slices.Sorted(slices.Values(inv.Groups[group]))) {
					t.Errorf("%s has %v", group, groups[group].Hosts)
				}
			}
		})
	}
}

// runFakePlaybook runs a script in place of ansible-playbook.
func runFakePlaybook(ctx context.Context, t *testing.T, script string, line func(string)) error {
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "ansible-playbook"), []byte("#!/bin/sh\n"+script), 0o700))
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return Runner(dir)(ctx, guest("web", "pve1", 100), []string{"/a b.yml", "/c.yml"}, line)
}

func TestRunnerPassesTheVMAndEveryLine(t *testing.T) {
	var lines []string
	err := runFakePlaybook(t.Context(), t, `echo "$2"; cat "$2"; printf '\n\n%s|' "$4" "$5" >&2`, func(line string) {
		lines = append(lines, line)
	})
	if err != nil || len(lines) != 4 || lines[2]+lines[3] != "/a b.yml|/c.yml|" {
		t.Fatalf("got %q, %v", lines, err)
	}
	for _, want := range []string{
		`"fleet_k3s_dev":{"hosts":{"web":`, `"ansible_host":"192.0.2.100"`, "HostKeyAlias=pvefleet-",
	} {
		if !strings.Contains(lines[1], want) {
			t.Errorf("no %s in %s", want, lines[1])
		}
	}
	if _, err := os.Stat(lines[0]); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the inventory is still there: %v", err)
	}
}

func TestRunnerFailures(t *testing.T) {
	failure, _ := errors.AsType[*proxmox.Error](runFakePlaybook(t.Context(), t, "seq 9; exit 2", func(string) {}))
	if failure == nil || !strings.Contains(failure.Message, "exit status 2") || strings.Join(failure.Log, "") != "456789" {
		t.Errorf("got %+v", failure)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := runFakePlaybook(ctx, t, "echo started; sleep 600", func(string) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	t.Setenv("PATH", t.TempDir())
	err := Runner(t.TempDir())(t.Context(), guest("web", "pve1", 100), nil, nil)
	if !strings.Contains(proxmox.FixOf(err), "install ansible-core") {
		t.Errorf("got %v", err)
	}
}
