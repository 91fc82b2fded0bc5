// Package access holds a simulated cluster's users, tokens, roles and pools, and works out who may do what.
// The simulator keeps one Directory for each host, and asks Directory.Has before it serves a call.
package access

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// Root is the one caller that passes every check. Its tokens are not Root.
const Root = "root@pam"

// User is someone who can log in or own tokens.
type User struct {
	Password, TOTPSecret, Comment string
	Disabled                      bool
	Expire                        int64 // Unix time; 0 is never
	Tokens                        map[string]*Token
}

// Token is an API token of a user.
type Token struct {
	Secret, Comment string
	Separated       bool // it has only what both it and its user are granted
	Expire          int64
}

// Grants maps a role or a privilege to whether it propagates to the paths below.
type Grants map[string]bool

// Directory is what Proxmox keeps in user.cfg.
type Directory struct {
	Users  map[string]*User
	Roles  map[string][]string
	ACL    map[string]map[string]Grants // path, then user or token, then role
	Pools  map[string]string            // name to comment
	PoolOf map[int]string               // VMID to pool
}

// New returns the directory of a freshly installed host of a major version.
func New(major int, rootPassword string) *Directory {
	return &Directory{
		Users:  map[string]*User{Root: {Password: rootPassword, Tokens: map[string]*Token{}}},
		Roles:  builtinRoles(major),
		ACL:    map[string]map[string]Grants{},
		Pools:  map[string]string{},
		PoolOf: map[int]string{},
	}
}

// Token finds a token by its full id, user@realm!name.
func (d *Directory) Token(id string) *Token {
	owner, name, _ := strings.Cut(id, "!")
	if user := d.Users[owner]; user != nil {
		return user.Tokens[name]
	}
	return nil
}

// Grant gives a user or a token a role on a path.
func (d *Directory) Grant(at, subject, role string, propagate bool) {
	if d.ACL[at] == nil {
		d.ACL[at] = map[string]Grants{}
	}
	if d.ACL[at][subject] == nil {
		d.ACL[at][subject] = Grants{}
	}
	d.ACL[at][subject][role] = propagate
}

// Forget drops every grant of a user and its tokens, or of one token.
func (d *Directory) Forget(subject string) {
	for _, subjects := range d.ACL {
		for other := range subjects {
			if other == subject || strings.HasPrefix(other, subject+"!") {
				delete(subjects, other)
			}
		}
	}
}

// Has reports whether a caller holds a privilege on a path.
func (d *Directory) Has(caller, at, privilege string) bool {
	held, _ := d.holds(caller, at, privilege)
	return held
}

// Privileges returns all that a caller holds on a path.
func (d *Directory) Privileges(caller, at string) Grants {
	privileges := Grants{}
	for _, privilege := range d.Roles[Administrator] {
		if held, propagates := d.holds(caller, at, privilege); held {
			privileges[privilege] = propagates
		}
	}
	return privileges
}

// Paths lists the paths that /access/permissions reports on.
func (d *Directory) Paths() []string {
	paths := []string{"/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms"}
	for at := range d.ACL {
		for ; at != "/"; at = path.Dir(at) {
			paths = append(paths, at)
		}
	}
	for vmid := range d.PoolOf {
		paths = append(paths, "/vms/"+strconv.Itoa(vmid))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (d *Directory) holds(caller, at, privilege string) (held, propagates bool) {
	if caller == Root {
		return true, true
	}
	owner, _, isToken := strings.Cut(caller, "!")
	if !isToken {
		return d.granted(caller, at, privilege)
	}
	token := d.Token(caller)
	if token == nil {
		return false, false
	}
	held, propagates = d.holds(owner, at, privilege)
	if !token.Separated {
		return held, propagates
	}
	ownHeld, ownPropagates := d.granted(caller, at, privilege)
	return held && ownHeld, propagates && ownPropagates
}

// granted looks at a subject's own roles: those on the path, and for a VM those on its pool.
func (d *Directory) granted(subject, at, privilege string) (held, propagates bool) {
	roles := d.roles(subject, at)
	poolRoles := Grants(nil)
	if id, isVM := strings.CutPrefix(at, "/vms/"); isVM {
		if vmid, _ := strconv.Atoi(id); d.PoolOf[vmid] != "" {
			poolRoles = d.roles(subject, "/pool/"+d.PoolOf[vmid])
		}
	}
	for source, grants := range []Grants{roles, poolRoles} {
		if _, barred := grants[noAccess]; barred {
			return false, false
		}
		for role, below := range grants {
			if slices.Contains(d.Roles[role], privilege) {
				held = true
				propagates = propagates || below && source == 0
			}
		}
	}
	return held, propagates
}

// roles finds the deepest grant that reaches a path: it replaces those above it.
func (d *Directory) roles(subject, at string) Grants {
	if own := d.ACL[at][subject]; len(own) > 0 {
		return own
	}
	for len(at) > 1 {
		at = path.Dir(at)
		inherited := Grants{}
		for role, propagates := range d.ACL[at][subject] {
			if propagates {
				inherited[role] = true
			}
		}
		if len(inherited) > 0 {
			return inherited
		}
	}
	return nil
}
