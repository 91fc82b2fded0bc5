package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/writeback"
)

func isSetting(argument string) bool { return strings.Contains(argument, "=") }

// addKeys puts the values of --add-key into an edit.
func addKeys(edit *plan.Edit, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	if given, _ := model.ParseSettings(edit.Settings, edit.At); slices.Contains(given.Keys(), model.SSHKeysKey) {
		return usageErrorf("%s replaces the VM's keys, and --add-key keeps them; give one of the two", model.SSHKeysKey)
	}
	edit.AddsKeys = true
	for _, key := range keys {
		if text := strings.TrimSpace(key); text == "" || text == "[]" {
			return usageErrorf("--add-key takes a public key, or the path of a file of them")
		}
		edit.Settings = append(slices.Clip(edit.Settings), model.SSHKeysKey+"="+key)
	}
	return nil
}

func (a *app) setCommand() *cobra.Command {
	var options apply.Options
	var settings, addedKeys []string
	var reboot bool
	writer := &editWriter{app: a}
	command := a.vmsCommandWith("set", "Change VMs without a fleet file", &options,
		func(ctx context.Context, selection inventory.Selection) (*plan.Plan, error) {
			edit := &plan.Edit{Selection: selection, Settings: settings, At: flagPosition("set")}
			if err := addKeys(edit, addedKeys); err != nil {
				return nil, err
			}
			request := plan.Request{Edit: edit, Reboot: reboot}
			p, err := a.engine.Plan(ctx, request)
			if err != nil {
				return nil, err
			}
			return p, writer.prepare(writeback.Changes(request, p), p)
		})
	command.Use = "set NAME... KEY=VALUE..."
	command.Long += "\nThe keys are those of a fleet file. All that is not named stays as it is.\n" +
		"Setting cloud_init.ssh_keys replaces the VM's keys; --add-key keeps them.\n" +
		"For a VM of a fleet, it offers to write the change into the fleet's file."
	command.Example = "  pvefleet set web memory=8G disk=60G\n" +
		"  pvefleet set web --add-key ~/.ssh/id_ed25519.pub\n" +
		"  pvefleet set db 'extra_disks[0].size=200G'"

	// The shared command takes every argument for a VM, so it gets only the names.
	checkNames, run := command.Args, command.RunE
	command.Args = func(command *cobra.Command, args []string) error {
		first := slices.IndexFunc(args, isSetting)
		if first < 0 && len(addedKeys) > 0 {
			first = len(args)
		}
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
	command.Flags().StringArrayVar(&addedKeys, "add-key", nil,
		"add this public SSH `KEY`, or those of this file, and keep the VM's others")
	writer.addFlags(command)
	rebootFlag(command, &reboot)
	noWaitFlag(command, &options.NoWait)
	return command
}
