package access

import (
	"slices"
	"strings"
)

// The roles that have a meaning beyond their privileges.
const (
	Administrator = "Administrator"
	noAccess      = "NoAccess"
)

// builtinRoles makes the roles that a host has when it is installed.
func builtinRoles(major int) map[string][]string {
	vmAudit := "VM.Audit"
	vmUser := " VM.Config.CDROM VM.Config.Cloudinit VM.Console VM.Backup VM.PowerMgmt"
	vmAdmin := ` VM.Allocate VM.Clone VM.Migrate VM.Snapshot VM.Snapshot.Rollback
		VM.Config.Disk VM.Config.CPU VM.Config.Memory VM.Config.Network VM.Config.HWType VM.Config.Options`
	if major < 9 {
		vmAdmin += " VM.Monitor"
	} else {
		vmAudit += " VM.GuestAgent.Audit"
		vmUser += " VM.GuestAgent.FileRead VM.GuestAgent.FileWrite VM.GuestAgent.FileSystemMgmt"
		vmAdmin += " VM.GuestAgent.Unrestricted VM.Replicate"
	}
	roles := map[string][]string{noAccess: nil}
	for name, privileges := range map[string]string{
		"PVEAuditor":        vmAudit + " Datastore.Audit Mapping.Audit Pool.Audit SDN.Audit Sys.Audit",
		"PVEVMUser":         vmAudit + vmUser,
		"PVEVMAdmin":        vmAudit + vmUser + vmAdmin,
		"PVETemplateUser":   "VM.Audit VM.Clone",
		"PVEDatastoreUser":  "Datastore.Audit Datastore.AllocateSpace",
		"PVEDatastoreAdmin": "Datastore.Audit Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Allocate",
		"PVESDNUser":        "SDN.Audit SDN.Use",
		"PVESDNAdmin":       "SDN.Audit SDN.Use SDN.Allocate",
		"PVEMappingUser":    "Mapping.Audit Mapping.Use",
		"PVEMappingAdmin":   "Mapping.Audit Mapping.Use Mapping.Modify",
		"PVEPoolUser":       "Pool.Audit",
		"PVEPoolAdmin":      "Pool.Audit Pool.Allocate",
		"PVESysAdmin":       "Sys.Audit Sys.Console Sys.Syslog",
		"PVEUserAdmin":      "User.Modify Group.Allocate Realm.AllocateUser",
	} {
		roles[name] = strings.Fields(privileges)
	}
	var admin []string
	for _, privileges := range roles {
		admin = append(admin, privileges...)
	}
	slices.Sort(admin)
	roles["PVEAdmin"] = slices.Compact(admin)
	roles[Administrator] = slices.Concat(roles["PVEAdmin"],
		strings.Fields("Permissions.Modify Realm.Allocate Sys.AccessNetwork Sys.Incoming Sys.Modify Sys.PowerMgmt"))
	return roles
}

// IsBuiltin reports whether a role's name is one of those that Proxmox keeps for itself.
func IsBuiltin(role string) bool {
	return role == Administrator || role == noAccess || strings.HasPrefix(strings.ToUpper(role), "PVE")
}
