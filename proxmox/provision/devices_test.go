package provision

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

func withDisks(entries string) string { return "name = \"db\"\nextra_disks = [" + entries + "]\n" }

func volumeIn(vm sim.VM, slot string) string {
	volume, _, _ := strings.Cut(vm.Config[slot], ",")
	return volume
}

// wantRefused checks that a plan would change nothing, and why.
func (b *fixture) wantRefused(entries string, causes ...string) {
	b.Helper()
	p := b.plan(entries)
	b.wantText(planText(p), causes...)
	if p.Acts() {
		b.Errorf("it would act all the same:\n%s", planText(p))
	}
}

func (b *fixture) detach(name, slot string) (volume string) {
	volume = volumeIn(b.vm(name), slot)
	b.pve1.EditVM(b.vm(name).VMID, func(config map[string]string) {
		delete(config, slot)
		config["unused0"] = volume
	})
	return volume
}

func TestAnEditReachesItsDisk(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		scsi1, scsi2  []string
	}{
		"doubling": {`"1G", "2G"`, `"2G", "4G"`, []string{"size=2G"}, []string{"size=4G"}},
		"doubling with serials": {
			`{ size = 1, serial = "a" }, { size = 2, serial = "b", backup = false }`,
			`{ size = 4, serial = "b", backup = false }, { size = 2, serial = "a" }`,
			[]string{"disk-1,discard", "serial=a", "size=2G"}, []string{"backup=0", "serial=b", "size=4G"},
		},
		"inserting before": {
			`{ size = 1, serial = "db" }`, `{ size = 1, serial = "scratch" }, { size = 1, serial = "db" }`,
			[]string{"serial=db"}, []string{"serial=scratch"},
		},
		"swapping named disks": {
			`{ name = "a", size = 1 }, { name = "b", size = 2 }`, `{ name = "b", size = 3 }, { name = "a", size = 9 }`,
			[]string{"size=9G"}, []string{"size=3G"},
		},
		"swapping mounted disks": {
			`{ mount = "/a", size = 1 }, { mount = "/b", size = 2 }`, `{ mount = "/b", size = 3 }, { mount = "/a", size = 9 }`,
			[]string{"size=9G"}, []string{"size=3G"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.apply(withDisks(c.before))
			b.applyTwice(withDisks(c.after))
			b.wantConfig("db", "scsi1", c.scsi1...)
			b.wantConfig("db", "scsi2", c.scsi2...)
		})
	}
}

func TestAnEditWithTwoReadingsIsRefused(t *testing.T) {
	b := newFixture(t)
	b.apply(withDisks(`"1G", { name = "data", size = 3 }`) + "extra_networks = [{ vlan = 10 }, { vlan = 20 }]")
	b.wantRefused(withDisks(`"2G", "5G", { name = "data", size = 3 }`), "extra_disks[0] (", "fleet.toml:4)",
		"it is scsi1 (1G), grown to 2G; or it is another disk", `interface = "scsi1"`, `"scsi3" for a new disk`)
	b.wantRefused(withDisks(`"512M", { name = "data", size = 3 }`)+"extra_networks = [{ vlan = 10 }, { vlan = 20 }]",
		"made smaller, which takes --replace; or it is another disk")
	b.wantRefused(withDisks(`"1G", { name = "renamed", size = 3 }`), "it is scsi2 (data, 3G)")
	b.wantRefused(withDisks(`"1G", { name = "data", size = 3, interface = "scsi5" }`), "moves no disk to another slot")
	disks := withDisks(`"1G", { name = "renamed", size = 3, interface = "scsi2" }`)
	b.wantRefused(disks+"extra_networks = [{ vlan = 30 }]", "it is net1 (vmbr0, VLAN 10", `interface = "net1"`)

	b.applyTwice(disks + `extra_networks = [{ vlan = 30, interface = "net2" }]`)
	b.wantConfig("db", "net2", "tag=30")
	if mark := b.marker("db"); len(mark.Disks) != 3 || mark.Disks[2].Name != "renamed" {
		t.Errorf("the disks are %v", mark.Disks)
	}
}

