package terraform

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/terraform/block"
	"pvefleet/model/tree"
)

// bpg converts proxmox_virtual_environment_vm. The defaults here are those of the provider's version 0.111.
var bpg = sync.OnceValue(func() provider {
	return provider{
		required: regexp.MustCompile(`^(name|template|clone(\.vm_id)?|cpu(\.cores|\.sockets)?|memory(\.dedicated)?|` +
			`disk(\.(size|interface|datastore_id|image|path_in_datastore))?|network_device(\.bridge|\.vlan_id)?|` +
			`initialization(\.ip_config.*)?)$`),
		installer: regexp.MustCompile(`^cdrom(\.file_id)?$`),
		reshape:   (*vmResource).reshapeBPG,
		convert:   (*vmResource).convertBPG,
	}
})

// bpgUnused are the attributes that the provider computes, or that only steer it.
var bpgUnused = []string{
	"id", "ipv4_addresses", "ipv6_addresses", "mac_addresses", "network_interface_names", "migrate", "timeout_move_disk",
}

func (vm *vmResource) reshapeBPG() {
	vm.isClone = !vm.body.Get("clone").Empty()
	vm.body = vm.body.Without(bpgUnused...)
	// A state has every default. These are left to ours: we neither reboot nor delete other disks unasked.
	vm.body = withoutValues(vm.body, "reboot_after_update=true delete_unreferenced_disks_on_destroy=true")
	vm.body = withDefaults(vm.body, vm.instance.Recorded, "stop_on_destroy=false on_boot=true")
	if vm.isClone {
		// The provider does not send these to a clone, which keeps what its source has.
		vm.body = withoutValues(vm.body,
			"acpi=true bios=seabios keyboard_layout=en-us protection=false scsi_hardware=virtio-scsi-pci tablet_device=true")
	} else {
		vm.body = withDefaults(vm.body, vm.instance.Recorded, "scsi_hardware=virtio-scsi-pci keyboard_layout=en-us")
		for _, name := range []string{"agent", "cpu", "memory", "operating_system"} {
			if list := vm.body.Get(name); list.Known() && len(list.Items) == 0 {
				vm.body = vm.body.With(name, blockList(vm.body.At, block.Value{Kind: model.KindTable, At: vm.body.At}))
			}
		}
	}
	for _, defaults := range [][2]string{
		{"agent", "enabled=false"},
		{"cdrom", "file_id=cdrom"},
		{"cpu", "cores=1 type=qemu64"},
		{"disk", "datastore_id=local-lvm size=8 discard=ignore ssd=false iothread=false"},
		{"efi_disk", "datastore_id=local-lvm type=2m"},
		{"initialization", "datastore_id=local-lvm"},
		{"memory", "dedicated=512 floating=0"},
		{"network_device", "bridge=vmbr0 model=virtio"},
		{"operating_system", "type=other"},
		{"tpm_state", "datastore_id=local-lvm"},
	} {
		vm.blockDefaults(defaults[0], defaults[1])
	}
	vm.eachBlock("agent", func(agent, _ block.Value) block.Value { return withoutValues(agent, "timeout=15m") })
	vm.eachBlock("memory", func(memory, _ block.Value) block.Value {
		return withoutValues(memory, "keep_hugepages=false")
	})
	vm.eachBlock("network_device", func(nic, _ block.Value) block.Value {
		return withoutValues(nic, "enabled=true disconnected=false")
	})
	vm.eachBlock("cdrom", func(drive, _ block.Value) block.Value { return drive.Without("enabled") })
	vm.eachBlock("vga", func(vga, _ block.Value) block.Value { return withoutValues(vga.Without("enabled"), "memory=16") })
	vm.eachBlock("clone", func(clone, _ block.Value) block.Value {
		if name, ok := vm.all.templateName(clone.Get("vm_id")); ok {
			clone = clone.Without("vm_id").With("name", name)
		}
		if clone.Get("full").Text == "false" {
			clone = clone.Without("datastore_id")
		}
		return withoutValues(clone, "retries=1")
	})
	vm.eachBlock("disk", vm.reshapeBPGDisk)
}

