package vmconfig

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/units"
	"pvefleet/proxmox"
)

// The expected values follow qm.conf(5) and the API viewer.
var documented = map[string]string{
	"every-option": `
		name: every-option
		acpi: 0
		agent: 1,fstrim_cloned_disks=1,type=isa
		audio0: device=ich9-intel-hda,driver=none
		balloon: 512
		bios: ovmf
		boot: order=virtio0;ide2;net0
		cores: 1
		cpu: x86-64-v3,flags=+aes;-pcid
		cpulimit: 1.5
		cpuunits: 200
		efidisk0: tank:1,efitype=4m,pre-enrolled-keys=1,format=raw
		hotplug: disk,network,cpu
		ide2: none,media=cdrom
		keyboard: de-ch
		machine: q35,viommu=virtio
		memory: 1024
		net0: virtio=02:00:5E:00:53:01,bridge=vmbr0,tag=10,mtu=1400,queues=2,rate=12.5,firewall=1,link_down=1
		net2: e1000,bridge=vmbr0,trunks=10;20-30
		numa: 1
		numa0: cpus=0,memory=512,hostnodes=0,policy=preferred
		numa1: cpus=1,memory=512
		ostype: l26
		rng0: /dev/urandom,max_bytes=0,period=500
		sata0: tank:0.5,discard=on,ssd=1
		scsi1: tank:1,ssd=1
		scsihw: virtio-scsi-single
		serial0: socket
		serial1: socket
		smbios1: family=ZmxlZXQ=,manufacturer=RXhhbXBsZSwgSW5jLg==,product=YT1i,serial=Uy9OIDE=,sku=w7w=,version=MS4w,uuid=0f8fad5b-d9cb-469f-a165-70867728950e,base64=1
		sockets: 2
		startup: order=0,up=30,down=60
		tablet: 0
		tpmstate0: tank:1,version=v2.0
		usb0: spice,usb3=1
		vcpus: 1
		vga: qxl,memory=32,clipboard=vnc
		virtio0: tank:0,import-from=local:import/image.qcow2,format=raw,aio=threads,cache=writeback,serial=root%2C%201,backup=0,replicate=0,discard=on,iothread=1,mbps_rd=100,mbps_wr=50.5,mbps_rd_max=200,mbps_wr_max=150,iops_rd=1000,iops_wr=500,iops_rd_max=2000,iops_wr_max=1500
		watchdog: ib700,action=poweroff`,
	"every-option-native": `
		name: every-option-native
		balloon: 0
		boot: order=scsi0
		cipassword: HASH
		ciupgrade: 0
		ciuser: ops
		cores: 2
		cpu: x86-64-v2-AES
		hotplug: 0
		ipconfig0: ip=192.0.2.11/24,gw=192.0.2.1,ip6=2001:db8::11/64,gw6=2001:db8::1
		ipconfig1: ip=dhcp,ip6=auto
		machine: q35
		memory: 1536
		nameserver: 192.0.2.53 2001:db8::53
		net0: virtio,bridge=vmbr0
		net1: virtio,bridge=vmbr0
		onboot: 1
		ostype: l24
		scsi0: tank:0,import-from=local:import/image.qcow2,discard=on,ssd=1
		scsi5: tank:cloudinit,format=raw
		scsihw: pvscsi
		searchdomain: lab.example
		smbios1: product=bmF0aXZl,uuid=UUID,base64=1
		sshkeys: ssh-ed25519%20AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f%20ops%40desk.example`,
	"every-option-root": usual + `
		name: every-option-root
		affinity: 0,1
		amd-sev: snp,allow-smt=0,kernel-hashes=1,no-debug=1,no-key-sharing=1
		arch: x86_64
		args: -fw_cfg name=opt/example,string=a=b
		bios: ovmf
		hostpci2: 0000:01:00.0,mdev=nvidia-63,pcie=1,rombar=0,romfile=vbios.bin,x-vga=1
		hugepages: 2
		ivshmem: size=32
		keephugepages: 1
		machine: q35
		numa: 1
		serial1: /dev/ttyS0
		usb0: 046d:c52b`,
	"every-option-prepared": usual + `
		name: every-option-prepared
		hookscript: local:snippets/hook.sh
		hostpci0: mapping=gpu
		ide3: cdrom,media=cdrom
		rng0: /dev/hwrng
		usb0: mapping=dongle
		virtiofs0: share,cache=always,direct-io=1,expose-acl=1,expose-xattr=1`,
}

// usual is what a name alone gives, but for onboot.
const usual = `
	name: web
	agent: 1
	boot: order=scsi0
	cores: 2
	cpu: x86-64-v2-AES
	memory: 2048
	net0: virtio,bridge=vmbr0
	ostype: l26
	scsi0: tank:0,import-from=local:import/image.qcow2,discard=on,iothread=1,ssd=1
	scsihw: virtio-scsi-single
	serial0: socket`

