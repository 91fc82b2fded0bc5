package export_test

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/export"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

func TestAdoptingAnExportChangesOnlyTheFleet(t *testing.T) {
	type parameters = map[string]string
	cases := map[string]struct {
		vm       parameters
		defaults []string // of config.toml
		want     []string // in the file
		hidden   string
		noLogin  bool
	}{
		"defaults of the config that the VM lacks": {
			defaults: []string{
				"network.vlan=20", "cpu=8", "tags=mine", "extra_disks=10G", "description=ours", "tpm.enabled=true",
				"memory.minimum=256M", "disk.cache=writeback", "bios=ovmf", "machine=q35", "cpu.flags=+aes",
			},
		},
		"notes that look like a placeholder": {
			vm: parameters{"description": "runs on {host}"}, want: []string{"left alone on the VM: description"},
		},
		"a secret in the arguments": {
			vm:   parameters{"args": "-spice password=hunter2"},
			want: []string{"may hold a secret, so left out: kvm_arguments"}, hidden: "hunter2",
		},
		"two CD-ROMs and a device of the node": {
			vm:   parameters{"ide0": "none,media=cdrom", "ide2": "none,media=cdrom", "scsi3": "/dev/disk/by-id/ata-X,size=100G"},
			want: []string{"extra_cdroms", `"ide2"`, "left alone on the VM: scsi3"},
		},
		"a chosen MAC, and a gap between NICs": {
			vm:   parameters{"net2": "e1000=52:54:00:12:34:56,bridge=vmbr0,tag=7"},
			want: []string{"52:54:00:12:34:56", "vlan = 7"},
		},
		"cloud-init of Proxmox": {
			vm: parameters{
				"ide0": "local-lvm:cloudinit", "ciuser": "ops", "cipassword": "hunter2", "nameserver": "192.0.2.53",
				"ipconfig0": "ip=192.0.2.7/24,gw=192.0.2.1", "cicustom": "vendor=local:snippets/v.yaml",
			},
			want:   []string{`"192.0.2.7/24"`, `"192.0.2.1"`, `"ops"`, "from a VM: cloud_init.password", "the VM: cicustom"},
			hidden: "hunter2",
		},
		"no login anywhere": {
			vm: parameters{"ide0": "local-lvm:cloudinit"}, noLogin: true, want: []string{"ssh_keys = []"},
		},
		"no cloud-init": {noLogin: true, want: []string{`cloud_init.mode = "none"`}, hidden: "ssh_keys"},
		"a firewall and a backup job in the config that the VM lacks": {
			defaults: []string{"firewall.policy_in=drop", "backup_job=nightly", "ha.max_restart=2"},
			want:     []string{"firewall", "ha", `backup_job = ""`}, hidden: "a plan will show",
		},
		"raw volumes on file storage": {
			vm:   parameters{"bios": "ovmf", "efidisk0": "files:1,format=raw", "ide0": "files:cloudinit,format=raw"},
			want: []string{`efi_disk.format = "raw"`, `cloud_init.format = "raw"`},
		},
		"a template": {vm: parameters{"template": "1"}, want: []string{"template = true"}},
		"Windows": {vm: parameters{
			"ostype": "win11", "bios": "ovmf", "machine": "pc-q35-8.1", "efidisk0": "local-lvm:1,efitype=4m",
			"tpmstate0": "local-lvm:1,version=v2.0", "ide0": "local-lvm:64", "boot": "order=ide0;net0", "balloon": "0",
		}},
		"an I/O thread that the controller ignores": {vm: parameters{"scsi0": "local-lvm:20,iothread=1", "scsihw": "lsi"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			world, settings := simtest.Start(t)
			stored := parameters{"name": "old", "scsi0": "local-lvm:20", "net0": "virtio,bridge=vmbr0"}
			maps.Copy(stored, c.vm)
			world.Host("pve1").AddStorage(sim.Storage{ID: "files"})
			world.Host("pve1").AddVM(sim.VM{Status: "stopped", Config: stored})
			var problems model.Problems
			settings.Defaults, problems = settings.Defaults.WithSettings(c.defaults, model.Position{})
			check(t, problems.Err())
			if c.noLogin {
				settings.Defaults = settings.Defaults.Without("cloud_init")
			}
			engine := provision.New(settings, secrets.NewStore())
			defer engine.Close()

			path := filepath.Join(t.TempDir(), "lab.toml")
			file, _, err := engine.Export(t.Context(), export.Request{Selection: inventory.Selection{All: true}, Path: path})
			check(t, err)
			text := string(file.Text())
			t.Log(text)
			for _, want := range c.want {
				if !strings.Contains(text, want) {
					t.Errorf("the file lacks %q", want)
				}
			}
			if c.hidden != "" && strings.Contains(text, c.hidden) {
				t.Errorf("the file holds %q", c.hidden)
			}

			check(t, file.Save(false))
			fleet, err := config.LoadFleet(path)
			check(t, err)
			adoption, err := engine.Plan(t.Context(), plan.Request{Fleet: fleet, Adopt: file.ToAdopt()})
			check(t, err)
			item := adoption.Items[0]
			if !item.Acts() || len(item.Changes) != 1 || item.Changes[0].Key != "fleet" {
				t.Errorf("adopting it plans %s: %s %v", item.Action, item.Skipped, item.Changes)
			}
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
