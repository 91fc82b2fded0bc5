package terraform

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/model/tree"
)

// fleet puts together the machines, less whatever `validate` would refuse in them.
func (im *importer) fleet(name string) (*model.Fleet, model.Problems) {
	config := im.validationConfig()
	var specs []model.Value
	var kept []machine
	names := map[string][]string{} // by label
	taken := map[string]bool{}
	for _, m := range im.machines {
		spec, ok := im.withoutInvalidKeys(config, m)
		vmName, _ := tree.Get(spec, "name")
		switch {
		case !ok:
		case taken[vmName.Text]:
			im.skip(m.spec.At, m.label,
				fmt.Sprintf("a second VM named %q is left out, because names are unique in a fleet", vmName.Text),
				"import it on its own, with another --fleet")
		default:
			taken[vmName.Text] = true
			names[m.label] = append(names[m.label], vmName.Text)
			specs, kept = append(specs, spec), append(kept, m)
		}
	}
	for i, m := range kept {
		for _, label := range m.needs {
			if len(names[label]) > 0 {
				specs[i] = put(specs[i], "after", listAt(m.spec.At, names[label]...))
			}
		}
	}
	root := tree.With(model.Value{At: model.Position{File: "--fleet"}}, "fleet",
		textAt(name, model.Position{File: "--fleet"}))
	if len(specs) == 0 {
		return &model.Fleet{Name: name}, nil
	}
	if shared := extractDefaults(specs); len(shared.Members) > 0 {
		root = tree.With(root, "defaults", shared)
	}
	fleet, problems := model.ReadFleet(tree.With(root, "vm", model.Value{Kind: model.KindList, Items: specs}))
	if problems != nil {
		return nil, problems
	}
	fleet.Path = ""
	// What remains is between VMs, such as one address given to two: only their owner can choose.
	_, problems = model.Expand(config, fleet, model.Options{})
	for _, problem := range problems {
		im.skip(problem.At, problem.Key, "carried over, but `validate` will refuse it: "+problem.Cause, problem.Fix)
	}
	return fleet, nil
}

const trialKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

// validationConfig stands in for the user's: it has every host that is named, a default one, and an SSH key.
func (im *importer) validationConfig() *model.Config {
	config := &model.Config{DefaultHost: "default", Hosts: []model.Host{{Host: hostconfig.Host{Name: "default"}}}}
	for _, m := range im.machines {
		if host, ok := tree.Get(m.spec, "host"); ok {
			if _, known := config.Host(host.Text); !known {
				config.Hosts = append(config.Hosts, model.Host{Host: hostconfig.Host{Name: host.Text}})
			}
		}
	}
	config.Defaults, _ = model.NewLayer("config defaults", put(model.Value{}, "cloud_init.ssh_keys", tree.Text(trialKey)))
	return config
}

// withoutInvalidKeys takes out each setting that is refused, and names it. It is false if no valid VM is left.
func (im *importer) withoutInvalidKeys(config *model.Config, m machine) (model.Value, bool) {
	// Terraform reads paths from the configuration's folder, wherever a value was written.
	spec := tree.MapScalars(m.spec, nil, func(_ []string, scalar model.Value) model.Value {
		scalar.At.Dir = m.dir
		return scalar
	})
	layer, _ := model.NewLayer(m.label, spec)
	refusals := func(layer model.Layer) model.Problems {
		_, problems := model.Expand(config, &model.Fleet{Name: "trial", Entries: []model.Entry{{Layer: layer, At: spec.At}}},
			model.Options{})
		return problems
	}
	for problems := refusals(layer); len(problems) > 0; problems = refusals(layer) {
		problem := problems[0]
		key := offendingKey(layer, problem.Key)
		what, next := key, layer.Without(key)
		for shorter := range withoutEachItem(layer, key) {
			if !slices.Contains(refusals(shorter), problem) {
				what, next = "an item of "+key, shorter
				break
			}
		}
		if problem.At.File == "" {
			problem.At = spec.At
		}
		if key == "name" || tree.Equal(next.Table(), layer.Table()) {
			im.skip(problem.At, m.label, "the VM is left out: "+problem.Key+": "+problem.Cause, problem.Fix)
			return spec, false
		}
		im.skip(problem.At, m.label, what+" is left out: "+problem.Cause, problem.Fix)
		layer = next
	}
	spec = layer.Table()
	spec.At = m.spec.At
	cloudInit, _ := tree.Get(spec, "cloud_init")
	if !slices.ContainsFunc(cloudInit.Members, func(m model.Member) bool {
		return slices.Contains([]string{"ssh_keys", "password", "user_data", "user_data_file"}, m.Key)
	}) {
		im.skip(spec.At, m.label, "no SSH key or password was carried over, and a VM needs a way in",
			"set cloud_init.ssh_keys in the fleet file, or under [defaults] in config.toml")
	}
	return spec, true
}

// offendingKey is what to take out for a problem at key. For a key that is missing, that is what calls for it.
func offendingKey(layer model.Layer, key string) string {
	_, written := layer.Text(key)
	switch row := strings.LastIndex(key, "]"); {
	case written:
	case strings.HasPrefix(key, "cloud_init.user_data"):
		return "cloud_init.mode"
	case row >= 0:
		return key[:row+1]
	}
	return key
}

// withoutEachItem gives the layer less one item of a list, for each in turn, so that one bad SSH key does not cost the
// others.
func withoutEachItem(layer model.Layer, key string) iter.Seq[model.Layer] {
	return func(yield func(model.Layer) bool) {
		table := layer.Table()
		list, _ := get(table, key)
		if len(list.Items) < 2 {
			return
		}
		rest := layer.Without(key).Table()
		for i := range list.Items {
			shorter := list
			shorter.Items = slices.Delete(slices.Clone(list.Items), i, i+1)
			if layer, _ := model.NewLayer(key, put(rest, key, shorter)); !yield(layer) {
				return
			}
		}
	}
}
