package cli

import (
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
)

// hostFlags are a host's keys in config.toml, as flags.
type hostFlags struct {
	*pflag.FlagSet
	name, endpoint                     string
	fingerprint, caFile                string
	tokenID, secretEnv, secretCommand  string
	storage, bridge                    string
	groups, vars, headers, settings    []string
	parallel                           int
	insecure, readOnly, stdin, keyring bool
}

func (a *app) hostFlags(command *cobra.Command) *hostFlags {
	f := &hostFlags{FlagSet: command.Flags()}
	f.StringVar(&f.name, "name", "", "the host's `NAME` in the config")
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
	f.Visit(func(flag *pflag.Flag) { check(flag.Name, f.applyFlag(&host, flag.Name)) })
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

	set := func(flag, key, text string) (faults model.Problems) {
		host.Defaults, faults = host.Defaults.With(key, text, flagPosition("--"+flag))
		return faults
	}
	if f.Changed("storage") {
		problems = append(problems, set("storage", "disk.storage", f.storage)...)
	}
	if f.Changed("bridge") {
		problems = append(problems, set("bridge", "network.bridge", f.bridge)...)
	}
	for _, setting := range f.settings {
		values, faults := pairs("--set", []string{setting})
		for key, text := range values {
			faults = set("set", key, text)
		}
		problems = append(problems, faults...)
	}
	if len(problems) > 0 {
		return host, problems
	}
	return host, trySaving(host)
}

func (f *hostFlags) applyFlag(host *model.Host, flag string) (err error) {
	switch flag {
	case "name":
		host.Name = f.name
	case "endpoint":
		host.Endpoint, err = hostconfig.ParseEndpoint(f.endpoint)
	case "fingerprint", "ca-file", "insecure":
		if flag == "insecure" && !f.insecure {
			host.Insecure = false
			break
		}
		if host.Fingerprint, host.CAFile, host.Insecure = "", f.caFile, f.insecure; f.fingerprint != "" {
			host.Fingerprint, err = hostconfig.ParseFingerprint(f.fingerprint)
		}
	case "token-id":
		var secret string
		before := host.TokenID
		if host.TokenID, secret, err = hostconfig.ParseToken(f.tokenID); secret != "" {
			return misuse("other users can read a process's arguments; leave the secret out, and give it with --secret-stdin")
		}
		if host.Username = ""; host.TokenID != before {
			host.Secret = hostconfig.Credential{}
		}
	case "token-secret-env", "token-secret-cmd": // visited after token-id
		if host.Secret = (hostconfig.Credential{Env: f.secretEnv, Command: f.secretCommand}); host.TokenID == "" {
			return misuse("this goes with --token-id")
		}
	}
	return err
}

func (f *hostFlags) checkNameIsFree(saved *model.Config, host model.Host) error {
	for _, other := range saved.Hosts {
		if other.Name != host.Name && strings.EqualFold(other.Name, f.name) {
			return misuse("--name: another host is called %s", other.Name)
		}
	}
	return nil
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
		return misuse("%s", strings.ReplaceAll(err.Error(), path, "the flags"))
	}
	return nil
}
