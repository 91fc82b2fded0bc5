package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/cmd/pvefleet/internal/demo"
	"pvefleet/model/config"
	"pvefleet/model/userdir"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/sim"
	"pvefleet/ui"
)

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
