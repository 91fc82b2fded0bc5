package cli

import (
	"context"
	"fmt"
	"slices"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/wording"
)

// mostTries at one secret or code: failed logins get accounts locked.
const mostTries = 3

// loggedIn runs read. On a terminal it asks for the secrets and codes that its hosts lacked, and runs it again.
func (a *app) loggedIn(ctx context.Context, read func() ([]provision.HostReport, error)) error {
	tries := map[string]int{} // by question
	for {
		hosts, err := read()
		if ctx.Err() != nil {
			return ctx.Err()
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

func (a *app) askLogin(ctx context.Context, report provision.HostReport, tries map[string]int) (given bool, err error) {
	kind := proxmox.KindOf(report.Err)
	if kind == 0 || !a.ask.Possible() {
		return false, nil
	}
	host, _ := a.engine.Config().Host(report.Name)
	what, ask, give := secretName(host), a.ask.Secret, func(secret string) { a.secrets.Give(host.Name, secret) }
	if kind == proxmox.NeedCode {
		what, ask, give = "One-time code", a.ask.Text, a.engine.Client(host.Name).GiveCode
	}
	question := fmt.Sprintf("%s of %s on %s (Enter skips the host):", what, textutil.Printable(proxmox.CallerOf(host.Host)), host.Name)
	mistyped := kind == proxmox.Unauthorized && tries[question] > 0
	if kind != proxmox.NeedSecret && kind != proxmox.NeedCode && !mistyped || tries[question] >= mostTries {
		return false, nil
	}
	if tries[question]++; tries[question] > 1 {
		a.report.Err.Warn(report.Err.Error())
	}
	answer, err := ask(ctx, question)
	if answer == "" {
		tries[question] = mostTries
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
func hostsFailed(hosts []provision.HostReport) error {
	failed := slices.DeleteFunc(slices.Clone(hosts), func(host provision.HostReport) bool { return !host.Failed() })
	switch len(failed) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("host %s failed%s", failed[0].Name, firstProblem(hosts))
	default:
		return fmt.Errorf("%s failed%s", wording.Count(len(failed), "host"), firstProblem(hosts))
	}
}

// firstProblem lets an error end on a failed check, which a long plan has scrolled away.
func firstProblem(hosts []provision.HostReport) string {
	for _, host := range hosts {
		if len(host.Problems) > 0 {
			return "; on " + host.Name + ": " + host.Problems[0]
		}
	}
	return ""
}
