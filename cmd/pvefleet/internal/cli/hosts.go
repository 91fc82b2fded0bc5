package cli

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/setup"
)

func (a *app) hostsCommand() *cobra.Command {
	var patterns []string
	command := &cobra.Command{
		Use:   "hosts",
		Short: "Show every host's state; add, edit and remove hosts",
		Args:  argumentCount(0, 0),
		RunE:  a.online(func(ctx context.Context, _ []string) error { return a.showHosts(ctx, patterns) }),
	}
	a.hostFlag(command, &patterns)
	command.AddCommand(
		annotate(a.addHostCommand(), emptyFlagsUnset),
		annotate(a.editHostCommand(), emptyFlagsUnset),
		a.removeHostCommand())
	return command
}

// forEachHostInParallel returns when the work for every host has ended.
func forEachHostInParallel(hosts []string, work func(i int, host string)) {
	var group sync.WaitGroup
	for i, host := range hosts {
		group.Go(func() { work(i, host) })
	}
	group.Wait()
}

func (a *app) showHosts(ctx context.Context, patterns []string) error {
	hosts, err := a.selectHosts(patterns)
	if err != nil {
		return err
	}
	views := make([]inventory.Overview, len(hosts))
	reports := make([]inventory.HostReport, len(hosts))
	if err := a.withLogin(ctx, func() ([]inventory.HostReport, error) {
		forEachHostInParallel(hosts, func(i int, host string) {
			views[i] = a.engine.Overview(ctx, host)
			reports[i] = inventory.HostReport{Name: host, Err: views[i].Err, Needed: true}
		})
		return reports, nil
	}); err != nil {
		return err
	}
	a.report.Overview(a.engine.Config(), views, reports)
	return hostsFailed(reports)
}

func (a *app) removeHostCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME",
		Short:             "Take a host out of the config; nothing changes on it",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: a.completeArguments(a.hostNames),
		RunE: a.online(func(ctx context.Context, args []string) error {
			host, err := a.savedHost(args[0])
			if err != nil {
				return err
			}
			saved := a.engine.Config()
			a.report.Err.Line("Host %s (%s) will be taken out of %s. Its VMs stay.", host.Name, host.Endpoint, saved.Path)
			if err := a.confirm(ctx, "Go ahead?"); err != nil {
				return err
			}
			if err := setup.Remove(ctx, saved, host.Name); err != nil {
				return err
			}
			a.report.Out.Line("Removed %s.", host.Name)
			if revoke := setup.RevokeCommand(host.TokenID); revoke != "" {
				a.report.Err.Line("%s still works. To revoke it, run on the node: %s", proxmox.CallerOf(host.Host), revoke)
			}
			return nil
		}),
	}
}
