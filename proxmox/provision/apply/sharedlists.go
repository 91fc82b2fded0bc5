package apply

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"pvefleet/proxmox/marker"
)

// editSharedLists runs work on a cluster's backup jobs or HA configuration, while nothing else of this user's on this
// machine changes them. Proxmox takes a job's guests only as a whole list, so two edits at once would lose one.
func (j *job) editSharedLists(ctx context.Context, h *host, work func() error) error {
	return j.run.lock(lockKey{sharedLists: h.Cluster}).Do(ctx, func() error {
		defer j.lockClusterFile(ctx, h, (*flock.Flock).TryLockContext)()
		return work()
	})
}

// holdOffListEdits is for a deletion, which takes the VM off its jobs. Deletions need not wait for each other.
func (j *job) holdOffListEdits(ctx context.Context, h *host) (release func()) {
	return j.lockClusterFile(ctx, h, (*flock.Flock).TryRLockContext)
}

// lockClusterFile gives up on a lock that it cannot get. The work is then as safe as it is against other machines.
func (j *job) lockClusterFile(
	ctx context.Context, h *host, acquire func(*flock.Flock, context.Context, time.Duration) (bool, error),
) (release func()) {
	const pollPause = 10 * time.Millisecond
	runner := j.run.runner
	if runner.StateDir == "" {
		return func() {}
	}
	cluster, err := h.client.Identity(ctx, j.item.Node)
	if err != nil {
		cluster = h.client.Host().Endpoint
	}
	dir := filepath.Join(runner.StateDir, "locks")
	lock := flock.New(filepath.Join(dir, marker.Digest("", cluster)))
	limited, cancel := context.WithTimeout(ctx, runner.Timeouts.Busy)
	defer cancel()
	err = os.MkdirAll(dir, 0o700)
	if err == nil {
		_, err = acquire(lock, limited, pollPause)
	}
	if err != nil {
		j.log("going on without waiting for other runs on this machine: " + err.Error())
	}
	return func() { _ = lock.Close() } // The lock also ends with the process.
}
