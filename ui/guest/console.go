package guest

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
	"pvefleet/ui/serial"
)

// ConsoleKey opens the console of a VM, which may be nil.
func ConsoleKey(env *nav.Env, vm *inventory.VM) kit.Binding {
	return kit.Bind("t", "console", "Open its serial console", func() tea.Cmd { return openConsole(env, *vm) }).
		Unless(vm == nil || !vm.Running(), "There is no running VM here")
}

// openConsole hands the terminal to the VM's serial console, and takes it back when the user leaves.
func openConsole(env *nav.Env, vm inventory.VM) tea.Cmd {
	engine, screen := env.Engine, env.Top()
	open := func(ctx context.Context) (*proxmox.Console, error) { return engine.OpenConsole(ctx, vm) }
	return nav.Async(env, open, func(port *proxmox.Console, err error) tea.Cmd {
		switch {
		case err != nil:
			return env.Explain("The console cannot be opened", err)
		case env.Top() != screen:
			_ = port.Close()
			return nil
		}
		return tea.Exec(serial.NewSession(env.Context, vm.Name, port), func(err error) tea.Msg {
			return nav.Then(func() tea.Cmd {
				if err != nil {
					return env.Explain("The console has ended", err)
				}
				return nil
			})
		})
	})
}
