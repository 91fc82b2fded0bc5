package model_test

import (
	"fmt"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/textutil"
)

func lines(settings string) string { return strings.ReplaceAll(settings, "; ", "\n") }

func TestRefusalsNameTheKeyAndTheFix(t *testing.T) {
	for _, c := range [][3]string{
		{`hostname = "debian_12_lab"`, "hostname", `try "debian-12-lab"`},
		{`hostname = "` + strings.Repeat("a", 64) + `"`, "hostname", "too long"},
		{`tags = ["my tag!"]`, "tags", `try "my-tag-"`},
		{`vm_id = 99`, "vm_id", "from 100"},
		{`vm_id = "300-200"`, "vm_id", "before it starts"},
		{`memory = 4`, "memory.size", `write "4G"`},
		{`memory = "8M"`, "memory.size", "the least is 16M"},
		{`memory = { size = "1G", minimum = "2G" }`, "memory.minimum", "more than the memory"},
		{`memory.hugepages = 2`, "memory.hugepages", "cpu.numa = true"},
		{`memory = { size = "1.5G", hugepages = 1024 }; cpu.numa = true`, "memory.size", "huge pages"},
		{`hotplug = ["memory"]`, "hotplug", "cpu.numa = true"},
		{`hotplug = "memory"; cpu.numa = true; memory = "512M"`, "memory.size", "1G at least"},
		{`cpu = 0`, "cpu.cores", "from 1 to"},
		{`cpu = 1.5`, "cpu.cores", "whole number"},
		{`cpu.vcpus = 3`, "cpu.vcpus", "more than the 2"},
		{`cpu.limit = 129`, "cpu.limit", "to 128"},
		{`cpu.flags = ["aes"]`, "cpu.flags", "+aes"},
		{`cpu.type = "qemu64"; image = "rocky-9"`, "cpu.type", "needs x86-64-v2"},
		{`numa = [{ cpus = "0-1", memory = "2G" }]`, "numa", "cpu.numa = true"},
		{`cpu.numa = true; numa = [{ cpus = "0-1", memory = "1G" }]`, "numa", "adds up to 1G"},
		{`cpu.numa = true; numa = [{ cpus = "0-2", memory = "2G" }]`, "numa[0].cpus", "no CPU 2"},
		{`cpu.numa = true; numa = [{ cpus = 0, memory = "2G", hostnodes = 0 }]`, "numa[0].policy", "needs a policy"},
		{`disk = "lots"`, "disk.size", `such as "40G"`},
		{`disk = { aio = "native", cache = "writeback" }`, "disk.aio", "cannot start"},
		{`disk.speed = { read = 100, read_burstable = 50 }`, "disk.speed.read_burstable", "disk.speed.read"},
		{`disk.serial = "123456789012345678901"`, "disk.serial", "20 bytes"},
		{`disk = [{ size = 1 }, { size = 2 }]`, "disk", "extra_disks"},
		{`extra_disks = [{ storage = "fast" }]`, "extra_disks[0].size", "no size"},
		{`extra_disks = [{ remove = true }]`, "extra_disks[0].remove", "name, interface or serial"},
		{`extra_disks = [{ name = "a", size = 1 }, { name = "a", remove = true }]`, "extra_disks[1].name", "also in"},
		{`extra_disks = [{ mount = "/a", size = 1 }, { mount = "/a/", size = 2 }]`, "extra_disks[1].mount", "also in"},
		{`extra_disks = [{ mount = "/my data", size = 1 }]`, "extra_disks[0].mount", "absolute path"},
		{`extra_disks = [{ mount = "/srv/../var", size = 1 }]`, "extra_disks[0].mount", "would hide"},
		{`extra_disks = [{ filesystem = "xfs", size = 1 }]`, "extra_disks[0].filesystem", "with mount"},
		{`extra_disks = [{ mount = "/a", size = 1 }]; cloud_init.mode = "native"`, "extra_disks[0].mount", "cannot mount"},
		{`extra_networks = [{ interface = "net0" }]`, "extra_networks[0].interface", "net1 to net31"},
		{`extra_networks = [{ interface = "net2" }, { interface = "net2" }]`, "extra_networks[1].interface", "also taken"},
		{`extra_disks = [{ volume = "local-lvm:32" }]`, "extra_disks[0].volume", "volume id"},
		{`disk.interface = "virtio"; extra_disks = [{ size = 1, ssd = true }]`, "extra_disks[0].ssd", "virtio does not take ssd"},
		{`network.ipv4 = "192.0.2.3"`, "network.ipv4", "192.0.2.3/24"},
		{`network.ipv4 = "192.0.2.0/24"`, "network.ipv4", "the network itself"},
		{`network.ipv4 = "192.0.2.200-192.0.3.9/24"`, "network.ipv4", "outside the network"},
		{`network.ipv4 = "2001:db8::3/64"`, "network.ipv4", "wrong family"},
		{`network = { ipv4 = "192.0.2.3/24", gateway4 = "2001:db8::1" }`, "network.gateway4", "wrong family"},
		{`network = { ipv4 = "192.0.2.3/24", gateway4 = "198.51.100.1" }`, "network.gateway4", "outside the network"},
		{`network = { ipv4 = "192.0.2.1/24", gateway4 = "192.0.2.1" }`, "network.ipv4", "gateway's own"},
		{`network = { ipv6 = "auto", gateway6 = "fe80::1" }`, "network.gateway6", "static IPv6"},
		{`network.vlan = 4095`, "network.vlan", "to 4094"},
		{`network.trunks = ["30-20"]`, "network.trunks", "range"},
		{`network.mtu = 500`, "network.mtu", "576"},
		{`network.mac = "01:00:5e:00:00:01"`, "network.mac", "unicast"},
		{`cloud_init.dns_servers = ["dns.example"]`, "cloud_init.dns_servers", "not an IP address"},
		{`machine = "pc,viommu=intel"`, "machine", "needs q35"},
		{`hostpci = [{ mapping = "gpu", pcie = true }]`, "hostpci[0].pcie", `machine = "q35"`},
		{`hostpci = [{ mapping = "gpu", id = "01:00" }]`, "hostpci[0].mapping", "exactly one"},
		{`hostpci = [{ mapping = "gpu", device = 1 }, { mapping = "nic" }]`, "hostpci[1].device", "hostpci1 is taken"},
		{`usb = [{}]`, "usb[0].mapping", "exactly one"},
		{`amd_sev = {}`, "amd_sev.enabled", `bios = "ovmf"`},
		{`bios = "ovmf"; efi_disk = { type = "2m", pre_enrolled_keys = true }`, "efi_disk.pre_enrolled_keys", "4m"},
		{`bios = "ofmv"`, "bios", "seabios, ovmf"},
		{`vga = "serial0"; serial_devices = []`, "vga.type", "no socket"},
		{`serial_devices = "socket socket socket socket socket"`, "serial_devices", "4 of these"},
		{`boot_order = ["virtio0"]`, "boot_order", "primary disk is scsi0"},
		{`boot_order = ["net0"]; network.enabled = false`, "boot_order", "no net0"},
		{`smbios.serial = "` + strings.Repeat("x", 400) + `"`, "smbios.serial", "512"},
		{`virtiofs = ["data"]; hotplug = "memory"; cpu.numa = true`, "virtiofs", "memory hotplug"},
		{`image = "arch"; clone.vm_id = 9000`, "clone.vm_id", "both set"},
		{`clone.node = "a1"`, "clone.node", "not a clone"},
		{`clone = { name = "gold", full = false, storage = "fast" }`, "clone.storage", "linked clone"},
		{`image = "debain-13"`, "image", "debian-13"},
		{`timeouts.create = "soon"`, "timeouts.create", `"30m"`},
		{`started = "maybe"`, "started", "true or false"},
		{`description = "` + strings.Repeat("é", 7001) + `"`, "description", "at most"},
		{`cloud_init.user = "-o evil"`, "cloud_init.user", "user or group name"},
		{`cloud_init.write_files = [{ path = "motd" }]`, "cloud_init.write_files[0].path", "absolute"},
		{`cloud_init.write_files = [{ path = "/a", permissions = 999 }]`, "cloud_init.write_files[0].permissions", "octal"},
		{`cloud_init.runcmd = [["ls", "-l"]]`, "cloud_init.runcmd", "one piece of text"},
		{`cloud_init.user_data_file = "nowhere.yaml"`, "cloud_init.user_data_file", "no such file"},
		{`cloud_init.user_data_file = "/dev/zero"`, "cloud_init.user_data_file", "another device"},
		{`cloud_init.mode = "custom"`, "cloud_init.user_data", "no user data"},
		{`cloud_init.ssh_keys = ["ssh-ed25519 AAAAC3Nza"]`, "cloud_init.ssh_keys", "not a whole SSH public key"},
		{`cloud_init.mode = "native"; agent.wait_for_ipv4 = true`, "agent.wait_for_ipv4", "agent.enabled = true"},
		{`secrets."MY-TOKEN" = { env = "T" }`, "secrets.MY-TOKEN", "letters, digits and _"},
		{`cpu.croes = 2`, "cpu.croes", "fleet.toml:4: cpu.croes: unknown key; did you mean cpu.cores?"},
		{`cores = 2`, "cores", "cpu.cores"},
		{`cpu_cores = 2`, "cpu_cores", "cpu.cores"},
		{`ssh_keys = []`, "ssh_keys", "cloud_init.ssh_keys"},
		{`cloud-init.user = "ops"`, "cloud-init", "did you mean cloud_init?"},
		{`Memory = "8G"`, "Memory", "did you mean memory?"},
		{`network.gateway = "192.0.2.1"`, "network.gateway", "network.gateway4"},
		{`extra_disks = [{ size = 1 }, { szie = 2 }]`, "extra_disks[1].szie", "did you mean size?"},
		{`network = "vmbr0"`, "network", "network.bridge"},
		{`[vms]`, "vms", "did you mean vm?"},
	} {
		t.Run(textutil.Printable(c[0][:min(len(c[0]), 60)]), func(t *testing.T) { web(lines(c[0])).refused(t, c[1], c[2]) })
	}
}

