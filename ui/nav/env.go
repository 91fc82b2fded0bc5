package nav

import (
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/secrets"
	"pvefleet/ui/kit"
)

// Env is what screens share. Read it only on the event loop: Config and Engine are replaced by Reload.
type Env struct {
	Context    context.Context // ends with the program
	Theme      *kit.Theme
	Config     *model.Config // never nil; it has no hosts before set-up
	ConfigPath string
	ConfigFlag string // the path that --config gave, which a command to paste needs too
	StateDir   string
	Engine     *provision.Engine
	Secrets    *secrets.Store
	Demo       bool // the hosts are simulated: read and write none of the user's own files
	Version    string
	Routes     Routes

	// These are read after the program has ended.
	Runs      []*StartedRun
	WantsDemo bool

	stack   []Screen
	dialogs []*kit.Dialog
	flash   *flash
	engines []*provision.Engine
}

// StartedRun is a run, and the wait for its log to be on disk.
type StartedRun struct {
	*apply.Run
	Recorded func() (path string, err error)
	Retried  bool // a later run took up what failed in this one
}

// FormStart is what the VM form opens with.
type FormStart struct {
	Hosts []string
	Layer model.Layer
	Path  string         // a fleet file to edit
	Edit  []inventory.VM // VMs to change; Layer then has the current values of the first

	NotCopied []string // Layer is a copy of a VM, but for these keys

	FromReview bool // the screen below is the review of Path: submitting goes back to it, with its options
}

// Routes make the screens that others open without importing them.
type Routes struct {
	Review func(*Env, plan.Request) Screen
	Form   func(*Env, FormStart) Screen
	Setup  func(env *Env, host string) Screen
	Doctor func(env *Env, host string) Screen

	VMDoctor func(*Env, inventory.VM) Screen
}

// NewEnv does no I/O. A nil config stands for one without hosts.
func NewEnv(ctx context.Context, cfg *model.Config, configPath, stateDir string) *Env {
	if cfg == nil {
		cfg = &model.Config{Path: configPath}
	}
	env := &Env{
		Context:    ctx,
		Theme:      kit.NewTheme(),
		ConfigPath: configPath,
		StateDir:   stateDir,
		Secrets:    secrets.NewStore(),
	}
	env.setConfig(cfg)
	return env
}

func (e *Env) setConfig(cfg *model.Config) {
	e.Config = cfg
	e.Engine = provision.New(cfg, e.Secrets)
	e.Engine.StateDir = e.StateDir
	e.engines = append(e.engines, e.Engine)
}

// Close ends the connections of every engine that it has had.
func (e *Env) Close() {
	for _, engine := range e.engines {
		engine.Close()
	}
}

// Reload reads config.toml again, sends ConfigChanged to every screen, and then calls then, which may be nil.
// If the file cannot be read it shows why, keeps the old config, and does not call then.
func (e *Env) Reload(then func() tea.Cmd) tea.Cmd {
	path := e.ConfigPath
	load := func(context.Context) (*model.Config, error) { return config.Load(path) }
	return Async(e, load, func(cfg *model.Config, err error) tea.Cmd {
		if err != nil {
			return e.Explain("The config cannot be read", err)
		}
		e.setConfig(cfg)
		changed := e.Broadcast(ConfigChanged{})
		if then == nil {
			return changed
		}
		return tea.Batch(changed, then())
	})
}

// Top is the screen in view.
func (e *Env) Top() Screen { return e.stack[len(e.stack)-1] }

// Holds reports whether a screen is still on the stack.
func (e *Env) Holds(screen Screen) bool { return slices.Contains(e.stack, screen) }

// Push opens a screen over the present one, which keeps its state.
func (e *Env) Push(screen Screen) tea.Cmd {
	e.stack = append(e.stack, screen)
	return screen.Init()
}

// Pop goes back one screen. The first screen stays.
func (e *Env) Pop() tea.Cmd {
	if len(e.stack) == 1 {
		return nil
	}
	e.closeScreensFrom(len(e.stack) - 1)
	return e.Top().Update(Shown{})
}

// Replace puts a screen in the place of the present one.
func (e *Env) Replace(screen Screen) tea.Cmd {
	e.closeScreensFrom(len(e.stack) - 1)
	return e.Push(screen)
}

// Home goes back to the first screen.
func (e *Env) Home() tea.Cmd {
	e.closeScreensFrom(1)
	return e.Top().Update(Shown{})
}

// Return goes back to the nearest Origin, or else to the first screen.
func (e *Env) Return() tea.Cmd {
	keep := 1
	for i, screen := range e.stack {
		if _, isOrigin := screen.(Origin); isOrigin {
			keep = i + 1
		}
	}
	e.closeScreensFrom(keep)
	return e.Top().Update(Shown{})
}

