package config

import (
	"io/fs"
	"slices"

	"pvefleet/model"
	"pvefleet/model/tree"
)

// format is one of the two kinds of file.
type format struct {
	newFileMode   fs.FileMode
	newFolderMode fs.FileMode
	// normalize checks a file's keys and writes them in one canonical way, so that two files can be compared.
	normalize func(root model.Value) (model.Value, model.Problems)
}

var (
	configFile = format{newFileMode: privateMode, newFolderMode: 0o700, normalize: normalizeConfig}
	fleetFile  = format{newFileMode: 0o644, newFolderMode: 0o755, normalize: normalizeFleet}
)

// normalizeConfig leaves out [images], which no edit changes.
func normalizeConfig(root model.Value) (model.Value, model.Problems) {
	config, problems := readConfig(root)
	if problems != nil {
		return model.Value{}, problems
	}
	hosts := model.Value{Kind: model.KindTable}
	for _, host := range config.Hosts {
		hosts.Members = append(hosts.Members, model.Member{Key: host.Name, Value: hostTable(host)})
	}
	return tree.Filled(
		model.Member{Key: "default_host", Value: tree.Text(config.DefaultHost)},
		model.Member{Key: "hosts", Value: hosts},
		model.Member{Key: "defaults", Value: config.Defaults.Table()},
		model.Member{Key: "presets", Value: tree.TableOf(config.Presets, model.Layer.Table)},
	), nil
}

func normalizeFleet(root model.Value) (model.Value, model.Problems) {
	fleet, problems := readFleet(root)
	if problems != nil {
		return model.Value{}, problems
	}
	return fleet.Table(), nil
}

// hasHeader reports whether a table gets a [header] of its own. Each host and each table of VM settings does.
func hasHeader(path []string) bool {
	key, inSpec := specKey(path)
	switch {
	case inSpec:
		return len(key) == 0 || slices.Equal(key, []string{"cloud_init", "write_files"})
	case path[0] == "hosts":
		return len(path) <= 2
	}
	return true
}

// withPlainPreset writes preset = ["a"] as people do: preset = "a".
func withPlainPreset(value model.Value) model.Value {
	value.Items = slices.Clone(value.Items)
	value.Members = slices.Clone(value.Members)
	for i, item := range value.Items {
		value.Items[i] = withPlainPreset(item)
	}
	for i, m := range value.Members {
		if m.Key == "preset" && len(m.Value.Items) == 1 {
			m.Value = m.Value.Items[0]
		}
		value.Members[i].Value = withPlainPreset(m.Value)
	}
	return value
}
