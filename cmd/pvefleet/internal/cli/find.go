package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pvefleet/proxmox/inventory"
)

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
	listing, err := a.listVMs(ctx, inventory.Selection{Names: []string{name}, All: true, One: true})
	if err != nil {
		a.report.Warn(listing.Warnings...) // The VM may be on a node that could not be read.
		return inventory.VM{}, err
	}
	_ = a.reportHosts(listing) // Once the VM is found, no other host matters.
	return listing.VMs[0], nil
}
