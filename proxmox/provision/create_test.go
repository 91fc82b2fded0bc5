package provision

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

func TestSixVMsOnThreeHosts(t *testing.T) {
	b := newFixture(t, sim.Singles(3)...)
	result := b.applyTwice(`name = "web-{host}-{n}"
		hosts = ["pve*"]
		count = 2
		disk = { interface = "virtio", size = "40G" }
		extra_disks = [{ size = "50G" }, { interface = "virtio3", size = "100G" }, { size = "200G" }]`)
	if len(result.Outcomes) != 6 || len(b.vms()) != 6 {
		t.Fatalf("%d outcomes and %d VMs", len(result.Outcomes), len(b.vms()))
	}
	for _, outcome := range result.Outcomes {
		name := outcome.Name
		if vm := b.vm(name); vm.Status != "running" || vm.VMID != outcome.VMID || outcome.SSHLine("") == "" || len(outcome.Warnings) > 0 {
			t.Errorf("%s: %+v, reported as %+v", name, vm, outcome)
		}
		b.wantConfig(name, "virtio0", "size=40G")
		b.wantConfig(name, "virtio1", "size=50G")
		b.wantConfig(name, "virtio3", "size=100G")
		b.wantConfig(name, "virtio2", "size=200G")
		b.wantConfig(name, "boot", "order=virtio0")
		b.wantConfig(name, "net0", outcome.MACs[0])
		b.wantText(b.seed(name), name, b.marker(name).Instance, strings.ToLower(outcome.MACs[0]))
	}
}

