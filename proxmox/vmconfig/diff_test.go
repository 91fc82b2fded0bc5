package vmconfig

import (
	"slices"
	"strings"
	"testing"

	"pvefleet/proxmox"
)

// adopted is a VM that was made by hand: nothing in it is one of our defaults.
const adopted = `
	name: web
	cores: 4
	memory: 8192
	boot: order=sata0;net0
	sata0: tank:vm-100-disk-0,size=32G
	net0: e1000=BC:24:11:00:00:01,bridge=vmbr7,firewall=1
	smbios1: uuid=0f8fad5b-d9cb-469f-a165-70867728950e
`

func TestSpellingIsNoDifference(t *testing.T) {
	for _, c := range []struct{ spec, config string }{
		{``, ``},
		{"numa = []\nagent.wait_for_ipv4 = false", ``},
		{`memory = "8G"`, `memory: current=8192`},
		{`memory = { size = "8G", minimum = "8G" }`, ``},
		{`cpu = { cores = 4, sockets = 1, vcpus = 4, units = 100, limit = 0, numa = false, arch = "x86_64" }`, `cpulimit: 0`},
		{`cpu.limit = 1.5`, `cpulimit: 1.50`},
		{`cpu.units = 20000`, `cpuunits: 10000`},
		{`cpu.affinity = "0-2,5"`, `affinity: 5,0,1-2`},
		{`cpu = { type = "host", flags = ["+aes", "-pcid"] }`, `cpu: flags=-pcid;+aes,hidden=1,cputype=host`},
		{`cpu.type = "kvm64"`, ``},
		{`agent = { enabled = true, trim = false, type = "virtio" }`, `agent: enabled=1,freeze-fs=0`},
		{`agent.enabled = true`, `agent: yes`},
		{`agent.enabled = false`, ``},
		{"acpi = true\ntablet = true\non_boot = false\nbios = 'seabios'\nos_type = 'other'\nscsi_hardware = 'lsi'", `acpi: 1`},
		{`machine = "pc"`, ``},
		{`machine = "pc"`, `machine: pc-i440fx-9.2+pve1`},
		{`machine = "q35,viommu=intel"`, `machine: viommu=intel,type=pc-q35-10.0`},
		{`machine = "pc-q35-9.2"`, `machine: pc-q35-9.2+pve1`},
		{`hotplug = ["usb", "disk", "network"]`, `hotplug: 1`},
		{`hotplug = ["usb", "disk", "network"]`, ``},
		{`hotplug = ["cpu", "disk"]`, `hotplug: disk,cpu`},
		{`startup = { order = 2, up_delay = 0 }`, `startup: up=0,2,down=9`},
		{`network = { model = "e1000", mac = "bc:24:11:00:00:01" }`, `net0: macaddr=bc:24:11:00:00:01,model=e1000`},
		{`network = { trunks = ["20-22", "10"], rate_limit = 10, queues = 0, disconnected = false }`, `net0: virtio=BC:24:11:00:00:01,link_down=0,rate=10.0,trunks=10;20;21-22`},
		{`smbios.product = "box"`, `smbios1: product=box,uuid=0f8fad5b-d9cb-469f-a165-70867728950e`},
		{`smbios.uuid = "0F8FAD5B-D9CB-469F-A165-70867728950E"`, ``},
		{`hostpci = [{ id = "01:00.0", rombar = true }]`, `hostpci0: host=0000:01:00.0,vendor-id=0x10de`},
		{`usb = [{ host = "046d:c52b" }]`, `usb0: host=0x046D:0xC52B,usb3=0`},
		{`rng = { max_bytes = 1024, period = 1000 }`, `rng0: source=/dev/urandom`},
		{`watchdog = { enabled = true, model = "i6300esb", action = "reset" }`, `watchdog: model=i6300esb`},
		{`vga.type = "std"`, ``},
		{`cdrom = { file = "local:iso/a.iso", interface = "ide2" }`, `ide2: media=cdrom,size=4M,volume=local:iso/a.iso`},
	} {
		config := configOf(adopted + c.config)
		if got := mustDiff(t, vmOf(t, c.spec), config, WrittenOnly, nil); calls(got) != "" || got.Changes != nil {
			t.Errorf("%s against %s: %+v", c.spec, c.config, got)
		}
	}
}

