package cli

import (
	"context"
	"errors"
	"fmt"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/wording"
)

// maxLoginAttempts limits the tries at one secret or code, because failed logins get accounts locked.
const maxLoginAttempts = 3

// withLogin runs read. On a terminal it asks for the secrets and codes that its hosts lacked, and runs it again.
func (a *app) withLogin(ctx context.Context, read func() ([]inventory.HostReport, error)) error {
	tries := map[string]int{} // by question
	for {
		hosts, err := read()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if search, incomplete := errors.AsType[*inventory.IncompleteSearchError](err); incomplete {
			hosts = search.Hosts
		}
		again := false
		for _, host := range hosts {
			given, err := a.askLogin(ctx, host, tries)
			if err != nil {
				return err
			}
			again = again || given
		}
		if !again {
			return err
		}
	}
}

// askLogin asks for the secret or code that a host lacks, and reports whether the user gave one.
func (a *app) askLogin(ctx context.Context, report inventory.HostReport, tries map[string]int) (bool, error) {
	kind := proxmox.KindOf(report.Err)
	if kind == 0 || !a.ask.Possible() {
		return false, nil
	}
	host, _ := a.engine.Config().Host(report.Name)
	what := secretName(host)
	ask := a.ask.Secret
	give := func(secret string) { a.secrets.Give(host.Name, secret) }
	if kind == proxmox.NeedCode {
		what = codeName(report.Err)
		ask = a.ask.Text
		give = a.engine.Client(host.Name).GiveCode
	}
	caller := textutil.Printable(proxmox.CallerOf(host.Host))
	question := fmt.Sprintf("%s of %s on %s (Enter skips the host):", what, caller, host.Name)
	mistyped := kind == proxmox.Unauthorized && tries[question] > 0
	answerHelps := kind == proxmox.NeedSecret || kind == proxmox.NeedCode || mistyped
	if !answerHelps || tries[question] >= maxLoginAttempts {
		return false, nil
	}
	tries[question]++
	if tries[question] > 1 {
		a.report.Err.Warn(report.Err.Error())
	}
	answer, err := ask(ctx, question)
	if answer == "" {
		tries[question] = maxLoginAttempts
		return false, err
	}
	give(answer)
	return true, nil
}

func secretName(host model.Host) string {
	if host.TokenID != "" {
		return "Secret"
	}
	return "Password"
}

// hostsFailed is the error of a command that could not do its job on every host.
func hostsFailed(hosts []inventory.HostReport) error {
	failed := sliceutil.Filter(hosts, inventory.HostReport.Failed)
	switch len(failed) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("host %s failed", failed[0].Name)
	default:
		return fmt.Errorf("%s failed", wording.Count(len(failed), "host"))
	}
}

// codeName says what to ask for after an error of kind proxmox.NeedCode.
func codeName(err error) string {
	if proxmox.NeedsRecoveryKey(err) {
		return "Recovery key"
	}
	return "One-time code"
}
