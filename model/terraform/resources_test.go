package terraform

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
)

func wantNotes(t *testing.T, result *Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(result.Skipped.Error(), text) {
			t.Errorf("%q is not in\n%v", text, result.Skipped)
		}
	}
}

// outline is what makes a VM this VM: its source, size, disks, networks and addresses.
func outline(vm *model.VM) string {
	if vm == nil {
		return "missing"
	}
	source := vm.Image.Written
	if vm.Clone.Wanted() {
		source = fmt.Sprintf("clone(%d%s)", vm.Clone.VMID, vm.Clone.Name)
	}
	parts := []string{source, fmt.Sprintf("%dx%s", vm.CPU.Cores, vm.Memory.Size)}
	for _, disk := range vm.Disks() {
		parts = append(parts, fmt.Sprintf("%s=%s:%s%s", disk.Slot, disk.Storage, disk.Size, disk.Volume))
	}
	for number, nic := range vm.NICs() {
		parts = append(parts, fmt.Sprintf("net%d=%s.%d,%s", number, nic.Bridge, nic.VLAN, nic.IPv4))
	}
	return strings.Join(parts, " ")
}

func TestBPGThroughModulesAndProviders(t *testing.T) {
	result, vms := imported(t, "testdata/bpg")
	want(t, outline(vms["base"]), "debian-12 1x512M virtio0=local-lvm:8G net0=vmbr0.0,none")
	want(t, outline(vms["web-ams"]),
		"clone(0base) 2x4G virtio0=tank:30G virtio1=tank:100G net0=vmbr1.20,192.0.2.138/25")
	want(t, outline(vms["web-fra"]), "clone(0base) 4x4G virtio0=tank:30G net0=vmbr1.20,192.0.2.139/25")
	base, web := vms["base"], vms["web-fra"]
	want(t, []any{
		base.CPU.Type, base.SCSIHardware, base.OSType, base.Disk.Discard, base.Agent.Enabled, base.SerialDevices,
		base.Template, base.Image.Checksum.Algorithm,
	}, "[qemu64 virtio-scsi-pci other false false [] true sha256]")
	want(t, []any{web.Host, web.Nodes, web.CloudInit.Mode, web.Written("bios"), web.Written("scsi_hardware")},
		"[fra [n2] custom false false]")
	want(t, web.CloudInit.UserData, "#cloud-config\nhostname: web-fra\n\"packages\":\n- \"nginx\"\n")
	want(t, result.Managed[0].Addresses[:6], `[proxmox_virtual_environment_vm.base module.web["ams"].`+
		`proxmox_virtual_environment_vm.this module.web["ams"].proxmox_virtual_environment_file.user_data `+
		`module.web["ams"].proxmox_virtual_environment_firewall_options.this `+
		`module.web["ams"].proxmox_virtual_environment_firewall_rules.this module.web["ams"].proxmox_haresource.this]`)
	rule := web.Firewall.Rules[0]
	want(t, []any{web.Firewall.PolicyIn, web.Firewall.Groups, rule.Action, rule.Service, rule.From, *web.HA.MaxRestart},
		"[drop [office] accept 443/tcp 198.51.100.0/24 2]")
}

