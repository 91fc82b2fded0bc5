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
	instances []block.Instance
	byAddress map[string]block.Instance
	byType    map[string][]block.Instance // by shortType
	secrets   block.Secrets
	used      map[string]bool // the addresses that became part of a VM
}

func newResources(instances []block.Instance, secrets block.Secrets) *resources {
	all := &resources{
		instances: instances, byAddress: map[string]block.Instance{}, byType: map[string][]block.Instance{},
		secrets: secrets, used: map[string]bool{},
	}
	for _, instance := range instances {
		all.byAddress[instance.Address] = instance
		all.byType[shortType(instance.Type)] = append(all.byType[shortType(instance.Type)], instance)
	}
	return all
}

// file finds the resource that downloads or uploads a volume. Nodes can have different files of one name.
func (all *resources) file(volume block.Value, vm block.Instance) (found block.Instance, ok bool) {
	for _, file := range slices.Concat(all.byType["download_file"], all.byType["file"]) {
		isSame := volume.Text != "" && file.Body.Get("id").Text == volume.Text && file.Provider.Name == vm.Provider.Name
		if !isSame && !slices.Equal(volume.Needs, []string{file.Address}) {
			continue
		}
		if !ok || file.Body.Get("node_name").Text == vm.Body.Get("node_name").Text {
			found, ok = file, true
		}
	}
	return found, ok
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