func TestNoWayIn(t *testing.T) {
	const bare = "[defaults]"
	web("").over(bare).refused(t, "cloud_init.ssh_keys", "fleet.toml:2")
	web(lines(`cloud_init.password = "x"; cloud_init.lock_password = true`)).over(bare).refused(t, "cloud_init.lock_password", "nobody could log in")
	for _, settings := range []string{`cloud_init.ssh_keys = []`, `cloud_init.password = "x"`, `cloud_init.user_data = "#!/bin/sh"`} {
		same(t, settings, len(web(settings).over(bare).vms(t)), 1)
	}
}

func TestAllProblemsComeAtOnce(t *testing.T) {
	_, problems := web(lines(`cpu = "x"; flavor = 1; [[vm]]; name = "a_b"; disk.format = "vdi"`)).expand(t)
	var got []string
	for _, problem := range problems {
		got = append(got, fmt.Sprint(problem.At.Line, " ", problem.Key))
	}
	same(t, "reading", got, []string{"4 cpu.cores", "5 flavor", "7 name", "8 disk.format"})
	_, problems = web(lines(`host = "nowhere"; cpu.vcpus = 9; [[vm]]; name = "b"; boot_order = "sata0"`)).expand(t)
	same(t, "expanding", keysOf(problems), []string{"host", "cpu.vcpus", "boot_order"})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for messy, clean := range map[string]string{
		`bios = " OVMF "; machine = "Q35, viommu=Intel"; placement = "Each_Node"`: `bios = "ovmf"; machine = "q35,viommu=intel"; placement = "each-node"`,
		`cpu = " 4 "; memory = "8 GiB"; disk = 40`:                                `cpu.cores = 4; memory.size = 8192; disk.size = "40G"`,
		`cpu = { cores = 4.0, type = "X86-64-V2-aes" }; memory = "8gb"`:           `cpu = 4; memory = "8G"`,
		`on_boot = "no"; protection = "Yes"; acpi = "off"; tablet = 0`:            `on_boot = false; protection = true; acpi = false; tablet = false`,
		`disk.discard = "ignore"; agent = "on"; cdrom = "NONE"`:                   `disk.discard = false; agent.enabled = true; cdrom.file = "none"`,
		`tags = "b;A c"; cloud_init.packages = "git, vim"; hotplug = 1`:           `tags = ["a", "b", "c"]; cloud_init.packages = ["git", "vim"]; hotplug = ["network", "disk", "usb"]`,
		`cloud_init.runcmd = "a, b\nc"; cloud_init.profile = "CentOS-Stream"`:     `cloud_init.runcmd = ["a, b\nc"]; cloud_init.profile = "centos_stream"`,
		`cloud_init.write_files = { path = "/a", permissions = 755 }`:             `cloud_init.write_files = [{ path = "/a", permissions = "0755" }]`,
		`cloud_init.write_files = [{ path = "/a", permissions = 0o600 }]`:         `cloud_init.write_files = [{ path = "/a", permissions = "0600" }]`,
		`network = { ipv4 = " 192.0.2.5 - 9 / 24", ipv6 = "SLAAC", vlan = "7" }`:  `network = { ipv4 = "192.0.2.5-192.0.2.9/24", ipv6 = "auto", vlan = 7 }`,
		`network = { mac = "bc-24-11-00-53-01", trunks = "10;20-30" }`:            `network = { mac = "BC:24:11:00:53:01", trunks = [10, "20-30"] }`,
		`timeouts = { create = 90, stop = "2 min" }; vm_id = " 200 "`:             `timeouts = { create = "1m30s", stop = "2m" }; vm_id = 200`,
		`timeouts = { create = "5 mins", stop = "1min 30secs" }`:                  `timeouts = { create = "5m", stop = "1m30s" }`,
		`host = ["lab"]; "cpu.cores" = 3; clone = "gold"`:                         `host = "lab"; cpu = 3; clone.name = "gold"`,

		"cloud_init.ssh_keys = '''\n  # us\n  " + aliceKey + "\n\n\t" + bobKey + "\n'''": `cloud_init.ssh_keys = ["` + aliceKey + `", "` + bobKey + `"]`,
	} {
		same(t, messy, web(lines(messy)).vm(t).Spec, web(lines(clean)).vm(t).Spec)
	}
}