func (vm *vmResource) reshapeBPGDisk(disk, _ block.Value) block.Value {
	for _, name := range []string{"file_id", "import_from"} {
		if volume := disk.Get(name); !volume.Empty() {
			disk = disk.With("image", vm.imageSource(volume)).With("image_volume", volume)
		}
	}
	// A state has the path of every disk. Only one that belongs to another VM, or to the node, was attached.
	name := path.Base(disk.Get("path_in_datastore").Text)
	id := vm.instance.Recorded.Get("vm_id").Text
	if id != "" && (strings.HasPrefix(name, "vm-"+id+"-") || strings.HasPrefix(name, "base-"+id+"-")) {
		disk = disk.Without("path_in_datastore")
	}
	if strings.HasPrefix(disk.Get("interface").Text, "virtio") {
		disk = withoutValues(disk, "ssd=false")
	}
	disk = disk.Without("file_id", "import_from")
	return withoutValues(disk, "aio=io_uring queues=0 cache=none backup=true replicate=true")
}

func (vm *vmResource) convertBPG() {
	vm.place(vm.take("node_name"))
	disks, nics, initialization := vm.take("disk"), vm.take("network_device"), vm.take("initialization")
	if ports := vm.body.Get("serial_device"); ports.Known() && len(ports.Items) == 0 && !vm.isClone {
		vm.spec = put(vm.spec, "serial_devices", listAt(vm.spec.At))
	}
	if vm.body.Get("bios").Text == "ovmf" && vm.body.Get("efi_disk").Empty() && !vm.isClone {
		vm.skip(vm.body.Get("bios").At, vm.label, "it has no EFI disk, and pvefleet will add one", "")
	}
	vm.spec = vm.convertBy(bpgInputs(), vm.spec, vm.body, "")
	if iso, ok := vm.all.file(vm.body.Get("cdrom.file_id"), vm.instance); ok {
		vm.parts = append(vm.parts, iso.Address) // or Terraform would delete the ISO from under the VM
	}

	var rows []model.Value
	for i, disk := range disks.Items {
		rows = append(rows, vm.bpgDisk(disk, fmt.Sprintf("disk[%d]", i)))
	}
	vm.setDisks(rows)
	vm.setBPGChecksum(disks)

	rows = nil
	for i, nic := range nics.Items {
		rows = append(rows, vm.convertBy(bpgNICFields(), model.Value{}, nic, fmt.Sprintf("network_device[%d]", i)))
	}
	if len(initialization.Items) == 0 {
		vm.setNetworks(rows)
		vm.setNoCloudInit(vm.mayInheritCloudInit())
		return
	}
	vm.convertInitialization(initialization.Items[0], rows)
}

// mayInheritCloudInit is true of a clone, unless its source is a VM of the same configuration that has no cloud-init.
func (vm *vmResource) mayInheritCloudInit() bool {
	if !vm.isClone {
		return false
	}
	template, ok := vm.all.template(vm.instance.Body.Get("clone.vm_id"), vm.instance.Provider)
	return !ok || !template.Body.Get("initialization").Empty() || !template.Body.Get("clone").Empty()
}

func (vm *vmResource) bpgDisk(disk block.Value, label string) model.Value {
	row := vm.convertBy(extraDiskFields(), model.Value{}, disk.Without("image", "image_volume"), label)
	if image := disk.Get("image"); !image.Empty() {
		written := textAt(image.Text, image.At)
		switch {
		case isVolume(image.Text) && strings.EqualFold(path.Ext(image.Text), ".iso"):
			vm.skip(image.At, vm.label, "its disk is a copy of the ISO "+image.Text+`, and becomes image = "none"`,
				"the VM keeps its disk; for a new one, give the ISO as cdrom.file")
			written.Text = catalogue.NoImage
		case isVolume(image.Text):
			written = vm.imageNamed(written, vm.label)
		}
		row = tree.With(row, "image", written)
	}
	return completeDisk(row, model.Value{})
}

// setBPGChecksum carries over the checksum of the primary disk's download.
func (vm *vmResource) setBPGChecksum(disks block.Value) {
	image, _ := tree.Get(vm.spec, "image")
	i := slices.IndexFunc(disks.Items, func(disk block.Value) bool { return disk.Get("image").Text == image.Text })
	if i < 0 || image.Text == "" || isVolume(image.Text) {
		return
	}
	if sum, ok := vm.checksumOf(disks.Items[i].Get("image_volume")); ok {
		vm.set("image_checksum", sum.Text, sum.At)
	}
}

