package setup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

// existing is what a host has before set-up.
type existing struct {
	version  proxmox.Version
	cluster  proxmox.Cluster
	users    []userRow
	roles    roleList
	acl      []aclRow
	storages storageList
}

// Survey looks at the host and proposes what is missing. It changes nothing. saved finds the secret
// of a host that was set up before: while that token works it is kept, and otherwise, or if saved is
// nil, another is issued. No token is ever removed or replaced.
func (s *Session) Survey(ctx context.Context, saved proxmox.SecretSource) (*Plan, error) {
	if err := s.checkRights(ctx); err != nil {
		return nil, err
	}
	var (
		found   existing
		choices Choices
		keep    bool
	)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { found.version, err = s.admin.Version(ctx); return err })
	group.Go(func() (err error) { found.cluster, err = s.admin.Cluster(ctx); return err })
	group.Go(func() error {
		return s.admin.Call(ctx, http.MethodGet, "/access/users", proxmox.Params{"full": "1"}, &found.users)
	})
	group.Go(func() error { return read(ctx, s.admin, "/access/roles", &found.roles) })
	group.Go(func() error { return read(ctx, s.admin, "/access/acl", &found.acl) })
	group.Go(func() error { return read(ctx, s.admin, "/storage", &found.storages) })
	group.Go(func() (err error) { choices, err = ReadChoices(ctx, s.admin, s.host.Defaults); return err })
	group.Go(func() (err error) { keep, err = s.tokenWorks(ctx, saved); return err })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	machine, _ := os.Hostname() // without one, the token gets a plain name
	plan, err := found.propose(machine, keep)
	if err != nil {
		return nil, err
	}
	plan.session, plan.Choices = s, choices
	return plan, nil
}

func (s *Session) checkRights(ctx context.Context) error {
	if s.admin.IsRoot() {
		return nil
	}
	permissions, err := s.admin.Permissions(ctx)
	if err != nil {
		return err
	}
	for _, privilege := range []string{"Permissions.Modify", "Sys.Modify", "User.Modify", "Realm.AllocateUser", "Datastore.Allocate"} {
		if !permissions.Has("/", privilege) {
			return &proxmox.Error{
				Kind:    proxmox.Forbidden,
				Message: fmt.Sprintf("%s cannot set up a host: it lacks %s on /", s.admin.Caller(), privilege),
				Fix:     "log in as root@pam or another Administrator, or add the host with a token that you were given",
			}
		}
	}
	return nil
}

func (s *Session) tokenWorks(ctx context.Context, saved proxmox.SecretSource) (bool, error) {
	if saved == nil || !strings.HasPrefix(s.host.TokenID, fleetUser+"!") {
		return false, nil
	}
	client := proxmox.New(s.host.Host, saved)
	defer client.Close()
	_, err := client.Version(ctx)
	if kind := proxmox.KindOf(err); kind == proxmox.NeedSecret || kind == proxmox.Unauthorized {
		return false, nil
	}
	return err == nil, err
}

func (e existing) propose(machine string, keepToken bool) (*Plan, error) {
	plan := &Plan{Version: e.version.Text, Name: e.cluster.Name, Nodes: slices.Sorted(maps.Keys(e.cluster.Online))}
	if plan.Name == "" && len(plan.Nodes) > 0 {
		plan.Name = plan.Nodes[0]
	}
	var user userRow
	if i := slices.IndexFunc(e.users, func(row userRow) bool { return row.UserID == fleetUser }); i < 0 {
		plan.Changes = append(plan.Changes, addUser())
	} else if user = e.users[i]; user.locked(time.Now()) {
		// Someone may have done that to shut out a stolen token.
		return nil, &proxmox.Error{
			Kind:    proxmox.Refused,
			Message: "the user " + fleetUser + " is disabled or has expired",
			Fix:     "if all its tokens may work again: " + shellLine("pveum", "user", "modify", fleetUser, "--enable", "1", "--expire", "0"),
		}
	}
	storage, exists := e.storages.forImports()
	if !exists {
		plan.Changes = append(plan.Changes, addStorage(storage))
	}
	grants := append(hostGrants(e.version), importGrant(storage))
	plan.Changes = append(plan.Changes, e.roles.changesFor(grants)...)
	for _, g := range grants {
		if !slices.ContainsFunc(e.acl, func(row aclRow) bool { return row.gives(g) }) {
			plan.Changes = append(plan.Changes, addGrant(g, fleetUser))
		}
	}
	if !keepToken {
		plan.token = firstUsable(tokenName(machine), func(name string) bool { return !user.hasToken(name) })
		plan.Changes = append(plan.Changes, addToken(plan.token))
	}
	plan.Notes = e.notes(user, grants)
	return plan, nil
}

// notes tell where the token will be able to do more than the documentation says.
func (e existing) notes(user userRow, grants []grant) []string {
	var notes []string
	note := func(format string, args ...any) {
		notes = append(notes, textutil.Printable(fmt.Sprintf(format, args...)))
	}
	if !e.version.AtLeast(9, 0) {
		note("On Proxmox VE 8, reading a guest's address takes VM.Monitor, which also allows running commands in guests.")
	}
	for _, r := range rolesOf(grants) {
		has, _ := e.roles.privileges(r.name)
		if extra := without(has, r.privileges); len(extra) > 0 {
			note("The role %s also has %s, which pvefleet does not need.", r.name, strings.Join(extra, ", "))
		}
	}
	for _, row := range e.acl {
		if row.UGID == fleetUser && !slices.ContainsFunc(grants, row.gives) {
			note("%s also has the role %s on %s, which pvefleet does not need.", fleetUser, row.RoleID, row.Path)
		}
	}
	if user.Groups != "" {
		note("%s also has the rights of its groups: %s.", fleetUser, user.Groups)
	}
	return notes
}

var notInTokenName = regexp.MustCompile(`^[^a-z]+|[^a-z0-9_-]`)

// tokenName lets an administrator see whose token it is. Proxmox wants a letter and at least one more character.
func tokenName(machine string) string {
	label, _, _ := strings.Cut(strings.ToLower(machine), ".")
	name := notInTokenName.ReplaceAllString(label, "")
	if len(name) == 1 {
		name = "host-" + name
	}
	return cmp.Or(name, "pvefleet")
}
