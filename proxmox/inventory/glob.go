package inventory

import (
	"fmt"
	"slices"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

func (s selector) isGlob() bool { return textutil.IsGlob(s.name) }

// mayBeOurs reports whether a VM is ours, or has our tag and could not be read. A glob picks no others.
func mayBeOurs(g *Guest) bool { return g.Ours() || g.Err != nil && g.Tagged() }

// pickByGlob returns those of the matching VMs that a glob picks, by name.
func pickByGlob(matching []*Guest) []*Guest {
	picked := sliceutil.Filter(matching, mayBeOurs)
	slices.SortStableFunc(picked, func(a, b *Guest) int { return strings.Compare(a.Name, b.Name) })
	return picked
}

// globHint says why a glob picked nothing, or which names there are. foreign are the VMs that it matched.
func globHint(glob string, foreign []*Guest, ourNames []string) string {
	if len(foreign) > 0 {
		names := sliceutil.Map(foreign, func(g *Guest) string { return g.Name })
		return "; a glob never picks VMs that pvefleet did not make, such as " + textutil.List(names)
	}
	// The text before the first wildcard is compared with how the names begin.
	start := glob[:strings.IndexAny(glob, "*?[")]
	near := sliceutil.Filter(ourNames, func(name string) bool {
		return textutil.Nearest(start, []string{name[:min(len(name), len(start))]}) != ""
	})
	switch {
	case len(near) > 0:
		return fmt.Sprintf("; did you mean %s?", textutil.List(near))
	case len(ourNames) > 0:
		return "; ours are " + textutil.List(ourNames)
	default:
		return ""
	}
}
