package setup

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/setup"
	"pvefleet/ui/kit"
)

// changesPage asks for consent to a plan.
type changesPage struct {
	w     *wizard
	plan  *setup.Plan
	table *kit.Table[setup.Change]
	whole bool // the last view had room for every command
}

func newChangesPage(w *wizard) *changesPage {
	t := w.env.Theme
	p := &changesPage{w: w, plan: w.access.plan}
	p.table = kit.NewTable(t, func(change setup.Change) string { return change.Command },
		kit.Column[setup.Change]{Min: 20, Max: pageWidth, Cell: func(change setup.Change, _ int) string {
			return t.Good.Paint("+ ") + textutil.Printable(change.Description)
		}})
	p.table.SetRows(p.plan.Changes)
	return p
}

func (p *changesPage) stage() stage { return atChanges }

func (p *changesPage) keys() []kit.Binding {
	keys := []kit.Binding{
		kit.Bind("enter y", "agree", "Agree to the changes, which are made when you save", p.w.choices.open),
		kit.Bind("c", "copy commands", "Copy every change as a command for the node", p.copy).Unless(len(p.plan.Changes) == 0, "There is no change"),
	}
	if p.whole {
		return keys
	}
	moves := p.table.Keys()
	moves[1].Label = "next command"
	return append(keys, moves...)
}

func (p *changesPage) copy() tea.Cmd {
	var script strings.Builder
	for _, change := range p.plan.Changes {
		script.WriteString(change.Command + "\n")
	}
	return tea.Batch(tea.SetClipboard(strings.TrimSpace(script.String())), p.w.env.Flash("Copied "+wording.Count(len(p.plan.Changes), "command")))
}

// view shows every command where all fit, and otherwise every change over the command of the selected one.
func (p *changesPage) view(width, height int) kit.View {
	t := p.w.env.Theme
	question := "May pvefleet make " + wording.Count(len(p.plan.Changes), "change") + " on " + textutil.Printable(p.plan.Name) + "?"
	if len(p.plan.Changes) == 0 {
		question = textutil.Printable(p.plan.Name) + " needs no change"
	}
	head := []string{kit.Spread("  "+t.Strong.Paint(question), t.Muted.Paint("Proxmox VE "+p.plan.Version), width)}
	for _, note := range p.plan.Notes {
		head = append(head, kit.Hang("  "+t.Warning.Paint(kit.SymbolWarning+" "), t.Warning, note, width)...)
	}
	command := func(change setup.Change) []string {
		return hangLists(t.Muted.Paint("    $ "), t.Muted, textutil.Printable(change.Command), width)
	}
	view := kit.View{Lines: append(slices.Clone(head), ""), Note: t.Muted.Paint("Nothing is changed until you save, on the next page.")}
	for _, change := range p.plan.Changes {
		view.Lines = slices.Concat(view.Lines, kit.Hang(t.Good.Paint("  + "), kit.Style{}, textutil.Printable(change.Description), width), command(change))
	}
	current, found := p.table.Current()
	if p.whole = len(view.Lines) <= height || !found; !p.whole {
		foot := append([]string{"  " + t.Rule(width-2)}, hangLists(t.Accent.Paint("  $ "), kit.Style{}, textutil.Printable(current.Command), width)...)
		rows := p.table.View(width, max(min(len(p.plan.Changes), height-len(head)-len(foot)), 2))
		view.Lines, view.Note = slices.Concat(head, rows, foot), t.Joined(view.Note, p.table.Position())
	}
	view.Lines = kit.Clip(view.Lines, width, height)
	return view
}

// checksPage shows what a pasted token cannot do.
type checksPage struct {
	w      *wizard
	report *report
}

func (p *checksPage) stage() stage { return atChanges }

func (p *checksPage) keys() []kit.Binding {
	again := kit.Bind("r", "check again", "Run the checks again", func() tea.Cmd {
		p.w.back()
		p.w.forgetLogin()
		return p.w.login.submit()
	})
	return append([]kit.Binding{kit.Bind("enter", "use it anyway", "Go on with this token as it is", p.w.choices.open), again}, p.report.keys()...)
}

func (p *checksPage) view(width, height int) kit.View {
	return p.report.under(intro(p.w.env.Theme, "Not everything will work with this token",
		"Mend it on the node, or go back and log in with a password.", width), width, height)
}
