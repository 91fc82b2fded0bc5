package config

import (
	"slices"

	"pvefleet/model"
)

// LoadFleet reads a fleet file. The error is model.Problems; for a missing file it is also fs.ErrNotExist.
// Where only keys or values are at fault, the fleet comes too, so that its other problems can be found in the same run.
func LoadFleet(path string) (*model.Fleet, error) {
	return loadFile(path, readFleet)
}

func readFleet(root model.Value) (*model.Fleet, model.Problems) {
	if isConfig(root) && !isFleet(root) {
		return nil, model.Problems{{
			At:    model.Position{File: root.At.File},
			Cause: "this is a config.toml, not a fleet file",
			Fix:   `pass it with --config; a fleet file has fleet = "NAME" and [[vm]] tables`,
		}}
	}
	var r reader
	fleet, problems := model.ReadFleet(r.withoutConnections(root, nil))
	problems = append(r.problems, problems...)
	if problems.Overflows() {
		fleet = nil // It was not read to its end.
	}
	return fleet, problems.Sorted()
}

// withoutConnections reports and drops the keys of config.toml, for which "unknown key" would mislead.
func (r *reader) withoutConnections(value model.Value, path []string) model.Value {
	key, inSpec := specKey(path)
	if inSpec && len(key) > 0 {
		return value
	}
	value.Items = slices.Clone(value.Items)
	for i, item := range value.Items {
		value.Items[i] = r.withoutConnections(item, path)
	}
	members := value.Members
	value.Members = slices.Grow([]model.Member(nil), len(members))
	atTop := len(path) == 0
	for _, m := range members {
		e := entry{Value: m.Value, name: m.Key, key: m.Key}
		isConnection := slices.Contains(connectionKeys, m.Key)
		definesHosts := m.Key == "default_host" || m.Key == "hosts" && len(m.Value.Members) > 0
		switch {
		case inSpec && (m.Key == "username" || m.Key == "password"):
			r.fail(e, "a fleet file holds no connection details",
				"a host's login goes in config.toml; the guest's is cloud_init.user and cloud_init.password")
		case inSpec && isConnection, atTop && (isConnection || definesHosts):
			r.fail(e, "a fleet file holds no connection details, so that it can be shared",
				`move this to config.toml, and choose hosts here with host = "NAME"`)
		default:
			m.Value = r.withoutConnections(m.Value, append(path, m.Key))
			value.Members = append(value.Members, m)
		}
	}
	return value
}

// specKey returns the part of a path, in either file, that lies inside a table of VM settings.
func specKey(path []string) (key []string, inSpec bool) {
	length := len(path)
	switch {
	case length >= 2 && path[0] == "vm" && (path[1] == "each" || path[1] == "on"):
		return path[min(3, length):], length >= 3
	case length >= 3 && path[0] == "hosts" && path[2] == "defaults":
		return path[3:], true
	case length >= 2 && path[0] == "presets":
		return path[2:], true
	case length >= 1 && (path[0] == "vm" || path[0] == "defaults"):
		return path[1:], true
	}
	return nil, false
}
