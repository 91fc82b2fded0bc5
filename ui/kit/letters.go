package kit

import "slices"

// Group is a heading of the `?` box and of the key docs. Groups are shown in the order of their values.
type Group int

// The groups of keys.
const (
	GroupMain Group = iota
	GroupConnect
	GroupPower
	GroupChange
	GroupView
	GroupMove
	GroupGeneral
)

func (g Group) String() string {
	return [...]string{"This screen", "Connect", "Power", "Change", "Find and view", "Move", "Everywhere"}[g]
}

// Letter is the one thing that a letter does, on every screen that binds it.
type Letter struct {
	Key   string
	Name  string // `:` finds the action by it, and the label or the help of each binding must hold it
	Group Group
}

// Letters is every letter that a screen may bind. Besides, y and n answer a question.
var Letters = []Letter{
	{"a", "add", GroupMain},
	{"A", "adopt", GroupChange},
	{"b", "reboot", GroupPower},
	{"B", "rebuild", GroupChange},
	{"c", "copy", GroupMain},
	{"C", "config", GroupView},
	{"d", "doctor", GroupConnect},
	{"D", "remove", GroupChange},
	{"e", "edit", GroupChange},
	{"E", "export", GroupMain},
	{"f", "follow", GroupView},
	{"g", "top", GroupMove},
	{"G", "end", GroupMove},
	{"i", "show", GroupView},
	{"I", "invert", GroupView},
	{"j", "down", GroupMove},
	{"J", "down", GroupMove},
	{"k", "up", GroupMove},
	{"K", "up", GroupMove},
	{"l", "log", GroupView},
	{"L", "log in", GroupConnect},
	{"m", "migrate", GroupChange},
	{"M", "made", GroupView},
	{"n", "new", GroupMain},
	{"N", "name", GroupChange},
	{"o", "open", GroupMain},
	{"O", "order", GroupView},
	{"p", "snapshot", GroupChange},
	{"P", "roll back", GroupChange},
	{"q", "quit", GroupGeneral},
	{"r", "again", GroupView},
	{"R", "replace", GroupChange},
	{"s", "ssh", GroupConnect},
	{"S", "shut down", GroupPower},
	{"t", "console", GroupConnect},
	{"T", "try the demo", GroupMain},
	{"u", "start", GroupPower},
	{"U", "undo", GroupChange},
	{"v", "VMs", GroupMain},
	{"V", "whole boot", GroupView},
	{"w", "save", GroupMain},
	{"W", "write", GroupMain},
	{"x", "skip", GroupMain},
	{"X", "stop", GroupPower},
	{"y", "copy", GroupConnect},
	{"Y", "ssh line", GroupConnect},
	{"z", "zoom", GroupView},
}

// LetterOf finds what a key means, if it is a letter that is in use.
func LetterOf(key string) (Letter, bool) {
	at := slices.IndexFunc(Letters, func(letter Letter) bool { return letter.Key == key })
	if at < 0 {
		return Letter{}, false
	}
	return Letters[at], true
}

// In puts a row under a heading. A row whose first key is a letter needs none, because the letter has one.
func (b Binding) In(group Group) Binding {
	b.group = group
	return b
}

// Group is the heading that the row is listed under.
func (b Binding) Group() Group {
	if letter, found := LetterOf(b.Keys[0]); found {
		return letter.Group
	}
	return b.group
}

// Grouped splits a table by heading. It keeps the order of the rows under each.
func Grouped(table []Binding) [][]Binding {
	groups := make([][]Binding, GroupGeneral+1)
	for _, binding := range table {
		groups[binding.Group()] = append(groups[binding.Group()], binding)
	}
	return slices.DeleteFunc(groups, func(rows []Binding) bool { return len(rows) == 0 })
}
