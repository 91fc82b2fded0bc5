package vmconfig

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

// alternatives holds, for each part of a spec, settings of which one may be drawn. Any draw is valid.
var alternatives = [][]string{
	{"cpu.cores=1", "cpu.cores=4 cpu.vcpus=3", "cpu.sockets=2 cpu.vcpus=4", "cpu.vcpus=2"},
	{"cpu.type=host", "cpu.flags=+aes,-pcid", "cpu.type=kvm64 cpu.flags=[]"},
	{"cpu.limit=0", "cpu.limit=0.5 cpu.units=20000", "cpu.units=100 cpu.affinity=0-1,3", "cpu.arch=x86_64"},
	{"memory=512M", "memory=8G memory.minimum=6G", "memory.minimum=0", "memory.minimum=2G", "memory.shared=8M",
		"memory=1G cpu.numa=true numa[0].cpus=0 numa[0].memory=1G numa[0].hostnodes=0-1 numa[0].policy=bind"},
	{"bios=ovmf", "bios=seabios", "bios=ovmf efi_disk.pre_enrolled_keys=true tpm.version=v1.2", "bios=ovmf amd_sev.type=es amd_sev.allow_smt=false"},
	{"machine=pc", "machine=pc,viommu=virtio", "machine=q35", "machine=q35,viommu=intel", "machine=pc-q35-9.2"},
	{"agent.enabled=false", "agent.trim=true", "agent.enabled=true agent.type=isa"},
	{"hotplug=[]", "hotplug=usb,disk,network", "hotplug=cpu"},
	{"acpi=false on_boot=false", "tablet=false", "acpi=true tablet=true on_boot=true", "keyboard_layout=fr os_type=other"},
	{"startup.order=0", "startup.up_delay=5 startup.down_delay=0"},
	{"smbios.serial=a,b=c", "smbios.sku=ü smbios.uuid=0f8fad5b-d9cb-469f-a165-70867728950e"},
	{"network.vlan=7 network.firewall=true", "network.enabled=false", "network.model=e1000 network.bridge=lan", "network.trunks=5,10-12 network.rate_limit=1.5"},
	{"extra_networks[0].vlan=3", "extra_networks[0].enabled=false extra_networks[1].mac=02:00:5E:00:53:02", "extra_networks[0].vlan=4 extra_networks[1].vlan=3"},
	{"serial_devices=[]", "serial_devices=socket,/dev/ttyS1"},
	{"cdrom.file=local:iso/a.iso", "cdrom.interface=sata2", "cdrom.file=cdrom cdrom.interface=ide0"},
	{"vga.type=std", "vga.type=qxl vga.memory=32", "vga.clipboard=vnc"},
	{"audio.enabled=false", "audio.enabled=true", "audio.enabled=true audio.device=AC97 audio.driver=none"},
	{"watchdog.enabled=true", "watchdog.enabled=true watchdog.model=ib700 watchdog.action=reset"},
	{"rng.source=/dev/random", "rng.max_bytes=0 rng.period=1000"},
	{"hostpci[0].id=01:00.0 hostpci[0].rombar=false", "hostpci[0].mapping=gpu hostpci[0].device=hostpci1", "hostpci[0].mapping=nic hostpci[1].mapping=gpu hostpci[1].xvga=true"},
	{"usb[0].host=spice usb[0].usb3=true", "usb[0].mapping=key usb[1].host=1-2"},
	{"virtiofs[0].mapping=docs virtiofs[0].cache=never", "virtiofs[0].mapping=media virtiofs[0].direct_io=true"},
	{"disk.cache=none disk.backup=false", "disk.discard=false disk.ssd=false disk.serial=a,b", "disk.speed.read=0.5 disk.aio=threads"},
}

func drawVM(t *testing.T, random *rand.Rand) *model.VM {
	t.Helper()
	var typed []string
	for _, choices := range alternatives {
		if random.IntN(2) == 0 {
			typed = append(typed, strings.Fields(choices[random.IntN(len(choices))])...)
		}
	}
	layer, problems := model.ParseSettings(typed, model.Position{File: "--set"})
	if len(problems) > 0 {
		t.Fatalf("%v: %v", typed, problems)
	}
	return vmOfLayer(t, layer)
}

func vmOfLayer(t *testing.T, layer model.Layer) *model.VM {
	t.Helper()
	layer, _ = layer.With("name", "web", model.Position{})
	layer, _ = layer.With("cloud_init.ssh_keys", "[]", model.Position{})
	vms, problems := resolve(model.Single(oneHost, layer))
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return vms["web"]
}

