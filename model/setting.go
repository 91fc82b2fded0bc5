package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// setting is one key of a layer. An invalid value is kept with its error, so that a form loses nothing that was typed.
type setting struct {
	field *Field
	key   string // the field's, or vars.NAME
	at    Position
	items []item // a scalar has one
	rows  []row  // a list of tables
}

type row struct {
	settings []setting
	at       Position
}

// item is a scalar, or one item of a list.
type item struct {
	text     string
	at       Position
	set      setter // nil when it is empty, invalid or deferred
	deferred bool   // it has placeholders, and is checked once they are filled
	fault    error
}

// item checks one piece of text. A private key, or a secret written in clear, is refused and not kept.
func (f *Field) item(text string, at Position) item {
	if f.braces != verbatim {
		text = strings.TrimSpace(text)
		if isPrivateKey(text) {
			return item{at: at, fault: withFix(errPrivateKey, "give the public one, from the .pub file")}
		}
	}
	if f.Key == "secrets" && !strings.HasPrefix(text, "env:") && !strings.HasPrefix(text, "file:") {
		return item{at: at, fault: errSecretSource}
	}
	if f.braces <= expandKnown && strings.Contains(text, "{") {
		if names, err := placeholders(text, f.braces); err != nil || len(names) > 0 {
			return item{text: text, at: at, deferred: err == nil, fault: err}
		}
	}
	return f.parseFilled(text, at)
}

// parseFilled checks text that has no placeholders left.
func (f *Field) parseFilled(text string, at Position) item {
	if text == "" && f.Type != TypeMap {
		return item{at: at}
	}
	spelling, set, err := f.parse(text)
	switch {
	case errors.Is(err, errSecretSource):
		return item{at: at, fault: err}
	case err != nil:
		return item{text: text, at: at, fault: badScalarError{err}}
	}
	return item{text: spelling, at: at, set: set}
}

// parseTyped reads a value as it is typed in a form or a flag.
func (f *Field) parseTyped(key, text string, at Position) setting {
	s := setting{field: f, key: key, at: at}
	if f.Type != TypeList {
		s.items = []item{f.item(text, at)}
		return s
	}
	for _, text := range f.splitTyped(text) {
		s.items = append(s.items, f.item(text, at))
	}
	return s
}

func (f *Field) splitTyped(text string) []string {
	if items, ok := jsonList(text); ok {
		return items
	}
	inner, bracketed := strings.CutPrefix(strings.TrimSpace(text), "[")
	if bracketed && !f.Multiline && strings.HasSuffix(inner, "]") {
		// What a shell leaves of ["a", "b"].
		text = strings.ReplaceAll(strings.TrimSuffix(inner, "]"), "'", "")
	}
	return f.split(text)
}

func jsonList(text string) (items []string, ok bool) {
	ok = strings.HasPrefix(strings.TrimSpace(text), "[") && json.Unmarshal([]byte(text), &items) == nil
	return items, ok
}

// text spells the setting so that parseTyped reads it back unchanged.
func (s *setting) text() string {
	if s.field.Type != TypeList {
		return s.items[0].text
	}
	texts := s.itemTexts()
	separator := ", "
	if s.field.Multiline {
		separator = "\n"
	}
	if text := strings.Join(texts, separator); text != "" && slices.Equal(s.field.splitTyped(text), texts) {
		return text
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(texts) // strings always encode
	return strings.TrimSpace(text.String())
}

func (s *setting) itemTexts() []string {
	texts := make([]string, len(s.items))
	for i, item := range s.items {
		texts[i] = item.text
	}
	return texts
}

// blank reports whether it was written as "" or [].
func (s *setting) blank() bool {
	return len(s.rows) == 0 && !slices.ContainsFunc(s.items, func(i item) bool { return i.text != "" || i.fault != nil })
}

// off reports whether it asks for nothing: it is blank or false.
func (s *setting) off() bool {
	return s.blank() || s.field.Type == TypeBool && s.items[0].text == "false"
}

// problems are its faults, rows included. The key of a row's setting starts with prefix.
func (s *setting) problems(prefix string) Problems {
	var problems Problems
	key := join(prefix, s.key)
	for _, item := range s.items {
		if item.fault != nil && !problems.Overflows() {
			problems = append(problems, newProblem(item.at, key, item.fault))
		}
	}
	if err := s.checkLength(); err != nil {
		problems = append(problems, newProblem(s.at, key, err))
	}
	for i, row := range s.rows {
		for j := range row.settings {
			problems = append(problems, row.settings[j].problems(rowKey(key, i))...)
		}
	}
	return problems
}

func (s *setting) checkLength() error {
	if count := len(s.items) + len(s.rows); s.field.maxItems > 0 && count > s.field.maxItems {
		return fmt.Errorf("a VM takes %d of these at most, not %d", s.field.maxItems, count)
	}
	return nil
}

func find(settings []setting, key string) int {
	for i := range settings {
		if settings[i].key == key {
			return i
		}
	}
	return -1
}

// put gives a copy of settings with s in place of any setting of the same key.
func put(settings []setting, s setting) []setting {
	settings = slices.Clone(settings)
	if i := find(settings, s.key); i >= 0 {
		settings[i] = s
		return settings
	}
	return append(settings, s)
}

// drop gives a copy of settings without key and what lies under it.
func drop(settings []setting, key string) []setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return within(s.key, key) })
}
