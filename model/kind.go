package model

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"pvefleet/model/textutil"
	"pvefleet/model/units"
)

// kind is a type of value. Its parse function returns the value and its usual spelling.
type kind[T any] struct {
	typ       FieldType
	choices   []string
	braces    braceRule
	low, high float64
	parse     func(text string) (T, string, error)
}

func (k kind[T]) withBraces(braces braceRule) kind[T] {
	k.braces = braces
	return k
}

// checkedText is the kind of text that check may respell or refuse.
func checkedText(check func(text string) (string, error)) kind[string] {
	return kind[string]{parse: func(text string) (string, string, error) {
		text, err := check(text)
		return text, text, err
	}}
}

// parsedBy is the kind of value that parse reads and whose String method gives its usual spelling.
func parsedBy[T fmt.Stringer](parse func(text string) (T, error)) kind[T] {
	return kind[T]{parse: func(text string) (T, string, error) {
		value, err := parse(text)
		return value, value.String(), err
	}}
}

// optional declares a key that sets a pointer, so that a written zero differs from unset.
func optional[T any](key, label, help string, k kind[T], at func(*target) **T) Field {
	return scalarFunc(key, label, help, k, func(t *target, value T) error {
		*at(t) = &value
		return nil
	})
}

// verbatimText is text that reaches the guest byte for byte.
var verbatimText = checkedText(func(text string) (string, error) { return text, nil }).withBraces(verbatim)

// singleLine is free text without line breaks.
var singleLine = checkedText(func(text string) (string, error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("this must be one line, without control characters")
	}
	return text, nil
})

// pattern returns a test of whether a whole text matches the regular expression.
func pattern(expression string) func(string) bool {
	compiled := textutil.LazyRegexp(`^(?:` + expression + `)$`)
	return func(text string) bool { return compiled().MatchString(text) }
}

// matching is text that fits an expression; what describes it, as in "a storage id such as local-lvm".
func matching(expression, what string) kind[string] {
	fits := pattern(expression)
	return checkedText(func(text string) (string, error) {
		if !fits(text) {
			return "", fmt.Errorf("%s is not %s", textutil.Quote(text), what)
		}
		return text, nil
	})
}

// caseInsensitive takes any letter case.
func caseInsensitive(k kind[string]) kind[string] {
	parse := k.parse
	k.parse = func(text string) (string, string, error) { return parse(strings.ToLower(text)) }
	return k
}

// withKeywords takes some words in any letter case, beside what k takes.
func withKeywords(k kind[string], words ...string) kind[string] {
	known := oneOf(words...)
	return checkedText(func(text string) (string, error) {
		word, _, err := known.parse(text)
		if err != nil {
			word, _, err = k.parse(text)
		}
		return word, err
	})
}

// oneOf takes any letter case, and - for _ or the reverse.
func oneOf[T ~string](choices ...T) kind[T] {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return kind[T]{choices: names, parse: func(text string) (T, string, error) {
		for _, name := range names {
			if strings.EqualFold(strings.ReplaceAll(name, "_", "-"), strings.ReplaceAll(text, "_", "-")) {
				return T(name), name, nil
			}
		}
		cause := fmt.Errorf("%s is not one of %s", textutil.Quote(text), strings.Join(names, ", "))
		return "", "", suggest(cause, text, names)
	}}
}

// suggest adds the nearest known word to an error, if one is near.
func suggest(cause error, word string, known []string) error {
	if near := textutil.Nearest(word, known); near != "" {
		return withFix(cause, "did you mean %q?", near)
	}
	return cause
}

var boolean = kind[bool]{typ: TypeBool, braces: literal, parse: func(text string) (bool, string, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, "true", nil
	case "false", "no", "off", "0":
		return false, "false", nil
	}
	return false, "", fmt.Errorf("%s is not true or false", textutil.Quote(text))
}}

func number(low, high float64) kind[float64] {
	spell := func(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
	return kind[float64]{typ: TypeNumber, low: low, high: high, parse: func(text string) (float64, string, error) {
		value, err := strconv.ParseFloat(text, 64)
		switch {
		case err != nil || math.IsNaN(value):
			return 0, "", fmt.Errorf("%s is not a number", textutil.Quote(text))
		case value < low || value > high:
			return 0, "", fmt.Errorf("%s is out of range: it goes from %s to %s", text, spell(low), spell(high))
		}
		return value, spell(value), nil
	}}
}

func integer(low, high int) kind[int] {
	real := number(float64(low), float64(high))
	return kind[int]{typ: TypeInteger, low: real.low, high: real.high, parse: func(text string) (int, string, error) {
		value, _, err := real.parse(text)
		if err == nil && value != math.Trunc(value) {
			err = fmt.Errorf("%s is not a whole number", text)
		}
		return int(value), strconv.Itoa(int(value)), err
	}}
}

// anyCount is a number that Proxmox does not bound.
var anyCount = integer(0, math.MaxInt32)

// size is rounded up to whole MiB, the finest unit that Proxmox takes everywhere.
func size(bare, least units.Size) kind[units.Size] {
	k := parsedBy(func(text string) (units.Size, error) {
		value, err := units.ParseSize(text, bare)
		if err == nil && value < least {
			err = fmt.Errorf("%s is too small: the least is %s", value, least)
		}
		return (value + units.MiB - 1) / units.MiB * units.MiB, err
	})
	k.typ = TypeSize
	return k
}

// memorySize refuses a bare number so small that GiB may have been meant.
func memorySize(least units.Size) kind[units.Size] {
	k := size(units.MiB, least)
	parse := k.parse
	k.parse = func(text string) (units.Size, string, error) {
		if bare, err := strconv.ParseFloat(text, 64); err == nil && bare > 0 && bare < 128 {
			cause := fmt.Errorf("%s is ambiguous: a bare number counts in MiB", text)
			return 0, "", withFix(cause, `write "%sG" if you mean GiB`, text)
		}
		return parse(text)
	}
	return k
}

// unitAbbreviations has the plurals first, or "5mins" would become 5 milliseconds.
var unitAbbreviations = strings.NewReplacer("mins", "m", "min", "m", "secs", "s", "sec", "s")

var duration = kind[time.Duration]{typ: TypeDuration, parse: func(text string) (time.Duration, string, error) {
	clean := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if _, err := strconv.ParseFloat(clean, 64); err == nil {
		clean += "s"
	}
	value, err := time.ParseDuration(unitAbbreviations.Replace(clean))
	if err != nil || value <= 0 {
		return 0, "", fmt.Errorf(`%s is not a length of time such as "90s", "30m" or a number of seconds`,
			textutil.Quote(text))
	}
	spelling := value.String()
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(spelling, zero) {
			spelling = spelling[:len(spelling)-2]
		}
	}
	return value, spelling, nil
}}

func isWordSeparator(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }

func splitWords(text string) []string { return strings.FieldsFunc(text, isWordSeparator) }

func splitLines(text string) []string {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
}