func TestEveryItemEndsOnceAndProgressNeverFalls(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "old"`)
	run := b.engine().Start(b.plan("name = \"old\"\n[[vm]]\nname = \"new\""), apply.Options{})
	run.Wait()
	events, done := run.Events(t.Context(), 0)
	ends, overall, log := map[int]int{}, map[int]float64{}, ""
	for _, event := range events {
		if event.Overall < overall[event.Item] {
			t.Errorf("progress fell at %+v", event)
		}
		overall[event.Item] = event.Overall
		if event.Kind == apply.Ended {
			ends[event.Item]++
		}
		if event.Kind == apply.Logged {
			log += event.Text + "\n"
		}
	}
	if !done || ends[0] != 1 || ends[1] != 1 || overall[1] != 1 {
		t.Errorf("done %v, ends %v, progress %v", done, ends, overall)
	}
	b.wantText(log, "transferred", "TASK OK")
}

func TestNativeModeUploadsNothing(t *testing.T) {
	b := newFixture(t)
	b.applyTwice(`name = "web"
		cloud_init = { mode = "native", user = "ops", password = "correct horse" }
		network = { ipv4 = "192.0.2.10/24", gateway4 = "192.0.2.1" }`)
	b.wantConfig("web", "ipconfig0", "ip=192.0.2.10/24")
	b.wantConfig("web", "scsi30", "cloudinit")
	if uploads := b.requests(http.MethodPost, "/upload"); uploads > 0 || strings.Contains(fmt.Sprint(b.pve1.Requests()), "correct horse") {
		t.Errorf("%d uploads, or the password was sent in clear", uploads)
	}
}

func TestAllProblemsOfAHostComeAtOnceAndStopNoOther(t *testing.T) {
	b := newFixture(t, sim.Singles(2)...)
	p := b.plan(`name = "web-{host}"
		hosts = ["*"]
		[vm.on.pve1]
		disk.storage = "nope"
		network.bridge = "vmbr9"
		pool = "lost"
		cpu = 128
		image = "local:import/missing.qcow2"
		kvm_arguments = "-no-hpet"`)
	b.wantText(planText(p), `no storage "nope"`, `no bridge "vmbr9"`, `no pool "lost"`, "128 vCPUs", "missing.qcow2", "demo.qcow2", "only root@pam")
	if result := b.run(p); !result.Failed() || result.Outcomes[1].Err != nil || len(b.pve1.VMs()) > 0 {
		t.Errorf("%s", failures(result))
	}
	for _, request := range b.pve1.Requests() {
		if request.Method != http.MethodGet {
			t.Errorf("the failed host got %s %s", request.Method, request.Path)
		}
	}
}

func TestChecksThatNeedTheHost(t *testing.T) {
	for name, c := range map[string]struct {
		prepare    func(*fixture)
		spec, want string
	}{
		"disk below its image": {
			func(b *fixture) { b.pve1.AddVolume(sim.Volume{ID: "local:import/big.qcow2", Size: 10 << 30}) },
			"image = \"local:import/big.qcow2\"\ndisk = \"8G\"", "at least 10G",
		},
		"format":       {func(*fixture) {}, `disk.format = "qcow2"`, "cannot hold qcow2"},
		"content":      {func(*fixture) {}, `disk.storage = "local"`, "pvesm set local --content"},
		"two storages": {func(b *fixture) { b.pve1.AddStorage(sim.Storage{ID: "fast"}) }, "", "choose from fast, local-lvm"},
		"full":         {func(b *fixture) { b.pve1.FillStorage("local-lvm", 0) }, "", "free some space"},
		"thick":        {func(b *fixture) { b.pve1.AddStorage(sim.Storage{ID: "san", Type: "lvm", Size: 30 << 30}) }, "disk.storage = \"san\"\nextra_disks = [{ size = \"20G\" }]", "needs at least 40"},
		"mapping":      {func(*fixture) {}, `usb = [{ mapping = "dongle" }]`, `no usb mapping "dongle"`},
		"iso":          {func(*fixture) {}, `cdrom.file = "local:iso/none.iso"`, "cdrom.file"},
		"read-only":    {func(b *fixture) { b.config.Hosts[0].ReadOnly = true }, "", "read-only"},
		"no ACL":       {func(b *fixture) { b.useToken(nil) }, "", "pveum acl modify"},
		"one privilege": {func(b *fixture) {
			b.useToken(sim.ACL{"/": {"PVEAuditor", "PVEDatastoreAdmin", "PVESDNUser", "VM.Allocate"}})
		}, "", "lacks VM.PowerMgmt"},
		"long note":       {func(*fixture) {}, `description = "` + strings.Repeat("x", 7000) + "\"\nextra_disks = [" + strings.Repeat(`{ size = 1 },`, 20) + "]", "too long"},
		"ids run out":     {func(b *fixture) { b.pve1.AddVM(sim.VM{VMID: 200}); b.pve1.AddVM(sim.VM{VMID: 201}) }, `vm_id = "200-201"`, "widen vm_id"},
		"hash of a clone": {func(*fixture) {}, "linked_clone = true\ncloud_init = { mode = \"native\", password = \"$y$j9T$F5Jx5fExrKuPp53xLKQ..1$X3DX6M94c7o.9agCG9G317fhZg9SqC.5i5rd.RhAtQ7\" }", "hash this hash again"},
		"CPU type":        {func(*fixture) {}, `cpu.type = "Skylake"`, "Skylake-Server"},
		"no such node":    {func(*fixture) {}, `nodes = ["elsewhere"]`, "choose from pve1"},
		"no clone source": {func(*fixture) {}, `clone.name = "gold"`, "no VM or template gold"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			c.prepare(b)
			p := b.plan("name = \"web\"\n" + c.spec)
			b.wantText(planText(p), c.want)
			if result := b.run(p); !result.Failed() || b.writes() > 0 {
				t.Errorf("failed: %v, writes: %d", result.Failed(), b.writes())
			}
		})
	}
}

func TestAnUnsetDiskIsAsLargeAsItsImage(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddVolume(sim.Volume{ID: "local:import/big.qcow2", Size: 25 << 30})
	b.applyTwice("name = \"web\"\nimage = \"local:import/big.qcow2\"")
	b.wantConfig("web", "scsi0", "size=25G")
}

func TestFileStorageGetsAFormatThatAllowsSnapshots(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddStorage(sim.Storage{ID: "files"})
	b.applyTwice("name = \"web\"\ndisk.storage = \"files\"\nbios = \"ovmf\"\ntpm.version = \"v2.0\"\nextra_disks = [{ size = \"1G\" }]")
	b.succeed(b.must(b.engine().PlanAction(t.Context(), inventory.Selection{Names: []string{"web"}}, plan.ActionRequest{Action: plan.Snapshot, Snapshot: "first"})))
}

