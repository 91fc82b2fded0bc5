package setup

import (
	"context"
	"errors"
	"strings"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
)

// saveEdit lays the editor's fields over the host as the file has it now, so that an edit made by hand meanwhile stays.
func saveEdit(ctx context.Context, path, name string, edited model.Host, keyring bool) error {
	cfg, err := config.Load(path)
	if err != nil {
		return err
	}
	old, found := cfg.Host(name)
	if !found {
		return errors.New(name + " is no longer in " + path)
	}
	if err := checkName(cfg, edited.Name); err != nil && !strings.EqualFold(edited.Name, name) {
		return err
	}
	host, keep := old, setup.InFile
	host.Endpoint, host.Headers, host.Groups, host.ReadOnly = edited.Endpoint, edited.Headers, edited.Groups, edited.ReadOnly
	host.Fingerprint, host.CAFile, host.Insecure = edited.Fingerprint, edited.CAFile, edited.Insecure
	// The keyring files a secret under its address, so it has to follow.
	if keyring && host.Endpoint != old.Endpoint && old.Secret == (hostconfig.Credential{}) {
		if secret, err := secrets.NewStore().Secret(ctx, old.Host); err == nil {
			host.Secret.Value, keep = secret, setup.InKeyring
		}
	}
	if err := setup.Save(ctx, path, host, keep); err != nil || edited.Name == name {
		return err
	}
	return config.RenameHost(path, name, edited.Name)
}
