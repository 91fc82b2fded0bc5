package cli

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/model/userdir"
	"pvefleet/proxmox/setup"
)

// hostFlags are a host's keys in config.toml, as flags.
type hostFlags struct {
	*pflag.FlagSet
	name     string
	endpoint string

	fingerprint string
	caFile      string
	insecure    bool

	tokenID       string
	secretEnv     string
	secretCommand string
	secretOnStdin bool
	keyring       bool

	storage  string
	bridge   string
	settings []string

	groups   []string
	vars     []string
	headers  []string
	parallel int
	readOnly bool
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
	f.BoolVar(&f.secretOnStdin, "secret-stdin", false, "read the password or the token's secret from stdin")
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

// applyTo changes what the given flags name, and reports all their faults at once.
func (f *hostFlags) applyTo(draft *setup.Draft) error {
	var problems model.Problems
	f.Visit(func(flag *pflag.Flag) {
		if err := f.applyFlag(draft, flag.Name); err != nil {
			problems = append(problems, model.Problem{At: flagPosition("--" + flag.Name), Cause: err.Error()})
		}
	})
	host := &draft.Host
	var varFaults, headerFaults, settingFaults model.Problems
	host.Vars, varFaults = withPairs(host.Vars, "--var", f.vars)
	host.Headers, headerFaults = withPairs(host.Headers, "--header", f.headers)
	host.Defaults, settingFaults = f.withSettings(host.Defaults)
	problems = slices.Concat(problems, varFaults, headerFaults, settingFaults)
	if len(problems) > 0 {
		return problems
	}
	return draft.CheckKeys()
}

// applyFlag applies a flag that sets one key. Flags are visited in alphabetical order.
func (f *hostFlags) applyFlag(draft *setup.Draft, flag string) (err error) {
	host := &draft.Host
	switch flag {
	case "name":
		if f.name != "" {
			host.Name = f.name
			err = draft.CheckName()
		}
	case "endpoint":
		host.Endpoint, err = hostconfig.ParseEndpoint(f.endpoint)
	case "fingerprint", "ca-file", "insecure":
		err = f.applyTrust(draft)
	case "token-id":
		err = f.applyToken(draft)
	case "token-secret-env", "token-secret-cmd":
		host.Secret = hostconfig.Credential{Env: f.secretEnv, Command: f.secretCommand}
		if host.TokenID == "" {
			err = errors.New("this goes with --token-id")
		}
	case "group":
		draft.SetGroups(strings.Join(f.groups, ","))
	case "parallel":
		host.Parallel = f.parallel
	case "read-only":
		host.ReadOnly = f.readOnly
	}
	return err
}

func (f *hostFlags) applyTrust(draft *setup.Draft) error {
	if f.Changed("insecure") && !f.insecure {
		draft.Host.Insecure = false // --insecure=false leaves a pin or a CA file in place.
		return nil
	}
	caFile, err := userdir.Expand(f.caFile)
	fingerprint := ""
	if f.fingerprint != "" {
		fingerprint, err = hostconfig.ParseFingerprint(f.fingerprint)
	}
	draft.SetTrust(fingerprint, caFile, f.insecure)
	return err
}

func (f *hostFlags) applyToken(draft *setup.Draft) error {
	id, secret, err := hostconfig.ParseToken(f.tokenID)
	if secret != "" {
		err = errors.New("other users can read a process's arguments; leave the secret out, and give it with --secret-stdin")
	}
	draft.SetToken(id)
	return err
}

// namesCertificate reports whether a flag says which certificate the host must have.
func (f *hostFlags) namesCertificate() bool { return f.Changed("fingerprint") || f.Changed("ca-file") }

// withSettings applies --storage, --bridge and --set to a host's defaults.
func (f *hostFlags) withSettings(defaults model.Layer) (model.Layer, model.Problems) {
	var problems model.Problems
	set := func(flag, key, text string) {
		var faults model.Problems
		defaults, faults = defaults.With(key, text, flagPosition(flag))
		problems = append(problems, faults...)
	}
	if f.Changed("storage") {
		set("--storage", setup.StorageKey, f.storage)
	}
	if f.Changed("bridge") {
		set("--bridge", setup.BridgeKey, f.bridge)
	}
	for _, setting := range f.settings { // One at a time, because their order matters.
		values, faults := parsePairs("--set", []string{setting})
		problems = append(problems, faults...)
		for key, text := range values {
			set("--set", key, text)
		}
	}
	return defaults, problems
}

// withPairs returns a copy of a map with KEY=VALUE flags applied. An empty value removes its key.
func withPairs(old map[string]string, flag string, given []string) (map[string]string, model.Problems) {
	values, problems := parsePairs(flag, given)
	merged := map[string]string{}
	maps.Copy(merged, old)
	for key, value := range values {
		if value == "" {
			delete(merged, key)
		} else {
			merged[key] = value
		}
	}
	return merged, problems
}
