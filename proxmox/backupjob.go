package proxmox

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/sliceutil"
)

// BackupJob is a scheduled backup.
type BackupJob struct {
	ID      string
	Storage string // empty for a job that writes to a directory
	Enabled bool

	// It takes the guests that it names, those of a pool, or all but some.
	VMIDs    []int
	Pool     string
	All      bool
	Excluded []int
}

// Covers reports whether the job selects a guest.
func (j BackupJob) Covers(vmid int, pool string) bool {
	return slices.Contains(j.VMIDs, vmid) || j.Pool != "" && j.Pool == pool || j.All && !slices.Contains(j.Excluded, vmid)
}

// BackupJobs lists the datacenter's backup jobs. It needs Sys.Audit on /.
func (c *Client) BackupJobs(ctx context.Context) ([]BackupJob, error) {
	type row struct {
		ID, VMID, Pool, Exclude, Storage, DumpDir, Enabled scalar
		All                                                number
	}
	return getList(ctx, c, "/cluster/backup", nil, func(r row) BackupJob {
		job := BackupJob{
			ID: r.ID.String(), Enabled: r.Enabled != "0",
			VMIDs: r.VMID.vmids(), Pool: r.Pool.String(), All: r.All != 0, Excluded: r.Exclude.vmids(),
		}
		if r.DumpDir == "" {
			job.Storage = cmp.Or(r.Storage.String(), "local")
		}
		return job
	})
}

func (s scalar) vmids() (vmids []int) {
	for _, text := range s.list() {
		if vmid, err := strconv.Atoi(text); err == nil {
			vmids = append(vmids, vmid)
		}
	}
	slices.Sort(vmids)
	return vmids
}

// SetBackupJobGuests makes a job take these guests, in place of whatever it took. It needs Sys.Modify on /, and
// Datastore.Allocate on the job's storage. Proxmox keeps the job's other settings, and takes no digest. The call is
// never repeated, since by then the list may be out of date.
func (c *Client) SetBackupJobGuests(ctx context.Context, id string, vmids []int) error {
	params := Params{"vmid": strings.Join(sliceutil.Map(vmids, strconv.Itoa), ",")}
	return c.do(ctx, request{method: http.MethodPut, path: Path("cluster", "backup", id), params: params, noRetry: true})
}
