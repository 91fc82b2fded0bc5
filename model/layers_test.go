package model_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/units"
)

func TestANameAloneGivesAVMThatBoots(t *testing.T) {
	vm := web("").vm(t)
	same(t, "image and user", []string{vm.Image.Written, vm.CloudInit.User, vm.CloudInit.Profile},
		[]string{"debian-13", "debian", "debian"})
	same(t, "cpu", vm.CPU, model.CPU{Type: "x86-64-v2-AES", Cores: 2, Sockets: 1})
	same(t, "memory", vm.Memory, model.Memory{Size: 2 * units.GiB})
	same(t, "disk", vm.Disk, model.Disk{
		Slot: model.Slot{Bus: model.SCSI}, Size: 20 * units.GiB, Backup: true, Replicate: true, Discard: true,
		IOThread: true, SSD: true,
	})
	same(t, "network", vm.Network,
		model.Network{Enabled: true, Model: "virtio", IPv4: model.Addressing{Mode: model.AddressDHCP}})
	same(t, "machine", []string{vm.BIOS, vm.OSType, vm.SCSIHardware}, []string{"seabios", "l26", "virtio-scsi-single"})
	same(t, "boot and serial", slices.Concat(vm.BootOrder, vm.SerialDevices), []string{"scsi0", "socket"})
	same(t, "agent", vm.Agent, model.Agent{Enabled: true, Type: "virtio", Timeout: 5 * time.Minute})
	same(t, "destroy", vm.OnDestroy, model.OnDestroy{Stop: true, Purge: true})
	same(t, "on", []bool{vm.Started, vm.OnBoot, vm.CloudInit.InstallAgent, vm.CloudInit.LockPassword},
		[]bool{true, true, true, true})
	same(t, "absent", vm.EFIDisk == nil && vm.TPM == nil && vm.CDROM == nil && vm.Hotplug == nil && vm.Notes == nil, true)
	same(t, "written", []bool{vm.Written("name"), vm.Written("cloud_init"), vm.Written("cpu"), vm.Written("disk.size")},
		[]bool{true, true, false, false})
}

func TestDefaultsThatFollowFromOtherKeys(t *testing.T) {
	rocky := web(`image = "rocky-10"`).vm(t)
	same(t, "from the image", []string{rocky.CPU.Type, rocky.CloudInit.User, rocky.CloudInit.Profile},
		[]string{"x86-64-v3", "rocky", "rocky"})

	uefi := web("bios = \"ovmf\"\ntpm = {}\ndisk.storage = \"fast\"\nextra_disks = [\"5G\"]").vm(t)
	same(t, "EFI disk", *uefi.EFIDisk, model.EFIDisk{Storage: "fast", Type: "4m"})
	same(t, "TPM", *uefi.TPM, model.TPM{Storage: "fast", Version: "v2.0"})
	same(t, "storages", []string{uefi.ExtraDisks[0].Storage, uefi.CloudInit.Storage}, []string{"fast", "fast"})

	template := web("template = true\nstarted = true\nagent.wait_for_ipv4 = true").over("[defaults]").vm(t)
	same(t, "a template", []bool{template.Started, template.OnBoot, template.Agent.WaitForIPv4},
		[]bool{false, false, false})

	custom := web(`cloud_init.user_data = "#!/bin/sh {host}\n"`).vm(t)
	same(t, "mode", custom.CloudInit.Mode, model.ModeCustom)
	same(t, "user data", custom.CloudInit.UserData, "#!/bin/sh {host}\n")
	same(t, "agent outside builtin", custom.Agent.Enabled || web(`cloud_init.mode = "native"`).vm(t).Agent.Enabled, false)

	nics := web("network = { bridge = \"lan\", model = \"e1000\", vlan = 7 }\nextra_networks = [{}]").vm(t)
	same(t, "extra NIC", nics.ExtraNetworks, []model.Network{{Number: 1, Enabled: true, Bridge: "lan", Model: "e1000"}})

	clone := web("clone = 9000").over(withKey + `image = "rocky-9"`).vm(t)
	same(t, "clone", clone.Clone, model.Clone{VMID: 9000, Full: true, Retries: 3})
	same(t, "a clone's image", clone.Image, catalogue.Image{})
	same(t, "a switch keeps inherited keys", web("tpm = true").over(withKey+`tpm.version = "v1.2"`).vm(t).TPM.Version,
		"v1.2")
	same(t, "watchdog", *web(`watchdog.action = "pause"`).vm(t).Watchdog,
		model.Watchdog{Enabled: true, Model: "i6300esb", Action: "pause"})
}