func TestTelmateInEveryShape(t *testing.T) {
	result, vms := imported(t, "testdata/telmate.tf")
	want(t, outline(vms["old-1"]),
		"clone(0base) 2x512M scsi0=local-lvm:10G virtio1=slow:512M net0=vmbr0.0,192.0.2.11/24 net1=vmbr1.7,dhcp")
	want(t, outline(vms["nested"]),
		"clone(9000) 4x8G virtio0=tank:32G scsi2=:0/dev/disk/by-id/wwn-1 net0=vmbr0.0,dhcp net2=vmbr2.0,none")
	want(t, outline(vms["flat"]), "clone(0base) 1x512M scsi1=tank:9G scsi0=tank:4G net0=.0,dhcp")
	old, nested := vms["old-1"], vms["nested"]
	want(t, []any{
		old.CPU.Type, old.OnBoot, old.Agent.Enabled, old.Tags, old.CloudInit.DNSServers, len(old.CloudInit.SSHKeys),
		old.Disk.SSD, old.Disk.Discard, old.Written("scsi_hardware"), old.Network.Gateway4, old.VMID,
	}, "[host false true [a b] [192.0.2.1 192.0.2.2] 1 true true false 192.0.2.1 301]")
	want(t, []any{
		nested.SCSIHardware, nested.CPU.Flags, nested.CloudInit.Slot, nested.CDROM.File, nested.Started, nested.OnBoot,
		nested.Nodes,
	}, "[lsi [+aes] ide2 local:iso/tools.iso false true [n1 n2]]")
	wantNotes(t, result, "local:snippets/web.yml is only on the host", "runs no provisioners")
	want(t, old.HA != nil, "true")
}

func TestNeverAWrongVM(t *testing.T) {
	const clone = "clone { vm_id = 9000 }\n"
	for body, note := range map[string]string{
		"clone { vm_id = var.open }":                             "clone.vm_id cannot be worked out: it depends on var.open (which has no",
		"clone { vm_id = try(other_thing.a.id, 9000) }":          "depends on other_thing.a",
		`clone { vm_id = "%{ for a in var.open }1%{ endfor }" }`: "depends on var.open",
		"cdrom { file_id = \"local:iso/a.iso\" }":                "it has no disk",
		"clone { vm_id = 5 }":                                    "the VM is left out: clone.vm_id",
		clone + "memory { dedicated = var.open }":                "memory.dedicated cannot",
		clone + "cpu { cores = foreign(1) }":                     "depends on foreign()",
		clone + "network_device { vlan_id = var.hidden }":        "depends on a sensitive value",
		clone + "count = var.open":                               "the whole block is left out",
		clone + "provider = proxmox.by[var.open]":                "its provider cannot be worked out",

		"disk {\ninterface = \"scsi0\"\nfile_id = var.open\n}":                          "disk.image cannot",
		clone + "dynamic \"disk\" {\nfor_each = var.open\ncontent {}\n}":                "disk cannot be worked out: it depends on var.open",
		clone + "dynamic \"disk\" {\nfor_each = 3\ncontent {}\n}":                       "disk cannot be worked out: it depends on an expression",
		clone + "initialization {\nip_config {\nipv4 { address = \"192.0.2.1\" }\n}\n}": "has no prefix length",
	} {
		err := refusal(inFolder(t, "main.tf", `
variable "hidden" {
  default   = 77
  sensitive = true
}
resource "other_thing" "a" {}
resource "proxmox_virtual_environment_vm" "a" {
name = "a"
`+body+"\n}"))
		first, _, _ := strings.Cut(fmt.Sprint(err), "\n")
		if !strings.Contains(first, note) || !strings.Contains(first, "main.tf:") {
			t.Errorf("%s\ngives %v; want first %q", body, err, note)
		}
	}
}

func TestAnUnknownSettingDoesNotGetTheProvidersDefault(t *testing.T) {
	result, vms := imported(t, inFolder(t, "main.tf", `resource "proxmox_virtual_environment_vm" "a" {
  name = "a"
  clone { vm_id = 9000 }
  cpu { type = var.open }
}`))
	want(t, []any{vms["a"].Written("cpu.type"), vms["a"].CPU.Cores}, "[false 1]")
	wantNotes(t, result, "main.tf:4: proxmox_virtual_environment_vm.a.cpu[0].type: left out")
}

