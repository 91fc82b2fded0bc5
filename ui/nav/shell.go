package nav

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/ui/kit"
)

// FrameRate is the most that Bubble Tea allows. A key waits for the next frame, and frames cost nothing at rest.
const FrameRate = 120

const spinInterval = 160 * time.Millisecond

// Interrupt is a message that acts as ctrl+c does, for a signal.
type Interrupt struct{}

// Shell is the Bubble Tea model: the stack of screens inside the frame.
type Shell struct {
	env           *Env
	width, height int
	dark          bool
	profile       colorprofile.Profile
	sized         bool
	spinning      bool
	quitting      *kit.Dialog
}

// NewShell starts with these screens on the stack, the last in view.
func NewShell(env *Env, screens ...Screen) *Shell {
	env.stack = screens
	return &Shell{env: env, dark: true, profile: colorprofile.TrueColor}
}

// Init starts the screens, and asks for the terminal's background.
func (s *Shell) Init() tea.Cmd {
	cmds := []tea.Cmd{tea.RequestBackgroundColor}
	for _, screen := range slices.Clone(s.env.stack) {
		cmds = append(cmds, screen.Init())
	}
	return tea.Batch(cmds...)
}

// Update hands a message to whoever it is for.
func (s *Shell) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	cmd := s.route(msg)
	s.env.dialogs = slices.DeleteFunc(s.env.dialogs, (*kit.Dialog).Closed)
	return s, tea.Batch(cmd, s.spin())
}

func (s *Shell) route(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case reply:
		return msg()
	case Tick:
		s.spinning = false
		s.env.Theme.Spin()
		return s.env.Top().Update(msg)
	case Interrupt:
		return s.interrupt()
	case tea.KeyPressMsg:
		return s.press(msg)
	case tea.PasteMsg:
		return s.typed(msg)
	case tea.WindowSizeMsg:
		s.width, s.height = msg.Width, msg.Height
		if !s.sized {
			s.sized = true
			return tea.Batch(s.env.Broadcast(msg), awaitFrame)
		}
	case tea.BackgroundColorMsg:
		s.dark = msg.IsDark()
		s.env.Theme.Adapt(s.dark, s.profile)
	case tea.ColorProfileMsg:
		s.profile = msg.Profile
		s.env.Theme.Adapt(s.dark, s.profile)
	}
	return s.env.Broadcast(msg)
}

// awaitFrame sends Drawn. Bubble Tea does not tell when it writes, so this goes once round the event loop, by when the
// frame is built, and then lets the renderer tick three times.
func awaitFrame() tea.Msg {
	return Then(func() tea.Cmd {
		return tea.Tick(3*time.Second/FrameRate, func(time.Time) tea.Msg { return Drawn{} })
	})
}

// spin keeps the one ticker going while the screen in view moves.
func (s *Shell) spin() tea.Cmd {
	animator, animates := s.env.Top().(Animator)
	if s.spinning || !animates || !animator.Moving() {
		return nil
	}
	s.spinning = true
	return tea.Tick(spinInterval, func(now time.Time) tea.Msg { return Tick{now} })
}

func (s *Shell) dialog() *kit.Dialog {
	if len(s.env.dialogs) == 0 {
		return nil
	}
	return s.env.dialogs[0]
}

func (s *Shell) press(key tea.KeyPressMsg) tea.Cmd {
	s.env.flash = nil
	own, shared, typing := s.keys()
	binding, found := kit.Find(append(own, shared...), key, typing)
	if !found {
		return s.typed(key)
	}
	return s.run(binding)
}

func (s *Shell) run(binding kit.Binding) tea.Cmd {
	if binding.Why != "" {
		return s.env.Warn(binding.Why)
	}
	return binding.Do()
}

func (s *Shell) typed(msg tea.Msg) tea.Cmd {
	if dialog := s.dialog(); dialog != nil {
		dialog.Update(msg)
		return nil
	}
	return s.env.Top().Update(msg)
}

