package serial

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestWhatDrawsPassesUnchanged(t *testing.T) {
	for _, text := range []string{
		"login: \r\n\tgrüße ✓\b\a",
		"\x1b[1;38;5;208mbold\x1b[m\x1b[38:2::1:2:3m",
		"\x1b[?1049h\x1b[H\x1b[2J\x1b[;5H\x1b[1;23r\x1b[K\x1b[?25l\x1b[4h\x1b[?1049l",
		"\x1b7\x1b[32766;32766H\x1b[6n\x1b8",
		"\x1b(0lqk\x1b(B\x1b=\x1bM",
	} {
		f := newFilter()
		var got []byte
		for i := range len(text) { // the host may cut the text anywhere
			got = append(got, f.feed([]byte(text[i:i+1]))...)
		}
		if string(got) != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestAGuestCanOnlyDraw(t *testing.T) {
	for name, text := range map[string]string{
		"set the clipboard":  "\x1b]52;c;cm0gLXJmIH4K\a",
		"read the clipboard": "\x1b]52;c;?\x1b\\",
		"set the title":      "\x1b]0;rm -rf ~\a",
		"report the title":   "\x1b[21t",
		"resize the window":  "\x1b[8;1;1t",
		"erase scrollback":   "\x1b[3J",
		"pass through tmux":  "\x1bPtmux;x\x1b\\",
		"change the keys":    "\x1b[>1u\x1b[>4;2m",
		"report the mouse":   "\x1b[?1000;1006h",
		"print":              "\x1b[5i",
		"answer back":        "\x05\x1b[c\x1bZ",
		"8-bit controls":     "\u009b\u009d\u0090",
	} {
		if got := string(newFilter().feed([]byte("a" + text + "b"))); got != "ab" {
			t.Errorf("%s: %q", name, got)
		}
	}
	if got := string(newFilter().feed([]byte("\x1b[?1000;25h"))); got != "\x1b[?25h" {
		t.Errorf("of two modes in one sequence, %q is left", got)
	}
}

var drawingSequence = regexp.MustCompile("\x1b(\\[[0-9;:]*[@A-Z`abd-hl-nr-su]|\\[\\?[0-9]+[hl]|[78DEHM=>]|[()][0B])")

func TestNoiseComesOutAsTextAndDrawing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"\x1b", "\x1b[", "\x1b]", "\x1bP", "?", ">", ";", ":", "52", "3", "99999999999999999999", "t", "m", "h",
		"\a", "\x1b\\", "\x9b", "\xc2", "é", " ", "c", "\x18"}
	for range 2000 {
		var input strings.Builder
		for range 60 {
			input.WriteString(parts[random.IntN(len(parts))])
		}
		rest := drawingSequence.ReplaceAllString(string(newFilter().feed([]byte(input.String()))), "")
		isOther := func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune(drawingControls, r) }
		if !utf8.ValidString(rest) || strings.ContainsFunc(rest, isOther) {
			t.Fatalf("%q left %q", input.String(), rest)
		}
	}
}
