package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pvefleet/model/textutil"
)

// variables says which variables a fleet knows, in any layer that its VMs may get.
type variables struct {
	declared map[string]bool // given a value by something other than --var
	used     map[string]bool // named by a placeholder
}

func (e *expansion) findVariables() variables {
	layers := []Layer{e.options.Overrides, e.fleet.Defaults, e.config.Defaults}
	layers = slices.AppendSeq(layers, maps.Values(e.fleet.Presets))
	for _, entry := range e.fleet.Entries {
		layers = append(layers, entry.Layer)
		for _, variant := range slices.Concat(entry.Each, entry.On) {
			layers = append(layers, variant.Layer)
		}
	}
	found := variables{declared: map[string]bool{}, used: map[string]bool{}}
	for _, host := range e.hosts {
		if !host.Defaults.Empty() {
			layers = append(layers, host.Defaults)
		}
		for name := range host.Vars {
			found.declared[name] = true
		}
	}

	// The list grows as layers name presets. The presets of config.toml count only when one does.
	seenPresets := map[string]bool{}
	for i := 0; i < len(layers); i++ {
		found.add(layers[i].settings)
		for _, named := range layers[i].presets() {
			if seenPresets[named.text] {
				continue
			}
			seenPresets[named.text] = true
			if preset, ok := e.findPreset(named.text); ok {
				layers = append(layers, preset)
			}
		}
	}
	return found
}

func (v variables) add(settings []setting) {
	for i := range settings {
		s := &settings[i]
		if s.field.Key == "vars" {
			v.declared[s.name()] = true
		}
		for _, item := range s.items {
			if !item.deferred {
				continue
			}
			for _, name := range variablesIn(item.text) {
				v.used[name] = true
			}
		}
		for _, row := range s.rows {
			v.add(row.settings)
		}
	}
}

// checkFlagVariables refuses a --var that the fleet does not know. It is most likely a typo, and the variable that
// was meant would silently keep its old value.
func (e *expansion) checkFlagVariables() {
	known := maps.Clone(e.variables.declared)
	maps.Copy(known, e.variables.used)
	for _, name := range slices.Sorted(maps.Keys(e.options.Vars)) {
		if known[name] || !isVariableName(name) { // an invalid name has a problem of its own
			continue
		}
		fix := fmt.Sprintf("if it is meant for the guest alone, declare it in the file or write --set vars.%s=VALUE", name)
		if near := textutil.Nearest(name, slices.Sorted(maps.Keys(known))); near != "" {
			fix = fmt.Sprintf("did you mean %q?", near)
		}
		e.report(Problem{
			At: Position{File: "--var"}, Key: "vars." + name,
			Cause: "the fleet neither declares this variable nor uses it in a placeholder", Fix: fix,
		})
	}
}

// checkNotEmptied refuses a value that its variables left empty, or left as a bare *. The key would otherwise fall
// back to its default, or match everything, only because a shell variable was not set.
func (v placeholderValues) checkNotEmptied(written, filled string) error {
	isEmpty := func(text string) bool { return strings.TrimFunc(text, isWordSeparator) == "" }
	if !isEmpty(strings.ReplaceAll(filled, "*", "")) {
		return nil
	}
	for _, name := range variablesIn(written) {
		if isEmpty(v.vars[name]) {
			cause := fmt.Errorf("{vars.%s} is empty, and this key needs a value", name)
			return withFix(cause, "give the variable one, as in --var %s=VALUE", name)
		}
	}
	return nil
}

// variablesIn lists the variables that the placeholders of a text name.
func variablesIn(text string) []string {
	var names []string
	_, _ = rewrite(text, expandKnown, func(found placeholder) (string, error) { // free text cannot fail
		if found.variable != "" {
			names = append(names, found.variable)
		}
		return "", nil
	})
	return names
}
