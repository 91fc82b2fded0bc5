package kit

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
)

func randomText(random *rand.Rand) string {
	pieces := []string{"a", "web-1", " ", "日本語", "é", "e\u0301", NewTheme().Bad.Paint("red"), "界"}
	var text string
	for range random.IntN(12) {
		text += pieces[random.IntN(len(pieces))]
	}
	return text
}

func plain(lines []string) string { return ansi.Strip(strings.Join(lines, "\n")) }

func key(name string) tea.KeyPressMsg {
	codes := map[string]rune{"enter": tea.KeyEnter, "esc": tea.KeyEscape, "down": tea.KeyDown, "left": tea.KeyLeft}
	if code, named := codes[name]; named {
		return tea.KeyPressMsg{Code: code}
	}
	return tea.KeyPressMsg{Code: []rune(name)[0], Text: name}
}

func press(d *Dialog, keys ...string) {
	for _, name := range keys {
		if binding, found := Find(d.Keys(), key(name), d.Typing()); !found {
			d.Update(key(name))
		} else if binding.Why == "" {
			binding.Do()
		}
	}
}

func TestEverythingIsCutToTheCell(t *testing.T) {
	random, theme := rand.New(rand.NewPCG(1, 2)), NewTheme()
	for range 1000 {
		text, other, width := randomText(random), randomText(random), 12+random.IntN(40)
		input := NewInput(theme, ansi.Strip(text))
		for range random.IntN(9) {
			input.Update(key("left"))
		}
		field, cursor := input.View(width)
		if cursor >= width {
			t.Fatalf("the cursor of %q is at %d of %d", text, cursor, width)
		}
		table := NewTable(theme, func(row string) string { return row },
			Column[string]{Title: "A", Min: 3, Max: 20, Text: func(row string) string { return row }},
			Column[string]{Min: 9, Drop: random.IntN(2), Right: true, Text: func(string) string { return other }})
		table.SetRows([]string{text, other})
		exact := []string{
			Fit(text, width), FitRight(text, width), Spread(text, other, width), theme.Row(text, width, true), field,
		}
		for _, line := range slices.Concat(exact, table.View(width, 5),
			theme.Box(text, other, []string{text}, width, theme.Faint)) {
			if Width(line) != width {
				t.Fatalf("%q is %d cells, want %d", line, Width(line), width)
			}
		}
		for _, line := range slices.Concat(NewText(theme, text, other).View(width, 9),
			Hang("ab ", theme.Good, ansi.Strip(text), width)) {
			if Width(line) > width {
				t.Fatalf("%q is wider than %d", line, width)
			}
		}
	}
}

func numbers(count int) (*Table[int], *int) {
	built := 0
	table := NewTable(NewTheme(), func(n int) string { return fmt.Sprint(n) },
		Column[int]{Title: "N", Min: 6, Cell: func(n, _ int) string {
			built++
			return fmt.Sprint(n)
		}})
	rows := make([]int, count)
	for i := range rows {
		rows[i] = i
	}
	table.SetRows(rows)
	return table, &built
}

func TestTableBuildsOnlyWhatIsInView(t *testing.T) {
	table, built := numbers(10_000)
	table.Move(5000)
	if view := plain(table.View(20, 11)); *built != 10 || !strings.Contains(view, "▌  5000") {
		t.Errorf("built %d rows for:\n%s", *built, view)
	}
}

func TestTableKeepsItsRowAndMarks(t *testing.T) {
	table, _ := numbers(10)
	table.Move(7)
	table.Mark("2", true)
	table.Mark("3", true)
	table.SetRows([]int{9, 7, 3, 1})
	if current, _ := table.Current(); current != 7 || !slices.Equal(table.Chosen(), []int{3}) {
		t.Errorf("on %d with %v chosen, want 7 and [3]", current, table.Chosen())
	}
	table.Filter(func(n int) bool { return n == 1 })
	if current, _ := table.Current(); current != 1 {
		t.Errorf("on %d, want the only row", current)
	}
}

func TestTextFollowsPausesAndFinds(t *testing.T) {
	text := NewText(NewTheme())
	text.Follow = true
	for i := range 7000 {
		text.Append(fmt.Sprintf("line %d", i))
	}
	expect := func(want string) {
		t.Helper()
		if got := plain(text.View(20, 2)); got != want {
			t.Errorf("shows %q, want %q", got, want)
		}
	}
	expect("line 6998\nline 6999")
	text.Scroll(-1)
	text.Append("the last line is long enough to wrap")
	expect("line 6997\nline 6998")
	text.Find("line 3000")
	expect("line 3000\nline 3001")
	text.Find("line 5 ")
	if text.Found() != "no match" || text.Len() > maxTextLines*5/4 {
		t.Errorf("%d lines are kept, and the search says %q", text.Len(), text.Found())
	}
	text.Follow = true
	expect("the last line is\nlong enough to wrap")
}

