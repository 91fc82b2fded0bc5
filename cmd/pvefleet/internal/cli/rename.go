package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/writeback"
)

func (a *app) renameCommand() *cobra.Command {
	writer := &editWriter{app: a}
	command := &cobra.Command{
		Use:   "rename OLD NEW",
		Short: "Rename a VM, which keeps its disks, addresses and id",
		Long: "Rename a VM, which keeps its disks, addresses and id. OLD is NAME, HOST/NAME or HOST/VMID.\n" +
			"For a VM of a fleet, it offers to write the name into the fleet's file. There, renamed_from does the same.",
		Args:              argumentCount(2, 2),
		ValidArgsFunction: a.completeArguments(a.vmNames),
		RunE: a.online(func(ctx context.Context, args []string) error {
			if err := checkVMNames(args[0]); err != nil {
				return err
			}
			if err := writer.checkFlags(); err != nil {
				return err
			}
			err := a.change(ctx, func() (*plan.Plan, error) {
				p, err := a.engine.PlanRename(ctx, args[0], args[1])
				if err != nil {
					return nil, err
				}
				return p, writer.prepare(writeback.Renames(p), p)
			})
			if err != nil {
				return err
			}
			return writer.finish(ctx)
		}),
	}
	writer.addFlags(command)
	return command
}
