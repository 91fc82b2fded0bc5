package setup

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// editor changes a saved host.
type editor struct {
	sheet
	env   *nav.Env
	work  *work
	saved model.Host
	host  model.Host // with the trust and the switch as changed so far

	place                                      *place
	name, groups, readOnly, certificate, login *field

	distrusted bool // the saved address shows a certificate that is not trusted
	noSecret   bool
	touched    bool
}

func newEditor(env *nav.Env, host model.Host) *editor {
	t := env.Theme
	e := &editor{env: env, work: &work{env: env}, saved: host, host: host, place: newPlace(env, host),
		name:   nameField(t, host.Name),
		groups: textField(t, "Groups", strings.Join(host.Groups, ", "), "optional", "Names such as prod, lab. Fleet files and flags choose a group's hosts as @prod."),
	}
	e.readOnly = readOnlyField(t, &e.host.ReadOnly)
	e.certificate = &field{label: "Certificate", verb: "look at it", value: e.trust, change: e.lookAtCertificate,
		help: "Space fetches the host's certificate and, if it is a new one, shows it for you to pin."}
	e.login = &field{label: "Login", verb: "log in again", value: e.caller, change: func() tea.Cmd { return e.submit(e.logInAgain) },
		help: "Space saves, and logs in as root again: missing rights are added, and another token is issued if the saved one does not work. You can paste a token there too."}
	e.sheet = sheet{theme: t, focus: e.name, fields: func() []*field {
		return slices.Concat([]*field{e.name}, e.place.fields(e.focus), []*field{e.groups, e.readOnly, e.certificate, e.login})
	}}
	return e
}

func (e *editor) Title() string { return "Edit " + e.saved.Name }
func (e *editor) Typing() bool  { return e.work.busy() || e.typing() }
func (e *editor) Moving() bool  { return e.work.busy() }
func (e *editor) Close()        { e.work.stop() }

// Init looks for the two faults that this screen mends, and goes to the row of the first unless the user has begun.
func (e *editor) Init() tea.Cmd {
	host, store := e.saved, e.env.Secrets
	check := func(ctx context.Context) (distrusted bool, noSecret error) {
		seen, err := probe(host)(ctx)
		if err == nil && !seen.certificate.Trusted {
			return true, nil
		}
		_, err = store.Secret(ctx, host.Host)
		return false, err
	}
	return nav.Async(e.env, check, func(distrusted bool, noSecret error) tea.Cmd {
		e.distrusted, e.noSecret = distrusted, noSecret != nil
		switch {
		case e.touched || e.focus != e.name || e.work.busy():
		case e.distrusted:
			e.focus = e.certificate
		case e.noSecret:
			e.focus = e.login
		}
		return nil
	})
}

func (e *editor) Update(msg tea.Msg) tea.Cmd {
	switch msg.(type) {
	case tea.KeyPressMsg, tea.PasteMsg:
		if e.touched = true; !e.work.busy() {
			e.update(msg)
		}
	}
	return nil
}

func (e *editor) trust() string {
	t := e.theme
	switch {
	case e.host.Fingerprint != e.saved.Fingerprint:
		return trustWords(e.host) + t.Warning.Paint("  new, not saved yet")
	case e.host.Insecure:
		return t.Warning.Paint(kit.SymbolWarning + " not checked")
	case e.distrusted && e.host.Fingerprint != "":
		return t.Bad.Paint(kit.SymbolBad + " the host shows another than the pinned one")
	case e.distrusted:
		return t.Bad.Paint(kit.SymbolBad + " not trusted")
	}
	return trustWords(e.host)
}

func (e *editor) caller() string {
	caller := textutil.Printable(proxmox.CallerOf(e.saved.Host))
	if e.noSecret {
		return caller + e.theme.Bad.Paint("  "+kit.SymbolBad+" its secret cannot be read")
	}
	return caller
}

func (e *editor) Keys() []kit.Binding {
	if e.work.busy() {
		return e.work.keys()
	}
	enter := kit.Bind("enter", "save", "Save the host; on a row that shows a fault, mend it", func() tea.Cmd { return e.submit(e.env.Pop) })
	unpinned := e.distrusted && e.host.Fingerprint == e.saved.Fingerprint
	if e.focus == e.certificate && unpinned || e.focus == e.login && e.noSecret {
		enter.Label, enter.Do = "mend", e.focus.change
	}
	return append(e.keysAfter(enter), kit.Bind("esc", "back", "Go back without saving", e.back))
}

func (e *editor) Unsaved() string {
	if host, ok := e.read(&sheet{}); !ok || e.differs(host) {
		return "your changes to " + textutil.Printable(e.saved.Name)
	}
	return ""
}

