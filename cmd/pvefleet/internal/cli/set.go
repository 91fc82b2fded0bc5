package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
)

func isSetting(argument string) bool { return strings.Contains(argument, "=") }

func (a *app) setCommand() *cobra.Command {
	var options apply.Options
	var settings []string
	var reboot bool
	writer := &editWriter{app: a}
	command := a.vmsCommandWith("set", "Change VMs without a fleet file", &options,
		func(ctx context.Context, selection inventory.Selection) (*plan.Plan, error) {
			edit := &plan.Edit{Selection: selection, Settings: settings, At: flagPosition("set")}
			request := plan.Request{Edit: edit, Reboot: reboot}
			p, err := a.engine.Plan(ctx, request)
			if err != nil {
				return nil, err
			}
			return p, writer.prepare(request, p)
		})
	command.Use = "set NAME... KEY=VALUE..."
	command.Long += "\nThe keys are those of a fleet file. All that is not named stays as it is.\n" +
		"For a VM of a fleet, it offers to write the change into the fleet's file."
	command.Example = "  pvefleet set web memory=8G disk=60G\n" +
		"  pvefleet set web cloud_init.ssh_keys=~/.ssh/id_ed25519.pub\n" +
		"  pvefleet set db 'extra_disks[0].size=200G'"

	// The shared command takes every argument for a VM, so it gets only the names.
	checkNames, run := command.Args, command.RunE
	command.Args = func(command *cobra.Command, args []string) error {
		first := slices.IndexFunc(args, isSetting)
		if first < 0 {
			return usageErrorf("say what to change, as in memory=4G")
		}
		settings = args[first:]
		if len(sliceutil.Filter(settings, isSetting)) < len(settings) {
			// The stray one is not repeated: it may be part of a password that the shell split.
			return usageErrorf("an argument after the first KEY=VALUE has no equals sign; put names first, and quote spaces")
		}
		return checkNames(command, args[:first])
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := writer.checkFlags(); err != nil {
			return err
		}
		if err := run(command, args[:len(args)-len(settings)]); err != nil {
			return err
		}
		return writer.finish(command.Context())
	}
	completeName := command.ValidArgsFunction
	command.ValidArgsFunction = func(c *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return completeName(c, args, word)
		}
		return a.completeSetting(c, args, word)
	}
	writer.addFlags(command)
	rebootFlag(command, &reboot)
	noWaitFlag(command, &options.NoWait)
	return command
}
