package setup

import (
	"fmt"
	"slices"

	"pvefleet/model"
	"pvefleet/model/textutil"
)

// Extra is a feature whose privileges are so broad that set-up grants them only when asked.
type Extra string

const (
	ExtraHA         Extra = "ha"
	ExtraBackupJobs Extra = "backup-jobs"
)

// Extras lists them all.
var Extras = []string{string(ExtraHA), string(ExtraBackupJobs)}

// Allows says what else the privileges of a feature let a token do.
func (e Extra) Allows() string {
	if e == ExtraHA {
		return "For ha, Sys.Console on / also lets the token start, stop and move any guest through HA, " +
			"change all HA rules, and give a VM a node's CD drive."
	}
	return "For backup_job, Sys.Modify on / also lets the token change the datacenter's options, " +
		"firewall and jobs. Datastore.Allocate on the jobs' storages lets it delete any backup or disk there."
}

// ParseExtras reads the names that a user gave.
func ParseExtras(names []string) (extras []Extra, err error) {
	for _, name := range names {
		if !slices.Contains(Extras, name) {
			return nil, model.UsageError(fmt.Sprintf("%q cannot be allowed; there are %s", name, textutil.List(Extras)))
		}
		extras = append(extras, Extra(name))
	}
	return extras, nil
}

var (
	haRole            = role{name: "FleetHA", purpose: "manage high availability", privileges: []string{"Sys.Console"}}
	backupJobsRole    = role{name: "FleetBackupJobs", purpose: "edit backup jobs", privileges: []string{"Sys.Modify"}}
	backupStorageRole = role{
		name:    "FleetBackupStorage",
		purpose: "edit the backup jobs that write to a storage",
		// A role on a storage replaces what the user inherits there, so this repeats the storage privileges of FleetVMs.
		privileges: []string{"Datastore.Allocate", "Datastore.AllocateSpace", "Datastore.Audit"},
	}
)

// These do not reach below /, where they would open the nodes' consoles and networks.
var (
	haGrant         = grant{role: haRole, path: "/", noPropagate: true}
	backupJobsGrant = grant{role: backupJobsRole, path: "/", noPropagate: true}
)

// wants reports whether a grant was asked for, now or in an earlier set-up.
func (s hostState) wants(extra Extra, g grant) bool {
	return slices.Contains(s.extras, extra) || slices.ContainsFunc(s.acl, func(row aclRow) bool { return row.gives(g) })
}

// extraGrants returns those that are wanted, and notes on all that they allow.
func (s hostState) extraGrants() (grants []grant, notes []string) {
	if s.wants(ExtraHA, haGrant) {
		grants = append(grants, haGrant)
		notes = append(notes, ExtraHA.Allows())
	}
	if s.wants(ExtraBackupJobs, backupJobsGrant) {
		grants = append(grants, backupJobsGrant)
		notes = append(notes, ExtraBackupJobs.Allows())
		for _, job := range s.backupJobs {
			onStorage := grant{role: backupStorageRole, path: "/storage/" + job.Storage}
			isNew := !slices.ContainsFunc(grants, func(other grant) bool { return other.path == onStorage.path })
			if job.Storage != "" && isNew && s.wants(ExtraBackupJobs, onStorage) {
				grants = append(grants, onStorage)
			}
		}
	}
	return grants, notes
}