// stored is a config as a host may give it back: with MACs and sizes, and properties in any order.
func stored(random *rand.Rand, params map[string]string) proxmox.Config {
	config := proxmox.Config{}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		parts := strings.Split(params[name], ",")
		if n, isNIC := numberIn("net", name); isNIC && !strings.Contains(params[name], ":") {
			parts[0] += fmt.Sprintf("=BC:24:11:00:00:%02X", n)
		}
		if name == "scsi0" && !strings.Contains(params[name], "size=") {
			parts[0], parts[1] = "tank:vm-100-disk-0", "size=20G"
		}
		if name != "affinity" && name != "args" {
			random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		}
		config[name] = strings.Join(parts, ",")
	}
	return config
}

func assertMatches(t *testing.T, vm *model.VM, config proxmox.Config, scope Scope) {
	t.Helper()
	if got := mustDiff(t, vm, config, scope, Devices(vm)); calls(got) != "" || got.Changes != nil {
		t.Fatalf("%s differs from %v: %+v", vm.Name, config, got)
	}
	for _, d := range disks(vm) {
		at := bind(drive, d, driveRows)
		if _, changes := DiffDrive(vm, at.key, d.of, config[at.name], scope); changes != nil {
			t.Fatalf("%s differs from %s: %v", at.key, config[at.name], changes)
		}
	}
}

func eachSeed(t *testing.T, check func(t *testing.T, random *rand.Rand)) {
	for seed := range uint64(300) {
		if !t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { check(t, rand.New(rand.NewPCG(seed, 0))) }) {
			return
		}
	}
}

func TestANewVMMatchesItsSpec(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		vm := drawVM(t, random)
		config := stored(random, created(t, vm))
		assertMatches(t, vm, config, Everything)
		assertMatches(t, vm, config, WrittenOnly)
	})
}

func TestADiffConvergesAndHarmsNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		old, vm, scope := drawVM(t, random), drawVM(t, random), Scope(random.IntN(2))
		before := stored(random, created(t, old))
		before["shares"], before["usb9"] = "500", "spice"
		after := applied(before, mustDiff(t, vm, before, scope, Devices(old)))
		after["scsi0"], _ = DiffDrive(vm, "disk", vm.Disk, before["scsi0"], scope)
		after = stored(random, after)
		assertMatches(t, vm, after, scope)

		if after["shares"] != "500" || after["usb9"] != "spice" || drive.parse(after["scsi0"]).Get("file") != "tank:vm-100-disk-0" {
			t.Errorf("lost what the spec does not manage: %v", after)
		}
		if c := current(after); c.number("vcpus") > c.cpus() || c.number("balloon") > c.mebibytes() {
			t.Errorf("Proxmox would refuse %v", after)
		}
		if had, has := network.parse(before["net0"]).Get("macaddr"), network.parse(after["net0"]).Get("macaddr"); had != "" && has != "" && had != has {
			t.Errorf("the MAC went from %s to %s", had, has)
		}
	})
}

func TestLayerMakesAVMLikeTheOriginal(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		original := drawVM(t, random)
		config := stored(random, created(t, original))
		twin := vmOfLayer(t, Layer(config))
		assertMatches(t, twin, config, Everything)
		assertLacksNothing(t, twin, original)
	})
}

func assertLacksNothing(t *testing.T, twin, original *model.VM) {
	t.Helper()
	config := proxmox.Config(created(t, twin))
	changes := mustDiff(t, original, config, Everything, Devices(twin)).Changes
	_, ofDisk := DiffDrive(original, "disk", original.Disk, config[original.Disk.Slot.String()], Everything)
	for _, change := range append(changes, ofDisk...) {
		if !strings.HasSuffix(change.Key, ".mac") && change.Key != "smbios.uuid" && change.Key != "name" {
			t.Errorf("the copy lacks %+v", change)
		}
	}
}

// FuzzConfig feeds any value of any parameter to all that reads a host's config.
func FuzzConfig(f *testing.F) {
	for name, value := range configOf(documented["every-option"]) {
		f.Add(name, value)
	}
	vm := &model.VM{}
	vm.Name, vm.Machine, vm.CPU.Affinity, vm.Network.Enabled, vm.Network.Trunks = "web", "q35", "0-3", true, []string{"1-5"}
	f.Fuzz(func(t *testing.T, name, value string) {
		config := proxmox.Config{name: value}
		Layer(config)
		NeedsToChange(proxmox.Params{name: value}, config)
		for _, change := range mustDiff(t, vm, config, Everything, []string{name}).Changes {
			if change.From != textutil.Printable(change.From) {
				t.Errorf("%q would reach the screen", change.From)
			}
		}
	})
}
