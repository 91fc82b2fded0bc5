package textutil

import (
	"strings"
	"testing"
	"unicode"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本": "plain é 日本", "a\r\nb\tc": "a b c", "\x1b[2J\x1b[31mred": "red", "\x1b]0;title\x07x": "x", "\x1b]8;;u\x1b\\x": "x",
		"a\u202eb\u2066": "ab", "\u009b1mx\x00\x7f": "x", "a\x9b": "a\uFFFD", "cut\x1b": "cut",
	} {
		if got := Printable(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestNearest(t *testing.T) {
	for word, want := range map[string]string{
		"croes": "cores", "MEMORY": "memory", "memroy": "memory", "cp": "cpu", "x": "", "network": "",
	} {
		if got := Nearest(word, []string{"cpu", "cores", "memory"}); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}

func TestMatch(t *testing.T) {
	for glob, want := range map[string]bool{
		"pve*": true, "pve?": true, "pve[0-9]": true, "pve1": true, "pve": false, "[": false, "": false,
	} {
		if Match(glob, "pve1") != want {
			t.Errorf("%q: want %v", glob, want)
		}
	}
}

func FuzzPrintable(f *testing.F) {
	f.Add("\x1b[31m\x1b]0;x\x07\u202e\n\xff")
	f.Fuzz(func(t *testing.T, text string) {
		if got := Printable(text); strings.ContainsFunc(got, unicode.IsControl) || Printable(got) != got {
			t.Errorf("%q gave %q", text, got)
		}
	})
}

func TestMatchAny(t *testing.T) {
	if !MatchAny([]string{"db", "web-*"}, "web-1") || MatchAny([]string{"db"}, "web-1") || MatchAny(nil, "web-1") {
		t.Error("a name must match exactly when one of the globs does")
	}
}

func TestList(t *testing.T) {
	for letters, want := range map[string]string{
		"": "", "abcdefgh": "a, b, c, d, e, f, g, h", "abcdefghij": "a, b, c, d, e, f, g, h and 2 more",
	} {
		if got := List(strings.Split(letters, "")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDidYouMean(t *testing.T) {
	for word, want := range map[string]string{"croes": `; did you mean "cores"?`, "network": ""} {
		if got := DidYouMean(word, []string{"cores"}); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
