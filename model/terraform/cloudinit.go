package terraform

import (
	"strings"

	"pvefleet/model"
	"pvefleet/model/terraform/block"
	"pvefleet/model/tree"
)

// documents are the snippets that a VM can have, by our key for each.
var documents = []string{"user_data", "vendor_data", "network_data", "meta_data"}

// setCloudInit chooses the mode, once the keys of Proxmox's own cloud-init are in the spec. snippets has the volume of
// each document that the VM takes from one. hasLogin says whether the block gives keys or a password, known or not.
func (vm *vmResource) setCloudInit(snippets map[string]block.Value, hasLogin bool) {
	found := map[string]model.Value{}
	for _, key := range documents {
		if volume := snippets[key]; !volume.Empty() {
			if content, ok := vm.snippet(key, volume); ok {
				found[key] = content
			}
		}
	}
	_, hasUserData := found["user_data"]
	mode := model.ModeNative
	switch {
	case hasUserData:
		mode = model.ModeCustom
		// Proxmox puts these into the user data that the snippet replaces.
		vm.spec = withoutKeys(vm.spec, "cloud_init", "user", "password", "ssh_keys", "upgrade")
	case len(found) > 0:
		mode = vm.withoutUserData(found)
	}
	vm.set("cloud_init.mode", string(mode), vm.spec.At)
	for _, key := range documents {
		if content, ok := found[key]; ok {
			vm.spec = vm.convertInput(vm.spec, "cloud_init", document(key), content)
		}
	}
	if mode != model.ModeNative {
		vm.spec = withoutKeys(vm.spec, "cloud_init", "interface") // that of a CD-ROM, and ours is a disk
	}
	// The login may be in user data that was left out. The VM then takes the keys in config.toml.
	if !hasLogin && snippets["user_data"].Empty() {
		vm.spec = put(vm.spec, model.SSHKeysKey, listAt(vm.spec.At))
	}
}

// setNoCloudInit is for a block with no cloud-init settings. A clone may still get the drive from its source, and mode
// none would take that away.
func (vm *vmResource) setNoCloudInit(mayInherit bool) {
	if !mayInherit {
		vm.set("cloud_init.mode", string(model.ModeNone), vm.spec.At)
		return
	}
	vm.setCloudInit(nil, false)
	vm.skip(vm.spec.At, vm.label, "it has no cloud-init settings, and is taken to have its template's cloud-init drive",
		`if the template has none, write cloud_init.mode = "none"`)
}

// withoutUserData is for a VM that adds other snippets to the user data that Proxmox makes. Mode builtin is the nearest
// to that. It takes out of found what that mode cannot deliver.
func (vm *vmResource) withoutUserData(found map[string]model.Value) model.CloudInitMode {
	_, builtin := found["network_data"]
	for _, key := range []string{"vendor_data", "meta_data"} {
		value, ok := found[key]
		delete(found, key)
		_, content, _ := fileAndContent(value.Text)
		switch {
		case !ok:
		case key == "vendor_data" && strings.HasPrefix(strings.TrimSpace(content), "#cloud-config"):
			vm.set("cloud_init.extra", content, value.At)
			builtin = true
		default:
			vm.skip(value.At, vm.label, "its "+key+" is left out, because it can only go with user data of your own",
				"set cloud_init.user_data and cloud_init."+key)
		}
	}
	if !builtin {
		return model.ModeNative
	}
	vm.set("cloud_init.install_agent", "false", vm.spec.At)
	return model.ModeBuiltin
}

// snippet returns the content of a volume that a resource of the same configuration uploads.
func (vm *vmResource) snippet(key string, volume block.Value) (model.Value, bool) {
	file, ok := vm.all.file(volume, vm.instance)
	if !ok {
		if name, ok := vm.literal(vm.label+"."+key, volume); ok {
			vm.skip(volume.At, vm.label, "its "+key+" is left out, because "+name.Text+" is only on the host",
				"the VM keeps it, but a new one would lack it: copy it here and set cloud_init."+key+"_file")
		}
		return model.Value{}, false
	}
	vm.parts = append(vm.parts, file.Address)
	path := file.Body.Get("source_file.path")
	if path.Empty() {
		return vm.literal(file.Label()+".source_raw.data", file.Body.Get("source_raw.data"))
	}
	name, ok := vm.literal(file.Label()+".source_file.path", path)
	if !ok {
		return name, false
	}
	content, err := readIn(vm.instance.Dir, name.Text)
	if err != nil {
		vm.skip(path.At, vm.label, "its "+key+" is left out, because "+name.Text+" cannot be read",
			"set cloud_init."+key+"_file")
	}
	if vm.all.secrets.In(string(content)) {
		content = nil // the file can be named, but not copied
	}
	return textAt(fileMark+name.Text+fileMark+string(content), path.At), err == nil
}

func withoutKeys(spec model.Value, table string, keys ...string) model.Value {
	inner, ok := tree.Get(spec, table)
	if !ok {
		return spec
	}
	for _, key := range keys {
		inner = tree.Without(inner, key)
	}
	return tree.With(spec, table, inner)
}
