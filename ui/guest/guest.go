// Package guest holds what several screens do with a VM: [State] draws its state, [CopyAddresses] copies its address,
// and [SSH] logs in to it. Screens call the last two from their key bindings.
package guest

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/guestssh"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// sshFailed is the exit code with which ssh reports its own failure, rather than the remote command's.
const sshFailed = 255

// State draws a VM's state. While Proxmox holds a lock on the VM, the lock's name takes its place.
func State(t *kit.Theme, vm *inventory.VM) string {
	if vm.Lock != "" {
		return t.Label(wording.Label{Text: vm.Lock, Mark: wording.MarkWarning})
	}
	return t.Label(wording.VMState(vm))
}

const noAddress = "No address is known: the guest agent has not given one. Try again in a moment"

// withAddresses asks the agents of those VMs that have no address, and goes on with the ones that then have one.
func withAddresses(env *nav.Env, vms []inventory.VM, then func([]inventory.VM) tea.Cmd) tea.Cmd {
	unknown := func(vm inventory.VM) bool { return wording.Address(&vm) == "" }
	if !slices.ContainsFunc(vms, unknown) {
		return then(vms)
	}
	engine, screen := env.Engine, env.Top()
	ask := func(ctx context.Context) ([]inventory.VM, error) {
		for i, vm := range vms {
			if vm.Ours || !unknown(vm) {
				continue
			}
			// A list does not read the configs of other people's VMs.
			if details, err := engine.Details(ctx, vm); err == nil {
				vms[i] = details.VM
			}
		}
		return slices.DeleteFunc(engine.AskAgents(ctx, vms), unknown), nil
	}
	return nav.Async(env, ask, func(vms []inventory.VM, _ error) tea.Cmd {
		switch {
		case env.Top() != screen:
			return nil
		case len(vms) == 0:
			return env.Warn(noAddress)
		default:
			return then(vms)
		}
	})
}

// CopyAddresses puts one address of each VM on the clipboard, a line each.
func CopyAddresses(env *nav.Env, vms []inventory.VM) tea.Cmd {
	return withAddresses(env, vms, func(vms []inventory.VM) tea.Cmd {
		lines := make([]string, len(vms))
		for i := range vms {
			lines[i] = wording.Address(&vms[i])
		}
		return env.Copy(strings.Join(lines, "\n"))
	})
}

// SSH hands the terminal to ssh, and takes it back when that ends.
func SSH(env *nav.Env, vm inventory.VM) tea.Cmd {
	return withAddresses(env, []inventory.VM{vm}, func(vms []inventory.VM) tea.Cmd {
		vm := vms[0]
		stateDir := env.StateDir
		if env.Demo {
			return env.Warn("Demo VMs are not real. This would run: " + vm.SSHLine())
		}
		prepare := func(context.Context) (*exec.Cmd, error) { return guestssh.Command(vm, stateDir) }
		return nav.Async(env, prepare, func(command *exec.Cmd, err error) tea.Cmd {
			if err != nil {
				return env.Explain("ssh cannot be started", err)
			}
			return tea.ExecProcess(command, func(err error) tea.Msg {
				return nav.Then(func() tea.Cmd { return afterSSH(env, vm, err) })
			})
		})
	})
}

func afterSSH(env *nav.Env, vm inventory.VM, err error) tea.Cmd {
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case exited && exit.ExitCode() == sshFailed:
		return env.Warn(vm.SSHLine() + " failed. A new VM may still be booting: try again")
	case err != nil && !exited:
		return env.Explain("ssh cannot be started", err)
	default:
		return nil
	}
}
