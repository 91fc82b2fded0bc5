package proxmox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

const (
	// A worker that was killed writes no last line, so a quiet task's status is asked this often.
	statusEvery = 3 * time.Second
	// outage is how long polls may fail before the task is given up for lost.
	outage = 2 * time.Minute
	// lonelyRefusals is how often Proxmox may refuse a poll before that is believed.
	lonelyRefusals = 5
)

// Follow waits for a task to end and returns its warnings. It passes each log line to line, which
// may be nil; one that was caught half written is passed again when whole. An empty UPID returns at
// once.
//
// The error is TaskFailed if the task failed. It is TaskTimeout if ctx's deadline passed, Lost if the
// task could not be watched any longer, and ctx's error if that was cancelled: the task may go on.
func (c *Client) Follow(ctx context.Context, upid UPID, line func(string)) (warnings []string, err error) {
	if upid == "" {
		return nil, nil
	}
	node := c.pace.node(upid.Node())
	front, leave := node.queue(upid.kind())
	defer leave()
	f := follower{client: c, upid: upid, node: node, front: front, log: taskLog{line: line}, began: time.Now()}
	status, err := f.await(ctx)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return f.log.warnings, f.failure(&Error{
			Kind:    TaskTimeout,
			Message: fmt.Sprintf("task %s on %s had not ended after %s", upid.kind(), upid.Node(), time.Since(f.began).Round(time.Second)),
			Fix:     "it may still be running: see the node's task list, then run the same command again",
			cause:   err,
		})
	case err != nil:
		return f.log.warnings, err
	case status == "unexpected status":
		return f.log.warnings, f.failure(&Error{
			Kind:    TaskFailed,
			Message: "the task's worker died: " + status,
			Fix:     "see the node's journal for the cause; if the VM stays locked, root can free it with: qm unlock VMID",
		})
	case !succeeded(status):
		cause := status
		if upid.kind() == "qmigrate" {
			cause = cmp.Or(f.log.migrationCause(), status)
		}
		return f.log.warnings, f.failure(&Error{Kind: TaskFailed, Message: cause, Fix: fixFor(cause)})
	case status != "OK" && len(f.log.warnings) == 0:
		return []string{"the task ended with " + status}, nil
	}
	return f.log.warnings, nil
}

// follower watches one task. Its times count from began.
type follower struct {
	client *Client
	upid   UPID
	node   *nodePace
	front  <-chan struct{} // nil once it is known to be at the front of its line
	log    taskLog
	began  time.Time

	polled, grew, checked time.Duration // the latest poll, new line and status request
}

func (f *follower) failure(e *Error) *Error {
	e.Log = f.log.tail
	return e
}

func (f *follower) await(ctx context.Context) (exitStatus string, err error) {
	var running time.Duration // when it was last seen running
	for {
		if err := f.pause(ctx); err != nil {
			return "", err
		}
		status, ended, err := f.pollThroughFaults(ctx)
		if err != nil {
			return "", err
		}
		if ended {
			if succeeded(status) {
				f.client.pace.learn(f.upid.kind(), running, f.polled)
			}
			return status, nil
		}
		running = f.polled
	}
}

// pause lasts until the next poll is due, or the task before this one has ended.
func (f *follower) pause(ctx context.Context) error {
	select {
	case <-f.front:
		f.front = nil
	default:
	}
	next := nextPollInLine(f.polled, f.polled-f.grew)
	if f.front == nil {
		next = f.client.pace.expect(f.upid.kind()).nextPoll(f.polled, f.polled-f.grew)
		if f.node.hasLine(f.upid.kind()) { // the node has other work, so haste would only take from that
			next = max(next, f.polled+min(f.polled, max(flowingPoll, min((f.polled-f.grew)/4, quietPoll))))
		}
	}
	select {
	case <-time.After(next - time.Since(f.began)):
	case <-f.front:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (f *follower) pollThroughFaults(ctx context.Context) (exitStatus string, ended bool, err error) {
	began := time.Now()
	for faults := 1; ; faults++ {
		if exitStatus, ended, err = f.poll(ctx); err == nil {
			return exitStatus, ended, nil
		}
		if ctx.Err() != nil {
			return "", false, ctx.Err()
		}
		fault := asError(err)
		mayPass := fault.Kind == Unreachable || fault.Kind == NodeDown || fault.Kind == Refused && faults < lonelyRefusals
		if !mayPass || time.Since(began) > outage {
			return "", false, f.lostSight(fault, err)
		}
		if err := sleep(ctx, min(time.Duration(faults*faults)*50*time.Millisecond, 2*time.Second)); err != nil {
			return "", false, err
		}
	}
}

// lostSight never says Unreachable or Refused, which would promise that nothing happened.
func (f *follower) lostSight(fault Error, err error) *Error {
	kind := Lost
	if fault.Kind == Untrusted {
		kind = Untrusted
	}
	return f.failure(&Error{
		Kind: kind, Status: fault.Status, Fix: fault.Fix,
		Message: fmt.Sprintf("lost sight of task %s, which may still be running: %v", f.upid.kind(), err),
	})
}

func (f *follower) poll(ctx context.Context) (exitStatus string, ended bool, err error) {
	rows, err := f.readLog(ctx)
	if err != nil {
		return "", false, err
	}
	if status, ended := f.log.exitStatus(); ended {
		return status, true, nil
	}
	if f.polled-max(f.grew, f.checked) < statusEvery && !isMadeUp(rows, "unable to open file") {
		return "", false, nil
	}
	var task struct{ Status, ExitStatus scalar }
	if err := f.read(ctx, "status", nil, &task); err != nil {
		return "", false, err
	}
	if task.Status != "stopped" {
		f.checked = f.polled
		return "", false, nil
	}
	_, _ = f.readLog(ctx) // for its last lines: the outcome is known without them
	return task.ExitStatus.String(), true, nil
}

func (f *follower) readLog(ctx context.Context) ([]logRow, error) {
	var rows []logRow
	if err := f.read(ctx, "log", Params{"start": strconv.Itoa(f.log.start()), "limit": "0"}, &rows); err != nil {
		return nil, err
	}
	if f.log.add(rows) {
		f.grew = f.polled
	}
	return rows, nil
}

func (f *follower) read(ctx context.Context, what string, params Params, into any) error {
	if err := f.node.polls.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.node.polls.Release(1)
	f.polled = time.Since(f.began)
	return f.client.do(ctx, request{method: http.MethodGet, path: f.upid.path(what), params: params, into: into, once: true})
}
