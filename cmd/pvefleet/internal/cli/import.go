package cli

import (
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/terraform"
	"pvefleet/ui/kit"
)

func (a *app) importCommand() *cobra.Command {
	var name, out string
	var saveHosts bool
	command := &cobra.Command{
		Use:   "import PATH...",
		Short: "Turn Terraform files into a fleet file and hosts",
		Long: "Turn Terraform files into a fleet file and hosts. A PATH is a folder, a .tf file or a .tfvars file.\n" +
			"Whatever cannot be carried over is named on stderr.",
		Example: "  pvefleet import ./infra --fleet web --out web.toml --save-hosts",
		Args:    takes(1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			result, err := terraform.Import(args, name)
			if err != nil {
				return err
			}
			for _, skipped := range result.Skipped {
				a.report.Warn(skipped.Error())
			}
			if err := a.importFleet(command.Context(), result.Fleet, out); err != nil {
				return err
			}
			return a.importHosts(result.Hosts, saveHosts)
		},
	}
	flags := command.Flags()
	flags.StringVar(&name, "fleet", "", "the fleet's `NAME` (default: from the first path)")
	flags.StringVar(&out, "out", "", "write the fleet to `FILE` instead of printing it")
	flags.BoolVar(&saveHosts, "save-hosts", false, "add the hosts that were found to the config")
	return command
}

func (a *app) importFleet(ctx context.Context, fleet *model.Fleet, path string) error {
	switch {
	case len(fleet.Entries) == 0:
		a.report.Warn("no VMs were found")
		return nil
	case path == "":
		a.report.FleetFile(config.EncodeFleet(fleet))
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		a.report.Err.Note("%s exists, and its fleet would be replaced.", path)
		if err := a.confirm(ctx, "Go ahead?"); err != nil {
			return err
		}
	}
	err := config.SaveFleet(path, fleet)
	if err == nil {
		a.report.Err.Note("Wrote %s. Next: pvefleet validate %s", path, path)
	}
	return err
}

// importHosts never touches a host that the config has.
func (a *app) importHosts(hosts []model.Host, save bool) error {
	if len(hosts) == 0 {
		return nil
	}
	saved, err := a.configOrEmpty()
	if err != nil {
		return err
	}
	hosts = slices.DeleteFunc(hosts, func(host model.Host) bool {
		known, taken := saved.Host(host.Name)
		if taken && known.Endpoint != host.Endpoint {
			a.report.Warn("host " + host.Name + " is " + known.Endpoint + " in the config, and stays so; Terraform has " + host.Endpoint)
		}
		return taken
	})
	if !save && len(hosts) > 0 {
		a.report.Err.Note("Found %s that the config lacks; --save-hosts adds what is missing.", kit.Count(len(hosts), "host"))
		return nil
	}
	for _, host := range hosts {
		if err := config.SaveHost(saved.Path, host); err != nil {
			return err
		}
		a.report.Err.Note("Added host %s to %s, without its secret.", host.Name, saved.Path)
	}
	return nil
}
