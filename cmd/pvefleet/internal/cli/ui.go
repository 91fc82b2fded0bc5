package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/cmd/pvefleet/internal/demo"
	"pvefleet/model/config"
	"pvefleet/model/userdir"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/sim"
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

func (a *app) runDemoUI(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "pvefleet-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	world, path, err := demo.StartShowcase(dir)
	if err != nil {
		return err
	}
	defer world.Close()
	loaded, err := config.Load(path)
	if err != nil {
		return err
	}
	options := ui.Options{Config: loaded, ConfigPath: path, StateDir: filepath.Join(dir, "state"), Demo: true}
	_, err = a.runUI(ctx, options)
	if err == nil {
		a.report.Err.Note("The demo's hosts and VMs are gone. `pvefleet` sets up a real host.")
	}
	return err
}

const (
	maxDemoHosts = 1000
	maxDemoVMs   = 1_000_000
)

func (a *app) demoCommand() *cobra.Command {
	var dir string
	var hosts, vms int
	options := sim.Options{Seed: 1}
	command := &cobra.Command{
		Use:   "demo",
		Short: "Try it all on simulated hosts",
		Long: "Try it all on simulated hosts, touching none of your files. With --serve there is no UI:\n" +
			"hosts pve1 to pveN listen on loopback until stopped, and DIR/config.toml leads to them.",
		Example: "  pvefleet demo\n" +
			"  pvefleet demo --serve /tmp/demo --hosts 5 &\n" +
			"  pvefleet --config /tmp/demo/config.toml create web",
		Args:        argumentCount(0, 0),
		Annotations: refusesJSON(),
		RunE: func(command *cobra.Command, _ []string) error {
			hasServeFlag := slices.ContainsFunc([]string{"hosts", "vms", "latency", "fast"}, command.Flags().Changed)
			switch {
			case dir == "" && hasServeFlag:
				return usageErrorf("--hosts, --vms, --latency and --fast go with --serve DIR")
			case dir == "":
				return a.runDemoUI(command.Context())
			case hosts < 1 || hosts > maxDemoHosts:
				return usageErrorf("--hosts takes 1 to %d, the limit of a config", maxDemoHosts)
			case vms < 0 || vms > maxDemoVMs || options.Latency < 0:
				return usageErrorf("--vms takes 0 to %d, and --latency cannot be negative", maxDemoVMs)
			}
			options.Hosts = demo.Singles(hosts, vms)
			return a.serveDemo(command.Context(), dir, options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&dir, "serve", "", "only serve the hosts, and write their config.toml in `DIR`")
	flags.IntVar(&hosts, "hosts", 3, "serve `N` hosts")
	flags.IntVar(&vms, "vms", 0, "give them `N` VMs of other people's, in all")
	flags.DurationVar(&options.Latency, "latency", 0, "the `TIME` of a round trip, such as 50ms")
	flags.BoolVar(&options.Fast, "fast", false, "tasks take no pretend time")
	_ = command.MarkFlagDirname("serve") // It fails only for an unknown flag.
	return command
}

func (a *app) serveDemo(ctx context.Context, dir string, options sim.Options) error {
	dir, err := userdir.Expand(dir)
	if err != nil {
		return err
	}
	world, path, err := demo.Start(dir, options)
	if err != nil {
		return err
	}
	defer world.Close()
	a.report.Err.Note("Serving %s until Ctrl-C. In another shell:", wording.Count(len(options.Hosts), "simulated host"))
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	a.report.Out.Line("export PVEFLEET_CONFIG='%s'", strings.ReplaceAll(path, "'", `'\''`))
	if a.stdout.LostOutput() {
		return a.stdout.WriteError()
	}
	<-ctx.Done()
	return nil
}
