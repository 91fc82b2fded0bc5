package review

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

func (s *Screen) Keys() []kit.Binding {
	if s.Typing() {
		return s.search.Keys()
	}
	applyKey := s.needsPlan(kit.Bind("enter", "apply", "Carry out the plan", s.startRun)).
		Unless(s.plan != nil && !s.plan.Acts(), "There is nothing to do")
	zoom := kit.Act("z", "zoom", "Give the details the whole window, or share it again", func() {
		s.zoomed = !s.zoomed
	})
	edit := kit.Bind("e", "edit", "Edit the fleet file in the form", func() tea.Cmd {
		return s.env.OpenForm(nav.FormStart{Path: s.path, FromReview: true})
	}).Unless(s.path == "", "Press esc to go back to the form")
	replan := kit.Bind("r", "plan again", "Read the file and the hosts again", func() tea.Cmd {
		clear(s.loginAsked)
		return s.replan()
	})

	keys := slices.Concat(s.text.MatchKeys(), []kit.Binding{applyKey}, s.tabKeys())
	for _, binding := range s.requestKeys() {
		keys = append(keys, s.needsPlan(binding))
	}
	keys = append(keys, s.needsPlan(zoom), edit, replan)
	keys = append(keys, s.search.Keys()...)
	if s.zoomed && s.search.Query() == "" {
		keys = append(keys, kit.Act("esc", "", "Share the window again", func() { s.zoomed = false }))
	}
	if s.zoomed || s.err != nil {
		return append(keys, s.text.Keys()...)
	}
	keys = append(keys,
		kit.Act("J", "", "Scroll the details down", func() { s.text.Scroll(3) }),
		kit.Act("K", "", "Scroll the details up", func() { s.text.Scroll(-3) }))
	return append(keys, kit.FollowedBy(s.table.Keys(), s.resetDetails)...)
}

// needsPlan makes a binding unavailable while there is no current plan.
func (s *Screen) needsPlan(binding kit.Binding) kit.Binding {
	return binding.
		Unless(s.cancelPlanning != nil, "The plan is still being made").
		Unless(s.plan == nil, "There is no plan: fix what is wrong first")
}

// resetDetails follows a move to another row or tab.
func (s *Screen) resetDetails() tea.Cmd {
	s.text.Rewind()
	return s.loadPreview()
}

func (s *Screen) tabKeys() []kit.Binding {
	const noVM = "Move to a VM first"
	item, _ := s.currentItem()
	next := kit.Act("tab right", "view", "Show the VM's plan, its values and their layers, or its cloud-init", func() {
		s.tab = (s.tab + 1) % tabCount
	})
	previous := kit.Act("shift+tab left", "", "The same, backwards", func() {
		s.tab = (s.tab + tabCount - 1) % tabCount
	})
	keys := []kit.Binding{next.Unless(item == nil, noVM), previous.Unless(item == nil, noVM)}
	return kit.FollowedBy(keys, s.resetDetails)
}

// requestKeys act on the row under the cursor. Most change the request and plan again.
func (s *Screen) requestKeys() []kit.Binding {
	item, _ := s.currentItem()
	if item == nil {
		item = &plan.Item{}
	}
	current, found := s.table.Current()
	if !found {
		current = &row{}
	}
	toggleIn := func(names *[]string) func() tea.Cmd {
		return func() tea.Cmd {
			*names = toggled(*names, item.Name)
			return s.replan()
		}
	}

	matchesInPlace := item.Action == plan.Keep || item.Action == plan.Update
	exists := matchesInPlace || item.Action == plan.Replace || item.Action == plan.Rebuild
	const rebuildHelp = "Rebuild this VM, keeping its extra disks; again to leave it"
	rebuild := kit.Bind("B", "rebuild", rebuildHelp, toggleIn(&s.request.Rebuild)).
		Dangerous().
		Unless(!exists, "Only a VM of this fleet that exists can be rebuilt")
	const replaceHelp = "Replace this VM's system and extra disks; again to leave it"
	replace := kit.Bind("R", "replace", replaceHelp, toggleIn(&s.request.Replace)).
		Dangerous().
		Unless(!exists && item.Action != plan.Elsewhere, "Only a VM of this fleet that exists can be replaced")
	// The footer suggests only the one that the VM needs, or that has been chosen.
	if item.WaitsFor != plan.Rebuild && item.Action != plan.Rebuild {
		rebuild.Label = ""
	}
	if matchesInPlace || rebuild.Label != "" {
		replace.Label = ""
	}

	prune := kit.Bind("D", "prune", "Remove the fleet's leftover VMs; press again to take that back", func() tea.Cmd {
		s.request.Prune = !s.request.Prune
		return s.replan()
	}).Dangerous().Unless(!s.hasLeftovers(), "The fleet has no leftovers")

	const adoptHelp = "Adopt the VM that has this name; press again to take that back"
	adoptable := item.Action == plan.Conflict || slices.Contains(s.request.Adopt, item.Name)
	adopt := kit.Bind("A", "adopt", adoptHelp, toggleIn(&s.request.Adopt)).
		Unless(!adoptable, "Only a VM in conflict can be adopted").
		Unless(s.plan != nil && s.plan.Fleet == "", "Only a fleet adopts VMs: press esc, then ctrl+s to save this as one")

	doctor := kit.Bind("d", "doctor", "Check the host of this finding", func() tea.Cmd {
		return s.env.OpenDoctor(current.host)
	}).Unless(current.item != nil || current.host == "", "Move to a host's finding first")

	const rebootHelp = "Allow reboots where a change needs one, or forbid them again"
	reboot := kit.Bind("b", "reboot", rebootHelp, func() tea.Cmd {
		s.request.Reboot = !s.request.Reboot
		return s.replan()
	}).Unless(!s.request.Reboot && !needsReboot(item), "This VM has no change that needs a reboot")

	return []kit.Binding{reboot, rebuild, replace, prune, adopt, doctor}
}

func needsReboot(item *plan.Item) bool {
	waits := func(change diff.Change) bool { return change.Effect == model.NeedsReboot }
	return item.Running() && (len(item.Pending) > 0 || slices.ContainsFunc(item.Changes, waits))
}

func (s *Screen) hasLeftovers() bool {
	isLeftover := func(item plan.Item) bool { return item.Action == plan.Leftover }
	return s.plan != nil && slices.ContainsFunc(s.plan.Items, isLeftover)
}

// toggled adds a name or removes it. It returns a new slice, because planning may still be reading the old one.
func toggled(names []string, name string) []string {
	if i := slices.Index(names, name); i >= 0 {
		return slices.Delete(slices.Clone(names), i, i+1)
	}
	return append(slices.Clip(names), name)
}
