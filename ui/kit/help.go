package kit

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
)

// KeyList is the `?` box: the rows of a key table by group, with the reason beside those that are unavailable.
type KeyList []Binding

// Open makes the dialog.
func (table KeyList) Open(theme *Theme) *Dialog {
	const columnWidth = 56
	text := NewText(theme)
	d := Message{Title: "Keys (: finds one by name)"}.dialogFor(text)
	d.width = 150
	groups := Grouped(table)
	d.view = func(width, height int) View {
		if width < 2*columnWidth {
			text.SetLines(groupLines(theme, groups)(width))
		} else {
			half := splitEvenly(groups)
			text.SetLines(SideBySide(width, "    ", groupLines(theme, groups[:half]), groupLines(theme, groups[half:])))
		}
		return scrollingView(text, width, height, 0)
	}
	return d
}

// splitEvenly counts the groups that fill the first of two columns.
func splitEvenly(groups [][]Binding) int {
	const headingLines = 2
	left, right := 0, len(slices.Concat(groups...))+headingLines*len(groups)
	for i, rows := range groups {
		lines := len(rows) + headingLines
		if left+lines > right {
			return i
		}
		left += lines
		right -= lines
	}
	return len(groups)
}

func groupLines(theme *Theme, groups [][]Binding) func(width int) []string {
	return func(width int) (lines []string) {
		for i, rows := range groups {
			if i > 0 {
				lines = append(lines, "")
			}
			keyWidth := len("ctrl+a")
			for _, binding := range rows {
				keyWidth = max(keyWidth, Width(strings.Join(binding.Names(), " ")))
			}
			lines = append(lines, theme.Heading(rows[0].Group().String(), width))
			for _, binding := range rows {
				keys := Fit(strings.Join(binding.Names(), " "), keyWidth) + "  "
				if binding.Why == "" {
					lines = append(lines, Hang(theme.keyStyle(binding).Paint(keys), Style{}, binding.Help, width)...)
				} else {
					help := binding.Help + " (" + binding.Why + ")"
					lines = append(lines, Hang(theme.Muted.Paint(keys), theme.Muted, help, width)...)
				}
			}
		}
		return lines
	}
}

// ActionList is the `:` box, which finds a row of a key table by its name or its help.
type ActionList struct {
	Table []Binding
	Run   func(key string) tea.Cmd // gets the row's first key
}

// Open makes the dialog.
func (a ActionList) Open(theme *Theme) *Dialog {
	var available, unavailable []Option
	for _, binding := range slices.Concat(Grouped(a.Table)...) {
		key := binding.Keys[0]
		if binding.Group() == GroupMove || key == ":" {
			continue
		}
		letter, _ := LetterOf(key)
		option := Option{
			Value: key, Key: KeyName(key), Label: cmp.Or(binding.Label, letter.Name, binding.Help),
			Detail: binding.Help, Keywords: letter.Name,
		}
		if option.Label == binding.Help {
			option.Label = strings.ToLower(binding.Help[:1]) + binding.Help[1:]
			option.Detail = ""
		}
		if binding.Why == "" {
			available = append(available, option)
		} else {
			option.Keywords += " " + option.Detail
			option.Detail = SymbolWarning + " " + binding.Why
			unavailable = append(unavailable, option)
		}
	}
	return Pick{
		Title:   "Actions",
		Options: append(available, unavailable...),
		Ranked:  true,
		Done:    func(keys []string) tea.Cmd { return a.Run(keys[0]) },
	}.Open(theme)
}
