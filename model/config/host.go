package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/model/textutil"
	"pvefleet/model/tree"
)

const maxParallel = 64

var (
	secretKeys = []string{
		"token_secret", "token_secret_env", "token_secret_cmd", "password", "password_env", "password_cmd",
	}
	loginKeys      = slices.Concat([]string{"token_id", "username"}, secretKeys)
	trustKeys      = []string{"fingerprint", "cluster_ca", "ca_file", "insecure"}
	connectionKeys = slices.Concat([]string{"endpoint"}, loginKeys, trustKeys, []string{"headers"})
	hostKeys       = slices.Concat(connectionKeys, []string{"read_only", "parallel", "groups", "vars", "defaults"})

	// otherToolsKeys are what Terraform's providers and Ansible call our keys.
	otherToolsKeys = map[string]string{
		"url": "endpoint", "api_url": "endpoint", "address": "endpoint", "ip": "endpoint", "host": "endpoint",
		"token": "token_id", "api_token": "token_id", "secret": "token_secret", "user": "username",
	}

	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	headerName   = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	userID       = regexp.MustCompile(`^[^\s:/]+@[A-Za-z][\w.-]*$`)
)

func isHostKey(key string) bool { return slices.Contains(hostKeys, key) }

func (r *reader) host(table entry) model.Host {
	host := model.Host{Host: hostconfig.Host{Name: table.name}, At: table.At}
	if isHostKey(table.name) && table.Kind != model.KindTable {
		r.fail(table, "the host has no name", "write [hosts.NAME] above this key")
		return host
	}
	r.checkName(table, host.Name, "a host")
	keys := r.members(table)
	given := map[string]entry{}
	var unknown []entry
	for _, e := range keys {
		if !r.hostKey(&host, e) {
			unknown = append(unknown, e)
		} else if e.Kind != model.KindText || strings.TrimSpace(e.Text) != "" {
			given[e.name] = e
		}
	}
	for _, e := range unknown {
		if !r.problems.Overflows() {
			r.unknownHostKey(table, e)
		}
	}
	// A missing key is most likely one of the misspelt ones, which have their own message.
	complete := len(unknown) == 0 && table.Kind == model.KindTable
	if _, ok := given["endpoint"]; !ok && complete {
		r.fail(table, "the host has no endpoint", `add endpoint = "pve.example"`)
	}
	r.login(&host, given)
	_, hasTokenID := given["token_id"]
	_, hasUsername := given["username"]
	if complete && !hasTokenID && !hasUsername && host.TokenID == "" {
		r.fail(table, "the host has no login", `add token_id = "user@realm!name", or username = "root@pam"`)
	}
	if !host.Insecure {
		delete(given, "insecure")
	}
	if host.Fingerprint != "" {
		delete(given, "cluster_ca") // these two go together
	}
	r.atMostOne(given, trustKeys...)
	return host
}

// hostKey reads one key into host. It returns false for a key that hosts do not have.
func (r *reader) hostKey(host *model.Host, e entry) bool {
	switch e.name {
	case "endpoint":
		host.Endpoint = r.parsed(e, hostconfig.ParseEndpoint)
	case "fingerprint":
		host.Fingerprint = r.parsed(e, hostconfig.ParseFingerprint)
	case "cluster_ca":
		host.ClusterCA = r.parsed(e, func(text string) (string, error) {
			_, err := hostconfig.ParseClusterCA(text)
			return text, err
		})
	case "ca_file":
		path, err := resolvePath(r.text(e), e.At.Dir)
		r.check(e, err)
		host.CAFile = path
	case "insecure":
		host.Insecure = r.boolean(e)
	case "read_only":
		host.ReadOnly = r.boolean(e)
	case "parallel":
		host.Parallel = r.integer(e, 1, maxParallel)
	case "headers":
		host.Headers = r.headers(e)
	case "groups":
		for _, group := range r.words(e) {
			group = strings.TrimPrefix(group, "@")
			r.checkName(e, group, "a group")
			host.Groups = append(host.Groups, group)
		}
	case "vars":
		host.Vars = r.vars(e)
	case "defaults":
		host.Defaults = r.layer("host "+host.Name+" defaults", e)
	default:
		return isHostKey(e.name)
	}
	return true
}