var (
	sha512Crypt = regexp.MustCompile(`^\$6\$(rounds=\d+\$)?[./0-9A-Za-z]+\$[./0-9A-Za-z]{86}$`)
	uuidV4      = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`)
)

func assertParams(t *testing.T, got proxmox.Params, want proxmox.Config) {
	t.Helper()
	both := maps.Clone(want)
	maps.Copy(both, got)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if got[name] != want[name] {
			t.Errorf("%s:\n got %q\nwant %q", name, got[name], want[name])
		}
	}
}

func TestEveryOptionReachesItsParameter(t *testing.T) {
	for name, vm := range everyOption(t) {
		t.Run(name, func(t *testing.T) {
			params := created(t, vm)
			if vm.CloudInit.Mode == model.ModeNative {
				params["cipassword"] = sha512Crypt.ReplaceAllString(params["cipassword"], "HASH")
				params["smbios1"] = uuidV4.ReplaceAllString(params["smbios1"], "UUID")
			}
			assertParams(t, params, configOf(documented[name]))
		})
	}
}

func TestANameAloneSendsLittleAndNeedsNoRoot(t *testing.T) {
	params := created(t, vmOf(t, ""))
	assertParams(t, params, configOf(usual+"\nonboot: 1"))
	for _, need := range Needs(params) {
		if need.Root || need.Path != "" {
			t.Errorf("needs %+v", need)
		}
	}
}

func TestEachVMGetsItsOwnUUID(t *testing.T) {
	vm := vmOf(t, `smbios.serial = "1"`)
	if first, second := created(t, vm)["smbios1"], created(t, vm)["smbios1"]; first == second {
		t.Errorf("both got %s", first)
	}
}

func TestSizesArePlainDigits(t *testing.T) {
	for size, want := range map[units.Size]string{
		99 * units.GiB: "tank:99", 100 * units.GiB: "tank:100", 1000 * units.GiB: "tank:1000",
		1024 * units.TiB: "tank:1048576", units.MiB: "tank:0.0009765625",
	} {
		if got := NewDrive(model.Disk{Storage: "tank", Size: size, Backup: true, Replicate: true}, ""); got != want {
			t.Errorf("%d bytes: got %s, want %s", size, got, want)
		}
	}
}

func TestAnExistingVolumeIsAttachedAsItIs(t *testing.T) {
	vm := vmOf(t, `extra_disks = [{ volume = "tank:vm-900-disk-0", interface = "virtio" }]`)
	if got, want := created(t, vm)["virtio0"], "tank:vm-900-disk-0,discard=on,iothread=1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNativeFields(t *testing.T) {
	vm := vmOf(t, "cloud_init = { mode = 'native', upgrade = true }")
	vm.CloudInit.SSHKeys = []string{"ssh-rsa AA+/== a b%20", "ssh-ed25519 BB ü"}
	params, err := FirstBoot(vm)
	if err != nil {
		t.Fatal(err)
	}
	keys, _ := url.PathUnescape(params["sshkeys"])
	if !regexp.MustCompile(`^[-%a-zA-Z0-9_.!~*'()]+$`).MatchString(params["sshkeys"]) || keys != strings.Join(vm.CloudInit.SSHKeys, "\n") {
		t.Errorf("sshkeys = %s", params["sshkeys"])
	}
	if value, sent := params["ciupgrade"]; sent {
		t.Errorf("ciupgrade = %s, though on is Proxmox's default", value)
	}
	if _, err := FirstBoot(vmOf(t, "cloud_init.mode = 'native'\nnetwork.ipv4 = '192.0.2.5-192.0.2.9/24'")); err == nil {
		t.Error("a range was sent as an address")
	}
}

// The model refuses most of these first, but the engine also fills in text from hosts.
func TestTextCannotAddAProperty(t *testing.T) {
	for key, spoil := range map[string]func(*model.VM){
		"network.bridge":          func(vm *model.VM) { vm.Network.Bridge = "vmbr0,tag=7" },
		"cpu.type":                func(vm *model.VM) { vm.CPU.Type = "host,hidden=1" },
		"machine":                 func(vm *model.VM) { vm.Machine = "q35,viommu=intel,enable-s3=1" },
		"disk.cache":              func(vm *model.VM) { vm.Disk.Cache = "none,ro=1" },
		"kvm_arguments":           func(vm *model.VM) { vm.KVMArguments = "-a\nhookscript: x" },
		"hostpci[0].rom_file":     func(vm *model.VM) { vm.HostPCI = []model.PCIDevice{{ROMFile: "a,host=01:00"}} },
		"efi_disk.storage":        func(vm *model.VM) { vm.EFIDisk = &model.EFIDisk{Storage: "a:1,size=1"} },
		"cloud_init.dns_domain":   func(vm *model.VM) { vm.CloudInit.Mode, vm.CloudInit.DNSDomain = model.ModeNative, "a\nb" },
		"extra_networks[0].model": func(vm *model.VM) { vm.ExtraNetworks = []nic{{Enabled: true, Model: "e1000,tag=7"}} },
	} {
		vm := vmOf(t, "")
		spoil(vm)
		if _, err := Settings(vm); err == nil || !strings.HasPrefix(err.Error(), key+": ") {
			t.Errorf("%s: got %v", key, err)
		}
	}

	vm := vmOf(t, "")
	vm.CPU.Type = "hidden=1"
	if got := created(t, vm)["cpu"]; got != "cputype=hidden=1" {
		t.Errorf("a bare value became a property: %s", got)
	}
	value := NewDrive(model.Disk{Storage: "a,ro=1", Format: "raw,ro=1", Serial: "x,ro=1"}, "local:import/a,ro=1")
	if proxmox.ParseProperties(value, "file").Has("ro") {
		t.Errorf("text became a drive option: %s", value)
	}
}

func TestDevices(t *testing.T) {
	got := strings.Join(Devices(everyOption(t)["every-option"]), " ")
	if want := "audio0 ide2 net0 net2 numa0 numa1 rng0 serial0 serial1 usb0 vga watchdog"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
