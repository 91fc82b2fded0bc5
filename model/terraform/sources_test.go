package terraform

import (
	"fmt"
	"strings"
	"testing"
)

// bpgResource has a disk of 10G on tank, with more attributes in it.
func bpgResource(name, inDisk, rest string) string {
	return fmt.Sprintf(`resource "proxmox_virtual_environment_vm" %q {
  name = %q
  disk {
    interface    = "scsi0"
    datastore_id = "tank"
    size         = 10
    %s
  }
  %s
}
`, name, name, inDisk, rest)
}

func download(name, rest string) string {
	return fmt.Sprintf(`resource "proxmox_virtual_environment_download_file" %q {
  content_type = "iso"
  datastore_id = "local"
  %s
}
`, name, rest)
}

func TestInstallsFromAnISO(t *testing.T) {
	result, vms := imported(t, inFolder(t, "main.tf",
		download("iso", `url = "https://images.example/router.iso"`)+
			bpgResource("bpg", "", "cdrom { file_id = proxmox_virtual_environment_download_file.iso.id }")+
			bpgResource("copied", "file_id = proxmox_virtual_environment_download_file.iso.id", "")+
			bpgResource("blank", "", "")+
			bpgResource("open", "", "cdrom { file_id = var.open }")+`
resource "proxmox_vm_qemu" "two" {
  name = "two"
  iso  = "local:iso/old.iso"
  disk {
    type    = "virtio"
    storage = "tank"
    size    = "9G"
  }
}
resource "proxmox_vm_qemu" "three" {
  name = "three"
  disks {
    ide {
      ide0 {
        cdrom { iso = "local:iso/windows.iso" }
      }
      ide1 {
        cdrom { iso = "local:iso/drivers.iso" }
      }
    }
    sata {
      sata0 {
        disk {
          storage = "tank"
          size    = 64
        }
      }
    }
  }
}`))
	got := map[string]string{}
	for name, vm := range vms {
		got[name] = outline(vm) + " " + string(vm.CloudInit.Mode)
		for _, drive := range vm.CDROMs() {
			got[name] += " " + drive.Slot.String() + "=" + drive.File
		}
	}
	want(t, got, fmt.Sprint(map[string]string{
		"bpg":    "none 1x512M scsi0=tank:10G none ide3=local:iso/router.iso",
		"copied": "none 1x512M scsi0=tank:10G none",
		"blank":  "none 1x512M scsi0=tank:10G none",
		"two":    "none 1x512M virtio0=tank:9G none ide2=local:iso/old.iso",
		"three":  "none 1x512M sata0=tank:64G none ide0=local:iso/windows.iso ide1=local:iso/drivers.iso",
	}))
	wantNotes(t, result, "vm.open: the VM is left out, because cdrom.file_id cannot be worked out",
		"vm.copied: its disk is a copy of the ISO local:iso/router.iso", "vm.blank: it has no image, template or ISO")
	want(t, strings.Contains(result.Skipped.Error(), "SSH key"), "false")
	want(t, result.Managed[0].Addresses[:2],
		"[proxmox_virtual_environment_vm.bpg proxmox_virtual_environment_download_file.iso]")
}

func TestOnlyAVMWithCloudInitGetsIt(t *testing.T) {
	const image = `import_from = "local:import/os.qcow2"`
	result, vms := imported(t, inFolder(t, "main.tf",
		bpgResource("bare", image, "template = true")+
			bpgResource("seeded", image, "template = true\nvm_id = 900\ninitialization {}")+
			bpgResource("of-bare", "", "clone { vm_id = proxmox_virtual_environment_vm.bare.id }")+
			bpgResource("of-seeded", "", "clone { vm_id = 900 }")+
			bpgResource("of-other", "", "clone { vm_id = 901 }")+`
resource "proxmox_vm_qemu" "two" {
  name  = "two"
  clone = "base"
}
resource "proxmox_vm_qemu" "three" {
  count     = 2
  name      = "three-${count.index}"
  clone     = "base"
  ipconfig0 = count.index == 1 ? "ip=dhcp" : ""
  cpu { cores = 2 }
}`))
	modes := map[string]string{}
	for name, vm := range vms {
		modes[name] = string(vm.CloudInit.Mode)
	}
	want(t, modes, "map[bare:none of-bare:none of-other:native of-seeded:native seeded:native "+
		"three-0:none three-1:native two:native]")
	wantNotes(t, result, "vm.of-other: it has no cloud-init settings", "qemu.two: it has no cloud-init settings")
}

