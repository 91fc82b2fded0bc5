package cli

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
)

type rebuildFlags struct {
	image        string
	settings     []string
	atOnce       count
	undo, finish bool
	options      apply.Options
}

func (a *app) rebuildCommand() *cobra.Command {
	var f rebuildFlags
	const short = "Give VMs a new system, and keep their other disks, addresses and settings"
	command := a.vmsCommandWith("rebuild", short, &f.options,
		func(ctx context.Context, selection inventory.Selection) (*plan.Plan, error) {
			switch {
			case f.undo:
				return a.engine.PlanUndo(ctx, selection)
			case f.finish:
				return a.engine.PlanDropOldDisks(ctx, selection)
			}
			overrides, problems := model.Layer{}.With("image", f.image, flagPosition("--image"))
			if len(problems) > 0 {
				return nil, problems.Sorted()
			}
			return a.engine.Plan(ctx, plan.Request{
				Edit:    &plan.Edit{Selection: selection, Settings: f.settings, At: flagPosition("--set"), RebuildAll: true},
				Options: model.Options{Overrides: overrides}, AtOnce: int(f.atOnce),
			})
		})
	command.Long += "\nThe old boot disk is deleted once the new guest is ready. If it fails, --undo goes back."
	command.Example = "  pvefleet rebuild web --image ubuntu-24.04\n  pvefleet rebuild web --undo"
	flags := command.Flags()
	flags.StringVar(&f.image, "image", "", "the new `IMAGE` (default: the one that the VM was made from)")
	a.setFlag(command, &f.settings, "set any key of a fleet file, as `KEY=VALUE`")
	atOnceFlag(command, &f.atOnce)
	flags.BoolVar(&f.undo, "undo", false, "go back to the disks from before the last rebuild")
	flags.BoolVar(&f.finish, "finish", false, "delete the old disks that the last rebuild kept")
	noWaitFlag(command, &f.options.NoWait)
	for _, other := range []string{"image", "set", "at-once", "no-wait"} {
		command.MarkFlagsMutuallyExclusive("undo", "finish", other)
	}
	a.completeFlag(command, "image", a.imageNames)
	return command
}

// count is the value of a flag that takes a number from 1 up.
type count int

func (c *count) String() string { return strconv.Itoa(int(*c)) }
func (c *count) Type() string   { return "int" }

func (c *count) Set(text string) error {
	number, err := strconv.Atoi(text)
	if err != nil || number < 1 {
		return errors.New("give a whole number from 1 up")
	}
	*c = count(number)
	return nil
}

func atOnceFlag(command *cobra.Command, atOnce *count) {
	*atOnce = 1
	command.Flags().Var(atOnce, "at-once", "rebuild `N` VMs of a spec at a time")
}
