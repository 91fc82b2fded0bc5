package form

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// finder looks for a key by its name, label, section, choices or help.
type finder struct {
	input *kit.Input
	table *kit.Table[*hit]
	all   []*hit
}

type hit struct {
	cell
	name, text string // in lower case; name is its key and label
}

func newFinder(s *Screen) *finder {
	t := s.env.Theme
	muted := func(text func(*hit) string) func(*hit, int) string {
		return func(h *hit, _ int) string { return t.Muted.Paint(text(h)) }
	}
	key, help := func(h *hit) string { return h.key }, func(h *hit) string { return h.field.Help }
	f := &finder{input: kit.NewInput(t, ""), table: kit.NewTable(t, key,
		kit.Column[*hit]{Title: "FIELD", Min: 23, Text: func(h *hit) string { return h.field.Label }},
		kit.Column[*hit]{Title: "KEY", Min: 28, Max: 42, Text: key, Cell: muted(key)},
		kit.Column[*hit]{Title: "SECTION", Min: 11, Drop: 1, Text: func(h *hit) string { return h.field.Section }},
		kit.Column[*hit]{Title: "HELP", Min: 30, Max: 140, Drop: 2, Cell: muted(help)},
	)}
	f.input.Placeholder = "a key, a label or a word of its help"
	var inRows []string
	for _, field := range fields() {
		f.add(field.Key)
		if field.Type == model.TypeTables {
			for i := range max(s.rows(field.Key), 1) {
				inRows = append(inRows, keysOfRow(rowKey(field.Key, i))...)
			}
		}
	}
	for _, key := range inRows {
		f.add(key)
	}
	f.table.SetRows(f.all)
	return f
}

func (f *finder) add(key string) {
	c := cellOf(valueCell, key)
	name := strings.ToLower(key + " " + c.field.Label)
	rest := strings.Join(append([]string{name, c.field.Section, c.field.Help}, c.field.Choices...), " ")
	f.all = append(f.all, &hit{c, name, strings.ToLower(rest)})
}

func (f *finder) update(msg tea.Msg) {
	if !f.input.Update(msg) {
		return
	}
	query := strings.ToLower(strings.TrimSpace(f.input.Value()))
	rank := func(h *hit) int {
		label := strings.ToLower(h.field.Label)
		return slices.Index([]bool{h.key == query, label == query, strings.HasPrefix(label, query), kit.Matches(h.name, query), true}, true)
	}
	hits := slices.DeleteFunc(slices.Clone(f.all), func(h *hit) bool { return !kit.Matches(h.text, query) })
	slices.SortStableFunc(hits, func(a, b *hit) int { return rank(a) - rank(b) })
	f.table.SetRows(hits)
	f.table.Move(-len(hits))
}

func (s *Screen) finderKeys() []kit.Binding {
	found, matched := s.finder.table.Current()
	goTo := func() (cmd tea.Cmd) {
		s.finder = nil
		if row := rowOf(found.key); row != "" && !s.hasRow(row) {
			cmd = s.addRow(listOf(row))
		}
		s.goTo(found.key)
		return cmd
	}
	return append([]kit.Binding{
		kit.Bind("enter", "go", "Go to this field", goTo).Unless(!matched, "Nothing matches"),
		kit.Act("esc", "back", "Go back to the form", func() { s.finder = nil }),
	}, s.finder.table.Keys()[:2]...)
}

func (f *finder) view(t *kit.Theme, width, height int) kit.View {
	text, x := f.input.View(width - 2)
	lines := []string{t.Accent.Bold().Paint("/ ") + text, ""}
	view := kit.View{Cursor: &kit.Point{X: x + 2}, Status: t.Muted.Paint(wording.Count(len(f.table.Rows()), "key"))}
	found, matched := f.table.Current()
	if !matched {
		view.Lines = slices.Concat(lines, t.Notice("No key matches.", "Try fewer words, or press esc.", width, height-2))
		return view
	}
	view.Lines, view.Note = slices.Concat(lines, f.table.View(width, height-2)), t.Muted.Paint(found.field.Help)
	return view
}
