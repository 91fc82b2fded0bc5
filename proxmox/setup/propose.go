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

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
)

// hostState is what a host has before set-up.
type hostState struct {
	version    proxmox.Version
	cluster    proxmox.Cluster
	users      []userRow
	roles      roleList
	acl        []aclRow
	backupJobs []proxmox.BackupJob
	storages   storageList

	extras     []Extra
	choices    Choices
	tokenWorks bool // the saved token is set-up's own, and logs in
}

// planChanges reads the host through an administrator's client, and proposes what is missing.
func planChanges(ctx context.Context, admin *proxmox.Client, host model.Host, extras []Extra) (*Plan, error) {
	if err := checkAdminRights(ctx, admin); err != nil {
		return nil, err
	}
	state, err := readHostState(ctx, admin, host)
	if err != nil {
		return nil, err
	}
	state.extras = extras
	if state.wants(ExtraBackupJobs, backupJobsGrant) {
		if state.backupJobs, err = admin.BackupJobs(ctx); err != nil {
			return nil, err
		}
	}
	machine, _ := os.Hostname() // Without one, the token gets a plain name.
	return state.propose(machine)
}

func readHostState(ctx context.Context, admin *proxmox.Client, host model.Host) (hostState, error) {
	var state hostState
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		state.version, err = admin.Version(ctx)
		return err
	})
	group.Go(func() (err error) {
		state.cluster, err = admin.Cluster(ctx)
		return err
	})
	group.Go(func() error {
		return admin.Call(ctx, http.MethodGet, "/access/users", proxmox.Params{"full": "1"}, &state.users)
	})
	group.Go(func() error { return get(ctx, admin, "/access/roles", &state.roles) })
	group.Go(func() error { return get(ctx, admin, "/access/acl", &state.acl) })
	group.Go(func() error { return get(ctx, admin, "/storage", &state.storages) })
	group.Go(func() (err error) {
		state.choices, err = readChoices(ctx, admin, host.Defaults)
		return err
	})
	group.Go(func() (err error) {
		state.tokenWorks, err = savedTokenWorks(ctx, host)
		return err
	})
	err := group.Wait()
	return state, err
}

var adminPrivileges = []string{
	"Permissions.Modify", "Sys.Modify", "User.Modify", "Realm.AllocateUser", "Datastore.Allocate",
}

func checkAdminRights(ctx context.Context, admin *proxmox.Client) error {
	if admin.IsRoot() {
		return nil
	}
	permissions, err := admin.Permissions(ctx)
	if err != nil {
		return err
	}
	for _, privilege := range adminPrivileges {
		if !permissions.Has("/", privilege) {
			return &proxmox.Error{
				Kind:    proxmox.Forbidden,
				Message: fmt.Sprintf("%s cannot set up a host: it lacks %s on /", admin.Caller(), privilege),
				Fix:     "log in as root@pam or another Administrator, or add the host with a token that you were given",
			}
		}
	}
	return nil
}

func savedTokenWorks(ctx context.Context, host model.Host) (bool, error) {
	if !isFleetToken(host.TokenID) {
		return false, nil
	}
	// A new store knows only what is saved. A secret that was typed in for this run must not count.
	client := proxmox.New(host.Host, secrets.NewStore())
	defer client.Close()
	_, err := client.Version(ctx)
	if kind := proxmox.KindOf(err); kind == proxmox.NeedSecret || kind == proxmox.Unauthorized {
		return false, nil
	}
	return err == nil, err
}

func (s hostState) propose(machine string) (*Plan, error) {
	plan := &Plan{
		Version: s.version.Text,
		Name:    s.cluster.Name,
		Nodes:   slices.Sorted(maps.Keys(s.cluster.Online)),
		Choices: s.choices,
	}
	if plan.Name == "" && len(plan.Nodes) > 0 {
		plan.Name = plan.Nodes[0]
	}
	user, userExists := sliceutil.Find(s.users, func(row userRow) bool { return row.UserID == fleetUser })
	if user.locked(time.Now()) {
		// Someone may have done that to shut out a stolen token.
		enable := shellLine("pveum", "user", "modify", fleetUser, "--enable", "1", "--expire", "0")
		return nil, &proxmox.Error{
			Kind:    proxmox.Declined,
			Message: "the user " + fleetUser + " is disabled or has expired",
			Fix:     "if all its tokens may work again: " + enable,
		}
	}
	if !userExists {
		plan.Changes = append(plan.Changes, addUser())
	}
	storage, storageChanges := s.storages.importStorage()
	plan.Changes = append(plan.Changes, storageChanges...)
	grants := append(hostGrants(s.version), importGrant(storage))
	extraGrants, extraNotes := s.extraGrants()
	grants = append(grants, extraGrants...)
	plan.Changes = append(plan.Changes, s.roles.changesFor(grants)...)
	for _, g := range grants {
		if !slices.ContainsFunc(s.acl, func(row aclRow) bool { return row.gives(g) }) {
			plan.Changes = append(plan.Changes, addGrant(g, fleetUser))
		}
	}
	if !s.tokenWorks {
		plan.newTokenName = firstUsable(tokenName(machine), func(name string) bool { return !user.hasToken(name) })
		plan.Changes = append(plan.Changes, addToken(plan.newTokenName))
	}
	plan.Notes = slices.Concat(extraNotes, s.notes(user, grants))
	return plan, nil
}

// notes tell where the token will be able to do more than the documentation says.
func (s hostState) notes(user userRow, grants []grant) []string {
	var notes []string
	note := func(format string, args ...any) {
		notes = append(notes, textutil.Printable(fmt.Sprintf(format, args...)))
	}
	if !s.version.AtLeast(9, 0) {
		note("On Proxmox VE 8, reading a guest's address takes VM.Monitor, which also allows running commands in guests.")
	}
	for _, r := range rolesOf(grants) {
		has, _ := s.roles.privileges(r.name)
		if extra := without(has, r.privileges); len(extra) > 0 {
			note("The role %s also has %s, which pvefleet does not need.", r.name, strings.Join(extra, ", "))
		}
	}
	acl := slices.SortedFunc(slices.Values(s.acl), func(a, b aclRow) int { // Proxmox lists them in any order.
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.RoleID, b.RoleID))
	})
	for _, row := range acl {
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

// tokenName names a token after a machine, so that an administrator sees whose it is.
// Proxmox wants a letter and at least one more character.
func tokenName(machine string) string {
	label, _, _ := strings.Cut(strings.ToLower(machine), ".")
	name := notInTokenName.ReplaceAllString(label, "")
	if len(name) == 1 {
		name = "host-" + name
	}
	return cmp.Or(name, "pvefleet")
}
