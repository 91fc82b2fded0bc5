package model

import (
	"fmt"
	"slices"
	"strings"

	"pvefleet/model/textutil"
)

// waits is the graph of after. Wishes point at globs and globs at wishes, so that it stays small when
// many VMs wait for many.
type waits struct {
	*expansion
	byName []*DesiredVM
	state  map[string]visit // of each glob
}

type visit int

const (
	unvisited visit = iota
	onPath
	cleared
)

// checkAfter refuses a glob that matches no VM, and VMs that wait for each other.
func (e *expansion) checkAfter() {
	waiting := func(w *DesiredVM) bool { return len(w.After) > 0 }

	if e.lacksVMs() || !slices.ContainsFunc(e.wishes, waiting) {
		return
	}
	w := waits{e, slices.SortedFunc(slices.Values(e.wishes), func(a, b *DesiredVM) int { return strings.Compare(a.Name, b.Name) }), map[string]visit{}}
	for _, wish := range e.wishes {
		w.follow(wish)
	}
}

// lacksVMs reports whether other problems may have cost VMs that a glob would match.
func (e *expansion) lacksVMs() bool {
	return slices.ContainsFunc(e.problems, func(p Problem) bool { return slices.Contains([]string{"name", "host", "hosts", "count"}, p.Key) })
}

func (w waits) follow(wish *DesiredVM) {
	for _, glob := range wish.After {
		switch w.state[glob] {
		case onPath:
			cause := fmt.Sprintf("%s would wait for ever: what %s matches waits for it in turn", wish.Name, textutil.Quote(glob))
			if textutil.Match(glob, wish.Name) {
				cause = fmt.Sprintf("%s would wait for itself: %s matches it", wish.Name, textutil.Quote(glob))
			}
			w.report(Problem{wish.afterAt, "after", cause, "narrow the glob, or remove one of the waits"})
		case unvisited:
			w.state[glob] = onPath
			matched := w.matching(glob)
			if len(matched) == 0 {
				w.refuse(wish.afterAt, "after", w.noMatch(glob))
			}
			for _, awaited := range matched {
				w.follow(awaited)
			}
			w.state[glob] = cleared
		case cleared:
		}
	}
}

// matching tries only the names that start as the glob does.
func (w waits) matching(glob string) (matched []*DesiredVM) {
	prefix := glob[:strings.IndexAny(glob+"*", "*?[")]
	first, _ := slices.BinarySearchFunc(w.byName, prefix, func(wish *DesiredVM, prefix string) int { return strings.Compare(wish.Name, prefix) })
	for _, wish := range w.byName[first:] {
		if !strings.HasPrefix(wish.Name, prefix) {
			break
		}
		if textutil.Match(glob, wish.Name) {
			matched = append(matched, wish)
		}
	}
	return matched
}

func (w waits) noMatch(glob string) error {
	cause := fmt.Errorf("no VM of the fleet matches %s", textutil.Quote(glob))
	if len(w.matching(glob+"*")) > 0 {
		return advise(cause, "did you mean %q?", glob+"*")
	}
	return advise(cause, "write a VM's name, or a glob such as \"db-*\"")
}
