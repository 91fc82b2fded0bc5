package proxmox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"pvefleet/model/units"
)

const (
	// A worker that was killed writes no last line, so a task with a quiet log is asked for its status this often.
	statusInterval = 8 * time.Second
	// maxOutage is how long polls may fail before Follow gives up.
	maxOutage = 2 * time.Minute
	// maxRefusedPolls is how many polls in a row Proxmox may refuse before Follow gives up.
	maxRefusedPolls = 5
)

// Follow waits for a task to end and returns its warnings. It passes each log line to onLine, which
// may be nil. A line that was read half written is passed again when it is whole. An empty UPID returns
// at once.
//
// The error is TaskFailed if the task failed. It is TaskTimeout if ctx's deadline passed, Lost if the
// task could not be watched any longer, and ctx's error if that was cancelled: the task may then go on.
func (c *Client) Follow(ctx context.Context, upid UPID, onLine func(string)) (warnings []string, err error) {
	if upid == "" {
		return nil, nil
	}
	node := c.polling.node(upid.Node())
	task := node.queues.add(upid)
	defer node.queues.remove(task)
	f := follower{
		client: c, upid: upid, node: node, isFirst: task.isFirst, isListed: task.isListed,
		log: taskLog{onLine: onLine}, began: time.Now(),
	}
	status, err := f.await(ctx)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return f.log.warnings, f.timeoutError(err)
	case err != nil:
		return f.log.warnings, err
	case !succeeded(status):
		return f.log.warnings, f.taskError(status)
	case status != "OK" && len(f.log.warnings) == 0:
		return []string{"the task ended with " + status}, nil
	}
	return f.log.warnings, nil
}

// follower watches one task.
type follower struct {
	client   *Client
	upid     UPID
	node     *nodePolling
	isFirst  <-chan struct{} // nil once the follower knows that it is the first of its queue
	isListed <-chan bool
	log      taskLog
	began    time.Time

	// These count from began.
	polls           pollTimes
	lastSeenRunning time.Duration
	lastLogRead     time.Duration
	lastNewLine     time.Duration
	lastStatusCheck time.Duration
}

func (f *follower) await(ctx context.Context) (exitStatus string, err error) {
	for {
		if err := f.pause(ctx); err != nil {
			return "", err
		}
		status, ended, err := f.pollWithRetries(ctx)
		if ended && succeeded(status) {
			f.client.polling.recordTask(f.upid.taskType(), f.lastSeenRunning, f.polls.last)
		}
		if ended || err != nil {
			return status, err
		}
		f.lastSeenRunning = f.polls.last
	}
}

// pause lasts until the log is to be read.
func (f *follower) pause(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-f.isFirst:
			f.isFirst = nil
			f.polls.firstSince = time.Since(f.began)
		case running := <-f.isListed:
			if !running {
				return nil
			}
			f.lastSeenRunning = time.Since(f.began)
			if isSilent(f.upid.taskType()) {
				f.polls.last = f.lastSeenRunning
			}
		case <-time.After(f.nextPoll() - time.Since(f.began)):
			if !f.pollsList() || !f.pollList(ctx) {
				return nil
			}
		}
	}
}

func (f *follower) nextPoll() time.Duration {
	taskType := f.upid.taskType()
	switch {
	case f.isFirst != nil:
		return f.lastLogRead + logInterval(taskType)
	case f.pollsList():
		return f.client.polling.nextPoll(taskType, f.polls, listInterval)
	default:
		return f.client.polling.nextPoll(taskType, f.polls, f.polls.logPause(len(f.node.queues.all())))
	}
}

// pollsList reports whether the next poll is of the node's running tasks. That costs the node a third of what a log
// does, and shows the end of every task. But the list can lag, so the log is still read now and then.
func (f *follower) pollsList() bool {
	taskType := f.upid.taskType()
	logIsDue := time.Since(f.began) >= f.lastLogRead+logInterval(taskType)
	return isSilent(taskType) && !logIsDue && len(f.node.queues.all()) > 1
}

// pollList tells each follower on the node whether its task still runs. It reports whether the list could be read.
func (f *follower) pollList(ctx context.Context) bool {
	followed := f.node.queues.all() // a task that is added from now on may be too new for the list
	f.polls.last = time.Since(f.began)
	running, err := f.client.Tasks(ctx, f.upid.Node(), TaskFilter{Active: true})
	if err != nil {
		return false
	}
	for _, task := range followed {
		select {
		case task.isListed <- slices.ContainsFunc(running, func(listed Task) bool { return listed.UPID == task.upid }):
		default: // its follower is reading the log
		}
	}
	return true
}