func TestSecretsNeverAppearInAMessage(t *testing.T) {
	s := web(`cloud_init.ssh_keys = ["id_ed25519"]`)
	s.files = map[string]string{"id_ed25519": privateKey}
	messages := s.refused(t, "cloud_init.ssh_keys", `write "id_ed25519.pub"`)
	for _, c := range [][2]string{
		{"cloud_init.ssh_keys", "'''" + privateKey + "'''"},
		{"cloud_init.ssh_keys", "['''" + privateKey + "''']"},
		{"tags", "'''" + privateKey + "'''"},
		{"cloud_init.password", `"hunter2\n"`},
		{"cloud_init.password", `["hunter2", "hunter2"]`},
		{"cloud_init.pasword", `"hunter2"`},
		{"secrets.TOKEN", `"hunter2{n}"`},
		{"secrets.TOKEN", `{ value = "hunter2" }`},
		{"secrets.TOKEN", `{ env = "hunter2!" }`},
	} {
		messages += web(c[0]+" = "+c[1]).refused(t, c[0], "")
	}
	layer, problems := model.ParseSettings([]string{
		"hunter2", "cloud_init.password hunter2=", "cloud_init.ssh_keys=" + privateKey, "secrets.TOKEN=hunter2",
	}, model.Position{})
	same(t, "flags refused", len(problems), 4)
	if messages += fmt.Sprint(problems, layer.Table()); strings.Contains(messages, "hunter2") {
		t.Error(messages)
	}
}