func TestOtherListsAreNoVMs(t *testing.T) {
	for name, files := range map[string][]string{
		"volumes":    {"terraform.tfvars", `data = { a = { node = "n1", vmid = 9999, storage = "tank", disk = 4 } }`},
		"containers": {"terraform.tfvars", `all = { a = { cores = 1, memory = 512, unprivileged = true } }`},
		"sizes":      {"terraform.tfvars", `vm_sizes = { small = { cores = 1, memory = 512 } }`},
		"a list that a resource uses": {
			"terraform.tfvars", `all = { a = { cores = 1, memory = 512 } }`,
			"main.tf", `resource "proxmox_lxc" "a" { for_each = var.all }`,
		},
		"a leftover beside a VM resource": {
			"terraform.tfvars", `all = { a = { cores = 1, memory = 512 } }`,
			"main.tf", `resource "proxmox_vm_qemu" "a" { for_each = var.other }`,
		},
	} {
		if refusal(inFolder(t, files...)) == nil {
			t.Errorf("%s became VMs", name)
		}
	}
}

func TestStateAlone(t *testing.T) {
	for _, file := range []string{"terraform.tfstate", "show.json"} {
		result, vms := imported(t, filepath.Join("testdata/state", file))
		db := vms["db"]
		want(t, outline(db), "https://images.example/os.qcow2 2x4G scsi0=tank:20G scsi1=:0tank:vm-999-disk-0 "+
			"net0=vmbr0.0,192.0.2.5/24")
		want(t, []any{len(vms), db.VMID, db.Network.MAC, db.CloudInit.Password, db.Description, db.KVMArguments},
			"[1 120 02:00:5E:00:53:01   ]")
		want(t, result.Managed[0].Addresses,
			`[module.db.proxmox_virtual_environment_vm.this["it's"] proxmox_virtual_environment_file.user]`)
		wantNotes(t, result, "password: left out", "description: left out", "source_raw.data: left out")
	}
	result, vms := imported(t, "testdata/state/terraform.tfstate")
	want(t, vms["db"].Host, "home")
	wantNotes(t, result, "its host home is not in the config")
}

func TestStateFillsInWhatSourceCannotGive(t *testing.T) {
	dir := inFolder(t, "terraform.tfstate", `{"version": 4, "resources": [
  {"mode": "managed", "type": "proxmox_vm_qemu", "name": "a", "instances": [{"attributes": {
    "name": "shy-owl", "clone": "base", "memory": 1024, "scsihw": "pvscsi", "cipassword": "hunter2", "vmid": 140,
    "desc": "token hunter2-b"}}]},
  {"mode": "managed", "type": "proxmox_vm_qemu", "name": "c", "instances": [{"attributes": {"name": "c", "clone_id": 900}}]},
  {"mode": "managed", "type": "proxmox_vm_qemu", "name": "b", "instances": [
    {"index_key": 0, "attributes": {"name": "b0", "clone": "base", "cores": 3, "memory": 2048}},
    {"index_key": 0, "deposed": "1", "attributes": {"name": "gone", "clone": "base"}}]}]}`,
		"main.tf", `
resource "proxmox_vm_qemu" "a" {
  name       = random_pet.name.id
  clone      = var.template
  memory     = 4096
  cipassword = random_password.a.result
  desc       = "token ${var.join_token}"
}
resource "proxmox_vm_qemu" "b" { count = var.copies }`)
	result, vms := imported(t, dir)
	a := vms["shy-owl"]
	want(t, []any{result.VMs, a.Clone.Name, a.Memory.Size, a.SCSIHardware, a.CloudInit.Password, vms["b0"].CPU.Cores},
		"[[shy-owl c b0] base 4G pvscsi  3]")
	wantNotes(t, result, "proxmox_vm_qemu.c: taken from the state")
	if strings.Contains(result.Skipped.Error(), "whole block") {
		t.Errorf("a block that the state gave is named as left out:\n%v", result.Skipped)
	}
}

