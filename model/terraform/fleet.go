package terraform

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/fold"
	"pvefleet/model/hostconfig"
	"pvefleet/model/sliceutil"
	"pvefleet/model/tree"
)

// result puts together the machines, less whatever `validate` would refuse in them.
func (im *importer) result(name string) (*Result, model.Problems) {
	flag := model.Position{File: "--fleet"}
	if _, problems := model.ReadFleet(tree.With(model.Value{At: flag}, "fleet", textAt(name, flag))); problems != nil {
		return nil, problems
	}
	trial := im.trialConfig(&model.Config{})
	trial.Defaults, _ = model.NewLayer("config defaults", put(model.Value{}, model.SSHKeysKey, tree.Text(trialKey)))
	kept := im.validMachines(trial)
	im.noteMissingHosts(kept)
	result := &Result{Hosts: im.hosts}
	setAfter(kept)
	result.VMs = sliceutil.Map(kept, machine.name)
	result.Managed = managedBy(kept)
	result.Fleet = im.fold(name, kept)
	// What remains is between VMs, such as one address given to two: only their owner can choose.
	folded, problems := model.Expand(trial, result.Fleet, model.Options{})
	if im.keepApart(kept, folded) {
		result.Fleet = im.fold(name, kept)
	}
	for _, problem := range problems {
		im.skip(problem.At, problem.Key, "carried over, but `validate` will refuse it: "+problem.Cause, problem.Fix)
	}
	result.Skipped = im.sorted()
	return result, nil
}

func (im *importer) fold(name string, machines []machine) *model.Fleet {
	layers := sliceutil.Map(machines, func(m machine) model.Layer {
		layer, _ := model.NewLayer(m.label, m.spec)
		return layer
	})
	return fold.Fleet(im.trialConfig(im.config), name, layers)
}

func (m machine) name() string {
	name, _ := tree.Get(m.spec, "name")
	return name.Text
}

func (im *importer) validMachines(config *model.Config) (kept []machine) {
	taken := map[string]bool{}
	for _, m := range im.machines {
		spec, ok := im.withoutInvalidKeys(config, m)
		m.spec = spec
		switch name := strings.ToLower(m.name()); {
		case !ok:
		case taken[name]:
			im.skipVM(m.spec.At, m.label,
				fmt.Sprintf("a second VM named %q is left out, because names are unique in a fleet", m.name()),
				"import it on its own, with another --fleet")
		case len(kept) == model.MaxVMs:
			im.skipVM(m.spec.At, m.label, "left out, because it would pass the limit of 10,000 VMs in a fleet", "split it")
		default:
			taken[name] = true
			kept = append(kept, m)
		}
	}
	return kept
}

// setAfter makes each VM wait for those that its block depends on.
func setAfter(machines []machine) {
	type place struct{ dir, address string }
	inside := map[place][]string{} // the VMs of each module, block and copy
	for _, m := range machines {
		if len(m.addresses) == 0 {
			continue
		}
		address := m.addresses[0] + "."
		for end, letter := range address {
			if letter == '.' || letter == '[' {
				at := place{m.dir, address[:end]}
				inside[at] = append(inside[at], m.name())
			}
		}
	}
	for i, m := range machines {
		var names []string
		for _, needed := range m.needs {
			names = append(names, inside[place{m.dir, needed}]...)
		}
		if names != nil {
			machines[i].spec = put(m.spec, "after", listAt(m.spec.At, sliceutil.Distinct(names)...))
		}
	}
}

// managedBy lists the addresses of the machines, folder by folder.
func managedBy(machines []machine) (folders []Managed) {
	for _, m := range machines {
		if len(m.addresses) == 0 {
			continue
		}
		if len(folders) == 0 || folders[len(folders)-1].Dir != m.dir {
			folders = append(folders, Managed{Dir: m.dir})
		}
		last := &folders[len(folders)-1]
		last.Addresses = append(last.Addresses, m.addresses...)
	}
	for i := range folders {
		folders[i].Addresses = sliceutil.Distinct(folders[i].Addresses)
	}
	return folders
}

const trialKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

// trialConfig is a config with every host that is named, and a default one.
func (im *importer) trialConfig(base *model.Config) *model.Config {
	config := *base
	config.Hosts = slices.Clone(base.Hosts)
	config.DefaultHost = cmp.Or(base.DefaultHost, "default")
	names := []string{config.DefaultHost}
	for _, m := range im.machines {
		host, _ := tree.Get(m.spec, "host")
		names = sliceutil.AppendUnique(names, cmp.Or(host.Text, config.DefaultHost))
	}
	for _, name := range names {
		if _, known := config.Host(name); !known {
			config.Hosts = append(config.Hosts, model.Host{Host: hostconfig.Host{Name: name}})
		}
	}
	return &config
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
		if m.required(key) || tree.Equal(next.Table(), layer.Table()) {
			im.skipVM(problem.At, m.label, "the VM is left out: "+problem.Key+": "+problem.Cause, problem.Fix)
			return spec, false
		}
		im.skip(problem.At, m.label, what+" is left out: "+problem.Cause, problem.Fix)
		layer = next
	}
	spec = layer.Table()
	spec.At = m.spec.At
	cloudInit, _ := tree.Get(spec, "cloud_init")
	isTemplate, _ := layer.Text("template")
	mode, _ := layer.Text("cloud_init.mode")
	needsLogin := isTemplate != "true" && mode != string(model.ModeNone)
	if needsLogin && !slices.ContainsFunc(cloudInit.Members, func(m model.Member) bool {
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
