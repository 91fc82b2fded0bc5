package sim

import (
	"maps"
	"path"
	"slices"
	"strings"

	"pvefleet/proxmox/sim/access"
	"pvefleet/proxmox/sim/param"
)

func permissionRoutes() []*route {
	const atRole = "/access/roles/{roleid}"
	return []*route{
		newRoute("GET /access/permissions", (*call).listPermissions).withParams(param.Rules{
			"path":   param.Text,
			"userid": param.Text,
		}),
		newRoute("GET /access/roles", (*call).listRoles),
		newRoute("GET "+atRole, (*call).readRole),
		newRoute("POST /access/roles", (*call).createRole).requires("/access", "Sys.Modify").
			withParams(param.Rules{"roleid": param.Format("pve-roleid").Mandatory(), "privs": param.Text}),
		newRoute("PUT "+atRole, (*call).updateRole).requires("/access", "Sys.Modify").
			withParams(param.Rules{"privs": param.Text, "append": param.Boolean.Needs("privs")}),
		newRoute("DELETE "+atRole, (*call).deleteRole).requires("/access", "Sys.Modify"),
		newRoute("GET /access/acl", (*call).listACL),
		newRoute("PUT /access/acl", (*call).updateACL).requires("{path}", "Permissions.Modify").withParams(param.Rules{
			"path":      param.Text.Mandatory(),
			"roles":     param.Format("pve-roleid-list").Mandatory(),
			"propagate": param.Boolean,
			"delete":    param.Boolean,
			"users":     param.Format("pve-userid-list"),
			"tokens":    param.Format("pve-tokenid-list"),
		}),
	}
}

func (c *call) listPermissions() (any, error) {
	subject := c.caller
	if other := c.params["userid"]; other != "" && other != subject {
		if err := c.need("/access", "Sys.Audit"); err != nil && !strings.HasPrefix(other, subject+"!") {
			return nil, err
		}
		subject = other
	}
	paths := c.host.directory.Paths()
	asked := c.params["path"]
	if asked != "" {
		paths = []string{asked}
	}
	permissions := object{}
	for _, at := range paths {
		held := object{}
		for privilege, propagates := range c.host.directory.Privileges(subject, at) {
			held[privilege] = boolToInt(propagates)
		}
		if len(held) > 0 || asked != "" {
			permissions[at] = held
		}
	}
	return permissions, nil
}

func (c *call) listRoles() (any, error) {
	rows := []object{}
	roles := c.host.directory.Roles
	for _, id := range slices.Sorted(maps.Keys(roles)) {
		privileges := strings.Join(slices.Sorted(slices.Values(roles[id])), ",")
		rows = append(rows, object{"roleid": id, "privs": privileges, "special": boolToInt(access.IsBuiltin(id))})
	}
	return rows, nil
}

func (c *call) readRole() (any, error) {
	privileges, exists := c.host.directory.Roles[c.path["roleid"]]
	if !exists {
		return nil, refuse("role '%s' does not exist", c.path["roleid"])
	}
	held := object{}
	for _, privilege := range privileges {
		held[privilege] = 1
	}
	return held, nil
}

func (c *call) createRole() (any, error) {
	id := c.params["roleid"]
	if strings.HasPrefix(strings.ToUpper(id), "PVE") {
		return nil, badParameter("roleid", "cannot use role ID starting with the (case-insensitive) 'PVE' namespace")
	}
	if _, exists := c.host.directory.Roles[id]; exists {
		return nil, refuse("create role failed: role '%s' already exists", id)
	}
	return nil, c.host.setRole(id, param.List(c.params["privs"]))
}

// changeableRole returns the privileges of the role in the path, unless it is missing or built in.
func (c *call) changeableRole(verb string) ([]string, error) {
	id := c.path["roleid"]
	privileges, exists := c.host.directory.Roles[id]
	if !exists {
		return nil, refuse("%s role failed: role '%s' does not exist", verb, id)
	}
	if access.IsBuiltin(id) {
		return nil, refuse("auto-generated role '%s' cannot be %sd", id, verb)
	}
	return privileges, nil
}

