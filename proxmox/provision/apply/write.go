package apply

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
)

// write is one change on a host.
type write struct {
	host *host
	// ref says whose tasks to wait for after a lost reply. Without a VMID, it is the node's uploads and downloads.
	ref proxmox.Ref
	// send makes the call. Sent twice, it must do no harm, unless tookEffect says that it is not needed.
	send func(context.Context) (proxmox.UPID, error)
	// tookEffect looks whether a failed or unanswered write has had its effect all the same. It may be nil.
	tookEffect func(context.Context) bool
	// onlyIfLost asks tookEffect only after a lost reply, for a task that can fail and still look done.
	onlyIfLost bool

	timeout       time.Duration
	stopOnTimeout bool         // stop its task when the time is up
	quiet         bool         // keep its task's log out of the run's
	onLine        func(string) // also gets each line of that log; may be nil
}

const (
	defaultTimeout  = 30 * time.Minute
	maxNetworkTries = 5
	maxRetryPause   = 5 * time.Second
)

// backoff spaces the tries of one write.
type backoff struct {
	timeouts Timeouts
	began    time.Time
	pause    time.Duration
	faults   int // of the network, or of a slow storage
	minTries int // that a held lock gets, even after the time for it is up
}

func (j *job) newBackoff() *backoff {
	return &backoff{timeouts: j.run.runner.Timeouts, began: time.Now()}
}

// retry reports whether the error is worth another try, and waits before it.
func (b *backoff) retry(ctx context.Context, err error) bool {
	switch {
	case proxmox.IsNetworkFault(err), proxmox.Is(err, proxmox.ResizeTimedOut):
		b.faults++
		if b.faults >= maxNetworkTries {
			return false
		}
	case !proxmox.Is(err, proxmox.Busy) && !proxmox.Is(err, proxmox.Stale):
		return false
	case time.Since(b.began) > b.timeouts.Busy && b.minTries < 0:
		return false
	}
	b.minTries--
	return b.wait(ctx)
}

// wait pauses for twice as long as the last time. It reports false if the context ended.
func (b *backoff) wait(ctx context.Context) bool {
	b.pause = min(max(2*b.pause, b.timeouts.FirstRetry), maxRetryPause)
	return parallel.Sleep(ctx, b.pause) == nil
}

// write makes a change and follows its task, and tries again where that is safe and may help.
func (j *job) write(ctx context.Context, w write) error {
	tries, replyLost := j.newBackoff(), false
	for {
		err := j.attempt(ctx, w)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if proxmox.MayHaveActed(err) {
			replyLost = true
			j.awaitTasks(ctx, w)
		}
		if w.tookEffect != nil && (replyLost || !w.onlyIfLost) && w.tookEffect(ctx) {
			return nil
		}
		if !tries.retry(ctx, err) {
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
	limited, cancel := context.WithTimeout(ctx, cmp.Or(w.timeout, j.timeoutOr(defaultTimeout)))
	defer cancel()
	warnings, err := w.host.client.Follow(limited, upid, func(line string) {
		if !w.quiet {
			j.log(line)
		}
		if w.onLine != nil {
			w.onLine(line)
		}
	})
	for _, warning := range warnings {
		if _, undeleted := proxmox.UndeletedVolume(warning); !undeleted || w.onLine == nil {
			j.warn("%s", warning)
		}
	}
	if w.stopOnTimeout && proxmox.KindOf(err) == proxmox.TaskTimeout {
		if err := w.host.client.StopTask(ctx, upid); err != nil {
			j.warn("its task could not be stopped, and may still finish: %v", err)
		}
	}
	return err
}

// timeoutOr is for a task that has no key of its own. timeouts.create covers it where that is written.
func (j *job) timeoutOr(otherwise time.Duration) time.Duration {
	if j.item != nil && j.item.Spec != nil && j.item.Spec.Written("timeouts.create") {
		return j.item.Spec.Timeouts.Create
	}
	return otherwise
}

// awaitTasks follows the tasks that a write with no answer may have started.
func (j *job) awaitTasks(ctx context.Context, w write) {
	for _, task := range inventory.OwnTasks(ctx, w.host.client, w.ref.Node) {
		onStorage := task.Type == "imgcopy" || task.Type == "download" || task.Type == "imgdel"
		onVM := task.ID == strconv.Itoa(w.ref.VMID) && task.Type != "vncproxy"
		if w.ref.VMID == 0 && onStorage || onVM {
			// It may be another job's, so it is only waited for. What it did is read afterwards.
			_ = j.follow(ctx, write{host: w.host, timeout: w.timeout, quiet: w.quiet}, task.UPID)
		}
	}
}

// setConfig sets parameters that are safe to set twice.
func (j *job) setConfig(ctx context.Context, ref proxmox.Ref, params proxmox.Params) error {
	return j.write(ctx, write{host: j.host, ref: ref, send: func(ctx context.Context) (proxmox.UPID, error) {
		return "", j.host.client.SetConfig(ctx, ref, params)
	}})
}

// poll asks, ever more slowly, until done is true. failure says what is wrong if the time runs out.
func poll(ctx context.Context, timeout time.Duration, failure string, done func(context.Context) bool) error {
	return pollEvery(ctx, 3*time.Second, timeout, failure, done)
}

// pollEvery is poll with the longest pause between two tries.
func pollEvery(
	ctx context.Context, longest, timeout time.Duration, failure string, done func(context.Context) bool,
) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for pause := 200 * time.Millisecond; !done(limited); pause = min(pause*3/2, longest) {
		if parallel.Sleep(limited, pause) == nil {
			continue
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return &proxmox.Error{Kind: proxmox.TaskTimeout, Message: failure + " after " + timeout.String()}
	}
	return nil
}
