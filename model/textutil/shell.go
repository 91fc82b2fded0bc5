package textutil

import "strings"

var plainShellWord = LazyRegexp(`^[\w.,:/@%+-]+$`)

// ShellWord quotes text, where that is needed, so that a POSIX shell reads it as one word.
func ShellWord(text string) string {
	if plainShellWord().MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
