package cli

import (
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
)

// hostFlags are a host's keys in config.toml, as flags.
type hostFlags struct {
	*pflag.FlagSet
	endpoint, fingerprint, caFile      string
	tokenID, secretEnv, secretCommand  string
	storage, bridge                    string
	groups, vars, headers, settings    []string
	parallel                           int
	insecure, readOnly, stdin, keyring bool
}

func (a *app) hostFlags(command *cobra.Command) *hostFlags {
	f := &hostFlags{FlagSet: command.Flags()}
	f.StringVar(&f.fingerprint, "fingerprint", "", "trust the certificate with this `SHA256` fingerprint")
	f.StringVar(&f.caFile, "ca-file", "", "trust certificates from the CA in this `FILE`")
	f.BoolVar(&f.insecure, "insecure", false, "trust any certificate")
	f.StringVar(&f.tokenID, "token-id", "", "log in with this existing token, as `USER@REALM!NAME`")
	f.StringVar(&f.secretEnv, "token-secret-env", "", "the token's secret is in this environment `VARIABLE`")
	f.StringVar(&f.secretCommand, "token-secret-cmd", "", "the token's secret is printed by this `COMMAND`")
	f.BoolVar(&f.stdin, "secret-stdin", false, "read the password or the token's secret from stdin")
	f.BoolVar(&f.keyring, "keyring", false, "keep the secret in the system keyring instead of the config")
	f.StringVar(&f.storage, "storage", "", "the `STORAGE` for VM disks")
	f.StringVar(&f.bridge, "bridge", "", "the `BRIDGE` for VM networks")
	a.setFlag(command, &f.settings, "set a default for VMs on this host, as `KEY=VALUE`; KEY= unsets it")
	f.StringSliceVar(&f.groups, "group", nil, "the host's groups, each a `NAME`")
	f.StringArrayVar(&f.vars, "var", nil, "set a variable of the host, as `KEY=VALUE`; KEY= unsets it")
	f.StringArrayVar(&f.headers, "header", nil, "send a header to a reverse proxy, as `NAME=VALUE`; NAME= unsets it")
	f.IntVar(&f.parallel, "parallel", 0, "make `N` VMs at once on each node")
	f.BoolVar(&f.readOnly, "read-only", false, "refuse every change to the host")
	command.MarkFlagsMutuallyExclusive("fingerprint", "ca-file", "insecure")
	command.MarkFlagsMutuallyExclusive("token-secret-env", "token-secret-cmd", "secret-stdin")
	return f
}

// apply changes what the flags that were given say, and reports all their faults.
func (f *hostFlags) apply(host model.Host) (model.Host, error) {
	var problems model.Problems
	check := func(flag string, err error) {
		if err != nil {
			problems = append(problems, model.Problem{At: flagPosition("--" + flag), Cause: err.Error()})
		}
	}
	f.Visit(func(flag *pflag.Flag) { check(flag.Name, f.applyConnection(&host, flag.Name)) })
	if f.Changed("group") {
		host.Groups = f.groups
	}
	if f.Changed("parallel") {
		host.Parallel = f.parallel
	}
	if f.Changed("read-only") {
		host.ReadOnly = f.readOnly
	}
	merge := func(flag string, given []string, into map[string]string) map[string]string {
		values, faults := pairs(flag, given)
		problems = append(problems, faults...)
		merged := map[string]string{}
		maps.Copy(merged, into)
		maps.Copy(merged, values)
		maps.DeleteFunc(merged, func(key, _ string) bool { value, given := values[key]; return given && value == "" })
		return merged
	}
	host.Vars, host.Headers = merge("--var", f.vars, host.Vars), merge("--header", f.headers, host.Headers)

	host = setup.Choices{Storage: f.storage, Bridge: f.bridge}.Fill(host)
	for _, setting := range f.settings {
		values, faults := pairs("--set", []string{setting})
		for key, text := range values {
			host.Defaults, faults = host.Defaults.With(key, text, flagPosition("--set"))
		}
		problems = append(problems, faults...)
	}
	if len(problems) > 0 {
		return host, problems
	}
	return host, trySaving(host)
}

func (f *hostFlags) applyConnection(host *model.Host, flag string) (err error) {
	switch flag {
	case "endpoint":
		host.Endpoint, err = model.ParseEndpoint(f.endpoint)
	case "fingerprint", "ca-file", "insecure":
		if flag == "insecure" && !f.insecure {
			host.Insecure = false
			break
		}
		if host.Fingerprint, host.CAFile, host.Insecure = "", f.caFile, f.insecure; f.fingerprint != "" {
			host.Fingerprint, err = model.ParseFingerprint(f.fingerprint)
		}
	case "token-id":
		var secret string
		before := host.TokenID
		if host.TokenID, secret, err = model.ParseToken(f.tokenID); secret != "" {
			return misuse("other users can read a process's arguments; leave the secret out, and give it with --secret-stdin")
		}
		if host.Username = ""; host.TokenID != before {
			host.Secret = model.Credential{}
		}
	case "token-secret-env", "token-secret-cmd": // visited after token-id
		if host.Secret = (model.Credential{Env: f.secretEnv, Command: f.secretCommand}); host.TokenID == "" {
			return misuse("this goes with --token-id")
		}
	}
	return err
}

// trySaving holds a host to the rules of config.toml before anything depends on its being saved.
func trySaving(host model.Host) error {
	dir, err := os.MkdirTemp("", "pvefleet-host-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if host.Secret.Value = ""; host.TokenID == "" {
		host.Username = "root@pam"
	}
	if host.Name == "" {
		host.Name = "new"
	}
	path := filepath.Join(dir, "config.toml")
	if err := config.SaveHost(path, host); err != nil {
		return misuse("%s", strings.ReplaceAll(err.Error(), path, "the host as it would be saved"))
	}
	return nil
}

// readSecret takes a secret from stdin if the flag says so, and else asks for it.
func (a *app) readSecret(ctx context.Context, f *hostFlags, host model.Host) (secret string, err error) {
	switch {
	case a.ask.Possible():
		secret, err = a.ask.Secret(ctx, secretName(host)+" of "+model.Printable(proxmox.CallerOf(host))+":")
	case f.stdin:
		var text []byte
		text, err = io.ReadAll(io.LimitReader(a.Stdin, 4096))
		secret = strings.TrimRight(string(text), "\r\n")
	}
	if err == nil && secret == "" {
		return "", misuse("the %s of %s is needed; give it on a terminal, or with --secret-stdin", strings.ToLower(secretName(host)), proxmox.CallerOf(host))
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
