package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"pvefleet/model"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
)

func (a *app) savedHost(name string) (model.Host, error) {
	saved := a.engine.Config()
	host, found := saved.Host(name)
	if found {
		return host, nil
	}
	if _, err := saved.Select([]string{name}); err != nil {
		return host, err
	}
	return host, usageErrorf("give one host by its exact name; `pvefleet hosts` lists them")
}

func (a *app) editHostCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "edit NAME",
		Short: "Change a host's entry in the config",
		Example: "  pvefleet hosts edit pve1 --storage local-zfs --group prod\n" +
			"  pvefleet hosts edit pve1 --read-only=false",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: a.completeArguments(a.hostNames),
	}
	flags := a.hostFlags(command)
	flags.StringVar(&flags.endpoint, "endpoint", "", "the host's `ADDRESS`")
	command.RunE = a.online(func(ctx context.Context, args []string) error {
		return a.editHost(ctx, args[0], flags)
	})
	return command
}

func (a *app) editHost(ctx context.Context, name string, flags *hostFlags) error {
	host, err := a.savedHost(name)
	if err != nil {
		return err
	}
	draft := setup.DraftForHost(a.engine.Config(), host)
	if err := flags.applyTo(&draft); err != nil {
		return err
	}
	if draft.AddressChanged() {
		if err := a.checkNewAddress(ctx, flags, &draft); err != nil {
			return err
		}
	}
	if flags.secretOnStdin || draft.NeedsSecret() {
		err = a.askForNewSecret(ctx, flags, &draft)
	} else {
		err = a.chooseKeyring(ctx, flags, &draft, false)
	}
	if err != nil {
		return err
	}

	changes := describeEdit(draft)
	if len(changes) == 0 {
		a.report.Err.Line("Nothing to change. `pvefleet hosts edit --help` lists what can be.")
		return nil
	}
	a.report.Err.Line("%s", a.report.Err.Strong.Paint(name))
	for _, change := range changes {
		a.report.Err.Hang("  ", kit.Style{}, change)
	}
	if err := a.confirm(ctx, "Go ahead?"); err != nil {
		return err
	}
	if host, err = draft.Save(ctx); err != nil {
		return err
	}
	a.report.Out.Line("Saved %s. `pvefleet doctor %s` checks it.", host.Name, host.Name)
	return nil
}

// checkNewAddress looks at the certificate there. An address that does not answer or is not trusted can still be
// saved, since a host may be moved later and no secret goes to an untrusted one.
func (a *app) checkNewAddress(ctx context.Context, flags *hostFlags, draft *setup.Draft) error {
	certificate, err := draft.Probe(ctx)
	mayAsk := !a.yes && a.ask.Possible() && !flags.namesCertificate()
	switch {
	case err != nil:
		a.report.Warn("the new address does not answer: " + err.Error())
		return ctx.Err()
	case certificate.Trusted || mayAsk:
		return a.askToTrust(ctx, flags, draft, certificate)
	}
	a.report.Warn("the certificate at the new address is not trusted; if it is the host's, pin it with --fingerprint " +
		certificate.Fingerprint)
	return nil
}

func describeEdit(draft setup.Draft) []string {
	var lines []string
	for _, change := range draft.Changes() {
		if change.Secret {
			lines = append(lines, change.Key+": changed")
		} else {
			lines = append(lines, fmt.Sprintf("%s: %q %s %q", change.Key, change.From, kit.SymbolArrow, change.To))
		}
	}
	if draft.UseKeyring {
		lines = append(lines, "the secret goes to the system keyring")
	}
	return lines
}
