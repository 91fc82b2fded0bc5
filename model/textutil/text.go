// Package textutil prepares text for messages and screens. Pass whatever a user, a host or a guest wrote through
// Printable or Quote before showing it. The package also matches globs and suggests the word that a typo meant.
package textutil

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// escapeSequence matches CSI, the string sequences (OSC, DCS and the like) and two-character escapes.
var escapeSequence = LazyRegexp(
	`(?:\x1b\[|\x{9b})[0-?]*[ -/]*[@-~]|(?:\x1b[\]PX^_]|\x{9d})[^\x07\x1b\x{9c}\n]*(?:\x07|\x1b\\|\x{9c})|\x1b[ -/]*[0-~]`)

// Printable makes text safe to draw: one line, without escape sequences, controls or bidi overrides.
func Printable(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	text = escapeSequence().ReplaceAllString(strings.ToValidUTF8(text, "\uFFFD"), "")
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t', r == '\n', r == '\r', r == '\u2028', r == '\u2029':
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// ByteOrderMark is what some Windows editors put at the start of a file.
const ByteOrderMark = "\uFEFF"

// PlainText is text without what Windows editors add: a byte order mark and CRLF line ends. Binary data stays as it is.
func PlainText(text string) string {
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return text
	}
	return strings.ReplaceAll(strings.TrimPrefix(text, ByteOrderMark), "\r\n", "\n")
}

// Quote shows a user's text in a message, escaped and cut short.
func Quote(text string) string {
	const longest = 80
	if strings.Contains(text, "PRIVATE KEY") {
		return "a private key"
	}
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return strconv.Quote(text)
}

// List joins words with commas. After eight, it says how many more there are.
func List(words []string) string {
	const most = 8
	if len(words) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	return strings.Join(words, ", ")
}