// leaves gives the full key of every field that takes a value, with row 0 for a list of tables.
func leaves() map[string]model.Field {
	all := map[string]model.Field{}
	for _, field := range model.Fields() {
		for _, cell := range field.Fields {
			all[field.Key+"[0]."+cell.Key] = cell
		}
		if field.Type == model.TypeMap {
			all[field.Key+".NAME"] = field
		} else if field.Type != model.TypeTables {
			all[field.Key] = field
		}
	}
	return all
}

// A new key that takes commas has to be listed here, by someone who has seen where it goes.
func TestNoValueCanAddAProperty(t *testing.T) {
	encodedOrNotAProperty := []string{
		"description", "kvm_arguments", "preset", "host", "hosts", "vars.", "playbooks", "image", "extra_disks[0].image",
		"disk.serial", "extra_disks[0].serial", "smbios.", "cloud_init.password", "cloud_init.ssh_keys", "cloud_init.runcmd", "cloud_init.extra",
		"cloud_init.write_files", "cloud_init.shell", "cloud_init.user_data", "cloud_init.meta_data", "cloud_init.network_data", "cloud_init.vendor_data",
		"firewall.rules[0].comment", "bake.runcmd",
	}
next:
	for key, field := range leaves() {
		for _, exempt := range encodedOrNotAProperty {
			if strings.HasPrefix(key, exempt) && (exempt != "image" && exempt != "host" || key == exempt) {
				continue next
			}
		}
		for _, start := range append([]string{"ab", "1", "local:iso/a", "/dev/sda", "q35", "+aes", "01:00"},
			field.Choices...) {
			text := start + ",backup=0"
			if field.Type == model.TypeList {
				text = `["` + text + `"]`
			}
			if _, problems := (model.Layer{}).With(key, text, model.Position{}); len(problems) == 0 {
				t.Errorf("%s takes %q", key, text)
			}
		}
	}
	web(lines(`vars.lan = "vmbr0,tag=1"; network.bridge = "{vars.lan}"`)).refused(t, "network.bridge", "not a bridge")
	web(`image = "local:import/a.raw,ro=1"`).refused(t, "image", "volume id")
}
