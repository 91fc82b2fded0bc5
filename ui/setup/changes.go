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
	w      *wizard
	plan   *setup.Plan
	table  *kit.Table[setup.Change]
	allFit bool // the last view had room for every command
}

func newChangesPage(w *wizard) *changesPage {
	t := w.env.Theme
	p := &changesPage{w: w, plan: w.plan}
	description := kit.Column[setup.Change]{Min: 20, Max: pageWidth, Cell: func(change setup.Change, _ int) string {
		return t.Good.Paint("+ ") + textutil.Printable(change.Description)
	}}
	p.table = kit.NewTable(t, func(change setup.Change) string { return change.Command }, description)
	p.table.SetRows(p.plan.Changes)
	return p
}

func (p *changesPage) stage() stage { return atChanges }

func (p *changesPage) keys() []kit.Binding {
	keys := []kit.Binding{
		kit.Bind("enter y", "agree", "Agree to the changes, which are made when you save", p.w.choices.open),
		kit.Bind("c", "copy commands", "Copy every change as a command for the node", p.copy).
			Unless(len(p.plan.Changes) == 0, "There is no change"),
	}
	if p.allFit {
		return keys
	}
	moves := p.table.Keys()
	moves[1].Label = "next command"
	return append(keys, moves...)
}

func (p *changesPage) copy() tea.Cmd {
	var commands []string
	for _, change := range p.plan.Changes {
		commands = append(commands, change.Command)
	}
	return tea.Batch(
		tea.SetClipboard(strings.Join(commands, "\n")),
		p.w.env.Flash("Copied "+wording.Count(len(commands), "command")),
	)
}

// view shows every command if all fit. Otherwise it lists the changes above the command of the selected one.
func (p *changesPage) view(width, height int) kit.View {
	t := p.w.env.Theme
	head := p.heading(width)
	view := kit.View{
		Lines: append(slices.Clone(head), ""),
		Note:  t.Muted.Paint("Nothing is changed until you save, on the next page."),
	}
	for _, change := range p.plan.Changes {
		view.Lines = slices.Concat(
			view.Lines,
			kit.Hang(t.Good.Paint("  + "), kit.Style{}, textutil.Printable(change.Description), width),
			hangLists(t.Muted.Paint("    $ "), t.Muted, textutil.Printable(change.Command), width),
		)
	}
	selected, found := p.table.Current()
	p.allFit = len(view.Lines) <= height || !found
	if !p.allFit {
		command := hangLists(t.Accent.Paint("  $ "), kit.Style{}, textutil.Printable(selected.Command), width)
		foot := append([]string{"  " + t.Rule(width-2)}, command...)
		rows := p.table.View(width, max(min(len(p.plan.Changes), height-len(head)-len(foot)), 2))
		view.Lines = slices.Concat(head, rows, foot)
		view.Note = t.Joined(view.Note, p.table.Position())
	}
	view.Lines = kit.Clip(view.Lines, width, height)
	return view
}

func (p *changesPage) heading(width int) []string {
	t := p.w.env.Theme
	name := textutil.Printable(p.plan.Name)
	question := "May pvefleet make " + wording.Count(len(p.plan.Changes), "change") + " on " + name + "?"
	if len(p.plan.Changes) == 0 {
		question = name + " needs no change"
	}
	lines := []string{kit.Spread("  "+t.Strong.Paint(question), t.Muted.Paint("Proxmox VE "+p.plan.Version), width)}
	for _, note := range p.plan.Notes {
		lines = append(lines, kit.Hang("  "+t.Warning.Paint(kit.SymbolWarning+" "), t.Warning, note, width)...)
	}
	return lines
}