func (e *Env) closeScreensFrom(keep int) {
	for _, screen := range e.stack[keep:] {
		if closer, closes := screen.(Closer); closes {
			closer.Close()
		}
	}
	e.stack = slices.Clip(e.stack[:keep])
}

// Broadcast gives a message to every screen on the stack, at once.
func (e *Env) Broadcast(msg tea.Msg) tea.Cmd {
	var cmds []tea.Cmd
	for _, screen := range slices.Clone(e.stack) {
		cmds = append(cmds, screen.Update(msg))
	}
	return tea.Batch(cmds...)
}

// OpenReview plans a request and shows the plan, from where it can be run. Esc comes back.
func (e *Env) OpenReview(request plan.Request) tea.Cmd {
	return e.Push(e.Routes.Review(e, request))
}

// OpenForm opens the VM form.
func (e *Env) OpenForm(start FormStart) tea.Cmd { return e.Push(e.Routes.Form(e, start)) }

// OpenSetup edits a host, or with "" adds one.
func (e *Env) OpenSetup(host string) tea.Cmd { return e.Push(e.Routes.Setup(e, host)) }

// OpenDoctor shows what is wrong with a host.
func (e *Env) OpenDoctor(host string) tea.Cmd { return e.Push(e.Routes.Doctor(e, host)) }

// OpenVMDoctor shows why a VM cannot be reached.
func (e *Env) OpenVMDoctor(vm inventory.VM) tea.Cmd { return e.Push(e.Routes.VMDoctor(e, vm)) }

// Ask opens a kit.Confirm, Prompt, Pick or Message. It waits its turn behind a dialog that is open.
// The command is always nil, so that a binding can return it.
func (e *Env) Ask(question kit.Question) tea.Cmd {
	e.dialogs = append(e.dialogs, question.Open(e.Theme))
	return nil
}

// Dismiss closes every dialog, unanswered.
func (e *Env) Dismiss() { e.dialogs = nil }

// Explain shows an error in full, with its fix, in a box.
func (e *Env) Explain(title string, err error) tea.Cmd {
	return e.Ask(kit.Message{Title: title, Lines: ErrorLines(e.Theme, err, 74), Bad: true})
}

// ErrorLines draws each line of an error, and then its fix if it has one.
func ErrorLines(t *kit.Theme, err error, width int) []string {
	lines := linesWithSymbol(t.Bad.Paint(kit.SymbolBad+" "), err.Error(), width)
	return append(lines, FixLines(t, proxmox.FixOf(err), width)...)
}

// FixLines draws what to do about a failure.
func FixLines(t *kit.Theme, fix string, width int) []string {
	return linesWithSymbol(t.Accent.Paint(kit.SymbolArrow+" "), fix, width)
}

func linesWithSymbol(symbol, text string, width int) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, kit.Hang(symbol, kit.Style{}, textutil.Printable(strings.TrimSpace(line)), width)...)
	}
	return lines
}

const flashTime = 6 * time.Second

type flash struct{ line string }

// Flash says on the message line that something went well, until the next key or for a few seconds.
func (e *Env) Flash(text string) tea.Cmd { return e.showFlash(e.Theme.Good, kit.SymbolGood, text) }

// Warn is Flash for something that was not done.
func (e *Env) Warn(text string) tea.Cmd { return e.showFlash(e.Theme.Warning, kit.SymbolWarning, text) }

// ShowBusy says on the message line what is under way, until the next key or until done is called.
func (e *Env) ShowBusy(text string) (done func()) {
	return e.setFlash(e.Theme.Muted, kit.SymbolPending, text)
}

func (e *Env) showFlash(style kit.Style, symbol, text string) tea.Cmd {
	remove := e.setFlash(style, symbol, text)
	return After(flashTime, func() tea.Cmd {
		remove()
		return nil
	})
}

func (e *Env) setFlash(style kit.Style, symbol, text string) (remove func()) {
	shown := &flash{style.Paint(symbol + " " + textutil.Printable(text))}
	e.flash = shown
	return func() {
		if e.flash == shown {
			e.flash = nil
		}
	}
}

// After runs do on the event loop once some time has passed.
func After(wait time.Duration, do func() tea.Cmd) tea.Cmd {
	return tea.Tick(wait, func(time.Time) tea.Msg { return Then(do) })
}

// Copy puts text on the clipboard of the user's terminal (OSC 52), and shows it, since a terminal may ignore that.
func (e *Env) Copy(text string) tea.Cmd {
	return tea.Batch(tea.SetClipboard(text), e.Flash("Copied "+strings.ReplaceAll(text, "\n", ", ")))
}
