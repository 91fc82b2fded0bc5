locals {
  sites = yamldecode(file("${path.module}/sites.yml"))
}

provider "proxmox" {
  alias    = "site"
  for_each = local.sites
  endpoint = "https://${each.key}.example:8006"
}

resource "proxmox_virtual_environment_download_file" "debian" {
  provider           = proxmox.site["ams"]
  node_name          = "n1"
  datastore_id       = "local"
  content_type       = "iso"
  url                = "https://cloud.debian.org/images/cloud/bookworm/latest/debian-12-genericcloud-amd64.qcow2"
  file_name          = "debian.img"
  checksum_algorithm = "sha256"
  checksum           = sha256("an image")
}

resource "proxmox_virtual_environment_vm" "base" {
  provider  = proxmox.site["ams"]
  name      = "base"
  node_name = "n1"
  template  = true
  disk {
    interface = "virtio0"
    file_id   = proxmox_virtual_environment_download_file.debian.id
  }
  network_device {}
  initialization {}
}

module "web" {
  source    = "./vm"
  for_each  = local.sites
  providers = { proxmox = proxmox.site[each.key] }
  name      = "web-${each.key}"
  template  = proxmox_virtual_environment_vm.base.vm_id
  machine   = each.value
  address   = cidrhost(cidrsubnet("192.0.2.0/24", 1, 1), 10 + index(keys(local.sites), each.key))
}
