package terraform

import (
	"slices"

	"pvefleet/model"
	"pvefleet/model/tree"
)

// extractDefaults moves what all VMs have in common out of them, for the fleet's [defaults].
func extractDefaults(specs []model.Value) model.Value {
	shared := model.Value{Kind: model.KindTable, At: specs[0].At}
	preset, _ := tree.Get(specs[0], "preset")
	// A VM's own preset would lie above the fleet's defaults, and undo them.
	if len(specs) < 2 || !allHave(specs, "preset", func(own model.Value, _ bool) bool { return tree.Equal(own, preset) }) {
		return shared
	}
	return extractCommon(specs, []string{"name", "vm_id", "after"})
}

func extractCommon(tables []model.Value, except []string) model.Value {
	shared := model.Value{Kind: model.KindTable, At: tables[0].At}
	for _, m := range tables[0].Members {
		switch {
		case slices.Contains(except, m.Key):
		case allHave(tables, m.Key, func(own model.Value, ok bool) bool { return ok && tree.Equal(own, m.Value) }):
			shared = tree.With(shared, m.Key, m.Value)
			for i := range tables {
				tables[i] = tree.Without(tables[i], m.Key)
			}
		case allHave(tables, m.Key, func(own model.Value, _ bool) bool { return len(own.Members) > 0 }):
			inner := make([]model.Value, len(tables))
			for i := range tables {
				inner[i], _ = tree.Get(tables[i], m.Key)
			}
			if common := extractCommon(inner, nil); len(common.Members) > 0 {
				shared = tree.With(shared, m.Key, common)
			}
			for i := range tables {
				if tables[i] = tree.With(tables[i], m.Key, inner[i]); len(inner[i].Members) == 0 {
					tables[i] = tree.Without(tables[i], m.Key)
				}
			}
		}
	}
	return shared
}

func allHave(tables []model.Value, key string, fits func(own model.Value, ok bool) bool) bool {
	return !slices.ContainsFunc(tables, func(table model.Value) bool { return !fits(tree.Get(table, key)) })
}
