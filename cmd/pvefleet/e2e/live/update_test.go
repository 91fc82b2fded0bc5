package live_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pvefleet/model/units"
	"pvefleet/proxmox"
)

func cloudInitModes(s *scenarioEnv) {
	s.applyAndCheck(s.fleet(
		s.spec("native", `cloud_init = { mode = "native", user = "ops", password = "not a real password" }`,
			`network.ipv4 = "192.0.2.30/24"`),
		s.spec("custom", `cloud_init = { mode = "custom", user_data = "#!/bin/sh\ntrue\n" }`)))
	s.wantStored("native", map[string]string{
		"scsi30": "cloudinit", "ciuser": "^ops$", "cipassword": ".", "ipconfig0": "^ip=192.0.2.30/24",
	})
	s.wantStored("custom", map[string]string{"virtio15": "size=[14]M", "ciuser": "^$"})
	s.wantStatus("native", "running")
	s.wantStatus("custom", "running")
	s.wantEqual("seeds", s.host.countWrites("/upload$"), 1)
}

func (s *scenarioEnv) diskSize(name, slot string) units.Size {
	return must(units.ParseSize(proxmox.ParseProperties(s.storedConfig(name)[slot], "file").Get("size"), 1))(s)
}

func (s *scenarioEnv) pending(name string) []string {
	h, ref := s.locate(name)
	_, current, err := h.PendingConfig(ctx, ref)
	if err != nil {
		s.Fatal(err)
	}
	return slices.Sorted(maps.Keys(current))
}

func updateWhileRunning(s *scenarioEnv) {
	s.awaitsBoots = true
	apply := func(lines ...string) { s.applyAndCheck(s.fleet(s.spec("web", lines...))) }
	apply(`tags = ["old"]`, `extra_disks = ["1G"]`)
	before, larger := s.storedConfig("web"), s.diskSize("web", "scsi0")+units.GiB

	hot := []string{
		`tags = ["New"]`, `description = "second: 100% <b>\nline  "`, fmt.Sprintf("disk = %q", larger),
		`extra_disks = ["2G", "1G"]`, `extra_networks = [{ disconnected = true }]`, "reboot_after_update = true",
	}
	apply(hot...)
	s.wantStored("web", map[string]string{
		"tags": "^([^o].*;)?new;", "description": "^second: 100% <b>\nline", "scsi1": "size=1G", "scsi2": "size=2G",
		"net1": "link_down=1",
	})
	s.wantEqual("the primary disk", s.diskSize("web", "scsi0"), larger)
	s.wantEqual("net0", s.storedConfig("web")["net0"], before["net0"])
	s.wantEqual("reboots for what can be plugged in", s.host.countWrites("/reboot$"), 0)

	hot = hot[:len(hot)-1]
	apply(append(hot, "cpu = 1", "reboot_after_update = false")...)
	s.wantEqual("what waits for a reboot", s.pending("web"), "[cores]")
	s.wantEqual("reboots that nobody allowed", s.host.countWrites("/reboot$"), 0)

	apply(append(hot, "cpu = 1", `memory = "1G"`, `cdrom.file = "none"`, "reboot_after_update = true")...)
	s.wantStored("web", map[string]string{
		"cores": "^1$", "memory": "^1024$", "ide3": "^none,media=cdrom", "boot": "^order=scsi0",
	})
	s.wantEqual("what waits for a reboot", s.pending("web"), "[]")
	s.wantEqual("reboots", s.reboots("web"), 1)
	s.wantStatus("web", "running")
}

func updateWhileStopped(s *scenarioEnv) {
	apply := func(lines ...string) { s.applyAndCheck(s.fleet(s.spec("db", lines...))) }
	apply("started = false", `extra_disks = ["1G", "2G"]`, "extra_networks = [{}]", `cdrom.file = "none"`)
	before := s.storedConfig("db")

	apply("started = false", `extra_disks = [{ size = "2G", backup = false }]`, "extra_networks = []",
		"cdrom.enabled = false",
		`bios = "ovmf"`, "network.firewall = true", `tags = ["a"]`)
	s.wantStored("db", map[string]string{
		"scsi2": "backup=0.*size=2G", "net0": "firewall=1", "net1": "^$", "ide3": "^$", "efidisk0": "4m",
	})
	s.wantEqual("the disk whose entry is gone", s.storedConfig("db")["scsi1"], before["scsi1"])
	s.wantStatus("db", "stopped")

	apply("started = true", "network.firewall = false", "tags = []")
	s.wantStored("db", map[string]string{"tags": "^pvefleet$"})
	s.wantStatus("db", "running")
}

