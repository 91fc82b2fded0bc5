package model

import (
	"fmt"
	"slices"
	"strings"

	"pvefleet/model/textutil"
)

// afterGraph finds cycles in the key after. VMs point at globs and globs point at VMs, so that the graph stays small
// when many VMs wait for many others.
type afterGraph struct {
	*expansion
	byName []*DesiredVM
	state  map[string]visitState // of each glob
}

type visitState int

const (
	unvisited visitState = iota
	onPath
	done
)

// checkAfter refuses a glob that matches no VM, and VMs that wait for each other.
func (e *expansion) checkAfter() {
	hasAfter := func(vm *DesiredVM) bool { return len(vm.After) > 0 }
	if e.mayLackVMs() || !slices.ContainsFunc(e.desiredVMs, hasAfter) {
		return
	}
	g := afterGraph{expansion: e, byName: slices.Clone(e.desiredVMs), state: map[string]visitState{}}
	slices.SortFunc(g.byName, func(a, b *DesiredVM) int { return strings.Compare(a.Name, b.Name) })
	for _, desired := range e.desiredVMs {
		g.follow(desired)
	}
}

// mayLackVMs reports whether other problems may have kept VMs out of the fleet that a glob would have matched.
func (e *expansion) mayLackVMs() bool {
	return slices.ContainsFunc(e.problems,
		func(p Problem) bool { return slices.Contains([]string{"name", "host", "hosts", "count"}, p.Key) })
}

func (g afterGraph) follow(desired *DesiredVM) {
	for _, glob := range desired.After {
		switch g.state[glob] {
		case onPath:
			cause := fmt.Sprintf("%s would wait for ever: what %s matches waits for it in turn", desired.Name,
				textutil.Quote(glob))
			if textutil.Match(glob, desired.Name) {
				cause = fmt.Sprintf("%s would wait for itself: %s matches it", desired.Name, textutil.Quote(glob))
			}
			g.report(Problem{
				At: desired.afterAt, Key: "after", Cause: cause, Fix: "narrow the glob, or remove one of the waits",
			})
		case unvisited:
			g.state[glob] = onPath
			matched := g.matches(glob)
			if len(matched) == 0 {
				g.refuse(desired.afterAt, "after", g.noMatch(glob))
			}
			for _, awaited := range matched {
				g.follow(awaited)
			}
			g.state[glob] = done
		case done:
		}
	}
}

// matches returns the VMs that a glob matches. For speed, it tries only the names with the glob's literal prefix.
func (g afterGraph) matches(glob string) (matched []*DesiredVM) {
	prefix := glob[:strings.IndexAny(glob+"*", "*?[")]
	first, _ := slices.BinarySearchFunc(g.byName, prefix,
		func(desired *DesiredVM, prefix string) int { return strings.Compare(desired.Name, prefix) })
	for _, desired := range g.byName[first:] {
		if !strings.HasPrefix(desired.Name, prefix) {
			break
		}
		if textutil.Match(glob, desired.Name) {
			matched = append(matched, desired)
		}
	}
	return matched
}

func (g afterGraph) noMatch(glob string) error {
	cause := fmt.Errorf("no VM of the fleet matches %s", textutil.Quote(glob))
	if len(g.matches(glob+"*")) > 0 {
		return withFix(cause, "did you mean %q?", glob+"*")
	}
	return withFix(cause, "write a VM's name, or a glob such as \"db-*\"")
}