func (vm *vmResource) convertInitialization(given block.Value, nics []model.Value) {
	for i, config := range given.Get("ip_config").Items {
		addresses := vm.convertBy(bpgAddressFields(), model.Value{}, config, fmt.Sprintf("initialization.ip_config[%d]", i))
		nics = vm.withAddresses(nics, i, addresses)
	}
	if len(nics) > 0 && !vm.isClone {
		if _, ok := tree.Get(nics[0], "ipv4"); !ok {
			nics[0] = tree.With(nics[0], "ipv4", textAt("none", given.At))
		}
	}
	vm.setNetworks(nics)
	snippets := map[string]block.Value{}
	for _, key := range documents {
		snippets[key] = given.Get(key + "_file_id")
		given = given.Without(key + "_file_id")
	}
	given = withDefaults(given.Without("ip_config", "type"), vm.instance.Recorded.Get("initialization"), "upgrade=true")
	vm.spec = vm.convertBy(bpgInitializationFields(), vm.spec, given, "initialization")
	vm.setCloudInit(snippets, !given.Get("user_account.password").Empty() || !given.Get("user_account.keys").Empty())
}

// sharedInput is an input of the module, which passes it to the resource, under the resource's name for it.
func sharedInput(resourceName, moduleName string) input {
	in := moduleInputs[slices.IndexFunc(moduleInputs, func(in input) bool { return in.name == moduleName })]
	in.name = resourceName
	return in
}

func extraDiskFields() []input { return sharedInput("disk", "additional_disks").fields }

func bpgNICFields() []input {
	return sharedInput("network_device", "additional_network_devices").fields
}

var bpgInputs = sync.OnceValue(func() []input {
	inputs := []input{
		to("name", "name"),
		to("vm_id", "vm_id").as(unlessUnset),
		to("tags", "tags").as(unlessEmpty),
		to("bios", "bios"),
		{name: "clone", key: "clone", fields: append(sameNames([]string{"name"}), sharedInput("", "clone").fields...)},
		{name: "cpu", key: "cpu", fields: append(sameNames([]string{"cores", "type"}),
			sharedInput("", "cpu_additional").fields...)},
		{name: "memory", key: "memory", fields: append(
			[]input{to("dedicated", "size").as(mebibytes), to("floating", "minimum").as(mebibytes)},
			sharedInput("", "memory_additional").fields...)},
		{name: "agent", key: "agent", fields: append(sameNames([]string{"enabled", "timeout", "trim", "type"}),
			input{name: "wait_for_ip", fields: []input{
				to("ipv4", "wait_for_ipv4"), to("ipv6", "wait_for_ipv6"), {name: "disabled", byHand: true},
			}})},
		{name: "operating_system", fields: []input{to("type", "os_type")}},
		{name: "startup", key: "startup", fields: []input{
			to("order", "order").as(unlessNegative), to("up_delay", "up_delay").as(unlessNegative),
			to("down_delay", "down_delay").as(unlessNegative),
		}},
		sharedInput("serial_device", "serial_devices"),
	}
	for name := range strings.FieldsSeq(`description pool_id numa scsi_hardware cdrom boot_order efi_disk tpm_state amd_sev
		machine acpi hotplug keyboard_layout tablet_device kvm_arguments hook_script_file_id vga audio_device watchdog rng
		smbios hostpci usb virtiofs started on_boot protection template reboot reboot_after_update stop_on_destroy
		purge_on_destroy delete_unreferenced_disks_on_destroy timeout_clone timeout_create timeout_migrate timeout_reboot
		timeout_shutdown_vm timeout_start_vm timeout_stop_vm`) {
		inputs = append(inputs, sharedInput(name, name))
	}
	return inputs
})

func bpgAddressFields() []input {
	return []input{
		{name: "ipv4", fields: []input{to("address", "ipv4"), to("gateway", "gateway4")}},
		{name: "ipv6", fields: []input{to("address", "ipv6"), to("gateway", "gateway6")}},
	}
}

func bpgInitializationFields() []input {
	keys := sshKeys
	keys.name = "keys"
	return []input{
		{name: "user_account", fields: []input{
			to("username", "cloud_init.user"), to("password", model.PasswordKey), keys,
		}},
		{name: "dns", fields: []input{
			to("domain", "cloud_init.dns_domain"), to("servers", "cloud_init.dns_servers").as(unlessEmpty),
			to("server", "cloud_init.dns_servers").as(words),
		}},
		to("datastore_id", "cloud_init.storage"), to("interface", "cloud_init.interface"),
		to("file_format", "cloud_init.format"), to("upgrade", "cloud_init.upgrade"),
	}
}