func TestBadStates(t *testing.T) {
	for text, message := range map[string]string{
		"{\n\"version\": hunter2":         "s.json:2: this is neither",
		`{"version": "hunter2"}`:          "this is neither",
		`{"version": 3}`:                  "this is neither",
		`{"encrypted_data": "hunter2=="}`: "encrypted",
	} {
		err := refusal(filepath.Join(inFolder(t, "s.json", text), "s.json"))
		if err == nil || !strings.Contains(err.Error(), message) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v; want %q", text, err, message)
		}
	}
}

// imported fails the test if the planted secret is in the file or in a message.
func TestSecretsInSourceStayThere(t *testing.T) {
	for _, use := range []string{
		`desc = var.hidden`,
		`desc = "a ${upper(var.hidden)} ${var.hidden}"`,
		`desc = yamlencode({ a = [var.hidden] })`,
		`desc = templatefile("t.tpl", { a = var.hidden })`,
		`desc = templatefile(var.hidden, {})`,
		`desc = file(var.hidden)`,
		`desc = file("token.txt")`,
		`desc = lookup({ a = var.hidden }, "a", null)`,
		`desc = coalesce("", one([var.hidden]))`,
		`desc = "log in with ${var.db.password}"`,
		`desc = tonumber(var.hidden)`,
		`tags = var.hidden`,
		`sshkeys = var.hidden`,
		`cicustom = "user=${var.hidden}"`,
		`cipassword = var.hidden`,
		`target_node = var.hidden`,
		"dynamic \"vga\" {\nfor_each = [var.hidden]\ncontent { type = vga.value }\n}",
	} {
		t.Run(use, func(t *testing.T) {
			_, vms := imported(t, inFolder(t, "t.tpl", "a ${a}", "token.txt", "a hunter2-file\n", "main.tf", `
variable "hidden" {
  default   = "hunter2"
  sensitive = true
}
variable "db" { default = { password = "hunter2-db" } }
resource "proxmox_vm_qemu" "a" {
name = "a"
clone = "base"
`+use+"\n}"))
			want(t, []any{len(vms), vms["a"].Description}, "[1 ]")
		})
	}
}

func TestModulesCanUseEachOthersOutputs(t *testing.T) {
	dir := inFolder(t, "vm/main.tf", `
variable "name" {}
variable "peer" {}
resource "proxmox_vm_qemu" "this" {
  name  = var.name
  clone = "base"
  desc  = var.peer
}
output "name" { value = var.name }`,
		".terraform/modules/modules.json", `{"Modules": [{"Key": "b", "Dir": "vm"}]}`,
		"main.tf", `
module "a" {
  source = "./vm"
  name   = "a"
  peer   = module.b.name
}
module "b" {
  source     = "registry.example/vm/proxmox"
  name       = "b"
  peer       = module.a.name
  depends_on = [module.a]
}
module "c" { source = "registry.example/other/proxmox" }`)
	result, vms := imported(t, dir)
	want(t, []any{vms["a"].Description, vms["b"].Description, vms["b"].After}, "[b a [a]]")
	want(t, result.Skipped[0].Key, "module.c")
}

func TestTheConfigNamesAHostAndKeepsAValueFromBeingLeftOut(t *testing.T) {
	dir := inFolder(t, "c.toml", `
hosts.home = { endpoint = "https://192.0.2.9:8006", username = "root@pam" }
defaults.cpu.cores = 8`, "main.tf", `
provider "proxmox" { endpoint = "https://192.0.2.9:8006/" }
resource "proxmox_virtual_environment_vm" "a" {
  name = "a"
  cpu { cores = 2 }
  disk {
    interface   = "scsi0"
    import_from = "local:import/a.qcow2"
  }
}`)
	settings, err := config.Load(filepath.Join(dir, "c.toml"))
	check(t, err)
	result, err := Import([]string{dir}, "", settings)
	check(t, err)
	lines := strings.Split(string(config.EncodeFleet(result.Fleet)), "\n")
	want(t, []any{slices.Contains(lines, `host = "home"`), slices.Contains(lines, "cpu.cores = 2")}, "[true true]")
}
