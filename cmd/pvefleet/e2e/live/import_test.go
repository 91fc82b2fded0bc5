package live_test

import (
	"cmp"
	"fmt"
	"maps"

	"pvefleet/proxmox"
)

// importAndAdopt takes over a VM that has the default settings of bpg's provider, and changes none of them.
func importAndAdopt(s *scenarioEnv) {
	h := s.host
	ref := proxmox.Ref{Node: h.nodes[0], VMID: must(h.NextID(ctx))(s)}
	storage := cmp.Or(s.setting("disk.storage"), h.storages(ref.Node, func(storage proxmox.Storage) bool {
		return storage.Holds("images")
	})[0].ID)
	bridge := cmp.Or(s.setting("network.bridge"), "vmbr0")
	params := proxmox.Params{
		"name": s.name("old"), "cores": "1", "cpu": "qemu64", "memory": "512", "balloon": "0", "ostype": "other",
		"agent": "0", "keyboard": "en-us", "scsihw": "virtio-scsi-pci", "scsi0": storage + ":1,discard=ignore,ssd=0",
		"net0": "virtio,bridge=" + bridge, "boot": "order=scsi0;net0",
	}
	if pool := s.setting("pool"); pool != "" {
		params["pool"] = pool
	}
	h.await(h.Create(ctx, ref, params))
	defer func() {
		if config, err := h.Config(ctx, ref); err == nil && config["name"] == s.name("old") && s.Failed() {
			h.await(h.Destroy(ctx, ref, true, false))
		}
	}()
	settings := func() proxmox.Config {
		config := must(h.Config(ctx, ref))(s)
		maps.DeleteFunc(config, func(key, _ string) bool { return key == "tags" || key == "description" || key == "digest" })
		return config
	}
	before := settings()

	source := s.File("main.tf", fmt.Sprintf(`resource "proxmox_virtual_environment_vm" "old" {
  provider  = proxmox.%s
  name      = %q
  node_name = %q
  started   = false
  on_boot   = false
  disk {
    interface    = "scsi0"
    datastore_id = %q
    size         = 1
    import_from  = "local:import/os.qcow2"
  }
  network_device { bridge = %q }
}`, h.name, s.name("old"), ref.Node, storage, bridge))
	file := s.File("imported.toml", "")
	s.expectNoWrites(0, "import", source, "--fleet", s.id, "--out", file)
	s.runWithYes("adopt", file)
	s.wantAllKept(1, "plan", file)
	s.wantEqual("its settings", settings(), before)
}
