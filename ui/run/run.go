// Package run is the screen that follows a plan as it is carried out, and shows how it ended.
//
// Call [Start] with a plan: it asks for the confirmation that the plan needs, and then pushes the screen.
package run

import (
	"context"
	"slices"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/ansible"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/runlog"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/provision/writeback"
	"pvefleet/ui/fleetfile"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// batchInterval is the least time between two batches of events, so that a flood of log lines cannot delay the keys.
const batchInterval = 30 * time.Millisecond

// Options say what kind of run it is.
type Options struct {
	Brief   bool   // a day-two operation: it waits for no address, and its screen closes if all goes well
	Subject string // the node or the snapshot that the operation names
	Started func() // may be nil
	// Unsaved is the form's spec, where the run's VMs belong to no fleet. The results offer to save it as one.
	Unsaved *model.Fleet
	// Edits are what the run changes in VMs of fleets. The results offer to write them into the fleets' files.
	Edits []writeback.Change
	// Replan plans again for the VMs that failed; with none, for everything. It runs off the event loop.
	Replan func(ctx context.Context, failed []inventory.VM) (*plan.Plan, error)
}

type phase int

const (
	running phase = iota
	draining
	aborting
)

// Screen shows a pane for each host while the run lasts, and then its results.
type Screen struct {
	env     *nav.Env
	options Options
	plan    *plan.Plan
	run     *nav.StartedRun
	*progress
	phase          phase
	confirmingStop bool
	search         *kit.Search

	results         *results        // nil until the run has ended
	earlierOutcomes []apply.Outcome // what succeeded before a retry
	showLogs        bool
	replanning      bool
}

// New starts the run when the screen is pushed.
func New(env *nav.Env, p *plan.Plan, options Options) *Screen {
	s := &Screen{env: env, options: options, plan: p, progress: newProgress(env.Theme, p)}
	s.search = kit.NewSearch(env.Theme, "search", func(query string) {
		s.zoomed = s.zoomed || query != "" && s.single == nil
		s.currentLog().Find(query)
	})
	return s
}

func (s *Screen) Title() string { return "Run" }
func (s *Screen) Typing() bool  { return s.search.Typing() }
func (s *Screen) Moving() bool  { return s.results == nil || s.replanning }

func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	if tick, isTick := msg.(nav.Tick); isTick {
		s.now = tick.Time
		return nil
	}
	s.search.Update(msg)
	return nil
}

// Init starts the run here and not in a command, so that the program knows of it even if it ends at this moment.
func (s *Screen) Init() tea.Cmd {
	// A rebuild deletes the old disks only once it has seen the new system ready.
	needsWait := slices.ContainsFunc(s.plan.Items, func(item plan.Item) bool {
		return item.Action == plan.Rebuild || item.Action == plan.Wait
	})
	options := apply.Options{NoWait: s.options.Brief && !needsWait}
	if !s.env.Demo {
		options.Playbooks = ansible.Runner(s.env.StateDir)
	}
	run := s.env.Engine.Start(s.plan, options)
	stateDir := s.env.StateDir
	recorded := sync.OnceValues(func() (string, error) {
		wait := runlog.Record(stateDir, run)
		return wait()
	})
	s.run = &nav.StartedRun{Run: run, Recorded: recorded}
	s.env.Runs = append(s.env.Runs, s.run)
	writeLog := func(context.Context) (string, error) { return recorded() }
	record := nav.Async(s.env, writeLog, func(_ string, err error) tea.Cmd {
		if err != nil {
			return s.env.Warn("The run's log was not kept: " + err.Error())
		}
		return nil
	})
	return tea.Batch(record, s.listen(0))
}

type batch struct {
	events []apply.Event
	result *apply.Result
}

func (s *Screen) listen(from int) tea.Cmd {
	run, engine := s.run, s.env.Engine
	return nav.Async(s.env, func(ctx context.Context) (batch, error) {
		if from > 0 {
			time.Sleep(batchInterval)
		}
		events, done := run.Events(ctx, from)
		if !done || ctx.Err() != nil {
			return batch{events: events}, ctx.Err()
		}
		return batch{events, new(engine.WithAddresses(ctx, run.Wait()))}, nil
	}, func(next batch, err error) tea.Cmd {
		if err != nil {
			return nil
		}
		s.addEvents(next.events)
		if next.result == nil {
			return s.listen(from + len(next.events))
		}
		return s.end(*next.result)
	})
}

