package cli

import (
	"context"
	"errors"
	"fmt"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/model/config"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/ansible"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/runlog"
)

// planner makes a plan. It is called again after a secret was asked for.
type planner func() (*plan.Plan, error)

func (a *app) makePlan(ctx context.Context, planOnce planner) (p *plan.Plan, err error) {
	err = a.withLogin(ctx, func() ([]inventory.HostReport, error) {
		if p, err = planOnce(); err != nil {
			return nil, err
		}
		return p.Hosts, nil
	})
	return p, err
}

// change takes the steps of every command that changes a host: it plans, shows the plan, asks, runs and reports.
func (a *app) change(ctx context.Context, planOnce planner) error {
	_, err := a.changeWith(ctx, apply.Options{}, planOnce)
	return err
}

func (a *app) changeWith(
	ctx context.Context, options apply.Options, planOnce planner,
) (result apply.Result, err error) {
	console.OutliveTerminal()
	p, err := a.makePlan(ctx, planOnce)
	if err != nil {
		return result, err
	}
	a.report.PlanToConfirm(p, a.yes)
	logPath := ""
	if p.Acts() {
		if err := a.confirmPlan(ctx, p); err != nil {
			return result, err
		}
		if result, logPath, err = a.runPlan(ctx, p, options); err != nil {
			return result, err
		}
	} else {
		result = a.engine.Start(p, options).Wait()
	}
	result = a.engine.WithAddresses(ctx, result)
	a.report.Run(p, result, logPath)
	return result, resultError(result, logPath != "")
}

// confirmPlan asks, unless the run only watches first boots.
func (a *app) confirmPlan(ctx context.Context, p *plan.Plan) error {
	switch {
	case p.OnlyWaits():
		return nil
	case p.Deletes():
		return a.confirm(ctx, "What is lost cannot be brought back. Go ahead?")
	default:
		return a.confirm(ctx, "Go ahead?")
	}
}

// confirm returns nil once the user agrees to what was shown.
func (a *app) confirm(ctx context.Context, question string) error {
	if a.yes {
		return nil
	}
	if !a.ask.Possible() {
		return usageErrorf("there is no terminal to ask on, so nothing was changed; add --yes to go ahead")
	}
	agreed, err := a.ask.Confirm(ctx, question)
	if err == nil && !agreed {
		return errDeclined
	}
	return err
}

// runPlan carries a plan out while it prints the progress and writes the log.
func (a *app) runPlan(
	ctx context.Context, p *plan.Plan, options apply.Options,
) (result apply.Result, logPath string, err error) {
	signals, restore := a.interrupts.Divert()
	defer restore()
	if err := ctx.Err(); err != nil {
		return result, "", err
	}
	a.report.Err.Line("")
	stateDir, err := config.StateDir()
	if err != nil {
		return result, "", err
	}
	options.Playbooks = ansible.Runner(stateDir)
	run := a.engine.Start(p, options)
	waitForLog := runlog.Record(stateDir, run)
	a.watch(run, signals)
	if logPath, err = waitForLog(); err != nil {
		a.report.Warn("the log of this run could not be kept: " + err.Error())
	}
	return run.Wait(), logPath, nil
}

// resultError is the command's error for a run's result, or nil if all went well.
func resultError(result apply.Result, logged bool) error {
	notDone := sliceutil.Filter(result.Outcomes, func(outcome apply.Outcome) bool { return outcome.Err != nil })
	text := fmt.Sprintf("%d of %d are not done", len(notDone), len(result.Outcomes))
	switch len(notDone) {
	case 0:
		text = "nothing is left to do"
	case 1:
		text = notDone[0].Name + " is not done"
	}
	if logged {
		text += "; `pvefleet logs` shows the whole run"
	}
	switch {
	case result.Interrupted:
		return fmt.Errorf("%w: %s", apply.ErrInterrupted, text)
	case len(notDone) > 0:
		return errors.New(text)
	default:
		return hostsFailed(result.Hosts)
	}
}
