package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"pvefleet/model/config"
	"pvefleet/model/textutil"
	"pvefleet/model/userdir"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/export"
	"pvefleet/proxmox/provision/wording"
)

func (a *app) exportCommand() *cobra.Command {
	var request export.Request
	var all bool
	command := &cobra.Command{
		Use:   "export NAME... | --fleet FLEET | --all",
		Short: "Write a fleet file from VMs that exist",
		Long: "Write a fleet file from VMs that exist, whoever made them. It changes nothing on a host.\n" +
			"What the file lacks is named on stderr, and in a comment. `adopt FILE` then takes the VMs into its fleet.",
		Example: "  pvefleet export 'web-*' db --fleet shop --out shop.toml\n" +
			"  pvefleet export --all --host pve1 --out homelab.toml",
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case all && len(args) > 0:
				return usageErrorf("give names or --all, not both")
			case !all && len(args) == 0 && request.Fleet == "":
				return usageErrorf("name the VMs or a fleet, or give --all")
			}
			return checkVMNames(args...)
		},
		ValidArgsFunction: a.completeEach(a.vmNames),
		RunE: a.online(func(ctx context.Context, args []string) error {
			request.Selection.Names = args
			request.Selection.All = all || len(args) > 0
			if !request.Selection.All {
				request.Selection.Fleet = request.Fleet
			}
			return a.export(ctx, request)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&request.Fleet, "fleet", "", "the name of the file's `FLEET`; alone, it also picks that fleet's VMs")
	flags.StringVar(&request.Path, "out", "", "write the fleet to `FILE` instead of printing it")
	flags.BoolVar(&all, "all", false, "every VM, also those that pvefleet did not make")
	a.completeFlag(command, "fleet", a.fleetNames)
	a.hostFlag(command, &request.Selection.Hosts)
	return command
}

func (a *app) export(ctx context.Context, request export.Request) (err error) {
	if request.Selection, err = a.resolveHosts(request.Selection); err != nil {
		return err
	}
	if request.Path, err = userdir.Expand(request.Path); err != nil {
		return err
	}
	var file *export.File
	var hosts []inventory.HostReport
	err = a.withLogin(ctx, func() ([]inventory.HostReport, error) {
		file, hosts, err = a.engine.Export(ctx, request)
		return hosts, err
	})
	if err != nil {
		return err
	}
	a.report.Hosts(hosts)
	a.report.Exported(file.VMs)
	a.report.Warn(file.Notes...)
	if request.Path == "" {
		a.report.FleetFile(file.Text())
	} else if err := a.saveExport(ctx, file); err != nil {
		return err
	}
	next := "plan"
	if len(file.ToAdopt()) > 0 {
		next = "adopt"
	}
	a.report.Err.Note("Exported %s as fleet %s. Next: pvefleet %s %s",
		wording.Count(len(file.VMs), "VM"), file.Fleet.Name, next, textutil.ShellWord(cmp.Or(request.Path, "FILE")))
	return nil
}

func (a *app) saveExport(ctx context.Context, file *export.File) error {
	err := file.Save(false)
	if !errors.Is(err, config.ErrFileExists) {
		return err
	}
	a.report.Err.Note("%s exists. All that it holds would be lost, its comments too.", file.Fleet.Path)
	if err := a.confirm(ctx, "Replace it?"); err != nil {
		return err
	}
	return file.Save(true)
}
