package runs

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/provision/runlog"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

const (
	// recentTime is how long after its end a run is still told of, for a user who has lost the connection.
	recentTime     = time.Hour
	latestInterval = 2 * time.Second
)

// Latest knows the runs that are going on, or else the last one if it is recent.
type Latest struct {
	env      *nav.Env
	runs     []runlog.Summary // newest first
	read     []runlog.Summary // with those that are too old to tell of
	watching bool
}

// NewLatest does no I/O: Watch starts the reading.
func NewLatest(env *nav.Env) *Latest { return &Latest{env: env} }

// Watch reads the logs now, and again for as long as the screen is in view.
func (l *Latest) Watch(screen nav.Screen) tea.Cmd {
	if l.watching || l.env.Top() != screen {
		return nil
	}
	l.watching = true
	stateDir, known := l.env.StateDir, l.read
	read := func(context.Context) ([]runlog.Summary, error) {
		logs, err := runlog.List(stateDir)
		if running := sliceutil.Filter(logs, runlog.Log.IsRunning); len(running) > 0 {
			return summarize(running, nil), err
		}
		return summarize(logs[max(len(logs)-1, 0):], known), err
	}
	// The list of runs shows why the folder cannot be read.
	return nav.Async(l.env, read, func(runs []runlog.Summary, _ error) tea.Cmd {
		l.read = runs
		l.runs = sliceutil.Filter(runs, func(run runlog.Summary) bool {
			return run.Running || time.Since(run.Started.Add(run.Took)) < recentTime
		})
		return nav.After(latestInterval, func() tea.Cmd {
			l.watching = false
			return l.Watch(screen)
		})
	})
}

// Key opens the one run that is going on, and otherwise the list.
func (l *Latest) Key() kit.Binding {
	key := Key(l.env)
	if len(l.runs) == 1 && l.runs[0].Running {
		run := l.runs[0]
		openList := key.Do
		key.Do = func() tea.Cmd { return tea.Batch(openList(), l.env.Push(NewViewer(l.env, run))) }
	}
	return key
}

// Note is a line that tells of the runs. It is empty if there is none to tell of.
func (l *Latest) Note() string {
	t := l.env.Theme
	if len(l.runs) == 0 {
		return ""
	}
	run := l.runs[0]
	switch {
	case len(l.runs) > 1:
		going := t.Accent.Paint(kit.SymbolOn + " " + wording.Count(len(l.runs), "run") + " are going on")
		return t.Joined(going, t.Hint("l", "lists them"))
	case run.Running:
		return t.Joined(t.Accent.Paint(kit.SymbolOn+" A run is going on"), t.Hint("l", "follows it"), run.Plan)
	default:
		return t.Joined(t.Muted.Paint("Last run: ")+endLabel(t, run), t.Hint("l", "runs"), t.Muted.Paint(run.Plan))
	}
}
