package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/model/config"
	"pvefleet/ui"
)

func (a *app) uiCommand() *cobra.Command {
	var flags fleetFlags
	command := &cobra.Command{
		Use:   "pvefleet [FILE]",
		Short: "Create cloud-init VMs on any number of Proxmox VE hosts",
		Long: "pvefleet creates cloud-init VMs on any number of Proxmox VE hosts.\n\n" +
			"Without a command it opens the terminal UI: on the hosts, on the plan of a fleet FILE,\n" +
			"or on guided set-up when no host is configured.",
		Example:     "  pvefleet demo\n  pvefleet create web --ssh\n  pvefleet apply k3s.toml",
		Annotations: refusesJSON(),
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && !strings.ContainsAny(args[0], "./") {
				if _, err := os.Stat(args[0]); err != nil {
					return unknownCommand(command, args[0])
				}
			}
			return argumentCount(0, 1)(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error {
			return a.openUI(command.Context(), strings.Join(args, ""), &flags)
		},
	}
	a.planFlags(command, &flags)
	return command
}

func (a *app) openUI(ctx context.Context, file string, flags *fleetFlags) error {
	configPath, err := config.Path(a.configFlag)
	if err != nil {
		return err
	}
	stateDir, err := config.StateDir()
	if err != nil {
		return err
	}
	request, problems := flags.request()
	options := ui.Options{ConfigPath: configPath, StateDir: stateDir, FleetPath: file, Request: request}
	if _, err := os.Stat(file); file != "" && err != nil {
		_, err = config.LoadFleet(file) // It explains why the file cannot be read.
		return err
	}
	if len(problems) > 0 {
		return problems
	}
	if options.Config, err = config.Load(options.ConfigPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	exit, err := a.runUI(ctx, options)
	for _, result := range exit.Results {
		a.report.Result(result)
	}
	last := len(exit.Results) - 1
	switch {
	case err == nil && exit.WantsDemo:
		return a.runDemoUI(ctx)
	case err == nil && last >= 0:
		return resultError(exit.Results[last], true)
	}
	return err
}

func (a *app) runUI(ctx context.Context, options ui.Options) (ui.Exit, error) {
	if !a.ask.Possible() || !a.report.Out.Terminal {
		return ui.Exit{}, usageErrorf("the UI needs a terminal; `pvefleet --help` lists the commands that do not")
	}
	if a.debug {
		finish, err := a.debugToFile()
		if err != nil {
			return ui.Exit{}, err
		}
		defer finish()
	}
	// The UI handles signals itself, because Ctrl-C inside ssh must not end it.
	_, restore := a.interrupts.Divert()
	defer restore()
	console.OutliveTerminal()
	options.Version = a.Version
	options.ConfigFlag = a.report.ConfigFlag
	options.Stdin = a.Stdin
	options.Stdout = a.Stdout
	return ui.Run(ctx, options)
}
