package form

import (
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/ui/kit"
)

func (s *Screen) Keys() []kit.Binding {
	if s.listing {
		return []kit.Binding{kit.Act("esc", "cancel", "Open nothing", func() { s.listing = false })}
	}
	if s.keySearch != nil {
		return s.searchKeys()
	}
	c := s.cell()
	enter, enterSubmits := s.enterKey()
	review := kit.Bind("ctrl+r", "review", "Review what will be made", s.submit)
	if enterSubmits {
		review.Label = "" // The footer shows it once.
	}
	row := s.removable()
	isSet := s.doc.text(c.key) != "" || s.doc.layer().Rows(c.key) > 0
	reset := kit.Bind("ctrl+x", "", "Reset this field or table to what it inherits", func() tea.Cmd {
		return s.set(c.key, "")
	}).Unless(c.kind == moreCell || !isSet, "Nothing is set here")
	nextProblem := kit.Bind("ctrl+g", "", "Go to the next problem", func() tea.Cmd {
		return s.goToProblem(s.nextProblem(s.problems()))
	}).Unless(len(s.problems()) == 0, "There is no problem")
	isEditable := c.kind == valueCell && !c.field.Secret && c.field.Type != model.TypeBool
	return []kit.Binding{
		enter, review,
		kit.Bind("ctrl+d", "remove", "Remove this row of the table", func() tea.Cmd { return s.removeRow(row) }).
			Unless(row == "", "Move to a row that was added"),
		kit.Act("pgdown ctrl+n", "sections", "Next section", func() { s.moveSections(1) }).In(kit.GroupMove),
		kit.Act("ctrl+f /", "find", "Find any key by its name or its help", func() { s.keySearch = newKeySearch(s) }),
		s.unlessEditing(kit.Bind("ctrl+s", "save", "Save as a fleet file or a preset", s.save)),
		s.unlessEditing(kit.Bind("ctrl+o", "open", "Open a fleet file, another of its [[vm]] entries, or a preset", s.open)),
		nextProblem,
		reset,
		kit.Bind("ctrl+e", "", "Edit this field in $EDITOR", func() tea.Cmd { return s.edit(c) }).
			Unless(!isEditable, "This is not edited in an editor"),
		kit.Bind("ctrl+z", "", "Undo", s.undo).Unless(len(s.doc.history) == 0, "There is nothing to undo"),
		kit.Act("tab", "", "Next field or column", func() { s.moveCells(1) }).In(kit.GroupMove),
		kit.Act("shift+tab", "", "Previous field or column", func() { s.moveCells(-1) }).In(kit.GroupMove),
		kit.Act("down", "", "Down", func() { s.moveLines(1) }).In(kit.GroupMove),
		kit.Act("up", "", "Up", func() { s.moveLines(-1) }).In(kit.GroupMove),
		kit.Act("pgup ctrl+p", "", "Previous section", func() { s.moveSections(-1) }).In(kit.GroupMove),
		kit.Bind("esc", "", "Back to the first page; from there, leave", s.back),
	}
}

// enterKey does what the focused cell is for. It also reports whether that is to submit the form.
func (s *Screen) enterKey() (binding kit.Binding, submits bool) {
	const help = "Choose, switch, add or edit; in a text field, review (first page) or go on"
	bind := func(label string, do func() tea.Cmd) kit.Binding { return kit.Bind("enter space", label, help, do) }
	act := func(label string, do func()) kit.Binding { return kit.Act("enter space", label, help, do) }
	c := s.cell()
	_, hasProblem := problemAt(s.draft.problems, c)
	switch {
	case c.kind == moreCell:
		return act("open", func() { s.showPage(pageID{s.pageID.section, c.key}) }), false
	case c.kind == addCell && c.field.Type == model.TypeMap:
		return bind("add", func() tea.Cmd { return s.addEntry(c.field) }), false
	case c.kind == addCell:
		return bind("add", func() tea.Cmd { return s.addRow(c.key) }), false
	case c.field.Type == model.TypeBool:
		return bind("switch", func() tea.Cmd { return s.set(c.key, s.nextBoolText(c)) }), false
	case c.field.Source == model.SourceSSHKeys:
		return bind("choose", func() tea.Cmd { return s.keyMenu("") }), false
	case hasChoices(c.field) && (!s.focus.edited || hasProblem):
		return bind("choose", func() tea.Cmd { return s.pick(c) }), false
	case !c.field.Secret && (s.focus.input == nil || c.field.Multiline && !s.focus.edited):
		return bind("edit", func() tea.Cmd { return s.edit(c) }), false
	case s.pageID.section == 0:
		return bind("review", s.submit), true
	default:
		return act("next", func() { s.moveCells(1) }), false
	}
}

// nextBoolText cycles a switch through the opposite of what it inherits, the inherited value written out, and unset.
func (s *Screen) nextBoolText(c cell) string {
	cycle := []string{"", "true", "false", ""}
	if s.inherited(c, s.focus.inheritedSetting) == "true" {
		slices.Reverse(cycle)
	}
	return cycle[slices.Index(cycle, s.doc.text(c.key))+1]
}

func (s *Screen) undo() tea.Cmd {
	s.doc.undo()
	return s.reread()
}

// addEntry asks for the name of a new entry of a map, and goes to its value.
func (s *Screen) addEntry(field model.Field) tea.Cmd {
	check := func(name string) error {
		if name == "" || strings.Contains(name, ".") {
			return errors.New("type a name without dots, or press esc")
		}
		_, problems := model.Layer{}.With(field.Key+"."+name, "env:NAME", model.Position{})
		return problems.Err()
	}
	return s.env.Ask(kit.Prompt{
		Title: field.Label,
		Lines: []string{"The name of the new entry:"},
		Check: check,
		Done: func(name string) tea.Cmd {
			s.doc.addMapEntry(field.Key + "." + name)
			s.goTo(field.Key + "." + name)
			return nil
		},
	})
}
