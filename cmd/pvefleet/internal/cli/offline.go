package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/sliceutil"
	"pvefleet/model/userdir"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

func (a *app) validateCommand() *cobra.Command {
	var flags fleetFlags
	command := &cobra.Command{
		Use:   "validate FILE",
		Short: "Report every error in a fleet file, offline",
		Args:  argumentCount(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			guests, err := a.resolveOffline(args[0], &flags)
			if err != nil {
				return err
			}
			for _, guest := range guests {
				a.report.OfflineVM(guest.VM, nil)
			}
			out := a.report.Out
			text := args[0] + " is valid: " + wording.Count(len(guests), "VM")
			out.Hang(out.Good.Paint(kit.SymbolGood)+" ", kit.Style{}, text)
			return nil
		},
	}
	a.specFlags(command, &flags)
	return command
}

func (a *app) renderCommand() *cobra.Command {
	var flags fleetFlags
	var dir string
	command := &cobra.Command{
		Use:   "render FILE --out DIR",
		Short: "Write each VM's cloud-init files and seed image, offline",
		Long: "Write each VM's cloud-init files and seed image to DIR/NAME, offline. They hold the guests' secrets,\n" +
			"and have mode 0600. MACs and addresses from a range are those that empty hosts might give.",
		Args: cobra.MatchAll(argumentCount(1, 1), func(*cobra.Command, []string) error {
			if dir == "" {
				return usageErrorf("say which folder to write to, with --out DIR")
			}
			return nil
		}),
		RunE: func(command *cobra.Command, args []string) error {
			guests, err := a.resolveOffline(args[0], &flags)
			if err != nil {
				return err
			}
			if dir, err = userdir.Expand(dir); err != nil {
				return err
			}
			return a.render(command.Context(), guests, dir)
		},
	}
	a.specFlags(command, &flags)
	command.Flags().StringVar(&dir, "out", "", "the folder `DIR` to write to")
	_ = command.MarkFlagDirname("out") // It fails only for an unknown flag.
	return command
}

// resolveOffline works out a fleet's VMs without a host, and if need be without a config.
func (a *app) resolveOffline(path string, flags *fleetFlags) ([]cloudinit.Guest, error) {
	configPath, err := config.Path(a.configFlag)
	if err != nil {
		return nil, err
	}
	loaded, err := config.Load(configPath)
	if errors.Is(err, fs.ErrNotExist) && a.configFlag == "" {
		loaded, err = &model.Config{Path: configPath}, nil
	}
	if err != nil {
		_, fleetErr := config.LoadFleet(path)
		return nil, cmp.Or(slices.Concat(problemsOf(err), problemsOf(fleetErr)).Err(), err)
	}
	request, err := a.readRequest(loaded, path, flags)
	if err != nil {
		return nil, err
	}
	guests, err := plan.ResolveOffline(loaded, request.Fleet, request.Options)
	if guest, found := sliceutil.Find(guests, func(guest cloudinit.Guest) bool { return guest.VM.HasSeed() }); found {
		a.report.Warn(guest.Peers.Warnings()...)
	}
	return guests, err
}

func (a *app) render(ctx context.Context, guests []cloudinit.Guest, dir string) error {
	var problems model.Problems
	for i := range guests {
		var found model.Problems
		guests[i].Secrets, found = cloudinit.ReadSecrets(guests[i].VM)
		problems = append(problems, found...)
	}
	if len(problems) > 0 {
		return problems.Sorted()
	}
	written := make([][]string, len(guests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, guest := range guests {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			files, err := cloudinit.Render(guest)
			if len(files) > 0 && err == nil {
				written[i], err = writeSeed(filepath.Join(dir, guest.VM.Name), files)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, guest := range guests {
		switch guest.VM.CloudInit.Mode {
		case model.ModeNative:
			a.report.Warn(guest.VM.Name + " has no files: in mode native, Proxmox writes them")
		case model.ModeNone:
			a.report.Warn(guest.VM.Name + " has no files: in mode none, it gets no cloud-init")
		default:
		}
		a.report.OfflineVM(guest.VM, written[i])
	}
	return nil
}

const seedFile = "seed.raw"

func writeSeed(dir string, files []cloudinit.File) (paths []string, err error) {
	seed, err := cloudinit.Seed(files)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, usageErrorf("--out: %v", err)
	}
	// An earlier file would keep its mode, or stay though the spec no longer gives it.
	for _, name := range []string{"user-data", "meta-data", "network-config", "vendor-data", seedFile} {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	for _, file := range append(files, cloudinit.File{Name: seedFile, Content: seed}) {
		path := filepath.Join(dir, file.Name)
		if err := os.WriteFile(path, file.Content, 0o600); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, os.Truncate(filepath.Join(dir, seedFile), seed.DiskSize())
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of a fleet file, for editors",
		Example: "  pvefleet schema > fleet.schema.json",
		Args:    argumentCount(0, 0),
		RunE: func(*cobra.Command, []string) error {
			a.printsJSON = false // The schema is the one JSON object.
			_, err := a.stdout.Write(model.Schema())
			return err
		},
	}
}
