package cli

import (
	"context"
	"io"
	"strings"
	"time"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
)

// askToTrust settles the certificate before any credential is sent. --yes is no answer to this question.
func (a *app) askToTrust(ctx context.Context, f *hostFlags, draft *setup.Draft, certificate proxmox.Certificate) error {
	if certificate.Trusted {
		draft.Trust(certificate)
		return nil
	}
	out := a.report.Err
	out.Line("%s presents this certificate:", draft.Host.Endpoint)
	out.Table("  ", "", [][]string{
		{"subject", certificate.Subject},
		{"issuer", certificate.Issuer},
		{"expires", certificate.NotAfter.Format(time.DateOnly)},
	})
	out.Line("  %s", out.Strong.Paint(certificate.Fingerprint))
	out.Note("On the node, `pvenode cert info` shows the true fingerprint.")
	switch {
	case f.namesCertificate():
		return &proxmox.Error{
			Kind:    proxmox.Untrusted,
			Message: "that is not the certificate that the flag names, so nothing was sent",
		}
	case !a.ask.Possible():
		return usageErrorf("the certificate is not trusted; if it is the host's, add --fingerprint %s",
			certificate.Fingerprint)
	case draft.Host.Fingerprint != "":
		out.Warn("it is NOT the one that was pinned for this host")
	}
	agreed, err := a.ask.Confirm(ctx, "Trust it?")
	if err != nil {
		return err
	}
	if !agreed {
		return errDeclined
	}
	draft.Trust(certificate)
	return nil
}

// askForNewSecret gives the draft a secret from the user, and a place to keep it.
func (a *app) askForNewSecret(ctx context.Context, f *hostFlags, draft *setup.Draft) error {
	secret, err := a.readSecret(ctx, f, draft.Host)
	if err != nil {
		return err
	}
	draft.Host.Secret = hostconfig.Credential{Value: secret}
	return a.chooseKeyring(ctx, f, draft, true)
}

const maxSecretBytes = 4096

// readSecret asks for a secret on the terminal. Without one, it reads stdin if the flag says so.
func (a *app) readSecret(ctx context.Context, f *hostFlags, host model.Host) (secret string, err error) {
	caller := textutil.Printable(proxmox.CallerOf(host.Host))
	switch {
	case a.ask.Possible():
		secret, err = a.ask.Secret(ctx, secretName(host)+" of "+caller+":")
	case f.secretOnStdin:
		var text []byte
		text, err = io.ReadAll(io.LimitReader(a.Stdin, maxSecretBytes))
		secret = strings.TrimRight(string(text), "\r\n")
	}
	if err == nil && secret == "" {
		return "", usageErrorf("the %s of %s is needed; give it on a terminal, or with --secret-stdin",
			strings.ToLower(secretName(host)), caller)
	}
	return secret, err
}

// chooseKeyring decides whether the secret goes into the keyring. --keyring also moves one that is in the config;
// without the flag, the user is asked only about a new secret.
func (a *app) chooseKeyring(ctx context.Context, f *hostFlags, draft *setup.Draft, secretIsNew bool) (err error) {
	hasSecret := secretIsNew || draft.Host.Secret.Value != ""
	mayAsk := secretIsNew && !f.Changed("keyring") && !a.yes && a.ask.Possible()
	switch {
	case f.keyring && hasSecret:
		if !secrets.KeyringAvailable(ctx) {
			return usageErrorf("no system keyring answers; without --keyring, the secret goes into the config with mode 0600")
		}
		draft.UseKeyring = true
	case mayAsk && secrets.KeyringAvailable(ctx):
		draft.UseKeyring, err = a.ask.Confirm(ctx, "Keep the secret in the system keyring, instead of the config file?")
	}
	return err
}
