package config

import (
	"fmt"
	"slices"

	"pvefleet/model"
	"pvefleet/model/config/tomldoc"
	"pvefleet/model/tree"
)

// SaveHost adds a host to config.toml, or changes the one of that name.
func SaveHost(path string, host model.Host) error {
	var err error
	if host.CAFile, err = resolvePath(host.CAFile, "."); err != nil {
		return err
	}
	table, err := forFile(hostTable(host), folderOf(path), "hosts", host.Name)
	if err != nil {
		return err
	}
	return configFile.edit(path, func(root model.Value) (model.Value, error) {
		hosts, _ := tree.Get(root, "hosts")
		_, chosen := tree.Get(root, "default_host")
		// The only host was the default without saying so, and stays it.
		if len(hosts.Members) == 1 && hosts.Members[0].Key != host.Name && !chosen {
			root = tree.With(root, "default_host", tree.Text(hosts.Members[0].Key))
		}
		return tree.With(root, "hosts", tree.With(hosts, host.Name, table)), nil
	})
}

// RemoveHost takes a host, and its place as the default, out of config.toml.
func RemoveHost(path, name string) error {
	return configFile.edit(path, func(root model.Value) (model.Value, error) {
		hosts, _ := tree.Get(root, "hosts")
		if _, ok := tree.Get(hosts, name); !ok {
			return root, model.Problems{{At: model.Position{File: path}, Cause: fmt.Sprintf("no host is named %q", name), Fix: "`pvefleet hosts` lists them"}}
		}
		if chosen, _ := tree.Get(root, "default_host"); chosen.Text == name {
			root = tree.Without(root, "default_host")
		}
		return tree.Filled(tree.With(root, "hosts", tree.Without(hosts, name)).Members...), nil
	})
}

// SavePreset adds a preset to config.toml, or replaces the one of that name.
func SavePreset(path, name string, layer model.Layer) error {
	table, err := forFile(layer.Table(), folderOf(path), "presets", name)
	if err != nil {
		return err
	}
	return configFile.edit(path, func(root model.Value) (model.Value, error) {
		var r reader
		r.checkName(entry{}, name, "a preset")
		presets, _ := tree.Get(root, "presets")
		return tree.With(root, "presets", tree.With(presets, name, table)), r.problems.Err()
	})
}

// SaveDefaults sets the layer's keys in the [defaults] of config.toml, and leaves the others.
func SaveDefaults(path string, layer model.Layer) error {
	table, err := forFile(layer.Table(), folderOf(path), "defaults")
	if err != nil {
		return err
	}
	return configFile.edit(path, func(root model.Value) (model.Value, error) {
		defaults, _ := tree.Get(root, "defaults")
		return tree.Filled(tree.With(root, "defaults", tree.Merged(defaults, table)).Members...), nil
	})
}

// SaveFleet writes a fleet file. Of one that exists, only what changed is rewritten.
func SaveFleet(path string, fleet *model.Fleet) error {
	table, err := forFile(fleet.Table(), folderOf(path))
	if err != nil {
		return err
	}
	return fleetFile.edit(path, func(model.Value) (model.Value, error) { return table, nil })
}

// EncodeFleet gives the text of a fleet file that lies at fleet.Path or, without one, in the current folder.
// A guest's password is hashed; one that no guest would accept is left empty.
func EncodeFleet(fleet *model.Fleet) []byte {
	table, _ := forFile(fleet.Table(), folderOf(fleet.Path))
	return tomldoc.Encode(withPlainPreset(table), hasHeader)
}

var (
	configFile = format{newMode: privateMode, folderMode: 0o700, read: func(root model.Value) (model.Value, model.Problems) {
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
	}}
	fleetFile = format{newMode: 0o644, folderMode: 0o755, read: func(root model.Value) (model.Value, model.Problems) {
		fleet, problems := readFleet(root)
		if problems != nil {
			return model.Value{}, problems
		}
		return fleet.Table(), nil
	}}
)

// hasHeader gives each table of VM settings, and each host, a header of its own.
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

// withPlainPreset spells preset = ["a"] as people do: preset = "a".
func withPlainPreset(value model.Value) model.Value {
	value.Items, value.Members = slices.Clone(value.Items), slices.Clone(value.Members)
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
