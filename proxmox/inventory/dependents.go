package inventory

import (
	"cmp"
	"context"
	"slices"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
)

// Dependents is what belongs to a VM outside its config, and goes when the VM is deleted.
type Dependents struct {
	Snapshots       []SavedState
	FirewallRules   []proxmox.FirewallRule
	Permissions     []proxmox.ACLEntry
	HA              bool
	BackupJobs      []string
	ReplicationJobs []string
	// Volumes are all those that bear its VMID. They are listed only where the caller asks for them.
	Volumes []proxmox.Volume
	// BackupJobsHidden is set where the login may not see backup jobs.
	BackupJobsHidden bool
}

// SavedState is a snapshot of a VM, with the config that it holds.
type SavedState struct {
	Name   string
	Config proxmox.Config
}

// Dependents reads them as they are now. The lists that cover the whole cluster may be from any time after since, so
// that the callers for many VMs can share them.
func (l *Lookup) Dependents(
	ctx context.Context, h *Host, vm proxmox.Ref, allVolumes bool, since time.Time,
) (Dependents, error) {
	hasHA := func() (bool, error) { return l.hasHAEntry(ctx, vm.VMID, since) }
	return l.dependents(ctx, h, vm, allVolumes, since, hasHA)
}

// PlannedDependents is Dependents for a plan, which has just read the guest, and reads each list once.
func (l *Lookup) PlannedDependents(ctx context.Context, h *Host, g *Guest, allVolumes bool) (Dependents, error) {
	return l.dependents(ctx, h, g.Ref, allVolumes, time.Time{}, func() (bool, error) { return g.HAState != "", nil })
}

func (l *Lookup) dependents(
	ctx context.Context, h *Host, vm proxmox.Ref, allVolumes bool, since time.Time, hasHA func() (bool, error),
) (Dependents, error) {
	var d Dependents
	var errs [7]error
	parallel.Do(
		func() { d.Snapshots, errs[0] = l.SavedStates(ctx, vm) },
		func() { d.FirewallRules, errs[1] = l.FirewallRules(ctx, vm) },
		func() { d.Permissions, errs[2] = l.permissionsOn(ctx, vm.VMID, since) },
		func() { d.HA, errs[3] = hasHA() },
		func() { d.ReplicationJobs, errs[4] = l.replicationJobsOf(ctx, vm.VMID, since) },
		func() {
			d.BackupJobsHidden = !h.Can("/", "Sys.Audit")
			if !d.BackupJobsHidden {
				d.BackupJobs, errs[5] = l.backupJobsOf(ctx, vm.VMID, since)
			}
		},
		func() {
			if allVolumes {
				d.Volumes, errs[6] = l.allVolumesOf(ctx, vm)
			}
		},
	)
	return d, cmp.Or(errs[:]...)
}

// SavedStates reads a VM's snapshots, each with its config.
func (l *Lookup) SavedStates(ctx context.Context, vm proxmox.Ref) ([]SavedState, error) {
	snapshots, err := l.Snapshots(ctx, vm)
	if err != nil {
		return nil, err
	}
	states := make([]SavedState, len(snapshots))
	for i, snapshot := range snapshots {
		states[i].Name = snapshot.Name
		states[i].Config, err = l.SnapshotConfig(ctx, vm, snapshot.Name)
		if err != nil {
			return nil, err
		}
	}
	return states, nil
}

func (l *Lookup) permissionsOn(ctx context.Context, vmid int, since time.Time) ([]proxmox.ACLEntry, error) {
	entries, err := l.acls.ReadSince(since, func() ([]proxmox.ACLEntry, error) { return l.ACLs(ctx) })
	path := VMPath(vmid)
	return sliceutil.Filter(entries, func(entry proxmox.ACLEntry) bool { return entry.Path == path }), err
}

func (l *Lookup) hasHAEntry(ctx context.Context, vmid int, since time.Time) (bool, error) {
	resources, err := l.resources.ReadSince(since, func() (proxmox.Resources, error) { return l.Resources(ctx) })
	managed := func(g proxmox.Guest) bool { return g.VMID == vmid && g.HAState != "" }
	return slices.ContainsFunc(resources.Guests, managed), err
}

func (l *Lookup) backupJobsOf(ctx context.Context, vmid int, since time.Time) (ids []string, err error) {
	jobs, err := l.backupJobs.ReadSince(since, func() ([]proxmox.BackupJob, error) { return l.BackupJobs(ctx) })
	for _, job := range jobs {
		if slices.Contains(job.VMIDs, vmid) {
			ids = append(ids, job.ID)
		}
	}
	return ids, err
}

func (l *Lookup) replicationJobsOf(ctx context.Context, vmid int, since time.Time) (ids []string, err error) {
	read := func() ([]proxmox.ReplicationJob, error) { return l.ReplicationJobs(ctx) }
	jobs, err := l.replicationJobs.ReadSince(since, read)
	for _, job := range jobs {
		if job.VMID == vmid {
			ids = append(ids, job.ID)
		}
	}
	return ids, err
}

func (l *Lookup) allVolumesOf(ctx context.Context, vm proxmox.Ref) ([]proxmox.Volume, error) {
	storages, err := l.StoragesFor(ctx, vm.Node, "images")
	if err != nil {
		return nil, err
	}
	var all []proxmox.Volume
	for _, storage := range storages {
		volumes, err := l.VolumesOf(ctx, vm.Node, storage.ID, vm.VMID)
		if err != nil {
			return nil, err
		}
		all = append(all, volumes...)
	}
	return all, nil
}
