package terraform

import (
	"pvefleet/model"
	"pvefleet/model/tree"
)

// input says where an input of the module, an attribute of a resource or one of their fields goes.
// The tables of docs/terraform.md are made from these.
type input struct {
	name    string
	key     string // under the parent's key; with none and no fields, it is not carried over
	note    string
	convert func(model.Value) (model.Value, bool) // false leaves the key unset
	fields  []input
	list    bool           // of objects with those fields
	implies []model.Member // under key, unless a field says otherwise
	fileKey string         // takes the path, where the value is file("...")
	byHand  bool           // other code reads it, or nothing needs to
}

func to(name, key string) input { return input{name: name, key: key} }

func (in input) as(convert func(model.Value) (model.Value, bool)) input {
	in.convert = convert
	return in
}

func (in input) withNote(note string) input {
	in.note = note
	return in
}

// sameNames lists fields that keep their names, after those that do not.
func sameNames(names []string, others ...input) []input {
	for _, name := range names {
		others = append(others, to(name, name))
	}
	return others
}

// limits lists fields that keep their names, and in which 0 is no limit.
func limits(names ...string) (fields []input) {
	for _, name := range names {
		fields = append(fields, to(name, name).as(unlessZero))
	}
	return fields
}

func implied(key string, value model.Value) []model.Member {
	return []model.Member{{Key: key, Value: value}}
}

const noSnippets = "cloud-init data goes on a disk of the VM, not into snippets"

var (
	speed = input{name: "speed", key: "speed",
		fields: limits("read", "read_burstable", "write", "write_burstable",
			"iops_read", "iops_read_burstable", "iops_write", "iops_write_burstable")}
	nicFields = sameNames([]string{"disconnected", "enabled", "firewall"}, to("mac_address", "mac"),
		to("vlan_id", "vlan").as(unlessZero),
		to("trunks", "trunks").as(splitAt(";")), to("mtu", "mtu").as(unlessZero), to("queues", "queues").as(unlessZero),
		to("rate_limit", "rate_limit").as(unlessZero))
	guestFileFields = sameNames([]string{"path", "owner", "permissions"},
		input{name: "content", key: "content", fileKey: "source"})
	sshKeys = input{
		name: "ssh_keys", key: model.SSHKeysKey, fileKey: model.SSHKeysKey, convert: unlessEmpty,
	}
)

func document(name string) input { return input{name: name, key: name, fileKey: name + "_file"} }

