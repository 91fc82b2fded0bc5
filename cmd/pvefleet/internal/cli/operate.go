package cli

import (
	"context"
	"time"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"

	"github.com/spf13/cobra"
)

// vmsPlanner plans a change to some VMs.
type vmsPlanner func(context.Context, inventory.Selection) (*plan.Plan, error)

// vmsCommand makes a command that changes the VMs that are named, or a fleet.
func (a *app) vmsCommand(name, short string, makePlan vmsPlanner) *cobra.Command {
	return a.vmsCommandWith(name, short, &apply.Options{}, makePlan)
}

// vmsCommandWith takes the run's options by reference, because flags may change them.
func (a *app) vmsCommandWith(name, short string, options *apply.Options, makePlan vmsPlanner) *cobra.Command {
	var selection inventory.Selection
	command := &cobra.Command{
		Use:   name + " NAME... | --fleet FLEET",
		Short: short,
		Long:  short + ". A VM is NAME, HOST/NAME or HOST/VMID.\nA glob such as 'web-*' picks only VMs that pvefleet made.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 && selection.Fleet == "" {
				return usageErrorf("name the VMs, or a fleet")
			}
			return checkVMNames(args...)
		},
		ValidArgsFunction: a.completeEach(a.vmNames),
		RunE: a.online(func(ctx context.Context, args []string) error {
			selection, err := a.resolveHosts(selection)
			if err != nil {
				return err
			}
			selection.Names = args
			_, err = a.changeWith(ctx, *options, func() (*plan.Plan, error) {
				p, err := makePlan(ctx, selection)
				return p, a.withFleetHint(ctx, err, selection)
			})
			return err
		}),
	}
	a.scopeFlags(command, &selection)
	return command
}

func (a *app) destroyCommand() *cobra.Command {
	makePlan := func(ctx context.Context, selection inventory.Selection) (*plan.Plan, error) {
		return a.engine.PlanDestroy(ctx, selection)
	}
	return a.vmsCommand("destroy", "Delete VMs that pvefleet made, with their disks", makePlan)
}

// powerCommand takes the action as a function, because a flag may change it.
func (a *app) powerCommand(name, short string, action func() plan.Action) *cobra.Command {
	return a.vmsCommand(name, short, func(ctx context.Context, selection inventory.Selection) (*plan.Plan, error) {
		return a.engine.PlanAction(ctx, selection, plan.ActionRequest{Action: action()})
	})
}

func (a *app) startCommand() *cobra.Command {
	return a.powerCommand("start", "Start VMs", func() plan.Action { return plan.Start })
}

func (a *app) rebootCommand() *cobra.Command {
	return a.powerCommand("reboot", "Reboot VMs, which also applies their pending changes", func() plan.Action {
		return plan.Reboot
	})
}

func (a *app) waitCommand() *cobra.Command {
	return a.powerCommand("wait", "Follow the first boots that no run has seen end", func() plan.Action {
		return plan.Wait
	})
}

func (a *app) stopCommand() *cobra.Command {
	var force bool
	command := a.powerCommand("stop", "Shut VMs down, or cut their power", func() plan.Action {
		if force {
			return plan.Stop
		}
		return plan.Shutdown
	})
	command.Aliases = []string{"shutdown"}
	command.Flags().BoolVar(&force, "force", false, "cut the power instead of asking the guest")
	return command
}

func (a *app) changeVM(ctx context.Context, name string, operation plan.ActionRequest) error {
	if err := checkVMNames(name); err != nil {
		return err
	}
	return a.change(ctx, func() (*plan.Plan, error) {
		return a.engine.PlanAction(ctx, inventory.Selection{Names: []string{name}}, operation)
	})
}

func secondArgument(args []string, fallback string) string {
	if len(args) > 1 {
		return args[1]
	}
	return fallback
}

func (a *app) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "migrate NAME [NODE]",
		Short:             "Move a VM to another node of its cluster",
		Long:              "Move a VM to another node of its cluster. NODE may be left out where there is one other.",
		Args:              argumentCount(1, 2),
		ValidArgsFunction: a.completeArguments(a.vmNames, a.nodeNames),
		RunE: a.online(func(ctx context.Context, args []string) error {
			return a.changeVM(ctx, args[0], plan.ActionRequest{Action: plan.Migrate, Target: secondArgument(args, "")})
		}),
	}
}

func (a *app) snapshotCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "snapshot",
		Short: "Create, list and delete a VM's snapshots",
		Args:  argumentCount(0, 0),
		RunE:  func(*cobra.Command, []string) error { return usageErrorf("say which: snapshot create, list or delete") },
	}
	command.AddCommand(&cobra.Command{
		Use:               "create NAME [SNAPSHOT]",
		Short:             "Take a snapshot of a VM's disks, by default named for the time",
		Args:              argumentCount(1, 2),
		ValidArgsFunction: a.completeArguments(a.vmNames),
		RunE: a.online(func(ctx context.Context, args []string) error {
			name := secondArgument(args, time.Now().Format("snap-20060102-150405"))
			return a.changeVM(ctx, args[0], plan.ActionRequest{Action: plan.Snapshot, Snapshot: name})
		}),
	}, &cobra.Command{
		Use:               "list NAME",
		Short:             "List a VM's snapshots",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: a.completeArguments(a.vmNames),
		RunE: a.online(func(ctx context.Context, args []string) error {
			return a.showDetails(ctx, args[0], a.report.Snapshots)
		}),
	}, a.namedSnapshotCommand("delete", "Delete a snapshot", plan.DeleteSnapshot))
	return command
}

func (a *app) rollbackCommand() *cobra.Command {
	return a.namedSnapshotCommand("rollback", "Take a VM back to a snapshot", plan.Rollback)
}

func (a *app) namedSnapshotCommand(name, short string, action plan.Action) *cobra.Command {
	return &cobra.Command{
		Use:               name + " NAME SNAPSHOT",
		Short:             short,
		Args:              argumentCount(2, 2),
		ValidArgsFunction: a.completeArguments(a.vmNames, a.snapshotNames),
		RunE: a.online(func(ctx context.Context, args []string) error {
			return a.changeVM(ctx, args[0], plan.ActionRequest{Action: action, Snapshot: args[1]})
		}),
	}
}
