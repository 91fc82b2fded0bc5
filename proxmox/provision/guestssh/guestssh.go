// Package guestssh builds ssh commands for guests. Host keys are kept for each VM instance rather than each
// address, so a new VM at an old address raises no alarm, while a changed key on the same VM does.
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
	instance := sha256.Sum256([]byte(vm.Instance))
	file := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(filepath.Join(dir, "known_hosts"))
	return []string{
		"-o", fmt.Sprintf("HostKeyAlias=pvefleet-%x", instance[:10]),
		"-o", `UserKnownHostsFile="` + file + `"`,
		"-o", "StrictHostKeyChecking=accept-new",
		"-o", "CheckHostIP=no",
	}, nil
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