func TestLayersLieInOrder(t *testing.T) {
	layers := []string{
		"preset c", "config defaults", "preset h", "host pve1 defaults", "preset f", "fleet defaults",
		"preset v", "[[vm]]", "preset e", "each.dev", "preset o", "on.pve1", "--set",
	}
	for top, name := range layers {
		body := func(i int) string {
			text := fmt.Sprintf("cloud_init.runcmd = [\"%d\"]\n", i)
			if i <= top {
				text += fmt.Sprintf("cpu.cores = %d\n", i+1)
			}
			return text
		}
		var presets string
		for i, preset := range "chfveo" {
			presets += fmt.Sprintf("[presets.%c]\n%s", preset, body(2*i))
		}
		s := setup{
			config: "[hosts.pve1.defaults]\npreset = \"h\"\n" + body(3) + withKey + "preset = \"c\"\n" + body(1) + presets,
			fleet: "[defaults]\npreset = \"f\"\n" + body(5) + "[[vm]]\nname = \"web\"\npreset = \"v\"\n" + body(7) +
				"[vm.each.dev]\npreset = \"e\"\n" + body(9) + "[vm.on.pve1]\npreset = \"o\"\n" + body(11),
		}
		if name == "--set" {
			s.options.Overrides = flags(t, "cpu=13")
		}
		vm := s.vm(t)
		origin, _ := vm.Origin("cpu.cores")
		same(t, "cores", vm.CPU.Cores, top+1)
		same(t, "origin", origin.Layer, name)
		same(t, "commands", strings.Join(vm.CloudInit.RunCmd, " "), "0 1 2 3 4 5 6 7 8 9 10 11")
	}
}

func TestListsAppendOrReplace(t *testing.T) {
	const defaults = withKey + `tags = ["linux", "Prod"]
cloud_init.packages = ["git"]
cloud_init.dns_servers = ["192.0.2.1"]
cloud_init.write_files = [{ path = "/a" }]
cloud_init.extra = "a: 1"
extra_disks = ["1G", "2G"]`
	vm := web(`tags = ["web", "prod", "pvefleet"]
cloud_init.packages = ["vim", "git"]
cloud_init.dns_servers = ["192.0.2.2"]
cloud_init.write_files = [{ path = "/b", permissions = 600 }]
cloud_init.extra.ntp = { enabled = true, servers = ["yes"] }
extra_disks = ["3G"]`).over(defaults).vm(t)
	same(t, "tags", vm.Tags, []string{"linux", "prod", "web"})
	same(t, "packages", vm.CloudInit.Packages, []string{"git", "vim"})
	same(t, "servers", vm.CloudInit.DNSServers, []string{"192.0.2.2"})
	same(t, "files", vm.CloudInit.WriteFiles, []model.GuestFile{
		{Path: "/a", Owner: "root:root", Permissions: "0644"}, {Path: "/b", Owner: "root:root", Permissions: "0600"},
	})
	same(t, "extra", vm.CloudInit.Extra, []string{"a: 1", `{"ntp": {"enabled": true, "servers": ["yes"]}}`})
	same(t, "disks", len(vm.ExtraDisks), 1)
	web(`cloud_init.write_files = [{ content = "x" }]`).over(defaults).refused(t, "cloud_init.write_files[0].path", "fleet.toml:4")
}

