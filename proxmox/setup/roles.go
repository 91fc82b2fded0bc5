package setup

import (
	"slices"

	"pvefleet/proxmox"
)

const (
	fleetUser = "pvefleet@pve"
	// importStorageID holds import content alone, because the right to delete an upload is also the
	// right to delete any backup beside it.
	importStorageID = "pvefleet"
	importParent    = "/var/lib/"
)

// role is a set of privileges. Proxmox keeps names that start with "pve" for itself.
type role struct {
	name, purpose string
	privileges    []string
}

// vmBasePrivileges is what every create, update and destroy needs on the VM.
var vmBasePrivileges = []string{
	"VM.Allocate", "VM.Audit", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Cloudinit", "VM.Config.Disk",
	"VM.Config.HWType", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options", "VM.PowerMgmt",
}

func agentPrivileges(version proxmox.Version) []string {
	if version.AtLeast(9, 0) {
		return []string{"VM.GuestAgent.Audit", "VM.GuestAgent.FileRead"}
	}
	return []string{"VM.Monitor"}
}

func vmRole(version proxmox.Version) role {
	privileges := slices.Concat(vmBasePrivileges, agentPrivileges(version), []string{
		"VM.Clone", "VM.Console", "VM.Migrate", "VM.Snapshot", "VM.Snapshot.Rollback",
		"Datastore.AllocateSpace", "Datastore.Audit", "Mapping.Use", "Pool.Allocate", "Pool.Audit", "SDN.Use",
	})
	slices.Sort(privileges)
	return role{"FleetVMs", "manage VMs, with their disks, networks and pools", privileges}
}

var (
	nodeRole = role{
		name:       "FleetNodes",
		purpose:    "read a node's state and have it download images",
		privileges: []string{"Sys.AccessNetwork", "Sys.Audit"},
	}
	importRole = role{
		name:       "FleetImport",
		purpose:    "upload and delete images",
		privileges: []string{"Datastore.Allocate", "Datastore.AllocateTemplate", "Datastore.Audit"},
	}
)

// grant is a role on a path.
type grant struct {
	role        role
	path        string
	noPropagate bool // on the path itself, and nothing below it
}

// clusterGrant allows reading the cluster's status. Below /, Sys.Audit would also list users and open QEMU's monitor.
var clusterGrant = grant{role: nodeRole, path: "/", noPropagate: true}

func hostGrants(version proxmox.Version) []grant {
	return []grant{{role: vmRole(version), path: "/"}, clusterGrant, {role: nodeRole, path: "/nodes"}}
}

func importGrant(storage string) grant { return grant{role: importRole, path: "/storage/" + storage} }
