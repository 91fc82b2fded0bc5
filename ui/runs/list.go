// Package runs shows the runs that have a log in the state folder: past ones, and those that another shell is making.
//
// [Key] opens the list, and from there a run's log, which is followed while it grows. The home screen keeps a
// [Latest] to tell of a run that is going on or has just ended.
package runs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox/provision/runlog"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

const listInterval = time.Second

// Key is the binding that opens the list.
func Key(env *nav.Env) kit.Binding {
	return kit.Bind("l", "runs", "List past and running runs, with their logs", func() tea.Cmd {
		return env.Push(New(env))
	})
}

// List is the runs, newest first.
type List struct {
	env        *nav.Env
	table      *kit.Table[runlog.Summary]
	filter     *kit.Search
	loaded     bool
	err        error
	generation int // numbers the reads, so that only the latest goes on
}

// New does no I/O.
func New(env *nav.Env) *List {
	t := env.Theme
	type column = kit.Column[runlog.Summary]
	muted := func(c column) column {
		c.Cell = func(run runlog.Summary, _ int) string { return t.Muted.Paint(c.Text(run)) }
		return c
	}
	l := &List{env: env}
	l.table = kit.NewTable(t, func(run runlog.Summary) string { return run.ID },
		muted(column{Title: "STARTED", Min: 16, Text: func(run runlog.Summary) string { return wording.Time(run.Started) }}),
		column{Title: "PLAN", Min: 12, Keep: 28, Max: 60, Text: func(run runlog.Summary) string { return run.Plan }},
		column{
			Title: "END", Min: 10, Keep: 22, Max: 40,
			Text: func(run runlog.Summary) string { return "  " + run.End },
			Cell: func(run runlog.Summary, _ int) string { return endLabel(t, run) },
		},
		muted(column{Title: "TOOK", Min: 7, Right: true, Drop: 1, Text: took}),
		muted(column{Title: "VMS", Min: 8, Max: 80, Drop: 2, Text: vmNames}),
		muted(column{Title: "RUN", Min: 22, Drop: 3, Text: func(run runlog.Summary) string { return run.ID }}),
	)
	l.filter = kit.NewSearch(t, "filter", func(query string) {
		l.table.Filter(func(run runlog.Summary) bool {
			return kit.Matches(strings.ToLower(run.Plan+" "+run.End+" "+vmNames(run)), query)
		})
	})
	return l
}

func took(run runlog.Summary) string { return units.FormatDuration(run.Took.Round(time.Second)) }

func vmNames(run runlog.Summary) string { return strings.Join(run.VMs, " ") }

func endLabel(t *kit.Theme, run runlog.Summary) string {
	if run.Running {
		return t.Accent.Paint(kit.SymbolOn + " " + run.End)
	}
	return t.Label(wording.Label{Text: run.End, Mark: run.Mark})
}

func (l *List) Title() string { return "Runs" }
func (l *List) Init() tea.Cmd { return l.load() }
func (l *List) Typing() bool  { return l.filter.Typing() }
func (l *List) Moving() bool  { return !l.loaded }

func (l *List) Update(msg tea.Msg) tea.Cmd {
	if _, shown := msg.(nav.Shown); shown {
		return l.load()
	}
	l.filter.Update(msg)
	return nil
}

func (l *List) load() tea.Cmd {
	l.generation++
	generation, stateDir, known := l.generation, l.env.StateDir, l.table.All()
	read := func(context.Context) ([]runlog.Summary, error) {
		logs, err := runlog.List(stateDir)
		return summarize(logs, known), err
	}
	return nav.Async(l.env, read, func(runs []runlog.Summary, err error) tea.Cmd {
		if generation != l.generation {
			return nil
		}
		l.loaded = true
		l.err = err
		l.table.SetRows(runs)
		return nav.After(listInterval, func() tea.Cmd {
			if generation != l.generation || l.env.Top() != l {
				return nil
			}
			return l.load()
		})
	})
}

// summarize gives the newest run first. It does not read a log again whose run is known to have ended.
func summarize(logs []runlog.Log, known []runlog.Summary) []runlog.Summary {
	var runs []runlog.Summary
	for _, log := range slices.Backward(logs) {
		run, ended := sliceutil.Find(known, func(run runlog.Summary) bool { return run.ID == log.ID && run.Complete })
		if !ended {
			run = log.Summarize()
		}
		runs = append(runs, run)
	}
	return runs
}

func (l *List) Keys() []kit.Binding {
	if l.Typing() {
		return append(l.filter.Keys(), l.table.ArrowKeys()...)
	}
	run, found := l.table.Current()
	open := kit.Bind("enter l", "log", "Open this run's log", func() tea.Cmd { return l.env.Push(NewViewer(l.env, run)) }).
		Unless(!found, "There is no run here")
	return slices.Concat([]kit.Binding{open}, l.filter.Keys(), l.table.Keys())
}

func (l *List) View(width, height int) kit.View {
	t := l.env.Theme
	shown := fmt.Sprintf("%d of %d", len(l.table.Rows()), l.table.Total())
	view := l.filter.Above(width, height, shown, func(height int) []string {
		switch {
		case !l.loaded:
			return t.Notice(t.Spinner()+" Reading the logs", "", width, height)
		case l.err != nil:
			return t.Notice(t.Bad.Paint("The logs cannot be read"), textutil.Printable(l.err.Error()), width, height)
		case l.table.Total() == 0:
			const advice = "Every change that pvefleet makes from this machine is kept here, whichever shell makes it."
			return t.Notice("No runs yet", advice, width, height)
		case len(l.table.Rows()) == 0:
			return t.Notice("No run matches", "Press esc to clear the filter.", width, height)
		default:
			return l.table.View(width, height)
		}
	})
	view.Status = t.Joined(t.Muted.Paint(l.table.Position()), t.Muted.Paint(wording.Count(l.table.Total(), "run")))
	if run, found := l.table.Current(); found {
		view.Note = t.Muted.Paint(vmNames(run))
	}
	return view
}
