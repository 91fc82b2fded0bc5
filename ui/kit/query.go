package kit

import (
	"slices"
	"strings"
	"unicode"

	"pvefleet/model/textutil"
)

// Filterable says what the words of a list's filter are compared with. A row must match every word.
//
//	web        the row's text holds it. If no row's does, the name holds its letters in order
//	tag:web    a value of that field is exactly this, or matches this glob; tag:a,b takes either
//	!web       the row does not match, by either of the forms above
type Filterable[T any] struct {
	Name   func(T) string
	Text   func(T) string // in lower case
	Fields map[string]func(T) []string
	// WholeWords match only as whole words, so that the host pve1 does not also find pve10.
	WholeWords []string
}

// Compile turns a query, which is in lower case, into a test for Table.Filter. The rows decide which words are
// matched fuzzily, and fuzzy reports whether any is. The test is nil for an empty query.
func (f Filterable[T]) Compile(query string, rows []T) (keep func(T) bool, fuzzy bool) {
	var tests []func(T) bool
	for word := range strings.FieldsSeq(query) {
		word, negated := strings.CutPrefix(word, "!")
		field, values, hasColon := strings.Cut(word, ":")
		var test func(T) bool
		switch {
		case word == "" || hasColon && f.Fields[field] != nil && values == "":
			continue // It is still being typed.
		case hasColon && f.Fields[field] != nil:
			test = f.fieldTest(field, strings.Split(values, ","))
		case slices.ContainsFunc(f.WholeWords, func(whole string) bool { return strings.EqualFold(whole, word) }):
			test = func(row T) bool { return holdsWord(f.Text(row), word) }
		default:
			test = func(row T) bool { return strings.Contains(f.Text(row), word) }
			if !negated && !slices.ContainsFunc(rows, test) {
				fuzzy = true
				test = func(row T) bool { return holdsInOrder(strings.ToLower(f.Name(row)), word) }
			}
		}
		tests = append(tests, func(row T) bool { return test(row) != negated })
	}
	if len(tests) == 0 {
		return nil, false
	}
	return func(row T) bool {
		return !slices.ContainsFunc(tests, func(test func(T) bool) bool { return !test(row) })
	}, fuzzy
}

func (f Filterable[T]) fieldTest(field string, globs []string) func(T) bool {
	valuesOf := f.Fields[field]
	return func(row T) bool {
		return slices.ContainsFunc(valuesOf(row), func(value string) bool {
			return value != "" && textutil.MatchAny(globs, strings.ToLower(value))
		})
	}
}

// holdsWord reports whether text holds word with no letter or digit on either side of it.
func holdsWord(text, word string) bool {
	isInWord := func(at int) bool {
		return at >= 0 && at < len(text) && (unicode.IsLetter(rune(text[at])) || unicode.IsDigit(rune(text[at])))
	}
	for from := 0; ; from++ {
		at := strings.Index(text[from:], word)
		if at < 0 {
			return false
		}
		from += at
		if !isInWord(from-1) && !isInWord(from+len(word)) {
			return true
		}
	}
}

func holdsInOrder(text, letters string) bool {
	for _, letter := range letters {
		var found bool
		_, text, found = strings.Cut(text, string(letter))
		if !found {
			return false
		}
	}
	return true
}