func TestFalseZeroAndEmptyAreValues(t *testing.T) {
	vm := web(`on_boot = false
network.vlan = 0
memory.minimum = 0
serial_devices = []
hotplug = []
extra_disks = []
tags = []
pool = ""
tpm = false
disk.interface = ""
cloud_init.ssh_keys = []`).over(withKey + `network.vlan = 5
extra_disks = ["1G"]
tags = ["linux"]
pool = "all"
tpm.version = "v1.2"
disk.interface = "virtio"`).vm(t)
	same(t, "emptied",
		vm.Network.VLAN+len(vm.SerialDevices)+len(vm.ExtraDisks)+len(vm.Tags)+len(vm.Pool)+len(vm.CloudInit.SSHKeys), 0)
	same(t, "hotplug", vm.Hotplug, []string{})
	same(t, "minimum", *vm.Memory.Minimum, 0)
	same(t, "off", vm.OnBoot || vm.TPM != nil, false)
	same(t, "automatic", vm.Disk.Slot.String(), "scsi0")
	same(t, "written", vm.Written("serial_devices") && vm.Written("extra_disks") && vm.Written("tpm"), true)
}

func TestAStrongerKeyDisplacesItsRival(t *testing.T) {
	same(t, "host over hosts", names(web(`host = "lab"`).over(withKey+`hosts = ["pve*"]`).desiredVMs(t)), "web@lab")
	same(t, "hosts over host", names(web(`hosts = ["pve2"]`).over(withKey+`host = "lab"`).desiredVMs(t)), "web@pve2")
	same(t, "image over clone", web(`image = "arch"`).over(withKey+`clone = { name = "gold", full = false }`).vm(t).Clone,
		model.Clone{})

	sum := "image_checksum = \"sha256:" + strings.Repeat("ab", 32) + "\"\n"
	const url = "image = \"https://images.example/a.qcow2\"\n"
	same(t, "another image's sum", web(`image = "arch"`).over(withKey+url+sum).vm(t).Image.Checksum.Hex, "")
	same(t, "the same image's sum", web(url).over(withKey+url+sum).vm(t).Image.Checksum.Algorithm, "sha256")
	same(t, "a sum alone", web(url).over(withKey+sum).vm(t).Image.Checksum.Algorithm, "sha256")
}

