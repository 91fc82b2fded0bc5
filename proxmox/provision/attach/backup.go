package attach

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/marker"
)

// backupJob is a VM's place in a backup job that someone else has made.
type backupJob struct{}

func (backupJob) Key() Key                               { return BackupJob }
func (backupJob) Phase() Phase                           { return AfterStart }
func (backupJob) isWanted(spec *model.VM) bool           { return spec.BackupJob != "" }
func (backupJob) isRecorded(record marker.Attached) bool { return len(record.BackupJobs) > 0 }

// backupState is what Compare has found for Check.
type backupState struct {
	edited  []proxmox.BackupJob
	refusal error // why the change cannot be made
}

func (backupJob) Compare(ctx context.Context, h *Host, vm VM) (Difference, error) {
	began := time.Now()
	jobs, err := h.backupJobs.get(ctx, h.source.BackupJobs)
	if err != nil {
		return Difference{}, err
	}
	c := &backupComparison{Difference: newDifference(vm), pool: vm.Spec.Pool, readTime: time.Since(began)}
	if vm.Guest != nil {
		c.vmid = vm.Guest.VMID
		c.pool = cmp.Or(c.pool, vm.Guest.Pool)
	}
	wanted := vm.Spec.BackupJob
	c.After.BackupJobs = nil
	if slices.Contains(vm.Record.BackupJobs, wanted) {
		c.After.BackupJobs = []string{wanted}
	}
	// It joins before it leaves, so that it is never without a backup.
	job, exists := sliceutil.Find(jobs, func(job proxmox.BackupJob) bool { return job.ID == wanted })
	switch {
	case wanted == "", exists && job.Covers(c.vmid, c.pool):
	case exists:
		c.join(job)
	default:
		ids := sliceutil.Map(jobs, func(job proxmox.BackupJob) string { return job.ID })
		c.change("backup_job", "", wanted)
		c.refuse("`pvesh get /cluster/backup` on a node lists their ids",
			"%s has no backup job %q%s", h.Name, wanted, textutil.DidYouMean(wanted, ids))
	}
	for _, job := range jobs {
		if job.ID != wanted && slices.Contains(vm.Record.BackupJobs, job.ID) && slices.Contains(job.VMIDs, c.vmid) {
			c.leave(job)
		}
	}
	c.noteStaleRecord(BackupJob, vm)
	return c.Difference, nil
}

// backupComparison builds the Difference of one VM.
type backupComparison struct {
	Difference
	vmid     int // 0 for a VM that is yet to be made
	pool     string
	readTime time.Duration
}

// refuse stops a plan, and also a run that finds the job changed.
func (c *backupComparison) refuse(fix, format string, values ...any) {
	err := proxmox.Decline(fix, "backup_job: "+format, values...)
	c.backup.refusal = cmp.Or(c.backup.refusal, err)
	c.then("backup_job: refused", func(context.Context, *proxmox.Client) error { return err })
}

func (c *backupComparison) join(job proxmox.BackupJob) {
	c.change("backup_job", "", job.ID)
	switch { // Proxmox would replace the job's selection with the list
	case job.Pool != "":
		c.refuse(fmt.Sprintf("set pool = %q, or name another job", job.Pool), "%s backs up the pool %s", job.ID, job.Pool)
	case job.All:
		c.refuse("take it off the job's exclusions, or name another job", "%s excludes this VM", job.ID)
	default:
		c.During.BackupJobs = sliceutil.AppendUnique(c.During.BackupJobs, job.ID)
		c.After.BackupJobs = []string{job.ID}
		c.setGuests("join", job, append(slices.Clone(job.VMIDs), c.vmid))
	}
}

func (c *backupComparison) leave(job proxmox.BackupJob) {
	c.change("backup_job", job.ID, "")
	c.Losses = append(c.Losses, job.ID)
	others := sliceutil.Filter(job.VMIDs, func(vmid int) bool { return vmid != c.vmid })
	if len(others) == 0 {
		c.refuse("give the job another guest, or delete it", "it is the last guest of %s, and a job cannot be empty", job.ID)
		return
	}
	c.setGuests("leave", job, others)
}

// setGuests writes a list that has just been read, and nothing else of the job. Proxmox takes no digest here, so
// another client that read at the same time may overwrite it. The pause lets such a write land before the next
// comparison, which then repeats ours on top of it.
func (c *backupComparison) setGuests(verb string, job proxmox.BackupJob, vmids []int) {
	c.backup.edited = append(c.backup.edited, job)
	c.then("backup_job: "+verb+" "+job.ID, func(ctx context.Context, client *proxmox.Client) error {
		began := time.Now()
		if err := client.SetBackupJobGuests(ctx, job.ID, vmids); err != nil {
			return err
		}
		return parallel.Sleep(ctx, min(c.readTime+time.Since(began), time.Second))
	})
}

func (backupJob) Check(_ context.Context, h *Host, _ VM, d Difference) (found Findings, err error) {
	if d.backup.refusal != nil {
		found.problem("%s", proxmox.Explain(d.backup.refusal))
	}
	if len(d.backup.edited) > 0 {
		found.require(h, BackupJob, "/", "Sys.Modify", "backup-jobs")
	}
	for _, job := range d.backup.edited {
		if job.Storage != "" {
			found.require(h, BackupJob, "/storage/"+job.Storage, "Datastore.Allocate", "backup-jobs")
		} else if !h.Root {
			found.problem("backup_job: %s writes to a directory, so only root@pam may edit it", job.ID)
		}
		if !job.Enabled && !slices.Contains(d.Losses, job.ID) {
			found.note("the backup job %s is disabled", job.ID)
		}
	}
	return found, nil
}
