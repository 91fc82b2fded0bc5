package vmconfig

import (
	"slices"
	"strings"
	"testing"

	"pvefleet/proxmox"
)

func needsText(needs []Need) string {
	var lines []string
	for _, need := range needs {
		what := need.Privilege
		if need.Root {
			what = "root"
		}
		lines = append(lines, strings.Join(strings.Fields(need.Key+" "+what+" "+need.Or+" "+need.Path), " "))
	}
	return strings.Join(lines, "; ")
}

// The expected values follow the checks in qemu-server's API2/Qemu.pm.
func TestNeeds(t *testing.T) {
	for params, want := range map[string]string{
		"cores: 2":                         "cpu.cores VM.Config.CPU",
		"numa: 1":                          "cpu.numa VM.Config.CPU",
		"numa1: cpus=0":                    "numa1 VM.Config.CPU",
		"cpu: custom-mine":                 "cpu VM.Config.CPU; cpu.type Mapping.Use /mapping/cpu/mine",
		"balloon: 0":                       "memory.minimum VM.Config.Memory",
		"boot: order=scsi0":                "boot_order VM.Config.Disk",
		"bios: ovmf":                       "bios VM.Config.Options",
		"machine: q35":                     "machine VM.Config.HWType",
		"protection: 1":                    "protection VM.Config.Options",
		"startup: order=1":                 "startup VM.Config.Options; startup Sys.Modify /",
		"net2: virtio":                     "extra_networks[1] VM.Config.Network",
		"ipconfig0: ip=dhcp":               "network VM.Config.Cloudinit VM.Config.Network",
		"scsi0: tank:8":                    "disk VM.Config.Disk",
		"scsi1: /dev/disk/by-path/pci-0:1": "disk VM.Config.Disk; extra_disks root",
		"efidisk0: tank:1":                 "efi_disk VM.Config.Disk",
		"ide2: tank:cloudinit":             "cloud_init VM.Config.CDROM; cloud_init VM.Config.Cloudinit",
		"ide2: none,media=cdrom":           "cdrom VM.Config.CDROM",
		"ide2: cdrom,media=cdrom":          "cdrom VM.Config.CDROM; cdrom.file Sys.Console /",
		"usb0: spice":                      "usb[0] VM.Config.HWType",
		"usb1: mapping=key":                "usb[1] VM.Config.HWType; usb[1].mapping Mapping.Use /mapping/usb/key",
		"hostpci0: mapping=gpu":            "hostpci0 VM.Config.HWType; hostpci0.mapping Mapping.Use /mapping/pci/gpu",
		"virtiofs0: share":                 "virtiofs[0] VM.Config.Disk; virtiofs[0].mapping Mapping.Use /mapping/dir/share",
		"rng0: /dev/hwrng":                 "rng VM.Config.HWType; rng.source Mapping.Use /mapping/hwrng",
		"delete: args,net0":                "kvm_arguments root; network VM.Config.Network",
		"vmid: 100\npool: a\ndigest: 1":    "",
	} {
		if got := needsText(Needs(proxmox.Params(configOf(params)))); got != want {
			t.Errorf("%s:\n got %s\nwant %s", params, got, want)
		}
	}
}

func TestOnlyRootOptionsNeedRoot(t *testing.T) {
	want := map[string][]string{
		"every-option-prepared": {"hook_script"},
		"every-option-root": {
			"amd_sev", "cpu.affinity", "cpu.arch", "hostpci2.id", "hostpci2.rom_file", "kvm_arguments", "memory.hugepages",
			"memory.keep_hugepages", "memory.shared", "serial_devices", "usb[0].host",
		},
	}
	for name, vm := range everyOption(t) {
		var got []string
		for _, need := range Needs(created(t, vm)) {
			if need.Root {
				got = append(got, need.Key)
			}
		}
		if slices.Sort(got); !slices.Equal(got, want[name]) {
			t.Errorf("%s: got %v, want %v", name, got, want[name])
		}
	}
}

func TestChangingADeviceNeedsWhatMakingItDid(t *testing.T) {
	config := configOf("usb0: 1-2\nserial0: /dev/ttyS0\nide2: cdrom,media=cdrom\ncpu: custom-mine")
	for params, want := range map[string]string{
		"usb0: spice":                 "usb[0] VM.Config.HWType; usb[0].host root",
		"delete: serial0":             "serial_devices VM.Config.HWType; serial_devices root",
		"delete: ide2":                "cdrom VM.Config.CDROM",
		"cpu: custom-mine,flags=+aes": "cpu VM.Config.CPU",
		"cpu: host":                   "cpu VM.Config.CPU",
	} {
		if got := needsText(NeedsToChange(proxmox.Params(configOf(params)), config)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", params, got, want)
		}
	}
}
