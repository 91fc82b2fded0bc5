package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pvefleet/proxmox/provision/plan"
)

func (a *app) renameCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rename OLD NEW",
		Short: "Rename a VM, which keeps its disks, addresses and id",
		Long: "Rename a VM, which keeps its disks, addresses and id. OLD is NAME, HOST/NAME or HOST/VMID.\n" +
			"In a fleet file, renamed_from does the same.",
		Args:              argumentCount(2, 2),
		ValidArgsFunction: a.completeArguments(a.vmNames),
		RunE: a.online(func(ctx context.Context, args []string) error {
			if err := checkVMNames(args[0]); err != nil {
				return err
			}
			return a.change(ctx, func() (*plan.Plan, error) { return a.engine.PlanRename(ctx, args[0], args[1]) })
		}),
	}
}
