package terraform

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"pvefleet/model"
	"pvefleet/model/terraform/block"
	"pvefleet/model/textutil"
	"pvefleet/model/tree"
)

// telmate converts proxmox_vm_qemu, in the shapes of the provider's versions 2.x and 3.x.
var telmate = sync.OnceValue(func() provider {
	return provider{
		required: regexp.MustCompile(`^(name|clone|clone_id|cores|sockets|cpu_block(\.cores|\.sockets)?|memory|disks.*|` +
			`disk(\.(size|slot|type|storage))?|disk_gb|network(\.bridge|\.tag|\.id)?|ipconfig\d+)$`),
		installer: regexp.MustCompile(`^(iso|disk\.iso)$`),
		reshape:   (*vmResource).reshapeTelmate,
		convert:   (*vmResource).convertTelmate,
	}
})

// telmateUnused are the attributes that the provider computes, or that only steer it.
var telmateUnused = strings.Fields(`id additional_wait agent_timeout automatic_reboot automatic_reboot_severity ci_wait
	clone_wait current_node default_ipv4_address default_ipv6_address define_connection_info force_create
	force_recreate_on_change_of guest_agent_ready_timeout linked_vmid os_type preprovision reboot_required skip_ipv4
	skip_ipv6 ssh_forward_ip ssh_host ssh_port ssh_private_key ssh_user unused_disk pxe`)

const maxTelmateNICs = 16

func (vm *vmResource) reshapeTelmate() {
	recorded := vm.instance.Recorded
	vm.body = withoutValues(vm.body.Without(telmateUnused...), "clone_id=0 kvm=true vlan=-1 disk_gb=0")
	vm.isClone = !vm.body.Get("clone").Empty() || !vm.body.Get("clone_id").Empty()
	// `cpu` is the CPU's type in 2.x, and a block in 3.x, where it takes the place of the attributes beside it.
	if cpu := vm.body.Get("cpu"); cpu.Kind == model.KindList {
		vm.body = vm.body.Without("cpu")
		if len(cpu.Items) > 0 {
			cpu.Items = []block.Value{withDefaults(cpu.Items[0], recorded.Get("cpu"), "cores=1 sockets=1 type=host")}
			vm.body = vm.body.Without("cores", "sockets", "vcpus", "numa", "cpu_type").With("cpu_block", cpu)
		}
	}
	// The provider sends all of these to a clone too.
	defaults := "memory=512 balloon=0 bios=seabios agent=0"
	if vm.body.Get("cpu_block").Empty() {
		defaults += " cores=1 sockets=1"
		if vm.body.Get("cpu_type").Empty() {
			defaults += " cpu=host"
		}
	}
	if vm.body.Get("start_at_node_boot").Text == "true" {
		vm.body = vm.body.Without("onboot")
	} else {
		vm.body = vm.body.Without("start_at_node_boot")
		defaults += " onboot=false"
	}
	// The controller had no default before 2.9.13, so a clone of unknown age keeps what it has.
	if vm.isTelmate3() || !vm.isClone || !recorded.Get("scsihw").Empty() {
		defaults += " scsihw=lsi"
	}
	vm.body = withDefaults(vm.body, recorded, defaults)
	// Version 3 removes from a clone each drive that the block does not list.
	vm.keepsSourceDrives = vm.isClone && !vm.isTelmate3()
	vm.flattenTelmateDisks()
	vm.blockDefaults("network", "bridge=nat")
}

func (vm *vmResource) isTelmate3() bool {
	_, slotErr := model.ParseSlot(vm.body.Get("disk.slot").Text)
	return slotErr == nil || !vm.body.Get("disks").Empty() || !vm.body.Get("cpu_block").Empty()
}

// flattenTelmateDisks brings all three ways of writing disks to that of `disk` in 3.x: a slot such as scsi0, and a type
// such as disk or cloudinit.
func (vm *vmResource) flattenTelmateDisks() {
	list := vm.body.Get("disk")
	list.Items = slices.Clone(list.Items)
	for i, disk := range list.Items {
		bus := disk.Get("type")
		if slices.Contains([]string{"ide", "sata", "scsi", "virtio"}, bus.Text) && disk.Get("slot").Usable() {
			kind := block.Value{Text: "disk", At: bus.At}
			if disk.Get("media").Text == "cdrom" {
				kind.Text = "cdrom"
				disk = disk.With("iso", disk.Get("volume"))
			}
			bus.Text += cmp.Or(disk.Get("slot").Text, strconv.Itoa(i))
			list.Items[i] = disk.With("slot", bus).With("type", kind)
		}
	}
	isKnown := true
	vm.body.Get("disks").Map("", func(path string, leaf block.Value) block.Value {
		isKnown = isKnown && (leaf.Known() || strings.Count(path, ".") > 2)
		return leaf
	})
	if !isKnown || !list.Known() {
		return // isComplete names it
	}
	for _, bus := range firstBlock(vm.take("disks")).Members {
		for _, slot := range firstBlock(bus.Value).Members {
			for _, kind := range firstBlock(slot.Value).Members {
				if len(kind.Value.Items) == 0 {
					continue
				}
				disk := kind.Value.Items[0]
				list.Items = append(list.Items, disk.With("slot", block.Value{Text: slot.Key, At: disk.At}).
					With("type", block.Value{Text: kind.Key, At: disk.At}))
			}
		}
	}
	vm.body = vm.body.With("disk", blockList(vm.body.At, list.Items...))
}

