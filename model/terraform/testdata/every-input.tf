module "all" {
  source                               = "example/proxmox-vm-linux-cloudinit/proxmox"
  vm_name                              = "all"
  hostname                             = "all.lab.example"
  vm_id                                = 1000
  node_name                            = "n1"
  cluster_nodes                        = ["n2"]
  strict_provider_defaults             = false
  description                          = "Line one\n\"two\" {braces}"
  tags_global                          = ["a"]
  tags_environment                     = ["b"]
  tags_role                            = ["c"]
  tags_instance                        = ["d"]
  tags                                 = ["e"]
  pool_id                              = "prod"
  cloud_image_reference                = { node_name = "n1", datastore_id = "nfs", content_type = "import", file_name = "x.qcow2" }
  cloud_image_lookup_enabled           = true
  clone                                = null
  cpu_cores                            = 4
  cpu_type                             = "host"
  cpu_additional                       = { architecture = "x86_64", flags = ["+aes"], hotplugged = 2, limit = 1.5, numa = true, sockets = 1, units = 200, affinity = "0-3" }
  assigned_memory                      = 8192
  minimum_memory                       = 0
  memory_additional                    = { shared = 64, hugepages = "2", keep_hugepages = true }
  numa                                 = [{ device = "numa0", cpus = "0-1;2-3", memory = 8192, hostnodes = "0", policy = "bind" }]
  disk_datastore                       = "fast"
  disk_interface                       = "SCSI"
  disk_size_gb                         = 100
  disk_discard                         = "ignore"
  disk_iothread                        = true
  disk_ssd                             = false
  disk_advanced                        = { aio = "threads", backup = false, cache = "writeback", file_format = "qcow2", replicate = false, serial = "root", speed = { read = 10, read_burstable = 20, iops_write = 100, iops_write_burstable = 200 } }
  additional_disks                     = [{ size = 1000, datastore_id = "slow", discard = "on", interface = "" }, { import_from = "nfs:import/data.raw" }, { datastore_id = "slow", path_in_datastore = "vm-9-disk-0", size = 4 }]
  scsi_hardware                        = "virtio-scsi-single"
  cdrom                                = {}
  boot_order                           = ["scsi0", "net0"]
  network_bridge                       = "vmbr0"
  network_model                        = "virtio"
  network_advanced                     = { mac_address = "02:00:00:00:00:01", vlan_id = 10, trunks = "10;20-30", mtu = 1400, queues = 2, rate_limit = 12.5, firewall = true, disconnected = false, enabled = true }
  additional_network_devices           = [{ bridge = "vmbr1", model = "e1000", vlan_id = 0 }]
  auto_dhcp_on_builtin_custom          = false
  agent_enabled                        = true
  agent_timeout                        = "3m"
  agent_trim                           = true
  agent_type                           = "isa"
  agent_wait_for_ipv4                  = true
  agent_wait_for_ipv6                  = false
  cloud_init_mode                      = "builtin"
  cloud_init_custom                    = null
  cloud_init_native                    = null
  cloud_init_interface                 = "sata0"
  initialization_advanced              = { datastore_id = "slow", interface = "scsi9", file_format = "raw" }
  bios_type                            = "ovmf"
  efi_disk                             = { datastore_id = "fast", file_format = "raw", type = "4m", pre_enrolled_keys = true }
  tpm_state                            = {}
  amd_sev                              = { no_debug = true }
  machine                              = "q35,viommu=intel"
  os_type                              = "l26"
  acpi                                 = true
  hotplug                              = "network,disk"
  keyboard_layout                      = "de"
  tablet_device                        = false
  kvm_arguments                        = "-no-reboot"
  hook_script_file_id                  = "local:snippets/hook.sh"
  serial_devices                       = [{}, { device = "/dev/ttyS0" }]
  vga                                  = { type = "qxl", memory = 32, clipboard = "vnc" }
  audio_device                         = { device = "AC97" }
  watchdog                             = { enabled = true, model = "ib700" }
  rng                                  = { source = "/dev/urandom", max_bytes = 0, period = 500 }
  smbios                               = { manufacturer = "A, Inc." }
  hostpci                              = [{ device = "hostpci2", mapping = "gpu", pcie = true }]
  usb                                  = [{ host = "spice", usb3 = true }]
  virtiofs                             = [{ mapping = "share", cache = "always" }]
  started                              = true
  on_boot                              = true
  startup                              = { order = 0, up_delay = 5 }
  protection                           = true
  template                             = false
  reboot                               = true
  reboot_after_update                  = false
  migrate                              = true
  stop_on_destroy                      = false
  purge_on_destroy                     = false
  delete_unreferenced_disks_on_destroy = true
  timeout_clone                        = 60
  timeout_create                       = 120
  timeout_migrate                      = 180
  timeout_reboot                       = 240
  timeout_shutdown_vm                  = 300
  timeout_start_vm                     = 360
  timeout_stop_vm                      = 30
  cloud_init_builtin = {
    datastore_id            = "local"
    distro_profile          = "Rocky"
    username                = "ops"
    password                = ""
    ssh_keys                = [file("module/ops.pub")]
    lock_passwd             = true
    user_shell              = "/bin/zsh"
    sudo_groups             = ["wheel"]
    timezone                = "Europe/Berlin"
    dns_domain              = "lab.example"
    enable_firewall         = true
    manage_qemu_guest_agent = false
    packages                = ["git"]
    extra_packages          = ["zsh"]
    runcmd                  = ["first"]
    extra_runcmd            = ["second"]
    write_files             = [{ path = "/etc/a", content = "", permissions = "0600" }]
    extra_write_files       = [{ path = "/etc/b", content = file("module/web.yml"), owner = "ops:ops" }]
  }
}
