package terraform

import (
	"slices"
	"strings"

	"pvefleet/model/terraform/block"
)

const (
	bpgVM     = "proxmox_virtual_environment_vm"
	telmateVM = "proxmox_vm_qemu"
)

// mayBeVM includes bpg's experimental resources, which are not converted.
func mayBeVM(resourceType string) bool {
	return slices.Contains([]string{"vm", "vm_qemu", "vm2", "cloned_vm"}, shortType(resourceType))
}

// shortType is the same for both of the names that bpg has for many resources.
func shortType(resourceType string) string {
	return strings.Replace(strings.Replace(resourceType, "proxmox_", "", 1), "virtual_environment_", "", 1)
}

// resources are the instances of one root module, for following the references between them.
type resources struct {
	instances   []block.Instance
	byAddress   map[string]block.Instance
	byReference map[reference][]block.Instance
	secrets     block.Secrets
	used        map[string]bool       // the addresses that became part of a VM
	apartRules  map[string]*apartRule // by address
}

// reference is how a resource names a VM or a volume: by an id at one provider, or by the address of the resource that
// will compute that id.
type reference struct {
	resourceType string // of the resource that has the reference, as shortType gives it
	provider, id string
	address      string
}

// referenceAttributes has, by shortType, the attribute that holds the id of a VM or a volume.
var referenceAttributes = map[string]string{
	"firewall_options": "vm_id", "firewall_rules": "vm_id", "pool_membership": "vm_id",
	"haresource": "resource_id", "harule": "resources", "download_file": "id", "file": "id", "vm": "vm_id",
}

func newResources(instances []block.Instance, secrets block.Secrets) *resources {
	all := &resources{
		instances: instances, byAddress: map[string]block.Instance{}, byReference: map[reference][]block.Instance{},
		secrets: secrets, used: map[string]bool{}, apartRules: map[string]*apartRule{},
	}
	for _, instance := range instances {
		all.byAddress[instance.Address] = instance
		for _, key := range referencesOf(instance) {
			all.byReference[key] = append(all.byReference[key], instance)
		}
	}
	return all
}

func referencesOf(instance block.Instance) (found []reference) {
	kind := shortType(instance.Type)
	attribute, hasOne := referenceAttributes[kind]
	if !hasOne {
		return nil
	}
	instance.Body.Get(attribute).Map("", func(_ string, leaf block.Value) block.Value {
		if leaf.Text != "" {
			found = append(found, reference{resourceType: kind, provider: instance.Provider.Name, id: leaf.Text})
		}
		for _, address := range leaf.Needs {
			found = append(found, reference{resourceType: kind, address: address})
		}
		return leaf
	})
	return found
}

// withID lists the resources of a type that name a VM or a volume by its id.
func (all *resources) withID(resourceType, id string, provider block.Provider) []block.Instance {
	return all.byReference[reference{resourceType: resourceType, provider: provider.Name, id: id}]
}

// referringTo lists the resources of a type that wait for the id of the resource at an address.
func (all *resources) referringTo(resourceType, address string) []block.Instance {
	return all.byReference[reference{resourceType: resourceType, address: address}]
}

// file finds the resource that downloads or uploads a volume. Nodes can have different files of one name.
func (all *resources) file(volume block.Value, vm block.Instance) (found block.Instance, ok bool) {
	if len(volume.Needs) == 1 {
		needed := all.byAddress[volume.Needs[0]]
		if kind := shortType(needed.Type); kind == "download_file" || kind == "file" {
			return needed, true
		}
	}
	for _, kind := range []string{"download_file", "file"} {
		for _, file := range all.withID(kind, volume.Text, vm.Provider) {
			if file.Body.Get("node_name").Text == vm.Body.Get("node_name").Text {
				return file, true
			}
			if !ok {
				found, ok = file, true
			}
		}
	}
	return found, ok
}

// template finds the VM of the same configuration that a clone's vm_id refers to.
func (all *resources) template(id block.Value, provider block.Provider) (block.Instance, bool) {
	if len(id.Needs) == 1 {
		needed := all.byAddress[id.Needs[0]]
		return needed, needed.Type == bpgVM
	}
	if found := all.withID("vm", id.Text, provider); len(found) == 1 {
		return found[0], true
	}
	return block.Instance{}, false
}

// templateName finds the name of a clone's source whose id only Proxmox knows: a VM of the same configuration, or one
// that a data source looks up by name.
func (all *resources) templateName(id block.Value) (block.Value, bool) {
	if len(id.Needs) != 1 || len(id.Unknown) != 1 {
		return id, false
	}
	source := all.byAddress[id.Needs[0]]
	switch shortType(source.Type) {
	case "vm":
		name := source.Body.Get("name")
		return name, name.Usable() && name.Text != ""
	case "data.vms":
		for _, filter := range source.Body.Get("filter").Items {
			names := filter.Get("values").Items
			if filter.Get("name").Text == "name" && filter.Get("regex").Text != "true" && len(names) == 1 {
				return names[0], names[0].Usable()
			}
		}
	}
	return id, false
}

func (im *importer) noteOtherResources(all *resources) {
	for _, instance := range all.instances {
		switch kind := instance.Type; {
		case all.used[instance.Address], strings.HasPrefix(kind, "data."):
		case kind == block.ModuleType, kind == bpgVM, kind == telmateVM:
		case mayBeVM(kind):
			im.skipVM(instance.Body.At, instance.Label(), "left out, because this experimental resource is not read", "")
		case shortType(kind) == "container", shortType(kind) == "lxc", shortType(kind) == "lxc_guest":
			im.mention(instance.Body.At, instance.Label(), "left out, because pvefleet manages no containers", "")
		default:
			im.mention(instance.Body.At, instance.Label(), notAVM+", nor part of one that was imported", "")
		}
	}
}
