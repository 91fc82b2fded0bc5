// Package runlog keeps each run as a text file in the state folder, and reads those files back.
//
// Call [Record] when a run starts, and [List] to find the logs later. A log holds only the plan and the engine's
// events, which contain no secret.
package runlog

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
)

const (
	folder    = "runs"
	extension = ".log"
	idLayout  = "20060102-150405" // in UTC, so that names sort by age
	maxLogs   = 100

	planPrefix   = "plan: "
	statusPrefix = "status: "
	endPrefix    = "end: "
)

// statuses are the values of the line before a log's last. They are part of the file's format.
var statuses = map[wording.Mark]string{
	wording.MarkSucceeded: "ok",
	wording.MarkWarning:   "incomplete",
	wording.MarkFailed:    "failed",
}

// Record writes the run's log under stateDir as it goes, and removes the oldest logs.
// wait returns once the log is complete.
func Record(stateDir string, run *apply.Run) (wait func() (path string, err error)) {
	file, err := create(stateDir)
	if err != nil {
		return func() (string, error) { return "", err }
	}
	var writing sync.WaitGroup
	writing.Go(func() {
		prune(stateDir)
		err = errors.Join(write(bufio.NewWriter(file), run), file.Close())
	})
	return func() (string, error) {
		writing.Wait()
		return file.Name(), err
	}
}

// create makes a log and locks it. The lock tells readers that the run is going, and ends with the process.
func create(stateDir string) (*os.File, error) {
	dir := filepath.Join(stateDir, folder)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	now := time.Now().UTC()
	milliseconds := now.Nanosecond() / int(time.Millisecond)
	id := fmt.Sprintf("%s-%03d%s", now.Format(idLayout), milliseconds, strings.ToLower(rand.Text()[:3]))
	file, err := os.OpenFile(filepath.Join(dir, id+extension), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX) // The log is still worth having without a lock.
	}
	return file, err
}

func write(out *bufio.Writer, run *apply.Run) error {
	p := run.Plan()
	writePlan(out, p)
	for from, done := 0, false; !done; {
		if err := out.Flush(); err != nil {
			return err
		}
		var events []apply.Event
		events, done = run.Events(context.Background(), from)
		from += len(events)
		for _, event := range events {
			fmt.Fprint(out, wording.EventLog(p.Items[event.Item].VM, event))
		}
	}
	result := run.Wait()
	for _, warning := range result.Warnings {
		fmt.Fprintln(out, "warning:", textutil.Printable(warning))
	}
	fmt.Fprintln(out, statusPrefix+statuses[wording.ResultMark(result)])
	fmt.Fprintln(out, endPrefix+wording.ResultSummary(result))
	return out.Flush()
}

func writePlan(out io.Writer, p *plan.Plan) {
	title := wording.PlanSummary(p)
	if p.Fleet != "" {
		title += " in fleet " + textutil.Printable(p.Fleet)
	}
	fmt.Fprintln(out, planPrefix+title)
	for _, item := range p.Items {
		fmt.Fprintf(out, "  %s %s%s\n", item.Action, wording.QualifiedName(item.VM), wording.ItemQualifier(&item))
		for _, change := range item.Changes {
			from, to := wording.ChangeValue(change.From), wording.ChangeValue(change.To)
			fmt.Fprintf(out, "    %s: %s -> %s\n", textutil.Printable(change.Key), from, to)
		}
	}
	for _, host := range p.Hosts {
		if host.Err != nil {
			fmt.Fprintf(out, "  %s: %s\n", host.Name, textutil.Printable(host.Err.Error()))
		}
		for _, problem := range host.Problems {
			fmt.Fprintf(out, "  %s: %s\n", host.Name, textutil.Printable(problem))
		}
	}
}

// prune leaves the newest logs, and any that is still being written.
func prune(stateDir string) {
	paths, _ := logPaths(stateDir)
	for _, path := range paths[:max(0, len(paths)-maxLogs)] {
		if !isRunning(path) {
			os.Remove(path)
		}
	}
}
