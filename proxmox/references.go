package proxmox

import (
	"cmp"
	"context"
	"slices"
)

// This file reads what refers to a VM from outside its config, and is lost when the VM is destroyed.

// ACLEntry grants a role on a path, such as /vms/100, to a user, a group or a token.
type ACLEntry struct {
	Path, Subject, Role string
}

// ACLs lists, sorted, the entries that the caller may see: all with Sys.Audit on /access, and
// otherwise those on paths whose permissions it may change. For a VM, VM.Allocate is enough.
func (c *Client) ACLs(ctx context.Context) ([]ACLEntry, error) {
	type row struct{ Path, UGID, RoleID scalar }
	entries, err := getList(ctx, c, "/access/acl", nil, func(r row) ACLEntry {
		return ACLEntry{Path: r.Path.String(), Subject: r.UGID.String(), Role: r.RoleID.String()}
	})
	slices.SortFunc(entries, func(a, b ACLEntry) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Role, b.Role))
	})
	return entries, err
}

// ReplicationJob copies a guest's disks to another node on a schedule.
type ReplicationJob struct {
	ID   string
	VMID int
}

// ReplicationJobs lists the jobs of the guests on which the caller has VM.Audit.
func (c *Client) ReplicationJobs(ctx context.Context) ([]ReplicationJob, error) {
	type row struct {
		ID    scalar
		Guest number
	}
	return getList(ctx, c, "/cluster/replication", nil, func(r row) ReplicationJob {
		return ReplicationJob{ID: r.ID.String(), VMID: int(r.Guest)}
	})
}
