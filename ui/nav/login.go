package nav

import (
	"errors"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/ui/kit"
)

// NeedsLogin reports whether a secret or a code from the user would get past an error.
func NeedsLogin(err error) bool {
	kind := proxmox.KindOf(err)
	return kind == proxmox.NeedSecret || kind == proxmox.NeedCode
}

// AskLogin asks for the one-time code if that is what err wants, and otherwise for the host's secret, which is kept
// only until the program ends. It then calls again.
func (e *Env) AskLogin(name string, err error, again func() tea.Cmd) tea.Cmd {
	host, _ := e.Config.Host(name)
	code := proxmox.KindOf(err) == proxmox.NeedCode
	what, account := "password", host.Username
	switch {
	case proxmox.NeedsRecoveryKey(err):
		what = "recovery key"
	case code:
		what = "one-time code"
	case host.TokenID != "":
		what, account = "secret", host.TokenID
	}
	return e.Ask(kit.Prompt{
		Title: "Log in to " + name,
		Lines: []string{
			"Enter the " + what + " of " + e.Theme.Strong.Paint(textutil.Printable(account)) + ".",
			e.Theme.Muted.Paint("It is not saved."),
		},
		Secret: !code,
		Check: func(text string) error {
			if strings.TrimSpace(text) == "" {
				return errors.New("type the " + what + ", or press esc")
			}
			return nil
		},
		Done: func(text string) tea.Cmd {
			if code {
				e.Engine.Client(name).GiveCode(text)
			} else {
				e.Secrets.Give(name, text)
			}
			return again()
		},
	})
}
