package setup

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"pvefleet/proxmox"
)

// Change is one thing that set-up does to a host.
type Change struct {
	Description string
	Command     string // the same, as a line for a root shell on the node

	method, path string
	params       proxmox.Params
}

// newChange words the command from the call's own options, so that the two cannot differ. ids are the
// parameters that the command takes by position.
func newChange(description, method, path string, command []string, ids proxmox.Params, options ...string) Change {
	params := proxmox.Params{}
	maps.Copy(params, ids)
	for option := range slices.Chunk(options, 2) {
		params[option[0]] = option[1]
		command = append(command, "--"+option[0], option[1])
	}
	return Change{Description: description, Command: shellLine(command...), method: method, path: path, params: params}
}

func addUser() Change {
	return newChange("Add the user "+fleetUser+", which has no password",
		http.MethodPost, "/access/users", []string{"pveum", "user", "add", fleetUser}, proxmox.Params{"userid": fleetUser},
		"comment", "Holds the tokens of pvefleet")
}

func addRole(r role) Change {
	return newChange(fmt.Sprintf("Add the role %s: %s", r.name, r.purpose),
		http.MethodPost, "/access/roles", []string{"pveum", "role", "add", r.name}, proxmox.Params{"roleid": r.name},
		"privs", strings.Join(r.privileges, ","))
}

func extendRole(r role, missing []string) Change {
	return newChange(fmt.Sprintf("Add %s to the role %s", strings.Join(missing, ", "), r.name),
		http.MethodPut, proxmox.Path("access", "roles", r.name), []string{"pveum", "role", "modify", r.name}, nil,
		"append", "1", "privs", strings.Join(missing, ","))
}

// addGrant takes a user or a token.
func addGrant(g grant, holder string) Change {
	options, where := []string{"roles", g.role.name, "users", holder}, g.path
	if strings.Contains(holder, "!") {
		options[2] = "tokens"
	}
	if g.here {
		options, where = append(options, "propagate", "0"), g.path+" alone"
	}
	return newChange(fmt.Sprintf("Grant %s to %s on %s", g.role.name, holder, where),
		http.MethodPut, "/access/acl", []string{"pveum", "acl", "modify", g.path}, proxmox.Params{"path": g.path}, options...)
}

func addStorage(id string) Change {
	return newChange(fmt.Sprintf("Add the storage %s in %s, for images and seeds only", id, importParent+id),
		http.MethodPost, "/storage", []string{"pvesm", "add", "dir", id}, proxmox.Params{"type": "dir", "storage": id},
		"path", importParent+id, "content", "import")
}

// addToken makes a token with its user's rights, so that each further machine needs a token and nothing else.
func addToken(name string) Change {
	return newChange(fmt.Sprintf("Issue the token %s!%s for this machine", fleetUser, name),
		http.MethodPost, proxmox.Path("access", "users", fleetUser, "token", name), []string{"pveum", "user", "token", "add", fleetUser, name}, nil,
		"privsep", "0")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
