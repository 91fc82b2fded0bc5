package proxmox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pvefleet/model/sliceutil"
)

// logOf serves a log that holds text, as Proxmox does.
func logOf(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if text == "" {
			data(`[{"n":1,"t":"no content"}]`)(w, r)
			return
		}
		start, _ := strconv.Atoi(r.URL.Query().Get("start"))
		rows := []logRow{}
		for i, line := range strings.Split(text, "\n")[start:] {
			rows = append(rows, logRow{N: number(start + i + 1), T: scalar(line)})
		}
		encoded, _ := json.Marshal(rows)
		data(string(encoded))(w, r)
	}
}

// inTurn answers each request with the next reply, and then stays with the last.
func inTurn(replies ...http.HandlerFunc) http.HandlerFunc {
	var turn atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) { replies[min(int(turn.Add(1)), len(replies))-1](w, r) }
}

func TestFollowPassesLinesThroughFaults(t *testing.T) {
	t.Parallel()
	s := serve(t, inTurn(logOf(""), logOf("a\n.."), status("595 down", ""), status("500 busy", ""), logOf("a\n..."),
		logOf("a\n.... 50%\nTASK OK\nWARN: no \x1b[1mEFI disk\nTASK WARNINGS: 1")))
	var lines []string
	warnings, err := s.client().Follow(t.Context(), testUPID, func(line string) { lines = append(lines, line) })
	want := []string{"a", "..", ".... 50%", "TASK OK", "WARN: no EFI disk", "TASK WARNINGS: 1"}
	if err != nil || !slices.Equal(lines, want) || !slices.Equal(warnings, []string{"no EFI disk"}) ||
		s.requests.Load() != 6 {
		t.Errorf("got %q, %q, %v in %d requests", lines, warnings, err, s.requests.Load())
	}
}

func TestFollowEndings(t *testing.T) {
	for name, c := range map[string]struct {
		reply http.HandlerFunc
		kind  ErrorKind
		words string
	}{
		"error":       {logOf("copying\nTASK ERROR: VM is locked (clone)"), TaskFailed, "VM is locked (clone)"},
		"dead worker": {deadWorker, TaskFailed, "worker died"},
		"forbidden":   {inTurn(logOf("copying"), status("403 Permission check failed", "")), Lost, "may still be running"},
		"unknown":     {inTurn(logOf("copying"), status("400 no such task", "")), Lost, "no such task"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := serve(t, c.reply).client().Follow(t.Context(), testUPID, nil)
			if wantKind(
				t,
				err,
				c.kind,
			); !strings.Contains(err.Error(), c.words) ||
				!slices.Contains(asError(err).Log, "copying") {
				t.Errorf("got %+v", asError(err))
			}
		})
	}
}

func deadWorker(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/status") {
		data(`{"status":"stopped","exitstatus":"unexpected status"}`)(w, r)
		return
	}
	logOf("copying")(w, r)
}