func TestRightsOnAPoolAreEnough(t *testing.T) {
	for _, version := range []string{"8.4.1", "9.2.11"} {
		t.Run(version, func(t *testing.T) {
			b := newFixture(t, sim.HostOptions{Name: "pve1", Version: version, VMs: 5})
			b.pve1.AddPool("lab")
			b.useToken(sim.ACL{
				"/pool/lab": {"PVEVMAdmin"}, "/storage/local-lvm": {"Datastore.AllocateSpace", "Datastore.Audit"},
				"/storage/local": {"Datastore.AllocateTemplate", "Datastore.Audit"}, "/sdn/zones/localnetwork": {"SDN.Use"},
			})
			b.applyTwice("name = \"web-{n}\"\ncount = 3\npool = \"lab\"\ntags = [\"a\"]")
			b.wantConfig("web-2", "tags", "a;pvefleet")
			b.succeed(b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Fleet: "test"})))
			if left := len(b.vms()); left != 5 {
				t.Errorf("%d VMs are left", left)
			}
		})
	}
}

func TestAVMWithoutAFleet(t *testing.T) {
	b := newFixture(t, sim.Singles(2)...)
	b.succeed(b.planRequest(b.single("name=web", "cpu=2")))
	b.wantActions(b.planRequest(b.single("name=web", "cpu=2")), "web:keep")
	b.wantActions(b.planRequest(b.single("name=web", "cpu=4")), "web:conflict")
	b.wantActions(b.planRequest(b.single("name=db")), "db:create")
	b.wantActions(b.plan(`name = "web"`), "web:conflict")
	b.succeed(b.planRequest(b.single("name=web", "host=pve2")))
	b.wantText(b.wantUsageError(b.engine().PlanDestroy(t.Context(), inventory.Selection{Names: []string{"web"}})), "pve1/web", "pve2/web")
}

func TestOtherPeoplesVMsAreConflicts(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "ours"`)
	copied := b.vm("ours").Config["description"]
	b.pve1.AddVM(sim.VM{VMID: 200, Config: map[string]string{"name": "web"}})
	b.pve1.AddVM(sim.VM{VMID: 201, Config: map[string]string{"name": "copy", "description": copied, "tags": "pvefleet"}})
	before := b.writes()
	p := b.plan("name = \"ours\"\n[[vm]]\nname = \"web\"\n[[vm]]\nname = \"db\"\nvm_id = 200\n[[vm]]\nname = \"copy\"")
	b.wantActions(p, "ours:keep web:conflict db:conflict copy:conflict")
	b.wantText(planText(p), "adopt", "a copy of VM 100")
	b.run(p)
	b.run(b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Names: []string{"web", "copy", "pve1/200"}})))
	if b.writes() != before {
		t.Error("a VM that is not ours was written to")
	}
}

func TestTemplatesCarryNoSeed(t *testing.T) {
	b := newFixture(t)
	b.applyTwice("name = \"gold\"\ntemplate = true\ndisk = \"8G\"")
	if vm := b.vm("gold"); vm.Config["template"] != "1" || vm.Config["virtio15"] != "" || !strings.Contains(vm.Config["scsi0"], "base-") {
		t.Errorf("%v", vm.Config)
	}
}

func TestSecretsAndPeersReachTheGuestOnly(t *testing.T) {
	b := newFixture(t)
	t.Setenv("JOIN_TOKEN", "hunter2-hunter2")
	spec := `name = "w-{n}"
		count = 2
		secrets.TOKEN = { env = "JOIN_TOKEN" }
		cloud_init.password = "swordfish"
		network = { ipv4 = "192.0.2.1-192.0.2.9/24", gateway4 = "192.0.2.1" }`
	p := b.plan(spec)
	files, err := p.Preview(0)
	shown := planText(p) + fmt.Sprintf("%s %v", files, err)
	b.wantText(shown, "secret TOKEN", "192.0.2.3")
	shown += fmt.Sprint(b.succeed(p), b.vms(), b.pve1.Requests())
	if strings.Contains(shown, "hunter2") || strings.Contains(shown+b.seed("w-1"), "swordfish") {
		t.Error("a secret was shown or sent in clear")
	}
	b.wantText(b.seed("w-1"), "192.0.2.2/24", "192.0.2.3", "pvefleet.secrets")
}
