package review

import (
	"cmp"
	"slices"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

var tabNames = [tabCount]string{"Plan", "Values", "Cloud-init"}

func (s *Screen) View(width, height int) kit.View {
	t := s.env.Theme
	body := func(height int) []string { return s.body(width, height) }
	view := s.search.Above(width, height, s.text.Found(), body)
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
		headline := t.Strong.Paint("No plan can be made, and nothing was changed. ") + t.Muted.Paint(advice)
		s.text.SetLines(slices.Concat([]string{headline, ""}, nav.ErrorLines(t, s.err, width)))
		return s.text.View(width, height)
	case s.plan == nil:
		notice := cmp.Or(textutil.Printable(s.waitNotice), "Nothing is changed until you say so.")
		return t.Notice(t.Spinner()+" Checking the hosts", notice, width, height)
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
	case r.item == nil && r.blocking:
		effect := t.Muted.Paint("Nothing is done on this host.")
		if s.plan.Acts() {
			effect += t.Muted.Paint(" The others go ahead.")
		}
		s.text.SetLines(append(nav.ErrorLines(t, r.finding, width-4), "", effect))
	case r.item == nil:
		warning := textutil.Printable(r.finding.Error())
		s.text.SetLines(t.WarningLines(warning, width-4))
	default:
		title = t.Strong.Paint(kit.Cut(r.name(), width-48)) + " "
		for i, name := range tabNames {
			if tab(i) == s.tab {
				title += t.Badge(t.Accent, name)
			} else {
				title += t.Muted.Paint(" " + name + " ")
			}
		}
		s.text.SetLines(s.page(r, width-4, height))
	}
	lines := s.text.View(width-4, height-2)
	border := t.Faint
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
	var acting, deleting, unsettled int
	for i := range s.plan.Items {
		item := &s.plan.Items[i]
		switch {
		case item.Deletes():
			deleting++
		case item.Acts():
			acting++
		case item.Unsettled():
			unsettled++
		}
	}
	switch {
	case s.cancelPlanning != nil:
		return t.Spinner() + " " + cmp.Or(textutil.Printable(s.waitNotice), "Planning again")
	case deleting > 0:
		vms := wording.Count(deleting, "VM")
		return t.Bad.Paint(kit.SymbolWarning + " Applying deletes disks of " + vms + " for good. You will be asked first")
	case !s.plan.Acts() && (unsettled > 0 || s.plan.HostsFailed()):
		return t.Warning.Paint(kit.SymbolWarning + " Nothing can be done as things stand: see why above")
	case !s.plan.Acts():
		return t.Good.Paint(kit.SymbolGood + " Everything is as it should be")
	case unsettled > 0:
		return t.Warning.Paint(kit.SymbolWarning + " Applying leaves out " + wording.Count(unsettled, "VM"))
	default:
		hint := t.Hint("enter", "to apply the plan to "+wording.Count(acting, "VM"))
		return t.Muted.Paint("The checks passed. Press ") + hint
	}
}
