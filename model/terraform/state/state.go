// Package state reads the resources of Proxmox providers from terraform.tfstate, or from the output of
// `terraform show -json`. It drops the text of every secret as it reads, so that no caller can leak one.
package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/terraform/block"
)

// file has the fields of both formats.
type file struct {
	Version   int             `json:"version"`
	Resources []stateResource `json:"resources"`

	FormatVersion string       `json:"format_version"`
	Values        *shownValues `json:"values"`
	PriorState    *struct {
		Values *shownValues `json:"values"`
	} `json:"prior_state"` // of a plan

	EncryptedData string `json:"encrypted_data"`
}

type stateResource struct {
	Module, Mode, Type, Name, Provider string
	Instances                          []struct {
		Key        any    `json:"index_key"`
		Deposed    string `json:"deposed"`
		Provider   string `json:"provider"` // with provider for_each
		Attributes any    `json:"attributes"`
		Sensitive  [][]struct {
			Value any `json:"value"` // an attribute's name, or an index as {"value": 0}
		} `json:"sensitive_attributes"`
	}
}

type shownValues struct {
	Root shownModule `json:"root_module"`
}

type shownModule struct {
	Resources []struct {
		Address, Mode, Type string
		Deposed             string `json:"deposed_key"`
		Values              any    `json:"values"`
		Sensitive           any    `json:"sensitive_values"` // the shape of Values, with true for a secret
	}
	Children []shownModule `json:"child_modules"`
}

// record is one instance in either format. Its attributes are the provider's, and so of no fixed type.
type record struct {
	address, mode, resourceType, provider string
	attributes                            any
	sensitive                             [][]string // paths
}

// Read returns the instances of a state file, each with the same Body and Recorded. It adds the secrets of all
// providers' resources to secrets. No problem repeats any of the file.
func Read(path string, secrets block.Secrets) ([]block.Instance, model.Problems) {
	at := model.Position{File: path, Dir: filepath.Dir(path)}
	records, problems := readRecords(at)
	reader := reader{at: at, secrets: secrets}
	bodies := make([]block.Value, len(records))
	for i, r := range records {
		bodies[i], _ = reader.value(r, nil, r.attributes)
	}
	var instances []block.Instance
	for i, r := range records {
		if !strings.HasPrefix(r.resourceType, "proxmox_") {
			continue
		}
		body := bodies[i].Map("", func(_ string, leaf block.Value) block.Value {
			if secrets.In(leaf.Text) {
				return block.Value{At: at, Secrecy: block.Withheld}
			}
			return leaf
		})
		instance := block.Instance{
			Type: r.resourceType, Address: r.address, Dir: at.Dir, Body: body, Recorded: body, Provider: providerOf(r),
		}
		if r.mode == "data" {
			instance.Type = "data." + r.resourceType
		}
		instances = append(instances, instance)
	}
	return instances, problems
}

func readRecords(at model.Position) ([]record, model.Problems) {
	data, err := config.ReadFile(at.File)
	if problems, ok := errors.AsType[model.Problems](err); ok {
		return nil, problems
	}
	if len(bytes.TrimSpace(data)) == 0 { // Terraform leaves an empty file behind when the state moves to a backend
		return nil, nil
	}
	var f file
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&f)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at.Line = 1 + bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n"))
	}
	cause := "this is neither a state of version 4 nor the output of `terraform show -json`"
	switch {
	case err != nil:
	case f.EncryptedData != "":
		cause = "this state is encrypted"
	case f.Version == 4:
		return f.stateRecords(), nil
	case f.Values != nil:
		return f.Values.Root.records(), nil
	case f.PriorState != nil && f.PriorState.Values != nil:
		return f.PriorState.Values.Root.records(), nil
	case f.FormatVersion != "":
		return nil, nil
	}
	return nil, model.Problems{{At: at, Cause: cause, Fix: "import what `terraform show -json > state.json` writes"}}
}

