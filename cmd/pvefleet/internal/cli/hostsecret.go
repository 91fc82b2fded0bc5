package cli

import (
	"context"
	"io"
	"strings"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
)

// newSecret gives a host a secret from the user, and says where to keep it.
func (a *app) newSecret(ctx context.Context, f *hostFlags, host *model.Host) (setup.Keep, error) {
	secret, err := a.readSecret(ctx, f, *host)
	if err != nil {
		return setup.InFile, err
	}
	host.Secret = hostconfig.Credential{Value: secret}
	return a.whereToKeep(ctx, f)
}

// readSecret takes a secret from stdin if the flag says so, and else asks for it.
func (a *app) readSecret(ctx context.Context, f *hostFlags, host model.Host) (secret string, err error) {
	switch {
	case a.ask.Possible():
		secret, err = a.ask.Secret(ctx, secretName(host)+" of "+textutil.Printable(proxmox.CallerOf(host.Host))+":")
	case f.stdin:
		var text []byte
		text, err = io.ReadAll(io.LimitReader(a.Stdin, 4096))
		secret = strings.TrimRight(string(text), "\r\n")
	}
	if err == nil && secret == "" {
		return "", misuse("the %s of %s is needed; give it on a terminal, or with --secret-stdin", strings.ToLower(secretName(host)), proxmox.CallerOf(host.Host))
	}
	return secret, err
}

// whereToKeep settles the place of a new secret.
func (a *app) whereToKeep(ctx context.Context, f *hostFlags) (setup.Keep, error) {
	mayAsk := !f.Changed("keyring") && !a.yes && a.ask.Possible()
	switch {
	case !f.keyring && !mayAsk:
	case !secrets.KeyringAvailable(ctx):
		if f.keyring {
			return setup.InFile, misuse("no system keyring answers; without --keyring, the secret goes into the config with mode 0600")
		}
	case f.keyring:
		return setup.InKeyring, nil
	default:
		if agreed, err := a.ask.Confirm(ctx, "Keep the secret in the system keyring, instead of the config file?"); agreed || err != nil {
			return setup.InKeyring, err
		}
	}
	return setup.InFile, nil
}