func TestDiffChangesWhatWasWritten(t *testing.T) {
	const nicA, nicB = "net1: virtio=BC:24:11:00:00:0A,bridge=vmbr0", "net2: virtio=BC:24:11:00:00:0B,bridge=vmbr0"
	for name, c := range map[string]struct{ spec, config, made, want string }{
		"MAC and other properties stay": {spec: `network.vlan = 5`, want: "net0: e1000=BC:24:11:00:00:01,bridge=vmbr7,firewall=1,tag=5"},
		"another model keeps the MAC":   {spec: `network.model = "virtio"`, want: "net0: virtio=BC:24:11:00:00:01,bridge=vmbr7,firewall=1"},
		"a written MAC":                 {spec: `network.mac = "02:00:5e:00:53:01"`, want: "net0: e1000=02:00:5E:00:53:01,bridge=vmbr7,firewall=1"},
		"false is a value":              {spec: `network.firewall = false`, want: "net0: e1000=BC:24:11:00:00:01,bridge=vmbr7"},
		"zero is a value":               {spec: `cpu.limit = 0`, config: "cpulimit: 2", want: "delete cpulimit"},
		"back to a default":             {spec: `tablet = true`, config: "tablet: 0", want: "tablet: 1"},
		"a new NIC is whole":            {spec: `extra_networks = [{ vlan = 9 }]`, want: "net1: virtio,bridge=vmbr0,tag=9"},
		"an empty entry is a NIC":       {spec: `extra_networks = [{}]`, want: "net1: virtio,bridge=vmbr0"},
		"an inherited bridge follows": {
			spec: "network.bridge = 'vmbr7'\nextra_networks = [{}]", config: nicA, want: "net1: virtio=BC:24:11:00:00:0A,bridge=vmbr7",
		},
		"flags keep the CPU type":    {spec: `cpu.flags = ["+aes"]`, want: "cpu: flags=+aes,kvm64"},
		"trim leaves the agent off":  {spec: `agent.trim = true`, want: "agent: fstrim_cloned_disks=1,0"},
		"the agent's other settings": {spec: `agent.enabled = false`, config: "agent: 1,freeze-fs=0", want: "agent: 0,freeze-fs=0"},
		"a pinned machine stays":     {spec: `machine = "q35,viommu=intel"`, config: "machine: pc-q35-9.0", want: "machine: pc-q35-9.0,viommu=intel"},
		"another pin":                {spec: `machine = "pc-q35-9.2"`, config: "machine: pc-q35-9.0", want: "machine: pc-q35-9.2"},
		"the UUID stays": {
			spec: `smbios.sku = "a"`, config: "smbios1: uuid=0f8fad5b-d9cb-469f-a165-70867728950e,product=box",
			want: "smbios1: uuid=0f8fad5b-d9cb-469f-a165-70867728950e,product=Ym94,sku=YQ==,base64=1",
		},
		"OVMF brings its disk":        {spec: `bios = "ovmf"`, want: "bios: ovmf\nefidisk0: tank:1,efitype=4m"},
		"an EFI disk is never remade": {spec: "bios = 'ovmf'\nefi_disk.type = '4m'", config: "bios: ovmf\nefidisk0: tank:vm-100-disk-1,efitype=2m"},
		"a TPM":                       {spec: `tpm.version = "v2.0"`, want: "tpmstate0: tank:1,version=v2.0"},
		"vcpus come down":             {spec: `cpu.cores = 2`, config: "vcpus: 3", want: "cores: 2\nvcpus: 2"},
		"cores go up":                 {spec: `cpu.vcpus = 2`, config: "cores: 1", want: "cores: 2\nvcpus: 2"},
		"the balloon comes down":      {spec: `memory = "1G"`, config: "balloon: 4096", want: "balloon: 1024\nmemory: 1024"},
		"memory goes up":              {spec: `memory.minimum = "1G"`, config: "memory: 512", want: "balloon: 1024\nmemory: 2048"},
		"a legacy boot order":         {spec: `boot_order = ["scsi0"]`, config: "boot: cdn", want: "boot: order=scsi0"},
		"ours go, strays stay":        {config: nicA + "\n" + nicB + "\nwatchdog: ib700\nusb0: spice", made: "net1 watchdog usb3", want: "delete net1\ndelete watchdog"},
		"a stray serial port stays":   {spec: `serial_devices = ["socket"]`, config: "serial0: socket\nserial1: socket"},
		"only devices go":             {config: "ide2: tank:vm-100-disk-3\nide3: tank:vm-100-cloudinit,media=cdrom", made: "ide2 ide3 sata0 cores efidisk0"},
		"switched off in writing": {
			spec: "serial_devices = []\naudio.enabled = false\nnetwork.enabled = false", config: "serial0: socket\naudio0: device=AC97",
			want: "delete audio0\ndelete net0\ndelete serial0",
		},
		"a CD-ROM moves": {spec: `cdrom.interface = "sata1"`, config: "ide2: none,media=cdrom", made: "ide2", want: "delete ide2\nsata1: none,media=cdrom"},
		"a disc is ejected": {
			spec: `cdrom = { file = "none", interface = "ide2" }`, config: "ide2: local:iso/a.iso,media=cdrom,size=4M", want: "ide2: none,media=cdrom",
		},
		"another PCI device": {spec: `hostpci = [{ mapping = "nic" }]`, config: "hostpci0: 01:00,x-vga=1", want: "hostpci0: mapping=nic"},
		"a NIC that moves up leaves the VLAN behind": {
			spec: `extra_networks = [{}]`, config: nicA + ",tag=10\n" + nicB, made: "net0 net1 net2", want: "delete net2\n" + nicA,
		},
		"the last NIC goes and the first stays": {
			spec: `extra_networks = [{ vlan = 10 }]`, config: nicA + ",tag=10,firewall=1\n" + nicB, made: "net0 net1 net2", want: "delete net2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			vm, config := vmOf(t, c.spec), configOf(adopted+c.config)
			got := mustDiff(t, vm, config, WrittenOnly, strings.Fields(c.made))
			if calls(got) != c.want || (got.Changes == nil) != (c.want == "") {
				t.Errorf("got\n%s\nwant\n%s\nchanges: %v", calls(got), c.want, got.Changes)
			}
			if again := mustDiff(t, vm, applied(config, got), WrittenOnly, Devices(vm)); again.Changes != nil {
				t.Errorf("still differs: %v", again.Changes)
			}
		})
	}
}

