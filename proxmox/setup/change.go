package setup

import (
	"context"
	"fmt"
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

	request     request
	issuesToken bool
}

// request is the API call that makes a change.
type request struct {
	method string
	path   string
	params proxmox.Params
}

// newChange adds options, which are pairs of a name and a value, to both the request and the command,
// so that the two cannot differ.
func newChange(description string, call request, command []string, options ...string) Change {
	if call.params == nil {
		call.params = proxmox.Params{}
	}
	for option := range slices.Chunk(options, 2) {
		call.params[option[0]] = option[1]
		command = append(command, "--"+option[0], option[1])
	}
	return Change{Description: description, Command: shellLine(command...), request: call}
}

func (c Change) send(ctx context.Context, client *proxmox.Client, reply any) error {
	return client.Call(ctx, c.request.method, c.request.path, c.request.params, reply)
}

func addUser() Change {
	return newChange("Add the user "+fleetUser+", which has no password",
		request{http.MethodPost, "/access/users", proxmox.Params{"userid": fleetUser}},
		[]string{"pveum", "user", "add", fleetUser},
		"comment", "Holds the tokens of pvefleet")
}

func addRole(r role) Change {
	return newChange(fmt.Sprintf("Add the role %s: %s", r.name, r.purpose),
		request{http.MethodPost, "/access/roles", proxmox.Params{"roleid": r.name}},
		[]string{"pveum", "role", "add", r.name},
		"privs", strings.Join(r.privileges, ","))
}

func extendRole(r role, missing []string) Change {
	return newChange(fmt.Sprintf("Add %s to the role %s", strings.Join(missing, ", "), r.name),
		request{http.MethodPut, proxmox.Path("access", "roles", r.name), nil},
		[]string{"pveum", "role", "modify", r.name},
		"append", "1", "privs", strings.Join(missing, ","))
}

// addGrant grants a role to holder, which is a user or a token.
func addGrant(g grant, holder string) Change {
	holderKind := "users"
	if strings.Contains(holder, "!") {
		holderKind = "tokens"
	}
	description := fmt.Sprintf("Grant %s to %s on %s", g.role.name, holder, g.path)
	options := []string{"roles", g.role.name, holderKind, holder}
	if g.noPropagate {
		description += " alone"
		options = append(options, "propagate", "0")
	}
	return newChange(description,
		request{http.MethodPut, "/access/acl", proxmox.Params{"path": g.path}},
		[]string{"pveum", "acl", "modify", g.path},
		options...)
}

// uploadContent is all that set-up's storage holds, since the login may delete anything there.
const uploadContent = "import,iso"

func addStorage(id string) Change {
	return newChange(fmt.Sprintf("Add the storage %s in %s, for images, ISOs and seeds only", id, importParent+id),
		request{http.MethodPost, "/storage", proxmox.Params{"type": "dir", "storage": id}},
		[]string{"pvesm", "add", "dir", id},
		"path", importParent+id, "content", uploadContent)
}

func setUploadContent(id string) Change {
	return newChange("Let the storage "+id+" hold ISOs too",
		request{http.MethodPut, proxmox.Path("storage", id), nil},
		[]string{"pvesm", "set", id},
		"content", uploadContent)
}

// addToken makes a token with its user's rights, so that each further machine needs a token and nothing else.
func addToken(name string) Change {
	change := newChange("Issue the token "+fleetTokenID(name)+" for this machine",
		request{http.MethodPost, tokenPath(name), nil},
		[]string{"pveum", "user", "token", "add", fleetUser, name},
		"privsep", "0")
	change.issuesToken = true
	return change
}

func fleetTokenID(name string) string { return fleetUser + "!" + name }

func isFleetToken(id string) bool { return strings.HasPrefix(id, fleetUser+"!") }

func tokenPath(name string) string { return proxmox.Path("access", "users", fleetUser, "token", name) }

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellLine joins words into a command, quoting those that a shell would change.
func shellLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