func TestInheritedValuesAreDroppedAndExplicitOnesRefused(t *testing.T) {
	for _, c := range []struct{ key, value, ruler string }{
		{"disk.ssd", "true", `disk.interface = "virtio"`},
		{"disk.iothread", "true", `disk.interface = "sata"`},
		{"disk.iothread", "true", `scsi_hardware = "virtio-scsi-pci"`},
		{"cloud_init.packages", `["git"]`, `cloud_init.mode = "native"`},
		{"cloud_init.write_files", `[{ path = "/a", source = "missing" }]`, `cloud_init.mode = "native"`},
		{"cloud_init.user", `"ops"`, `cloud_init.user_data = "#cloud-config"`},
		{"cloud_init.interface", `"virtio5"`, `cloud_init.mode = "native"`},
		{"cloud_init.user_data", `"#cloud-config"`, `cloud_init.mode = "builtin"`},
		{"secrets.TOKEN", `{ env = "TOKEN" }`, `cloud_init.mode = "native"`},
		{"hostname", `"other"`, `cloud_init.mode = "native"`},
		{"network.gateway4", `"192.0.2.1"`, `network.ipv4 = "dhcp"`},
		{"network.gateway4", `"192.0.2.1"`, ``},
		{"network.mtu", "9000", `network.model = "e1000"`},
		{"efi_disk.storage", `"fast"`, `bios = "seabios"`},
		{"agent.wait_for_ipv4", "true", `agent.enabled = false`},
		{"linked_clone", "true", `clone.vm_id = 9000`},
		{"bake.enabled", "true", `clone.vm_id = 9000`},
		{"bake.enabled", "true", `cloud_init.mode = "native"`},
		{"bake.enabled", "true", "image = \"none\"\ncloud_init.mode = \"builtin\""},
		{"bake.enabled", "true", `os_type = "win11"`},
		{"bake.runcmd", `["true"]`, `cloud_init.user_data = '{"ignition": {"version": "3.4.0"}}'`},
		{"bake.runcmd", `["true"]`, `bake.enabled = false`},
	} {
		t.Run(c.key+" "+c.ruler, func(t *testing.T) {
			setting := c.key + " = " + c.value + "\n"
			vm, without := web(c.ruler).over(withKey+setting).vm(t), web(c.ruler).vm(t)
			same(t, "spec", vm.Spec, without.Spec)
			same(t, "written", vm.Written(c.key), false)
			if notes := strings.Join(vm.Notes, "\n"); !strings.Contains(notes, c.key+" from config defaults is dropped") {
				t.Errorf("notes: %q", notes)
			}
			web(setting+c.ruler).refused(t, c.key, "fleet.toml:4")
			if !strings.Contains(c.ruler, "user_data") {
				web(setting).over(withKey+c.ruler).refused(t, c.key, "fleet.toml:4")
			}
		})
	}
	vm := web("disk = { interface = \"virtio\", ssd = false }\nextra_disks = [\"1G\", { size = 1, interface = \"ide\" }]").vm(t)
	options := func(disk model.Disk) []bool { return []bool{disk.Discard, disk.SSD, disk.IOThread} }
	same(t, "virtio", options(vm.ExtraDisks[0]), []bool{true, false, true})
	same(t, "ide", options(vm.ExtraDisks[1]), []bool{true, true, false})
	same(t, "a built-in default goes silently", vm.Notes, nil)
}

func TestPresets(t *testing.T) {
	const presets = "[presets.base]\ncloud_init.runcmd = [\"base\"]\ncpu = 3\n[presets.big]\npreset = \"base\"\ncpu = 8\n"
	vm := web(`preset = ["base", "big"]`).over(withKey + "preset = \"base\"\n" + presets).vm(t)
	same(t, "the later wins", vm.CPU.Cores, 8)
	same(t, "named three times", vm.CloudInit.RunCmd, []string{"base"})
	same(t, "the fleet's own", web("preset = \"big\"\n[presets.big]\ncpu = 5").over(withKey+presets).vm(t).CPU.Cores, 5)

	web(`preset = "bgi"`).over("[defaults]\n"+presets).refused(t, "preset", `did you mean "big"?`)
	web("preset = \"a\"\n[presets.a]\npreset = \"b\"\n[presets.b]\npreset = \"a\"").refused(t, "preset", "circle: a, b, a")

	module, strict := web(`preset = "terraform-module"`).vm(t), web(`preset = "terraform-strict"`).vm(t)
	same(t, "module",
		fmt.Sprint(module.CPU.Type, " ", module.Memory.Size, " ", module.EFIDisk != nil, " ", module.OnBoot),
		"host 4G true false")
	same(t, "strict",
		fmt.Sprint(strict.CPU.Type, " ", strict.Memory.Size, " ", strict.Agent.Enabled, " ", strict.Disk.SSD),
		"qemu64 512M false false")
	same(t, "built in", len(model.BuiltinPresets()), 3)
}

