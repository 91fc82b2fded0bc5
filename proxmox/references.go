package proxmox

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
)

// This file reads what refers to a VM from outside its config, and is lost when the VM is destroyed.

// FirewallRule is one of a VM's own firewall rules.
type FirewallRule struct {
	Type                 string // in, out, forward or group
	Action               string // ACCEPT, DROP, REJECT, or the name of a security group
	Macro, Protocol      string
	Source, Dest         string
	SourcePort, DestPort string
	Interface, Comment   string
	Enabled              bool
}

// String describes the rule, as in "in ACCEPT tcp 22 from 198.51.100.0/24".
func (r FirewallRule) String() string {
	var words []string
	add := func(label, value string) {
		if value != "" {
			words = append(words, label+value)
		}
	}
	add("", r.Type)
	add("", r.Action)
	add("", r.Macro)
	add("", r.Protocol)
	add("", r.DestPort)
	add("from ", r.Source)
	add("from port ", r.SourcePort)
	add("to ", r.Dest)
	add("on ", r.Interface)
	if !r.Enabled {
		words = append(words, "(disabled)")
	}
	return strings.Join(words, " ")
}

// FirewallRules lists a VM's rules in the order in which they apply. It needs VM.Audit.
func (c *Client) FirewallRules(ctx context.Context, vm Ref) ([]FirewallRule, error) {
	type row struct {
		Type, Action, Macro, Proto, Source, Dest, SPort, DPort, Iface, Comment scalar
		Enable                                                                 number
	}
	return getList(ctx, c, vm.path("firewall", "rules"), nil, func(r row) FirewallRule {
		return FirewallRule{
			Type:       r.Type.String(),
			Action:     r.Action.String(),
			Macro:      r.Macro.String(),
			Protocol:   r.Proto.String(),
			Source:     r.Source.String(),
			Dest:       r.Dest.String(),
			SourcePort: r.SPort.String(),
			DestPort:   r.DPort.String(),
			Interface:  r.Iface.String(),
			Comment:    r.Comment.String(),
			Enabled:    r.Enable != 0,
		}
	})
}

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

// BackupJob is a scheduled backup.
type BackupJob struct {
	ID    string
	VMIDs []int // the guests that it names; none for a job that takes all guests or a pool
}

// BackupJobs lists the datacenter's backup jobs. It needs Sys.Audit on /.
func (c *Client) BackupJobs(ctx context.Context) ([]BackupJob, error) {
	type row struct{ ID, VMID scalar }
	return getList(ctx, c, "/cluster/backup", nil, func(r row) BackupJob {
		job := BackupJob{ID: r.ID.String()}
		for _, text := range r.VMID.list() {
			if vmid, err := strconv.Atoi(text); err == nil {
				job.VMIDs = append(job.VMIDs, vmid)
			}
		}
		slices.Sort(job.VMIDs)
		return job
	})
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
