variable "token" { sensitive = true }
variable "password" { sensitive = true }
variable "join" { sensitive = true }
variable "workers" { default = 1 }
variable "pool" {}
variable "sites" {
  type = map(object({ cores = optional(number, 2) }))
}

locals {
  prefix = "k3s"
  image  = { node_name = "n1", datastore_id = "local", content_type = "import", file_name = "debian-12.qcow2" }
  login  = { datastore_id = "local", username = "ops", ssh_keys = [trimspace(file("${path.module}/ops.pub"))] }
}

provider "proxmox" {
  endpoint  = "https://main.example:8006/"
  api_token = var.token
  ssh { agent = true }
}

provider "proxmox" {
  alias    = "lab"
  endpoint = "https://192.0.2.7:8006/api2/json"
  username = "root@pam"
  password = "hunter2"
  insecure = true
}

module "worker" {
  source = "github.com/GingerGraham/terraform-bgp-proxmox-vm-cloudimage"
  count  = var.workers

  vm_name               = format("%s-worker-%02d", local.prefix, count.index + 1)
  cluster_nodes         = ["n1", "n2"]
  pool_id               = var.pool
  tags_role             = ["worker"]
  cloud_image_reference = local.image
  disk_datastore        = "local-lvm"
  disk_interface        = "virtio"
  disk_ssd              = true
  additional_disks      = [{ size = 50 }, { interface = "virtio3" }]
  network_bridge        = "vmbr0"
  cloud_init_mode       = "builtin"
  cloud_init_builtin = merge(local.login, {
    password = var.password
    runcmd   = ["echo 'a: b' # c", "join ${var.join}"]
  })
  depends_on = [module.db]
}

module "db" {
  source    = "./modules/vm"
  for_each  = var.sites
  providers = { proxmox = proxmox.lab }

  vm_name                  = "db-${each.key}"
  node_name                = "lab1"
  strict_provider_defaults = true
  cpu_cores                = each.value.cores
  cloud_image_reference    = local.image
  disk_datastore           = "tank"
  network_bridge           = "vmbr1"
  cloud_init_mode          = "native"
  cloud_init_native = {
    user_name    = "ops"
    ssh_keys     = concat(local.login.ssh_keys, [tls_private_key.ci.public_key_openssh])
    ipv4_address = "${cidrhost("192.0.2.0/24", each.key == "ams" ? 20 : -2)}/24"
    ipv4_gateway = "192.0.2.1"
  }
}

module "web" {
  source                = "./modules/vm"
  for_each              = toset(["web", "bad_name"])
  vm_name               = each.value
  tags_global           = []
  cloud_image_reference = merge(local.image, { content_type = "iso", file_name = "noble-server-cloudimg-amd64.img" })
  cloud_init_custom     = { user_data = file("web.yml") }
}

module "templated" {
  source            = "./modules/vm"
  vm_name           = "templated"
  disk_datastore    = "tank"
  cloud_init_custom = { user_data = templatefile("web.tpl", { secret = "hunter2" }) }
}

module "dynamic" {
  source         = "./modules/vm"
  for_each       = data.external.list.result
  vm_name        = each.key
  disk_datastore = "tank"
}

resource "tls_private_key" "ci" {}

output "address" { value = module.db["ams"].ipv4_addresses }
