package provision

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"pvefleet/proxmox"
)

// write is one change on a host. It is sent again where that is safe.
type write struct {
	site    *site
	ref     proxmox.Ref // whose tasks to wait for after a lost reply; without a VMID, the node's uploads and downloads
	timeout time.Duration
	quiet   bool // keep its log out of the run's
	undo    bool // stop its task when the time is up
	// send makes the call. Sent twice, it must do no harm, unless landed says that it is not needed.
	send func(context.Context) (proxmox.UPID, error)
	// landed looks whether a failed or unanswered write has had its effect all the same. It may be nil.
	landed func(context.Context) bool
	// onlyIfLost asks landed only after a lost reply, where a task that failed can look like one that did not.
	onlyIfLost bool
}

const (
	defaultTimeout = 30 * time.Minute
	networkTries   = 5
	longestStep    = 5 * time.Second
)

// uncertain reports whether the host may have acted in spite of the error.
func uncertain(err error) bool {
	return proxmox.KindOf(err) == proxmox.Lost || proxmox.Is(err, proxmox.NoWorker)
}

func isNetworkFault(err error) bool {
	kind := proxmox.KindOf(err)
	return kind == proxmox.Lost || kind == proxmox.Unreachable || kind == proxmox.NodeDown
}

// isStale is Proxmox refusing a config write because someone else wrote first.
func isStale(err error) bool {
	return says(err, "detected modified configuration") || says(err, "file change by other user")
}

// backoff spaces the tries of one write.
type backoff struct {
	patience
	began  time.Time
	step   time.Duration
	faults int
	owed   int // tries that a held lock gets even after the time for it is up
}

func (j *job) backoff() *backoff {
	return &backoff{patience: j.run.engine.patience, began: time.Now()}
}

// again waits, and reports whether the error is worth another try.
func (b *backoff) again(ctx context.Context, err error) bool {
	switch {
	case isNetworkFault(err):
		if b.faults++; b.faults >= networkTries {
			return false
		}
	case !proxmox.Is(err, proxmox.Busy) && !isStale(err), time.Since(b.began) > b.busy && b.owed < 0:
		return false
	}
	b.owed--
	b.step = min(max(2*b.step, b.firstStep), longestStep)
	return sleep(ctx, b.step) == nil
}

func (j *job) write(ctx context.Context, w write) error {
	tries, lost := j.backoff(), false
	for {
		err := j.attempt(ctx, w)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if uncertain(err) {
			lost = true
			j.awaitTasks(ctx, w)
		}
		if w.landed != nil && (lost || !w.onlyIfLost) && w.landed(ctx) {
			return nil
		}
		if !tries.again(ctx, err) {
			return err
		}
		j.log("trying again after: " + err.Error())
	}
}

// attempt sends a write once and follows its task.
func (j *job) attempt(ctx context.Context, w write) error {
	upid, err := w.send(ctx)
	if err != nil {
		return err
	}
	return j.follow(ctx, w, upid)
}

func (j *job) follow(ctx context.Context, w write, upid proxmox.UPID) error {
	limited, cancel := context.WithTimeout(ctx, cmp.Or(w.timeout, j.timeout(defaultTimeout)))
	defer cancel()
	line := j.log
	if w.quiet {
		line = nil
	}
	warnings, err := w.site.client.Follow(limited, upid, line)
	for _, warning := range warnings {
		j.warn("%s", warning)
	}
	if w.undo && proxmox.KindOf(err) == proxmox.TaskTimeout {
		if err := w.site.client.StopTask(ctx, upid); err != nil {
			j.warn("its task could not be stopped, and may still finish: %v", err)
		}
	}
	return err
}

// timeout is for a task without a key of its own: timeouts.create where that is written.
func (j *job) timeout(otherwise time.Duration) time.Duration {
	if j.item != nil && j.item.Spec != nil && j.item.Spec.Written("timeouts.create") {
		return j.item.Spec.Timeouts.Create
	}
	return otherwise
}

// awaitTasks follows the tasks that a write with no answer may have started.
func (j *job) awaitTasks(ctx context.Context, w write) {
	for _, task := range w.site.ownTasks(ctx, &node{Node: proxmox.Node{Name: w.ref.Node}}) {
		onStorage := task.Type == "imgcopy" || task.Type == "download" || task.Type == "imgdel"
		if w.ref.VMID == 0 && onStorage || task.ID == strconv.Itoa(w.ref.VMID) && task.Type != "vncproxy" {
			// It may be another job's, so it is only waited for; what it did is read afterwards.
			_ = j.follow(ctx, write{site: w.site, timeout: w.timeout, quiet: w.quiet}, task.UPID)
		}
	}
}

// reread gives a VM as it is now, provided that it is still the one with that instance id.
func (s *site) reread(ctx context.Context, ref proxmox.Ref, instance string) (*guest, error) {
	g := s.fresh(ctx, ref)
	if g.err == nil && (g.mark == nil || g.mark.Instance != instance) {
		return nil, g.supplanted()
	}
	return g, g.err
}

// stillThere is the like for a VM that need not be ours. Proxmox gives each its own UUID.
func (g *guest) stillThere(ctx context.Context) error {
	now := g.site.fresh(ctx, g.Ref)
	if now.err == nil && (now.Name != g.Name || now.config["smbios1"] != g.config["smbios1"]) {
		return g.supplanted()
	}
	return now.err
}

func (g *guest) supplanted() error {
	return refusal("plan again", "%s is no longer the VM that was planned for, and is left alone", g)
}