func firstBlock(list block.Value) block.Value {
	if len(list.Items) == 0 {
		return block.Value{}
	}
	return list.Items[0]
}

// telmateCloudInit matches the attributes that only a VM with cloud-init has.
var telmateCloudInit = textutil.LazyRegexp(
	`^(ci(user|password|custom)|sshkeys|ipconfig\d+|nameserver|searchdomain|cloudinit_cdrom_storage)$`)

func (vm *vmResource) hasTelmateCloudInit() bool {
	isSetting := func(m block.Member) bool { return telmateCloudInit().MatchString(m.Key) && !m.Value.Empty() }
	isDrive := func(disk block.Value) bool { return disk.Get("type").Text == "cloudinit" }
	return slices.ContainsFunc(vm.body.Members, isSetting) || slices.ContainsFunc(vm.body.Get("disk").Items, isDrive)
}

func (vm *vmResource) convertTelmate() {
	hasCloudInit := vm.hasTelmateCloudInit()
	if !hasCloudInit {
		vm.body = vm.body.Without("ciupgrade")
	}
	if iso := vm.body.Get("iso"); !iso.Empty() {
		vm.set("cdrom.interface", "ide2", iso.At)
	}
	node, nodes := vm.take("target_node"), vm.take("target_nodes")
	if len(nodes.Items) > 0 {
		vm.place(nodes.Items...)
	} else {
		vm.place(node)
	}
	disks, nics, custom := vm.take("disk"), vm.take("network"), vm.take("cicustom")
	bootDisk := vm.take("bootdisk")
	vm.takeTelmateHA()
	rows := vm.telmateNICs(nics)
	for number := range maxTelmateNICs {
		name := "ipconfig" + strconv.Itoa(number)
		if config, ok := vm.literal(vm.label+"."+name, vm.take(name)); ok {
			rows = vm.withAddresses(rows, number, parseIPConfig(config))
		}
	}
	vm.setNetworks(rows)
	if !vm.isClone {
		vm.body = vm.body.Without("full_clone")
		if vm.body.Get("serial").Empty() {
			vm.spec = put(vm.spec, "serial_devices", listAt(vm.spec.At))
		}
	}
	hasLogin := !vm.body.Get("sshkeys").Empty() || !vm.body.Get("cipassword").Empty()
	vm.spec = vm.convertBy(telmateInputs(), vm.spec, vm.body, "")
	vm.setDisks(vm.telmateDisks(disks, bootDisk.Text))
	if !hasCloudInit {
		vm.setNoCloudInit(vm.keepsSourceDrives)
		return
	}
	vm.setCloudInit(vm.telmateSnippets(custom), hasLogin)
}

// telmateNICs returns the NICs by number, with a disabled one in each gap.
func (vm *vmResource) telmateNICs(nics block.Value) (rows []model.Value) {
	for i, nic := range nics.Items {
		number, err := strconv.Atoi(nic.Get("id").Text)
		if err != nil || number < 0 || number >= 2*maxTelmateNICs {
			number = i
		}
		for len(rows) <= number {
			rows = append(rows, tree.With(model.Value{At: nic.At}, "enabled", textAt("false", nic.At)))
		}
		if nic.Get("bridge").Text == "nat" {
			vm.skip(nic.At, vm.label, "its NIC has no bridge, and pvefleet will give it one", "set network.bridge")
		}
		nic = withoutValues(nic.Without("id"), "bridge=nat macaddr=repeatable")
		rows[number] = vm.convertBy(telmateNICFields(), model.Value{}, nic, fmt.Sprintf("network[%d]", i))
	}
	return rows
}

