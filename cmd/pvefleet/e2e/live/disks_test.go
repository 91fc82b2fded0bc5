package live_test

import (
	"fmt"
	"strings"

	"pvefleet/proxmox"
)

// diskIdentity makes the edits that can reach the wrong disk or NIC.
func diskIdentity(s *scenarioEnv) {
	spec := func(lines ...string) string { return s.spec("db", append(lines, "started = false")...) }
	s.applyAndCheck(s.fleet(spec(`extra_disks = ["1G", "2G"]`, "extra_networks = [{ vlan = 10 }, { vlan = 20 }]")))
	before := s.storedConfig("db")

	edited := spec(`extra_disks = ["2G", "4G"]`, "extra_networks = [{ vlan = 20 }]")
	s.applyAndCheck(s.fleet(edited))
	s.wantStored("db", map[string]string{"scsi1": "size=2G", "scsi2": "size=4G", "net1": "^$"})
	s.wantEqual("the NIC that stays", s.storedConfig("db")["net2"], before["net2"])

	h, ref := s.locate("db")
	check(s, h.SetConfig(ctx, ref, proxmox.Params{"delete": "scsi1"}))
	volume := s.storedConfig("db")["unused0"]
	s.wantRefusal(edited, "has been detached", volume)
	s.applyAndCheck(s.fleet(spec(fmt.Sprintf(`extra_disks = [{ volume = %q }, "4G"]`, volume))))
	s.wantStored("db", map[string]string{"scsi1": "^" + volume, "unused0": "^$"})
}

// removeDisk removes a disk that can be unplugged, and one that stays until a reboot.
func removeDisk(s *scenarioEnv) {
	s.awaitsBoots = true
	spec := func(option string, lines ...string) string {
		disks := `extra_disks = [{ name = "hot", %[1]s }, { name = "cold", interface = "sata0", %[1]s }, "2G"]`
		return s.fleet(s.spec("db", append(lines, fmt.Sprintf(disks, option))...))
	}
	s.applyAndCheck(spec(`size = "1G"`))
	before, volumes := s.storedConfig("db"), len(s.host.leftovers(s.id))

	applied := s.runWithYes("apply", spec("remove = true")).String()
	if !strings.Contains(applied, "sata0 is not deleted yet") {
		s.Errorf("the warning is missing: %s", applied)
	}
	s.applyAndCheck(spec("remove = true", "reboot_after_update = true"))
	s.wantStored("db", map[string]string{"scsi1": "^$", "sata0": "^$", "unused0": "^$", "unused1": "^$"})
	s.wantEqual("the disk that stays", s.storedConfig("db")["scsi2"], before["scsi2"])
	s.wantEqual("volumes", len(s.host.leftovers(s.id)), volumes-2)
}

// moveDisk moves a running VM to another storage, and then the EFI disk and TPM state of the stopped VM.
func moveDisk(s *scenarioEnv) {
	var storages []proxmox.Storage
	s.useHost("two storages for disks", func(h *host) bool {
		storages = h.storages(h.nodes[0], func(storage proxmox.Storage) bool { return storage.Holds("images") })
		return len(storages) > 1
	})
	from, to := storages[0].ID, storages[1].ID
	spec := func(storage string, lines ...string) string {
		disk := fmt.Sprintf("disk = { size = '256M', storage = %q }", storage)
		return s.spec("db", append(lines, disk, "agent = false", "extra_disks = ['32M']")...)
	}
	s.applyAndCheck(s.fleet(spec(from)))
	before, volumes := s.storedConfig("db"), len(s.host.leftovers(s.id))

	moved := "^" + to + ":"
	s.applyAndCheck(s.fleet(spec(to)))
	s.wantStored("db", map[string]string{"scsi0": moved, "scsi1": moved})
	s.wantStatus("db", "running")

	s.runWithYes("stop", s.name("db"))
	for _, storage := range []string{from, to} {
		state := fmt.Sprintf("bios = 'ovmf'\nefi_disk.storage = %q\ntpm.storage = %[1]q", storage)
		s.applyAndCheck(s.fleet(spec(to, state)))
	}
	s.wantStored("db", map[string]string{
		"efidisk0": moved, "tpmstate0": moved, "unused0": "^$", "smbios1": before["smbios1"],
	})
	s.wantEqual("volumes, with those two", len(s.host.leftovers(s.id)), volumes+2)
}
