package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/cmd/pvefleet/internal/report"
	"pvefleet/model/config"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/ansible"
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

// scopeFlags adds the flags that narrow where VMs are looked for.
func (a *app) scopeFlags(command *cobra.Command, selection *inventory.Selection) {
	command.Flags().StringVar(&selection.Fleet, "fleet", "", "the VMs of this `FLEET`")
	a.completeFlag(command, "fleet", a.fleetNames)
	a.hostFlag(command, &selection.Hosts)
}

func (a *app) hostFlag(command *cobra.Command, hosts *[]string) {
	command.Flags().StringSliceVar(hosts, "host", nil, "only on this `HOST`, glob or @group")
	a.completeFlag(command, "host", a.hostNames)
}

// resolveHosts replaces a selection's host patterns with the names of the hosts.
func (a *app) resolveHosts(selection inventory.Selection) (_ inventory.Selection, err error) {
	if len(selection.Hosts) > 0 {
		selection.Hosts, err = a.selectHosts(selection.Hosts)
	}
	return selection, err
}

func (a *app) listVMs(ctx context.Context, selection inventory.Selection) (listing inventory.Listing, err error) {
	if selection, err = a.resolveHosts(selection); err != nil {
		return listing, err
	}
	err = a.withLogin(ctx, func() ([]inventory.HostReport, error) {
		listing, err = a.engine.List(ctx, selection)
		return listing.Hosts, err
	})
	return listing, err
}

func (a *app) reportHosts(listing inventory.Listing) error {
	a.report.Hosts(listing.Hosts)
	a.report.Warn(listing.Warnings...)
	return hostsFailed(listing.Hosts)
}

// findVM finds one VM, ours or not.
func (a *app) findVM(ctx context.Context, name string) (inventory.VM, error) {
	if err := checkVMNames(name); err != nil {
		return inventory.VM{}, err
	}
	var listing inventory.Listing
	err := a.withLogin(ctx, func() (_ []inventory.HostReport, err error) {
		selection := inventory.Selection{Names: []string{name}, All: true, One: true}
		if listing, err = a.engine.List(ctx, selection); err != nil {
			// It may be on a host that could not be read, and a failed search does not say which those are.
			where := inventory.Selection{TaggedOnly: true}
			if host, _, found := strings.Cut(name, "/"); found {
				where.Hosts = []string{host}
			}
			listing, _ = a.engine.List(ctx, where)
		}
		return listing.Hosts, err
	})
	hostErr := a.reportHosts(listing)
	if err != nil && hostErr != nil {
		err = errors.New(err.Error()) // It is no longer a usage error, because the name may be right.
	}
	if err != nil {
		return inventory.VM{}, err
	}
	return listing.VMs[0], nil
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

func (a *app) inventoryCommand() *cobra.Command {
	var selection inventory.Selection
	var host string
	command := &cobra.Command{
		Use:   "inventory",
		Short: "Print a dynamic inventory for Ansible",
		Long: "Print a dynamic inventory for Ansible, with the groups pvefleet, fleet_NAME, host_NAME and tag_NAME.\n" +
			"It fails if a host or a VM cannot be read, so that no play runs on part of a fleet unnoticed.",
		Example: "  printf '#!/bin/sh\\nexec pvefleet inventory \"$@\"\\n' > inventory && chmod +x inventory\n" +
			"  ansible -i inventory fleet_k3s -m ping",
		Args: argumentCount(0, 0),
		RunE: a.online(func(ctx context.Context, _ []string) error {
			return a.printInventory(ctx, selection, host)
		}),
	}
	flags := command.Flags()
	flags.Bool("list", false, "print every VM and group (the default)")
	flags.StringVar(&host, "host", "", "print the variables of the VM `NAME`")
	flags.StringVar(&selection.Fleet, "fleet", "", "only the VMs of this `FLEET`")
	flags.StringSliceVar(&selection.Hosts, "on", nil, "only the VMs on this `HOST`, glob or @group")
	taggedOnlyFlag(command, &selection)
	command.MarkFlagsMutuallyExclusive("list", "host")
	a.completeFlag(command, "host", a.vmNames)
	a.completeFlag(command, "fleet", a.fleetNames)
	a.completeFlag(command, "on", a.hostNames)
	return command
}

func (a *app) printInventory(ctx context.Context, selection inventory.Selection, host string) error {
	listing, err := a.listVMs(ctx, selection)
	if err != nil {
		return err
	}
	hostErr := a.reportHosts(listing)
	if hostErr == nil && listing.Incomplete {
		hostErr = errors.New("some VMs cannot be read, so the inventory may lack part of a fleet")
	}
	stateDir, err := config.StateDir()
	if err != nil {
		return err
	}
	inv, err := ansible.NewInventory(a.engine.AwaitAgents(ctx, listing.VMs), stateDir)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	for _, vm := range inv.Unreachable {
		if vm.Running() {
			a.report.Warn(vm.Name + " is left out: its address is unknown")
		}
	}
	a.printsJSON = false // The inventory is the one JSON object.
	vars, known := inv.Hosts[host]
	switch {
	case host == "":
		err = report.Encode(a.stdout, inv)
	case known:
		err = report.Encode(a.stdout, vars)
	default:
		err = report.Encode(a.stdout, struct{}{}) // Ansible expects this for an unknown host.
	}
	return errors.Join(err, hostErr)
}
