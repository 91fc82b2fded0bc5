// Package ui is the terminal program. It wires the screens together, and makes sure that a run outlives the terminal.
//
// [Run] shows the program until the user quits, and returns the results that are to be printed afterwards.
package ui

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/ui/hosts"
	"pvefleet/ui/nav"
	"pvefleet/ui/review"
)

// Options say what the program opens on.
type Options struct {
	Config               *model.Config // nil: there is none yet
	ConfigPath, StateDir string
	ConfigFlag           string       // the path that --config gave, if any
	FleetPath            string       // opens on this file's plan
	Request              plan.Request // goes with FleetPath; its Fleet is read from there
	Demo                 bool
	Version              string
	Stdin                io.Reader           // nil means os.Stdin
	Stdout               io.Writer           // nil means os.Stdout
	Program              []tea.ProgramOption // for a terminal that cannot be asked its size or colours
}

// Exit is what is left to do once the screen is gone.
type Exit struct {
	Results     []apply.Result // to print; without the failures that were retried
	WantsDemo   bool
	Interrupted bool // the last run was stopped before its end
}

// Run shows the program until the user quits. If the terminal is lost, runs go on to their end. If ctx ends or
// SIGTERM comes, they start nothing new and finish what is under way. SIGINT acts as ctrl+c.
func Run(ctx context.Context, options Options) (Exit, error) {
	screenCtx, closeScreens := context.WithCancel(ctx)
	defer closeScreens()
	env := nav.NewEnv(screenCtx, options.Config, options.ConfigPath, options.StateDir)
	defer env.Close()
	env.Demo = options.Demo
	env.Version = options.Version
	env.ConfigFlag = options.ConfigFlag
	env.Routes = routes
	screens := []nav.Screen{hosts.New(env)}
	switch {
	case options.FleetPath == "":
	case len(env.Config.Hosts) == 0:
		env.Warn("Set up a host first; then press o to open " + options.FleetPath) // It stays until a key is pressed.
	default:
		screens = append(screens, review.File(env, options.FleetPath, options.Request))
	}

	if options.Stdin == nil {
		options.Stdin = os.Stdin
	}
	if options.Stdout == nil {
		options.Stdout = os.Stdout
	}
	terminal := watchTerminal(options.Stdin)
	defer terminal.close()
	options.Program = append(options.Program,
		tea.WithFPS(nav.FrameRate),
		tea.WithInput(terminal.input),
		tea.WithOutput(options.Stdout),
		tea.WithFilter(interruptAsKey))
	program := tea.NewProgram(nav.NewShell(env, screens...), options.Program...)
	defer context.AfterFunc(terminal.lost, program.Quit)()
	defer context.AfterFunc(ctx, program.Quit)()
	_, err := program.Run()
	closeScreens()

	// A read or a write that fails may be seen before the hang-up that caused it.
	lost := terminal.lost.Err() != nil || err != nil && !errors.Is(err, tea.ErrProgramPanic) && len(env.Runs) > 0
	if lost {
		err = nil
	}
	return finish(ctx, env, lost || err != nil), err
}

func interruptAsKey(_ tea.Model, msg tea.Msg) tea.Msg {
	if _, interrupt := msg.(tea.InterruptMsg); interrupt {
		return nav.Interrupt{}
	}
	return msg
}

// finish waits for every run and its log.
func finish(ctx context.Context, env *nav.Env, runToEnd bool) Exit {
	exit := Exit{WantsDemo: env.WantsDemo}
	for _, run := range env.Runs {
		if !runToEnd {
			run.Drain()
		}
		stop := context.AfterFunc(ctx, run.Drain)
		_, _ = run.Recorded() // The run screen has already warned of a log that could not be written.
		result := run.Wait()
		stop()
		exit.Interrupted = result.Interrupted
		if run.Retried {
			hasFailed := func(outcome apply.Outcome) bool { return outcome.Err != nil }
			result.Outcomes = slices.DeleteFunc(slices.Clone(result.Outcomes), hasFailed)
			result.Hosts = nil
			result.Interrupted = false
		}
		exit.Results = append(exit.Results, result)
	}
	return exit
}
