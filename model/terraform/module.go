package terraform

import (
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/terraform/block"
	"pvefleet/model/terraform/source"
	"pvefleet/model/tree"
)

// isReferenceModule goes by the inputs too, since people keep copies of the module under any name.
func isReferenceModule(call source.ModuleCall) bool {
	has := func(name string) bool { return slices.Contains(call.Inputs, name) }
	return strings.Contains(call.Source, "proxmox-vm-cloudimage") ||
		strings.Contains(call.Source, "proxmox-vm-linux-cloudinit") ||
		has("vm_name") && (has("cloud_image_reference") || has("disk_datastore") && !call.Readable)
}

func (im *importer) module(instance block.Instance) {
	label, at := instance.Label(), instance.Body.At
	if instance.Provider.Unknown {
		im.skipVM(at, label, "its VM is left out, because its provider cannot be worked out", "add it to the fleet file")
		return
	}
	given, _ := im.literal(label, instance.Body)
	spec := im.moduleSpec(given, im.hostOf(instance.Provider), label)
	_, hasImage := get(spec, "image")
	_, hasSource := get(spec, "clone.vm_id")
	if !hasImage && !hasSource {
		im.skipVM(at, instance.Address, "the VM is left out, because its image or template is not known",
			"give what is missing in a .tfvars file")
		return
	}
	im.machines = append(im.machines, machine{
		label: label, dir: instance.Dir, spec: spec, needs: instance.DependsOn, addresses: []string{instance.Address},
		required: isSourceKey,
	})
}

// moduleSpec carries the inputs over, with what the module does when they are not given.
func (im *importer) moduleSpec(given model.Value, host, label string) model.Value {
	at := given.At
	spec := model.Value{Kind: model.KindTable, At: at}
	if name, ok := tree.Get(given, "vm_name"); ok {
		spec = put(spec, "name", name)
	}
	node, pinned := tree.Get(given, "node_name")
	spec = im.withPlacement(spec, host, node)
	if nodes, _ := tree.Get(given, "cluster_nodes"); !pinned && len(nodes.Items) > 0 {
		spec = put(put(spec, "nodes", nodes), "placement", textAt(string(model.PlaceRandom), nodes.At))
	}
	preset := "terraform-module"
	if strict, _ := tree.Get(given, "strict_provider_defaults"); strict.Text == "true" {
		preset = "terraform-strict"
	}
	spec = put(spec, "preset", textAt(preset, at))
	spec = im.moduleImage(spec, given, label)
	if _, ok := tree.Get(given, "tags_global"); !ok {
		given = tree.With(given, "tags_global", listAt(at, "server", "linux"))
	}
	if _, ok := tree.Get(given, "cloud_init_mode"); !ok {
		if _, custom := tree.Get(given, "cloud_init_custom"); custom {
			given = tree.With(given, "cloud_init_mode", textAt(string(model.ModeCustom), at))
		}
	}
	spec = im.convertInputs(spec, "", moduleInputs, given, label)
	if tags, _ := tree.Get(spec, "tags"); len(tags.Items) == 0 {
		spec = tree.Without(spec, "tags")
	}
	mode, _ := get(spec, "cloud_init.mode")
	dhcp, _ := tree.Get(given, "auto_dhcp_on_builtin_custom")
	if dhcp.Text == "false" && mode.Text != string(model.ModeNative) {
		spec = put(spec, "network.ipv4", textAt("none", dhcp.At))
	}
	_, chosen := get(spec, "agent.enabled")
	if !chosen && preset == "terraform-module" && mode.Text != "" && mode.Text != string(model.ModeBuiltin) {
		spec = put(spec, "agent.enabled", model.Value{Kind: model.KindBool, Text: "true", At: at})
	}
	disks, _ := tree.Get(spec, "extra_disks")
	storage, _ := get(spec, "disk.storage")
	for i, disk := range disks.Items {
		disks.Items[i] = completeDisk(disk, storage)
	}
	return spec
}

func (im *importer) moduleImage(spec, given model.Value, label string) model.Value {
	if _, isClone := tree.Get(given, "clone"); isClone {
		return spec
	}
	reference, _ := tree.Get(given, "cloud_image_reference")
	file, named := tree.Get(reference, "file_name")
	storage, stored := tree.Get(reference, "datastore_id")
	switch content, _ := tree.Get(reference, "content_type"); {
	case !named:
		return spec
	case stored && content.Text == "import":
		return put(spec, "image", textAt(storage.Text+":import/"+file.Text, file.At))
	}
	return put(spec, "image", im.imageNamed(file, label+".cloud_image_reference"))
}

// completeDisk does what bpg's provider does with a disk. usualStorage is for a volume that names none.
func completeDisk(disk, usualStorage model.Value) model.Value {
	volume, exists := tree.Get(disk, "volume")
	_, imported := tree.Get(disk, "image")
	_, sized := tree.Get(disk, "size")
	switch {
	case exists:
		storage, ok := tree.Get(disk, "storage")
		if !ok {
			storage = usualStorage
		}
		if !strings.HasPrefix(volume.Text, "/") {
			volume.Text = storage.Text + ":" + volume.Text
		}
		disk = tree.Without(tree.Without(tree.Without(disk, "storage"), "size"), "format")
		return tree.With(disk, "volume", volume)
	case !imported && !sized:
		return tree.With(disk, "size", textAt("8G", disk.At))
	}
	return disk
}
