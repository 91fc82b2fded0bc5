package setup

import (
	"context"
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// editor changes a saved host.
type editor struct {
	fieldList
	env   *nav.Env
	task  *task
	draft setup.Draft // has the trust and the read-only switch as changed so far; read adds the typed fields

	connection     *connectionFields
	nameRow        *field
	groupsRow      *field
	readOnlyRow    *field
	certificateRow *field
	loginRow       *field

	untrusted bool // the saved address shows a certificate that is not trusted
	noSecret  bool // the saved secret cannot be read
	touched   bool // the user has pressed a key
}

func newEditor(env *nav.Env, host model.Host) *editor {
	t := env.Theme
	e := &editor{
		env:        env,
		task:       &task{env: env},
		draft:      setup.DraftForHost(env.Config, host),
		connection: newConnectionFields(env, host),
		nameRow:    nameField(t, host.Name),
	}
	e.groupsRow = textField(t, "Groups", strings.Join(host.Groups, ", "), "optional",
		"Names such as prod, lab. Fleet files and flags choose a group's hosts as @prod.")
	e.readOnlyRow = readOnlyField(t, &e.draft.Host.ReadOnly)
	e.certificateRow = &field{
		label:  "Certificate",
		help:   "Space fetches the host's certificate and, if it is a new one, shows it for you to pin.",
		verb:   "look at it",
		value:  e.certificateStatus,
		change: e.lookAtCertificate,
	}
	e.loginRow = &field{
		label: "Login",
		help: "Space saves, and logs in as root again: missing rights are added, and another token is issued " +
			"if the saved one does not work. You can paste a token there too.",
		verb:   "log in again",
		value:  e.loginStatus,
		change: func() tea.Cmd { return e.submit(e.logInAgain) },
	}
	e.fieldList = fieldList{theme: t, focus: e.nameRow, fields: e.rows}
	return e
}

func (e *editor) rows() []*field {
	return slices.Concat(
		[]*field{e.nameRow},
		e.connection.fields(e.focus),
		[]*field{e.groupsRow, e.readOnlyRow, e.certificateRow, e.loginRow},
	)
}

func (e *editor) Title() string { return "Edit " + e.draft.Original().Name }
func (e *editor) Typing() bool  { return e.task.busy() || e.typing() }
func (e *editor) Moving() bool  { return e.task.busy() }
func (e *editor) Close()        { e.task.stop() }

// Init looks for the two faults that this screen fixes. Unless the user has begun, it goes to the row of the first.
func (e *editor) Init() tea.Cmd {
	draft := e.draft
	store := e.env.Secrets
	check := func(ctx context.Context) (untrusted bool, secretErr error) {
		certificate, err := draft.Probe(ctx)
		if err == nil && !certificate.Trusted {
			return true, nil
		}
		_, err = store.Secret(ctx, draft.Host.Host)
		return false, err
	}
	return nav.Async(e.env, check, func(untrusted bool, secretErr error) tea.Cmd {
		e.untrusted = untrusted
		e.noSecret = secretErr != nil
		switch {
		case e.touched || e.focus != e.nameRow || e.task.busy():
		case e.untrusted:
			e.focus = e.certificateRow
		case e.noSecret:
			e.focus = e.loginRow
		}
		return nil
	})
}

func (e *editor) Update(msg tea.Msg) tea.Cmd {
	switch msg.(type) {
	case tea.KeyPressMsg, tea.PasteMsg:
		e.touched = true
		if !e.task.busy() {
			e.update(msg)
		}
	}
	return nil
}

func (e *editor) hasNewPin() bool { return e.draft.Host.Fingerprint != e.draft.Original().Fingerprint }

func (e *editor) certificateStatus() string {
	t := e.theme
	host := e.draft.Host
	switch {
	case e.hasNewPin():
		return describeTrust(host) + t.Warning.Paint("  new, not saved yet")
	case host.Insecure:
		return t.Warning.Paint(kit.SymbolWarning + " not checked")
	case e.untrusted && host.Fingerprint != "":
		return t.Bad.Paint(kit.SymbolBad + " the host shows another than the pinned one")
	case e.untrusted:
		return t.Bad.Paint(kit.SymbolBad + " not trusted")
	}
	return describeTrust(host)
}

func (e *editor) loginStatus() string {
	caller := textutil.Printable(proxmox.CallerOf(e.draft.Host.Host))
	if e.noSecret {
		return caller + e.theme.Bad.Paint("  "+kit.SymbolBad+" its secret cannot be read")
	}
	return caller
}

func (e *editor) Keys() []kit.Binding {
	if e.task.busy() {
		return e.task.keys()
	}
	enter := kit.Bind("enter", "save", "Save the host; on a row that shows a fault, fix it", func() tea.Cmd {
		return e.submit(e.env.Pop)
	})
	onBadCertificate := e.focus == e.certificateRow && e.untrusted && !e.hasNewPin()
	onBadLogin := e.focus == e.loginRow && e.noSecret
	if onBadCertificate || onBadLogin {
		enter.Label = "fix it"
		enter.Do = e.focus.change
	}
	return append(e.keysAfter(enter), kit.Bind("esc", "back", "Go back without saving", e.back))
}

func (e *editor) Unsaved() string {
	draft, ok := e.read(&fieldList{}) // A scratch list, so that no field gets marked.
	if ok && len(draft.Changes()) == 0 {
		return ""
	}
	return "your changes to " + textutil.Printable(e.draft.Original().Name)
}

func (e *editor) back() tea.Cmd {
	if e.Unsaved() == "" {
		return e.env.Pop()
	}
	return e.env.Ask(kit.Confirm{
		Title:  "Go back without saving?",
		Lines:  []string{"You would lose " + e.Unsaved() + "."},
		Verb:   "discard",
		Danger: true,
		Yes:    e.env.Pop,
	})
}

func (e *editor) View(width, height int) kit.View {
	width = min(width, pageWidth)
	head := intro(e.theme, textutil.Printable(e.Title()),
		"Your comments and other settings in the config file stay as they are.", width)
	return e.task.annotate(e.viewBelow(append([]string{""}, head...), width, height))
}

// read returns the draft as the fields have it, or marks the field at fault on list.
func (e *editor) read(list *fieldList) (draft setup.Draft, ok bool) {
	draft = e.draft
	draft.Host.Name = strings.TrimSpace(e.nameRow.input.Value())
	if err := draft.CheckName(); err != nil {
		list.fail(e.nameRow, err)
		return draft, false
	}
	draft.SetGroups(e.groupsRow.input.Value())
	draft.Host.Endpoint, draft.Host.Headers, ok = e.connection.read(list)
	return draft, ok
}

func (e *editor) lookAtCertificate() tea.Cmd {
	draft, ok := e.read(&e.fieldList)
	if !ok {
		return nil
	}
	return e.probe(draft, func(certificate proxmox.Certificate, err error) tea.Cmd {
		switch {
		case err != nil:
			return e.fail(e.connection.address, err)
		case certificate.Trusted:
			e.trust(certificate)
			return e.env.Flash("The host's certificate is trusted")
		}
		return e.askToTrust(certificate, e.env.Pop)
	})
}

func (e *editor) probe(draft setup.Draft, done func(proxmox.Certificate, error) tea.Cmd) tea.Cmd {
	return startRead(e.task, "Connecting to "+shortAddress(draft.Host.Endpoint), draft.Probe, done)
}

func (e *editor) trust(certificate proxmox.Certificate) {
	e.draft.Trust(certificate)
	e.untrusted = false
}

func (e *editor) askToTrust(certificate proxmox.Certificate, leave func() tea.Cmd) tea.Cmd {
	question := trustQuestion{certificate: certificate, pinned: e.draft.Host.Fingerprint}
	return e.env.Ask(kit.Confirm{
		Title:  question.title(),
		Lines:  question.lines(e.theme, dialogWidth),
		Verb:   "trust it and save",
		Danger: question.replacesPin(),
		Yes: func() tea.Cmd {
			e.trust(certificate)
			return e.save(leave)
		},
	})
}

const dialogWidth = 64

// submit saves what has changed, and then leaves. It looks at the certificate of a new address first.
func (e *editor) submit(leave func() tea.Cmd) tea.Cmd {
	draft, ok := e.read(&e.fieldList)
	switch {
	case !ok:
		return nil
	case len(draft.Changes()) == 0:
		return leave()
	case !draft.AddressChanged():
		return e.save(leave)
	}
	return e.probe(draft, func(certificate proxmox.Certificate, err error) tea.Cmd {
		switch {
		case err != nil:
			return e.askToSaveUnreachable(err, leave)
		case certificate.Trusted:
			e.trust(certificate)
			return e.save(leave)
		}
		return e.askToTrust(certificate, leave)
	})
}

func (e *editor) askToSaveUnreachable(err error, leave func() tea.Cmd) tea.Cmd {
	e.fail(e.connection.address, err)
	withoutFix := errors.New(err.Error())
	return e.env.Ask(kit.Confirm{
		Title:  "Save an address that does not answer?",
		Lines:  nav.ErrorLines(e.theme, withoutFix, dialogWidth),
		Verb:   "save anyway",
		Danger: true,
		Yes:    func() tea.Cmd { return e.save(leave) },
	})
}

func (e *editor) save(leave func() tea.Cmd) tea.Cmd {
	draft, ok := e.read(&e.fieldList)
	if !ok {
		return nil
	}
	return startWrite(e.task, "Saving", draft.Save, func(host model.Host, err error) tea.Cmd {
		if err != nil {
			return e.fail(nil, err)
		}
		e.draft = setup.DraftForHost(e.env.Config, host)
		return e.task.reloadConfig(func() tea.Cmd { return tea.Batch(e.env.Flash("Saved "+host.Name), leave()) })
	})
}

func (e *editor) logInAgain() tea.Cmd { return e.env.Replace(wizardFor(e.env, e.draft.Host.Name)) }