func TestAddressesStayWithTheirNIC(t *testing.T) {
	const (
		first  = `{ vlan = 10, ipv4 = "192.0.2.10-192.0.2.20/24" }`
		second = `{ vlan = 20, ipv4 = "198.51.100.10-198.51.100.20/24", gateway4 = "198.51.100.1" }`
	)
	spec := func(nics string) string { return "name = \"db\"\nextra_networks = [" + nics + "]" }
	b := newFixture(t)
	b.apply(spec(first + "," + second))
	before := b.vm("db")
	b.wantActions(b.plan(spec(second+","+first)), "db:keep")
	b.applyTwice(spec(second))
	if after := b.vm("db"); after.Config["net1"] != "" || after.Config["net2"] != before.Config["net2"] {
		t.Errorf("before %v, after %v", before, after)
	}
	b.applyTwice(spec("{ vlan = 30 }," + second))
	b.wantConfig("db", "net1", "tag=30")
	if got := fmt.Sprint(b.marker("db").Addresses); got != "[{2 198.51.100.10/24}]" {
		t.Errorf("the addresses are %s", got)
	}
	b.succeed(b.planRequest(plan.Request{Fleet: b.fleet(spec("{ vlan = 20 }")), Rebuild: []string{"db"}}))
	b.wantText(b.seed("db"), "eth2", "198.51.100.10/24", "via: \"198.51.100.1\"")
}

func TestAnAdoptedNICKeepsItsNumberAndAddress(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddVM(sim.VM{Config: map[string]string{
		"name": "db", "scsi0": "local-lvm:8", "net0": "virtio,bridge=vmbr0",
		"net3": "virtio,bridge=vmbr0,tag=20", "ipconfig3": "ip=192.0.2.15/24",
	}})
	spec := "name = \"db\"\nextra_networks = [{ vlan = 20, ipv4 = \"192.0.2.10-192.0.2.20/24\" }]"
	b.succeed(b.planRequest(plan.Request{Fleet: b.fleet(spec), Adopt: []string{"db"}}))
	b.wantActions(b.plan(spec), "db:keep")
	if got := fmt.Sprint(b.marker("db").Addresses); got != "[{3 192.0.2.15/24}]" || b.vm("db").Config["net1"] != "" {
		t.Errorf("the addresses are %s in %v", got, b.vm("db").Config)
	}
}

func TestADetachedDiskIsNotReplacedByABlankOne(t *testing.T) {
	b := newFixture(t)
	const entry = `{ size = 1, serial = "db", mount = "/srv"`
	b.apply(withDisks(entry + "}"))
	volume := b.detach("db", "scsi1")
	b.wantRefused(withDisks(entry+"}"), "has been detached", `volume = "`+volume+`"`)
	b.applyTwice(withDisks(entry + `, volume = "` + volume + `" }`))
	b.wantConfig("db", "scsi1", volume, "serial=db")
}

func TestADiskAddedByHandIsNotDoubled(t *testing.T) {
	b := newFixture(t)
	b.apply(withDisks(""))
	b.pve1.AddVolume(sim.Volume{ID: "local-lvm:vm-100-disk-7", Size: 5 << 30})
	b.pve1.EditVM(100, func(config map[string]string) { config["scsi3"] = "local-lvm:vm-100-disk-7,size=5G" })
	b.wantRefused(withDisks(`"5G"`), "it is scsi3 (5G), which pvefleet did not add")
	b.wantRefused(withDisks(`{ interface = "scsi3", remove = true }`), "which pvefleet did not add")
	b.applyTwice(withDisks(`{ size = 5, interface = "scsi3" }`))
	b.applyTwice(withDisks(`"6G"`))
	b.wantConfig("db", "scsi3", "disk-7", "size=6G")
}

func TestRemoveDeletesOnlyWhatThePlanListed(t *testing.T) {
	b := newFixture(t)
	b.applyTwice(withDisks(`{ name = "never", remove = true }, { name = "old", size = 1 }, "2G"`))
	old := volumeIn(b.vm("db"), "scsi1")
	removing := withDisks(`{ name = "old", remove = true }, "2G"`)
	b.wantRefused(withDisks(`{ interface = "scsi1", remove = true }, "2G"`), `write name = "old"`)

	p := b.plan(removing)
	b.wantText(planText(p), "scsi1 1G ("+old+"), the disk old")
	if plan.IsHarmless(p.Items[0].Op) || !p.Deletes() {
		t.Error("it would not be confirmed")
	}
	b.pve1.AddVolume(sim.Volume{ID: "local-lvm:vm-100-disk-7", Size: 1 << 30})
	b.pve1.EditVM(100, func(config map[string]string) {
		config["scsi1"], config["scsi5"] = "local-lvm:vm-100-disk-7,size=1G", config["scsi1"]
	})
	b.wantText(failures(b.run(p)), "has changed since the plan")

	b.applyTwice(removing)
	b.wantConfig("db", "scsi5", old)
	if vm := b.vm("db"); vm.Config["scsi1"] != "" || len(b.marker("db").Detached) > 0 {
		t.Errorf("%v", vm)
	}
}

