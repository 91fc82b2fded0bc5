// Package guestssh builds ssh commands for guests. Host keys are kept for each VM instance rather than each
// address, so a new VM at an old address raises no alarm, while a changed key on the same VM does.
// A key that was seen at the VM's first boot is checked from the first login on.
//
// Use [Command] to log in, and [Options] to pass the same settings to another program that runs ssh.
package guestssh

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"pvefleet/proxmox/inventory"
)

// Command is ssh to the VM. extra follows the address: more options, then a command for the guest.
func Command(vm inventory.VM, stateDir string, extra ...string) (*exec.Cmd, error) {
	address, known := vm.Address()
	if !known {
		return nil, unknownAddress(vm)
	}
	arguments, err := Options(vm, stateDir)
	if err != nil {
		return nil, err
	}
	if user := User(vm); user != "" {
		arguments = append(arguments, "-l", user)
	}
	command := exec.Command("ssh", slices.Concat(arguments, []string{address.WithZone("").String()}, extra)...)
	return command, command.Err
}

// Options make ssh keep the VM's host key under stateDir. A VM that is not ours gets none, so that the user's
// own settings apply.
func Options(vm inventory.VM, stateDir string) ([]string, error) {
	if vm.Instance == "" {
		return nil, nil
	}
	dir, err := filepath.Abs(stateDir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// The instance is read from the host, so only its hash reaches ssh.
	instance := sha256.Sum256([]byte(vm.Instance + vm.HostKeyEra))
	alias := fmt.Sprintf("pvefleet-%x", instance[:10])
	options := []string{
		"-o", "HostKeyAlias=" + alias,
		"-o", "UserKnownHostsFile=" + quote(strings.ReplaceAll(filepath.Join(dir, "known_hosts"), "%", "%%")),
		"-o", "CheckHostIP=no",
	}
	if vm.HostKey == "" {
		return append(options, "-o", "StrictHostKeyChecking=accept-new"), nil
	}
	// The key has a file of its own, which leaves known_hosts to the user, for a key that they have changed since.
	path := filepath.Join(dir, "host_keys", alias)
	if err := keep(path, alias+" "+vm.HostKey+"\n"); err != nil {
		return nil, err
	}
	return append(options, "-o", "StrictHostKeyChecking=yes", "-o", "GlobalKnownHostsFile="+quote(path)), nil
}

func quote(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + `"`
}

// keep writes a file only if it differs, since another ssh may be reading it.
func keep(path, content string) error {
	if old, _ := os.ReadFile(path); string(old) == content {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

// User is the VM's login, or empty if what the host holds is more than an account name.
func User(vm inventory.VM) string {
	unusual := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-@", r)
	}
	if strings.HasPrefix(vm.User, "-") || strings.ContainsFunc(vm.User, unusual) {
		return ""
	}
	return vm.User
}
