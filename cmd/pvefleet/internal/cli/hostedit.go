package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
	"pvefleet/model/tree"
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
	return host, misuse("give one host by its exact name; `pvefleet hosts` lists them")
}

func (a *app) editHostCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "edit NAME",
		Short:             "Change a host's entry in the config",
		Example:           "  pvefleet hosts edit pve1 --storage local-zfs --group prod\n  pvefleet hosts edit pve1 --read-only=false",
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeArguments(a.hostNames),
	}
	flags := a.hostFlags(command)
	flags.StringVar(&flags.endpoint, "endpoint", "", "the host's `ADDRESS`")
	command.RunE = a.online(func(ctx context.Context, args []string) error { return a.editHost(ctx, args[0], flags) })
	return command
}

func (a *app) editHost(ctx context.Context, name string, f *hostFlags) error {
	before, err := a.savedHost(name)
	if err != nil {
		return err
	}
	host, err := f.apply(before)
	if err = cmp.Or(err, f.checkNameIsFree(a.engine.Config(), before)); err != nil {
		return err
	}
	keep, err := a.editSecret(ctx, f, before, &host)
	if err != nil {
		return err
	}
	changes := hostChanges(before, host, keep)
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
	if host.Name = cmp.Or(host.Name, name); host.Name != name {
		if err := config.RenameHost(a.engine.Config().Path, name, host.Name); err != nil {
			return err
		}
	}
	if err := setup.Save(ctx, a.engine.Config().Path, host, keep); err != nil {
		return err
	}
	a.report.Out.Line("Saved %s. `pvefleet doctor %s` checks it.", host.Name, host.Name)
	return nil
}

// editSecret puts a secret that is new, or has to move, in host.Secret.Value.
func (a *app) editSecret(ctx context.Context, f *hostFlags, before model.Host, host *model.Host) (setup.Keep, error) {
	unplaced := host.Secret == hostconfig.Credential{}
	switch {
	case f.stdin || unplaced && host.TokenID != before.TokenID:
		return a.newSecret(ctx, f, host)
	case unplaced && host.Endpoint != before.Endpoint: // the keyring knows a secret by its endpoint
		host.Secret.Value, _ = a.secrets.Secret(ctx, before.Host) // without one there, it is asked for as before
		return setup.InKeyring, nil
	case f.keyring && host.Secret.Value != "":
		return a.whereToKeep(ctx, f)
	}
	return setup.InFile, nil
}

// hostChanges describes an edit, without the values that may be secret.
func hostChanges(before, after model.Host, keep setup.Keep) (changes []string) {
	was, now := hostFacts(before), hostFacts(after)
	keys := slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(now)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		field, _ := model.Lookup(strings.TrimPrefix(key, "defaults."))
		switch {
		case was[key] == now[key]:
		case key == "secret" || field.Secret || strings.HasPrefix(key, "headers."):
			changes = append(changes, key+": changed")
		default:
			changes = append(changes, fmt.Sprintf("%s: %q %s %q", key, was[key], kit.SymbolArrow, now[key]))
		}
	}
	if keep == setup.InKeyring && after.Secret.Value != "" {
		changes = append(changes, "the secret goes to the system keyring")
	}
	return changes
}

func hostFacts(host model.Host) map[string]string {
	facts := map[string]string{
		"name": host.Name, "endpoint": host.Endpoint, "token_id": host.TokenID, "username": host.Username, "secret": fmt.Sprintf("%q", host.Secret),
		"fingerprint": host.Fingerprint, "ca_file": host.CAFile, "insecure": fmt.Sprint(host.Insecure),
		"read_only": fmt.Sprint(host.ReadOnly), "parallel": fmt.Sprint(host.Parallel), "groups": strings.Join(host.Groups, ", "),
	}
	var flatten func(key string, value model.Value)
	flatten = func(key string, value model.Value) {
		facts[key] = value.Text
		for i, item := range value.Items {
			flatten(fmt.Sprintf("%s[%d]", key, i), item)
		}
		for _, member := range value.Members {
			flatten(key+"."+member.Key, member.Value)
		}
	}
	flatten("vars", tree.TableOf(host.Vars, tree.Text))
	flatten("headers", tree.TableOf(host.Headers, tree.Text))
	flatten("defaults", host.Defaults.Table())
	return facts
}
