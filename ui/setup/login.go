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
	"pvefleet/ui/kit"
)

type loginPage struct {
	sheet
	w                    *wizard
	withToken, wantsCode bool

	method               *field
	user, password, code *field
	tokenID, secret      *field
}

func newLoginPage(w *wizard) *loginPage {
	t := w.env.Theme
	p := &loginPage{w: w,
		user:     textField(t, "User", "root@pam", "root@pam", "root@pam, or another administrator, with the realm after the @."),
		password: textField(t, "Password", "", "", "The one that you use in the web interface."),
		code:     textField(t, "TOTP code", "", "123456", "This login has a second factor. Type the code from your authenticator app, or a recovery key."),
		tokenID:  textField(t, "Token ID", "", "user@realm!name", "Paste the ID, or the whole user@realm!name=SECRET."),
		secret:   textField(t, "Secret", "", "", "Proxmox showed it once, when the token was made."),
	}
	p.method = &field{label: "Log in with", help: "With a password, pvefleet makes a token of its own.", verb: "switch", value: p.methods,
		change: func() tea.Cmd { p.switchMethod(); p.focus = p.method; return nil }}
	p.password.input.Secret, p.secret.input.Secret = true, true
	p.user.edited, p.password.edited, p.secret.edited = w.forgetLogin, w.forgetLogin, w.forgetLogin
	p.tokenID.edited = p.splitToken
	p.sheet = sheet{theme: t, focus: p.password, fields: p.rows}
	return p
}

func (p *loginPage) stage() stage { return atLogin }

func (p *loginPage) open() tea.Cmd {
	if host := p.w.host; p.w.env.Demo && host.TokenID != "" { // nobody knows a simulated host's root password
		p.tokenID.input.SetValue(host.TokenID)
		p.secret.input.SetValue(host.Secret.Value)
		p.withToken, p.focus = true, p.secret
	}
	return p.w.show(p)
}

func (p *loginPage) rows() []*field {
	switch {
	case p.withToken:
		return []*field{p.method, p.tokenID, p.secret}
	case p.wantsCode:
		return []*field{p.method, p.user, p.password, p.code}
	default:
		return []*field{p.method, p.user, p.password}
	}
}

func (p *loginPage) methods() string {
	return either(p.theme, "a password", "an API token that I have", p.withToken)
}

// either draws two choices, of which one is on.
func either(t *kit.Theme, first, second string, secondOn bool) string {
	if secondOn {
		return t.Muted.Paint(kit.SymbolOff+" "+first) + "   " + kit.SymbolOn + " " + second
	}
	return kit.SymbolOn + " " + first + "   " + t.Muted.Paint(kit.SymbolOff+" "+second)
}

func (p *loginPage) switchMethod() {
	p.w.forgetLogin()
	p.fail(nil, nil)
	if p.withToken, p.focus = !p.withToken, p.password; p.withToken {
		p.focus = p.tokenID
	}
}

// splitToken moves the secret of a whole token out of sight before it is drawn.
func (p *loginPage) splitToken() {
	p.w.forgetLogin()
	text := p.tokenID.input.Value()
	id, secret, err := hostconfig.ParseToken(text)
	if err != nil { // the ID is faulty, which submit will say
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
	question, words := "Log in once as an administrator", "pvefleet then makes an API token with just the rights that it needs, and shows you each change first. The password is not stored."
	if p.withToken {
		question, words = "Use an API token that you have", "Its rights are checked, and nothing on the host is changed."
	}
	view := p.under(intro(p.theme, question, words, width), width, height)
	view.Note = p.theme.Muted.Paint("Certificate: " + trustWords(p.w.host))
	return view
}

func (p *loginPage) submit() tea.Cmd {
	switch {
	case p.w.access != nil: // a TOTP code works only once
		return p.advance()
	case p.withToken:
		return p.submitToken()
	}
	host, user := p.w.host, cmp.Or(strings.TrimSpace(p.user.input.Value()), p.user.input.Placeholder)
	password, code := p.password.input.Value(), strings.TrimSpace(p.code.input.Value())
	if password == "" {
		return p.fail(p.password, errors.New("type the password of "+user))
	}
	logIn := func(ctx context.Context) (*access, error) { return asAdministrator(ctx, host, user, password, code) }
	return look(p.w.work, "Logging in as "+textutil.Printable(user), logIn, func(found *access, err error) tea.Cmd {
		p.code.input.SetValue("")
		if proxmox.KindOf(err) != proxmox.NeedCode {
			return p.answered(found, p.password, err)
		}
		if !p.wantsCode {
			p.wantsCode, p.focus = true, p.code
			return p.fail(nil, nil)
		}
		return p.fail(p.code, err)
	})
}

func (p *loginPage) submitToken() tea.Cmd {
	secret := strings.TrimSpace(p.secret.input.Value())
	id, bare, err := hostconfig.ParseToken(secret)
	if err == nil && bare != "" {
		secret = bare
	} else if id, _, err = hostconfig.ParseToken(p.tokenID.input.Value()); err != nil {
		return p.fail(p.tokenID, err)
	}
	if secret == "" {
		p.focus = p.secret
		return nil
	}
	host := p.w.host
	check := func(ctx context.Context) (*access, error) { return withToken(ctx, host, id, secret) }
	return look(p.w.work, "Checking "+textutil.Printable(id), check, func(found *access, err error) tea.Cmd {
		return p.answered(found, p.secret, err)
	})
}

func (p *loginPage) answered(found *access, secret *field, err error) tea.Cmd {
	switch {
	case proxmox.KindOf(err) == proxmox.Unauthorized:
		fix := proxmox.FixOf(err)
		if p.withToken {
			fix = "check the token's ID and secret, or press ctrl+t to have a new token made"
		}
		return p.fail(secret, &proxmox.Error{Message: "the host refused this login", Fix: fix + "; ctrl+u empties the field"})
	case err != nil:
		return p.fail(nil, err)
	}
	p.fail(nil, nil)
	p.w.access = found
	return p.advance()
}

func (p *loginPage) advance() tea.Cmd {
	switch w := p.w; {
	case !w.access.needsReading():
		return w.choices.open()
	case p.withToken:
		return w.show(&checksPage{w: w, report: newReport(w.env, w.access.findings)})
	default:
		return w.show(newChangesPage(w))
	}
}
