package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pvefleet/ui/serial"
)

func (a *app) consoleCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "console NAME",
		Short: "Open a VM's serial console in this terminal",
		Long: "Open a VM's serial console in this terminal. It works without a network in the guest. Ctrl-] leaves.\n" +
			"To log in there, the guest's user needs a password.",
		Args:              argumentCount(1, 1),
		Annotations:       refusesJSON(),
		ValidArgsFunction: a.completeArguments(a.vmNames),
		RunE: a.online(func(ctx context.Context, args []string) error {
			if !a.ask.Possible() {
				return usageErrorf("a console needs a terminal; to run a command in a VM, use `pvefleet ssh`")
			}
			vm, err := a.findVM(ctx, args[0])
			if err != nil {
				return err
			}
			port, err := a.engine.OpenConsole(ctx, vm)
			if err != nil {
				return err
			}
			return serial.NewSession(ctx, vm.Name, port).Run()
		}),
	}
}