// keys is the key table as of now: the rows of the dialog or the screen, and those that work everywhere.
func (s *Shell) keys() (own, shared []kit.Binding, typing bool) {
	if dialog := s.dialog(); dialog != nil {
		return slices.Clip(dialog.Keys()), []kit.Binding{kit.Bind("ctrl+c", "", "", s.interrupt)}, dialog.Typing()
	}
	editor, editsText := s.env.Top().(TextEditor)
	return slices.Clip(s.env.Top().Keys()), s.SharedKeys(), editsText && editor.Typing()
}

// SharedKeys work on every screen that does not bind them itself.
func (s *Shell) SharedKeys() []kit.Binding {
	back := kit.Bind("esc", "back", "Go back", s.env.Pop)
	quit := kit.Bind("q", "", "Quit", s.quit)
	if len(s.env.stack) == 1 {
		back.Label = ""
		quit.Label = "quit"
	}
	return []kit.Binding{
		back.In(kit.GroupGeneral),
		kit.Bind("? f1", "keys", "List every key", s.listKeys).In(kit.GroupGeneral),
		kit.Bind(": f2", "", "Find any action by its name", s.listActions).In(kit.GroupGeneral),
		quit,
		kit.Bind("ctrl+c", "", "Quit; during a run, stop starting new work", s.interrupt).In(kit.GroupGeneral),
	}
}

func (s *Shell) listActions() tea.Cmd {
	own, shared, _ := s.keys()
	screen := s.env.Top()
	run := func(key string) tea.Cmd {
		// The screen may have changed under the box, so the action is looked up again.
		binding, found := sliceutil.Find(slices.Concat(screen.Keys(), s.SharedKeys()), func(binding kit.Binding) bool {
			return slices.Contains(binding.Keys, key)
		})
		if !found || s.env.Top() != screen {
			return s.env.Warn("The screen has changed, so nothing was done")
		}
		return s.run(binding)
	}
	return s.env.Ask(kit.ActionList{Table: kit.Reachable(append(own, shared...), false), Run: run})
}

func (s *Shell) listKeys() tea.Cmd {
	own, shared, typing := s.keys()
	return s.env.Ask(kit.KeyList(kit.Reachable(append(own, shared...), typing)))
}

func (s *Shell) interrupt() tea.Cmd {
	if s.quitting != nil && !s.quitting.Closed() {
		return tea.Quit
	}
	s.env.Dismiss()
	return s.quit()
}

func (s *Shell) quit() tea.Cmd {
	for _, screen := range slices.Backward(s.env.stack) {
		if interrupter, interrupts := screen.(Interrupter); interrupts {
			if cmd, handled := interrupter.Interrupt(); handled {
				return cmd
			}
		}
		if holder, holdsWork := screen.(UnsavedHolder); holdsWork && holder.Unsaved() != "" {
			s.env.Ask(kit.Confirm{
				Title:  "Quit?",
				Lines:  []string{"You would lose " + holder.Unsaved() + "."},
				Verb:   "quit",
				Danger: true,
				Yes:    func() tea.Cmd { return tea.Quit },
			})
			s.quitting = s.dialog()
			return nil
		}
	}
	return tea.Quit
}

// View draws the frame around the screen in view.
func (s *Shell) View() tea.View {
	view := tea.View{AltScreen: true, WindowTitle: "pvefleet"}
	if s.width == 0 {
		return view
	}
	if s.width < kit.MinWidth || s.height < kit.MinHeight {
		view.SetContent(kit.TooSmall(s.env.Theme, s.width, s.height))
		return view
	}
	content, cursor := s.frame().Draw(s.env.Theme, s.width, s.height)
	view.SetContent(content)
	if cursor != nil {
		view.Cursor = tea.NewCursor(cursor.X, cursor.Y)
	}
	return view
}

func (s *Shell) frame() kit.Frame {
	frame := kit.Frame{Body: s.env.Top().View(kit.BodySize(s.width, s.height)), Dialog: s.dialog()}
	for _, screen := range s.env.stack {
		frame.Crumbs = append(frame.Crumbs, textutil.Printable(screen.Title()))
	}
	if s.env.Demo {
		frame.Badge = "DEMO"
	}
	if s.env.flash != nil {
		frame.Message = s.env.flash.line
	}
	own, shared, typing := s.keys()
	frame.Keys = kit.Reachable(own, typing)
	frame.Always = kit.Reachable(append(own, shared...), typing)[len(frame.Keys):]
	return frame
}
