package setup

import (
	"cmp"
	"context"
	"errors"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/hostconfig"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
)

// loginPage asks for an administrator's password, or for a token that the user has.
type loginPage struct {
	fieldList
	w         *wizard
	withToken bool
	wantsCode bool

	grantsHA, grantsBackupJobs bool

	method   *field
	user     *field
	password *field
	code     *field
	tokenID  *field
	secret   *field
	grants   []*field
}

func newLoginPage(w *wizard) *loginPage {
	t := w.env.Theme
	p := &loginPage{w: w}
	p.method = &field{
		label: "Log in with",
		help:  "With a password, pvefleet makes a token of its own.",
		verb:  "switch",
		value: p.methods,
		change: func() tea.Cmd {
			p.switchMethod()
			p.focus = p.method
			return nil
		},
	}
	p.user = textField(t, "User", setup.DefaultAdmin, setup.DefaultAdmin,
		"root@pam, or another administrator, with the realm after the @.")
	p.user.edited = w.forgetLogin
	p.password = textField(t, "Password", "", "", "The one that you use in the web interface.")
	p.password.input.Secret = true
	p.password.edited = w.forgetLogin
	p.code = textField(t, "TOTP code", "", "123456",
		"This login has a second factor. Type the code from your authenticator app, or a recovery key.")
	p.tokenID = textField(t, "Token ID", "", "user@realm!name", "Paste the ID, or the whole user@realm!name=SECRET.")
	p.tokenID.edited = p.splitToken
	p.secret = textField(t, "Secret", "", "", "Proxmox showed it once, when the token was made.")
	p.secret.input.Secret = true
	p.secret.edited = w.forgetLogin
	p.grants = []*field{
		p.grantField("Grant HA", setup.ExtraHA, &p.grantsHA),
		p.grantField("Grant backups", setup.ExtraBackupJobs, &p.grantsBackupJobs),
	}
	p.fieldList = fieldList{theme: t, focus: p.password, fields: p.rows}
	return p
}

// grantField asks before the login, since the plan of changes is made with it.
func (p *loginPage) grantField(label string, extra setup.Extra, on *bool) *field {
	f := switchField(p.w.env.Theme, label, extra.Allows()+" A grant from an earlier set-up stays either way.", on)
	toggle := f.change
	f.change = func() tea.Cmd {
		p.w.forgetLogin()
		p.clearProblem()
		return toggle()
	}
	return f
}

func (p *loginPage) extras() (extras []setup.Extra) {
	if p.grantsHA {
		extras = append(extras, setup.ExtraHA)
	}
	if p.grantsBackupJobs {
		extras = append(extras, setup.ExtraBackupJobs)
	}
	return extras
}

func (p *loginPage) stage() stage { return atLogin }

func (p *loginPage) open() tea.Cmd {
	host := p.w.draft.Host
	if p.w.env.Demo && host.TokenID != "" { // Nobody knows a simulated host's root password.
		p.tokenID.input.SetValue(host.TokenID)
		p.secret.input.SetValue(host.Secret.Value)
		p.withToken = true
		p.focus = p.secret
	}
	return p.w.show(p)
}

func (p *loginPage) rows() []*field {
	switch {
	case p.withToken:
		return []*field{p.method, p.tokenID, p.secret}
	case p.wantsCode:
		return append([]*field{p.method, p.user, p.password, p.code}, p.grants...)
	default:
		return append([]*field{p.method, p.user, p.password}, p.grants...)
	}
}

func (p *loginPage) methods() string {
	return radioButtons(p.theme, "a password", "an API token that I have", p.withToken)
}

// radioButtons draws two choices, of which one is on.
func radioButtons(t *kit.Theme, first, second string, secondOn bool) string {
	if secondOn {
		return t.Muted.Paint(kit.SymbolOff+" "+first) + "   " + kit.SymbolOn + " " + second
	}
	return kit.SymbolOn + " " + first + "   " + t.Muted.Paint(kit.SymbolOff+" "+second)
}

func (p *loginPage) switchMethod() {
	p.w.forgetLogin()
	p.clearProblem()
	p.withToken = !p.withToken
	p.focus = p.password
	if p.withToken {
		p.focus = p.tokenID
	}
}

// splitToken moves the secret of a whole token out of sight before it is drawn.
func (p *loginPage) splitToken() {
	p.w.forgetLogin()
	text := p.tokenID.input.Value()
	id, secret, err := hostconfig.ParseToken(text)
	if err != nil { // The ID is faulty, which submit will report.
		id, secret, _ = strings.Cut(strings.TrimPrefix(text, "PVEAPIToken="), "=")
	}
	if secret != "" {
		p.tokenID.input.SetValue(id)
		p.secret.input.SetValue(secret)
		p.focus = p.secret
	}
}

