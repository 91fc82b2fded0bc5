package sim

import (
	"maps"
	"slices"

	"pvefleet/proxmox/sim/access"
	"pvefleet/proxmox/sim/param"
)

func userRoutes() []*route {
	const atUser, atToken = "/access/users/{userid}", "/access/users/{userid}/token/{tokenid}"
	details := param.Rules{
		"comment":   param.Text.MaxLen(2048),
		"enable":    param.Boolean,
		"expire":    param.Integer.AtLeast(0),
		"email":     param.Text.MaxLen(254),
		"firstname": param.Text.MaxLen(1024),
		"lastname":  param.Text.MaxLen(1024),
	}
	token := param.Rules{"comment": param.Text, "expire": param.Integer.AtLeast(0), "privsep": param.Boolean}
	return []*route{
		newRoute("GET /access/users", (*call).listUsers).inRootDaemon().withParams(param.Rules{
			"enabled": param.Boolean,
			"full":    param.Boolean,
		}),
		newRoute("POST /access/users", (*call).createUser).withGuard(managesUsers).
			withParams(details.Plus(param.Rules{
				"userid":   param.Format("pve-userid").MaxLen(64).Mandatory(),
				"password": param.Text.MaxLen(64),
			})),
		newRoute("GET "+atUser, withUser((*call).readUser)).requires("/access/groups", "User.Modify", "Sys.Audit"),
		newRoute("PUT "+atUser, withUser((*call).updateUser)).withGuard(managesUsers).withParams(details),
		newRoute("DELETE "+atUser, withUser((*call).deleteUser)).withGuard(managesUsers),
		newRoute("GET "+atUser+"/token", withUser((*call).listTokens)).withGuard(managesTokens),
		newRoute("POST "+atToken, withUser((*call).createToken)).withGuard(managesTokens).withParams(token),
		newRoute("GET "+atToken, withUser((*call).updateToken)).withGuard(managesTokens),
		newRoute("PUT "+atToken, withUser((*call).updateToken)).withGuard(managesTokens).withParams(token),
		newRoute("DELETE "+atToken, withUser((*call).deleteToken)).withGuard(managesTokens),
	}
}

func managesUsers(c *call) error { return c.need("/access/groups", "User.Modify") }

func managesTokens(c *call) error {
	if c.path["userid"] != c.caller && managesUsers(c) != nil {
		return forbidden("")
	}
	return nil
}

func withUser(handle func(*call, *access.User) (any, error)) handler {
	return func(c *call) (any, error) {
		user := c.host.directory.Users[c.path["userid"]]
		if user == nil {
			return nil, refuse("no such user ('%s')", c.path["userid"])
		}
		return handle(c, user)
	}
}

func describeUser(user *access.User) object {
	return object{"enable": boolToInt(!user.Disabled), "expire": user.Expire}.with("comment", user.Comment)
}

func describeToken(token *access.Token) object {
	return object{"privsep": boolToInt(token.Separated), "expire": token.Expire}.with("comment", token.Comment)
}

func (c *call) listUsers() (any, error) {
	rows := []object{}
	users := c.host.directory.Users
	for _, id := range slices.Sorted(maps.Keys(users)) {
		if id != c.caller && !c.can("/access/groups", "User.Modify", "Sys.Audit") {
			continue
		}
		row := describeUser(users[id]).with("userid", id)
		if c.flag("full") && len(users[id].Tokens) > 0 {
			row["tokens"], _ = c.listTokens(users[id])
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (c *call) createUser() (any, error) {
	id := c.params["userid"]
	if c.host.directory.Users[id] != nil {
		return nil, refuse("create user failed: user '%s' already exists", id)
	}
	user := &access.User{Password: c.params["password"], Tokens: map[string]*access.Token{}}
	c.host.directory.Users[id] = user
	return c.updateUser(user)
}

func (c *call) readUser(user *access.User) (any, error) {
	details := describeUser(user)
	tokens := object{}
	for name, token := range user.Tokens {
		tokens[name] = describeToken(token)
	}
	details["groups"] = []string{}
	details["tokens"] = tokens
	return details, nil
}

func (c *call) updateUser(user *access.User) (any, error) {
	if comment, given := c.params["comment"]; given {
		user.Comment = comment
	}
	user.Disabled = c.number("enable", boolToInt(!user.Disabled)) == 0
	user.Expire = int64(c.number("expire", int(user.Expire)))
	return nil, nil
}

func (c *call) deleteUser(*access.User) (any, error) {
	delete(c.host.directory.Users, c.path["userid"])
	c.host.directory.Forget(c.path["userid"])
	return nil, nil
}

func (c *call) listTokens(user *access.User) (any, error) {
	rows := []object{}
	for _, name := range slices.Sorted(maps.Keys(user.Tokens)) {
		rows = append(rows, describeToken(user.Tokens[name]).with("tokenid", name))
	}
	return rows, nil
}

func (c *call) fullTokenID() string { return c.path["userid"] + "!" + c.path["tokenid"] }

func (c *call) createToken(user *access.User) (any, error) {
	if user.Tokens[c.path["tokenid"]] != nil {
		return nil, badParameter("tokenid", "Token already exists.")
	}
	token := &access.Token{Secret: newUUID(), Separated: true}
	user.Tokens[c.path["tokenid"]] = token
	info, err := c.updateToken(user)
	return object{"full-tokenid": c.fullTokenID(), "value": token.Secret, "info": info}, err
}

// updateToken changes what the call names, which may be nothing, and returns the token's settings.
func (c *call) updateToken(user *access.User) (any, error) {
	token := user.Tokens[c.path["tokenid"]]
	if token == nil {
		return nil, refuse("no such token '%s' for user '%s'", c.path["tokenid"], c.path["userid"])
	}
	if comment, given := c.params["comment"]; given {
		token.Comment = comment
	}
	token.Separated = c.number("privsep", boolToInt(token.Separated)) == 1
	token.Expire = int64(c.number("expire", int(token.Expire)))
	return describeToken(token), nil
}

func (c *call) deleteToken(user *access.User) (any, error) {
	if _, err := c.updateToken(user); err != nil {
		return nil, err
	}
	delete(user.Tokens, c.path["tokenid"])
	c.host.directory.Forget(c.fullTokenID())
	return nil, nil
}
