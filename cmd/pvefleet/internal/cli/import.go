package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/terraform"
	"pvefleet/model/textutil"
	"pvefleet/model/userdir"
	"pvefleet/proxmox/provision/wording"
)

func (a *app) importCommand() *cobra.Command {
	var name, out string
	var saveHosts bool
	command := &cobra.Command{
		Use:   "import PATH...",
		Short: "Turn Terraform files into a fleet file and hosts",
		Long: "Turn Terraform files into a fleet file and hosts. A PATH is a folder, a .tf or .tfvars file, a state, or\n" +
			"the output of `terraform show -json`. Whatever cannot be carried over is named on stderr.",
		Example: "  pvefleet import ./infra --fleet web --out web.toml --save-hosts",
		Args:    argumentCount(1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.runImport(command.Context(), args, name, out, saveHosts)
		},
	}
	flags := command.Flags()
	flags.StringVar(&name, "fleet", "", "the fleet's `NAME` (default: from the first path)")
	flags.StringVar(&out, "out", "", "write the fleet to `FILE` instead of printing it")
	flags.BoolVar(&saveHosts, "save-hosts", false, "add the hosts that were found to the config")
	return command
}

var errNoVMImported = errors.New("no VM was found that could be imported")

func (a *app) runImport(ctx context.Context, paths []string, name, out string, saveHosts bool) error {
	settings, err := a.configOrEmpty()
	if err != nil {
		return err
	}
	result, err := terraform.Import(paths, name, settings)
	if err != nil {
		return err
	}
	for _, skipped := range result.Skipped {
		a.report.Warn(skipped.Error())
	}
	if len(result.VMs) == 0 {
		return cmp.Or(a.importHosts(result.Hosts, saveHosts), errNoVMImported)
	}
	if err := a.importFleet(ctx, result, out); err != nil {
		return err
	}
	if err := a.importHosts(hostsByUse(result), saveHosts); err != nil {
		return err
	}
	a.report.NextSteps(fmt.Sprintf("Imported %s. To take over those that exist:", wording.Count(len(result.VMs), "VM")),
		takeOverSteps(result, cmp.Or(out, "FILE")))
	return nil
}

// takeOverSteps are the commands that move the VMs from Terraform to the fleet, as lines for a shell.
func takeOverSteps(result *terraform.Result, path string) []string {
	file := textutil.ShellWord(path)
	steps := []string{
		"pvefleet adopt " + file,
		"pvefleet plan " + file + "   # should keep every VM",
	}
	for _, managed := range result.Managed {
		for _, address := range managed.Addresses {
			steps = append(steps,
				"terraform -chdir="+textutil.ShellWord(managed.Dir)+" state rm "+textutil.ShellWord(address))
		}
	}
	if len(result.Managed) > 0 {
		steps = append(steps, "# Then delete those blocks, or Terraform would make the VMs again.")
	}
	return steps
}

func (a *app) importFleet(ctx context.Context, result *terraform.Result, path string) error {
	fleet := result.Fleet
	if path == "" {
		a.report.FleetFile(append(config.EncodeFleet(fleet), asComments(result.Skipped)...))
		return nil
	}
	path, err := userdir.Expand(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	exists := err == nil && info.Size() > 0
	if exists {
		a.report.Err.Note("%s exists, and its fleet would be replaced.", path)
		if err := a.confirm(ctx, "Go ahead?"); err != nil {
			return err
		}
	}
	// A file that exists keeps its own comments, which may be these from an earlier import.
	err = config.SaveFleet(path, fleet)
	if err == nil && !exists {
		err = appendTo(path, asComments(result.Skipped))
	}
	if err == nil {
		a.report.Err.Note("Wrote %s.", path)
	}
	return err
}

// asComments lists what was not imported, as comments for the end of the fleet file.
func asComments(skipped model.Problems) string {
	if len(skipped) == 0 {
		return ""
	}
	lines := []string{"", "# Not carried over from Terraform:"}
	for _, problem := range skipped {
		problem.At.File = filepath.Base(problem.At.File) // The fleet file may be shared with other people.
		lines = append(lines, "#   "+textutil.Printable(problem.Error()))
	}
	return strings.Join(lines, "\n") + "\n"
}

func appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// hostsByUse orders the hosts by how many entries name them, since the first that a config gets is its default.
func hostsByUse(result *terraform.Result) []model.Host {
	uses := map[string]int{}
	count := func(layer model.Layer) {
		name, _ := layer.Text("host")
		uses[name]++
	}
	count(result.Fleet.Defaults)
	for _, entry := range result.Fleet.Entries {
		count(entry.Layer)
		for _, variant := range entry.Each {
			count(variant.Layer)
		}
	}
	return slices.SortedStableFunc(slices.Values(result.Hosts), func(a, b model.Host) int {
		return uses[b.Name] - uses[a.Name]
	})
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
			a.report.Warn(fmt.Sprintf("host %s is %s in the config, and stays so; Terraform has %s",
				host.Name, known.Endpoint, host.Endpoint))
		}
		return taken
	})
	if !save && len(hosts) > 0 {
		a.report.Err.Note("Found %s that the config lacks; --save-hosts adds what is missing.",
			wording.Count(len(hosts), "host"))
		return nil
	}
	for _, host := range hosts {
		if err := config.AddHost(saved.Path, host); err != nil {
			return err
		}
		a.report.Err.Note("Added host %s to %s, without its secret.", host.Name, saved.Path)
	}
	now, err := a.configOrEmpty()
	if err == nil && now.DefaultHost != saved.DefaultHost {
		a.report.Err.Note("VMs that name no host go to %s; default_host in the config chooses another.", now.DefaultHost)
	}
	return err
}
