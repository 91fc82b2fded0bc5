package terraform

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/model/terraform/block"
	"pvefleet/model/textutil"
	"pvefleet/model/tree"
)

// What the providers, and people's own lists, call a host's fields.
var (
	endpointNames = []string{"endpoint", "pm_api_url", "api_url", "url", "ip", "ip_address", "address", "host"}
	tokenNames    = []string{"api_token", "pm_api_token_id", "api_token_id", "token_id", "token"}
	userNames     = []string{"username", "pm_user", "user"}
	secretNames   = []string{"password", "pm_password", "pm_api_token_secret", "api_token_secret", "token_secret"}
	insecureNames = []string{"insecure", "pm_tls_insecure"}
	hostFields    = slices.Concat(endpointNames, tokenNames, userNames, secretNames, insecureNames,
		[]string{"name", "alias"})

	notInName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
)

// addProvider makes a host entry of a provider's block.
func (im *importer) addProvider(provider block.Provider) {
	label := strings.TrimSuffix("provider.proxmox."+provider.Name, ".")
	given := model.Value{Kind: model.KindTable, At: provider.Body.At}
	for _, m := range revealed(*provider.Body).Members {
		switch {
		case slices.Contains(secretNames, m.Key):
		case m.Value.Kind == model.KindList:
			im.mention(m.Value.At, "provider.proxmox."+m.Key, "not needed: pvefleet uses the API alone", "")
		case !m.Value.Known():
			im.mention(m.Value.At, "provider.proxmox."+m.Key, "left out, because "+dependsOn(m.Value.Unknown),
				"set it in config.toml")
		case m.Value.Text != "":
			given = tree.With(given, m.Key, textAt(m.Value.Text, m.Value.At))
		}
	}
	im.providerHosts[provider.Body] = im.addHost(provider.Name, given, label)
}

// hostOf is the name of a provider's host. It is "" for a default provider whose endpoint is not known.
func (im *importer) hostOf(provider block.Provider) string {
	if provider.Body == nil {
		return hostName(provider.Name)
	}
	return im.providerHosts[provider.Body]
}

// noteMissingHosts names the providers' aliases that neither the import nor the config has a host for.
func (im *importer) noteMissingHosts(machines []machine) {
	noted := map[string]bool{"": true}
	for _, host := range slices.Concat(im.hosts, im.config.Hosts) {
		noted[host.Name] = true
	}
	for _, m := range machines {
		if host, _ := tree.Get(m.spec, "host"); !noted[host.Text] {
			noted[host.Text] = true
			im.skip(m.spec.At, m.label, "its host "+host.Text+" is not in the config",
				"add one with `pvefleet hosts add` "+renameHint(host.Text))
		}
	}
}

func hostName(name string) string { return strings.Trim(notInName.ReplaceAllString(name, "-"), ".-") }

// addHost makes a host entry without its secret, and gives the name by which VMs choose it.
func (im *importer) addHost(name string, given model.Value, label string) string {
	name = hostName(name)
	for _, m := range given.Members {
		if !slices.Contains(hostFields, m.Key) {
			im.mention(m.Value.At, label+"."+m.Key, "left out, because a host has no such setting", "")
		}
	}
	written := firstOf(given, endpointNames)
	endpoint, err := hostconfig.ParseEndpoint(written.Text)
	if err != nil {
		cause, _ := textutil.CauseAndFix(err)
		if written.Text == "" {
			cause = "its address is not known"
		}
		im.skip(given.At, label, "no host entry was made: "+cause,
			strings.TrimSpace("add one with `pvefleet hosts add` "+renameHint(name)))
		return name
	}
	// A host that the config has under another name is not added twice.
	if i := slices.IndexFunc(im.config.Hosts, func(h model.Host) bool { return h.Endpoint == endpoint }); i >= 0 {
		name = cmp.Or(name, im.config.Hosts[i].Name)
	}
	host := model.Host{
		Host: hostconfig.Host{
			Name: cmp.Or(name, nameOf(endpoint)), Endpoint: endpoint, Insecure: firstOf(given, insecureNames).Text == "true",
		},
		At: given.At,
	}
	base := host.Name
	for n := 2; ; n++ {
		i := slices.IndexFunc(im.hosts, func(other model.Host) bool { return other.Name == host.Name })
		if i < 0 {
			break
		}
		if im.hosts[i].Endpoint == endpoint {
			return host.Name
		}
		host.Name = fmt.Sprintf("%s-%d", base, n)
	}
	im.hosts = append(im.hosts, im.withLogin(host, given, label))
	return host.Name
}

func renameHint(name string) string {
	if name == "" {
		return ""
	}
	return "and call it " + name
}

func (im *importer) withLogin(host model.Host, given model.Value, label string) model.Host {
	host.TokenID, _, _ = hostconfig.ParseToken(firstOf(given, tokenNames).Text)
	user := firstOf(given, userNames).Text
	switch {
	case host.TokenID != "":
		im.mention(given.At, label, "the token's secret is not copied",
			"pvefleet asks for it, or set token_secret_env on host "+host.Name)
	case strings.Contains(user, "@") && !strings.ContainsAny(user, "!:/ "):
		host.Username = user
		im.mention(given.At, label, "the password is not copied",
			"pvefleet asks for it, or set password_env on host "+host.Name)
	default:
		host.Username = "root@pam"
		im.mention(given.At, label, "its login is not known, so the host logs in as root@pam and asks for the password",
			"set token_id on host "+host.Name+" to use a token")
	}
	return host
}

func nameOf(endpoint string) string {
	address, _ := url.Parse(endpoint)
	if _, err := netip.ParseAddr(address.Hostname()); err == nil {
		return "pve"
	}
	name, _, _ := strings.Cut(address.Hostname(), ".")
	return name
}

func firstOf(table model.Value, names []string) model.Value {
	for _, name := range names {
		if value, ok := tree.Get(table, name); ok {
			return value
		}
	}
	return model.Value{}
}

// withPlacement pins a VM. Without a provider's host, a node that is also the name of a host means that host.
func (im *importer) withPlacement(spec model.Value, host string, node model.Value) model.Value {
	if host == "" && slices.ContainsFunc(im.hosts, func(h model.Host) bool { return h.Name == node.Text }) {
		return put(spec, "host", node)
	}
	if host != "" {
		spec = put(spec, "host", textAt(host, spec.At))
	}
	if node.Text != "" {
		spec = put(spec, "nodes", listAt(node.At, node.Text))
	}
	return spec
}
