package setup_test

import (
	"strings"
	"testing"

	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
)

func TestBroadPrivilegesAreGrantedOnlyWhenAsked(t *testing.T) {
	for extra, privilege := range map[setup.Extra]string{setup.ExtraHA: "Sys.Console", setup.ExtraBackupJobs: "Sys.Modify"} {
		fresh := freshHost(t, "")
		draft := newDraft(t, fresh.URL)
		fresh.AddBackupJob("nightly")
		if plain := commands(planAsRoot(t, draft, fresh.RootPassword)); strings.Contains(plain, privilege) {
			t.Errorf("%s is granted unasked:\n%s", privilege, plain)
		}
		draft.Extras = []setup.Extra{extra}
		plan := planAsRoot(t, draft, fresh.RootPassword)
		if !strings.Contains(commands(plan), privilege) || !strings.Contains(strings.Join(plan.Notes, " "), privilege) {
			t.Errorf("%s is not both granted and explained:\n%s\n%q", privilege, commands(plan), plan.Notes)
		}
		if strings.Contains(commands(plan), "/storage/local --roles") != (extra == setup.ExtraBackupJobs) {
			t.Errorf("the job's storage is for backup-jobs alone:\n%s", commands(plan))
		}
		apply(t, plan, draft)
	}
}

func TestTheStorageOfABackupJobStaysUsableForVMs(t *testing.T) {
	fresh := freshHost(t, "")
	fresh.AddBackupJob("nightly")
	draft := newDraft(t, fresh.URL)
	draft.Extras = []setup.Extra{setup.ExtraBackupJobs}
	host := apply(t, planAsRoot(t, draft, fresh.RootPassword), draft)

	client := proxmox.New(host.Host, secrets.NewStore())
	defer client.Close()
	permissions, err := client.Permissions(t.Context())
	check(t, err)
	for _, privilege := range []string{"Datastore.Allocate", "Datastore.AllocateSpace", "Datastore.Audit"} {
		if !permissions.Has("/storage/local", privilege) {
			t.Errorf("the token lacks %s on the job's storage", privilege)
		}
	}
}
