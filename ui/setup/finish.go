package setup

import (
	"context"
	"slices"
	"sync/atomic"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// finishPage saves the keys, makes the changes and saves the host, and goes on where it stopped when run again.
// The keys come first, so that a config that cannot be written is mostly found before there is a token to lose.
type finishPage struct {
	w       *wizard
	made    atomic.Int32 // changes; the spinner's ticks draw it
	reached int          // 0 keys, 1 changes, 2 host
	problem error
}

func (p *finishPage) stage() stage { return atFinish }

func (p *finishPage) run() tea.Cmd {
	p.problem, p.reached = nil, 0
	return p.w.choices.sshKeys.save(func(err error) tea.Cmd {
		if p.problem = err; err != nil {
			return nil
		}
		return p.apply()
	})
}

func (p *finishPage) apply() tea.Cmd {
	w, plan := p.w, p.w.access.plan
	if plan == nil {
		return p.save(w.access.tokenOn(w.host))
	}
	p.reached = 1
	made := &p.made
	apply := func(ctx context.Context) (model.Host, error) {
		return plan.Apply(ctx, func(done int) { made.Store(int32(done)) })
	}
	return write(w.work, "Setting up "+textutil.Printable(plan.Name), apply, func(host model.Host, err error) tea.Cmd {
		if p.problem = err; err != nil {
			return nil
		}
		made.Store(int32(len(plan.Changes)))
		w.host, w.issued = host, plan.IssuesToken()
		return p.save(host)
	})
}

func (p *finishPage) save(host model.Host) tea.Cmd {
	w := p.w
	p.reached = 2
	isNew, path, keep := host.Name == "", w.env.ConfigPath, w.choices.keep
	host = w.access.choices.Fill(host)
	host.Name, host.ReadOnly = w.choices.hostName(), w.choices.readOnly
	if !w.access.hasSecret() {
		keep = setup.InFile // which leaves the secret where it is
	}
	save := func(ctx context.Context) (model.Host, error) {
		// The name may have been taken since the config was read. If it cannot be read now, Save says why.
		if now, err := config.Load(path); err == nil && isNew {
			if err := checkName(now, host.Name); err != nil {
				return host, err
			}
		}
		return host, setup.Save(ctx, path, host, keep)
	}
	return write(w.work, "Saving", save, func(host model.Host, err error) tea.Cmd {
		if p.problem = err; err != nil {
			return nil
		}
		if w.issued, w.host.Name = false, host.Name; w.access.hasSecret() {
			w.env.Secrets.Give(host.Name, host.Secret.Value) // an old one may have been typed in or looked up
		}
		return w.work.reload(func() tea.Cmd { return p.leave(host) })
	})
}

func (p *finishPage) leave(host model.Host) tea.Cmd {
	env, choices := p.w.env, p.w.choices
	if hint := choices.sshKeys.hint; hint != "" {
		env.Ask(kit.Message{Title: "One thing for ssh", Lines: []string{"The usual name was taken, so ssh does not try the new key by itself: " + hint + "."}})
	}
	saved := env.Flash("Saved " + host.Name + " in " + choices.local.short(env.ConfigPath))
	if p.w.again || host.ReadOnly {
		return tea.Batch(saved, env.Pop())
	}
	return tea.Batch(saved, env.Home(), env.OpenForm(nav.FormStart{Hosts: []string{host.Name}}))
}

func (p *finishPage) keys() []kit.Binding {
	w := p.w
	const none = "No token is waiting to be saved"
	token := w.host.TokenID + "=" + w.host.Secret.Value
	return []kit.Binding{
		kit.Bind("enter r", "try again", "Go on where it stopped", p.run),
		kit.Bind("c", "copy token", "Copy the new token with its secret", func() tea.Cmd {
			return tea.Batch(tea.SetClipboard(token), w.env.Flash("Copied the token with its secret"))
		}).Unless(!w.issued, none),
		kit.Bind("v", "show token", "Show the new token with its secret", func() tea.Cmd {
			return w.env.Ask(kit.Message{Title: "The new token", Lines: []string{textutil.Printable(token), "", "Keep it safe. Set-up takes it in place of a password."}})
		}).Unless(!w.issued, none),
	}
}

func (p *finishPage) view(width, height int) kit.View {
	t, w := p.w.env.Theme, p.w
	steps, now := []string{"Save the SSH keys"}, 0
	if plan := w.access.plan; plan != nil {
		for _, change := range plan.Changes {
			steps = append(steps, change.Description)
		}
	}
	steps = append(steps, "Save "+w.choices.hostName()+" in "+w.choices.local.short(w.env.ConfigPath))
	switch p.reached {
	case 1:
		now = 1 + int(p.made.Load())
	case 2:
		now = len(steps) - 1
	}
	var rows, foot []string
	for i, step := range steps {
		switch step = textutil.Printable(step); {
		case i < now:
			rows = append(rows, t.Good.Paint(kit.SymbolGood)+" "+step)
		case i > now:
			rows = append(rows, t.Muted.Paint(kit.SymbolOff+" "+step))
		case p.problem != nil:
			rows = append(rows, t.Bad.Paint(kit.SymbolBad+" "+step))
		default:
			rows = append(rows, t.Spinner()+" "+step)
		}
	}
	if p.problem != nil {
		advice := "Mend that and press enter: it goes on where it stopped. Esc goes back to the choices."
		if w.issued {
			advice = "The new token is kept until you leave. " + advice
		}
		foot = slices.Concat([]string{""}, nav.ErrorLines(t, p.problem, width-2), nav.FixLines(t, advice, width-2))
	}
	room := min(max(height-len(foot), 1), len(rows))
	first := max(now+1-room, 0)
	return kit.View{Lines: kit.Clip(indented(append(rows[first:first+room], foot...)), width, height)}
}