func TestADiskThatCannotBeFreedIsAFailureAndCanComeBack(t *testing.T) {
	b := newFixture(t)
	keeping, removing := withDisks(`{ name = "old", size = 1 }`), withDisks(`{ name = "old", remove = true }`)
	b.apply(keeping)
	old := volumeIn(b.vm("db"), "scsi1")
	failToFree := func() {
		failOnce(b.pve1, http.MethodPost, "/config", sim.Fault{FailTask: "input/output error"})
		b.wantText(failures(b.run(b.plan(removing))), old+" is not deleted", "input/output error")
	}
	failToFree()
	b.applyTwice(keeping)
	b.wantConfig("db", "scsi1", old)
	failToFree()
	b.wantText(planText(b.plan(removing)), old)
	b.applyTwice(removing)
}

func TestWhatKeepsADiskFromGoing(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddStorage(sim.Storage{ID: "other", Type: "lvm"})
	spec := func(option string) string {
		return withDisks(`{ name = "data", size = 5, `+option+" }") + "disk.storage = \"local-lvm\"\n"
	}
	b.apply(spec("") + "protection = true")
	b.wantRefused(spec("remove = true"), "it is protected")
	b.wantRefused(spec(`storage = "other", format = "qcow2"`), "cannot hold qcow2")
	b.wantRefused(spec(`storage = "missing"`), `no storage "missing"`)
	b.pve1.FillStorage("other", 1<<30)
	b.wantRefused(spec(`storage = "other"`), "needs at least 5G")
	b.pve1.FillStorage("other", 9<<30)

	b.apply(spec(`cache = "writeback"`) + "protection = false")
	b.wantRefused(spec(`storage = "other"`), "a change to it is pending")
	b.apply(spec("") + "started = false")
	p := b.plan(spec("remove = true"))
	b.pve1.AddSnapshot(100, "before", false)
	b.wantText(failures(b.run(p)), "snapshot before holds it")
	b.wantRefused(spec("remove = true"), "snapshot before holds it")
	b.wantRefused(spec(`storage = "other"`), "snapshot before holds it")
	b.wantConfig("db", "scsi1", "local-lvm:")
}

func TestAChangedStorageMovesTheDisks(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddStorage(sim.Storage{ID: "files"})
	spec := func(storage, format string) string {
		return withDisks(`{ size = 1, format = "`+format+`" }, { size = 2, storage = "local-lvm" }`) +
			"linked_clone = true\nprotection = true\ndisk.storage = \"" + storage + "\"\n"
	}
	b.apply(spec("local-lvm", ""))
	before, seed := b.vm("db"), b.seed("db")
	p := b.plan(spec("files", ""))
	b.wantActions(p, "db:update")
	b.wantText(planText(p), volumeIn(before, "scsi0")+"), the old copy", "becomes a full copy")
	b.applyTwice(spec("files", ""))
	b.wantConfig("db", "scsi0", "files:", ".qcow2")
	b.wantConfig("db", "scsi2", before.Config["scsi2"])
	b.wantConfig("db", b.marker("db").Seed, "files:")
	if b.seed("db") != seed || b.marker("db").BaseVMID != 0 {
		t.Errorf("the seed has changed, or the marker still names a base: %v", b.marker("db"))
	}
	b.applyTwice(spec("files", "raw"))
	b.wantConfig("db", "scsi1", "files:", ".raw")
	b.applyTwice(spec("local-lvm", "raw"))
	b.wantConfig("db", "scsi0", "local-lvm:")
}

func TestATPMStateMovesOnlyWhileTheVMIsOff(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddStorage(sim.Storage{ID: "files"})
	const spec = "name = \"db\"\ndisk.storage = \"files\"\n"
	b.apply("name = \"db\"\ndisk.storage = \"local-lvm\"\ntpm = true")
	b.wantText(planText(b.plan(spec+"tpm = true")), "tpmstate0 stays on local-lvm, since the VM runs")
	b.wantRefused(spec+`tpm.storage = "files"`, "tpmstate0 cannot move while the VM runs")
	b.applyTwice(spec + "tpm.storage = \"files\"\nstarted = false")
	b.wantConfig("db", "tpmstate0", "files:", ".qcow2")
}

