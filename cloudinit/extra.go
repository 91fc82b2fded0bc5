package cloudinit

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"pvefleet/model"
	"pvefleet/model/textutil"
)

// mergeExtras merges here because the guest's own merging either replaces whole lists or keeps the
// earlier scalars.
func mergeExtras(vm *model.VM, config *yaml.Node) model.Problems {
	var problems model.Problems
	for i, document := range vm.CloudInit.Extra {
		extra, yamlErrors := readCloudConfig(document)
		if header := headerOf(document); header != "" && header != cloudConfigHeader {
			yamlErrors = []yamlError{{
				1, "only plain cloud-config can be merged, and this begins with " + header, `use cloud_init.mode = "custom"`,
			}}
		}
		if len(yamlErrors) == 0 {
			yamlErrors = merge(config, extra, "")
		}
		problems = append(problems, documentProblems(vm, "cloud_init.extra", len(vm.CloudInit.Extra)-1-i, yamlErrors)...)
	}
	return problems
}

// merge lays extra over node: mappings merge, lists append, and single values are replaced.
func merge(node, extra *yaml.Node, path string) []yamlError {
	switch {
	case node.Kind == yaml.ScalarNode:
		*node = *extra
	case isNull(extra):
	case node.Kind != extra.Kind:
		name := textutil.Printable(strings.TrimPrefix(path, "."))
		return []yamlError{{
			extra.Line, fmt.Sprintf("%s is %s, which cannot be added to %s", name, kindName(extra), kindName(node)),
			"write it as " + kindName(node),
		}}
	case node.Kind == yaml.MappingNode:
		return mergeMappings(node, extra, path)
	case path == ".users":
		return mergeUsers(node, extra)
	default:
		node.Content = append(node.Content, extra.Content...)
	}
	return nil
}

func mergeMappings(node, extra *yaml.Node, path string) []yamlError {
	existing := make(map[string]*yaml.Node, len(node.Content)/2)
	for i := 0; i < len(node.Content); i += 2 {
		existing[node.Content[i].Value] = node.Content[i+1]
	}
	var yamlErrors []yamlError
	for i := 0; i < len(extra.Content); i += 2 {
		key := extra.Content[i]
		value := extra.Content[i+1]
		if old := existing[key.Value]; old != nil {
			yamlErrors = append(yamlErrors, merge(old, value, path+"."+key.Value)...)
		} else if path != "" || !isNull(value) {
			node.Content = append(node.Content, key, value)
		}
	}
	return yamlErrors
}

// mergeUsers joins entries of one name: of two, cloud-init keeps the first one's values.
func mergeUsers(users, extra *yaml.Node) []yamlError {
	byName := map[string]*yaml.Node{}
	for _, user := range users.Content {
		if name := child(user, "name"); name != nil {
			byName[name.Value] = user
		}
	}
	var yamlErrors []yamlError
	for _, user := range extra.Content {
		if name := child(user, "name"); name != nil && byName[name.Value] != nil {
			yamlErrors = append(yamlErrors, merge(byName[name.Value], user, ".users."+name.Value)...)
		} else {
			users.Content = append(users.Content, user)
		}
	}
	return yamlErrors
}
