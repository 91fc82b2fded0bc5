package proxmox

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"pvefleet/model/textutil"
)

const (
	logTailLines = 20

	// Proxmox answers with one placeholder row for a log that is empty or missing.
	emptyLogText   = "no content"
	missingLogText = "unable to open file"
)

type logRow struct {
	N number // counts from 1
	T scalar
}

// taskLog collects the rows of one task's log, and passes each line on.
type taskLog struct {
	onLine   func(string)
	count    int
	tail     []string
	warnings []string
}

// start is where the next read begins. It includes the last line again, which may have been half written.
func (l *taskLog) start() int { return max(l.count-1, 0) }

// add reports whether there was a new line.
func (l *taskLog) add(rows []logRow) (grew bool) {
	if isPlaceholder(rows, emptyLogText) || isPlaceholder(rows, missingLogText) {
		return false
	}
	for i, row := range rows {
		text := row.T.String()
		n := int(row.N)
		switch {
		case n > l.count:
			l.count = n
			grew = true
			l.tail = appendKeepingLast(l.tail, text, logTailLines)
			l.pass(text)
		case n == l.count && n > 0 && i < len(rows)-1 && text != l.last():
			// The last read caught this line half written.
			l.tail[len(l.tail)-1] = text
			l.pass(text)
		}
	}
	return grew
}

// isPlaceholder reports whether rows is only the placeholder that starts with text.
func isPlaceholder(rows []logRow, text string) bool {
	return len(rows) == 1 && rows[0].N == 1 && strings.HasPrefix(string(rows[0].T), text)
}

func (l *taskLog) pass(text string) {
	if warning, ok := strings.CutPrefix(text, "WARN: "); ok {
		l.warnings = append(l.warnings, warning)
	}
	if l.onLine != nil {
		l.onLine(text)
	}
}

func (l *taskLog) last() string {
	if len(l.tail) == 0 {
		return ""
	}
	return l.tail[len(l.tail)-1]
}

// exitStatus reads the line with which a worker ends, as Proxmox itself does. The worker writes it
// after its work has returned, which is after it has lifted the VM's lock and given up its file
// locks: all that it does afterwards is exit.
func (l *taskLog) exitStatus() (status string, ended bool) {
	last := l.last()
	if cause, failed := strings.CutPrefix(last, "TASK ERROR: "); failed {
		return cause, true
	}
	status, ended = strings.CutPrefix(last, "TASK ")
	return status, ended && succeeded(status)
}

func succeeded(exitStatus string) bool {
	return exitStatus == "OK" || strings.HasPrefix(exitStatus, "WARNINGS: ")
}

var migrationCauseText = regexp.MustCompile(`(?:can't migrate local disk|migration aborted \(duration [^)]*\):) .*`)

// migrationCause finds why a migration failed, or gives "". Its exit status says only "migration aborted".
func (l *taskLog) migrationCause() string {
	line := migrationCauseText.FindString(strings.Join(l.tail, "\n"))
	cause, _, _ := strings.Cut(line, " at /usr/share/") // Perl appends the place in its source
	return cause
}

// maxTaskLogLines is how much of a task's log TaskLog reads.
const maxTaskLogLines = 20_000

// TaskLog reads a task's log as far as it has come. The lines are safe to draw.
func (c *Client) TaskLog(ctx context.Context, upid UPID) ([]string, error) {
	params := Params{"limit": strconv.Itoa(maxTaskLogLines)}
	return getList(ctx, c, upid.path("log"), params, func(row logRow) string { return row.T.String() })
}

var progressLine = textutil.LazyRegexp(`transferred [\d.]+ \w+ of |^ *\d+K[ .]+\d+%`)

// IsProgressLine reports whether a line is one of those that Proxmox repeats during a copy, a migration or a download.
func IsProgressLine(line string) bool { return progressLine().MatchString(line) }

// appendKeepingLast appends an item, and drops the oldest items beyond limit.
func appendKeepingLast[T any](items []T, item T, limit int) []T {
	items = append(items, item)
	return items[max(len(items)-limit, 0):]
}
