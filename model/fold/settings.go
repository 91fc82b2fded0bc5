package fold

import (
	"slices"
	"strings"
	"sync"

	"pvefleet/model"
	"pvefleet/model/tree"
)

// settings are a layer's values under their full keys, such as cpu.cores. A list is one value.
type settings []model.Member

func flatten(layer model.Layer) settings { return leaves("", layer.Table()) }

func leaves(prefix string, table model.Value) (flat settings) {
	for _, m := range table.Members {
		key := strings.TrimPrefix(prefix+"."+m.Key, ".")
		if m.Value.Kind == model.KindTable && prefix != "secrets" {
			flat = append(flat, leaves(key, m.Value)...)
		} else {
			flat = append(flat, model.Member{Key: key, Value: m.Value})
		}
	}
	return flat
}

func (s settings) get(key string) (model.Value, bool) { return tree.Get(model.Value{Members: s}, key) }

func (s settings) with(key string, value model.Value) settings {
	return tree.With(model.Value{Members: s}, key, value).Members
}

func (s settings) without(key string) settings {
	return tree.Without(model.Value{Members: s}, key).Members
}

// fieldOrder is each key's place in the field table, which is the order of the form and of the key reference.
var fieldOrder = sync.OnceValue(func() map[string]int {
	order := map[string]int{}
	for i, field := range model.Fields() {
		order[field.Key] = i
	}
	order["name"] = -2
	order["count"] = -1
	return order
})

func (s settings) layer(name string) model.Layer {
	place := func(m model.Member) int {
		field, _ := model.Lookup(m.Key)
		return fieldOrder()[field.Key]
	}
	table := model.Value{Kind: model.KindTable}
	sorted := slices.SortedStableFunc(slices.Values(s), func(a, b model.Member) int { return place(a) - place(b) })
	for _, m := range sorted {
		table = tree.WithPath(table, m.Key, m.Value)
	}
	layer, _ := model.NewLayer(name, table) // a layer keeps its faults, and reports them where it is used
	return layer
}

// extractShared splits specs into what can lie in a weaker layer under all of them, and what each still has to say.
func extractShared(specs []settings, except ...string) (shared settings, own []settings) {
	own = slices.Clone(specs)
	// A spec's own preset would lie above the shared values, and undo them.
	if len(specs) < 2 || !allAgree(specs, "preset") {
		return nil, own
	}
	for _, m := range specs[0] {
		value, ok := usualValue(specs, m.Key)
		if !ok || slices.Contains(except, m.Key) {
			continue
		}
		shared = append(shared, model.Member{Key: m.Key, Value: value})
		for i := range own {
			if written, _ := own[i].get(m.Key); tree.Equal(written, value) {
				own[i] = own[i].without(m.Key)
			}
		}
	}
	return shared, own
}

func allAgree(specs []settings, key string) bool {
	first, _ := specs[0].get(key)
	return !slices.ContainsFunc(specs, func(spec settings) bool {
		value, _ := spec.get(key)
		return !tree.Equal(value, first)
	})
}

// usualValue returns the value that most specs give a key, provided that each of the others can override it.
func usualValue(specs []settings, key string) (model.Value, bool) {
	values, ok := column(specs, key)
	if !ok {
		return model.Value{}, false
	}
	if allAgree(specs, key) {
		return values[0], key != "image_checksum" || allAgree(specs, "image")
	}
	if field, _ := model.Lookup(key); field.Appends || key == "image_checksum" {
		return model.Value{}, false
	}
	// This is the Boyer-Moore majority vote: one pass finds the only possible winner, and a second counts it.
	var usual model.Value
	lead := 0
	for _, value := range values {
		if lead == 0 {
			usual = value
		}
		if tree.Equal(value, usual) {
			lead++
		} else {
			lead--
		}
	}
	others := slices.DeleteFunc(values, func(value model.Value) bool { return tree.Equal(value, usual) })
	return usual, 2*len(others) < len(specs)
}

// column returns each spec's value of a key. It is false unless all of them write the key.
func column(specs []settings, key string) ([]model.Value, bool) {
	values := make([]model.Value, len(specs))
	for i, spec := range specs {
		value, ok := spec.get(key)
		if !ok {
			return nil, false
		}
		values[i] = value
	}
	return values, true
}
