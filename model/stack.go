package model

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pvefleet/model/textutil"
)

const maxPresetDepth = 32

// stack is the layers of one spec on one host, presets included, strongest first.
type stack struct {
	layers   []Layer
	entry    int // which of them is the [[vm]]
	named    map[string]bool
	problems Problems
}

// OverridesLayer is the name of the strongest layer, which the command line adds.
const OverridesLayer = "--set"

// stack orders a spec's layers. Without a host, it leaves out those that belong to one.
func (s *source) stack(host *Host) *stack {
	st := &stack{}
	add := func(layer Layer, name string) {
		if layer.name == "" {
			layer.name = name
		}
		st.add(layer, s.expansion, nil)
	}
	addForHost := func(layer Layer, name string) {
		st.refuseHostChoice(layer)
		add(layer, name)
	}
	add(s.options.Overrides, OverridesLayer)
	add(s.flagVars, "--var")
	if host != nil {
		for _, on := range slices.Backward(s.on[host.Name]) {
			addForHost(asVariant(on.Layer), "on."+on.Name)
		}
	}
	add(asVariant(s.each.Layer), "each."+s.each.Name)
	st.entry = len(st.layers)
	add(s.entry.Layer, "")
	add(s.fleet.Defaults, "fleet defaults")
	if host != nil {
		addForHost(fromConfig(host.Defaults), "host "+host.Name+" defaults")
		add(fromConfig(varsLayer(host.Vars, host.At)), "host "+host.Name)
	}
	add(fromConfig(s.config.Defaults), "config defaults")
	return st
}

func asVariant(layer Layer) Layer {
	layer.kind = VariantLayer
	return layer
}

func fromConfig(layer Layer) Layer {
	layer.inConfig = true
	return layer
}

// add puts a layer under those so far, and its presets under it. A preset that is named twice counts once,
// in its stronger place. path holds the presets that led here.
func (st *stack) add(layer Layer, e *expansion, path []string) {
	st.layers = append(st.layers, layer)
	for _, item := range slices.Backward(layer.presets()) {
		if st.named == nil {
			st.named = map[string]bool{}
		}
		name := item.text
		preset, found := e.findPreset(name)
		switch {
		case item.set == nil:
		case !found:
			st.refuse(item.at, "preset", e.unknownPreset(name))
		case slices.Contains(path, name):
			st.refuse(item.at, "preset",
				fmt.Errorf("presets name each other in a circle: %s, %s", strings.Join(path, ", "), name))
		case len(path) >= maxPresetDepth:
			st.refuse(item.at, "preset", fmt.Errorf("presets are nested past the limit of %d levels", maxPresetDepth))
		case !st.named[name]:
			st.named[name] = true
			preset.name = "preset " + name
			preset.kind = PresetLayer
			st.add(preset, e, append(path, name))
		}
	}
}

func (st *stack) refuse(at Position, key string, err error) {
	st.problems = append(st.problems, newProblem(at, key, err))
}

func (st *stack) refuseHostChoice(layer Layer) {
	for _, s := range layer.settings {
		if s.key == "host" || s.key == "hosts" || s.key == "placement" {
			st.refuse(s.at, s.key,
				withFix(errors.New("settings for one host cannot choose the hosts"), "move it to the [[vm]] or to [defaults]"))
		}
	}
}

// presets are the names of the presets that a layer asks for.
func (l Layer) presets() []item {
	if i := find(l.settings, "preset"); i >= 0 {
		return l.settings[i].items
	}
	return nil
}

// findPreset prefers the fleet's own, then the config's.
func (e *expansion) findPreset(name string) (Layer, bool) {
	if preset, ok := e.fleet.Presets[name]; ok {
		return preset, true
	}
	if preset, ok := e.config.Presets[name]; ok {
		return fromConfig(preset), true
	}
	preset, ok := builtinPresets()[name]
	return preset, ok
}

func (e *expansion) unknownPreset(name string) error {
	var known []string
	for _, presets := range []map[string]Layer{e.fleet.Presets, e.config.Presets, builtinPresets()} {
		known = append(known, slices.Sorted(maps.Keys(presets))...)
	}
	cause := fmt.Errorf("no preset is named %s", textutil.Quote(name))
	if textutil.Nearest(name, known) == "" {
		return withFix(cause, "define [presets.%s] here or in config.toml", name)
	}
	return suggest(cause, name, known)
}

func varsLayer(vars map[string]string, at Position) Layer {
	if len(vars) == 0 {
		return Layer{}
	}
	field := specScope().byKey["vars"]
	layer := Layer{settings: make([]setting, 0, len(vars))}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		s := field.parseTyped("vars."+name, vars[name], at)
		if err := field.checkName(name); err != nil {
			s.items = []item{{at: at, fault: err}}
		}
		layer.settings = append(layer.settings, s)
	}
	return layer
}
