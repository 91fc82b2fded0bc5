package setup

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
)

// These are rows of the host's lists of users, roles, ACLs and storages. json.Number also takes a number in quotes.
type (
	userRow struct {
		UserID, Groups string
		Enable, Expire json.Number
		Tokens         []struct{ TokenID string }
	}
	roleRow struct{ RoleID, Privs string }
	aclRow  struct {
		Path, UGID, RoleID string
		Propagate          json.Number
	}
	storageRow struct {
		Storage, Type, Path, Content, Nodes string
		Disable                             json.Number
	}
)

type (
	roleList    []roleRow
	storageList []storageRow
)

func get(ctx context.Context, client *proxmox.Client, path string, into any) error {
	return client.Call(ctx, http.MethodGet, path, nil, into)
}

func (u userRow) locked(now time.Time) bool {
	expiry, _ := u.Expire.Int64()
	return u.Enable == "0" || expiry != 0 && expiry < now.Unix()
}

func (u userRow) hasToken(name string) bool {
	return slices.ContainsFunc(u.Tokens, func(token struct{ TokenID string }) bool { return token.TokenID == name })
}

// gives reports whether the row gives set-up's user this grant.
func (a aclRow) gives(g grant) bool {
	return a.UGID == fleetUser && a.Path == g.path && a.RoleID == g.role.name && (g.noPropagate || a.Propagate != "0")
}

func (l roleList) privileges(name string) (privileges []string, exists bool) {
	for _, row := range l {
		if row.RoleID == name {
			return strings.FieldsFunc(row.Privs, func(r rune) bool { return r == ',' }), true
		}
	}
	return nil, false
}

// changesFor adds the roles and privileges that grants need. It removes no privilege, since someone may rely on it.
func (l roleList) changesFor(grants []grant) []Change {
	var changes []Change
	for _, r := range rolesOf(grants) {
		has, exists := l.privileges(r.name)
		if !exists {
			changes = append(changes, addRole(r))
		} else if missing := without(r.privileges, has); len(missing) > 0 {
			changes = append(changes, extendRole(r, missing))
		}
	}
	return changes
}

func rolesOf(grants []grant) []role {
	var roles []role
	for _, g := range grants {
		if !slices.ContainsFunc(roles, func(r role) bool { return r.name == g.role.name }) {
			roles = append(roles, g.role)
		}
	}
	return roles
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(some, item) })
}

// importStorage returns the id of set-up's import storage, and the changes that make or complete it. A storage that
// has its name or its folder, but is not what set-up makes, is someone else's and is skipped.
func (l storageList) importStorage() (id string, changes []Change) {
	id = firstUsable(importStorageID, func(id string) bool {
		if row, found := l.find(id); found {
			onlyUploads := proxmox.Storage{Content: strings.Split(row.Content, ",")}.HoldsOnlyUploads()
			return row.Type == "dir" && onlyUploads && row.Nodes == "" && row.Disable != "1"
		}
		return !slices.ContainsFunc(l, func(row storageRow) bool { return row.Path == importParent+id })
	})
	row, exists := l.find(id)
	switch {
	case !exists:
		return id, []Change{addStorage(id)}
	case !slices.Contains(strings.Split(row.Content, ","), "iso"):
		return id, []Change{setUploadContent(id)}
	default:
		return id, nil
	}
}

func (l storageList) find(id string) (storageRow, bool) {
	return sliceutil.Find(l, func(row storageRow) bool { return row.Storage == id })
}
