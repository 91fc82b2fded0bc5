// Package guest holds what several screens do with a VM: [State] draws its state, [CopyAddresses] copies its address,
// and [SSH] logs in to it. Screens call the last two from their key bindings.
package guest

import (
	"context"
	"os/exec"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/guestssh"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// State draws a VM's state.
func State(t *kit.Theme, vm *inventory.VM) string {
	return t.Label(StateLabel(vm)) + t.Warning.Paint(PendingMark(vm))
}

// StateLabel names a VM's state. While Proxmox holds a lock on the VM, the lock's name takes its place.
func StateLabel(vm *inventory.VM) wording.Label {
	switch {
	case vm.Lock != "":
		return wording.Label{Text: vm.Lock, Mark: wording.MarkWarning}
	case vm.Status == "":
		return wording.Label{Text: "gone", Mark: wording.MarkRemoved}
	case vm.Running() && vm.Boot == inventory.Booting:
		return wording.Label{Text: string(vm.Boot), Mark: wording.MarkChanged}
	default:
		return wording.VMState(vm)
	}
}

// PendingMark follows the state of a VM whose changes wait for a reboot.
func PendingMark(vm *inventory.VM) string {
	if len(vm.AwaitsReboot) == 0 {
		return ""
	}
	return " " + kit.SymbolPending
}

const noAddress = "No address is known: the guest agent has not given one. Try again in a moment"

// withAddresses reads the VMs again, because they may have been replaced since they were listed, and goes on with the
// ones that have an address. The address of a first boot will do only to log in, where the host key is checked.
func withAddresses(env *nav.Env, vms []inventory.VM, toLogIn bool, then func([]inventory.VM) tea.Cmd) tea.Cmd {
	engine, screen := env.Engine, env.Top()
	read := func(ctx context.Context) ([]inventory.VM, error) { return engine.Reread(ctx, vms), nil }
	return nav.Async(env, read, func(current []inventory.VM, _ error) tea.Cmd {
		var reachable []inventory.VM
		for i, vm := range current {
			if wording.Address(&vm) == "" && vm.Instance == vms[i].Instance {
				vm.IPv4, vm.IPv6 = vms[i].IPv4, vms[i].IPv6 // Its agent is silent just now, or it has none.
			}
			if toLogIn {
				vm.FallBackOnBootAddress()
			}
			if wording.Address(&vm) != "" && vm.Status != "" {
				reachable = append(reachable, vm)
			}
		}
		switch {
		case env.Top() != screen:
			return nil
		case len(current) == 1 && current[0].Status == "":
			return env.Warn(current[0].Name + " is gone")
		case len(reachable) == 0:
			return env.Warn(noAddress)
		default:
			return then(reachable)
		}
	})
}

// CopyAddresses puts one address of each VM on the clipboard, a line each.
func CopyAddresses(env *nav.Env, vms []inventory.VM) tea.Cmd {
	return withAddresses(env, vms, false, func(vms []inventory.VM) tea.Cmd {
		lines := make([]string, len(vms))
		for i := range vms {
			lines[i] = wording.Address(&vms[i])
		}
		return env.Copy(strings.Join(lines, "\n"))
	})
}

// SSH hands the terminal to ssh, and takes it back when that ends.
func SSH(env *nav.Env, vm inventory.VM) tea.Cmd {
	return withAddresses(env, []inventory.VM{vm}, true, func(vms []inventory.VM) tea.Cmd {
		vm := vms[0]
		stateDir := env.StateDir
		if env.Demo {
			return env.Warn("Demo VMs are not real. This would run: " + vm.SSHLine(env.ConfigFlag))
		}
		prepare := func(context.Context) (*exec.Cmd, error) { return guestssh.Command(vm, stateDir) }
		return nav.Async(env, prepare, func(command *exec.Cmd, err error) tea.Cmd {
			if err != nil {
				return env.Explain("ssh cannot be started", err)
			}
			session := &sshSession{command: command, vm: vm}
			return tea.Exec(session, func(err error) tea.Msg {
				return nav.Then(func() tea.Cmd { return session.explain(env, err) })
			})
		})
	})
}
