package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/model"
	"pvefleet/proxmox/provision/plan"
)

// fleetFlags are what the command line adds to a fleet file.
type fleetFlags struct {
	fleet          string
	vars, settings []string
	only, replace  []string
	rebuild        []string
	atOnce         count
	forgetHosts    []string
	prune, reboot  bool
}

// specFlags adds the flags that change what the file says.
func (a *app) specFlags(command *cobra.Command, f *fleetFlags) {
	flags := command.Flags()
	flags.StringVar(&f.fleet, "fleet", "", "use this fleet `NAME` in place of the file's")
	flags.StringArrayVar(&f.vars, "var", nil, "set a variable, as `KEY=VALUE`")
	a.setFlag(command, &f.settings, "set a key on every VM, as `KEY=VALUE`")
	a.completeFlag(command, "fleet", a.fleetNames)
	command.ValidArgsFunction = completeFleetFile
}

// planFlags adds specFlags, and those that say which part of the plan is wanted.
func (a *app) planFlags(command *cobra.Command, f *fleetFlags) {
	a.specFlags(command, f)
	flags := command.Flags()
	flags.StringSliceVar(&f.only, "only", nil, "only the VMs whose names match `GLOB`")
	flags.StringSliceVar(&f.rebuild, "rebuild", nil,
		"give the VMs that match `NAME` (a glob, or several with commas) a new system, and keep their extra disks")
	flags.StringSliceVar(&f.replace, "replace", nil, "as --rebuild, but the VMs that match `NAME` get new extra disks too")
	atOnceFlag(command, &f.atOnce)
	flags.BoolVar(&f.prune, "prune", false, "destroy the fleet's VMs that are no longer in the file")
	flags.StringSliceVar(&f.forgetHosts, "forget-host", nil,
		"take the fleet's VMs on the host `NAME`, which this run cannot see, to be gone for good")
	rebootFlag(command, &f.reboot)
	a.completeFlag(command, "only", a.vmNames)
	a.completeFlag(command, "rebuild", a.vmNames)
	a.completeFlag(command, "replace", a.vmNames)
}

func (a *app) setFlag(command *cobra.Command, settings *[]string, usage string) {
	command.Flags().StringArrayVar(settings, "set", nil, usage)
	_ = command.RegisterFlagCompletionFunc("set", a.completeSetting) // It fails only for an unknown flag.
}

func rebootFlag(command *cobra.Command, reboot *bool) {
	command.Flags().BoolVar(reboot, "reboot", false, "reboot running VMs, one at a time, where a change needs that")
}

func noWaitFlag(command *cobra.Command, noWait *bool) {
	command.Flags().BoolVar(noWait, "no-wait", false, "do not wait for first boots, unless a spec needs it")
}

// request turns the flags into a request, and reports all their problems at once.
func (f *fleetFlags) request() (plan.Request, model.Problems) {
	overrides, problems := model.ParseSettings(f.settings, flagPosition("--set"))
	vars, varProblems := parsePairs("--var", f.vars)
	return plan.Request{
		Options: model.Options{Fleet: f.fleet, Vars: vars, Overrides: overrides},
		Only:    f.only, Replace: f.replace, Rebuild: f.rebuild, AtOnce: int(f.atOnce), Prune: f.prune,
		Reboot: f.reboot, ForgetHosts: f.forgetHosts,
	}, append(problems, varProblems...)
}

// flagPosition makes a flag's paths start from the current folder.
func flagPosition(name string) model.Position {
	dir, _ := os.Getwd()
	return model.Position{File: name, Dir: dir}
}

// parsePairs reads KEY=VALUE flags. A malformed one is not quoted in the problem, because it may be a secret.
func parsePairs(flag string, given []string) (values map[string]string, problems model.Problems) {
	values = map[string]string{}
	for _, pair := range given {
		key, value, found := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		if found && key != "" {
			values[key] = value
		} else {
			problems = append(problems, model.Problem{
				At:    model.Position{File: flag},
				Cause: "a value has no key and equals sign before it",
				Fix:   "write KEY=VALUE",
			})
		}
	}
	return values, problems.Sorted()
}