func (p *loginPage) keys() []kit.Binding {
	other := "use a token"
	if p.withToken {
		other = "use a password"
	}
	return p.keysAfter(kit.Bind("enter", "log in", "Log in, and look at the host", p.submit),
		kit.Act("ctrl+t", other, "Switch between a password and a token that you have", p.switchMethod))
}

func (p *loginPage) view(width, height int) kit.View {
	title := "Log in once as an administrator"
	explanation := "pvefleet then makes an API token with just the rights that it needs, and shows you each change " +
		"first. The password is not stored."
	if p.withToken {
		title = "Use an API token that you have"
		explanation = "Its rights are checked, and nothing on the host is changed."
	}
	view := p.viewBelow(intro(p.theme, title, explanation, width), width, height)
	view.Note = p.theme.Muted.Paint("Certificate: " + describeTrust(p.w.draft.Host))
	return view
}

func (p *loginPage) submit() tea.Cmd {
	switch {
	case p.w.plan != nil: // The login is kept, because a TOTP code works only once.
		return p.advance()
	case p.withToken:
		return p.submitToken()
	}
	return p.submitPassword()
}

func (p *loginPage) submitPassword() tea.Cmd {
	login := setup.AdminLogin{
		User:     cmp.Or(strings.TrimSpace(p.user.input.Value()), setup.DefaultAdmin),
		Password: p.password.input.Value(),
		Code:     strings.TrimSpace(p.code.input.Value()),
	}
	if login.Password == "" {
		return p.fail(p.password, errors.New("type the password of "+login.User))
	}
	draft := p.w.draft
	draft.Extras = p.extras()
	logIn := func(ctx context.Context) (*setup.Plan, error) { return setup.PlanAsAdmin(ctx, draft, login) }
	doing := "Logging in as " + textutil.Printable(login.User)
	return startRead(p.w.task, doing, logIn, func(plan *setup.Plan, err error) tea.Cmd {
		p.code.input.SetValue("")
		switch {
		case proxmox.KindOf(err) != proxmox.NeedCode:
			return p.loggedIn(plan, p.password, err)
		case proxmox.NeedsRecoveryKey(err):
			p.wantsCode = true
			p.code.label = "Recovery key"
			return p.fail(p.code, err)
		case p.wantsCode:
			return p.fail(p.code, err)
		}
		p.wantsCode = true
		p.focus = p.code
		p.clearProblem()
		return nil
	})
}

// readToken also takes a whole token that was pasted into the secret's field.
func (p *loginPage) readToken() (id, secret string, err error) {
	typed := strings.TrimSpace(p.secret.input.Value())
	id, secret, err = hostconfig.ParseToken(typed)
	if err == nil && secret != "" {
		return id, secret, nil
	}
	id, _, err = hostconfig.ParseToken(p.tokenID.input.Value())
	return id, typed, err
}

func (p *loginPage) submitToken() tea.Cmd {
	id, secret, err := p.readToken()
	if err != nil {
		return p.fail(p.tokenID, err)
	}
	if secret == "" {
		p.focus = p.secret
		return nil
	}
	draft := p.w.draft
	draft.SetToken(id)
	draft.Host.Secret = hostconfig.Credential{Value: secret}
	check := func(ctx context.Context) (*setup.Plan, error) { return setup.PlanWithToken(ctx, draft) }
	return startRead(p.w.task, "Checking "+textutil.Printable(id), check, func(plan *setup.Plan, err error) tea.Cmd {
		return p.loggedIn(plan, p.secret, err)
	})
}

// loggedIn goes on with the plan, or shows why there is none. A refusal is shown at the secret's field.
func (p *loginPage) loggedIn(plan *setup.Plan, secret *field, err error) tea.Cmd {
	switch {
	case proxmox.KindOf(err) == proxmox.Unauthorized:
		fix := proxmox.FixOf(err)
		if p.withToken {
			fix = "check the token's ID and secret, or press ctrl+t to have a new token made"
		}
		fix += "; ctrl+u empties the field"
		return p.fail(secret, &proxmox.Error{Message: "the host refused this login", Fix: fix})
	case err != nil:
		return p.fail(nil, err)
	}
	p.clearProblem()
	p.w.plan = plan
	return p.advance()
}

func (p *loginPage) advance() tea.Cmd {
	w := p.w
	switch {
	case !w.plan.NeedsReview():
		return w.choices.open()
	case w.plan.AsAdmin():
		return w.show(newChangesPage(w))
	default:
		return w.show(&checksPage{w: w, report: newReport(w.env, w.plan.Findings)})
	}
}
