package cli

import (
	"context"
	"os/exec"

	"github.com/spf13/cobra"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/guestssh"
)

func (a *app) execCommand() *cobra.Command {
	var f remoteFlags
	var words []string
	command := &cobra.Command{
		Use:   "exec NAME... | --fleet FLEET -- COMMAND...",
		Short: "Run a command on VMs, over ssh",
		Long: "Run a command on VMs, over ssh. One word after -- is a line for the guest's shell.\n" +
			"Several are a program and its arguments, which reach it unchanged.\n" +
			"With several names, a glob or a fleet, each line of output starts with its VM's name.",
		Example: "  pvefleet exec 'web-*' -- uptime\n" +
			"  pvefleet exec --fleet k3s -- 'df -h / | tail -1'\n" +
			"  pvefleet exec db -- pg_dump shop > shop.sql",
		Args: func(command *cobra.Command, args []string) error {
			dash := command.ArgsLenAtDash()
			if dash < 0 || dash == len(args) || isBlank(args[dash]) {
				return usageErrorf("COMMAND is missing; write it after --, as in: pvefleet exec web -- uptime")
			}
			if dash == 0 && f.selection.Fleet == "" {
				return usageErrorf("name the VMs, or a fleet")
			}
			f.selection.Names = args[:dash]
			words = args[dash:]
			return checkVMNames(f.selection.Names...)
		},
		ValidArgsFunction: a.completeEach(a.vmNames),
		RunE: a.online(func(ctx context.Context, _ []string) error {
			return a.runRemote(ctx, f, func(client guestssh.Client, vm inventory.VM) (*exec.Cmd, error) {
				return client.Exec(vm, words)
			})
		}),
	}
	a.scopeFlags(command, &f.selection)
	command.Flags().StringVar(&f.user, "user", "", "log in as `USER` (default: each VM's own)")
	f.add(command)
	return annotate(command, passesArguments)
}
