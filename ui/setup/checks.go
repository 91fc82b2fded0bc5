package setup

import (
	tea "charm.land/bubbletea/v2"

	"pvefleet/ui/kit"
)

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
	accept := kit.Bind("enter", "use it anyway", "Go on with this token as it is", p.w.choices.open)
	return append([]kit.Binding{accept, again}, p.report.keys()...)
}

func (p *checksPage) view(width, height int) kit.View {
	head := intro(p.w.env.Theme, "Not everything will work with this token",
		"Fix it on the node, or go back and log in with a password.", width)
	return p.report.viewBelow(head, width, height)
}
