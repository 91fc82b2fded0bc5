package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// checkNameIsFixed refuses a name that would change with the engine's choice of host or node.
func (b *batch) checkNameIsFixed(desired *DesiredVM, r *resolver) {
	pattern := desired.Identity.Pattern
	var open []string
	if uses(pattern, "host") && len(b.hosts) > 1 {
		open = append(open, "{host}")
	}
	if uses(pattern, "node") && desired.Identity.Node == "" {
		open = append(open, "{node}")
	}
	if len(open) == 0 {
		return
	}
	fixed := pattern
	for _, placeholder := range open {
		remover := strings.NewReplacer("-"+placeholder, "", placeholder+"-", "", "."+placeholder, "", placeholder, "")
		fixed = remover.Replace(fixed)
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
	cause := fmt.Sprintf("the name uses %s, which placement %s chooses only later",
		strings.Join(open, " and "), b.placement)
	r.fail("name", cause, fix)
	desired.Name = ""
}

// withPlaceholders adds those that a name lacks to its first label.
func withPlaceholders(pattern string, names ...string) string {
	end, inBraces := len(pattern), false
	for i, r := range pattern {
		if r == '{' || r == '}' {
			inBraces = r == '{'
		}
		if r == '.' && !inBraces {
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

// distinguishingPlaceholders returns the fewest placeholders that would give these VMs different names.
func distinguishingPlaceholders(desiredVMs []*DesiredVM) []string {
	needed := []string{"each", "host", "node", "n"}
	for _, spare := range []string{"host", "node", "n", "each"} {
		fewer := slices.DeleteFunc(slices.Clone(needed), func(name string) bool { return name == spare })
		if namesDiffer(desiredVMs, fewer) {
			needed = fewer
		}
	}
	return needed
}

func namesDiffer(desiredVMs []*DesiredVM, placeholders []string) bool {
	seen := make(map[string]bool, len(desiredVMs))
	for _, desired := range desiredVMs {
		name := strings.ToLower(desired.Name)
		for _, placeholder := range placeholders {
			name += "/" + desired.valueOf(placeholder)
		}
		if seen[name] && desired.Name != "" {
			return false
		}
		seen[name] = true
	}
	return true
}

// valueOf is what a placeholder would give in the desired VM's name; empty where it may not stand there.
func (d *DesiredVM) valueOf(placeholder string) string {
	switch {
	case placeholder == "each":
		return d.Identity.Each
	case placeholder == "node":
		return d.Node
	case placeholder == "n":
		return strconv.Itoa(d.Identity.N)
	case len(d.Hosts) == 1:
		return d.Hosts[0]
	}
	return ""
}

func (e *expansion) checkNames() {
	byName := make(map[string]*DesiredVM, len(e.desiredVMs))
	byEntry := map[int][]*DesiredVM{}
	for _, desired := range e.desiredVMs {
		byEntry[desired.Entry] = append(byEntry[desired.Entry], desired)
	}
	for _, desired := range e.desiredVMs {
		name := strings.ToLower(desired.Name)
		other := byName[name]
		problem := Problem{At: desired.nameAt, Key: "name"}
		switch {
		case other == nil || name == "":
			byName[name] = desired
			continue
		case e.reported[problem]:
			continue
		case other.Entry == desired.Entry:
			problem.Cause = fmt.Sprintf("several VMs would be named %q", desired.Name)
			problem.Fix = fmt.Sprintf("write name = %q",
				withPlaceholders(desired.Identity.Pattern, distinguishingPlaceholders(byEntry[desired.Entry])...))
		default:
			problem.Cause = fmt.Sprintf("%q is also the name of a VM of the [[vm]] at %s", desired.Name, other.source.entry.At)
			problem.Fix = "rename one"
		}
		e.report(problem)
	}
}
