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

// task is a worker process. Its body runs holding the host's mutex, which work, pause and lock let go of.
type task struct {
	*call
	upid, kind, id string
	pid, pstart    int
	start, end     time.Time
	log            []string
	status         string // empty while it runs
	warnings       int
	interrupt      chan struct{}
	struck         bool     // the call's fault has had its turn
	unwatched      bool     // another task started it, so only the status daemon notices its end
	held           []string // locks
}

// newTask makes a task that no list shows yet.
func (c *call) newTask(kind, id string) *task {
	n := c.node
	n.lastPID += 1 + c.host.random.IntN(20)
	t := &task{call: c, kind: kind, id: id, pid: n.lastPID, pstart: int(n.uptime() * 100), start: time.Now(), interrupt: make(chan struct{})}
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

// launch returns once the task has run up to its first wait, so what the next request sees is never a matter of luck.
func (t *task) launch(body func(*task) error) string {
	h, n := t.host, t.node
	if len(n.history) >= keptTasks && n.history[0].status != "" {
		delete(h.tasks, n.history[0].upid)
		n.history = n.history[1:]
	}
	h.tasks[t.upid], n.history = t, append(n.history, t)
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
		if t.struck {
			t.status = cmp.Or(t.fault.FailTask, t.status)
		}
		t.say("TASK ERROR: %s", t.status)
	case t.warnings > 0:
		t.status = "WARNINGS: " + strconv.Itoa(t.warnings)
		t.say("TASK %s", t.status)
	default:
		t.status = "OK"
		t.say("TASK OK")
	}
	t.end, t.file = time.Now(), nil
	t.host.active--
	t.unlockAll()
}

func (t *task) say(format string, values ...any) {
	t.log = append(t.log, fmt.Sprintf(format, values...))
}

func (t *task) warn(text string) {
	t.warnings++
	t.say("WARN: %s", text)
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

// pause spends about d of pretend time.
func (t *task) pause(d time.Duration) error {
	if d = t.host.world.pretend(d); d > 0 {
		t.host.sleep(d*9/10+time.Duration(t.host.random.Int64N(int64(d/5)+1)), t.interrupt)
	}
	if t.stopped() {
		return errInterrupted
	}
	return nil
}

// work is a pause in which the call's fault strikes, if it has not yet. Every task works before it has its effect.
func (t *task) work(d time.Duration) error {
	if t.struck {
		return t.pause(d)
	}
	t.struck = true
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
		t.say("trying to acquire lock...")
		if !t.host.await(free, t.host.world.patience(timeout), t.interrupt) {
			if t.stopped() {
				return errInterrupted
			}
			return refuse("%s", l.timeoutText)
		}
		t.say(" OK")
	}
	locks[l.key] += weight
	t.held = append(t.held, l.key)
	return nil
}

// unlockLast frees the lock that was taken last.
func (t *task) unlockLast() {
	last := len(t.held) - 1
	key, locks := t.held[last], t.host.locks
	if locks[key]--; locks[key] <= 0 {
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
