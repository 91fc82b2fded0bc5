package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pvefleet/proxmox/sim"
)

func describe(host *sim.Host) string { return fmt.Sprint(host.VMs(), host.Volumes()) }

func contains(t testing.TB, got fmt.Stringer, want string, present bool) {
	t.Helper()
	if strings.Contains(got.String(), want) != present {
		t.Errorf("%q present is %t in %v", want, !present, got)
	}
}

func TestPendingChangesWaitForARestart(t *testing.T) {
	c := single(t)
	c.expect("OK", create, "vmid", "100", "scsi0", importDemo, "sata0", "local-lvm:1", "vga", "std", "start", "1")
	c.expect(
		"OK",
		"POST "+vm100+"/config",
		"name",
		"web",
		"cores",
		"4",
		"net0",
		"virtio,bridge=vmbr0",
		"scsi1",
		"local-lvm:1",
		"delete",
		"vga,sata0",
	)
	equal(t, fmt.Sprint(c.vm(100).Pending), "[cores sata0 vga]")
	contains(t, c.ok("GET "+vm100+"/config", "current", "1"), "cores", false)
	contains(t, c.ok("GET "+vm100+"/pending"), `{"delete":1,"key":"vga","value":"std"}`, true)
	c.expect("OK", "POST "+vm100+"/status/reboot")
	vm := c.vm(100)
	equal(t, fmt.Sprint(vm.Pending, vm.Status, vm.Config["unused0"]), "[]runninglocal-lvm:vm-100-disk-0")
	c.expect("OK", "PUT "+vm100+"/config", "scsi2", vm.Config["unused0"])
	equal(t, c.vm(100).Config["unused0"], "")
}

// These are as a real host answers them; the recordings do not have them.
func TestOdditiesOfUpdates(t *testing.T) {
	c := single(t)
	c.expect("OK", create, "vmid", "100", "scsi0", importDemo, "agent", "1", "tags", "web", "start", "1")
	c.expect("OK", "PUT "+vm100+"/config", "tags", "", "agent", "1,fstrim_cloned_disks=1")
	equal(t, fmt.Sprintf("%q %v", c.vm(100).Config["tags"], c.vm(100).Pending), `" " []`)
	c.expect("OK", "PUT "+vm100+"/config", "ide2", "none,media=cdrom", "boot", "order=scsi0")
	equal(t, c.vm(100).Config["boot"], "order=scsi0;ide2")
	contains(t, c.ok("GET "+vm100+"/rrddata", "timeframe", "hour"), `[{"time":`, true)
	equal(t, c.call("POST /nodes/pve1/qemu/101/status/shutdown").Status, 200)
}

func TestStorageTypesNameAndRoundTheirVolumes(t *testing.T) {
	for kind, want := range map[string][2]string{
		"dir":     {"data:100/base-100-disk-0.qcow2,size=1M", "data:100/base-100-disk-0.qcow2/101/vm-101-disk-0.qcow2,size=1M"},
		"nfs":     {"data:100/base-100-disk-0.qcow2,size=1M", "data:100/base-100-disk-0.qcow2/101/vm-101-disk-0.qcow2,size=1M"},
		"lvmthin": {"data:base-100-disk-0,size=4M", "data:vm-101-disk-0,size=4M"},
		"zfspool": {"data:base-100-disk-0,size=1M", "data:base-100-disk-0/vm-101-disk-0,size=1M"},
	} {
		t.Run(kind, func(t *testing.T) {
			c := single(t)
			c.host.AddStorage(sim.Storage{ID: "data", Type: kind})
			seed := append([]byte("cidata"), make([]byte, 1<<20-6)...)
			equal(t, c.outcomeOf(c.upload("pve1", "seed.raw", seed)), "OK")
			c.expect("OK", create, "vmid", "100", "scsi0", "data:0,format=qcow2,import-from=local:import/seed.raw")
			c.expect("OK", "POST "+vm100+"/template")
			c.expect("OK", "POST "+vm100+"/clone", "newid", "101")
			equal(t, [2]string{c.vm(100).Config["scsi0"], c.vm(101).Config["scsi0"]}, want)
			equal(t, string(c.host.Volumes()[1].Content), string(seed))
			c.expect("OK", "DELETE /nodes/pve1/qemu/101")
			c.expect("OK", "DELETE "+vm100)
			equal(t, len(c.host.Volumes()), 2)
		})
	}
}

func TestAFullStorageFailsTheTask(t *testing.T) {
	c := single(t)
	c.host.FillStorage("local-lvm", 1<<20)
	c.host.FillStorage("local", 0)
	c.expect("free space in thin pool", create, "vmid", "100", "scsi0", importDemo)
	equal(t, c.outcomeOf(c.upload("pve1", "seed.raw", []byte("x"))), "No space left on device")
	equal(t, len(c.host.VMs()), 0)
}

func TestOtherAddressesAreOnlyPretended(t *testing.T) {
	c := single(t)
	download := func(sum string) string {
		return c.outcome("POST /nodes/pve1/storage/local/download-url", "content", "import", "filename", "rocky.qcow2",
			"url", "https://images.example/Rocky-10.qcow2", "checksum-algorithm", "sha256", "checksum", sum)
	}
	equal(t, download("abc"), "OK")
	equal(t, download("abc"), "OK")
	equal(t, download("def"), "checksum mismatch: got 'abc' != expect 'def', aborting")
	equal(t, c.host.Volumes()[1].Size, 10<<30)
}

