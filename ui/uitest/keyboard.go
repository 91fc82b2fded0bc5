package uitest

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// sequences are what a terminal sends. Esc is sent in its unambiguous form, so that a key after it is
// not read as alt+key.
var sequences = map[string]string{
	"enter":     "\r",
	"tab":       "\t",
	"shift+tab": "\x1b[Z",
	"esc":       "\x1b[27u",
	"space":     " ",
	"backspace": "\x7f",
	"delete":    "\x1b[3~",
	"up":        "\x1b[A",
	"down":      "\x1b[B",
	"right":     "\x1b[C",
	"left":      "\x1b[D",
	"home":      "\x1b[H",
	"end":       "\x1b[F",
	"pgup":      "\x1b[5~",
	"pgdown":    "\x1b[6~",
	"f1":        "\x1bOP",
	"f2":        "\x1bOQ",
	"f3":        "\x1b[13~",
	"f4":        "\x1bOS",
}

// Press sends keys, spelled as in a kit.Binding.
func (term *Terminal) Press(keys ...string) {
	term.t.Helper()
	for _, key := range keys {
		letter, control := strings.CutPrefix(key, "ctrl+")
		sequence, named := sequences[key]
		switch {
		case named:
			term.Type(sequence)
		case control && len(letter) == 1:
			term.Type(string(rune(letter[0] & 0x1f)))
		case len([]rune(key)) == 1:
			term.Type(key)
		default:
			term.t.Fatalf("unknown key %q", key)
		}
	}
}

// Type sends text as keystrokes.
func (term *Terminal) Type(text string) {
	term.t.Helper()
	if _, err := term.keys.WriteString(text); err != nil {
		term.t.Fatal(err)
	}
}

// Paste sends text as one bracketed paste.
func (term *Terminal) Paste(text string) {
	term.t.Helper()
	term.Type(ansi.BracketedPasteStart + text + ansi.BracketedPasteEnd)
}

// Resize changes the window's size.
func (term *Terminal) Resize(width, height int) {
	term.t.Helper()
	term.mu.Lock()
	term.emulator.Resize(width, height)
	term.window.Width, term.window.Height = width, height
	term.mu.Unlock()
	term.Type(fmt.Sprintf("\x1b[8;%d;%dt", height, width))
}

// HangUp ends the program's input, as a lost connection does.
func (term *Terminal) HangUp() { _ = term.keys.Close() }
