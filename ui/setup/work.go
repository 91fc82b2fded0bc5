package setup

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// work is the one thing that a screen is waiting for.
type work struct {
	env    *nav.Env
	doing  string
	cancel context.CancelFunc // nil for a write, whose outcome must be heard
	turn   int
}

// look runs a read, whose answer is dropped if the user stops waiting.
func look[T any](w *work, doing string, read func(context.Context) (T, error), done func(T, error) tea.Cmd) tea.Cmd {
	w.stop()
	ctx, cancel := context.WithCancel(w.env.Context)
	w.doing, w.cancel = doing, cancel
	turn := w.turn
	return nav.Async(w.env, func(context.Context) (T, error) { return read(ctx) }, func(value T, err error) tea.Cmd {
		if turn != w.turn {
			return nil
		}
		w.stop()
		return done(value, err)
	})
}

// write runs a change to its end.
func write[T any](w *work, doing string, change func(context.Context) (T, error), done func(T, error) tea.Cmd) tea.Cmd {
	w.stop()
	w.doing = doing
	return nav.Async(w.env, change, func(value T, err error) tea.Cmd {
		w.stop()
		return done(value, err)
	})
}

// reload keeps the screen waiting until the program has the saved config.
func (w *work) reload(then func() tea.Cmd) tea.Cmd {
	w.doing = "Saving"
	return tea.Sequence(w.env.Reload(then), func() tea.Msg { return nav.Then(func() tea.Cmd { w.stop(); return nil }) })
}

func (w *work) busy() bool { return w.doing != "" }

func (w *work) stop() {
	if w.cancel != nil {
		w.cancel()
	}
	w.doing, w.cancel = "", nil
	w.turn++
}

func (w *work) keys() []kit.Binding {
	return []kit.Binding{kit.Act("esc", "cancel", "Stop waiting", w.stop).Unless(w.cancel == nil, "Wait until this is done")}
}

// over tells of the wait on a view's message line.
func (w *work) over(view kit.View) kit.View {
	if w.busy() {
		view.Note, view.Cursor = w.env.Theme.Spinner()+" "+w.doing, nil
	}
	return view
}
