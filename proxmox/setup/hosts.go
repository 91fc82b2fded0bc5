package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
)

func hostsOf(saved *model.Config) []model.Host {
	if saved == nil {
		return nil
	}
	return saved.Hosts
}

// HostFor gives the saved host at an address, so that set-up run again keeps its settings, or else
// a new host without a name. saved may be nil.
func HostFor(saved *model.Config, address string) (model.Host, error) {
	endpoint, err := hostconfig.ParseEndpoint(address)
	if err != nil {
		return model.Host{}, err
	}
	for _, host := range hostsOf(saved) {
		if host.Endpoint == endpoint {
			return host, nil
		}
	}
	return model.Host{Host: hostconfig.Host{Endpoint: endpoint}}, nil
}

// FreeName is wanted, or wanted-2 and so on where a saved host has that name. saved may be nil.
func FreeName(saved *model.Config, wanted string) string {
	return firstUsable(cmp.Or(wanted, "pve"), func(name string) bool {
		return !slices.ContainsFunc(hostsOf(saved), func(host model.Host) bool { return strings.EqualFold(host.Name, name) })
	})
}

func firstUsable(base string, usable func(string) bool) string {
	name := base
	for n := 2; !usable(name); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}

// Pin makes host trust a certificate that the user has accepted. A host that trusts it already is
// left as it is: a certificate from a CA is renewed often, and a pin would break each time.
func Pin(host model.Host, certificate proxmox.Certificate) model.Host {
	if !certificate.Trusted {
		host.Fingerprint, host.CAFile = certificate.Fingerprint, ""
	}
	return host
}

// Keep says where a secret is saved.
type Keep int

const (
	// InFile is the config file, which then has mode 0600.
	InFile Keep = iota
	// InKeyring is the system keyring.
	InKeyring
)

// Save adds or changes a host in the config file at path. keep matters only if host.Secret.Value is
// set. If the keyring fails, nothing is saved, and Save can be called again with InFile.
func Save(ctx context.Context, path string, host model.Host, keep Keep) error {
	if host.Name == "" {
		return errors.New("the host needs a name")
	}
	if keep == InKeyring && host.Secret.Value != "" {
		if err := secrets.SaveToKeyring(ctx, host.Host, host.Secret.Value); err != nil {
			return err
		}
		host.Secret = hostconfig.Credential{}
	}
	return config.SaveHost(path, host)
}

// Remove takes a host out of the config file, and its secret out of the keyring. Nothing changes on
// the host: RevokeCommand gives the line for that.
func Remove(ctx context.Context, saved *model.Config, name string) error {
	host, _ := saved.Host(name)
	if err := config.RemoveHost(saved.Path, name); err != nil {
		return err
	}
	shared := slices.ContainsFunc(saved.Hosts, func(other model.Host) bool {
		return other.Name != name && other.Endpoint == host.Endpoint && proxmox.CallerOf(other.Host) == proxmox.CallerOf(host.Host)
	})
	if shared || host.Secret != (hostconfig.Credential{}) {
		return nil
	}
	return secrets.Forget(ctx, host.Host)
}

// RevokeCommand is the line that deletes the host's token on its node; "" for a password login.
func RevokeCommand(host model.Host) string {
	user, name, isToken := strings.Cut(host.TokenID, "!")
	if !isToken {
		return ""
	}
	return shellLine("pveum", "user", "token", "remove", user, name)
}