// updatePending grows disks whose options, or whose very attachment, wait for a reboot.
func updatePending(s *scenarioEnv) {
	s.awaitsBoots = true
	s.applyAndCheck(s.fleet(s.spec("db", `extra_disks = [{ interface = "scsi1", size = "1G" }]`)))
	disks := `extra_disks = [{ interface = "scsi1", size = "2G", cache = "writeback" }`
	s.applyAndCheck(s.fleet(s.spec("db", disks+"]")))
	s.wantEqual("what waits for a reboot", s.pending("db"), "[scsi1]")

	disks += `, { interface = "sata0", size = "1G", ` + s.blankImage() + " }]"
	applied := s.runWithYes("apply", s.fleet(s.spec("db", disks)))
	if !strings.Contains(applied.String(), "sata0 grows to 1G") {
		s.Errorf("the warning is missing: %s", applied)
	}
	s.applyAndCheck(s.fleet(s.spec("db", disks, "reboot_after_update = true")))
	s.wantStored("db", map[string]string{"scsi1": "writeback.*size=2G", "sata0": "size=1G"})
}

// laterTPM adds a TPM to a VM, which must not cost it its snapshots.
func laterTPM(s *scenarioEnv) {
	s.useHost("Proxmox VE 9.1 and a login with VM.Snapshot", func(h *host) bool {
		return must(h.Version(ctx))(s).AtLeast(9, 1) && h.hasPrivilege("/vms", "VM.Snapshot")
	})
	for _, tpm := range []string{"tpm = false", "tpm = true"} {
		s.applyAndCheck(s.fleet(s.spec("db", "started = false", tpm)))
	}
	s.wantStored("db", map[string]string{"tpmstate0": "v2.0"})
	s.runWithYes("snapshot", "create", s.name("db"), "sealed")
}

func replaceAndPrune(s *scenarioEnv) {
	s.awaitsBoots = true
	s.applyAndCheck(s.fleet(s.spec("web-{n}", "count = 2")))
	before, old := s.storedConfig("web-1"), s.seen["web-1"]

	changed := s.fleet(s.spec("web-{n}", `cloud_init.runcmd = ["true"]`))
	s.expectNoWrites(1, "apply", changed, "--yes")
	s.wantEqual("the actions", []string{s.seen["web-1"].Action, s.seen["web-2"].Action}, "[replace leftover]")

	s.runWithYes("apply", changed, "--replace", s.name("web-1"))
	s.wantEqual("VMID and MAC", fmt.Sprint(s.seen["web-1"].VMID, s.seen["web-1"].MACs), fmt.Sprint(old.VMID, old.MACs))
	if after := s.storedConfig("web-1"); after["smbios1"] != before["smbios1"] || after["scsi0"] == before["scsi0"] {
		s.Errorf("want the same VM with another disk; it went from %v to %v", before, after)
	}
	s.wantStatus("web-1", "running")
	s.wantStatus("web-2", "running")

	s.runWithYes("apply", changed, "--prune")
	s.wantAllKept(1, "plan", changed)
}