func TestCompressedDownloads(t *testing.T) {
	sum := strings.Repeat("ab", 32)
	result, vms := imported(t, inFolder(t, "main.tf",
		download("named", `url = "https://images.example/os.raw.zst"
  file_name = "os.img"
  decompression_algorithm = "zst"
  checksum_algorithm = "sha256"
  checksum = "`+sum+`"`)+
			download("unnamed", `url = "https://images.example/latest"
  file_name = "latest.img"
  decompression_algorithm = "gz"`)+
			bpgResource("named", "file_id = proxmox_virtual_environment_download_file.named.id", "")+
			bpgResource("unnamed", "file_id = proxmox_virtual_environment_download_file.unnamed.id", "")))
	image := vms["named"].Image
	want(t, []any{image.Location, image.IsPacked(), image.Checksum.Hex}, "[https://images.example/os.raw.zst true "+sum+"]")
	want(t, vms["unnamed"].Image.Location, "local:import/latest.qcow2")
	wantNotes(t, result, "vm.unnamed: its image is taken to be local:import/latest.qcow2")
}

func TestAnImageNamedThroughTerraformData(t *testing.T) {
	_, vms := imported(t, inFolder(t, "main.tf", `resource "terraform_data" "os" { input = { file = "os.qcow2" } }
`+bpgResource("a", `import_from = "local:import/${terraform_data.os.output.file}"`, "")))
	want(t, vms["a"].Image.Location, "local:import/os.qcow2")
}

func TestHARules(t *testing.T) {
	result, vms := imported(t, inFolder(t, "main.tf", `
resource "proxmox_virtual_environment_vm" "a" {
  for_each = toset(["db-1", "db-2", "web-1", "web-2", "web-3"])
  name     = each.key
  clone { vm_id = 9000 }
}
resource "proxmox_haresource" "a" {
  for_each    = proxmox_virtual_environment_vm.a
  resource_id = "vm:${each.value.vm_id}"
}
resource "proxmox_virtual_environment_harule" "pinned" {
  type      = "node-affinity"
  strict    = true
  resources = [proxmox_haresource.a["db-1"].id, proxmox_haresource.a["db-2"].resource_id]
  nodes     = { n1 = null, n2 = 2 }
}
resource "proxmox_harule" "preferred" {
  type      = "node-affinity"
  resources = ["vm:${proxmox_virtual_environment_vm.a["web-1"].id}"]
  nodes     = { n1 = 1 }
}
resource "proxmox_harule" "apart" {
  for_each  = toset(["db", "web"])
  type      = "resource-affinity"
  affinity  = "negative"
  resources = [for n in [1, 2] : proxmox_haresource.a["${each.key}-${n}"].id]
}`))
	got := map[string]string{}
	for name, vm := range vms {
		got[name] = fmt.Sprint(vm.HA.Nodes, vm.HA.Apart)
	}
	want(t, got, "map[db-1:[n1 n2] true db-2:[n1 n2] true web-1:[] false web-2:[] false web-3:[] false]")
	wantNotes(t, result, "pinned: the priorities of its nodes", "preferred: left out, because the rule only prefers",
		"apart: left out, because its VMs are not the copies of one spec")
	want(t, strings.Count(strings.Join(result.Managed[0].Addresses, " "), "harule"), "4")
}

func TestAnHARuleInTheStateKeepsANodeWithoutPriority(t *testing.T) {
	_, vms := imported(t, inFolder(t, "terraform.tfstate", `{"version": 4, "resources": [
  {"mode": "managed", "type": "proxmox_virtual_environment_vm", "name": "a",
    "instances": [{"attributes": {"name": "a", "vm_id": 120, "clone": [{"vm_id": 900}]}}]},
  {"mode": "managed", "type": "proxmox_haresource", "name": "a", "instances": [{"attributes": {"resource_id": "vm:120"}}]},
  {"mode": "managed", "type": "proxmox_harule", "name": "a", "instances": [{"attributes": {
    "type": "node-affinity", "strict": true, "resources": ["vm:120"], "nodes": {"n1": null, "n2": null}}}]}]}`))
	want(t, vms["a"].HA.Nodes, "[n1 n2]")
}

func TestAFirewallWithAnUnknownPolicyIsLeftOut(t *testing.T) {
	result, vms := imported(t, inFolder(t, "main.tf", bpgResource("a", "", "vm_id = 120\nclone { vm_id = 900 }")+`
resource "proxmox_virtual_environment_firewall_options" "a" {
  vm_id         = 120
  enabled       = true
  output_policy = var.open
}`))
	want(t, vms["a"].Firewall == nil, "true")
	wantNotes(t, result, "its options are not known")
}

func TestAFirewallCoversOnlyTheNICsThatItCovered(t *testing.T) {
	_, vms := imported(t, inFolder(t, "main.tf", bpgResource("a", "", `vm_id = 120
  network_device {}
  network_device { firewall = true }
  network_device {}`)+`
resource "proxmox_virtual_environment_firewall_options" "a" {
  vm_id   = 120
  enabled = true
}`))
	var flags []bool
	for _, nic := range vms["a"].NICs() {
		flags = append(flags, nic.Firewall)
	}
	want(t, flags, "[false true false]")
}
