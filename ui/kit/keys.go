package kit

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
)

// Binding is one row of the key table, which drives dispatch, the footer, `?` and the key docs.
type Binding struct {
	Keys   []string // as tea.KeyPressMsg spells them: "n", "N", "enter", "space", "ctrl+s". The footer shows the first.
	Label  string   // a word or two for the footer; without one, the row appears only under `?` and in the docs
	Help   string   // a phrase for `?` and the docs: "Make a new VM"
	Why    string   // why it is unavailable just now; it then leaves the footer, and pressing it says this
	Danger bool     // it destroys something
	Eager  bool     // its printable keys work even while a text field has the focus
	Do     func() tea.Cmd

	group Group
}

// Bind makes a row; keys are separated by spaces.
func Bind(keys, label, help string, do func() tea.Cmd) Binding {
	return Binding{Keys: strings.Fields(keys), Label: label, Help: help, Do: do}
}

// Act is Bind for an action that starts no command.
func Act(keys, label, help string, do func()) Binding {
	return Bind(keys, label, help, func() tea.Cmd {
		do()
		return nil
	})
}

// Unless makes the row unavailable when blocked holds. The first reason given is the one shown.
func (b Binding) Unless(blocked bool, why string) Binding {
	if blocked && b.Why == "" {
		b.Why = why
	}
	return b
}

// Dangerous marks a row that destroys something.
func (b Binding) Dangerous() Binding {
	b.Danger = true
	return b
}

// FollowedBy is the table with a step added to every action, such as loading what the cursor has moved to.
func FollowedBy(table []Binding, next func() tea.Cmd) []Binding {
	for i, binding := range table {
		table[i].Do = func() tea.Cmd { return tea.Batch(binding.Do(), next()) }
	}
	return table
}

// Find is the first row that has the key. While typing, printable keys belong to the text field and find nothing.
func Find(table []Binding, key tea.KeyPressMsg, typing bool) (Binding, bool) {
	name := key.String()
	for _, binding := range table {
		if slices.Contains(binding.Keys, name) && !binding.goesToTextField(name, typing) {
			return binding, true
		}
	}
	return Binding{}, false
}

// Reachable is the table without the keys that an earlier row, or a text field while typing, would take.
func Reachable(table []Binding, typing bool) []Binding {
	taken := map[string]bool{}
	var rows []Binding
	for _, binding := range table {
		binding.Keys = slices.DeleteFunc(slices.Clone(binding.Keys), func(key string) bool {
			lost := taken[key] || binding.goesToTextField(key, typing)
			taken[key] = true
			return lost
		})
		if len(binding.Keys) > 0 {
			rows = append(rows, binding)
		}
	}
	return rows
}

func (b Binding) goesToTextField(key string, typing bool) bool {
	return typing && !b.Eager && (key == "space" || len([]rune(key)) == 1)
}

var keyNames = map[string]string{"up": "↑", "down": "↓", "left": "←", "right": "→", "pgdown": "pgdn"}

// KeyName is a key as people read it.
func KeyName(key string) string {
	if name, found := keyNames[key]; found {
		return name
	}
	return key
}

// Names is every key of the row as people read it.
func (b Binding) Names() []string {
	names := make([]string, len(b.Keys))
	for i, key := range b.Keys {
		names[i] = KeyName(key)
	}
	return names
}

func (t *Theme) keyStyle(binding Binding) Style {
	if binding.Danger {
		return t.Bad.Bold()
	}
	return t.Accent.Bold()
}

// hints lists the labelled rows that work now, in order, as far as they fit.
func (t *Theme) hints(table []Binding, width int) string {
	var line string
	for _, binding := range table {
		if binding.Label == "" || binding.Why != "" {
			continue
		}
		hint := t.keyStyle(binding).Paint(KeyName(binding.Keys[0])) + " " + t.Muted.Paint(binding.Label)
		if line != "" {
			hint = "  " + hint
		}
		width -= Width(hint)
		if width < 0 {
			break
		}
		line += hint
	}
	return line
}

// scrollKeys are the rows that every list and text shares. by takes a number of lines.
func scrollKeys(by func(lines int), page int) []Binding {
	const far = 1 << 30
	page = max(page, 1)
	return []Binding{
		Act("up k", "", "Up", func() { by(-1) }).In(GroupMove),
		Act("down j", "", "Down", func() { by(1) }).In(GroupMove),
		Act("pgup ctrl+b", "", "A page up", func() { by(-page) }).In(GroupMove),
		Act("pgdown ctrl+f", "", "A page down", func() { by(page) }).In(GroupMove),
		Act("g home", "", "To the top", func() { by(-far) }).In(GroupMove),
		Act("G end", "", "To the end", func() { by(far) }).In(GroupMove),
	}
}
