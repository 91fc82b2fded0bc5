package setup

import (
	"context"
	"slices"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
)

// Save writes the draft's changes to the host as the config file has it now, so that an edit that was made
// meanwhile stays. It returns the saved host, with Secret.Value still set if that went into the keyring.
func (d Draft) Save(ctx context.Context) (model.Host, error) {
	var before, after model.Host
	var secretMoved bool
	err := config.UpdateHost(d.config.Path, func(current *model.Config) (string, model.Host, error) {
		var err error
		if before, after, err = d.mergeInto(current); err != nil {
			return "", model.Host{}, err
		}
		stored := after
		if d.UseKeyring && after.Secret.Value != "" {
			stored.Secret = hostconfig.Credential{}
			err = secrets.SaveToKeyring(ctx, after.Host, after.Secret.Value)
		} else {
			secretMoved, err = copyKeyringSecret(ctx, before, after)
		}
		return before.Name, stored, err
	})
	if err != nil {
		return model.Host{}, err
	}
	if secretMoved {
		_ = forgetUnusedSecret(ctx, d.config.Path, before) // The edit is saved, and a spare copy does not undo it.
	}
	return after, nil
}

// checkSavable does all that Save does to the config file, except for the final rename.
func (d Draft) checkSavable() error {
	return config.TryUpdateHost(d.config.Path, func(current *model.Config) (string, model.Host, error) {
		before, after, err := d.mergeInto(current)
		return before.Name, after, err
	})
}

// mergeInto returns the draft's host in the current config, before and after the draft's changes.
func (d Draft) mergeInto(current *model.Config) (before, after model.Host, err error) {
	if d.IsNew() {
		after = d.Host
		if after.Name != "" && after.Name == d.suggestedName {
			after.Name = freeName(current, after.Name)
		}
		return model.Host{}, after, checkName(current, after.Name, "")
	}
	before, found := d.findOriginal(current)
	if !found {
		return before, after, config.NoSuchHost(d.config.Path, d.original.Name)
	}
	if after, err = config.MergeHost(d.original, d.Host, before); err != nil {
		return before, after, err
	}
	return before, after, checkName(current, after.Name, before.Name)
}

// findOriginal also finds a host that was renamed meanwhile: it has the same address and login, and a name that the
// config did not have when the draft began.
func (d Draft) findOriginal(current *model.Config) (model.Host, bool) {
	if host, found := current.Host(d.original.Name); found {
		return host, true
	}
	var renamed []model.Host
	for _, host := range current.Hosts {
		if _, existed := d.config.Host(host.Name); !existed && sameAccount(host, d.original) {
			renamed = append(renamed, host)
		}
	}
	if len(renamed) != 1 {
		return model.Host{}, false
	}
	return renamed[0], true
}

func sameAccount(a, b model.Host) bool { return a.Endpoint == b.Endpoint && sameLogin(a, b) }

func sameLogin(a, b model.Host) bool { return proxmox.CallerOf(a.Host) == proxmox.CallerOf(b.Host) }

// usesKeyring reports whether the config names no source for the host's secret.
func usesKeyring(host model.Host) bool { return host.Secret == hostconfig.Credential{} }

// copyKeyringSecret lets a secret follow its host to a new endpoint, since the keyring files it under the endpoint.
func copyKeyringSecret(ctx context.Context, before, after model.Host) (copied bool, err error) {
	if before.Endpoint == after.Endpoint || !sameLogin(before, after) || !usesKeyring(before) || !usesKeyring(after) {
		return false, nil
	}
	secret, err := secrets.NewStore().Secret(ctx, before.Host)
	if proxmox.KindOf(err) == proxmox.NeedSecret {
		return false, nil // The user is asked for it, as before.
	}
	if err != nil {
		return false, err
	}
	return true, secrets.SaveToKeyring(ctx, after.Host, secret)
}

// forgetUnusedSecret removes a login's secret from the keyring, unless a host in the config still has that login.
func forgetUnusedSecret(ctx context.Context, path string, login model.Host) error {
	current, err := config.Load(path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(current.Hosts, func(host model.Host) bool { return sameAccount(host, login) }) {
		return nil
	}
	return secrets.Forget(ctx, login.Host)
}

// Remove takes a host out of the config file, and its secret out of the keyring.
// Nothing changes on the host: RevokeCommand gives the line for that.
func Remove(ctx context.Context, saved *model.Config, name string) error {
	current, err := config.Load(saved.Path)
	if err != nil {
		return err
	}
	host, _ := current.Host(name)
	if err := config.RemoveHost(saved.Path, name); err != nil || !usesKeyring(host) {
		return err
	}
	return forgetUnusedSecret(ctx, saved.Path, host)
}