func TestTheAgentReportsAddressesOnceBooted(t *testing.T) {
	const interfaces, readFile = "GET " + vm100 + "/agent/network-get-interfaces", "GET " + vm100 + "/agent/file-read"
	c := single(t)
	c.host.SetGuestOS(0, sim.GuestOS{BootTime: time.Hour})
	c.expect(
		"OK",
		create,
		"vmid",
		"100",
		"agent",
		"1",
		"net0",
		"virtio,bridge=vmbr0",
		"net1",
		"virtio",
		"ipconfig1",
		"ip=192.0.2.7/24",
		"start",
		"1",
	)
	c.expect("QEMU guest agent is not running", interfaces)
	c.host.SetGuestOS(100, sim.GuestOS{CloudInitErrors: []string{"no such package"}})
	for _, want := range []string{`"docker0"`, `"198.51.100.101"`, `"192.0.2.7"`, strings.ToLower(c.vm(100).Config["net0"][7:24])} {
		contains(t, c.ok(interfaces), want, true)
	}
	contains(t, c.ok(readFile, "file", "/run/cloud-init/result.json"), "no such package", true)
	c.expect("No such file", readFile, "file", "/etc/motd")
}

func TestRollbackRestoresTheConfig(t *testing.T) {
	c := single(t)
	c.expect("OK", create, "vmid", "100", "scsi0", importDemo, "memory", "1024", "start", "1")
	c.expect("OK", "POST "+vm100+"/snapshot", "snapname", "before")
	c.expect("already used", "POST "+vm100+"/snapshot", "snapname", "before")
	c.expect("OK", "PUT "+vm100+"/config", "memory", "2048")
	c.expect("OK", "POST "+vm100+"/snapshot/before/rollback")
	equal(t, c.vm(100).Config["memory"]+" "+c.vm(100).Status, "1024 stopped")
	c.expect("contains snapshots", "POST "+vm100+"/template")
	c.expect("OK", "DELETE "+vm100+"/snapshot/before")
	contains(t, c.ok("GET "+vm100+"/snapshot"), "before", false)
}

func TestClusters(t *testing.T) {
	c := start(t, sim.HostOptions{Name: "lab", Nodes: []string{"pve1", "pve2", "pve3"}})
	c.host.AddStorage(sim.Storage{ID: "nas", Type: "nfs"})
	local := c.host.AddVM(sim.VM{Config: map[string]string{"name": "web", "scsi0": "local-lvm:8"}, Status: "running"})
	c.host.AddVM(sim.VM{VMID: 9000, Config: map[string]string{"scsi0": "nas:8", "template": "1"}})

	c.expect("VM uses local storage", "POST "+vm100+"/clone", "newid", "101", "target", "pve2")
	c.expect("OK", "POST /nodes/pve1/qemu/9000/clone", "newid", "101", "target", "pve2")
	equal(t, c.vm(101).Node, "pve2")
	c.expect("VM 101 already exists on node 'pve2'", create, "vmid", "101")

	c.expect("without --online", "POST "+vm100+"/migrate", "target", "pve3")
	c.expect("migration aborted", "POST "+vm100+"/migrate", "target", "pve3", "online", "1")
	c.expect("OK", "POST "+vm100+"/migrate", "target", "pve3", "online", "1", "with-local-disks", "1")
	equal(t, c.vm(local).Node+" "+c.vm(local).Status, "pve3 running")
	c.expect("does not exist", "GET "+vm100+"/config")
	contains(t, c.ok("GET /nodes/pve3/storage/local-lvm/content"), "vm-100-disk-0", true)
	contains(t, c.upload("pve2", "seed.raw", []byte("x")), "UPID:pve1:", true)

	c.host.SetOnline("pve3", false)
	equal(t, c.call("GET /nodes/pve3/qemu").Status, 595)
	contains(
		t,
		c.ok("GET /cluster/resources"),
		`{"id":"qemu/100","node":"pve3","status":"unknown","type":"qemu","vmid":100}`,
		true,
	)
	c.host.SetOnline("pve2", false)
	c.expect("no quorum", create, "vmid", "102")
}

func TestTasksTakeTimeUnlessFast(t *testing.T) {
	c := connect(t, startWorld(t, sim.Options{Hosts: sim.Singles(1)}).Hosts()[0])
	upid := c.ok(create, "vmid", "100", "name", "web", "scsi0", importDemo).data().(string)
	equal(t, c.taskStatus(upid).field("status"), "running")
	equal(t, fmt.Sprint(c.vm(100).Config), "map[lock:create]")
}

func TestTheSeedChoosesOtherPeoplesVMs(t *testing.T) {
	nics := func(seed uint64) (all string) {
		world := startWorld(t, sim.Options{Hosts: []sim.HostOptions{{Name: "pve1", VMs: 40}}, Seed: seed})
		for _, vm := range world.Host("pve1").VMs() {
			all += vm.Config["name"] + vm.Config["net0"] + vm.Status + "\n"
		}
		return all
	}
	equal(t, strings.Count(nics(1), "\n"), 40)
	equal(t, nics(1), nics(1))
	equal(t, nics(1) == nics(2), false)
}
