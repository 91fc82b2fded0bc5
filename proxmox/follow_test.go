package proxmox

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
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
		last = max(p.nextPoll("qmstart", pollTimes{last: last}, tasksOnNode), time.Millisecond)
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
	var p polling
	atFront := func(front <-chan struct{}) bool {
		select {
		case <-front:
			return true
		default:
			return false
		}
	}
	first, leaveFirst := p.node("n").enqueue("qmstart")
	_, leaveSecond := p.node("n").enqueue("qmstart")
	third, _ := p.node("n").enqueue("qmstart")
	other, _ := p.node("n").enqueue("resize")
	if leaveSecond(); !atFront(first) || atFront(third) || !atFront(other) {
		t.Fatal("the wrong ones are at the front")
	}
	if leaveFirst(); !atFront(third) {
		t.Error("the line did not move up")
	}
}
