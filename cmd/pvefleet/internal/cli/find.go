package cli

import (
	"context"
	"errors"
	"strings"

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
