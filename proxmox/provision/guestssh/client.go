package guestssh

import (
	"net/netip"
	"os/exec"
	"slices"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

// Client builds the ssh and scp commands that run something on a guest, or copy files.
type Client struct {
	StateDir string
	Options  []string // the user's own KEY=VALUE options of ssh, which win over ours
	// Batch is for commands that nobody watches: they ask nothing, and give up on a guest that does not answer.
	Batch     bool
	Recursive bool // copy folders too
}

// Exec runs a command on the VM. One word is a line for the guest's shell. Several are a program and its arguments,
// each of which reaches it unchanged.
func (c Client) Exec(vm inventory.VM, words []string) (*exec.Cmd, error) {
	line := words[0]
	if len(words) > 1 {
		line = strings.Join(sliceutil.Map(words, textutil.ShellWord), " ")
	}
	return c.command("ssh", vm, nil, func(address netip.Addr) []string { return []string{address.String(), line} })
}

// Upload copies local files to a path on the VM.
func (c Client) Upload(vm inventory.VM, sources []string, target string) (*exec.Cmd, error) {
	return c.scp(vm, func(address netip.Addr) []string {
		return append(sliceutil.Map(sources, localPath), remotePath(address, target))
	})
}

// Download copies files of the VM to a local path.
func (c Client) Download(vm inventory.VM, sources []string, target string) (*exec.Cmd, error) {
	return c.scp(vm, func(address netip.Addr) []string {
		remote := sliceutil.Map(sources, func(source string) string { return remotePath(address, source) })
		return append(remote, localPath(target))
	})
}

func (c Client) scp(vm inventory.VM, operands func(netip.Addr) []string) (*exec.Cmd, error) {
	var flags []string
	if c.Recursive {
		flags = []string{"-r"}
	}
	return c.command("scp", vm, flags, operands)
}

// command puts the operands after --, so that none of them is read as an option.
func (c Client) command(
	program string, vm inventory.VM, flags []string, operands func(netip.Addr) []string,
) (*exec.Cmd, error) {
	address, err := reachableAddress(vm)
	if err != nil {
		return nil, err
	}
	ours, err := Options(vm, c.StateDir)
	if err != nil {
		return nil, err
	}
	for _, option := range c.Options {
		flags = append(flags, "-o", option)
	}
	if c.Batch {
		ours = append(ours, "-o", "BatchMode=yes", "-o", "ConnectTimeout=15")
	}
	if user := User(vm); user != "" {
		ours = append(ours, "-o", "User="+user)
	}
	command := exec.Command(program, slices.Concat(flags, ours, []string{"--"}, operands(address))...)
	return command, command.Err
}

func reachableAddress(vm inventory.VM) (netip.Addr, error) {
	address, known := vm.Address()
	switch {
	case !vm.Running():
		return address, proxmox.Decline("start it with: pvefleet start "+vm.FullName(), "%s is not running", vm.Name)
	case !known:
		return address, unknownAddress(vm)
	}
	return address.WithZone(""), nil
}

func unknownAddress(vm inventory.VM) error {
	return proxmox.Decline("wait if it is still booting; it needs a guest agent or a static address",
		"the address of %s is unknown", vm.Name)
}

func remotePath(address netip.Addr, path string) string {
	if address.Is6() {
		return "[" + address.String() + "]:" + path
	}
	return address.String() + ":" + path
}

// localPath keeps scp from reading a colon in a file's name as the end of a host's.
func localPath(path string) string {
	if strings.Contains(path, ":") && !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "./") {
		return "./" + path
	}
	return path
}
