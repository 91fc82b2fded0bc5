package vmconfig

import (
	"net/netip"
	"os"
	"reflect"
	"testing"

	"pvefleet/model"
	"pvefleet/model/units"
	"pvefleet/proxmox"
)

// readBack is the config that Proxmox VE 9.2 gave for a VM made from the fleet files in testdata.
func readBack(t *testing.T, name string) proxmox.Config {
	t.Helper()
	text, err := os.ReadFile("testdata/read-back/" + name + ".conf")
	if err != nil {
		t.Fatal(err)
	}
	return configOf(string(text))
}

func TestWhatProxmoxStoredMatchesTheSpec(t *testing.T) {
	for name, vm := range everyOption(t) {
		assertMatches(t, vm, readBack(t, name), Everything)
	}
}

func TestLayerCopiesEveryOption(t *testing.T) {
	for name, original := range everyOption(t) {
		t.Run(name, func(t *testing.T) {
			config := readBack(t, name)
			layer := Layer(config)
			for _, key := range []string{"name", "network.mac", "smbios.uuid", "network.ipv4", "network.gateway4", "cloud_init.password"} {
				if text, copied := layer.Text(key); copied {
					t.Errorf("%s = %s was copied", key, text)
				}
			}
			twin := vmOfLayer(t, layer)
			config["name"] = twin.Name
			assertMatches(t, twin, config, Everything)
			assertLacksNothing(t, twin, original)
			if len(twin.ExtraDisks) != len(original.ExtraDisks) || twin.CloudInit.Mode != original.CloudInit.Mode {
				t.Errorf("%d extra disks, mode %s", len(twin.ExtraDisks), twin.CloudInit.Mode)
			}
		})
	}
}

func TestLayerLeavesOutTheSeedAndBootsWithoutIt(t *testing.T) {
	vm := vmOfLayer(t, Layer(configOf(adopted+`
		boot: order=sata0;scsi30;net0
		scsi30: tank:vm-100-disk-1,size=4M
		virtio2: fast:vm-100-disk-2,size=1536M`)))
	if len(vm.ExtraDisks) != 1 || vm.ExtraDisks[0].Slot.String() != "virtio2" || vm.ExtraDisks[0].Storage != "fast" || vm.ExtraDisks[0].Size != 1536*units.MiB {
		t.Errorf("extra disks: %+v", vm.ExtraDisks)
	}
	if got := created(t, vm)["boot"]; got != "order=sata0;net0" || vm.Disk.Size != 32*units.GiB {
		t.Errorf("boot: %s, size %s", got, vm.Disk.Size)
	}
}

func TestDescribe(t *testing.T) {
	got := Describe(configOf(`
		name: web` + "\x1b[2J" + `
		description: mine
		lock: backup
		ciuser: ops
		tags: a;b c
		template: 1
		protection: 1
		agent: type=isa,enabled=1
		boot: order=ide2;virtio0
		ide2: tank:100/vm-100-cloudinit.qcow2,media=cdrom
		ide3: none,media=cdrom
		sata0: /dev/disk/by-path/pci-0000:01:00.0,size=1048576
		scsi10: tank:vm-100-disk-1,size=4M
		scsi2: tank:base-9-disk-0/vm-100-disk-2,size=1T
		virtio0: file=tank:vm-100-disk-0,size=2252M
		scsihw: lsi
		unused0: tank:vm-100-disk-9
		net10: model=e1000,macaddr=bc:24:11:00:00:0a
		net2: virtio=BC:24:11:00:00:02,bridge=vmbr0
		ipconfig2: ip=192.0.2.5/24,gw=192.0.2.1,ip6=2001:db8::5/64
		ipconfig10: ip=dhcp`))
	want := Facts{
		Name: "web", Lock: "backup", User: "ops", Tags: []string{"a", "b", "c"},
		Template: true, Protected: true, Agent: true, Cores: 1, Sockets: 1, Memory: 512 * units.MiB,
		Drives: []Drive{
			{Slot: model.Slot{Bus: model.IDE, Index: 2}, Volume: "tank:100/vm-100-cloudinit.qcow2", Format: "qcow2", Storage: "tank", CDROM: true, CloudInit: true},
			{Slot: model.Slot{Bus: model.IDE, Index: 3}, Volume: "none", Format: "raw", CDROM: true},
			{Slot: model.Slot{Bus: model.SCSI, Index: 2}, Volume: "tank:base-9-disk-0/vm-100-disk-2", Format: "raw", Storage: "tank", Size: units.TiB},
			{Slot: model.Slot{Bus: model.SCSI, Index: 10}, Volume: "tank:vm-100-disk-1", Format: "raw", Storage: "tank", Size: 4 * units.MiB},
			{Slot: model.Slot{Bus: model.VirtIO}, Volume: "tank:vm-100-disk-0", Format: "raw", Storage: "tank", Size: 2252 * units.MiB},
			{Slot: model.Slot{Bus: model.SATA}, Volume: "/dev/disk/by-path/pci-0000:01:00.0", Format: "raw", Size: units.MiB},
		},
		Boot: model.Slot{Bus: model.VirtIO},
		NICs: []NIC{
			{
				Index: 2, MAC: "BC:24:11:00:00:02", Bridge: "vmbr0", Gateways: []netip.Addr{netip.MustParseAddr("192.0.2.1")},
				Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.5/24"), netip.MustParsePrefix("2001:db8::5/64")},
			},
			{Index: 10, MAC: "BC:24:11:00:00:0A", DHCP: true},
		},
		Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.5/24"), netip.MustParsePrefix("2001:db8::5/64")},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestTheBootDiskWithoutAnOrder(t *testing.T) {
	const drives = "ide0: none,media=cdrom\nsata0: a:b\nvirtio0: a:c\nscsi1: a:d\n"
	for lines, want := range map[string]string{drives: "scsi1", drives + "boot: cdn\nbootdisk: sata0": "sata0", "boot: order=scsi0": ""} {
		if got := Describe(configOf(lines)).Boot.String(); got != want {
			t.Errorf("%s: got %q, want %q", lines, got, want)
		}
	}
}
