// Package terraform converts Terraform's files into a fleet and host entries. It understands the VM resources of the
// providers bpg/proxmox and Telmate/proxmox, blocks of the module GingerGraham/terraform-bgp-proxmox-vm-cloudimage, and
// lists of hosts and machines in .tfvars files. Import returns the result, with what it could not convert.
//
// The packages source and state read the files, and hand over block.Instances. This package turns each into a spec by
// the tables in bpg.go, telmate.go and inputs.go, and package fold makes a short file of them. Terraform is never run.
package terraform

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/terraform/block"
	"pvefleet/model/terraform/source"
	"pvefleet/model/terraform/state"
)

// Result is what was imported, and everything that was not.
type Result struct {
	Fleet   *model.Fleet   // has no entries if no VM was found
	VMs     []string       // their names
	Hosts   []model.Host   // without their secrets
	Skipped model.Problems // whole VMs first, then settings of VMs, then the rest
	Managed []Managed
}

// Managed is what Terraform must let go of in one folder, or it would destroy the VMs or what they need.
type Managed struct {
	Dir       string
	Addresses []string
}

// machine is one VM on its way into the fleet.
type machine struct {
	label string // such as module.web, for all copies of a block
	dir   string // of the configuration, which relative paths start from
	spec  model.Value
	needs []string // addresses in depends_on

	addresses  []string // its own first, then those of its snippets, firewall and the like; none from a list
	required   func(key string) bool
	apartRules []*apartRule
}

type importer struct {
	notes
	config        *model.Config
	hosts         []model.Host
	providerHosts map[*block.Value]string
	machines      []machine
}

// Import reads folders, source files, .tfvars files and states. Without a fleet name, the first path gives one.
// The config's defaults decide which values can be left out. A file that cannot be read or parsed gives model.Problems.
func Import(paths []string, fleetName string, config *model.Config) (*Result, error) {
	if len(paths) == 0 {
		return nil, errors.New("name a folder, or .tf and .tfvars files, to import")
	}
	folders, problems := source.ReadPaths(paths)
	if problems != nil {
		return nil, problems
	}
	im := &importer{config: config, providerHosts: map[*block.Value]string{}}
	var unused [][]block.Member
	for _, folder := range folders {
		values, problems := im.importFolder(folder)
		if problems != nil {
			return nil, problems
		}
		unused = append(unused, values)
	}
	im.lists(folders, unused)
	result, problems := im.result(cmp.Or(fleetName, nameFrom(paths[0])))
	return result, problems.Err()
}

// importFolder converts one root module and its state. It returns the values that no block uses.
func (im *importer) importFolder(folder *source.Folder) ([]block.Member, model.Problems) {
	secrets := block.Secrets{}
	var recorded []block.Instance
	for _, path := range folder.States {
		instances, problems := state.Read(path, secrets)
		if problems != nil {
			return nil, problems
		}
		recorded = append(recorded, instances...)
	}
	configuration, problems := source.Evaluate(folder, source.Options{Keep: isReferenceModule, Secrets: secrets})
	if problems != nil {
		return nil, problems
	}
	for _, problem := range folder.Unread {
		im.skip(problem.At, "", problem.Cause, problem.Fix)
	}
	for _, provider := range configuration.Providers {
		im.addProvider(provider)
	}
	all := newResources(im.withState(configuration, recorded, folder.Dir), secrets)
	for _, instance := range all.instances {
		switch instance.Type {
		case block.ModuleType:
			im.module(instance)
		case bpgVM, telmateVM:
			im.resource(instance, all)
		}
	}
	im.noteOtherResources(all)
	for _, unread := range configuration.Unread {
		im.noteUnread(unread, recorded)
	}
	return configuration.Unused, nil
}

// withState fills in what the source left open, and adds the instances that only the state has.
func (im *importer) withState(
	configuration source.Configuration, recorded []block.Instance, dir string,
) []block.Instance {
	instances := slices.Clone(configuration.Instances)
	index := map[string]int{}
	var keptModules []string
	for i, instance := range instances {
		index[instance.Address] = i
		if instance.Type == block.ModuleType {
			keptModules = append(keptModules, instance.Address+".")
		}
	}
	for _, record := range recorded {
		i, inSource := index[record.Address]
		inKeptModule := slices.ContainsFunc(keptModules, func(module string) bool {
			return strings.HasPrefix(record.Address, module)
		})
		switch {
		case inSource:
			instances[i].Recorded = record.Body
			instances[i].Body = instances[i].Body.Filled(record.Body)
			if instances[i].Provider.Unknown && record.Provider.Name != "" {
				instances[i].Provider = record.Provider
			}
		case !inKeptModule:
			isUnread := slices.ContainsFunc(configuration.Unread, func(unread source.Unread) bool {
				return covers(unread, record)
			})
			if mayBeVM(record.Type) && len(configuration.Instances) > 0 && !isUnread {
				im.skip(record.Body.At, record.Address, "taken from the state, although the source no longer has it",
					"remove it from the fleet file if it is to go")
			}
			record.Dir = dir
			for _, provider := range configuration.Providers {
				if provider.Name == record.Provider.Name {
					record.Provider = provider
				}
			}
			instances = append(instances, record)
		}
	}
	return instances
}

// nameFrom gives a .tfvars file's own name, such as prod, or else the folder's.
func nameFrom(path string) string {
	path, _ = filepath.Abs(path)
	name, isValues := strings.CutSuffix(filepath.Base(path), ".tfvars")
	if slices.Contains([]string{".tf", ".tofu", ".tfstate", ".json"}, filepath.Ext(name)) ||
		isValues && name == "terraform" {
		name = filepath.Base(filepath.Dir(path))
	}
	words := strings.FieldsFunc(strings.ToLower(name),
		func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	name = strings.Join(words, "-")
	return cmp.Or(strings.TrimRight(name[:min(len(name), 40)], "-"), "imported")
}
