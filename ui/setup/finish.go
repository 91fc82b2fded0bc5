package setup

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// finishPage saves the SSH keys, makes the changes and saves the host. When run again, it goes on where it stopped.
type finishPage struct {
	w         *wizard
	draft     setup.Draft
	keysSaved bool
	applied   atomic.Int32 // how many changes are made; the spinner's ticks redraw it
	problem   error
}

func (p *finishPage) stage() stage { return atFinish }

func (p *finishPage) run() tea.Cmd {
	p.problem = nil
	return p.w.choices.sshKeys.save(func(err error) tea.Cmd {
		p.problem = err
		p.keysSaved = err == nil
		if err != nil {
			return nil
		}
		return p.apply()
	})
}

func (p *finishPage) apply() tea.Cmd {
	w := p.w
	plan := w.plan
	draft := p.draft
	progress := func(applied int) { p.applied.Store(int32(applied)) }
	progress(plan.Applied()) // An earlier try may have made some.
	apply := func(ctx context.Context) (model.Host, error) { return plan.Apply(ctx, draft, progress) }
	return startWrite(w.task, "Setting up "+textutil.Printable(plan.Name), apply, p.done)
}

func (p *finishPage) done(host model.Host, err error) tea.Cmd {
	w := p.w
	p.problem = err
	w.unsaved, _ = errors.AsType[*setup.UnsavedTokenError](err)
	if err != nil {
		return nil
	}
	if w.plan.HasSecretToSave() {
		w.env.Secrets.Give(host.Name, host.Secret.Value) // An old one may have been typed in or looked up.
	}
	return w.task.reloadConfig(func() tea.Cmd { return p.leave(host) })
}

func (p *finishPage) leave(host model.Host) tea.Cmd {
	env := p.w.env
	choices := p.w.choices
	if hint := choices.sshKeys.hint; hint != "" {
		env.Ask(kit.Message{
			Title: "One thing for ssh",
			Lines: []string{"The usual name was taken, so ssh does not try the new key by itself: " + hint + "."},
		})
	}
	saved := env.Flash("Saved " + host.Name + " in " + choices.local.shortPath(env.ConfigPath))
	if p.w.forSavedHost || host.ReadOnly {
		return tea.Batch(saved, env.Pop())
	}
	return tea.Batch(saved, env.Home(), env.OpenForm(nav.FormStart{Hosts: []string{host.Name}}))
}

func (p *finishPage) keys() []kit.Binding {
	const reason = "No token is waiting to be saved"
	noToken := p.w.unsaved == nil
	return []kit.Binding{
		kit.Bind("enter r", "try again", "Go on where it stopped", p.run),
		kit.Bind("c", "copy token", "Copy the new token with its secret", p.copyToken).Unless(noToken, reason),
		kit.Bind("i", "show token", "Show the new token with its secret", p.showToken).Unless(noToken, reason),
	}
}

func (p *finishPage) wholeToken() string { return p.w.unsaved.TokenID + "=" + p.w.unsaved.Secret }

func (p *finishPage) copyToken() tea.Cmd {
	return tea.Batch(tea.SetClipboard(p.wholeToken()), p.w.env.Flash("Copied the token with its secret"))
}

func (p *finishPage) showToken() tea.Cmd {
	return p.w.env.Ask(kit.Message{
		Title: "The new token",
		Lines: []string{textutil.Printable(p.wholeToken()), "", "Keep it safe. Set-up takes it in place of a password."},
	})
}

// steps returns what the page does, in order, and the index of the step that is running or has failed.
func (p *finishPage) steps() (steps []string, current int) {
	w := p.w
	steps = []string{"Save the SSH keys"}
	for _, change := range w.plan.Changes {
		steps = append(steps, change.Description)
	}
	steps = append(steps, "Save "+p.draft.Host.Name+" in "+w.choices.local.shortPath(w.env.ConfigPath))
	if !p.keysSaved {
		return steps, 0
	}
	return steps, 1 + int(p.applied.Load())
}

func (p *finishPage) view(width, height int) kit.View {
	t := p.w.env.Theme
	steps, current := p.steps()
	failed := current
	if _, onHost := errors.AsType[*setup.ChangeError](p.problem); p.keysSaved && !onHost {
		failed = len(steps) - 1 // The config is checked before the first change, so the last step can fail first.
	}
	var rows []string
	for i, step := range steps {
		step = textutil.Printable(step)
		switch {
		case p.problem != nil && i == failed:
			rows = append(rows, t.Bad.Paint(kit.SymbolBad+" "+step))
		case i < current:
			rows = append(rows, t.Good.Paint(kit.SymbolGood)+" "+step)
		case p.problem == nil && i == current:
			rows = append(rows, t.Spinner()+" "+step)
		default:
			rows = append(rows, t.Muted.Paint(kit.SymbolOff+" "+step))
		}
	}
	var foot []string
	if p.problem != nil {
		advice := "Fix that and press enter: it goes on where it stopped. Esc goes back to the choices."
		if p.w.unsaved != nil {
			advice = "The new token is kept until you leave. " + advice
		}
		foot = slices.Concat([]string{""}, nav.ErrorLines(t, p.problem, width-2), nav.FixLines(t, advice, width-2))
		current = failed
	}
	room := min(max(height-len(foot), 1), len(rows))
	first := max(current+1-room, 0)
	return kit.View{Lines: kit.Clip(indented(append(rows[first:first+room], foot...)), width, height)}
}