// parseIPConfig reads Proxmox's "ip=192.0.2.3/24,gw=192.0.2.1".
func parseIPConfig(config model.Value) model.Value {
	keys := map[string]string{"ip": "ipv4", "gw": "gateway4", "ip6": "ipv6", "gw6": "gateway6"}
	addresses := model.Value{Kind: model.KindTable, At: config.At}
	for part := range strings.SplitSeq(config.Text, ",") {
		name, text, _ := strings.Cut(strings.TrimSpace(part), "=")
		if key := keys[name]; key != "" && text != "" {
			addresses = tree.With(addresses, key, textAt(text, config.At))
		}
	}
	return addresses
}

// telmateDisks returns the disks, the boot disk first. It writes the CD-ROM and the cloud-init drive to the spec.
func (vm *vmResource) telmateDisks(disks block.Value, bootSlot string) (rows []model.Value) {
	for _, disk := range disks.Items {
		slot := disk.Get("slot")
		path := "disk." + slot.Text
		switch disk.Get("type").Text {
		case "ignore":
		case "cloudinit":
			vm.set("cloud_init.interface", slot.Text, slot.At)
			if storage := disk.Get("storage"); !storage.Empty() {
				vm.set("cloud_init.storage", storage.Text, storage.At)
			}
		case "cdrom":
			vm.addTelmateCDROM(disk, path)
		default:
			row := vm.telmateDisk(disk, path)
			if slot.Text == bootSlot {
				rows = slices.Insert(rows, 0, row)
			} else {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

func (vm *vmResource) addTelmateCDROM(disk block.Value, path string) {
	file, _ := vm.literal(vm.label+"."+path+".iso", disk.Get("iso"))
	if disk.Get("passthrough").Text == "true" {
		file.Text = "cdrom"
	}
	drive := tableAt(disk.At, "file", cmp.Or(file.Text, "none"), "interface", disk.Get("slot").Text)
	if _, taken := tree.Get(vm.spec, "cdrom"); taken {
		vm.spec = put(vm.spec, "extra_cdroms", model.Value{Kind: model.KindList, Items: []model.Value{drive}, At: disk.At})
	} else {
		vm.spec = tree.With(vm.spec, "cdrom", drive)
	}
}

func (vm *vmResource) telmateDisk(disk block.Value, path string) model.Value {
	device := disk.Get("disk_file")
	if disk.Get("type").Text == "passthrough" {
		device = disk.Get("file")
	}
	disk = disk.Without("type", "id", "linked_disk_id", "file", "disk_file",
		"volume", "media", "storage_type", "passthrough")
	defaults := "discard=false iothread=false replicate=false"
	if disk.Get("emulatessd").Empty() && !strings.HasPrefix(disk.Get("slot").Text, "virtio") {
		defaults += " ssd=false"
	}
	if !device.Empty() {
		disk = disk.Without("size", "storage", "format").With("device", device)
	}
	disk = withDefaults(disk, block.Value{}, defaults)
	for _, m := range disk.Members { // a state has a zero for every limit and switch that we have no key for
		isKnownField := slices.ContainsFunc(telmateDiskFields(), func(in input) bool { return in.name == m.Key })
		if !isKnownField && (m.Value.Text == "0" || m.Value.Text == "false") {
			disk = disk.Without(m.Key)
		}
	}
	return vm.convertBy(telmateDiskFields(), model.Value{}, disk, path)
}

// telmateSnippets reads Proxmox's "user=local:snippets/a.yml,network=local:snippets/b.yml".
func (vm *vmResource) telmateSnippets(custom block.Value) map[string]block.Value {
	snippets := map[string]block.Value{}
	known, _ := vm.literal(vm.label+".cicustom", custom)
	for part := range strings.SplitSeq(known.Text, ",") {
		kind, volume, _ := strings.Cut(strings.TrimSpace(part), "=")
		snippets[kind+"_data"] = block.Value{Text: volume, At: custom.At}
	}
	return snippets
}

func telmateNICFields() []input {
	return sameNames([]string{"model", "bridge", "firewall"},
		to("macaddr", "mac"), to("tag", "vlan").as(unlessUnset), to("mtu", "mtu").as(unlessZero),
		to("rate", "rate_limit").as(unlessZero), to("queues", "queues").as(unlessZero), to("link_down", "disconnected"))
}

var telmateDiskFields = sync.OnceValue(func() []input {
	limit := func(key string, names ...string) []input { return anyOf(to("", "speed."+key).as(unlessZero), names...) }
	return slices.Concat(
		[]input{to("slot", "interface"), to("size", "size").as(gibibytes), to("device", "volume")},
		sameNames([]string{"storage", "format", "cache", "backup", "iothread", "replicate", "ssd", "aio", "serial"},
			to("discard", "discard").as(isOn), to("emulatessd", "ssd"), to("asyncio", "aio")),
		limit("read", "mbps_rd", "mbps_r_concurrent"), limit("read_burstable", "mbps_rd_max", "mbps_r_burst"),
		limit("write", "mbps_wr", "mbps_wr_concurrent"), limit("write_burstable", "mbps_wr_max", "mbps_wr_burst"),
		limit("iops_read", "iops_rd", "iops_r_concurrent"), limit("iops_read_burstable", "iops_rd_max", "iops_r_burst"),
		limit("iops_write", "iops_wr", "iops_wr_concurrent"), limit("iops_write_burstable", "iops_wr_max", "iops_wr_burst"),
	)
})

var telmateInputs = sync.OnceValue(func() []input {
	keys := input{name: "sshkeys", key: model.SSHKeysKey, fileKey: model.SSHKeysKey, convert: lines}
	pci := []input{
		to("mapping_id", "mapping"), to("raw_id", "id"), to("host", "id"), to("pcie", "pcie"), to("rombar", "rombar"),
		to("primary_gpu", "xvga"), to("mdev", "mdev"), to("id", "device").as(prefixed("hostpci")),
	}
	return slices.Concat(
		sameNames([]string{"name", "description", "pool", "bios", "machine", "protection", "tablet"}),
		[]input{
			to("vmid", "vm_id").as(unlessUnset), to("desc", "description"), to("tags", "tags").as(words),
			to("clone", "clone.name"), to("clone_id", "clone.vm_id"), to("full_clone", "clone.full"),
			to("cores", "cpu.cores"), to("sockets", "cpu.sockets"), to("vcpus", "cpu.vcpus").as(unlessZero),
			to("cpu", "cpu.type"), to("cpu_type", "cpu.type"), to("numa", "cpu.numa"),
			{name: "cpu_block", key: "cpu", fields: sameNames([]string{"cores", "sockets", "type", "numa", "affinity"},
				to("vcores", "vcpus").as(unlessZero), to("limit", "limit").as(unlessZero),
				to("units", "units").as(unlessZero), to("flags", "flags").as(cpuFlags))},
			to("memory", "memory.size").as(mebibytes), to("balloon", "memory.minimum").as(mebibytes),
			to("disk_gb", "disk.size").as(gibibytes), to("scsihw", "scsi_hardware"), to("iso", "cdrom.file"),
			to("boot", "boot_order").as(bootOrder), to("agent", "agent.enabled"), to("qemu_os", "os_type"),
			to("hotplug", "hotplug").as(hotplugList), to("args", "kvm_arguments"),
			to("onboot", "on_boot"), to("start_at_node_boot", "on_boot"), to("oncreate", "started").as(unlessTrue),
			to("vm_state", "started").as(isRunning), to("power_state", "started").as(isRunning),
			to("startup", "startup").as(startupTable),
			{name: "startup_shutdown", key: "startup", fields: []input{
				to("order", "order").as(unlessNegative), to("startup_delay", "up_delay").as(unlessNegative),
				to("shutdown_timeout", "down_delay").as(unlessNegative),
			}},
			to("ciuser", "cloud_init.user"), to("cipassword", model.PasswordKey), keys,
			to("ciupgrade", "cloud_init.upgrade").as(unlessFalse), to("searchdomain", "cloud_init.dns_domain"),
			to("nameserver", "cloud_init.dns_servers").as(words), to("cloudinit_cdrom_storage", "cloud_init.storage"),
			to("serial", "serial_devices").as(serialList),
			{name: "vga", key: "vga", fields: []input{to("type", "type"), to("memory", "memory").as(unlessZero)}},
			{name: "efidisk", key: "efi_disk", fields: sameNames([]string{"storage", "format", "pre_enrolled_keys"},
				to("efitype", "type"))},
			{name: "tpm_state", key: "tpm", fields: sameNames([]string{"storage", "version"})},
			{name: "rng", key: "rng", fields: []input{
				to("source", "source"), to("limit", "max_bytes"), to("period", "period").as(unlessZero),
			}, implies: implied("enabled", tree.Bool(true))},
			sharedInput("smbios", "smbios"),
			{name: "hostpci", key: "hostpci", list: true, fields: pci},
			{name: "pci", key: "hostpci", list: true, fields: pci},
			{name: "usb", key: "usb", list: true, fields: []input{
				to("host", "host"), to("device_id", "host"), to("port_id", "host"), to("mapping_id", "mapping"),
				to("usb3", "usb3"), {name: "id", byHand: true},
			}},
		},
	)
})
