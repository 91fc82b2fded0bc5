package review

import (
	"cmp"
	"slices"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

var tabNames = [tabCount]string{"Plan", "Values", "Cloud-init"}

func (s *Screen) View(width, height int) kit.View {
	t := s.env.Theme
	view := s.search.Above(width, height, s.text.Found(), func(height int) []string { return s.body(width, height) })
	if s.plan != nil {
		view.Status = t.Joined(t.Muted.Paint(s.table.Position()), totals(t, s.plan, width-44))
	}
	view.Note = s.note()
	return view
}

func (s *Screen) body(width, height int) []string {
	t := s.env.Theme
	switch {
	case s.err != nil:
		advice := "Press esc to go back and fix it."
		if s.path != "" {
			advice = "Fix the file, and press r to read it again."
		}
		s.text.SetLines(slices.Concat([]string{t.Strong.Paint("No plan can be made, and nothing was changed. ") + t.Muted.Paint(advice), ""}, nav.ErrorLines(t, s.err, width)))
		return s.text.View(width, height)
	case s.plan == nil:
		return t.Notice(t.Spinner()+" Checking the hosts", cmp.Or(textutil.Printable(s.waitsFor), "Nothing is changed until you say so."), width, height)
	case s.table.Total() == 0:
		return t.Notice("The plan is empty", "No VM is asked for. Add a [[vm]] to the file, and press r.", width, height)
	case s.zoomed:
		return s.detail(width, height)
	case width >= 140:
		left := width * 9 / 20
		return kit.Beside(s.table.View(left, height), left, "  ", s.detail(width-left-2, height))
	default:
		lines := s.table.View(width, max(height*2/5, 4))
		return append(lines, s.detail(width, height-len(lines))...)
	}
}

func (s *Screen) detail(width, height int) []string {
	t := s.env.Theme
	r, _ := s.table.Current()
	title := t.Strong.Paint(cmp.Or(r.host, "Warning"))
	switch {
	case r.item == nil && r.grave:
		s.text.SetLines(append(nav.ErrorLines(t, r.finding, width-4), "", t.Muted.Paint("Nothing is done on this host. The others go ahead.")))
	case r.item == nil:
		s.text.SetLines(kit.Hang(t.Warning.Paint(kit.SymbolWarning+" "), kit.Style{}, textutil.Printable(r.finding.Error()), width-4))
	default:
		title = t.Strong.Paint(kit.Cut(r.item.Name, width-48)) + " "
		for i, name := range tabNames {
			if tab(i) == s.tab {
				title += t.Badge(t.Accent, name)
			} else {
				title += t.Muted.Paint(" " + name + " ")
			}
		}
		s.text.SetLines(s.page(r, width-4, height))
	}
	lines, border := s.text.View(width-4, height-2), t.Faint
	if s.zoomed {
		border = t.Accent
	}
	position := t.Muted.Paint(s.text.Position())
	if position != "" && !s.zoomed {
		position = t.Hint("J K", s.text.Position())
	}
	return t.Box(title, position, lines, width, border)
}

func (s *Screen) note() string {
	t := s.env.Theme
	if s.plan == nil {
		return ""
	}
	acting, losing, unsettled := 0, 0, 0
	for i := range s.plan.Items {
		switch item := &s.plan.Items[i]; {
		case item.Acts() && (item.Action == provision.Replace || item.Action == provision.Leftover):
			losing++
		case item.Acts():
			acting++
		case item.Unsettled():
			unsettled++
		}
	}
	switch {
	case s.cancel != nil:
		return t.Spinner() + " " + cmp.Or(textutil.Printable(s.waitsFor), "Planning again")
	case losing > 0:
		return t.Bad.Paint(kit.SymbolWarning + " Applying deletes " + kit.Count(losing, "VM") + " for good. You will be asked first")
	case !s.plan.Acts() && (unsettled > 0 || s.plan.HostsFailed()):
		return t.Warning.Paint(kit.SymbolWarning + " Nothing can be done as things stand: see why above")
	case !s.plan.Acts():
		return t.Good.Paint(kit.SymbolGood + " Everything is as it should be")
	case unsettled > 0:
		return t.Warning.Paint(kit.SymbolWarning + " Applying leaves out " + kit.Count(unsettled, "VM"))
	default:
		return t.Muted.Paint("The checks passed. Press ") + t.Hint("enter", "to apply the plan to "+kit.Count(acting, "VM"))
	}
}
