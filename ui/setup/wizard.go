// Package setup holds the screens that add a host, edit one, and find what is wrong with one.
//
// New and Doctor return the screens, for the UI's routes. The screens only ask and draw: the rules are in
// package proxmox/setup, which the command line uses too.
package setup

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// New edits the saved host of that name, or with "" adds one. It does no I/O.
func New(env *nav.Env, host string) nav.Screen {
	if saved, found := env.Config.Host(host); found {
		return newEditor(env, saved)
	}
	return newWizard(env, setup.Draft{})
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
	env          *nav.Env
	task         *task
	pages        []page // those passed, and last the one in view
	forSavedHost bool   // it was opened for a saved host, and returns to where it was opened

	address *addressPage
	login   *loginPage
	choices *choicesPage

	draft   setup.Draft
	plan    *setup.Plan              // nil until a login has worked
	unsaved *setup.UnsavedTokenError // holds a new token's secret, which exists nowhere else
}

func newWizard(env *nav.Env, draft setup.Draft) *wizard {
	w := &wizard{env: env, task: &task{env: env}, forSavedHost: !draft.IsNew(), draft: draft}
	w.address = newAddressPage(w)
	w.login = newLoginPage(w)
	w.choices = newChoicesPage(w)
	w.pages = []page{w.address}
	return w
}

// wizardFor runs set-up again for a saved host.
func wizardFor(env *nav.Env, name string) *wizard {
	host, _ := env.Config.Host(name)
	return newWizard(env, setup.DraftForHost(env.Config, host))
}

func (w *wizard) Title() string { return "Set-up" }
func (w *wizard) Moving() bool  { return w.task.busy() }

func (w *wizard) Init() tea.Cmd {
	if w.forSavedHost {
		return w.address.submit()
	}
	return nil
}

func (w *wizard) Close() {
	w.task.stop()
	w.forgetLogin()
}

func (w *wizard) forgetLogin() {
	if w.plan != nil {
		w.plan.Close()
	}
	w.plan = nil
}

func (w *wizard) Unsaved() string {
	issuing := w.top().stage() == atFinish && w.plan != nil && w.plan.IssuesToken()
	switch {
	case w.unsaved != nil || issuing:
		return "the secret of the new token, which is not saved yet"
	case w.plan != nil:
		return "this set-up, which is not saved yet"
	}
	return ""
}

func (w *wizard) top() page { return w.pages[len(w.pages)-1] }

func (w *wizard) show(next page) tea.Cmd {
	w.pages = append(w.pages, next)
	return nil
}

// Typing is true during a wait too, so that a password that is typed ahead is not taken for commands.
func (w *wizard) Typing() bool {
	typed, isTyped := w.top().(typedPage)
	return w.task.busy() || isTyped && typed.typing()
}

func (w *wizard) Update(msg tea.Msg) tea.Cmd {
	if typed, isTyped := w.top().(typedPage); isTyped && !w.task.busy() {
		typed.update(msg)
	}
	return nil
}

func (w *wizard) Keys() []kit.Binding {
	if w.task.busy() {
		return w.task.keys()
	}
	return append(w.top().keys(), kit.Bind("esc", "back", "Go back one step", w.back))
}

func (w *wizard) back() tea.Cmd {
	switch {
	case len(w.pages) == 1:
		return w.env.Pop()
	case w.unsaved != nil && w.top() == w.choices:
		id := w.unsaved.TokenID
		return w.env.Ask(kit.Confirm{
			Title: "Leave set-up?",
			Lines: []string{
				"The secret of " + textutil.Printable(id) + " is not saved, and Proxmox never shows it again.",
				"",
				"To remove the token, on the node: " + textutil.Printable(setup.RevokeCommand(id)),
			},
			Verb:   "leave",
			Danger: true,
			Yes:    w.env.Pop,
		})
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
		body := append([]string{""}, view.Lines...)
		view.Lines = kit.Beside(kit.Fill(w.sidebar(), height), sidebarWidth, t.Faint.Paint("│ "), body)
	} else {
		shift = kit.Point{Y: 2}
		view = w.top().view(width, height-2)
		view.Lines = append([]string{w.stageLine(width), ""}, view.Lines...)
	}
	if view.Cursor != nil {
		view.Cursor = &kit.Point{X: view.Cursor.X + shift.X, Y: view.Cursor.Y + shift.Y}
	}
	if w.top().stage() > atAddress {
		view.Status = t.Muted.Paint(shortAddress(w.draft.Host.Endpoint))
	}
	return w.task.annotate(view)
}

func (w *wizard) stageLabel(s stage) string {
	t := w.env.Theme
	name := stageNames[s]
	if s == atChanges && w.login.withToken {
		name = "Checks"
	}
	now := w.top().stage()
	switch {
	case s < now:
		return t.Good.Paint(kit.SymbolGood) + " " + name
	case s == now:
		return t.Accent.Bold().Paint(kit.SymbolOn + " " + name)
	default:
		return t.Muted.Paint(kit.SymbolOff + " " + name)
	}
}

// stageLine draws the stages on one line. In a narrow window it drops the first ones.
func (w *wizard) stageLine(width int) string {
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

// sidebar draws the stages, each with its answer once it has one.
func (w *wizard) sidebar() []string {
	var lines []string
	for s := range atFinish + 1 {
		answer := ""
		if s < w.top().stage() {
			answer = textutil.Printable(w.answer(s))
		}
		answer = w.env.Theme.Muted.Paint(kit.Cut(answer, sidebarWidth-5))
		lines = append(lines, "", "  "+w.stageLabel(s), "    "+answer)
	}
	return lines
}

func (w *wizard) answer(s stage) string {
	switch s {
	case atAddress:
		return shortAddress(w.draft.Host.Endpoint)
	case atCertificate:
		return describeTrust(w.draft.Host)
	case atLogin:
		return w.plan.Caller
	case atChanges:
		return planSummary(w.plan)
	default:
		return strings.Trim(w.plan.Choices.Storage+", "+w.plan.Choices.Bridge, ", ")
	}
}

func planSummary(plan *setup.Plan) string {
	switch {
	case !plan.AsAdmin():
		return countFindings(plan.Findings)
	case len(plan.Changes) == 0:
		return "none needed"
	default:
		return wording.Count(len(plan.Changes), "change")
	}
}
