package textutil

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Match reports whether a name fits a glob with *, ? and [a-z]. A malformed glob fits only itself.
func Match(glob, name string) bool {
	matched, _ := path.Match(glob, name)
	return matched || glob == name
}

// MatchAny reports whether a name fits at least one of the globs.
func MatchAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return Match(glob, name) })
}

// IsGlob reports whether text has a wildcard.
func IsGlob(text string) bool { return strings.ContainsAny(text, "*?[") }

// Nearest is the known word that was most likely meant, or "" when none is close.
func Nearest(word string, known []string) string {
	word = strings.ToLower(word)
	best, fewest := "", min((len(word)+1)/3, 3)+1 // two edits turn most short words into others
	for _, candidate := range known {
		if max(len(word)-len(candidate), len(candidate)-len(word)) >= fewest {
			continue
		}
		if edits := EditDistance(word, strings.ToLower(candidate)); edits < fewest {
			best, fewest = candidate, edits
		}
	}
	return best
}

// EditDistance counts insertions, deletions, changes and swaps of neighbours.
func EditDistance(a, b string) int {
	older := make([]int, len(b)+1)
	previous := make([]int, len(b)+1)
	row := make([]int, len(b)+1)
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

// DidYouMean is a suggestion to append to a message, such as `; did you mean "cores"?`.
// It is empty when no known word is close.
func DidYouMean(word string, known []string) string {
	if nearest := Nearest(word, known); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// LazyRegexp compiles an expression on its first use, which keeps the program's start quick.
func LazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
