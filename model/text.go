package model

import (
	"path"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// escapeSequence matches CSI, the string sequences (OSC, DCS and the like) and two-character escapes.
var escapeSequence = lazily(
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

const byteOrderMark = "\uFEFF"

// PlainText is text without what Windows editors add: a byte order mark and CRLF line ends. Binary data stays as it is.
func PlainText(text string) string {
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return text
	}
	return strings.ReplaceAll(strings.TrimPrefix(text, byteOrderMark), "\r\n", "\n")
}

// quote shows a user's text in a message, escaped and cut short.
func quote(text string) string {
	const longest = 80
	if strings.Contains(text, "PRIVATE KEY") {
		return "a private key"
	}
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return strconv.Quote(text)
}

// Match reports whether a name fits a glob with *, ? and [a-z]. A malformed glob fits only itself.
func Match(glob, name string) bool {
	matched, _ := path.Match(glob, name)
	return matched || glob == name
}

func isGlob(text string) bool { return strings.ContainsAny(text, "*?[") }

// Nearest is the known word that was most likely meant, or "" when none is close.
func Nearest(word string, known []string) string {
	word = strings.ToLower(word)
	best, fewest := "", min((len(word)+1)/3, 3)+1 // two edits turn most short words into others
	for _, candidate := range known {
		if max(len(word)-len(candidate), len(candidate)-len(word)) >= fewest {
			continue
		}
		if edits := editDistance(word, strings.ToLower(candidate)); edits < fewest {
			best, fewest = candidate, edits
		}
	}
	return best
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := previous[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
