// Package setup holds the screens that add a host, edit one, and find what is wrong with one.
package setup

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// New edits the saved host of that name, or with "" adds one. It does no I/O.
func New(env *nav.Env, host string) nav.Screen {
	if saved, found := env.Config.Host(host); found {
		return newEditor(env, saved)
	}
	return newWizard(env, model.Host{})
}

type stage int

const (
	atAddress stage = iota
	atCertificate
	atLogin
	atChanges
	atChoices
	atFinish
)

var stageNames = []string{"Address", "Certificate", "Login", "Changes", "Defaults", "Save"}

// page is what the wizard shows of one question. It keeps its answer while later pages are in view.
type page interface {
	stage() stage
	keys() []kit.Binding
	view(width, height int) kit.View
}

// typedPage is a page that takes text.
type typedPage interface {
	typing() bool
	update(msg tea.Msg)
}

// wizard leads from an address to a saved host. Nothing is changed, here or on the host, before its last page.
type wizard struct {
	env   *nav.Env
	work  *work
	pages []page // those passed, and last the one in view
	again bool   // it was opened for a saved host, and ends where it was opened

	address *addressPage
	login   *loginPage
	choices *choicesPage

	host   model.Host // as far as it is known; it has a name only if it was saved before
	access *access    // nil until a login has worked
	issued bool       // the secret of a new token is in host, and nowhere else
}

func newWizard(env *nav.Env, host model.Host) *wizard {
	w := &wizard{env: env, work: &work{env: env}, again: host.Name != "", host: host}
	w.address, w.login, w.choices = newAddressPage(w), newLoginPage(w), newChoicesPage(w)
	w.pages = []page{w.address}
	return w
}

func (w *wizard) Title() string { return "Set-up" }
func (w *wizard) Moving() bool  { return w.work.busy() }

func (w *wizard) Init() tea.Cmd {
	if w.again {
		return w.address.submit()
	}
	return nil
}

func (w *wizard) Close() {
	w.work.stop()
	w.forgetLogin()
}

func (w *wizard) forgetLogin() {
	if w.access != nil && w.access.session != nil {
		w.access.session.Close()
	}
	w.access = nil
}

func (w *wizard) Unsaved() string {
	switch {
	case w.issued || w.top().stage() == atFinish && w.access.issuesToken():
		return "the secret of the new token, which is not saved yet"
	case w.access != nil:
		return "this set-up, which is not saved yet"
	}
	return ""
}

func (w *wizard) top() page { return w.pages[len(w.pages)-1] }

func (w *wizard) show(next page) tea.Cmd {
	w.pages = append(w.pages, next)
	return nil
}

// Typing holds during a wait too, when a password typed ahead must not be taken for commands.
func (w *wizard) Typing() bool {
	typed, takes := w.top().(typedPage)
	return w.work.busy() || takes && typed.typing()
}

func (w *wizard) Update(msg tea.Msg) tea.Cmd {
	if typed, takes := w.top().(typedPage); takes && !w.work.busy() {
		typed.update(msg)
	}
	return nil
}

func (w *wizard) Keys() []kit.Binding {
	if w.work.busy() {
		return w.work.keys()
	}
	return append(w.top().keys(), kit.Bind("esc", "back", "Go back one step", w.back))
}

func (w *wizard) back() tea.Cmd {
	switch {
	case len(w.pages) == 1:
		return w.env.Pop()
	case w.issued && w.top() == w.choices:
		return w.env.Ask(kit.Confirm{Title: "Leave set-up?", Verb: "leave", Danger: true, Yes: w.env.Pop, Lines: []string{
			"The secret of " + textutil.Printable(w.host.TokenID) + " is not saved, and Proxmox never shows it again.", "",
			"To remove the token, on the node: " + textutil.Printable(setup.RevokeCommand(w.host))}})
	}
	w.pages = w.pages[:len(w.pages)-1]
	return nil
}

const (
	sidebarWidth = 40
	pageWidth    = 124
)

func (w *wizard) View(width, height int) kit.View {
	t := w.env.Theme
	var view kit.View
	var shift kit.Point
	if width >= sidebarWidth+80 {
		shift = kit.Point{X: sidebarWidth + 2, Y: 1}
		view = w.top().view(min(width-shift.X, pageWidth), height-1)
		view.Lines = kit.Beside(kit.Fill(w.sidebar(), height), sidebarWidth, t.Faint.Paint("│ "), append([]string{""}, view.Lines...))
	} else {
		shift = kit.Point{Y: 2}
		view = w.top().view(width, height-2)
		view.Lines = append([]string{w.trail(width), ""}, view.Lines...)
	}
	if view.Cursor != nil {
		view.Cursor = &kit.Point{X: view.Cursor.X + shift.X, Y: view.Cursor.Y + shift.Y}
	}
	if w.top().stage() > atAddress {
		view.Status = t.Muted.Paint(shortAddress(w.host.Endpoint))
	}
	return w.work.over(view)
}

func (w *wizard) stageLabel(s stage) string {
	t, name := w.env.Theme, stageNames[s]
	if s == atChanges && w.login.withToken {
		name = "Checks"
	}
	switch now := w.top().stage(); {
	case s < now:
		return t.Good.Paint(kit.SymbolGood) + " " + name
	case s == now:
		return t.Accent.Bold().Paint(kit.SymbolOn + " " + name)
	default:
		return t.Muted.Paint(kit.SymbolOff + " " + name)
	}
}

// trail is the stages on one line; in a narrow window the first ones go.
func (w *wizard) trail(width int) string {
	var labels []string
	for s := range atFinish + 1 {
		labels = append(labels, w.stageLabel(s))
	}
	join := func() string { return "  " + strings.Join(labels, w.env.Theme.Faint.Paint(" ─ ")) }
	for s := atAddress; s < w.top().stage() && kit.Width(join()) > width; s++ {
		labels = labels[1:]
	}
	return kit.Cut(join(), width)
}

// sidebar is the stages, each with its answer once it has one.
func (w *wizard) sidebar() []string {
	var lines []string
	for s := range atFinish + 1 {
		answer := ""
		if s < w.top().stage() {
			answer = textutil.Printable(w.answer(s))
		}
		lines = slices.Concat(lines, []string{"", "  " + w.stageLabel(s), "    " + w.env.Theme.Muted.Paint(kit.Cut(answer, sidebarWidth-5))})
	}
	return lines
}

func (w *wizard) answer(s stage) string {
	switch s {
	case atAddress:
		return shortAddress(w.host.Endpoint)
	case atCertificate:
		return trustWords(w.host)
	case atLogin:
		return w.access.caller
	case atChanges:
		return w.access.summary()
	default:
		return strings.Trim(w.access.choices.Storage+", "+w.access.choices.Bridge, ", ")
	}
}
