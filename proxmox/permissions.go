package proxmox

import (
	"context"
	"path"

	"pvefleet/model/textutil"
)

// Permissions are the caller's privileges by path, each with whether it propagates.
type Permissions map[string]map[string]bool

// Has reports whether the caller has a privilege on a path. As in Proxmox, the nearest entry
// replaces all above it. Proxmox leaves out a path with NoAccess, which therefore seems to inherit.
func (p Permissions) Has(at, privilege string) bool {
	if own, listed := p[at]; listed {
		_, has := own[privilege]
		return has
	}
	for parent := path.Dir(at); parent != at; at, parent = parent, path.Dir(parent) {
		if p.propagatesFrom(parent) {
			return p[parent][privilege]
		}
	}
	return false
}

func (p Permissions) propagatesFrom(at string) bool {
	for _, propagates := range p[at] {
		if propagates {
			return true
		}
	}
	return false
}

// Empty is true of a token that has no ACL of its own, to which every list looks empty.
func (p Permissions) Empty() bool {
	for _, privileges := range p {
		if len(privileges) > 0 {
			return false
		}
	}
	return true
}

// Permissions covers the top paths, every path with an ACL, and the members of pools.
func (c *Client) Permissions(ctx context.Context) (Permissions, error) {
	reply, err := get[map[string]map[string]number](ctx, c, "/access/permissions", nil)
	if err != nil {
		return nil, err
	}
	permissions := make(Permissions, len(reply))
	for at, privileges := range reply {
		granted := make(map[string]bool, len(privileges))
		for name, propagates := range privileges {
			granted[textutil.Printable(name)] = propagates != 0
		}
		permissions[textutil.Printable(at)] = granted
	}
	return permissions, nil
}