func (e *editor) back() tea.Cmd {
	if e.Unsaved() == "" {
		return e.env.Pop()
	}
	return e.env.Ask(kit.Confirm{Title: "Go back without saving?", Lines: []string{"You would lose " + e.Unsaved() + "."}, Verb: "discard", Danger: true, Yes: e.env.Pop})
}

func (e *editor) View(width, height int) kit.View {
	width = min(width, pageWidth)
	head := append([]string{""}, intro(e.theme, "Edit "+textutil.Printable(e.saved.Name), "Your comments and other settings in the config file stay as they are.", width)...)
	return e.work.over(e.under(head, width, height))
}

// read gives the host as the fields have it, or marks the field at fault on s.
func (e *editor) read(s *sheet) (host model.Host, ok bool) {
	host = e.host
	host.Name = strings.TrimSpace(e.name.input.Value())
	if err := checkName(e.env.Config, host.Name); err != nil && !strings.EqualFold(host.Name, e.saved.Name) {
		s.fail(e.name, err)
		return host, false
	}
	host.Groups = strings.FieldsFunc(e.groups.input.Value(), func(r rune) bool { return r == ',' || r == ' ' || r == '@' })
	host.Endpoint, host.Headers, ok = e.place.read(s)
	return host, ok
}

func (e *editor) differs(host model.Host) bool {
	old := e.saved
	return host.Name != old.Name || host.Endpoint != old.Endpoint || host.ReadOnly != old.ReadOnly || host.Fingerprint != old.Fingerprint ||
		host.Insecure != old.Insecure || !slices.Equal(host.Groups, old.Groups) || !maps.Equal(host.Headers, old.Headers)
}

func (e *editor) lookAtCertificate() tea.Cmd {
	host, ok := e.read(&e.sheet)
	if !ok {
		return nil
	}
	return e.verify(host, func(_ model.Host, asked bool) tea.Cmd {
		if asked {
			return e.submit(e.env.Pop)
		}
		return e.env.Flash("The host's certificate is trusted")
	}, func(err error) tea.Cmd { return e.fail(e.place.address, err) })
}

// verify fetches the certificate at a host's address, and asks about one that is not trusted yet.
func (e *editor) verify(host model.Host, trusted func(host model.Host, asked bool) tea.Cmd, unreachable func(error) tea.Cmd) tea.Cmd {
	return look(e.work, "Connecting to "+shortAddress(host.Endpoint), probe(host), func(seen offer, err error) tea.Cmd {
		accept := func() tea.Cmd {
			host := seen.accepted()
			e.host.Fingerprint, e.host.CAFile, e.host.Insecure = host.Fingerprint, host.CAFile, false
			return trusted(host, !seen.certificate.Trusted)
		}
		switch {
		case err != nil:
			return unreachable(err)
		case seen.certificate.Trusted:
			e.distrusted = false
			return accept()
		}
		return e.env.Ask(kit.Confirm{Title: seen.question(), Lines: seen.lines(e.theme, 64), Verb: "trust it and save", Danger: seen.changed(), Yes: accept})
	})
}

// submit saves what has changed, and then leaves.
func (e *editor) submit(leave func() tea.Cmd) tea.Cmd {
	host, ok := e.read(&e.sheet)
	switch {
	case !ok:
		return nil
	case !e.differs(host):
		return leave()
	case host.Endpoint == e.saved.Endpoint:
		return e.save(host, leave)
	}
	return e.verify(host, func(host model.Host, _ bool) tea.Cmd { return e.save(host, leave) }, func(err error) tea.Cmd {
		e.fail(e.place.address, err)
		return e.env.Ask(kit.Confirm{Title: "Save an address that does not answer?", Lines: nav.ErrorLines(e.theme, errors.New(err.Error()), 64),
			Verb: "save anyway", Danger: true, Yes: func() tea.Cmd { return e.save(host, leave) }})
	})
}

func (e *editor) save(host model.Host, leave func() tea.Cmd) tea.Cmd {
	path, old, demo := e.env.ConfigPath, e.saved, e.env.Demo
	save := func(ctx context.Context) (model.Host, error) { return host, saveEdit(ctx, path, old.Name, host, !demo) }
	return write(e.work, "Saving", save, func(host model.Host, err error) tea.Cmd {
		if err != nil {
			return e.fail(nil, err)
		}
		e.saved = host
		return e.work.reload(func() tea.Cmd { return tea.Batch(e.env.Flash("Saved "+host.Name), leave()) })
	})
}

func (e *editor) logInAgain() tea.Cmd {
	host, _ := e.env.Config.Host(e.saved.Name)
	return e.env.Replace(newWizard(e.env, host))
}
