package setup

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// task is the one thing that a screen is waiting for.
type task struct {
	env        *nav.Env
	doing      string             // what to tell the user; "" when idle
	cancel     context.CancelFunc // nil for a write, whose outcome must not be dropped
	generation int                // counts stops, so that a late answer is recognised
}

// startRead runs a read, whose answer is dropped if the user stops waiting.
func startRead[T any](t *task, doing string, read func(context.Context) (T, error),
	done func(T, error) tea.Cmd) tea.Cmd {
	t.stop()
	ctx, cancel := context.WithCancel(t.env.Context)
	t.doing = doing
	t.cancel = cancel
	generation := t.generation
	run := func(context.Context) (T, error) { return read(ctx) }
	return nav.Async(t.env, run, func(value T, err error) tea.Cmd {
		if generation != t.generation {
			return nil
		}
		t.stop()
		return done(value, err)
	})
}

// startWrite runs a change, which cannot be cancelled.
func startWrite[T any](t *task, doing string, write func(context.Context) (T, error),
	done func(T, error) tea.Cmd) tea.Cmd {
	t.stop()
	t.doing = doing
	return nav.Async(t.env, write, func(value T, err error) tea.Cmd {
		t.stop()
		return done(value, err)
	})
}

// reloadConfig keeps the screen waiting until the program has read the saved config.
func (t *task) reloadConfig(then func() tea.Cmd) tea.Cmd {
	t.doing = "Saving"
	stop := nav.Then(func() tea.Cmd {
		t.stop()
		return nil
	})
	return tea.Sequence(t.env.Reload(then), func() tea.Msg { return stop })
}

func (t *task) busy() bool { return t.doing != "" }

func (t *task) stop() {
	if t.cancel != nil {
		t.cancel()
	}
	t.doing = ""
	t.cancel = nil
	t.generation++
}

func (t *task) keys() []kit.Binding {
	cancel := kit.Act("esc", "cancel", "Stop waiting", t.stop)
	return []kit.Binding{cancel.Unless(t.cancel == nil, "Wait until this is done")}
}

// annotate shows the wait on a view's message line.
func (t *task) annotate(view kit.View) kit.View {
	if t.busy() {
		view.Note = t.env.Theme.Spinner() + " " + t.doing
		view.Cursor = nil
	}
	return view
}
