// Package cli holds pvefleet's commands. Each parses its flags, calls the engine and prints through package report.
//
// [Program.Run] carries out one command line and returns its exit code. A new command is a method of app that returns
// a cobra command, and a place in the list in root.go.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/cmd/pvefleet/internal/report"
	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/secrets"
)

// Program is what the commands need from the process.
type Program struct {
	Version        string // empty: the build's own
	Stdin          *os.File
	Stdout, Stderr io.Writer
	// ProbeSSH, if set, is called instead of dialling a guest's SSH port. Tests set it, since their guests have none.
	ProbeSSH func(context.Context, netip.Addr) error
}

// app is one invocation.
type app struct {
	Program
	configFlag string
	json, yes  bool
	debug      bool

	report     report.Report
	ask        console.Asker
	interrupts *console.Interrupts
	stdout     *console.Stream // differs from report.Out with --json, which discards the text
	secrets    *secrets.Store
	engine     *provision.Engine // once connected
	earlyLogin *earlyLogin       // with create --ssh
	parsed     bool              // the flags and arguments were accepted
	printsJSON bool              // the object of --json is due at the end
}

// Run carries out a command line, and gives the exit code.
func (p Program) Run(args []string) int {
	ctx, interrupts := console.WatchInterrupts()
	a := &app{Program: p, interrupts: interrupts, secrets: secrets.NewStore(), stdout: console.NewStream(p.Stdout)}
	a.report.Out = a.stdout
	a.report.Err = console.NewStream(p.Stderr)
	a.ask = console.NewAsker(p.Stdin, a.report.Err)
	if info, ok := debug.ReadBuildInfo(); ok && a.Version == "" {
		a.Version = info.Main.Version
	}

	root := a.root()
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.report.Err)
	command, err := root.ExecuteContextC(ctx)
	if a.engine != nil {
		a.engine.Close()
	}
	if errors.Is(err, a.stdout.WriteError()) {
		err = nil // checkOutput reports it, in the same way for every command.
	}
	err = a.reportEnd(ctx, command, args, err)
	outputErr := a.checkOutput()
	if errors.As(err, new(exitStatus)) {
		return exitCode(cmp.Or(outputErr, err))
	}
	return exitCode(cmp.Or(err, outputErr))
}

// reportEnd prints a command's error and its JSON. It returns the error that decides the exit code.
func (a *app) reportEnd(ctx context.Context, command *cobra.Command, args []string, err error) error {
	badCommandLine := err != nil && !a.parsed
	failedAfterSignal := err != nil && ctx.Err() != nil && !errors.Is(err, apply.ErrInterrupted)
	switch {
	case badCommandLine:
		err = model.UsageError(err.Error())
		// Parsing stops at the mistake, which may come before --json.
		a.printsJSON = a.json || slices.Contains(args, "--json")
	case errors.Is(err, context.Canceled) || failedAfterSignal:
		err = apply.ErrInterrupted
	}
	failure := err
	if errors.As(err, new(exitStatus)) {
		failure = nil
	}
	if failure != nil {
		a.report.Failure(failure)
	}
	if badCommandLine {
		a.report.Err.Note("usage: %s", command.UseLine())
		a.report.Err.Note("`%s --help` says more.", command.CommandPath())
	}
	if a.printsJSON {
		_ = a.report.WriteJSON(a.stdout, failure) // The stream remembers a failed write.
	}
	return err
}

// checkOutput fails a command whose output was lost, as on a full disk.
func (a *app) checkOutput() error {
	for _, stream := range []*console.Stream{a.stdout, a.report.Err} {
		if stream.LostOutput() {
			err := fmt.Errorf("the output is incomplete: %w", stream.WriteError())
			a.report.Failure(err)
			return err
		}
	}
	return nil
}

var errDeclined = errors.New("not confirmed, so nothing was changed")

// exitStatus is an exit code that needs no message, such as that of an ssh session.
type exitStatus int

// exitWorkToDo is the answer of plan --exit-code.
const exitWorkToDo exitStatus = 3

func (code exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(code)) }

func exitCode(err error) int {
	if code, found := errors.AsType[exitStatus](err); found {
		return int(code)
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, apply.ErrInterrupted) || errors.Is(err, errDeclined):
		return 130
	case errors.As(err, new(model.Problems)), errors.As(err, new(model.Problem)),
		errors.As(err, new(model.UsageError)):
		return 2
	default:
		return 1
	}
}

func usageErrorf(format string, values ...any) error {
	return model.UsageError(fmt.Sprintf(format, values...))
}

// configOrEmpty is for commands that can do without the file.
func (a *app) configOrEmpty() (*model.Config, error) {
	path, err := config.Path(a.configFlag)
	if err != nil {
		return nil, err
	}
	loaded, err := config.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &model.Config{Path: path}, nil
	}
	return loaded, err
}

// connect makes the engine. It sends nothing yet.
func (a *app) connect() error {
	loaded, err := a.configOrEmpty()
	if err != nil {
		return err
	}
	if len(loaded.Hosts) == 0 {
		return model.Problems{{
			At: model.Position{File: loaded.Path}, Cause: "no host is configured",
			Fix: "set one up with `pvefleet` or `pvefleet hosts add`, or look around with `pvefleet demo`",
		}}
	}
	a.engine = provision.New(loaded, a.secrets)
	a.engine.StateDir, _ = config.StateDir() // Without one, runs do not wait for each other.
	if a.ProbeSSH != nil {
		a.engine.ProbeSSH = a.ProbeSSH
	}
	return nil
}

// online wraps the body of a command that needs the hosts.
func (a *app) online(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := a.connect(); err != nil {
			return err
		}
		return run(command.Context(), args)
	}
}

// selectHosts resolves names, globs and groups. None means every host.
func (a *app) selectHosts(patterns []string) ([]string, error) {
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	return a.engine.Config().Select(patterns)
}
