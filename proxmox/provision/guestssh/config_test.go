package guestssh

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pvefleet/model/testenv"
	"pvefleet/proxmox/inventory"
)

func vmAt(host, name string, id byte) inventory.VM {
	return inventory.VM{
		Host: host, Name: name, VMID: int(id), Instance: host + name, User: "ops",
		IPv4: []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 2, id})},
	}
}

func TestEachNameInTheConfigMeansOneVM(t *testing.T) {
	text, leftOut, err := Config([]inventory.VM{
		vmAt("a", "db", 100), vmAt("a", "web", 101), vmAt("b", "web", 102), vmAt("b", "twin", 103), vmAt("b", "twin", 104),
		vmAt("a", "*", 105), vmAt("a", "two\nlines", 106), {Host: "a", Name: "off"},
	}, t.TempDir())
	hosts := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return !strings.HasPrefix(line, "Host ") })
	want := []string{
		"Host db db.a", "Host web.a web.101.a", "Host web.b web.102.b", "Host twin.103.b", "Host twin.104.b",
	}
	if err != nil || !slices.Equal(hosts, want) || len(leftOut) != 3 {
		t.Errorf("got %q, without %q: %v", hosts, leftOut, err)
	}
}

func TestTheConfigGivesSSHTheSettingsOfALogin(t *testing.T) {
	testenv.RequireProgram(t, "ssh")
	stateDir := filepath.Join(t.TempDir(), `my "100%" state`)
	vm := vmAt("pve1", "web", 7)
	vm.HostKey = "ssh-ed25519 AAAA"
	text, _, err := Config([]inventory.VM{vm}, stateDir)
	path := filepath.Join(t.TempDir(), "config")
	if err != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
		t.Fatal("the config was not written:", err)
	}
	printed, err := exec.Command("ssh", "-G", "-F", path, "web").Output()
	if err != nil {
		t.Fatal(err)
	}
	login := settings(t, vm, stateDir)
	for _, key := range []string{
		"hostname", "user", "hostkeyalias", "userknownhostsfile", "globalknownhostsfile", "stricthostkeychecking",
	} {
		if !strings.Contains(string(printed), "\n"+key+" "+login[key]+"\n") {
			t.Errorf("%s is not %q in:\n%s", key, login[key], printed)
		}
	}
}