func (f *follower) pollWithRetries(ctx context.Context) (exitStatus string, ended bool, err error) {
	began := time.Now()
	for failures := 1; ; failures++ {
		exitStatus, ended, err = f.poll(ctx)
		if err == nil {
			return exitStatus, ended, nil
		}
		if ctx.Err() != nil {
			return "", false, ctx.Err()
		}
		kind := KindOf(err)
		mayRecover := kind == Unreachable || kind == NodeDown || kind == Refused && failures < maxRefusedPolls
		if !mayRecover || time.Since(began) > maxOutage {
			return "", false, f.lostError(err)
		}
		pause := min(time.Duration(failures*failures)*50*time.Millisecond, 2*time.Second)
		if err := sleep(ctx, pause); err != nil {
			return "", false, err
		}
	}
}

// poll reads the log, whose last line tells the outcome. It asks for the status only when the log is quiet.
func (f *follower) poll(ctx context.Context) (exitStatus string, ended bool, err error) {
	rows, err := f.readLog(ctx)
	if err != nil {
		return "", false, err
	}
	if status, ended := f.log.exitStatus(); ended {
		return status, true, nil
	}
	statusIsDue := f.polls.last-max(f.lastNewLine, f.lastStatusCheck) >= statusInterval
	if !statusIsDue && !isPlaceholder(rows, missingLogText) {
		return "", false, nil
	}
	var task struct{ Status, ExitStatus scalar }
	if err := f.read(ctx, "status", nil, &task); err != nil {
		return "", false, err
	}
	if task.Status != "stopped" {
		f.lastStatusCheck = f.polls.last
		return "", false, nil
	}
	_, _ = f.readLog(ctx) // for its last lines: the outcome is known without them
	return task.ExitStatus.String(), true, nil
}

func (f *follower) readLog(ctx context.Context) ([]logRow, error) {
	var rows []logRow
	params := Params{"start": strconv.Itoa(f.log.start()), "limit": "0"}
	if err := f.read(ctx, "log", params, &rows); err != nil {
		return nil, err
	}
	f.lastLogRead = f.polls.last
	if f.log.add(rows) {
		f.lastNewLine = f.polls.last
	}
	return rows, nil
}

func (f *follower) read(ctx context.Context, what string, params Params, into any) error {
	if err := f.node.polls.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.node.polls.Release(1)
	f.polls.last = time.Since(f.began)
	r := request{method: http.MethodGet, path: f.upid.path(what), params: params, into: into, noRetry: true}
	return f.client.do(ctx, r)
}

func (f *follower) taskError(status string) *Error {
	failure := &Error{Kind: TaskFailed, Message: status, Log: f.log.tail}
	if status == "unexpected status" {
		failure.Message = "the task's worker died: " + status
		failure.Fix = "see the node's journal for the cause; if the VM stays locked, root can free it with: qm unlock VMID"
		return failure
	}
	if f.upid.taskType() == "qmigrate" {
		failure.Message = cmp.Or(f.log.migrationCause(), status)
	}
	failure.Fix = fixFor(failure.Message)
	return failure
}

func (f *follower) timeoutError(cause error) *Error {
	waited := units.FormatDuration(time.Since(f.began))
	return &Error{
		Kind:    TaskTimeout,
		Message: fmt.Sprintf("task %s on %s had not ended after %s", f.upid.taskType(), f.upid.Node(), waited),
		Fix:     "it may still be running: see the node's task list, then run it again",
		Log:     f.log.tail,
		cause:   cause,
	}
}

// lostError is never Unreachable or Refused, because those promise that nothing happened.
func (f *follower) lostError(pollErr error) *Error {
	poll := asError(pollErr)
	kind := Lost
	if poll.Kind == Untrusted {
		kind = Untrusted
	}
	return &Error{
		Kind:    kind,
		Status:  poll.Status,
		Message: fmt.Sprintf("lost sight of task %s, which may still be running: %v", f.upid.taskType(), pollErr),
		Fix:     poll.Fix,
		Log:     f.log.tail,
	}
}
