package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// checkNameIsFixed refuses a name that would change with the engine's choice of host or node.
func (b *batch) checkNameIsFixed(wish *DesiredVM, r *resolver) {
	pattern := wish.Identity.Pattern
	var open []string
	if uses(pattern, "host") && len(b.hosts) > 1 {
		open = append(open, "{host}")
	}
	if uses(pattern, "node") && wish.Identity.Node == "" {
		open = append(open, "{node}")
	}
	if len(open) == 0 {
		return
	}
	fixed := pattern
	for _, placeholder := range open {
		fixed = strings.NewReplacer("-"+placeholder, "", placeholder+"-", "", "."+placeholder, "", placeholder, "").Replace(fixed)
	}
	if fixed == "" {
		fixed = "vm"
	}
	if b.count > 1 {
		fixed = withPlaceholders(fixed, "n")
	}
	fix := fmt.Sprintf("write name = %q", fixed)
	if b.placement == PlaceEach {
		fix = fmt.Sprintf(`write name = %q, or placement = "each-node"`, strings.ReplaceAll(pattern, "{node}", "{host}"))
	}
	r.fail("name", fmt.Sprintf("the name uses %s, which placement %s chooses only later", strings.Join(open, " and "), b.placement), fix)
	wish.Name = ""
}

// withPlaceholders adds those that a name lacks to its first label.
func withPlaceholders(pattern string, names ...string) string {
	end, inBraces := len(pattern), false
	for i, r := range pattern {
		if inBraces = r == '{' || inBraces && r != '}'; r == '.' && !inBraces {
			end = i
			break
		}
	}
	label := pattern[:end]
	for _, name := range names {
		if !uses(pattern, name) {
			label += "-{" + name + "}"
		}
	}
	return label + pattern[end:]
}

// distinguishers are the fewest placeholders that tell these wishes apart.
func distinguishers(wishes []*DesiredVM) []string {
	needed := []string{"each", "host", "node", "n"}
	for _, spare := range []string{"host", "node", "n", "each"} {
		fewer := slices.DeleteFunc(slices.Clone(needed), func(name string) bool { return name == spare })
		if tellApart(wishes, fewer) {
			needed = fewer
		}
	}
	return needed
}

func tellApart(wishes []*DesiredVM, placeholders []string) bool {
	seen := make(map[string]bool, len(wishes))
	for _, wish := range wishes {
		name := strings.ToLower(wish.Name)
		for _, placeholder := range placeholders {
			name += "/" + wish.valueOf(placeholder)
		}
		if seen[name] && wish.Name != "" {
			return false
		}
		seen[name] = true
	}
	return true
}

// valueOf is what a placeholder would give in the wish's name; empty where it may not stand there.
func (w *DesiredVM) valueOf(placeholder string) string {
	switch {
	case placeholder == "each":
		return w.Identity.Each
	case placeholder == "node":
		return w.Node
	case placeholder == "n":
		return strconv.Itoa(w.Identity.N)
	case len(w.Hosts) == 1:
		return w.Hosts[0]
	}
	return ""
}

func (e *expansion) checkNames() {
	byName := make(map[string]*DesiredVM, len(e.wishes))
	byEntry := map[int][]*DesiredVM{}
	for _, wish := range e.wishes {
		byEntry[wish.Entry] = append(byEntry[wish.Entry], wish)
	}
	for _, wish := range e.wishes {
		name := strings.ToLower(wish.Name)
		other := byName[name]
		problem := Problem{At: wish.nameAt, Key: "name"}
		switch {
		case other == nil || name == "":
			byName[name] = wish
			continue
		case e.reported[problem]:
			continue
		case other.Entry == wish.Entry:
			problem.Cause = fmt.Sprintf("several VMs would be named %q", wish.Name)
			problem.Fix = fmt.Sprintf("write name = %q", withPlaceholders(wish.Identity.Pattern, distinguishers(byEntry[wish.Entry])...))
		default:
			problem.Cause = fmt.Sprintf("%q is also the name of a VM of the [[vm]] at %s", wish.Name, other.source.entry.At)
			problem.Fix = "rename one"
		}
		e.report(problem)
	}
}
