package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

const (
	lockTimeout = 10 * time.Second
	keptTasks   = 10_000 // for each node
	exclusive   = -1
)

var (
	errInterrupted = errors.New("received interrupt")
	errCrashed     = errors.New("unexpected status")
)

// task is a worker process. Its body runs holding the host's mutex,
// and releases it only inside work, pause and lock.
type task struct {
	*call
	upid, kind, id string
	pid, pstart    int
	start, end     time.Time
	log            []string
	status         string // empty while it runs
	warnings       int
	interrupt      chan struct{}
	faultApplied   bool     // the call's Fault has been applied
	startedByTask  bool     // another task started it, so only the status daemon notices its end
	held           []string // locks
}

// newTask makes a task that no list shows yet.
func (c *call) newTask(kind, id string) *task {
	n := c.node
	n.lastPID += 1 + c.host.random.IntN(20)
	t := &task{
		call:      c,
		kind:      kind,
		id:        id,
		pid:       n.lastPID,
		pstart:    int(n.uptime() * 100),
		start:     time.Now(),
		interrupt: make(chan struct{}),
	}
	t.upid = fmt.Sprintf("UPID:%s:%08X:%08X:%08X:%s:%s:%s:", n.name, t.pid, t.pstart, t.start.Unix(), kind, id, c.caller)
	return t
}

// fork starts body as a task and returns its UPID.
func (c *call) fork(kind, id string, body func(*task) error) (any, error) {
	return c.newTask(kind, id).launch(body), nil
}

// forkForVM starts a task that holds the file lock of the VM in the path.
func (c *call) forkForVM(kind string, body func(*task, *guest) error) (any, error) {
	return c.fork(kind, c.path["vmid"], func(t *task) error { return t.withGuest(body) })
}

func (t *task) withGuest(body func(*task, *guest) error) error {
	if err := t.lock(vmLock(t.node, t.vmid()), exclusive, lockTimeout); err != nil {
		return err
	}
	g, err := t.guest()
	if err != nil {
		return err
	}
	return body(t, g)
}

// launch returns once the task has run up to its first wait, so the next request always sees the same state.
func (t *task) launch(body func(*task) error) string {
	h := t.host
	n := t.node
	if len(n.history) >= keptTasks && n.history[0].status != "" {
		delete(h.tasks, n.history[0].upid)
		n.history = n.history[1:]
	}
	h.tasks[t.upid] = t
	n.history = append(n.history, t)
	h.active++
	// The task inherits the mutex, and its caller gets it back when the task lets go.
	h.world.running.Go(func() {
		defer h.unlock()
		t.finish(body(t))
	})
	h.lock()
	return t.upid
}

func (t *task) finish(err error) {
	switch {
	case errors.Is(err, errCrashed):
		t.status = errCrashed.Error()
	case err != nil:
		t.status = err.Error()
		if t.faultApplied {
			t.status = cmp.Or(t.fault.FailTask, t.status)
		}
		t.logf("TASK ERROR: %s", t.status)
	case t.warnings > 0:
		t.status = "WARNINGS: " + strconv.Itoa(t.warnings)
		t.logf("TASK %s", t.status)
	default:
		t.status = "OK"
		t.logf("TASK OK")
	}
	t.end = time.Now()
	t.file = nil
	t.host.active--
	t.unlockAll()
}

func (t *task) logf(format string, values ...any) {
	t.log = append(t.log, fmt.Sprintf(format, values...))
}

func (t *task) warn(text string) {
	t.warnings++
	t.logf("WARN: %s", text)
}

func (t *task) stop() {
	if !t.stopped() {
		close(t.interrupt)
	}
}

func (t *task) stopped() bool {
	select {
	case <-t.interrupt:
		return true
	case <-t.host.world.done:
		return true
	default:
		return false
	}
}

// pause waits for about d, as scaled by the world.
func (t *task) pause(d time.Duration) error {
	d = t.host.world.scaleDuration(d)
	if d > 0 {
		t.host.sleep(d*9/10+time.Duration(t.host.random.Int64N(int64(d/5)+1)), t.interrupt)
	}
	if t.stopped() {
		return errInterrupted
	}
	return nil
}

// work is a pause that first applies the call's Fault, once. Every task calls it before it has its effect.
func (t *task) work(d time.Duration) error {
	if t.faultApplied {
		return t.pause(d)
	}
	t.faultApplied = true
	if t.fault.HoldTask != nil || t.fault.HangTask {
		t.host.unlock()
		select {
		case <-t.fault.HoldTask:
		case <-t.interrupt:
		case <-t.host.world.done:
		}
		t.host.lock()
	}
	switch {
	case t.fault.CrashTask:
		return errCrashed
	case t.fault.FailTask != "":
		return refuse("%s", t.fault.FailTask)
	case t.fault.WarnTask != "":
		t.warn(t.fault.WarnTask)
	}
	return t.pause(d)
}

// fileLock names a lock, and says how waiting for it fails.
type fileLock struct{ key, timeoutText string }

func lockOnNode(n *node, file string) fileLock {
	return fileLock{n.name + file, "can't lock file '" + file + "' - got timeout"}
}

func vmLock(n *node, vmid int) fileLock {
	return lockOnNode(n, fmt.Sprintf("/var/lock/qemu-server/lock-%d.conf", vmid))
}

// lock takes a lock until the task ends. Its weight is exclusive, or 1 to share it.
func (t *task) lock(l fileLock, weight int, timeout time.Duration) error {
	locks := t.host.locks
	free := func() bool { return locks[l.key] == 0 || weight > 0 && locks[l.key] > 0 }
	if !free() {
		t.logf("trying to acquire lock...")
		if !t.host.await(free, t.host.world.scaleTimeout(timeout), t.interrupt) {
			if t.stopped() {
				return errInterrupted
			}
			return refuse("%s", l.timeoutText)
		}
		t.logf(" OK")
	}
	locks[l.key] += weight
	t.held = append(t.held, l.key)
	return nil
}

// unlockLast frees the lock that was taken last.
func (t *task) unlockLast() {
	last := len(t.held) - 1
	key := t.held[last]
	locks := t.host.locks
	locks[key]--
	if locks[key] <= 0 {
		delete(locks, key)
	}
	t.held = slices.Delete(t.held, last, last+1)
	t.host.notify()
}

func (t *task) unlockAll() {
	for len(t.held) > 0 {
		t.unlockLast()
	}
	t.host.notify()
}

// Idle returns once no task runs. A held or hanging task keeps it waiting.
func (h *Host) Idle() {
	h.lock()
	defer h.unlock()
	h.await(func() bool { return h.active == 0 }, forever, nil)
}
