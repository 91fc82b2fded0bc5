// Package ui is the terminal program: it wires the screens together, and sees to it that a run outlives the terminal.
package ui

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/provision"
	"pvefleet/ui/hosts"
	"pvefleet/ui/nav"
	"pvefleet/ui/review"
)

// Options say what the program opens on.
type Options struct {
	Config               *model.Config // nil: there is none yet
	ConfigPath, StateDir string
	FleetPath            string            // opens on this file's plan
	Request              provision.Request // goes with FleetPath; its Fleet is read from there
	Demo                 bool
	Version              string
	Stdin                io.Reader // nil: the process's own; so too Stdout
	Stdout               io.Writer
	Program              []tea.ProgramOption // for a terminal that cannot be asked its size or colours
}

// Exit is what is left to do once the screen is gone.
type Exit struct {
	Results     []provision.Result // to print; without the failures that were retried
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
	env.Demo, env.Version, env.Routes = options.Demo, options.Version, routes
	screens := []nav.Screen{hosts.New(env)}
	switch {
	case options.FleetPath == "":
	case len(env.Config.Hosts) == 0:
		env.Warn("Set up a host first; then press o to open " + options.FleetPath) // stays until a key is pressed
	default:
		screens = append(screens, review.File(env, options.FleetPath, options.Request))
	}

	if options.Stdin == nil {
		options.Stdin = os.Stdin
	}
	if options.Stdout == nil {
		options.Stdout = os.Stdout
	}
	line := watchLine(options.Stdin)
	defer line.close()
	program := tea.NewProgram(nav.NewShell(env, screens...),
		append(options.Program, tea.WithFPS(nav.FrameRate), tea.WithInput(line.input), tea.WithOutput(options.Stdout), tea.WithFilter(interruptAsKey))...)
	defer context.AfterFunc(line.lost, program.Quit)()
	defer context.AfterFunc(ctx, program.Quit)()
	_, err := program.Run()
	closeScreens()

	// A read or a write that fails may be seen before the hang-up that caused it.
	lost := line.lost.Err() != nil || err != nil && !errors.Is(err, tea.ErrProgramPanic) && len(env.Runs) > 0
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
func finish(ctx context.Context, env *nav.Env, toTheEnd bool) Exit {
	exit := Exit{WantsDemo: env.WantsDemo}
	for _, run := range env.Runs {
		if !toTheEnd {
			run.Drain()
		}
		stop := context.AfterFunc(ctx, run.Drain)
		_, _ = run.Recorded() // the screen has told of a log that cannot be kept, if it was there to tell
		result := run.Wait()
		stop()
		exit.Interrupted = result.Interrupted
		if run.Retried {
			result.Outcomes = slices.DeleteFunc(slices.Clone(result.Outcomes), func(outcome provision.Outcome) bool { return outcome.Err != nil })
			result.Hosts, result.Interrupted = nil, false
		}
		exit.Results = append(exit.Results, result)
	}
	return exit
}
