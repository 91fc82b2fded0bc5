package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pvefleet/proxmox/inventory"
)

func (a *app) listCommand() *cobra.Command {
	var selection inventory.Selection
	command := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List our VMs, or all",
		Args:    argumentCount(0, 0),
		RunE: a.online(func(ctx context.Context, _ []string) error {
			listing, err := a.listVMs(ctx, selection)
			if err != nil {
				return err
			}
			a.report.VMs(a.engine.AskAgents(ctx, listing.VMs))
			err = a.reportHosts(listing)
			if err == nil && len(listing.VMs) == 0 {
				advice := "`pvefleet create NAME` makes one"
				if !selection.All {
					advice += "; `pvefleet list --all` shows other people's too"
				}
				a.report.Err.Note("No VMs found. %s.", advice)
			}
			return err
		}),
	}
	a.scopeFlags(command, &selection)
	command.Flags().BoolVar(&selection.All, "all", false, "every VM, not only those that pvefleet made")
	taggedOnlyFlag(command, &selection)
	return command
}

func taggedOnlyFlag(command *cobra.Command, selection *inventory.Selection) {
	command.Flags().BoolVar(&selection.TaggedOnly, "tagged-only", false,
		"do not look for VMs that have lost the tag pvefleet; quicker among thousands of other VMs")
}

func (a *app) showDetails(ctx context.Context, name string, show func(inventory.Details)) error {
	vm, err := a.findVM(ctx, name)
	if err != nil {
		return err
	}
	details, err := a.engine.Details(ctx, vm)
	if err == nil {
		show(details)
	}
	return err
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "show NAME",
		Short:             "Show a VM's addresses, config, snapshots and recent tasks",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: a.completeArguments(a.vmNames),
		RunE: a.online(func(ctx context.Context, args []string) error {
			return a.showDetails(ctx, args[0], a.report.Details)
		}),
	}
}