// adopt takes in a VM that was made without the program.
func adopt(s *scenarioEnv) {
	h := s.host
	ref := proxmox.Ref{Node: h.nodes[0], VMID: must(h.NextID(ctx))(s)}
	storage := cmp.Or(s.setting("disk.storage"), h.storages(ref.Node, func(storage proxmox.Storage) bool {
		return storage.Holds("images")
	})[0].ID)
	params := proxmox.Params{"name": s.name("old"), "description": "by hand", "cores": "1", "virtio0": storage + ":1",
		"boot": "order=virtio0"}
	if pool := s.setting("pool"); pool != "" {
		params["pool"] = pool
	}
	h.await(h.Create(ctx, ref, params))
	defer func() {
		if config, err := h.Config(ctx, ref); err == nil && config["name"] == s.name("old") && s.Failed() {
			h.await(h.Destroy(ctx, ref, true, false))
		}
	}()

	file := s.fleet(s.spec("old", "cpu = 2", `disk = "2G"`))
	s.expectNoWrites(1, "apply", file, "--yes")
	s.wantEqual("the action", s.seen["old"].Action, "conflict")
	s.expectNoWrites(1, "destroy", s.name("old"), "--yes")

	s.runWithYes("adopt", file, s.name("old"))
	s.wantStored("old", map[string]string{"tags": "pvefleet"})
	s.wantAllKept(1, "plan", file)
	s.wantStored("old", map[string]string{"cores": "^2$", "virtio0": "size=2G", "scsi0": "^$", "description": "^by hand"})
	s.wantEqual("the VMID", s.seen["old"].VMID, ref.VMID)
}

func protection(s *scenarioEnv) {
	s.awaitsBoots = true
	s.applyAndCheck(s.fleet(s.spec("db", "protection = true")))
	if refused := s.expectNoWrites(1, "destroy", s.name("db"), "--yes"); !strings.Contains(refused.String(), "protected") {
		s.Errorf("the cause is missing: %s", refused)
	}
	s.wantStatus("db", "running")
	s.applyAndCheck(s.fleet(s.spec("db", "protection = false", "on_destroy.stop = false")))
	s.runWithYes("destroy", s.name("db"))
	s.wantEqual("shutdowns", s.host.countWrites("/shutdown$"), 1)
}

func power(s *scenarioEnv) {
	s.applyAndCheck(s.fleet(s.spec("web", "reboot_after_create = true", "agent.wait_for_cloud_init = true")))
	for _, step := range []struct{ command, status string }{
		{"stop", "stopped"}, {"start", "running"}, {"reboot", "running"}, {"stop --force", "stopped"},
	} {
		s.runWithYes(append(strings.Fields(step.command), s.name("web"))...)
		s.wantEqual("the status that "+step.command+" prints", s.seen["web"].Status, step.status)
		s.wantStatus("web", step.status)
	}
	s.wantEqual("reboots", s.reboots("web"), 2)
	s.expectNoWrites(0, "stop", s.name("web"), "--yes")
}

// reboots counts tasks, not requests: Proxmox's clean-up after a stop can lock a reboot out, which is then sent again.
func (s *scenarioEnv) reboots(name string) (count int) {
	vm := s.seen[name]
	for _, task := range must(s.host.Tasks(ctx, vm.Node, proxmox.TaskFilter{VMID: vm.VMID}))(s) {
		if task.Type == "qmcreate" { // older ones are of an earlier VM with this id
			break
		}
		if task.Type == "qmreboot" && task.Status == "OK" {
			count++
		}
	}
	return count
}

func snapshots(s *scenarioEnv) {
	s.awaitsBoots = true
	s.useHost("a login with VM.Snapshot", func(h *host) bool { return h.hasPrivilege("/vms", "VM.Snapshot") })
	file, name := s.fleet(s.spec("db", "cpu = 2", `bios = "ovmf"`)), s.name("db")
	s.applyAndCheck(file)
	s.runWithYes("snapshot", "create", name, "before")
	s.applyAndCheck(s.fleet(s.spec("db", "cpu = 1", `bios = "ovmf"`, `extra_disks = ["1G"]`,
		"reboot_after_update = true")))

	s.runWithYes("rollback", name, "before")
	s.wantStored("db", map[string]string{"cores": "^2$", "scsi1": "^$", "unused0": "."})
	s.wantStatus("db", "running")
	s.wantAllKept(1, "plan", file)

	s.runWithYes("snapshot", "delete", name, "before")
	h, ref := s.locate("db")
	s.wantEqual("snapshots", must(h.Snapshots(ctx, ref))(s), "[]")
}