func TestFollowEndsWithItsContext(t *testing.T) {
	c := serve(t, logOf("copying")).client()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	wantKind(t, errOf(c.Follow(ctx, testUPID, nil)), TaskTimeout)

	ctx, cancel = context.WithCancel(t.Context())
	if _, err := c.Follow(ctx, testUPID, func(string) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestPollsLeaveAWorkerFree(t *testing.T) {
	var now atomic.Int32
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if now.Add(1) > pollWorkers {
			t.Error("too many polls at once")
		}
		time.Sleep(5 * time.Millisecond)
		now.Add(-1)
		logOf("TASK OK")(w, r)
	})
	c := s.client()
	var all sync.WaitGroup
	for range 12 {
		all.Go(func() {
			if _, err := c.Follow(t.Context(), testUPID, nil); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
}

// playPolls plays the polls of one task without a clock.
func playPolls(p *polling, took time.Duration, tasksOnNode int) (polls int, late, widest time.Duration) {
	var running, last time.Duration
	for last < took {
		running = last
		at := pollTimes{last: last}
		last = max(p.nextPoll("qmstart", at, at.logPause(tasksOnNode)), time.Millisecond)
		polls++
		widest = max(widest, last-running)
	}
	p.recordTask("qmstart", running, last)
	return polls, last - took, widest
}

func TestPollsAreFewAndSeeTheEndSoon(t *testing.T) {
	const ms = time.Millisecond
	for _, took := range []time.Duration{600 * ms, 800 * ms, 1700 * ms, 5 * time.Second, time.Minute} {
		var p polling
		seconds := int(took / time.Second)
		polls, late, widest := playPolls(&p, took, 1)
		if polls > seconds+10 || late > took/4 || widest > time.Second {
			t.Errorf("%s, first: %d polls, %s late, gaps up to %s", took, polls, late, widest)
		}
		if onBusyNode, _, _ := playPolls(&polling{}, took, 8); onBusyNode > seconds+3 {
			t.Errorf("%s, on a busy node: %d polls", took, onBusyNode)
		}
		for range 10 {
			if polls, late, _ := playPolls(&p, took, 1); polls > seconds+4 || late > took/4 {
				t.Errorf("%s, once timed: %d polls, %s late", took, polls, late)
			}
		}
	}
}

func TestOneSlowTaskDelaysTheNextByASecondAtMost(t *testing.T) {
	var p polling
	playPolls(&p, 10*time.Minute, 1)
	if _, late, _ := playPolls(&p, 100*time.Millisecond, 1); late > time.Second {
		t.Errorf("%s late", late)
	}
}

func TestOnlyTheFirstOfAQueueIsPolledClosely(t *testing.T) {
	var queues taskQueues
	atFront := func(task *queuedTask) bool {
		select {
		case <-task.isFirst:
			return true
		default:
			return false
		}
	}
	first, second := queues.add(taskOn(1, "qmstart")), queues.add(taskOn(2, "qmstart"))
	third, other := queues.add(taskOn(3, "qmstart")), queues.add(taskOn(4, "resize"))
	if queues.remove(second); !atFront(first) || atFront(third) || !atFront(other) {
		t.Fatal("the wrong ones are at the front")
	}
	if queues.remove(first); !atFront(third) {
		t.Error("the line did not move up")
	}
}

func taskOn(vmid int, taskType string) UPID {
	return UPID(fmt.Sprintf("UPID:n:0:0:0:%s:%d:root@pam:", taskType, vmid))
}

// followBehindAStart follows a start that fails, while an older one goes on. list answers for the node's task list.
// It returns how often the log of the older one was read.
func followBehindAStart(t *testing.T, list http.HandlerFunc) (olderLogReads int32) {
	t.Helper()
	var reads atomic.Int32
	older, newer := taskOn(1, "qmstart"), taskOn(2, "qmstart")
	isFollowed := make(chan struct{}, 1)
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.Contains(r.URL.Path, string(older)):
			if reads.Add(1) == 1 {
				isFollowed <- struct{}{}
			}
			logOf("")(w, r)
		case strings.Contains(r.URL.Path, string(newer)):
			logOf("TASK ERROR: no memory")(w, r)
		default:
			list(w, r)
		}
	}).client()
	ctx, cancel := context.WithCancel(t.Context())
	olderErr := make(chan error)
	go func() { olderErr <- errOf(c.Follow(ctx, older, nil)) }()
	<-isFollowed
	wantKind(t, errOf(c.Follow(ctx, newer, nil)), TaskFailed)
	cancel()
	if err := <-olderErr; !errors.Is(err, context.Canceled) {
		t.Errorf("the older start ended with %v", err)
	}
	return reads.Load()
}

func runningTasks(upids ...UPID) http.HandlerFunc {
	rows := sliceutil.Map(upids, func(upid UPID) string { return fmt.Sprintf(`{"upid":%q}`, upid) })
	return data("[" + strings.Join(rows, ",") + "]")
}

func TestTheTaskListShowsTheEndOfAStartBehindAnother(t *testing.T) {
	t.Parallel()
	var lists atomic.Int32
	older, newer := taskOn(1, "qmstart"), taskOn(2, "qmstart")
	replies := inTurn(runningTasks(older, newer), runningTasks(older))
	reads := followBehindAStart(t, func(w http.ResponseWriter, r *http.Request) {
		lists.Add(1)
		replies(w, r)
	})
	if reads != 1 || lists.Load() != 2 {
		t.Errorf("%d reads of the older log and %d of the list, want 1 and 2", reads, lists.Load())
	}
}

func TestAStartEndsWithoutTheTaskList(t *testing.T) {
	t.Parallel()
	for name, list := range map[string]http.HandlerFunc{
		"lags":    runningTasks(taskOn(1, "qmstart"), taskOn(2, "qmstart")),
		"refused": status("403 Permission check failed", ""),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			followBehindAStart(t, list)
		})
	}
}
