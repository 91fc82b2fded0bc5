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
)

// Draft is a host that is being added or edited. Nothing is written until Save or Plan.Apply.
//
// A copy of a Draft is independent, as long as the maps and slices of Host are replaced and not changed in place.
type Draft struct {
	Host       model.Host // as the user wants it
	UseKeyring bool       // save Host.Secret.Value in the system keyring, and not in the config file
	Extras     []Extra    // what the token is to be allowed beyond the usual

	config         *model.Config // as it was read when the draft began
	original       model.Host    // the host in that config; it has no name if the host is new
	suggestedName  string
	insecureChosen bool // the user asked for `insecure` in this draft
}

// DraftForHost starts an edit of a saved host.
func DraftForHost(saved *model.Config, host model.Host) Draft {
	return Draft{Host: host, config: saved, original: host}
}

// DraftForAddress starts from the saved host at an address, so that running set-up again keeps its settings.
// If there is none, it starts a new host, which has no name yet.
func DraftForAddress(saved *model.Config, address string) (Draft, error) {
	endpoint, err := hostconfig.ParseEndpoint(address)
	if err != nil {
		return Draft{}, err
	}
	for _, host := range saved.Hosts {
		if host.Endpoint == endpoint {
			return DraftForHost(saved, host), nil
		}
	}
	draft := Draft{config: saved}
	draft.Host.Endpoint = endpoint
	return draft, nil
}

// IsNew reports whether the config has no such host yet.
func (d Draft) IsNew() bool { return d.original.Name == "" }

// Original returns the host as it was saved when the draft began.
func (d Draft) Original() model.Host { return d.original }

// Changes lists the keys that saving would write.
func (d Draft) Changes() []config.KeyChange { return config.DiffHosts(d.original, d.Host) }

// AddressChanged reports whether a saved host gets another endpoint, whose certificate should be probed.
func (d Draft) AddressChanged() bool { return !d.IsNew() && d.Host.Endpoint != d.original.Endpoint }

const fallbackName = "pve"

// SuggestName names a host that has no name yet. It appends -2, -3 and so on to a name that is taken, also when
// another run takes it before this draft is saved.
func (d *Draft) SuggestName(name string) {
	if d.Host.Name != "" {
		return
	}
	if config.CheckHostName(name) != nil {
		name = fallbackName
	}
	d.suggestedName = freeName(d.config, name)
	d.Host.Name = d.suggestedName
}

// CheckName returns an error if the host cannot be saved under its name.
func (d Draft) CheckName() error { return checkName(d.config, d.Host.Name, d.original.Name) }

// checkName checks the new name of the host that is now called oldName.
// Names that differ only in case count as the same.
func checkName(saved *model.Config, name, oldName string) error {
	switch {
	case name == "":
		return errors.New("the host needs a name")
	case !strings.EqualFold(name, oldName) && nameTaken(saved, name):
		return fmt.Errorf("another host is called %s; %s is free", name, freeName(saved, name))
	}
	return config.CheckHostName(name)
}

func nameTaken(saved *model.Config, name string) bool {
	return slices.ContainsFunc(saved.Hosts, func(host model.Host) bool { return strings.EqualFold(host.Name, name) })
}

func freeName(saved *model.Config, wanted string) string {
	return firstUsable(wanted, func(name string) bool { return !nameTaken(saved, name) })
}

// firstUsable returns the first of base, base-2, base-3 and so on that is usable.
func firstUsable(base string, usable func(string) bool) string {
	name := base
	for n := 2; !usable(name); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}

// CheckKeys holds the draft to the rules of config.toml, without any I/O. The error is model.Problems.
// A new host may still lack its name and its login.
func (d Draft) CheckKeys() error {
	host := d.Host
	host.Name = cmp.Or(host.Name, fallbackName)
	if host.TokenID == "" {
		host.Username = cmp.Or(host.Username, DefaultAdmin)
	}
	return config.CheckHost(host)
}

// SetGroups sets the host's groups from names that are separated by commas or spaces. Each may start with "@".
func (d *Draft) SetGroups(text string) {
	d.Host.Groups = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' || r == '@' })
}

// SetToken makes the host log in with a token. The secret of any other login is dropped.
func (d *Draft) SetToken(id string) {
	if id != d.Host.TokenID {
		d.Host.Secret = hostconfig.Credential{}
	}
	d.Host.TokenID = id
	d.Host.Username = ""
}

// NeedsSecret reports whether the draft has a new token, and no source for its secret.
func (d Draft) NeedsSecret() bool {
	return d.Host.TokenID != d.original.TokenID && d.Host.Secret == hostconfig.Credential{}
}

// SetTrust replaces the way in which the host's certificate is checked. Give at most one of the three;
// with none, the system's CAs decide.
func (d *Draft) SetTrust(fingerprint, caFile string, insecure bool) {
	d.Host.Fingerprint = fingerprint
	d.Host.ClusterCA = ""
	d.Host.CAFile = caFile
	d.Host.Insecure = insecure
	d.insecureChosen = insecure
}

// Probe fetches the host's certificate, and sends nothing. A saved `insecure = true` does not make it trusted,
// so that such a host is offered a pin before a password goes to it.
func (d Draft) Probe(ctx context.Context) (proxmox.Certificate, error) {
	host := d.Host.Host
	host.Insecure = d.insecureChosen
	return proxmox.Probe(ctx, host)
}

// Trust accepts a certificate from Probe. One that is trusted already, or by the system's CAs, is not pinned:
// a CA's certificate is renewed often, and a pin would break each time.
func (d *Draft) Trust(certificate proxmox.Certificate) {
	if certificate.Trusted {
		d.Host.Insecure = d.insecureChosen
		return
	}
	if certificate.Public {
		d.SetTrust("", "", false)
		return
	}
	d.SetTrust(certificate.Fingerprint, "", false)
}
