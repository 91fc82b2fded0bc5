package review

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox/provision"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

func (s *Screen) Keys() []kit.Binding {
	if s.Typing() {
		return s.search.Keys()
	}
	onPlan := func(binding kit.Binding) kit.Binding {
		return binding.Unless(s.cancel != nil, "The plan is still being made").Unless(s.plan == nil, "There is no plan: fix what is wrong first")
	}
	moved := func() tea.Cmd {
		s.text.Rewind()
		return s.loadPreview()
	}
	item, _ := s.item()
	zoom := onPlan(kit.Act("z", "zoom", "Give the details the whole window, or share it again", func() { s.zoomed = !s.zoomed }))
	tabs := kit.FollowedBy([]kit.Binding{
		kit.Act("tab right", "view", "Show the VM's plan, its values and their layers, or its cloud-init", func() { s.tab = (s.tab + 1) % tabCount }).
			Unless(item == nil, "Move to a VM first"),
		kit.Act("shift+tab left", "", "The same, backwards", func() { s.tab = (s.tab + tabCount - 1) % tabCount }).Unless(item == nil, "Move to a VM first"),
	}, moved)
	keys := slices.Concat(s.text.MatchKeys(), []kit.Binding{
		onPlan(kit.Bind("enter", "apply", "Carry out the plan", s.apply)).Unless(s.plan != nil && !s.plan.Acts(), "There is nothing to do"),
	}, tabs)
	for _, binding := range s.choiceKeys() {
		keys = append(keys, onPlan(binding))
	}
	keys = slices.Concat(keys, []kit.Binding{
		zoom,
		kit.Bind("e", "edit", "Edit the fleet file in the form", func() tea.Cmd { return s.env.OpenForm(nav.FormStart{Path: s.path, FromReview: true}) }).
			Unless(s.path == "", "Press esc to go back to the form"),
		kit.Bind("r", "plan again", "Read the file and the hosts again", func() tea.Cmd {
			clear(s.offered)
			return s.replan()
		}),
	}, s.search.Keys())
	if s.zoomed && s.search.Query() == "" {
		keys = append(keys, kit.Act("esc", "", "Share the window again", func() { s.zoomed = false }))
	}
	if s.zoomed || s.err != nil {
		return append(keys, s.text.Keys()...)
	}
	return slices.Concat(keys, []kit.Binding{
		kit.Act("J", "", "Scroll the details down", func() { s.text.Scroll(3) }),
		kit.Act("K", "", "Scroll the details up", func() { s.text.Scroll(-3) }),
	}, kit.FollowedBy(s.table.Keys(), moved))
}

// choiceKeys change what is asked for, and plan again.
func (s *Screen) choiceKeys() []kit.Binding {
	item, _ := s.item()
	if item == nil {
		item = &provision.Item{}
	}
	toggle := func(names *[]string) func() tea.Cmd {
		return func() tea.Cmd {
			if at := slices.Index(*names, item.Name); at >= 0 {
				*names = slices.Delete(slices.Clone(*names), at, at+1)
			} else {
				*names = append(slices.Clip(*names), item.Name)
			}
			return s.replan()
		}
	}
	current, found := s.table.Current()
	if !found {
		current = &row{}
	}
	replace := kit.Bind("R", "replace", "Delete this VM and make it again, or leave it", toggle(&s.request.Replace)).Dangerous().
		Unless(!slices.Contains([]provision.Action{provision.Keep, provision.Update, provision.Replace, provision.Elsewhere}, item.Action), "Only a VM of this fleet that exists can be replaced")
	if item.Action == provision.Keep || item.Action == provision.Update {
		replace.Label = ""
	}
	prune := kit.Bind("P", "prune", "Destroy the fleet's leftover VMs, or leave them", func() tea.Cmd {
		s.request.Prune = !s.request.Prune
		return s.replan()
	}).Dangerous().Unless(s.plan == nil || !slices.ContainsFunc(s.plan.Items, func(item provision.Item) bool { return item.Action == provision.Leftover }), "The fleet has no leftovers")
	return []kit.Binding{replace, prune,
		kit.Bind("A", "adopt", "Take the VM that has this name into the fleet, or leave it", toggle(&s.request.Adopt)).
			Unless(item.Action != provision.Conflict && !slices.Contains(s.request.Adopt, item.Name), "Only a VM in conflict can be adopted"),
		kit.Bind("d", "doctor", "Check the host of this finding", func() tea.Cmd { return s.env.OpenDoctor(current.host) }).
			Unless(current.item != nil || current.host == "", "Move to a host's finding first"),
	}
}
