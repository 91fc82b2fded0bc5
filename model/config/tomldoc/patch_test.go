package tomldoc

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/tree"
)

func topTwoLevels(path []string) bool { return len(path) <= 2 }

func TestPatchTouchesOnlyWhatChanged(t *testing.T) {
	topLevel := func(path []string) bool { return len(path) == 1 }
	for _, c := range []struct{ name, text, after, want string }{
		{"value", "a   = 1 # one\nb = 'x'\n", "a = 2\nb = 'x'", "a   = 2 # one\nb = 'x'\n"},
		{"new key", "[t]\n  a = 1\n# end\n\n[u]\n", "t = {a = 1, b.c = 2}\nu = {}", "[t]\n  a = 1\n  b.c = 2\n# end\n\n[u]\n"},
		{"new top key", "# file\n\n# t\n[t]\n", "a = 1\nt = {}", "# file\n\na = 1\n\n# t\n[t]\n"},
		{"table goes with its comment", "a = 1\n\n# t\n[t]\n# in\nb = 1\n\n# u\n[u]\n", "a = 1\nu = {}", "a = 1\n\n# u\n[u]\n"},
		{"inline table", "a = {b=1,   c=2} # x\n", "a = {b=1, c=3}", "a = {b=1,   c=3} # x\n"},
		{"list lines", "a = [\n\t1, # one\n\t2, # two\n\t3 # three\n]\n", "a = [1, 3, 4]", "a = [\n\t1, # one\n\t3, # three\n\t4,\n]\n"},
		{"entries", "[[vm]]\nname = 'a'\n\n# b\n[[vm]]\nname = 'b'\n\n# c\n[[vm]]\nname = 'c' # C\n", "vm = [{name='a'}, {name='c', n=1}, {name='d'}]",
			"[[vm]]\nname = 'a'\n\n# c\n[[vm]]\nname = 'c' # C\nn = 1\n\n[[vm]]\nname = \"d\"\n"},
		{"BOM and CRLF", "\uFEFFa = 1\r\n", "a = 1\nb = \"x\\ny\\r\\n\"", "\uFEFFa = 1\r\nb = \"\"\"\r\nx\r\ny\\r\r\n\"\"\"\r\n"},
	} {
		document := mustParse(t, c.text)
		if got := string(document.Patch(document.Value(), mustParse(t, c.after).Value(), topLevel)); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", c.name, got, c.want)
		}
	}
}

type generator struct{ *rand.Rand }

var hostile = []string{"a", " ", "\n", "\r\n", "\r", "\t", `"`, `"""`, "'", "'''", `\`, `\n`, "#", "\n# c\n", "\n[[vm]]\n", "=", ",", "]", "}", "\x00", "\x1b[2J", "\x7f", "日本", "“", "\u202e", "\uFEFF"}

func (g generator) text() string {
	var text string
	for range g.IntN(4) {
		text += hostile[g.IntN(len(hostile))]
	}
	return text
}

func (g generator) key() string {
	if g.IntN(8) == 0 {
		return "k" + g.text()
	}
	return string(rune('a' + g.IntN(5)))
}

func (g generator) table(depth int) model.Value {
	table := model.Value{Kind: model.KindTable}
	for range g.IntN(4) {
		table = tree.With(table, g.key(), g.value(depth-1))
	}
	return table
}

func (g generator) value(depth int) model.Value {
	switch kind := g.IntN(7); {
	case depth > 0 && kind < 2:
		return g.table(depth)
	case depth > 0 && kind < 4:
		list := model.Value{Kind: model.KindList}
		for range g.IntN(4) {
			if kind == 2 {
				list.Items = append(list.Items, g.table(depth))
			} else {
				list.Items = append(list.Items, g.value(depth-2))
			}
		}
		return list
	case kind == 4:
		return model.Value{Kind: model.KindNumber, Text: fmt.Sprint(g.IntN(9))}
	}
	return tree.Text(g.text())
}

func (g generator) changed(value model.Value) model.Value {
	value.Items = slices.Clone(value.Items)
	switch choice, members, items := g.IntN(5), len(value.Members), len(value.Items); {
	case members > 0 && choice == 0:
		return tree.Without(value, value.Members[g.IntN(members)].Key)
	case members > 0 && choice > 1:
		m := value.Members[g.IntN(members)]
		return tree.With(value, m.Key, g.changed(m.Value))
	case value.Kind == model.KindTable:
		return tree.With(value, g.key(), g.value(2))
	case items > 0 && choice == 0:
		i := g.IntN(items)
		value.Items = slices.Delete(value.Items, i, i+1)
	case items > 0 && choice == 1:
		value.Items = slices.Insert(value.Items, g.IntN(items+1), g.changed(value.Items[0]))
	case items > 0:
		i := g.IntN(items)
		value.Items[i] = g.changed(value.Items[i])
	default:
		return g.value(2)
	}
	return value
}

// Each file is written in one layout, then edited again and again in others.
func TestPatchedFileMeansWhatWasWanted(t *testing.T) {
	for seed := range uint64(1500) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		layout := func() Layout {
			depth := g.IntN(4)
			return func(path []string) bool { return len(path) <= depth }
		}
		value := g.table(4)
		text := "# top\n\n" + string(Encode(value, layout()))
		if seed%3 == 0 {
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		for range 5 {
			document := mustParse(t, text)
			if same := string(document.Patch(value, value, layout())); same != text {
				t.Fatalf("seed %d: no change turns\n%s\ninto\n%s", seed, text, same)
			}
			after := g.changed(g.changed(g.changed(value)))
			patched := string(document.Patch(value, after, layout()))
			got, problems := Parse([]byte(patched), model.Position{}, WholeFile)
			if problems != nil || !tree.Equal(got.Value(), after) || !strings.HasPrefix(patched, "# top") {
				t.Fatalf("seed %d: %v\n%s\nbecame\n%s\nwant\n%s", seed, problems, text, patched, Encode(after, topTwoLevels))
			}
			if seed%3 == 0 && strings.Count(patched, "\n") != strings.Count(patched, "\r\n") {
				t.Fatalf("seed %d: mixed line endings in %q", seed, patched)
			}
			text, value = patched, after
		}
	}
}
