package model

import (
	"errors"
	"slices"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

// Select finds hosts by name, glob, @group or vars.KEY=VALUE, each once, in the order of the patterns and then
// of the config. A pattern that matches no host is an error.
func (c *Config) Select(patterns []string) ([]string, error) {
	var names []string
	var errs []error
	for _, pattern := range patterns {
		matched, err := c.match(strings.TrimSpace(pattern))
		if err != nil {
			errs = append(errs, newProblem(Position{}, "", err))
		}
		names = append(names, matched...)
	}
	return sliceutil.Distinct(names), errors.Join(errs...)
}

type noHostError struct{ pattern string }

func (e noHostError) Error() string { return "no host matches " + textutil.Quote(e.pattern) }

func (c *Config) match(pattern string) ([]string, error) {
	names := c.hostsWhere(selector(pattern))
	if len(names) == 0 {
		names = c.hostsWhere(func(h *Host) bool { return textutil.Match(strings.ToLower(pattern), strings.ToLower(h.Name)) })
	}
	if len(names) > 0 {
		return names, nil
	}
	var known []string
	for i := range c.Hosts {
		known = append(known, c.Hosts[i].Name)
		for _, group := range c.Hosts[i].Groups {
			known = append(known, "@"+group)
		}
	}
	cause := noHostError{pattern}
	known = sliceutil.Distinct(known)
	if len(known) == 0 || textutil.Nearest(pattern, known) != "" {
		return nil, suggest(cause, pattern, known)
	}
	return nil, withFix(cause, "the config has %s", textutil.List(known))
}

func selector(pattern string) func(*Host) bool {
	if group, ok := strings.CutPrefix(pattern, "@"); ok {
		return func(h *Host) bool {
			return slices.ContainsFunc(h.Groups,
				func(own string) bool { return textutil.Match(strings.ToLower(group), strings.ToLower(own)) })
		}
	}
	if name, wanted, ok := strings.Cut(strings.TrimPrefix(pattern, "vars."), "="); ok {
		return func(h *Host) bool {
			value, set := h.Vars[name]
			return set && textutil.Match(wanted, value)
		}
	}
	if textutil.IsGlob(pattern) {
		return func(h *Host) bool { return textutil.Match(pattern, h.Name) }
	}
	return func(h *Host) bool { return h.Name == pattern }
}

func (c *Config) hostsWhere(chosen func(*Host) bool) (names []string) {
	for i := range c.Hosts {
		if chosen(&c.Hosts[i]) {
			names = append(names, c.Hosts[i].Name)
		}
	}
	return names
}
