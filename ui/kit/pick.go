package kit

import (
	"slices"
	"strings"

	"pvefleet/model/textutil"

	tea "charm.land/bubbletea/v2"
)

// Option is one thing to pick.
type Option struct {
	Value  string
	Label  string // shown in place of Value, if set
	Detail string

	Key      string // the key that does the same, shown before the label
	Keywords string // more words that find it

	isTyped bool // the user's own value, which Pick.Other offers
}

func (o Option) label() string {
	if o.Label != "" {
		return textutil.Printable(o.Label)
	}
	return textutil.Printable(o.Value)
}

// rank is lower for a label that fits the typed text better.
func (o Option) rank(typed string) int {
	label, typed := strings.ToLower(o.label()), strings.ToLower(typed)
	switch {
	case label == typed:
		return 0
	case strings.HasPrefix(label, typed):
		return 1
	case Matches(label, typed):
		return 2
	default:
		return 3
	}
}

// Pick asks for one option, or many, from a list that narrows as you type.
type Pick struct {
	Title   string
	Options []Option
	Chosen  []string                      // the values to start on, or with Many to start selected
	Many    bool                          // space selects; with none selected, enter takes the row under the cursor
	Other   bool                          // what is typed is offered too
	Ranked  bool                          // options whose label fits what is typed come first
	Done    func(values []string) tea.Cmd // never called with none
}

// Open makes the dialog.
func (p Pick) Open(theme *Theme) *Dialog {
	d := newDialog(theme, p.Title)
	d.width = 74
	d.input = NewInput(theme, "")
	d.input.Placeholder = "type to filter"
	if p.Other {
		d.input.Placeholder += ", or a value of your own"
	}
	table := NewTable(theme, func(option Option) string { return option.Value },
		Column[Option]{Min: 8, Max: 44, Text: Option.label},
		Column[Option]{Min: 8, Max: 70, Cell: func(option Option, _ int) string {
			return theme.Muted.Paint(textutil.Printable(option.Detail))
		}})
	if slices.ContainsFunc(p.Options, func(option Option) bool { return option.Key != "" }) {
		table.Columns[0].Max = 18
		table.Columns = slices.Insert(table.Columns, 0, Column[Option]{Min: 6, Cell: func(option Option, _ int) string {
			return theme.Accent.Bold().Paint(option.Key)
		}})
		table.Span = func(option Option) (int, string) {
			if option.Detail != "" {
				return 0, ""
			}
			return 1, option.label()
		}
	}
	table.SetRows(p.Options)
	for _, value := range slices.Backward(p.Chosen) {
		found := table.Select(value)
		table.Mark(value, found && p.Many)
	}
	d.edited = func() { p.filter(table, strings.TrimSpace(d.input.Value())) }
	accept := func() tea.Cmd {
		var values []string
		for _, option := range table.Chosen() {
			values = append(values, option.Value)
		}
		return d.close(func() tea.Cmd { return p.Done(values) })
	}
	d.keys = func() []Binding {
		keys := table.Keys()[:4]
		choose := Bind("enter", "choose", "Choose", accept).Unless(len(table.Chosen()) == 0, "Nothing matches")
		keys = append(keys, choose)
		if p.Many {
			marks := table.MarkKeys()
			marks[0].Eager = true // Space selects, although the filter has the focus.
			marks[1].Label = "all"
			keys = append(keys, marks...)
		}
		return keys
	}
	d.view = func(width, height int) View {
		line, cursor := d.inputLine(width, 0)
		room := min(len(p.Options)+1, height-2)
		rows := table.View(width, room)
		if len(rows) == 0 {
			rows = []string{theme.Muted.Paint("   Nothing matches.")}
		}
		return View{
			Lines:  append([]string{line, ""}, Fill(rows, room)...),
			Cursor: cursor,
			Status: theme.Muted.Paint(table.Position()),
		}
	}
	return d
}

func (p Pick) filter(table *Table[Option], typed string) {
	options := slices.Clip(p.Options)
	for _, option := range table.All() {
		if option.isTyped && table.marks[option.Value] { // It stays selected while the next value is typed.
			options = append(options, option)
		}
	}
	isOption := slices.ContainsFunc(options, func(option Option) bool { return option.Value == typed })
	if p.Other && typed != "" && !isOption {
		options = append(options, Option{Value: typed, Detail: "as typed", isTyped: true})
	}
	if p.Ranked {
		options = slices.SortedStableFunc(slices.Values(options), func(a, b Option) int {
			return a.rank(typed) - b.rank(typed)
		})
	}
	table.SetRows(options)
	table.Filter(func(option Option) bool {
		return Matches(strings.ToLower(option.label()+" "+option.Detail+" "+option.Keywords), strings.ToLower(typed))
	})
	if p.Ranked || !isOption || !table.Select(typed) {
		table.Move(-len(options))
	}
}
