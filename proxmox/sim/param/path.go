package param

import "strings"

// MatchPath fits a path to a template such as /nodes/{node}/qemu, both split at their slashes,
// and returns the parameters that the path carries.
func MatchPath(template, path []string) (map[string]string, bool) {
	last := len(template) - 1
	// A volume's name holds slashes of its own.
	if template[last] == "{volume}" && len(path) > len(template) {
		path = append(path[:last:last], strings.Join(path[last:], "/"))
	}
	if len(path) != len(template) {
		return nil, false
	}
	for i, part := range template {
		if part != path[i] && !strings.HasPrefix(part, "{") {
			return nil, false
		}
	}
	values := map[string]string{}
	for i, part := range template {
		if strings.HasPrefix(part, "{") {
			values[strings.Trim(part, "{}")] = path[i]
		}
	}
	return values, true
}