func (s *Screen) end(result apply.Result) tea.Cmd {
	result.Outcomes = append(slices.Clone(s.earlierOutcomes), result.Outcomes...)
	s.results = newResults(s.env.Theme, result, s.took, s.env.ConfigFlag)
	if s.confirmingStop {
		s.confirmingStop = false
		s.env.Dismiss()
	}
	// The results do not replace a log that the user is reading.
	s.showLogs = s.Typing() || s.single != nil && s.single.isConsole || !s.currentLog().Follow
	if s.options.Brief && s.results.allWell() && !s.showLogs && len(s.options.Edits) == 0 {
		return tea.Batch(s.env.Pop(), s.env.Flash(s.results.summary()))
	}
	if !s.results.Failed() && !s.showLogs {
		return fleetfile.OfferEdits(s.env, s.options.Edits)
	}
	return nil
}

// Interrupt asks before it stops anything; pressed again while it asks, it takes that as a yes.
func (s *Screen) Interrupt() (tea.Cmd, bool) {
	if s.results != nil {
		return tea.Quit, !s.results.Failed() // After a good run, the form below holds nothing to lose.
	}
	if s.confirmingStop || s.phase == aborting {
		return s.stop(), true
	}
	question := kit.Confirm{
		Title:  "Stop the run?",
		Verb:   "stop",
		Lines:  []string{"Nothing new is started. What is under way is finished, and you will see what was left."},
		Danger: true,
		Yes:    s.stop,
		No: func() tea.Cmd {
			s.confirmingStop = false
			return nil
		},
	}
	if s.phase == draining {
		question.Title = "Stop waiting for the hosts?"
		question.Verb = "give up"
		question.Lines = []string{
			"Tasks that are under way go on without us. Running the same plan again finishes what is left half made.",
		}
	}
	s.confirmingStop = true
	return s.env.Ask(question), true
}

func (s *Screen) stop() tea.Cmd {
	s.confirmingStop = false
	if s.phase == running {
		s.phase = draining
		s.run.Drain()
	} else {
		s.phase = aborting
		s.run.Abort()
	}
	return nil
}

func (s *Screen) retry() tea.Cmd {
	s.replanning = true
	failed := s.results.failedVMs()
	replan := s.options.Replan
	work := func(ctx context.Context) (*plan.Plan, error) { return replan(ctx, failed) }
	return nav.Async(s.env, work, func(p *plan.Plan, err error) tea.Cmd {
		s.replanning = false
		switch {
		case s.env.Top() != s:
			return nil
		case err != nil:
			return s.env.Explain("Nothing was retried", err)
		}
		return confirm(s.env, p, s.options, func() tea.Cmd {
			next := New(s.env, p, s.options)
			if len(failed) > 0 { // Otherwise the new plan has every VM again.
				hasFailed := func(outcome apply.Outcome) bool { return outcome.Err != nil }
				next.earlierOutcomes = slices.DeleteFunc(slices.Clone(s.results.Outcomes), hasFailed)
			}
			s.run.Retried = true
			return s.env.Replace(next)
		})
	})
}

// leave goes to where the user set out after a plan that went well; otherwise back, where the plan can be changed.
func (s *Screen) leave() tea.Cmd {
	if s.options.Brief || s.results.Failed() {
		return s.env.Pop()
	}
	return s.env.Return()
}

func (s *Screen) View(width, height int) kit.View {
	t := s.env.Theme
	if s.results != nil && !s.showLogs {
		view := kit.View{
			Lines:  s.results.view(s.progress, width, height),
			Status: t.Muted.Paint(s.results.table.Position()),
		}
		if s.replanning {
			view.Note = t.Spinner() + " Checking what is left to do"
		}
		return view
	}
	body := func(height int) []string { return s.draw(width, height) }
	view := s.search.Above(width, height, s.currentLog().Found(), body)
	view.Status = s.statusBar()
	switch {
	case s.results != nil:
		view.Note = s.results.headline() + "  " + t.Hint("l", "shows the results")
	case s.phase != running:
		view.Note = t.Warning.Paint(kit.SymbolWarning+" Stopping: finishing what is under way.") + " " +
			t.Hint("ctrl+c", "gives up on it")
	case s.waiting > 0:
		view.Note = t.Muted.Paint("Waiting for "+wording.Count(s.waiting, "guest")+" to boot. ") +
			t.Hint("x", "skips the wait")
	}
	return view
}
