package live_test

import (
	"fmt"
	"maps"
	"net/http"

	"pvefleet/proxmox"
)

// hardware is a VM's config without what every write changes.
func (s *scenarioEnv) hardware(name string) string {
	config := maps.Clone(s.storedConfig(name))
	for _, key := range []string{"digest", "description", "parent"} {
		delete(config, key)
	}
	return fmt.Sprint(config)
}

func rebuild(s *scenarioEnv) {
	s.awaitsBoots = true
	const data = `extra_disks = ["1G"]`
	s.applyAndCheck(s.fleet(s.spec("db", data)))
	h, ref := s.locate("db")
	rules := proxmox.Path("nodes", ref.Node, "qemu", fmt.Sprint(ref.VMID), "firewall", "rules")
	check(s, h.Call(ctx, http.MethodPost, rules, proxmox.Params{"type": "in", "action": "ACCEPT", "proto": "tcp", "dport": "5432"}, nil))
	before := s.storedConfig("db")

	changed := s.fleet(s.spec("db", data, `cloud_init.runcmd = ["true"]`))
	s.runWithYes("apply", changed, "--rebuild", s.name("db"))
	s.wantAllKept(1, "plan", changed)
	after := s.storedConfig("db")
	s.wantEqual("the data disk and the NIC", after["scsi1"]+after["net0"], before["scsi1"]+before["net0"])
	s.wantEqual("firewall rules", len(must(h.FirewallRules(ctx, ref))(s)), 1)
	if after["scsi0"] == before["scsi0"] || after["unused0"] != "" {
		s.Errorf("it went from %v to %v", before, after)
	}
	s.wantStatus("db", "running")

	s.expectNoWrites(1, "rebuild", s.name("db"), "--yes")
	s.runWithYes("rebuild", s.name("db"), "--set", "cloud_init.runcmd=true")
	s.wantAllKept(1, "plan", changed)
	s.wantStored("db", map[string]string{"unused0": "^$"})
}

// set changes a VM without its file: first its hardware, and then, through a new seed, its network and login.
func set(s *scenarioEnv) {
	s.awaitsBoots = true
	s.applyAndCheck(s.fleet(s.spec("db", `extra_disks = ["1G"]`, `tags = ["kept"]`)))
	before := s.storedConfig("db")
	s.runWithYes("set", s.name("db"), "cpu=1", "extra_disks[0].size=2G", "--reboot")
	s.wantStored("db", map[string]string{"cores": "^1$", "scsi1": "size=2G", "tags": "kept"})
	s.expectNoWrites(0, "set", s.name("db"), "cpu=1", "--yes")

	s.runWithYes("set", s.name("db"), "cloud_init.password=long enough", "extra_networks[0].ipv4=dhcp", "--no-wait")
	after := s.storedConfig("db")
	s.wantEqual("the boot disk", after["scsi0"], before["scsi0"])
	s.wantStored("db", map[string]string{"net1": "bridge=", "unused0": "^$"})
	s.wantStatus("db", "running")
	if after["virtio15"] == before["virtio15"] {
		s.Errorf("it still has the seed %s", after["virtio15"])
	}
}

// rebuildKinds takes one VM through each kind of system, and undoes each step once on the way.
func rebuildKinds(s *scenarioEnv) {
	s.awaitsBoots = true
	gold := s.spec("gold", "template = true", `disk = "128M"`)
	cloneOf := func(full bool) string { return fmt.Sprintf("clone = { name = %q, full = %t }", s.name("gold"), full) }
	fleet := func(lines ...string) string {
		lines = append(lines, "agent.enabled = true") // which tells of the boot in every mode
		return s.fleet(gold, s.spec("db", append(lines, `extra_disks = [{ size = "1G", interface = "scsi1" }]`)...))
	}
	s.applyAndCheck(fleet(`bios = "seabios"`))
	data := s.storedConfig("db")["scsi1"]
	for _, lines := range [][]string{
		{"linked_clone = true", s.blankImage()},
		{cloneOf(true), `cloud_init.mode = "native"`},
		{cloneOf(false), `cloud_init = { mode = "native", user = "other" }`},
		{`disk.interface = "virtio"`, `cloud_init.mode = "builtin"`, `bios = "ovmf"`},
		{`bios = "ovmf"`, "efi_disk.pre_enrolled_keys = true"},
	} {
		before := s.hardware("db")
		s.runWithYes("apply", fleet(append(lines, "started = false")...), "--rebuild", s.name("db"))
		s.runWithYes("rebuild", s.name("db"), "--undo")
		s.wantEqual(fmt.Sprint("the VM after the undo of ", lines), s.hardware("db"), before)

		file := fleet(lines...)
		s.runWithYes("apply", file, "--rebuild", s.name("db"))
		s.wantAllKept(2, "plan", file)
		s.wantStatus("db", "running")
		s.wantStored("db", map[string]string{"unused0": "^$", "unused255": "^$"})
		s.wantEqual("the data disk", s.storedConfig("db")["scsi1"], data)
	}
	// Not every test host can start a TPM, so these stay stopped.
	for _, tpm := range []string{`tpm.version = "v1.2"`, `tpm.version = "v2.0"`, "tpm = false"} {
		file := fleet(`bios = "ovmf"`, "started = false", tpm)
		s.runWithYes("apply", file, "--rebuild", s.name("db"))
		s.runWithYes("rebuild", s.name("db"), "--finish")
		s.wantAllKept(2, "plan", file)
		s.wantStored("db", map[string]string{"unused0": "^$", "unused1": "^$"})
	}
	s.runWithYes("destroy", "--fleet", s.id)
	s.runWithYes("images", "remove", s.imageGlob())
}

func rebuildKeptDisks(s *scenarioEnv) {
	s.awaitsBoots = true
	s.useHost("a login with VM.Snapshot", func(h *host) bool { return h.hasPrivilege("/vms", "VM.Snapshot") })
	name := s.name("db")
	rebuilt := func(lines ...string) string { return s.fleet(s.spec("db", append(lines, `hostname = "other"`)...)) }
	s.applyAndCheck(s.fleet(s.spec("db", "protection = true")))
	s.runWithYes("apply", rebuilt("protection = true"), "--rebuild", name)
	s.wantStored("db", map[string]string{"protection": "^1$", "unused0": ".", "unused1": "."})
	s.applyAndCheck(rebuilt("protection = false"))
	s.runWithYes("rebuild", name, "--finish")
	s.wantStored("db", map[string]string{"unused0": "^$", "unused1": "^$"})

	s.runWithYes("snapshot", "create", name, "before")
	s.runWithYes("apply", s.fleet(s.spec("db", `hostname = "third"`)), "--rebuild", name)
	s.expectNoWrites(1, "rebuild", name, "--finish", "--yes")
	s.runWithYes("rollback", name, "before")
	s.wantAllKept(1, "plan", rebuilt())
}