func TestConfirmAsksAsMuchAsTheDangerNeeds(t *testing.T) {
	for _, test := range []struct {
		confirm Confirm
		keys    string
		want    bool
	}{
		{Confirm{}, "enter", true}, {Confirm{}, "n", false}, {Confirm{}, "esc", false},
		{Confirm{Danger: true}, "enter", false}, {Confirm{Danger: true}, "y", true},
		{Confirm{Phrase: "yn"}, "y enter", false}, {Confirm{Phrase: "yn"}, "y n enter", true},
	} {
		got := false
		test.confirm.Yes = func() tea.Cmd { got = true; return nil }
		press(test.confirm.Open(NewTheme()), strings.Fields(test.keys)...)
		if got != test.want {
			t.Errorf("danger %t, phrase %q, keys %q: went ahead is %t", test.confirm.Danger, test.confirm.Phrase, test.keys, got)
		}
	}
}

func TestPromptChecksHidesAndTakesPastes(t *testing.T) {
	var answer string
	d := Prompt{Secret: true, Done: func(text string) tea.Cmd { answer = text; return nil },
		Check: func(text string) error {
			if text == "" {
				return errors.New("type something")
			}
			return nil
		}}.Open(NewTheme())
	press(d, "enter")
	if d.Closed() || !strings.Contains(plain(d.view(40, 9).Lines), "type something") {
		t.Fatal("an empty answer was not refused")
	}
	d.Update(tea.PasteMsg{Content: "hunter2 \r\n"})
	if shown := plain(d.view(40, 9).Lines); strings.Contains(shown, "hunter") {
		t.Errorf("the secret is shown: %s", shown)
	}
	press(d, "q", "enter")
	if answer != "hunter2 q" {
		t.Errorf("answer is %q", answer)
	}
}

func TestPick(t *testing.T) {
	options := []Option{{Value: "pve10"}, {Value: "pve1"}, {Value: "lab", Detail: "Basement"}}
	for _, test := range []struct {
		pick Pick
		keys []string
		want string
	}{
		{Pick{}, []string{"b", "a", "s"}, "lab"},
		{Pick{}, []string{"p", "v", "e", "1"}, "pve1"},
		{Pick{Chosen: []string{"lab"}}, nil, "lab"},
		{Pick{Other: true}, []string{"z"}, "z"},
		{Pick{}, []string{"z"}, ""},
		{Pick{Many: true}, []string{" ", "down", " "}, "pve10 lab"},
		{Pick{Many: true, Other: true}, []string{"z", " ", "y", " "}, "z zy"},
	} {
		var got []string
		test.pick.Options, test.pick.Done = options, func(values []string) tea.Cmd { got = values; return nil }
		press(test.pick.Open(NewTheme()), append(test.keys, "enter")...)
		if strings.Join(got, " ") != test.want {
			t.Errorf("keys %q chose %q, want %q", test.keys, got, test.want)
		}
	}
}

func TestFrameMarksWhatDoesNotFit(t *testing.T) {
	draw := func(lines []string) string {
		screen, _ := Frame{Crumbs: []string{"Hosts"}, Body: View{Lines: lines}}.Draw(NewTheme(), 80, 24)
		return screen
	}
	if strings.Contains(draw(Fill([]string{repeat("x", 78)}, 20)), Overflow) {
		t.Error("a body that fits is marked")
	}
	if !strings.Contains(draw([]string{repeat("x", 79)}), Overflow) ||
		!strings.Contains(draw(make([]string, 21)), Overflow) {
		t.Error("a body that is too wide or too tall is not marked")
	}
}

func TestPlainTerminalsGetNoColourButStillACursor(t *testing.T) {
	theme := NewTheme()
	theme.Adapt(true, colorprofile.ASCII)
	row := theme.Row(theme.Good.Paint("up")+theme.Gauge(0.95, 12), 30, true)
	if strings.Contains(row, "[3") || strings.Contains(row, "[4") || !strings.Contains(row, SymbolCursor) {
		t.Errorf("row is %q", row)
	}
}

func TestFigures(t *testing.T) {
	theme := NewTheme()
	for _, test := range [][2]string{
		{theme.Gauge(0.5, 9), " 50% ━━──"}, {theme.Gauge(math.NaN(), 9), "  0% ────"}, {theme.Gauge(7, 9), "100% ━━━━"},
		{plain(Sparkline([]float64{0, 0, 1, 0, 0.5, 0.25}, 3, 2, Style{})), " █ \n▁██"},
	} {
		if got := ansi.Strip(test[0]); got != test[1] {
			t.Errorf("got %q, want %q", got, test[1])
		}
	}
}

func TestWrappedLinesHangUnderTheirText(t *testing.T) {
	text := NewText(NewTheme(), "web  one two three four")
	text.Indent = 5
	if got, want := strings.Join(text.View(14, 3), "|"), "web  one two|     three|     four"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
