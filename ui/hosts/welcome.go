package hosts

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

var logo = []string{
	"               ╭── │           │  ",
	"╭──╮ │  │ ╭──╮ ├─  │ ╭──╮ ╭──╮ ├─ ",
	"│  │ ╰╮╭╯ ├──╯ │   │ ├──╯ ├──╯ │  ",
	"├──╯  ╰╯  ╰─── │   ╰ ╰─── ╰─── ╰──",
	"│                                 ",
	"",
}

type choice struct {
	binding kit.Binding
	detail  string
}

// welcome is the home screen while the config names no host.
type welcome struct {
	env     *nav.Env
	choices []choice
	cursor  int
}

func newWelcome(env *nav.Env) *welcome {
	setUp := kit.Bind("a", "add host", "Set up a Proxmox host", func() tea.Cmd { return env.OpenSetup("") })
	demo := kit.Bind("T", "demo", "Try the demo", func() tea.Cmd {
		env.WantsDemo = true
		return tea.Quit
	})
	return &welcome{env: env, choices: []choice{
		{setUp, "All you need is its address and a login."},
		{demo, "Simulated hosts. Nothing of yours is touched."},
	}}
}

func (w *welcome) keys() []kit.Binding {
	return []kit.Binding{
		kit.Bind("enter", "choose", "Do what is selected", w.choices[w.cursor].binding.Do),
		w.choices[0].binding, w.choices[1].binding,
		kit.Act("up down k j tab", "", "Up or down, to the other choice", func() { w.cursor = 1 - w.cursor }).
			In(kit.GroupMove),
	}
}

func (w *welcome) view(width, height int) kit.View {
	const menuWidth = 52
	t := w.env.Theme
	var lines []string
	for i, choice := range w.choices {
		title := t.Accent.Bold().Paint(choice.binding.Keys[0]) + "  " + t.Strong.Paint(choice.binding.Help)
		lines = append(lines, "",
			t.Row(title, menuWidth, i == w.cursor),
			t.Row("   "+t.Muted.Paint(choice.detail), menuWidth, i == w.cursor))
	}
	head := []string{"Cloud-init VMs on any number of Proxmox VE hosts.", ""}
	if height >= 18 {
		var painted []string
		for _, line := range logo {
			painted = append(painted, t.Accent.Paint(line))
		}
		head = append(painted, head...)
	}
	foot := []string{"", "", t.Muted.Paint("Hosts are kept in " + textutil.Printable(w.env.ConfigPath))}
	lines = slices.Concat(head, lines, foot)
	return kit.View{Lines: kit.Center(lines, width, height), Status: t.Muted.Paint(w.env.Version)}
}
