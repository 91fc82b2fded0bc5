package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
)

func (a *app) planCommand() *cobra.Command {
	var flags fleetFlags
	var explain, exitCode bool
	command := &cobra.Command{
		Use:     "plan FILE",
		Short:   "Show what apply would do, and change nothing",
		Example: "  pvefleet plan k3s.toml --only 'worker-*' --explain",
		Args:    argumentCount(1, 1),
		RunE: a.online(func(ctx context.Context, args []string) error {
			request, err := a.readRequest(a.engine.Config(), args[0], &flags)
			if err != nil {
				return err
			}
			p, err := a.makePlan(ctx, func() (*plan.Plan, error) { return a.engine.Plan(ctx, request) })
			if err != nil {
				return err
			}
			a.report.Plan(p, explain)
			if exitCode && !p.HostsFailed() && !p.Matches() {
				return exitWorkToDo
			}
			return hostsFailed(p.Hosts)
		}),
	}
	a.planFlags(command, &flags)
	command.Flags().BoolVar(&explain, "explain", false, "say which layer gave each value")
	command.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 3 if the hosts differ from the file")
	return command
}

func (a *app) applyCommand() *cobra.Command {
	var flags fleetFlags
	var options apply.Options
	command := &cobra.Command{
		Use:   "apply FILE",
		Short: "Bring the hosts to what a fleet file says",
		Long: "Bring the hosts to what a fleet file says.\n" +
			"No VM or system is deleted without --prune, --rebuild or --replace.",
		Example: "  pvefleet apply k3s.toml\n  pvefleet apply app.toml --fleet app-staging --var env=staging --yes",
		Args:    argumentCount(1, 1),
		RunE: a.online(func(ctx context.Context, args []string) error {
			request, err := a.readRequest(a.engine.Config(), args[0], &flags)
			if err == nil {
				_, err = a.changeWith(ctx, options, func() (*plan.Plan, error) { return a.engine.Plan(ctx, request) })
			}
			return err
		}),
	}
	a.planFlags(command, &flags)
	noWaitFlag(command, &options.NoWait)
	return command
}

func (a *app) adoptCommand() *cobra.Command {
	var flags fleetFlags
	command := &cobra.Command{
		Use:   "adopt FILE [NAME...]",
		Short: "Take existing VMs into a fleet without recreating them",
		Long: "Take existing VMs into a fleet without recreating them, and bring them to their specs.\n" +
			"Each NAME is a glob, or the name of a VM in the file and on its host. None means all that exist.",
		Example: "  pvefleet adopt web.toml app-01 app-02\n  pvefleet adopt web.toml",
		Args:    argumentCount(1, -1),
		RunE: a.online(func(ctx context.Context, args []string) error {
			request, err := a.readRequest(a.engine.Config(), args[0], &flags)
			if err != nil {
				return err
			}
			request.Adopt = args[1:]
			if len(request.Adopt) == 0 {
				request.Adopt = []string{"*"}
			}
			return a.change(ctx, func() (*plan.Plan, error) { return a.engine.Plan(ctx, request) })
		}),
	}
	a.specFlags(command, &flags)
	return command
}

// readRequest reads a fleet file and the flags that go with it. If either has a problem, the error lists
// every problem that can be found offline.
func (a *app) readRequest(loaded *model.Config, path string, flags *fleetFlags) (plan.Request, error) {
	request, problems := flags.request()
	request.Notify = a.notify
	var err error
	request.Fleet, err = config.LoadFleet(path)
	problems = append(problems, problemsOf(err)...)
	if request.Fleet == nil {
		return request, cmp.Or(problems.Err(), err)
	}
	if len(loaded.Hosts) == 0 {
		a.report.Warn("no host is configured in " + loaded.Path + ", so the file's hosts are taken as written")
		assumeHosts(loaded, request)
	}
	return request, plan.AllProblems(problems, loaded, request)
}

func problemsOf(err error) model.Problems {
	problems, _ := errors.AsType[model.Problems](err)
	return problems
}

func (a *app) notify(text string) { a.report.Err.Note("%s", text) }