func TestEverythingAddsOurDefaultsButKeepsTheRest(t *testing.T) {
	vm := vmOf(t, "")
	vm.Network.MAC, vm.BootOrder = "02:00:5E:00:53:01", []string{"sata0"}
	got := calls(mustDiff(t, vm, configOf(adopted+"bios: ovmf\nvga: serial0"), Everything, nil))
	want := "agent: 1\nboot: order=sata0\ncores: 2\ncpu: x86-64-v2-AES\nmemory: 2048\nnet0: virtio=BC:24:11:00:00:01,bridge=vmbr0,firewall=1\n" +
		"onboot: 1\nostype: l26\nscsihw: virtio-scsi-single\nserial0: socket"
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestChangesAreInOurWords(t *testing.T) {
	vm := vmOf(t, "memory = '16G'\nacpi = false\nextra_networks = [{}]\nnetwork.firewall = false\nsmbios.sku = 'b'")
	got := mustDiff(t, vm, configOf(adopted+"usb0: spice\nsmbios1: sku=G1sySmE=,base64=1"), WrittenOnly, []string{"usb0"}).Changes
	want := []Change{
		{"acpi", "true", "false"}, {"smbios.sku", "a", "b"}, {"memory.size", "8G", "16G"}, {"network.firewall", "true", "false"},
		{"extra_networks[0]", "", "net1: virtio,bridge=vmbr0"}, {"usb[0]", "usb0: spice", ""},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestACDROMNeverOverwritesADisk(t *testing.T) {
	for _, held := range []string{"tank:vm-100-disk-1,size=8G", "/dev/sdb", "tank:100/vm-100-cloudinit.qcow2,media=cdrom"} {
		_, err := Diff(vmOf(t, `cdrom.interface = "ide2"`), proxmox.Config{"ide2": held}, WrittenOnly, []string{"ide2"})
		if err == nil || !strings.Contains(err.Error(), "ide2 already holds a disk") {
			t.Errorf("%s: got %v", held, err)
		}
	}
}

func TestTheBootOrderIsSentAgainAfterACDROM(t *testing.T) {
	vm := vmOf(t, "cdrom.interface = 'ide2'\ndisk.interface = 'sata0'\nboot_order = ['sata0', 'net0']")
	config := configOf(adopted)
	got := mustDiff(t, vm, config, WrittenOnly, nil)
	if got.After["boot"] != "order=sata0;net0" {
		t.Errorf("After = %v", got.After)
	}
	if again := mustDiff(t, vm, applied(config, got), WrittenOnly, nil); again.After != nil {
		t.Errorf("After = %v with nothing to do", again.After)
	}
}

func TestDiffDrive(t *testing.T) {
	const held = "tank:vm-100-disk-1,backup=0,cache=none,discard=ignore,mbps_rd=10.0,serial=a%20b,size=8G,wwn=0x5000000000000001"
	vm := vmOf(t, `extra_disks = [{ size = 1, cache = "none", serial = "a b", speed.read = 10 }, { size = 1, backup = true, cache = "unsafe", speed.read = 0 }]`)
	for _, c := range []struct {
		row     int
		scope   Scope
		want    string
		changes int
	}{
		{0, WrittenOnly, held, 0},
		{0, Everything, strings.Replace(held, "ignore", "on", 1) + ",iothread=1,ssd=1", 3},
		{1, WrittenOnly, "tank:vm-100-disk-1,cache=unsafe,discard=ignore,serial=a%20b,size=8G,wwn=0x5000000000000001", 3},
	} {
		key := rowOf("extra_disks")(c.row)
		got, changes := DiffDrive(vm, key, vm.ExtraDisks[c.row], held, c.scope)
		if got != c.want || len(changes) != c.changes || c.changes > 0 && !strings.HasPrefix(changes[0].Key, key+".") {
			t.Errorf("%s: got %s, %v\nwant %s", key, got, changes, c.want)
		}
	}
}

func TestACDROMDoesNotJoinABootOrderThatNobodyWrote(t *testing.T) {
	config := proxmox.Config{"boot": "order=scsi0;net0", "scsi0": "local-lvm:vm-100-disk-0", "net0": "virtio"}
	got := mustDiff(t, vmOf(t, "cdrom.file = 'local:iso/a.iso'"), config, WrittenOnly, nil)
	if got.After["boot"] != config["boot"] {
		t.Errorf("After = %v", got.After)
	}
}