func (f file) stateRecords() (records []record) {
	for _, resource := range f.Resources {
		address := resource.Type + "." + resource.Name
		if resource.Mode == "data" {
			address = "data." + address
		}
		address = strings.TrimPrefix(resource.Module+"."+address, ".")
		for _, instance := range resource.Instances {
			r := record{
				address: address, mode: resource.Mode, resourceType: resource.Type,
				provider: cmp.Or(instance.Provider, resource.Provider), attributes: instance.Attributes,
			}
			switch key := instance.Key.(type) {
			case string:
				r.address += "[" + strconv.Quote(key) + "]"
			case json.Number:
				r.address += "[" + key.String() + "]"
			}
			for _, steps := range instance.Sensitive {
				var path []string
				for _, step := range steps {
					if index, ok := step.Value.(map[string]any); ok {
						step.Value = index["value"]
					}
					path = append(path, fmt.Sprint(step.Value))
				}
				r.sensitive = append(r.sensitive, path)
			}
			if instance.Deposed == "" {
				records = append(records, r)
			}
		}
	}
	return records
}

func (m shownModule) records() (records []record) {
	for _, resource := range m.Resources {
		if resource.Deposed == "" {
			records = append(records, record{
				address: resource.Address, mode: resource.Mode, resourceType: resource.Type,
				attributes: resource.Values, sensitive: pathsToTrue(nil, resource.Sensitive),
			})
		}
	}
	for _, child := range m.Children {
		records = append(records, child.records()...)
	}
	return records
}

func pathsToTrue(path []string, value any) (paths [][]string) {
	switch value := value.(type) {
	case bool:
		if value {
			return [][]string{slices.Clone(path)}
		}
	case []any:
		for i, item := range value {
			paths = append(paths, pathsToTrue(append(path, strconv.Itoa(i)), item)...)
		}
	case map[string]any:
		for key, member := range value {
			paths = append(paths, pathsToTrue(append(path, key), member)...)
		}
	}
	return paths
}

// providerAlias matches the end of provider["registry.terraform.io/bpg/proxmox"].alias["key"].
var providerAlias = regexp.MustCompile(`provider\["[^"]*"\]\.([\w-]+)(?:\["(.*)"\])?$`)

func providerOf(r record) block.Provider {
	match := providerAlias.FindStringSubmatch(r.provider)
	if match == nil {
		return block.Provider{}
	}
	return block.Provider{Name: cmp.Or(match[2], match[1])}
}

type reader struct {
	at      model.Position
	secrets block.Secrets
}

// value is false for a null.
func (r reader) value(of record, path []string, attribute any) (block.Value, bool) {
	out := block.Value{At: r.at}
	switch attribute := attribute.(type) {
	case nil:
		// A node of an HA rule counts even without a priority.
		isNode := strings.HasSuffix(of.resourceType, "_harule") && len(path) == 2 && path[0] == "nodes"
		out.Text = "0"
		return out, isNode
	case []any:
		out.Kind = model.KindList
		for i, item := range attribute {
			if value, ok := r.value(of, append(path, strconv.Itoa(i)), item); ok {
				out.Items = append(out.Items, value)
			}
		}
		return out, true
	case map[string]any:
		out.Kind = model.KindTable
		for _, key := range slices.Sorted(maps.Keys(attribute)) {
			if value, ok := r.value(of, append(path, key), attribute[key]); ok {
				out.Members = append(out.Members, block.Member{Key: key, Value: value})
			}
		}
		return out, true
	case bool:
		out.Kind = model.KindBool
	case json.Number:
		out.Kind = model.KindNumber
	}
	out.Text = fmt.Sprint(attribute)
	if out.Text == "" || !of.isSecret(path) {
		return out, true
	}
	if out.Kind == model.KindText {
		r.secrets.Add(out.Text)
	}
	return block.Value{At: r.at, Secrecy: block.Withheld}, true
}

// isSecret goes by names too, since older states mark nothing as sensitive. A snippet always counts, because people
// write tokens into them.
func (r record) isSecret(path []string) bool {
	isMarked := slices.ContainsFunc(r.sensitive, func(marked []string) bool {
		return len(marked) <= len(path) && slices.Equal(marked, path[:len(marked)])
	})
	isSnippet := len(path) == 3 && path[0] == "source_raw" && path[2] == "data"
	return isMarked || isSnippet || r.resourceType == "random_password" && slices.Equal(path, []string{"result"}) ||
		slices.ContainsFunc(path, block.NamesSecret)
}
