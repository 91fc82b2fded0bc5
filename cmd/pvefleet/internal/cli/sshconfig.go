package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pvefleet/model/config"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/guestssh"
)

func (a *app) sshConfigCommand() *cobra.Command {
	var selection inventory.Selection
	command := &cobra.Command{
		Use:   "ssh-config [NAME...]",
		Short: "Print Host blocks for ssh, rsync and editors",
		Long: "Print Host blocks for ssh, rsync and editors, by default for all our VMs.\n" +
			"Write them again after a VM was made, rebuilt or given another address.",
		Example: "  pvefleet ssh-config > ~/.ssh/pvefleet    # and first in ~/.ssh/config: Include pvefleet\n" +
			"  rsync -a site/ web:site/",
		Args:              argumentCount(0, -1),
		ValidArgsFunction: a.completeEach(a.vmNames),
		RunE: a.online(func(ctx context.Context, args []string) error {
			selection.Names = args
			return a.printSSHConfig(ctx, selection)
		}),
	}
	a.scopeFlags(command, &selection)
	return command
}

func (a *app) printSSHConfig(ctx context.Context, selection inventory.Selection) error {
	vms, hostErr, err := a.findGuests(ctx, selection)
	if err != nil {
		return err
	}
	stateDir, err := config.StateDir()
	if err != nil {
		return err
	}
	text, leftOut, err := guestssh.Config(vms, stateDir)
	if err != nil {
		return err
	}
	a.report.Warn(leftOut...)
	a.report.SSHConfig(vms, text)
	return hostErr
}
