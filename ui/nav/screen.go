// Package nav joins screens into one program: the Screen interface, the Env that they share, and the Shell that
// draws the frame and hands out keys.
//
// Screens move about by calling Env's methods from Update or a binding, and returning the command that comes back.
// The move is made at once, so keys typed ahead reach the new screen. Never call them from inside a tea.Cmd:
// use Async, whose second function runs in Update.
package nav

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/ui/kit"
)

// Screen is one page of the program. It is a pointer, and its methods change it in place.
//
// A key goes to the open dialog; else to the first row of Keys that has it; else to the keys of every screen
// (esc back, ? keys, : actions, q and ctrl+c quit); else to Update. Pastes go to Update too. Other messages reach
// every screen on the stack.
type Screen interface {
	Title() string // its breadcrumb
	Init() tea.Cmd // called once, when it is pushed
	Update(msg tea.Msg) tea.Cmd
	Keys() []kit.Binding // as of now, most useful first; called for every key and frame, so keep it cheap
	View(width, height int) kit.View
}

// TextEditor is a Screen with a text field. While Typing, printable keys go to Update, q and ? included, and F1
// lists the keys.
type TextEditor interface{ Typing() bool }

// Animator is a Screen with spinners. While the top screen is Moving, they turn, and it gets a Tick each time.
type Animator interface{ Moving() bool }

// Tick is the message that tells a moving screen the time, so that its View need not read the clock.
type Tick struct{ Time time.Time }

// UnsavedHolder is a Screen that holds something that quitting would lose. Unsaved names it ("the form"),
// and quitting then asks first. It is empty when nothing would be lost.
type UnsavedHolder interface{ Unsaved() string }

// Interrupter is a Screen that decides for itself what quitting does. It reports false to let the program quit.
type Interrupter interface {
	Interrupt() (cmd tea.Cmd, handled bool)
}

// Origin is a Screen that the user comes back to once a change that began there is made.
type Origin interface{ IsOrigin() }

// Closer is a Screen with work to cancel when it leaves the stack.
type Closer interface{ Close() }

// Shown is sent to a screen when it is on top again.
type Shown struct{}

// Drawn is sent to every screen once, when the program's first frame has had its turn on the terminal.
type Drawn struct{}

// ConfigChanged is sent to every screen after Reload, when Env has a new Config and Engine.
type ConfigChanged struct{}

// reply is what Async hands back to the Shell.
type reply func() tea.Cmd

// Async runs work off the event loop, then done on it. work must capture copies (such as env.Engine), never a
// screen's fields. done runs even if the screen has gone or has asked again since: check that the answer is wanted.
func Async[T any](env *Env, work func(ctx context.Context) (T, error), done func(T, error) tea.Cmd) tea.Cmd {
	ctx := env.Context
	return func() tea.Msg {
		value, err := work(ctx)
		return Then(func() tea.Cmd { return done(value, err) })
	}
}

// Attempt is Async for work that can only fail: its error is shown under a title, and otherwise done runs.
func (e *Env) Attempt(title string, work func() error, done func() tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		if err := work(); err != nil {
			return Then(func() tea.Cmd { return e.Explain(title, err) })
		}
		return Then(done)
	}
}

// Then is a message that runs do on the event loop, for the callbacks of tea.Tick and tea.ExecProcess.
func Then(do func() tea.Cmd) tea.Msg { return reply(do) }