func (c *call) updateRole() (any, error) {
	kept, err := c.changeableRole("update")
	if err != nil {
		return nil, err
	}
	if !c.flag("append") {
		kept = nil
	}
	return nil, c.host.setRole(c.path["roleid"], slices.Concat(kept, param.List(c.params["privs"])))
}

func (c *call) deleteRole() (any, error) {
	_, err := c.changeableRole("delete")
	if err == nil {
		delete(c.host.directory.Roles, c.path["roleid"])
	}
	return nil, err
}

func (h *Host) setRole(id string, privileges []string) error {
	for _, privilege := range privileges {
		if !slices.Contains(h.directory.Roles[access.Administrator], privilege) {
			return badParameter("privs", "invalid format - invalid privilege '%s'\n", privilege)
		}
	}
	h.directory.Roles[id] = slices.Compact(slices.Sorted(slices.Values(privileges)))
	return nil
}

// mayChangeACL reports whether the caller may hand out permissions on a path. For a VM, a storage or
// a pool, the right to allocate it is enough.
func (c *call) mayChangeACL(at string) bool {
	switch {
	case strings.HasPrefix(at, "/vms/"):
		return c.can(at, "Permissions.Modify", "VM.Allocate")
	case strings.HasPrefix(at, "/storage/"):
		return c.can(at, "Permissions.Modify", "Datastore.Allocate")
	case strings.HasPrefix(at, "/pool/"):
		return c.can(at, "Permissions.Modify", "Pool.Allocate")
	}
	return c.can(at, "Permissions.Modify")
}

func (c *call) listACL() (any, error) {
	rows := []object{}
	acl := c.host.directory.ACL
	for _, at := range slices.Sorted(maps.Keys(acl)) {
		if !c.can("/access", "Sys.Audit") && !c.mayChangeACL(at) {
			continue
		}
		for subject, roles := range acl[at] {
			kind := "user"
			if strings.Contains(subject, "!") {
				kind = "token"
			}
			for role, propagates := range roles {
				rows = append(rows, object{
					"path":      at,
					"type":      kind,
					"ugid":      subject,
					"roleid":    role,
					"propagate": boolToInt(propagates),
				})
			}
		}
	}
	return rows, nil
}

var aclPath = param.Matching(`/|/access(/(groups|realm)(/[\w.-]+)?)?|/(nodes|storage)(/[\w.-]+)?|/vms(/[1-9]\d{2,})?|` +
	`/pool(/[\w.-]+){0,3}|/mapping(/[\w.-]+){0,2}|/sdn(/zones(/[\w.-]+){0,3})?`).Pattern

func (c *call) updateACL() (any, error) {
	directory := c.host.directory
	at := path.Clean("/" + c.params["path"])
	subjects := param.List(c.params["users"] + "," + c.params["tokens"])
	roles := param.List(c.params["roles"])
	if len(subjects) == 0 {
		return nil, badParameter("users", "either 'users', 'groups' or 'tokens' is required.")
	}
	if !aclPath(at) {
		return nil, badParameter("path", "invalid ACL path '%s'", c.params["path"])
	}
	for _, role := range roles {
		if _, exists := directory.Roles[role]; !exists {
			return nil, refuse("ACL update failed: role '%s' does not exist", role)
		}
	}
	for _, subject := range subjects {
		if owner, name, isToken := strings.Cut(subject, "!"); directory.Users[owner] == nil {
			return nil, refuse("ACL update failed: user '%s' does not exist", owner)
		} else if isToken && directory.Token(subject) == nil {
			return nil, refuse("ACL update failed: no such token '%s' for user '%s'", name, owner)
		}
	}
	for _, subject := range subjects {
		for _, role := range roles {
			if c.flag("delete") {
				delete(directory.ACL[at][subject], role)
			} else {
				directory.Grant(at, subject, role, c.number("propagate", 1) == 1)
			}
		}
	}
	return nil, nil
}