func TestASourceThatAMoveLeavesIsDeletedLater(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddStorage(sim.Storage{ID: "files"})
	spec := func(storage string) string {
		return withDisks(`{ size = 1, storage = "`+storage+`" }`) + `disk.storage = "local-lvm"`
	}
	b.apply(spec("local-lvm"))
	source := volumeIn(b.vm("db"), "scsi1")
	failOnce(b.pve1, http.MethodPost, "/move_disk", sim.Fault{After: func() {
		b.pve1.Idle()
		b.pve1.AddVolume(sim.Volume{ID: source, Size: 1 << 30})
		failOnce(b.pve1, http.MethodPost, "/config", sim.Fault{FailTask: "input/output error"})
	}})
	b.wantText(failures(b.run(b.plan(spec("files")))), source+" is not deleted")
	b.wantText(planText(b.plan(spec("files"))), source+"), the old copy")
	b.applyTwice(spec("files"))
}

func TestAMountOnAnExistingVMNeedsARebuild(t *testing.T) {
	b := newFixture(t)
	const data = `{ name = "data", size = 1, mount = "/srv/data", interface = "virtio1" }`
	b.applyTwice(withDisks(data))
	b.wantConfig("db", "virtio1", "serial=drive-virtio1")
	b.wantText(b.seed("db"), "mount_disk /srv/data ext4 67108864 virtio-drive-virtio1")

	more := withDisks(data + `, { name = "logs", size = 2, mount = "/srv/logs" }`)
	b.run(b.plan(more))
	b.wantConfig("db", "scsi1", "size=2G")
	b.wantRefused(more, "the guest mounts scsi1 at /srv/logs only after a rebuild")

	// A disk that was there before may hold anything, and one that the rebuild makes is known to be new.
	more = strings.Replace(more, "}]", `}, { size = 3, mount = "/srv/new" }]`, 1)
	b.succeed(b.planRequest(plan.Request{Fleet: b.fleet(more), Rebuild: []string{"db"}}))
	b.wantText(b.seed("db"), "/srv/data ext4 all virtio-drive-virtio1",
		"/srv/logs ext4 all scsi-0QEMU_QEMU_HARDDISK_drive-scsi1",
		"/srv/new ext4 67108864 scsi-0QEMU_QEMU_HARDDISK_drive-scsi2")
	b.wantActions(b.plan(more), "db:keep")

	removing := strings.Replace(more, `mount = "/srv/logs"`, "remove = true", 1)
	p := b.planRequest(plan.Request{Fleet: b.fleet(removing), Rebuild: []string{"db"}})
	b.wantText(planText(p), "left for the next apply: extra_disks[1].remove (scsi1)")
	b.succeed(p)
	b.applyTwice(removing)
	if vm := b.vm("db"); vm.Config["scsi1"] != "" {
		t.Errorf("%v", vm)
	}
}

func TestTheMarkerOfTheLargestVMLeavesRoomForNotes(t *testing.T) {
	var disks, nics []string
	for bus, slots := range map[string]int{"scsi": 31, "virtio": 16, "sata": 6, "ide": 4} {
		for i := range slots {
			if slot := fmt.Sprint(bus, i); slot != "scsi0" && slot != "virtio15" { // the primary disk and the seed
				disks = append(disks, fmt.Sprintf(`{ name = "d-%s", interface = "%[1]s", size = "%dM", mount = "/srv/%[1]s" }`, slot, 8+4*i))
			}
		}
	}
	for i := 1; i < 32; i++ {
		nics = append(nics, fmt.Sprintf(`{ vlan = %d, ipv4 = "10.0.%[1]d.5/24", gateway4 = "10.0.%[1]d.1", `+
			`ipv6 = "2001:db8:%[1]d::5/64", gateway6 = "2001:db8:%[1]d::1" }`, i))
	}
	spec := func(notes int) string {
		return withDisks(strings.Join(disks, ",")) + "extra_networks = [" + strings.Join(nics, ",") + "]\n" +
			"description = \"" + strings.Repeat("n", notes) + "\""
	}
	b := newFixture(t)
	b.wantRefused(spec(7000), "too long")
	b.applyTwice(spec(3500))
	if mark := b.marker("db"); len(mark.Disks) != 56 || len(mark.Addresses) != 62 {
		t.Errorf("it has %d disks and %d addresses", len(mark.Disks), len(mark.Addresses))
	}
}
