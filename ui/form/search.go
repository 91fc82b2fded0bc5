package form

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// keySearch looks for a key by its name, label, section, choices or help.
type keySearch struct {
	input *kit.Input
	table *kit.Table[*searchResult]
	all   []*searchResult
}

type searchResult struct {
	cell
	name, text string // in lower case; name is its key and label
}

func newKeySearch(s *Screen) *keySearch {
	t := s.env.Theme
	muted := func(text func(*searchResult) string) func(*searchResult, int) string {
		return func(r *searchResult, _ int) string { return t.Muted.Paint(text(r)) }
	}
	key := func(r *searchResult) string { return r.key }
	help := func(r *searchResult) string { return r.field.Help }
	label := func(r *searchResult) string { return r.field.Label }
	section := func(r *searchResult) string { return r.field.Section }
	type column = kit.Column[*searchResult]
	k := &keySearch{input: kit.NewInput(t, ""), table: kit.NewTable(t, key,
		column{Title: "FIELD", Min: 23, Text: label},
		column{Title: "KEY", Min: 28, Max: 42, Text: key, Cell: muted(key)},
		column{Title: "SECTION", Min: 11, Drop: 1, Text: section},
		column{Title: "HELP", Min: 30, Max: 140, Drop: 2, Cell: muted(help)},
	)}
	k.input.Placeholder = "a key, a label or a word of its help"
	var inRows []string
	for _, field := range fields() {
		k.add(field.Key)
		if field.Type == model.TypeTables {
			for i := range max(s.rows(field.Key), 1) {
				inRows = append(inRows, keysOfRow(rowKey(field.Key, i))...)
			}
		}
	}
	for _, key := range inRows {
		k.add(key)
	}
	k.table.SetRows(k.all)
	return k
}

func (k *keySearch) add(key string) {
	c := cellOf(valueCell, key)
	name := strings.ToLower(key + " " + c.field.Label)
	rest := strings.Join(append([]string{name, c.field.Section, c.field.Help}, c.field.Choices...), " ")
	k.all = append(k.all, &searchResult{c, name, strings.ToLower(rest)})
}

func (k *keySearch) update(msg tea.Msg) {
	if !k.input.Update(msg) {
		return
	}
	query := strings.ToLower(strings.TrimSpace(k.input.Value()))
	results := slices.DeleteFunc(slices.Clone(k.all), func(r *searchResult) bool { return !kit.Matches(r.text, query) })
	slices.SortStableFunc(results, func(a, b *searchResult) int { return a.rank(query) - b.rank(query) })
	k.table.SetRows(results)
	k.table.Move(-len(results))
}

// rank is lower for a better match.
func (r *searchResult) rank(query string) int {
	label := strings.ToLower(r.field.Label)
	switch {
	case r.key == query:
		return 0
	case label == query:
		return 1
	case strings.HasPrefix(label, query):
		return 2
	case kit.Matches(r.name, query):
		return 3
	default:
		return 4
	}
}

func (s *Screen) searchKeys() []kit.Binding {
	found, matched := s.keySearch.table.Current()
	goTo := func() (cmd tea.Cmd) {
		s.keySearch = nil
		if row := rowOf(found.key); row != "" && !s.hasRow(row) {
			cmd = s.addRow(listOf(row))
		}
		s.goTo(found.key)
		return cmd
	}
	return append([]kit.Binding{
		kit.Bind("enter", "go", "Go to this field", goTo).Unless(!matched, "Nothing matches"),
		kit.Act("esc", "back", "Go back to the form", func() { s.keySearch = nil }),
	}, s.keySearch.table.ArrowKeys()...)
}

func (k *keySearch) view(t *kit.Theme, width, height int) kit.View {
	text, x := k.input.View(width - 2)
	lines := []string{t.Accent.Bold().Paint("/ ") + text, ""}
	view := kit.View{Cursor: &kit.Point{X: x + 2}, Status: t.Muted.Paint(wording.Count(len(k.table.Rows()), "key"))}
	found, matched := k.table.Current()
	if !matched {
		view.Lines = slices.Concat(lines, t.Notice("No key matches.", "Try fewer words, or press esc.", width, height-2))
		return view
	}
	view.Lines = slices.Concat(lines, k.table.View(width, height-2))
	view.Note = t.Muted.Paint(found.field.Help)
	return view
}