func (r *reader) parsed(e entry, parse func(string) (string, error)) string {
	written := r.text(e)
	if written == "" {
		return ""
	}
	value, err := parse(written)
	r.check(e, err)
	return value
}

func (r *reader) unknownHostKey(host, e entry) {
	ours := otherToolsKeys[e.name]
	switch {
	case ours != "":
		r.fail(e, "unknown key", "did you mean "+ours+"?")
	case e.name == "port":
		r.fail(e, "unknown key", `write the port in the endpoint, as in "pve.example:8006"`)
	case e.name == "default_host":
		r.fail(e, "this key is inside the host's table", "move it to the top of the file, above the first [table]")
	case isSpecKey(e.name):
		r.fail(e, "this is a setting of a VM", "put it under ["+textutil.Printable(host.key)+".defaults]")
	case e.Kind == model.KindTable && len(host.Members) == 1 && textutil.Nearest(e.name, hostKeys) == "":
		r.fail(e, "a dot in a host's name starts another table", `put the name in quotes, as in [hosts."pve1.example"]`)
	default:
		r.unknown(e, hostKeys)
	}
}

// atMostOne returns the first of some keys that exclude each other, and reports the others.
func (r *reader) atMostOne(given map[string]entry, keys ...string) (first entry) {
	for _, key := range keys {
		e, ok := given[key]
		switch {
		case !ok:
		case first.name == "":
			first = e
		default:
			r.fail(e, "cannot be used together with "+first.name, "keep one of the two")
		}
	}
	return first
}

func (r *reader) headers(table entry) map[string]string {
	headers := map[string]string{}
	for _, e := range r.members(table) {
		headers[e.name] = r.text(e)
		switch {
		case !headerName.MatchString(e.name):
			r.fail(table, "a header's name has a character that HTTP does not allow",
				`write Name = "value", with no colon`)
		case strings.ContainsFunc(headers[e.name], unicode.IsControl):
			r.fail(e, "a header cannot hold a line break or a control character", "write it on one line")
		}
	}
	return headers
}

// vars reads a host's variables. They join those of the layers, so the same rules apply.
func (r *reader) vars(table entry) map[string]string {
	r.layer("host vars", entry{Value: tree.With(model.Value{At: table.At}, "vars", table.Value)})
	vars := map[string]string{}
	for _, m := range table.Members {
		vars[m.Key] = strings.TrimSpace(m.Value.Text)
	}
	return vars
}

// hostTable returns a host as the table that is saved.
func hostTable(host model.Host) model.Value {
	secret := "password"
	if host.TokenID != "" {
		secret = "token_secret"
	}
	var parallel model.Value
	if host.Parallel != 0 {
		parallel = model.Value{Kind: model.KindNumber, Text: strconv.Itoa(host.Parallel)}
	}
	groups := model.Value{Kind: model.KindList}
	for _, group := range host.Groups {
		groups.Items = append(groups.Items, tree.Text(group))
	}
	return tree.Filled(
		model.Member{Key: "endpoint", Value: tree.Text(host.Endpoint)},
		model.Member{Key: "token_id", Value: tree.Text(host.TokenID)},
		model.Member{Key: "username", Value: tree.Text(host.Username)},
		model.Member{Key: secret, Value: tree.Text(host.Secret.Value)},
		model.Member{Key: secret + "_env", Value: tree.Text(host.Secret.Env)},
		model.Member{Key: secret + "_cmd", Value: tree.Text(host.Secret.Command)},
		model.Member{Key: "fingerprint", Value: tree.Text(host.Fingerprint)},
		model.Member{Key: "cluster_ca", Value: tree.Text(host.ClusterCA)},
		model.Member{Key: "ca_file", Value: tree.Text(host.CAFile)},
		model.Member{Key: "insecure", Value: ifTrue(host.Insecure)},
		model.Member{Key: "headers", Value: tree.TableOf(host.Headers, tree.Text)},
		model.Member{Key: "read_only", Value: ifTrue(host.ReadOnly)},
		model.Member{Key: "parallel", Value: parallel},
		model.Member{Key: "groups", Value: groups},
		model.Member{Key: "vars", Value: tree.TableOf(host.Vars, tree.Text)},
		model.Member{Key: "defaults", Value: host.Defaults.Table()},
	)
}

func ifTrue(set bool) model.Value {
	if set {
		return tree.Bool(true)
	}
	return model.Value{}
}
