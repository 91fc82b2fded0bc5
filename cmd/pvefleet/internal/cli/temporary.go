package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"pvefleet/model/config"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/runlog"
)

func temporaryName() string { return "tmp-" + strings.ToLower(rand.Text()[:5]) }

// temporarySettings keep a VM from starting with its node, and let it be deleted at once and whole.
var temporarySettings = []flagSetting{
	{"--rm", "on_boot", "false"}, {"--rm", "protection", "false"},
	{"--rm", "on_destroy.stop", "true"}, {"--rm", "on_destroy.purge", "true"},
}

// createTemporary is `create --ssh --rm`. Whatever ends the session, the VM that it made is deleted.
func (a *app) createTemporary(ctx context.Context, request plan.Request) error {
	// While these signals are caught, a second one cannot cut the deletion short.
	session, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	request.Session = marker.NewSession()
	login := &earlyLogin{session: session, temporary: true}
	a.earlyLogin = login

	var planned inventory.VM
	result, err := a.changeWith(session, apply.Options{}, func() (*plan.Plan, error) {
		p, err := a.engine.Plan(session, request)
		if err != nil || len(p.Items) == 0 {
			return p, err
		}
		planned = p.Items[0].VM
		if planned.Status != "" {
			return nil, usageErrorf("%s exists, and --rm is only for a new VM; choose another name, or leave it out",
				planned.Name)
		}
		return p, nil
	})
	if len(result.Outcomes) == 0 || !result.Outcomes[0].Acted {
		return err
	}
	switch {
	case login.happened:
		err = login.err
	case err == nil:
		err = a.logInWhenReady(session, result.Outcomes[0].VM)
	}
	if session.Err() != nil {
		err = apply.ErrInterrupted
	}
	if deleteErr := a.deleteTemporary(context.WithoutCancel(ctx), request.Session, planned); deleteErr != nil {
		return &proxmox.Error{
			Message: fmt.Sprintf("%s may be left on %s: %v", planned.Name, planned.Host, deleteErr),
			Fix:     "pvefleet destroy " + planned.Host + "/" + planned.Name,
		}
	}
	return err
}

// endsWithSession reports whether the run makes a temporary VM. A signal then ends it without a question.
func (a *app) endsWithSession() bool { return a.earlyLogin != nil && a.earlyLogin.temporary }

// logInWhenReady is sshWhenReady with runSSH, so it returns after the session.
func (a *app) logInWhenReady(ctx context.Context, vm inventory.VM) error {
	vm, err := a.awaitSSH(ctx, vm)
	if err != nil {
		return err
	}
	return runSSH(ctx, vm)
}

// deleteTemporary asks nothing, because the plan that made the VM has said that it goes.
func (a *app) deleteTemporary(ctx context.Context, session marker.Session, planned inventory.VM) error {
	p, err := a.engine.PlanEndSession(ctx, session, planned)
	if err != nil {
		return err
	}
	run := a.engine.Start(p, apply.Options{})
	if p.Acts() {
		a.report.Err.Note("Deleting %s.", p.Items[0].Name)
	}
	logged := false
	if stateDir, err := config.StateDir(); err == nil && p.Acts() {
		_, err = runlog.Record(stateDir, run)()
		logged = err == nil
	}
	result := run.Wait()
	a.report.Result(result)
	return resultError(result, logged)
}
