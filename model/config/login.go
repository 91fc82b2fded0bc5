package config

import (
	"strings"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
)

// login reads who logs in and where the secret is. No message repeats a value.
func (r *reader) login(host *model.Host, given map[string]entry) {
	who := r.atMostOne(given, "token_id", "username")
	source := r.atMostOne(given, secretKeys...)
	host.Secret = r.credential(source)
	isToken := strings.HasPrefix(source.name, "token")
	switch who.name {
	case "username":
		host.Username = r.username(who)
		if isToken {
			r.fail(source, "a token's secret does not go with username",
				`write token_id = "user@realm!name" in place of username`)
		}
	case "token_id":
		r.token(host, who, source)
		if source.name != "" && !isToken {
			meant := strings.Replace(source.name, "password", "token_secret", 1)
			r.fail(source, "a password does not go with token_id", "did you mean "+meant+"?")
		}
	}
	if source.name == "token_secret" && who.name != "username" {
		r.pastedToken(host, source)
	}
}

func (r *reader) credential(source entry) hostconfig.Credential {
	switch {
	case source.name == "password":
		return hostconfig.Credential{Value: r.verbatim(source)} // Spaces may be part of a password.
	case strings.HasSuffix(source.name, "_cmd"):
		return hostconfig.Credential{Command: r.text(source)}
	case strings.HasSuffix(source.name, "_env"):
		name := strings.Trim(r.text(source), "${}")
		if !variableName.MatchString(name) {
			r.fail(source, "not the name of an environment variable",
				"write a name such as PVE_SECRET; the secret itself goes in "+strings.TrimSuffix(source.name, "_env"))
		}
		return hostconfig.Credential{Env: name}
	}
	return hostconfig.Credential{Value: r.text(source)}
}

func (r *reader) username(e entry) string {
	name := r.text(e)
	switch {
	case strings.Contains(name, "!"):
		r.fail(e, "this is an API token", "write it as token_id")
	case !userID.MatchString(name):
		r.fail(e, "a user name needs its @realm", "write it as in root@pam or ops@pve")
	}
	return name
}

// token reads token_id, which may have been pasted with its secret.
func (r *reader) token(host *model.Host, who, source entry) {
	id, secret, err := hostconfig.ParseToken(r.text(who))
	r.check(who, err)
	host.TokenID = id
	switch {
	case secret == "":
	case source.name == "" || secret == host.Secret.Value:
		host.Secret.Value = secret
	case strings.TrimSpace(source.Text) != strings.TrimSpace(who.Text):
		r.fail(who, "holds a secret, and "+source.name+" gives another", "keep one of the two")
	}
}

// pastedToken reads a token_secret that was pasted with its id.
func (r *reader) pastedToken(host *model.Host, source entry) {
	id, secret, err := hostconfig.ParseToken(source.Text)
	switch {
	case err != nil: // It is the secret alone.
	case secret == "":
		r.fail(source, "holds a token's id but not its secret",
			"write the secret that Proxmox showed when the token was made")
	case host.TokenID != "" && id != host.TokenID:
		r.fail(source, "holds another token than token_id names", "keep the secret alone here, or correct token_id")
	default:
		host.TokenID, host.Secret.Value = id, secret
	}
}
