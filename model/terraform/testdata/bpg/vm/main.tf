variable "name" {}
variable "template" { type = number }
variable "address" {}
variable "machine" {
  type = object({ node = string, cores = optional(number, 2), data_disks = optional(list(number), []) })
}

resource "proxmox_virtual_environment_file" "user_data" {
  node_name    = var.machine.node
  datastore_id = "local"
  content_type = "snippets"
  source_raw {
    file_name = "user-data.yml"
    data      = templatefile("${path.module}/user-data.tpl", { name = var.name, packages = ["nginx"] })
  }
}

resource "proxmox_virtual_environment_vm" "this" {
  name      = var.name
  node_name = var.machine.node
  clone { vm_id = var.template }
  cpu { cores = var.machine.cores }
  memory { dedicated = 4 * 1024 }
  dynamic "disk" {
    for_each = var.machine.data_disks
    iterator = data_disk
    content {
      interface    = "virtio${data_disk.key + 1}"
      datastore_id = "tank"
      size         = data_disk.value
    }
  }
  disk {
    interface    = "virtio0"
    datastore_id = "tank"
    size         = 30
  }
  network_device {
    bridge  = "vmbr1"
    vlan_id = 20
  }
  initialization {
    user_data_file_id = proxmox_virtual_environment_file.user_data.id
    ip_config {
      ipv4 { address = "${var.address}/25" }
    }
  }
  lifecycle { ignore_changes = [initialization] }
}

resource "proxmox_virtual_environment_firewall_rules" "this" {
  node_name = proxmox_virtual_environment_vm.this.node_name
  vm_id     = proxmox_virtual_environment_vm.this.vm_id
  rule { security_group = "office" }
  rule {
    type   = "in"
    action = "ACCEPT"
    proto  = "tcp"
    dport  = "443"
    source = "198.51.100.0/24"
  }
}

resource "proxmox_haresource" "this" {
  resource_id = "vm:${proxmox_virtual_environment_vm.this.vm_id}"
  max_restart = 2
}

resource "proxmox_virtual_environment_firewall_options" "this" {
  node_name = proxmox_virtual_environment_vm.this.node_name
  vm_id     = proxmox_virtual_environment_vm.this.vm_id
  enabled   = true
}