func TestFilesAreReadFromBesideTheFileThatNamesThem(t *testing.T) {
	s := web(`cloud_init.ssh_keys = ["team.pub", "` + aliceKey + `"]
cloud_init.write_files = [{ path = "/etc/motd", source = "motd-{host}" }]
playbooks = "site.yml"
secrets.TOKEN = { file = "token" }`)
	s.files = map[string]string{
		"team.pub": "\uFEFF# us\r\n" + aliceKey + "\r\n  " + bobKey + "\r\n", "motd-pve1": "{n}\r\n", "site.yml": "---",
	}
	vm := s.vm(t)
	origin, _ := vm.Origin("playbooks")
	same(t, "keys", vm.CloudInit.SSHKeys, []string{aliceKey, bobKey})
	same(t, "content", vm.CloudInit.WriteFiles[0].Content, "{n}\r\n")
	same(t, "playbooks", vm.Playbooks, []string{filepath.Join(origin.At.Dir, "site.yml")})
	same(t, "secrets", vm.Secrets, map[string]model.SecretSource{"TOKEN": {File: filepath.Join(origin.At.Dir, "token")}})
}

func TestExplainNamesLayersAndHidesSecrets(t *testing.T) {
	vm := web("tags = \"at-{host}\"\ncloud_init.password = \"hunter2\"\ncloud_init.extra = \"password: hunter2\"\nextra_disks = [5]").
		over(withKey + `tags = ["linux"]`).vm(t)
	var lines []string
	for _, setting := range vm.Explain() {
		lines = append(lines, setting.Key+" = "+setting.Text+" <- "+setting.Origin.Layer)
	}
	for _, want := range []string{
		"tags = linux <- config defaults", "tags = at-pve1 <- [[vm]]", "cpu.cores = 2 <- built-in",
		"extra_disks[0].size = 5G <- [[vm]]", "cloud_init.password = ******** <- [[vm]]",
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("no %q in %q", want, lines)
		}
	}
	if strings.Contains(fmt.Sprint(lines), "hunter2") {
		t.Errorf("a secret shows: %q", lines)
	}
}

func TestExplainSaysWhatAValueFollowsFrom(t *testing.T) {
	const userData = `cloud_init.user_data = "#cloud-config"`
	for _, c := range []struct{ spec, key, want string }{
		{"", "cloud_init.mode", "built-in"},
		{"", "agent.enabled", "built-in"},
		{"", "cpu.type", "built-in"},
		{"", "memory.size", "built-in"},
		{"", "cloud_init.user", "follows from image"},
		{userData, "cloud_init.mode", "follows from cloud_init.user_data"},
		{userData, "agent.enabled", "follows from cloud_init.mode"},
		{`image = "none"`, "cloud_init.mode", "follows from image"},
		{`image = "rocky-10"`, "cpu.type", "follows from image"},
		{`cloud_init.profile = "ubuntu"`, "cloud_init.user", "follows from cloud_init.profile"},
	} {
		settings := web(c.spec).over(withKey).vm(t).Explain()
		at := slices.IndexFunc(settings, func(setting model.Setting) bool { return setting.Key == c.key })
		same(t, c.key+" with "+c.spec, settings[at].Origin.Layer, c.want)
	}
}

func TestResolvedVMsShareNothing(t *testing.T) {
	desired := web("tags = [\"a\"]\nextra_disks = [1]\nmemory.minimum = \"1G\"\ntpm = true\nvars.a = \"b\"").desiredVMs(t)[0]
	want := resolve(t, desired, model.Location{Host: "pve1"}).Spec
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			vm, _ := desired.Resolve(model.Location{Host: "pve1"})
			vm.Tags[0], vm.CloudInit.SSHKeys[0], vm.SerialDevices[0], vm.Vars["a"], vm.TPM.Version = "", "", "", "", ""
			vm.ExtraDisks[0].Size, *vm.Memory.Minimum = 0, 0
		})
	}
	group.Wait()
	same(t, "spec", resolve(t, desired, model.Location{Host: "pve1"}).Spec, want)
	same(t, "untouched", []string{want.Tags[0], want.SerialDevices[0], want.Vars["a"], want.Memory.Minimum.String()},
		[]string{"a", "socket", "b", "1G"})
}
