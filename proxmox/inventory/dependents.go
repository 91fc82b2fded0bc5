package inventory

import (
	"cmp"
	"context"
	"slices"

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

// Dependents reads them as they are now: unlike the other lookups, it remembers nothing.
// Callers that ask at the same time share the reads that cover the whole cluster.
func (l *Lookup) Dependents(ctx context.Context, h *Host, vm proxmox.Ref, allVolumes bool) (Dependents, error) {
	var d Dependents
	var errs [7]error
	parallel.Do(
		func() { d.Snapshots, errs[0] = l.SavedStates(ctx, vm) },
		func() { d.FirewallRules, errs[1] = l.FirewallRules(ctx, vm) },
		func() { d.Permissions, errs[2] = l.permissionsOn(ctx, vm.VMID) },
		func() { d.HA, errs[3] = l.hasHAEntry(ctx, vm.VMID) },
		func() { d.ReplicationJobs, errs[4] = l.replicationJobsOf(ctx, vm.VMID) },
		func() {
			d.BackupJobsHidden = !h.Can("/", "Sys.Audit")
			if !d.BackupJobsHidden {
				d.BackupJobs, errs[5] = l.backupJobsOf(ctx, vm.VMID)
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

func (l *Lookup) permissionsOn(ctx context.Context, vmid int) ([]proxmox.ACLEntry, error) {
	entries, err := l.acls.Read(func() ([]proxmox.ACLEntry, error) { return l.ACLs(ctx) })
	path := VMPath(vmid)
	return sliceutil.Filter(entries, func(entry proxmox.ACLEntry) bool { return entry.Path == path }), err
}

func (l *Lookup) hasHAEntry(ctx context.Context, vmid int) (bool, error) {
	resources, err := l.resources.Read(func() (proxmox.Resources, error) { return l.Resources(ctx) })
	managed := func(g proxmox.Guest) bool { return g.VMID == vmid && g.HAState != "" }
	return slices.ContainsFunc(resources.Guests, managed), err
}

func (l *Lookup) backupJobsOf(ctx context.Context, vmid int) (ids []string, err error) {
	jobs, err := l.backupJobs.Read(func() ([]proxmox.BackupJob, error) { return l.BackupJobs(ctx) })
	for _, job := range jobs {
		if slices.Contains(job.VMIDs, vmid) {
			ids = append(ids, job.ID)
		}
	}
	return ids, err
}

func (l *Lookup) replicationJobsOf(ctx context.Context, vmid int) (ids []string, err error) {
	jobs, err := l.replicationJobs.Read(func() ([]proxmox.ReplicationJob, error) { return l.ReplicationJobs(ctx) })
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