// moduleInputs are in the order in which their keys are written.
var moduleInputs = []input{
	to("vm_name", "name").withNote("A DNS name, so no underscores"),
	to("hostname", "hostname"),
	to("vm_id", "vm_id").withNote(`Also "200+" or "200-299"`),
	{name: "node_name", key: "nodes", byHand: true, note: "The provider becomes `host`; `nodes` narrows a cluster"},
	{
		name: "cluster_nodes", key: "nodes", byHand: true,
		note: "With `placement = \"random\"`, among the nodes that are online",
	},
	{
		name: "strict_provider_defaults", key: "preset", byHand: true,
		note: "`terraform-strict` if true, else `terraform-module`",
	},
	to("description", "description"),
	to("tags_global", "tags").
		withNote("`server` and `linux` unless set. Tags add up through the layers, so one key serves all five"),
	to("tags_environment", "tags").as(unlessEmpty),
	to("tags_role", "tags").as(unlessEmpty),
	to("tags_instance", "tags").as(unlessEmpty),
	to("tags", "tags").as(unlessEmpty),
	to("pool_id", "pool"),

	{
		name: "cloud_image_reference", key: "image", byHand: true,
		note: "Becomes `STORAGE:import/FILE`. A catalogue name or a URL works too, and is fetched for you",
	},
	{name: "cloud_image_lookup_enabled", note: "pvefleet looks for an image only when it has a VM to make"},
	{
		name: "clone", key: "clone",
		fields: sameNames([]string{"vm_id", "full", "retries"}, to("datastore_id", "storage"), to("node_name", "node")),
		note:   "Takes the place of `image`",
	},

	to("cpu_cores", "cpu.cores"),
	to("cpu_type", "cpu.type"),
	{name: "cpu_additional", key: "cpu", fields: sameNames([]string{"numa", "sockets", "affinity"},
		to("units", "units").as(unlessZero),
		to("architecture", "arch"),
		to("hotplugged", "vcpus").as(unlessZero), to("limit", "limit").as(unlessZero), to("flags", "flags").as(unlessEmpty))},
	to("assigned_memory", "memory.size").as(mebibytes),
	to("minimum_memory", "memory.minimum").as(mebibytes).withNote("0 removes the balloon device"),
	{
		name: "memory_additional", key: "memory",
		fields: sameNames([]string{"hugepages", "keep_hugepages"}, to("shared", "shared").as(both(unlessZero, mebibytes))),
	},
	{
		name: "numa", key: "numa", list: true,
		fields: sameNames([]string{"device", "cpus", "hostnodes", "policy"}, to("memory", "memory").as(mebibytes)),
	},

	to("disk_datastore", "disk.storage").withNote("Optional here, when the host has one obvious choice"),
	to("disk_interface", "disk.interface"),
	to("disk_size_gb", "disk.size").as(gibibytes),
	to("disk_discard", "disk.discard").as(isOn),
	to("disk_iothread", "disk.iothread").withNote("Refused on sata"),
	to("disk_ssd", "disk.ssd").withNote("Refused on virtio"),
	{
		name: "disk_advanced", key: "disk",
		fields: sameNames([]string{"aio", "backup", "cache", "replicate", "serial"}, to("file_format", "format"), speed),
	},
	{name: "additional_disks", key: "extra_disks", list: true,
		note: "Slots are assigned by the same rules. A disk with no size gets 8 GiB, as from the provider",
		fields: append([]input{to("interface", "interface"), to("size", "size").as(gibibytes), to("datastore_id", "storage")},
			sameNames([]string{"aio", "backup", "cache", "iothread", "replicate", "serial", "ssd"}, to("file_id", "image"),
				to("import_from", "image"),
				to("path_in_datastore", "volume"), to("file_format", "format"), to("discard", "discard").as(isOn), speed)...)},
	to("scsi_hardware", "scsi_hardware").withNote("Unset, `virtio-scsi-single`, which honours `iothread`"),
	{name: "cdrom", key: "cdrom", fields: []input{to("file_id", "file"), to("interface", "interface")},
		implies: append(implied("file", tree.Text("none")), implied("interface", tree.Text("ide3"))...),
		note:    "With no file, an empty drive rather than the node's own"},
	to("boot_order", "boot_order").as(unlessEmpty),

	to("network_bridge", "network.bridge").withNote("Optional here, when the host has one obvious choice"),
	to("network_model", "network.model"),
	{name: "network_advanced", key: "network", fields: nicFields},
	{
		name: "additional_network_devices", key: "extra_networks", list: true,
		fields: append(sameNames([]string{"bridge", "model"}), nicFields...), note: "Each can have addresses too",
	},
	{
		name: "auto_dhcp_on_builtin_custom", key: "network.ipv4", byHand: true,
		note: "`\"none\"` if false. Static addresses work in every mode",
	},

	to("agent_enabled", "agent.enabled").
		withNote("Unset, on in mode `builtin` only; an import writes it out for the other modes"),
	to("agent_timeout", "agent.timeout"),
	to("agent_trim", "agent.trim"),
	to("agent_type", "agent.type"),
	to("agent_wait_for_ipv4", "agent.wait_for_ipv4"),
	to("agent_wait_for_ipv6", "agent.wait_for_ipv6"),

	to("cloud_init_mode", "cloud_init.mode").withNote("The default is `builtin` here and `custom` in the module"),
	{name: "cloud_init_builtin", fields: []input{
		to("distro_profile", "cloud_init.profile"), to("username", "cloud_init.user"), to("password", model.PasswordKey),
		sshKeys,
		to("lock_passwd", "cloud_init.lock_password"), to("user_shell", "cloud_init.shell"),
		to("sudo_groups", "cloud_init.groups").as(unlessEmpty),
		to("timezone", "cloud_init.timezone"), to("dns_domain", "cloud_init.dns_domain"),
		to("enable_firewall", "cloud_init.firewall"), to("manage_qemu_guest_agent", "cloud_init.install_agent"),
		to("packages", "cloud_init.packages").as(unlessEmpty), to("extra_packages", "cloud_init.packages").as(unlessEmpty),
		to("runcmd", "cloud_init.runcmd").as(unlessEmpty), to("extra_runcmd", "cloud_init.runcmd").as(unlessEmpty),
		{name: "write_files", key: "cloud_init.write_files", list: true, fields: guestFileFields},
		{name: "extra_write_files", key: "cloud_init.write_files", list: true, fields: guestFileFields},
		{name: "datastore_id", note: noSnippets},
	}, note: "The password is saved hashed. Unset, the profile follows the image and there is no domain"},
	{name: "cloud_init_custom", key: "cloud_init",
		fields: []input{document("user_data"), document("meta_data"), document("network_data"), document("vendor_data"),
			{name: "datastore_id", note: noSnippets}}, note: "`file(PATH)` becomes `user_data_file` and the like"},
	{name: "cloud_init_native", fields: []input{
		to("user_name", "cloud_init.user"), to("user_password", model.PasswordKey), sshKeys,
		to("dns_domain", "cloud_init.dns_domain"), to("dns_servers", "cloud_init.dns_servers").as(unlessEmpty),
		to("ipv4_address", "network.ipv4"), to("ipv4_gateway", "network.gateway4"), to("ipv6_address", "network.ipv6"),
		to("ipv6_gateway", "network.gateway6"),
	}},
	to("cloud_init_interface", "cloud_init.interface").withNote("Unset, a free slot"),
	{
		name: "initialization_advanced", key: "cloud_init",
		fields: []input{to("datastore_id", "storage"), to("interface", "interface"), to("file_format", "format")},
	},

	to("bios_type", "bios").withNote("`ovmf` brings its EFI disk"),
	{
		name: "efi_disk", key: "efi_disk",
		fields: sameNames([]string{"type", "pre_enrolled_keys"}, to("datastore_id", "storage"), to("file_format", "format")),
	},
	{
		name: "tpm_state", key: "tpm", fields: []input{to("datastore_id", "storage"), to("version", "version")},
		implies: implied("version", tree.Text("v2.0")),
	},
	{
		name: "amd_sev", key: "amd_sev",
		fields:  sameNames([]string{"type", "allow_smt", "kernel_hashes", "no_debug", "no_key_sharing"}),
		implies: implied("type", tree.Text("std")),
	},
	to("machine", "machine"),
	to("os_type", "os_type"),
	to("acpi", "acpi"),
	to("hotplug", "hotplug").as(hotplugList).withNote("A list; `[]` is none"),
	to("keyboard_layout", "keyboard_layout"),
	to("tablet_device", "tablet"),
	to("kvm_arguments", "kvm_arguments"),
	to("hook_script_file_id", "hook_script"),
	to("serial_devices", "serial_devices").as(serialList).withNote("A list of texts. Here `[]` means no port"),
	{name: "vga", key: "vga", fields: sameNames([]string{"type", "memory", "clipboard"})},
	{
		name: "audio_device", key: "audio", fields: sameNames([]string{"enabled", "device", "driver"}),
		implies: implied("enabled", tree.Bool(true)),
	},
	{
		name: "watchdog", key: "watchdog", fields: sameNames([]string{"enabled", "model", "action"}),
		implies: append(implied("enabled", tree.Bool(false)), implied("action", tree.Text("none"))...),
	},
	{name: "rng", key: "rng", fields: sameNames([]string{"source", "max_bytes", "period"})},
	{
		name: "smbios", key: "smbios",
		fields: sameNames([]string{"family", "manufacturer", "product", "serial", "sku", "uuid", "version"}),
	},
	{
		name: "hostpci", key: "hostpci", list: true,
		fields: sameNames([]string{"device", "id", "mapping", "mdev", "pcie", "rombar", "rom_file", "xvga"}),
	},
	{name: "usb", key: "usb", list: true, fields: sameNames([]string{"host", "mapping", "usb3"})},
	{
		name: "virtiofs", key: "virtiofs", list: true,
		fields: sameNames([]string{"mapping", "cache", "direct_io", "expose_acl", "expose_xattr"}),
	},

	to("started", "started"),
	to("on_boot", "on_boot"),
	{name: "startup", key: "startup", fields: sameNames([]string{"order", "up_delay", "down_delay"})},
	to("protection", "protection"),
	to("template", "template"),
	to("reboot", "reboot_after_create"),
	to("reboot_after_update", "reboot_after_update"),
	{name: "migrate", note: "a VM stays where it is until you run `pvefleet migrate`"},
	to("stop_on_destroy", "on_destroy.stop"),
	to("purge_on_destroy", "on_destroy.purge"),
	to("delete_unreferenced_disks_on_destroy", "on_destroy.unreferenced_disks").
		withNote("Off unless set: on shared storage it can delete another host's disks"),
	to("timeout_clone", "timeouts.clone").withNote(`Seconds, or a text such as "30m"`),
	to("timeout_create", "timeouts.create"),
	to("timeout_migrate", "timeouts.migrate"),
	to("timeout_reboot", "timeouts.reboot"),
	to("timeout_shutdown_vm", "timeouts.shutdown"),
	to("timeout_start_vm", "timeouts.start"),
	to("timeout_stop_vm", "timeouts.stop"),
}
