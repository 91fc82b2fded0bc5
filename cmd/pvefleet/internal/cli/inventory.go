package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"pvefleet/cmd/pvefleet/internal/report"
	"pvefleet/model/config"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/ansible"
)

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
