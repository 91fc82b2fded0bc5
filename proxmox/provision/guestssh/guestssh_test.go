package guestssh

import (
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pvefleet/model/testenv"
	"pvefleet/proxmox/inventory"
)

// settings are what the real ssh makes of our command. With -G it prints them, and connects to nothing.
func settings(t *testing.T, vm inventory.VM, stateDir string) map[string]string {
	t.Helper()
	testenv.RequireProgram(t, "ssh")
	vm.IPv4 = []netip.Addr{netip.MustParseAddr("192.0.2.7")}
	command, err := Command(vm, stateDir)
	if err != nil {
		t.Fatal(err)
	}
	printed, err := exec.Command("ssh", append([]string{"-G", "-F", "/dev/null"}, command.Args[1:]...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	found := map[string]string{}
	for line := range strings.Lines(string(printed)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		found[key] = value
	}
	return found
}

func TestHostKeysBelongToTheInstance(t *testing.T) {
	dir := filepath.Join(t.TempDir(), `my "100%" state`)
	old := settings(t, inventory.VM{Instance: "one", User: "ops"}, dir)
	for key, want := range map[string]string{
		"hostname": "192.0.2.7", "user": "ops", "stricthostkeychecking": "accept-new",
		"userknownhostsfile": filepath.Join(dir, "known_hosts"),
	} {
		if old[key] != want {
			t.Errorf("%s is %q, not %q", key, old[key], want)
		}
	}
	same := settings(t, inventory.VM{Instance: "one", Name: "renamed"}, dir)
	other := settings(t, inventory.VM{Instance: "two"}, dir)
	if alias := old["hostkeyalias"]; alias == "" || same["hostkeyalias"] != alias || other["hostkeyalias"] == alias {
		t.Errorf("the aliases are %q, %q and %q", alias, same["hostkeyalias"], other["hostkeyalias"])
	}
	foreign := settings(t, inventory.VM{}, dir)
	if foreign["hostkeyalias"] != "" || foreign["stricthostkeychecking"] != "ask" {
		t.Errorf("a VM that is not ours gets %v", foreign)
	}
}

func TestOnlyAnAccountNameIsAUser(t *testing.T) {
	for user, want := range map[string]string{
		"ops": "ops", "cloud-user": "cloud-user", "a.b@corp.example": "a.b@corp.example",
		"-v": "", "a b": "", "%h": "", "${HOME}": "", "{{ x }}": "", "a;b": "",
	} {
		if got := User(inventory.VM{User: user}); got != want {
			t.Errorf("%q gives %q", user, got)
		}
	}
}

func TestAnAddressIsNeeded(t *testing.T) {
	_, err := Command(inventory.VM{Name: "web"}, t.TempDir())
	if err == nil || !strings.Contains(err.Error(), "address of web") {
		t.Errorf("got %v", err)
	}
}
