package terraform

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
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
		[]string{"name", "alias", "for_each"})

	notInName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
)

// providers gives the host of each proxmox provider, by what a module calls it: "" for the default,
// its alias, or alias[key]. The default provider's host is "" if its endpoint is not known.
func (im *importer) providers(s *scope, blocks []*hclsyntax.Block) map[string]string {
	hosts := map[string]string{"": ""}
	for _, block := range blocks {
		if block.Type != "provider" || !slices.Equal(block.Labels, []string{"proxmox"}) {
			continue
		}
		for _, in := range im.instances(s, block, "provider.proxmox") {
			given := blockReader{importer: im, scope: s, in: in, secrets: true}.provider(block)
			alias, _ := tree.Get(given, "alias")
			reference, name := alias.Text, alias.Text
			if each, ok := in["each"]; ok {
				name, _ = plainText(each.GetAttr("key"))
				reference += "[" + name + "]"
			}
			hosts[reference] = im.addHost(name, given, strings.TrimSuffix("provider.proxmox."+name, "."))
		}
	}
	return hosts
}

func (r blockReader) provider(block *hclsyntax.Block) model.Value {
	given := model.Value{Kind: model.KindTable, At: position(block.TypeRange)}
	for _, attribute := range inOrder(block.Body) {
		if slices.Contains(secretNames, attribute.Name) || attribute.Name == "for_each" {
			continue
		}
		if value, ok := r.attribute("provider.proxmox."+attribute.Name, attribute.Expr); ok {
			given = tree.With(given, attribute.Name, value)
		}
	}
	for _, inner := range block.Body.Blocks {
		r.skip(position(inner.TypeRange), "provider.proxmox."+inner.Type, "not needed: pvefleet uses the API alone", "")
	}
	return given
}

// providerOf gives the host that a module's `providers` chooses.
func (r blockReader) providerOf(block *hclsyntax.Block, hosts map[string]string) (string, bool) {
	var reference string
	if chosen := block.Body.Attributes["providers"]; chosen != nil {
		expr := r.fieldsOf(chosen.Expr)["proxmox"]
		var key string
		if indexed, ok := expr.(*hclsyntax.IndexExpr); ok {
			value, _ := r.scope.evaluate(indexed.Key, r.in)
			key, _ = plainText(value)
			expr = indexed.Collection
		}
		if named, ok := expr.(*hclsyntax.ScopeTraversalExpr); ok {
			_, reference, _ = strings.Cut(referenceName(named.Traversal), ".")
			if index, ok := named.Traversal[len(named.Traversal)-1].(hcl.TraverseIndex); ok {
				key, _ = plainText(index.Key)
			}
		}
		if key != "" {
			reference += "[" + key + "]"
		}
	}
	host, ok := hosts[reference]
	if !ok && !strings.Contains(reference, "[") { // declared in a file that was not given
		return reference, true
	}
	return host, ok
}

// addHost makes a host entry without its secret, and gives the name by which VMs choose it.
func (im *importer) addHost(name string, given model.Value, label string) string {
	name = strings.Trim(notInName.ReplaceAllString(name, "-"), ".-")
	for _, m := range given.Members {
		if !slices.Contains(hostFields, m.Key) {
			im.skip(m.Value.At, label+"."+m.Key, "left out, because a host has no such setting", "")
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
		im.skip(given.At, label, "the token's secret is not copied",
			"pvefleet asks for it, or set token_secret_env on host "+host.Name)
	case strings.Contains(user, "@") && !strings.ContainsAny(user, "!:/ "):
		host.Username = user
		im.skip(given.At, label, "the password is not copied", "pvefleet asks for it, or set password_env on host "+host.Name)
	default:
		host.Username = "root@pam"
		im.skip(given.At, label, "its login is not known, so the host logs in as root@pam and asks for the password",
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
