provider "proxmox" {
  pm_api_url          = "https://pve.example:8006/api2/json"
  pm_api_token_id     = "ops@pve!tf"
  pm_api_token_secret = "hunter2"
}

# Version 2: a disk's type is its bus, and its place in the list is its index.
resource "proxmox_vm_qemu" "old" {
  count       = 1
  name        = "old-${count.index + 1}"
  vmid        = 301 + count.index
  target_node = "n1"
  clone       = "base"
  os_type     = "cloud-init"
  cores       = 2
  agent       = 1
  tags        = "a;b"
  boot        = "cdn"
  hastate     = "started"
  disk {
    type    = "scsi"
    storage = "local-lvm"
    size    = "10G"
    ssd     = 1
    discard = "on"
  }
  disk {
    type    = "virtio"
    storage = "slow"
    size    = "512M"
  }
  network {
    model  = "virtio"
    bridge = "vmbr0"
    tag    = -1
  }
  network {
    model  = "e1000"
    bridge = "vmbr1"
    tag    = 7
  }
  ipconfig0       = "gw=192.0.2.1,ip=192.0.2.1${count.index + 1}/24"
  ipconfig1       = "ip=dhcp,gw=192.0.2.1"
  nameserver      = "192.0.2.1 192.0.2.2"
  ssh_private_key = "hunter2"
  sshkeys         = <<-END
    ${file("module/ops.pub")}
  END
  provisioner "local-exec" { command = "echo ${self.name}" }
}

# Version 3, with nested disks.
resource "proxmox_vm_qemu" "nested" {
  name               = "nested"
  target_nodes       = ["n1", "n2"]
  clone_id           = 9000
  memory             = 8192
  vm_state           = "stopped"
  start_at_node_boot = true
  boot               = "order=virtio0"
  cpu {
    cores = 4
    flags { aes = "on" }
  }
  disks {
    ide {
      ide0 {
        cdrom { iso = "local:iso/tools.iso" }
      }
      ide2 {
        cloudinit { storage = "tank" }
      }
    }
    scsi {
      scsi2 {
        passthrough { file = "/dev/disk/by-id/wwn-1" }
      }
    }
    virtio {
      virtio0 {
        disk {
          storage = "tank"
          size    = 32
        }
      }
    }
  }
  network {
    id     = 2
    model  = "virtio"
    bridge = "vmbr2"
  }
  network {
    id     = 0
    model  = "virtio"
    bridge = "vmbr0"
  }
  ipconfig0 = "ip=dhcp"
}

# Version 3, with a block for each disk.
resource "proxmox_vm_qemu" "flat" {
  name        = "flat"
  target_node = "n1"
  clone       = "base"
  boot        = "order=scsi1;net0"
  cicustom    = "user=local:snippets/web.yml"
  dynamic "disk" {
    for_each = { scsi0 = "4G", scsi1 = "9G" }
    content {
      slot    = disk.key
      storage = "tank"
      size    = disk.value
    }
  }
}
